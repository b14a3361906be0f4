/*
 * group_row.h
 *	  A group as a row that can be sorted, spilled and sent to another process.
 *
 * A row holds the number of its grouping set, the keys, a value for each accumulator, and then the
 * states' counts and sums.  A row that lists one of a group's values has that value in its
 * accumulator's place, and ends with its number of rows instead.  What does not apply is NULL.
 */
#ifndef GBM_GROUP_ROW_H
#define GBM_GROUP_ROW_H

#include "aggregate/combiner.h"
#include "executor/tuptable.h"
#include "utils/tuplesort.h"

/* Places in a slot's arrays.  Columns are numbered as in GbmGrouping. */
#define GBM_ROW_SET 0
#define GBM_ROW_COLUMN(column) (1 + (column))

extern TupleDesc gbm_group_row_descriptor(const GbmAggregation *aggregation);

/* Sorts by set, then by keys, then by distinct values. */
extern Tuplesortstate *gbm_group_row_sort(const GbmAggregation *aggregation, TupleDesc descriptor,
                                          int memory_kb, bool may_rewind);

/* Room for the counts and sums of one row. */
extern bytea *gbm_group_row_buffer(const GbmAggregation *aggregation);

/* The virtual slot refers to the group's values, and to that room. */
extern void gbm_group_row_store(const GbmAggregation *aggregation, const GbmGroup *group,
                                bytea *numbers, TupleTableSlot *slot);

/* From a slot whose attributes are all extracted.  May allocate in CurrentMemoryContext. */
extern GbmState gbm_group_row_state(const GbmAggregation *aggregation, const TupleTableSlot *slot,
                                    int accumulator);

/* How many rows have the value that such a slot lists. */
extern int64 gbm_group_row_count(const GbmAggregation *aggregation, const TupleTableSlot *slot);

#endif
