/*
 * program_check.h
 *	  The part of gbm_request_check() that follows a task's programs to the columns and maps that
 *	  they read.
 *
 * The request's maps and columns have been checked, but for their terms.  Each function returns
 * NULL, or a static description of the first fault.
 */
#ifndef GBM_PROGRAM_CHECK_H
#define GBM_PROGRAM_CHECK_H

#include "engine/request.h"

/* Does [first, first + count) lie within an array of this length?  An empty part always does. */
static inline bool
gbm_part_fits(uint32_t first, uint32_t count, uint32_t length)
{
	return count == 0 || (uint64_t) first + count <= length;
}

extern const char *gbm_program_check(const GbmRequest *request, const GbmTask *task);

/* For the column of an axis or a measure, which must have one code a row. */
extern const char *gbm_operand_check(const GbmRequest *request, const GbmTask *task,
                                     uint32_t column);

extern const char *gbm_edges_check(const GbmRequest *request, uint32_t first, uint64_t count);

#endif
