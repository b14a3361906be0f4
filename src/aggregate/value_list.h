/*
 * value_list.h
 *	  The distinct values of one group, in order, each with its number of rows.
 */
#ifndef GBM_VALUE_LIST_H
#define GBM_VALUE_LIST_H

#include "aggregate/accumulator.h"
#include "aggregate/focus.h"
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
	TupleTableSlot *slot;
} GbmValueList;

/* The list that an accumulator of the kind GBM_ACCUMULATE_VALUES has for a finished group. */
static inline GbmValueList *
gbm_values_of(const GbmState *state)
{
	return (GbmValueList *) DatumGetPointer(state->value);
}

/* Lives in CurrentMemoryContext. */
extern GbmValueList *gbm_value_list_create(Oid type, const GbmOrder *order, int memory_kb);

/* Empties the list for the next group.  Ending it also frees its memory, until it is used again. */
extern void gbm_value_list_clear(GbmValueList *list);
extern void gbm_value_list_end(GbmValueList *list);

extern void gbm_value_list_append(GbmValueList *list, Datum value, int64 nrows);

/* Reading starts with a rewind.  A value lasts until the next call; false after the last. */
extern void gbm_value_list_rewind(GbmValueList *list);
extern bool gbm_value_list_next(GbmValueList *list, Datum *value, int64 *nrows);

/* The state that a kind of sum reaches on each of the values once, in CurrentMemoryContext. */
extern GbmState gbm_value_list_sum(GbmValueList *list, GbmAccumulatorKind kind);

#endif
