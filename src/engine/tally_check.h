/*
 * tally_check.h
 *	  The part of gbm_request_check() for GBM_OUTPUT_GROUPS.
 *
 * Each function returns NULL, or a static description of the first fault.
 */
#ifndef GBM_TALLY_CHECK_H
#define GBM_TALLY_CHECK_H

#include "engine/request.h"

/* All of the tally but its tasks.  It relies on no other check. */
extern const char *gbm_tally_check(const GbmRequest *request);

/* The axes of a task of the result, and where its totals go.  Its measures have been checked. */
extern const char *gbm_tally_task_check(const GbmRequest *request, const GbmTask *task);

#endif
