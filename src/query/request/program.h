/*
 * program.h
 *	  Writes a filter as an engine's program for one segment, folding what the segment decides.
 */
#ifndef GBM_PROGRAM_H
#define GBM_PROGRAM_H

#include "query/bind/filter.h"
#include "query/request/parts.h"

/* What the programs of one window have in common. */
typedef struct GbmProgramWriter
{
	GbmRequestParts *parts;
	List *masks;      /* the filters, each within one other index, that the programs refer to */
	bool is_superset; /* something was undecided, so the rows need a recheck */
} GbmProgramWriter;

/*
 * Appends the nodes for the current segment of the parts, and returns GBM_MAYBE.  If the filter
 * holds for all of its rows or for none, appends nothing and says which.  Subtrees of other indexes
 * become masks.
 */
extern GbmAnswer gbm_program_write(GbmProgramWriter *writer, const GbmFilter *filter);

/* Appends one node that has no operand.  Returns its place. */
extern uint32 gbm_program_node(GbmRequestParts *parts, GbmOp op, uint32 size);

/*
 * Appends the conditions of the choices in the computed columns that have been added since the last
 * call.  The current segment must still be theirs, and no program may be half written.
 */
extern void gbm_program_write_choices(GbmRequestParts *parts);

/* The strays (quantity.h) of the filter's formulas in a segment.  Its program lets them pass. */
extern List *gbm_program_strays(GbmReader *reader, const GbmFilter *filter, int index, int segment);

/*
 * Can a row of this segment match?  Clears *is_exact if the segment leaves some row undecided,
 * other than a stray.
 */
extern bool gbm_program_can_match(GbmReader *reader, const GbmFilter *filter, int index,
                                  int segment, bool *is_exact);

#endif
