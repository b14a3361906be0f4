/*
 * groups.h
 *	  Collects an aggregation's groups from heap rows, from bitmaps and from parallel workers.
 *
 * Contributions meet in the combiner, which overflows into a sort.  Reading the sort merges equal
 * groups, and counts or lists their distinct values.  So memory stays within work_mem, however
 * wrong the planner was about the number of groups.
 */
#ifndef GBM_GROUPS_H
#define GBM_GROUPS_H

#include "aggregate/combiner.h"
#include "aggregate/unnester.h"
#include "aggregate/value_list.h"
#include "executor/tuptable.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

typedef struct GbmGroups GbmGroups;

struct GbmGroups
{
	const GbmAggregation *aggregation;
	MemoryContext context;
	int ngroupings;
	GbmGrouping *groupings;
	GbmOrder *orders; /* by column, as GbmGrouping numbers them */
	GbmCombiner combiner;
	GbmUnnester *unnester; /* of a facet, whose node sets it; else NULL */

	/* While engines are to merge the groups (tallies.h).  That is told of each key of a row. */
	struct GbmTallies *tallies;
	void (*note_row)(GbmGroups *groups, const GbmGroupKey *key);

	bool is_tentative;
	Tuplestorestate *tentative; /* what the combiner has overflowed with meanwhile */
	Tuplesortstate *sort;
	const GbmGroup *unread; /* without a sort: the next of the combiner's ordered groups */

	/* Rows of the sort, laid out as in group_row.h */
	TupleTableSlot *written;
	bytea *written_numbers;
	bytea *spare_numbers; /* without a sort: those of the previous row */
	TupleTableSlot *current;
	TupleTableSlot *previous;
	bool is_sorted;

	GbmValueList **lists; /* by accumulator, for those of the kind GBM_ACCUMULATE_VALUES */
	List *focuses;        /* of the lists, each once */
	int64 nvalue_rows;    /* of the value that is being read from the sort, so far */
};

extern GbmGroups *gbm_groups_create(const GbmAggregation *aggregation);

/* Forgets all groups, and frees temporary files. */
extern void gbm_groups_reset(GbmGroups *groups);

/* Makes a group exist.  The pointer lasts until the next call. */
extern GbmGroup *gbm_groups_find(GbmGroups *groups, const GbmGroupKey *key);
extern void gbm_groups_accumulate(GbmGroups *groups, GbmGroup *group, int accumulator,
                                  const GbmState *part);

/* Adds a row of inputs: in a facet, once for each element. */
extern void gbm_groups_add_row(GbmGroups *groups, TupleTableSlot *inputs);

/* What is added after "begin" can still be taken back by "end", as after an expired view. */
extern void gbm_groups_begin_tentative(GbmGroups *groups);
extern void gbm_groups_end_tentative(GbmGroups *groups, bool keep);

/* Adds what gbm_groups_next_partial() gave in another process. */
extern void gbm_groups_add_partial(GbmGroups *groups, const bytea *partial);

/* The focus of the lists of this input, or NULL. */
extern GbmFocus *gbm_groups_focus(const GbmGroups *groups, int input);

/* Completes the sort, for group_merge.h to read.  Nothing can be added afterwards. */
extern void gbm_groups_sort(GbmGroups *groups);

#endif
