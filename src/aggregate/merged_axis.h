/*
 * merged_axis.h
 *	  Lets a task have more axes than an engine takes, by having it compute one in place of several.
 */
#ifndef GBM_MERGED_AXIS_H
#define GBM_MERGED_AXIS_H

#include "query/request/parts.h"

/* Appends the terms that give a row's bucket, which is never NULL. */
extern void gbm_append_bucket_terms(GbmRequestParts *parts, const GbmAxis *axis);

/*
 * The task's axes, up to GBM_MAX_PARTS of them, must be the last of the request.  Every cell keeps
 * its place.
 */
extern void gbm_merge_surplus_axes(GbmRequestParts *parts, GbmTask *task);

#endif
