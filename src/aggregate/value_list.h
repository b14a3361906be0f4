/*
 * value_list.h
 *	  The distinct values of one group, in order, each with its number of rows.
 *
 * With a focus, some of the rows may be in an array of counts instead, which only a seek reads.
 */
#ifndef GBM_VALUE_LIST_H
#define GBM_VALUE_LIST_H

#include "aggregate/accumulator.h"
#include "aggregate/focus.h"
#include "aggregate/value_counts.h"
#include "executor/tuptable.h"
#include "utils/tuplestore.h"

typedef struct GbmValueList
{
	Oid type;
	const GbmOrder *order;
	int64 nrows;     /* of all its values */
	GbmFocus *focus; /* which is told of the percentiles, or NULL */

	MemoryContext context;
	int memory_kb; /* beyond which it goes to a temporary file */
	Tuplestorestate *store;
	bool has_stored;
	TupleTableSlot *slot;

	GbmCountStore counts; /* of all groups */
	int64 handle;         /* of this group's, or 0 */

	/* How far seeking has got */
	int64 end_rank;
	uint32 npassed; /* of the numbered values */
	bool has_ahead;
	Datum ahead; /* the stored value that has been read but not passed */
	int64 nrows_ahead;
} GbmValueList;

/* The list that an accumulator of the kind GBM_ACCUMULATE_VALUES has for a finished group. */
static inline GbmValueList *
gbm_values_of(const GbmState *state)
{
	return (GbmValueList *) DatumGetPointer(state->value);
}

/* Lives in CurrentMemoryContext. */
extern GbmValueList *gbm_value_list_create(Oid type, const GbmOrder *order, int memory_kb);

/* Empties the list for the next group.  Ending it frees its memory, and all groups' counts. */
extern void gbm_value_list_clear(GbmValueList *list);
extern void gbm_value_list_end(GbmValueList *list);

extern void gbm_value_list_append(GbmValueList *list, Datum value, int64 nrows);
extern void gbm_value_list_add_counts(GbmValueList *list, int64 handle);

/* Reading starts with a rewind.  A value lasts until the next call; false after the last. */
extern void gbm_value_list_rewind(GbmValueList *list);
extern bool gbm_value_list_next(GbmValueList *list, Datum *value, int64 *nrows);

/*
 * In place of that: the value of the row with this rank, counted from 0.  The rank must not be
 * below list->end_rank, which then becomes that of a later row, up to which all have this value.
 */
extern Datum gbm_value_list_seek(GbmValueList *list, int64 rank);

/* The state that a kind of sum reaches on each of the values once, in CurrentMemoryContext. */
extern GbmState gbm_value_list_sum(GbmValueList *list, GbmAccumulatorKind kind);

#endif
