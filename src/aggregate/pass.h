/*
 * pass.h
 *	  One grouping of the rows under one FILTER: what it asks of an engine, and how the cells that
 *	  come back become groups.
 */
#ifndef GBM_PASS_H
#define GBM_PASS_H

#include "aggregate/axis.h"
#include "aggregate/groups.h"
#include "query/request/batch.h"

/* A segment whose rows can be aggregated from its bitmaps; in a facet, for a few of its elements.
 */
typedef struct GbmCountedSegment
{
	int number;
	GbmReading *readings; /* by accumulator, for those that ask for a measure */
	List **measures;      /* measure_list.h: by accumulator, for the leaders */
	GbmSegmentAxis axes[FLEXIBLE_ARRAY_MEMBER]; /* by input, for those that are grouped by */
} GbmCountedSegment;

/* What the passes read of one table.  It lasts for one attempt of the reader. */
typedef struct GbmCountedTable
{
	GbmReader *reader;
	GbmSelection selection;       /* by the WHERE clause */
	GbmFilter *const *conditions; /* by input, for those that are a FILTER */
	uint32 max_cells;             /* of one request */
	List *segments;               /* of GbmCountedSegment */
} GbmCountedTable;

typedef struct GbmPass
{
	const GbmGrouping *grouping;
	bool is_facet;
	int filter; /* an input, or GBM_NO_INPUT */

	/* The accumulators that it feeds.  The first nmeasures need a measure; the first leads. */
	int naccumulators;
	int nmeasures;
	int accumulators[FLEXIBLE_ARRAY_MEMBER];
} GbmPass;

/* Cells of a request, to which one pass adds the rows of one or more segments. */
typedef struct GbmCellRun
{
	const GbmPass *pass;
	const GbmCountedTable *table;
	const GbmCountedSegment *segment; /* the first of them */
	uint32 first_cell;
	uint32 ncells;
	uint32 first_summary;
	int nmeasures; /* for each cell */
} GbmCellRun;

/* The passes that an aggregation needs.  Those with the same FILTER stand together. */
extern List *gbm_list_passes(const GbmGroups *groups);

/* How many cells with so many measures a request may have, within work_mem. */
extern uint32 gbm_max_cells(int nmeasures);

/* The same if each accumulator that asks for a measure takes one, as most do. */
extern uint32 gbm_pass_max_cells(const GbmAggregation *aggregation);

static inline List *
gbm_pass_measures(const GbmPass *pass, const GbmCountedSegment *segment)
{
	return pass->nmeasures > 0 ? segment->measures[pass->accumulators[0]] : NIL;
}

extern double gbm_grouping_cells(const GbmGrouping *grouping, const GbmCountedSegment *segment);

/* Do the measures of a segment, of any table, mean what those of the run's first do? */
extern bool gbm_run_reads_alike(const GbmCellRun *run, const GbmCountedSegment *segment);

/* Does the segment code its values as the run's first does, so that the two can share cells? */
extern bool gbm_run_suits(const GbmCellRun *run, const GbmCountedSegment *segment);

/*
 * Gives the request's latest task, which is over that segment, its axes, measures and cells.
 * In a facet it then becomes a task for each element.
 */
extern void gbm_run_attach(const GbmCellRun *run, const GbmCountedSegment *segment,
                           GbmRequestParts *parts, GbmTask *task);

/* Adds to a group so many of the run's rows, which have these summaries. */
extern void gbm_run_accumulate(const GbmCellRun *run, uint64 nrows, const GbmSummary *summaries,
                               GbmGroups *groups, GbmGroup *group);

/* Adds the run's cells that are not empty to the groups.  Check the reader afterwards. */
extern void gbm_run_collect(const GbmCellRun *run, const GbmResult *result, GbmGroups *groups);

#endif
