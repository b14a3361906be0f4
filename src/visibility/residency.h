/*
 * residency.h
 *	  Keeps what the GPU holds of an index in step with the index, so that no query waits for that.
 */
#ifndef GBM_RESIDENCY_H
#define GBM_RESIDENCY_H

#include "segment/view.h"
#include "visibility/hidden_rows.h"

/*
 * For the worker, given the index's current view and the hidden rows of each of its segments.
 * Uploads the blobs that have appeared since the last call, if the GPU holds others like them, and
 * frees those that have gone.  It never starts the service, and soon gives up on a slow one.
 */
extern void gbm_residency_renew(const GbmView *view, const GbmHiddenRows *rows);

#endif
