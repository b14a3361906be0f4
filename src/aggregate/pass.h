/*
 * pass.h
 *	  One evaluation of the bitmaps for one grouping and one FILTER, with its cells turned into
 *groups.
 */
#ifndef GBM_PASS_H
#define GBM_PASS_H

#include "aggregate/axis.h"
#include "aggregate/groups.h"
#include "query/request/batch.h"

/* A segment whose rows can be aggregated from its bitmaps. */
typedef struct GbmCountedSegment
{
	int number;
	GbmSegmentAxis axes[FLEXIBLE_ARRAY_MEMBER]; /* by input, for those that are grouped by */
} GbmCountedSegment;

typedef struct GbmPass
{
	GbmGroups *groups;
	GbmReader *reader;
	const GbmGrouping *grouping;
	int filter; /* feeds the accumulators that have this one */
	GbmSelection selection;
	const GbmMeasureSource *measures; /* by accumulator */
	uint32 max_cells;
} GbmPass;

/* How many cells a request of this aggregation may have, within work_mem. */
extern uint32 gbm_pass_max_cells(const GbmAggregation *aggregation);

extern double gbm_grouping_cells(const GbmGrouping *grouping, const GbmCountedSegment *segment);

/* Adds the selected rows of the segments to the groups.  Check the reader afterwards. */
extern void gbm_pass_run(const GbmPass *pass, List *segments);

#endif
