/*
 * group_merge.c
 *	  Goes through the sorted rows, of which those of one group follow each other.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "aggregate/group_merge.h"
#include "aggregate/group_row.h"

static void
read_combiner(GbmGroups *groups)
{
	bytea *numbers = groups->spare_numbers;

	groups->spare_numbers = groups->written_numbers;
	groups->written_numbers = numbers;
	gbm_group_row_store(groups->aggregation, groups->unread, numbers, groups->current);
	groups->unread = groups->unread->next;
}

/* Moves on by one row of the sort, so that the current row becomes the previous one. */
static void
advance(GbmGroups *groups)
{
	TupleTableSlot *spare = groups->previous;
	MemoryContext caller = MemoryContextSwitchTo(groups->context);

	CHECK_FOR_INTERRUPTS();
	groups->previous = groups->current;
	groups->current = ExecClearTuple(spare);
	if (groups->unread != NULL)
		read_combiner(groups);
	else if (groups->sort != NULL && tuplesort_gettupleslot(groups->sort, true, true, spare, NULL))
		slot_getallattrs(spare);
	MemoryContextSwitchTo(caller);
}

static void
ensure_sorted(GbmGroups *groups)
{
	if (groups->is_sorted)
		return;
	gbm_groups_sort(groups);
	advance(groups);
}

void
gbm_groups_rewind(GbmGroups *groups)
{
	if (groups->sort != NULL)
		tuplesort_rescan(groups->sort);
	groups->unread = groups->combiner.first;
	advance(groups);
}

bytea *
gbm_groups_next_partial(GbmGroups *groups)
{
	ensure_sorted(groups);
	if (TupIsNull(groups->current))
		return NULL;

	MinimalTuple row = ExecFetchSlotMinimalTuple(groups->current, &(bool){false});
	bytea *partial = palloc(VARHDRSZ + row->t_len);

	SET_VARSIZE(partial, VARHDRSZ + row->t_len);
	memcpy(VARDATA(partial), row, row->t_len);
	advance(groups);
	return partial;
}

/* Do the current and the previous row agree in this column? */
static bool
column_repeats(GbmGroups *groups, int column)
{
	int place = GBM_ROW_COLUMN(column);

	return ApplySortComparator(
			   groups->current->tts_values[place], groups->current->tts_isnull[place],
			   groups->previous->tts_values[place], groups->previous->tts_isnull[place],
			   &groups->orders[column].sort) == 0;
}

static bool
group_continues(GbmGroups *groups)
{
	if (TupIsNull(groups->current) ||
	    groups->current->tts_values[GBM_ROW_SET] != groups->previous->tts_values[GBM_ROW_SET])
		return false;
	for (int key = groups->aggregation->nkeys - 1; key >= 0; key--)
	{
		if (!column_repeats(groups, key))
			return false;
	}
	return true;
}

/* Adds the previous row to the states.  A value is counted at the last of the rows that list it. */
static void
merge_row(GbmGroups *groups, GbmState *states, bool continues)
{
	const GbmAggregation *aggregation = groups->aggregation;
	const TupleTableSlot *row = groups->previous;

	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		int column = aggregation->nkeys + i;

		if (!gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
		{
			GbmState part = gbm_group_row_state(aggregation, row, i);

			gbm_accumulator_combine(&aggregation->accumulators[i], &groups->orders[column],
			                        &states[i], &part, CurrentMemoryContext);
		}
		else if (!row->tts_isnull[GBM_ROW_COLUMN(column)])
		{
			groups->nvalue_rows += gbm_group_row_count(aggregation, row);
			if (continues && column_repeats(groups, column))
				continue;
			states[i].count++;
			if (groups->lists[i] != NULL)
				gbm_value_list_append(groups->lists[i], row->tts_values[GBM_ROW_COLUMN(column)],
				                      groups->nvalue_rows);
			groups->nvalue_rows = 0;
		}
		else if (groups->lists[i] != NULL && groups->lists[i]->focus != NULL)
		{
			int64 handle = gbm_group_row_state(aggregation, row, i).count;

			if (handle != 0)
				gbm_value_list_add_counts(groups->lists[i], handle);
		}
		else if (groups->lists[i] == NULL) /* a tally has counted the values that no row lists */
			states[i].count += gbm_group_row_state(aggregation, row, i).count;
	}
}

bool
gbm_groups_next(GbmGroups *groups, GbmFinishedGroup *group)
{
	const GbmAggregation *aggregation = groups->aggregation;

	ensure_sorted(groups);
	if (TupIsNull(groups->current))
		return false;

	GbmState *states = palloc0(aggregation->naccumulators * sizeof(GbmState));

	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (groups->lists[i] != NULL)
			gbm_value_list_clear(groups->lists[i]);
		states[i].value = PointerGetDatum(groups->lists[i]);
	}
	for (bool continues = true; continues;)
	{
		advance(groups);
		continues = group_continues(groups);
		merge_row(groups, states, continues);
	}

	const TupleTableSlot *row = groups->previous;

	*group =
		(GbmFinishedGroup){.set = aggregation->sets[DatumGetInt32(row->tts_values[GBM_ROW_SET])],
	                       .keys = &row->tts_values[GBM_ROW_COLUMN(0)],
	                       .key_isnull = &row->tts_isnull[GBM_ROW_COLUMN(0)],
	                       .states = states};
	return true;
}
