/*
 * groups.c
 *	  Adds rows to the groups, and moves groups from the combiner into the sort.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "aggregate/group_row.h"
#include "aggregate/groups.h"

#define MIN_MEMORY_KB 64
#define MIN_LIST_KB 32

static void
add_axis(GbmGroups *groups, GbmGrouping *grouping, int column, const GbmSortedInput *input)
{
	grouping->inputs[grouping->naxes] = input->input;
	grouping->columns[grouping->naxes] = column;
	grouping->orders[grouping->naxes++] = &groups->orders[column];
}

static void
add_groupings(GbmGroups *groups, int set)
{
	const GbmAggregation *aggregation = groups->aggregation;
	GbmGrouping *by_keys = &groups->groupings[groups->ngroupings++];

	*by_keys = (GbmGrouping){.set = set, .distinct = -1};
	if (gbm_is_facet(aggregation))
		add_axis(groups, by_keys, aggregation->element_key,
		         &aggregation->keys[aggregation->element_key]);
	for (int key = 0; key < aggregation->nkeys; key++)
	{
		if ((aggregation->sets[set] & (1u << key)) && key != aggregation->element_key)
			add_axis(groups, by_keys, key, &aggregation->keys[key]);
	}
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (!gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
			continue;

		GbmGrouping *by_value = &groups->groupings[groups->ngroupings++];

		*by_value = *by_keys;
		by_value->distinct = i;
		add_axis(groups, by_value, aggregation->nkeys + i, &aggregation->accumulators[i].argument);
	}
}

/* Lists are filled once the combiner is empty, so they share its half of work_mem. */
static void
create_lists(GbmGroups *groups, int nlisted)
{
	const GbmAggregation *aggregation = groups->aggregation;

	groups->lists = palloc0(aggregation->naccumulators * sizeof(GbmValueList *));
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (aggregation->accumulators[i].kind == GBM_ACCUMULATE_VALUES)
			groups->lists[i] = gbm_value_list_create(
				aggregation->accumulators[i].argument.type, &groups->orders[aggregation->nkeys + i],
				Max(work_mem / 2 / Max(nlisted, 1), MIN_LIST_KB));
	}
}

GbmFocus *
gbm_groups_focus(const GbmGroups *groups, int input)
{
	for (int i = 0; i < groups->aggregation->naccumulators; i++)
	{
		if (groups->lists[i] != NULL &&
		    groups->aggregation->accumulators[i].argument.input == input)
			return groups->lists[i]->focus;
	}
	return NULL;
}

/* The processes of a parallel plan could not agree on the pieces of a next round. */
static void
create_focuses(GbmGroups *groups)
{
	const GbmAggregation *aggregation = groups->aggregation;

	for (int i = 0; i < aggregation->naccumulators && aggregation->stage == GBM_STAGE_WHOLE; i++)
	{
		const GbmSortedInput *argument = &aggregation->accumulators[i].argument;

		if (groups->lists[i] == NULL || gbm_count_percentiles(aggregation, argument->input) == 0)
			continue;
		groups->lists[i]->focus = gbm_groups_focus(groups, argument->input);
		if (groups->lists[i]->focus == NULL)
			groups->lists[i]->focus = gbm_focus_create(getBaseType(argument->type));
		groups->focuses = list_append_unique_ptr(groups->focuses, groups->lists[i]->focus);
	}
}

GbmGroups *
gbm_groups_create(const GbmAggregation *aggregation)
{
	GbmGroups *groups = palloc0(sizeof(GbmGroups));
	TupleDesc descriptor = gbm_group_row_descriptor(aggregation);
	int nlisted = 0;

	groups->aggregation = aggregation;
	groups->context = CurrentMemoryContext;
	groups->orders = palloc0((aggregation->nkeys + aggregation->naccumulators) * sizeof(GbmOrder));
	for (int key = 0; key < aggregation->nkeys; key++)
		gbm_order_init(&groups->orders[key], &aggregation->keys[key]);
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		nlisted += gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS);
		if (OidIsValid(aggregation->accumulators[i].argument.sort_operator))
			gbm_order_init(&groups->orders[aggregation->nkeys + i],
			               &aggregation->accumulators[i].argument);
	}

	groups->groupings = palloc(aggregation->nsets * (nlisted + (Size) 1) * sizeof(GbmGrouping));
	for (int set = 0; set < aggregation->nsets; set++)
		add_groupings(groups, set);

	create_lists(groups, nlisted);
	create_focuses(groups);
	gbm_combiner_init(&groups->combiner, aggregation->naccumulators);
	groups->written = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	groups->written_numbers = gbm_group_row_buffer(aggregation);
	groups->spare_numbers = gbm_group_row_buffer(aggregation);
	groups->current = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	groups->previous = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	return groups;
}

void
gbm_groups_reset(GbmGroups *groups)
{
	gbm_groups_end_tentative(groups, false);
	ExecClearTuple(groups->current);
	ExecClearTuple(groups->previous);
	if (groups->sort != NULL)
		tuplesort_end(groups->sort);
	groups->sort = NULL;
	groups->unread = NULL;
	groups->is_sorted = false;
	for (int i = 0; i < groups->aggregation->naccumulators; i++)
	{
		if (groups->lists[i] != NULL)
			gbm_value_list_end(groups->lists[i]);
	}
}

static void
put_row(GbmGroups *groups, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(groups->context);

	if (groups->is_tentative)
	{
		if (groups->tentative == NULL)
			groups->tentative = tuplestore_begin_heap(false, false, MIN_MEMORY_KB);
		tuplestore_puttupleslot(groups->tentative, row);
	}
	else
	{
		if (groups->sort == NULL)
			groups->sort =
				gbm_group_row_sort(groups->aggregation, row->tts_tupleDescriptor,
			                       Max(work_mem / 2, MIN_MEMORY_KB), groups->focuses != NIL);
		tuplesort_puttupleslot(groups->sort, row);
	}
	MemoryContextSwitchTo(caller);
}

static void
put_group(const GbmGroup *group, void *argument)
{
	GbmGroups *groups = argument;

	gbm_group_row_store(groups->aggregation, group, groups->written_numbers, groups->written);
	put_row(groups, groups->written);
}

GbmGroup *
gbm_groups_find(GbmGroups *groups, const GbmGroupKey *key)
{
	if (groups->combiner.context->mem_allocated > (Size) work_mem * 1024 / 2)
		gbm_combiner_drain(&groups->combiner, put_group, groups);
	return gbm_combiner_find(&groups->combiner, key);
}

void
gbm_groups_accumulate(GbmGroups *groups, GbmGroup *group, int accumulator, const GbmState *part)
{
	gbm_accumulator_combine(&groups->aggregation->accumulators[accumulator],
	                        &groups->orders[groups->aggregation->nkeys + accumulator],
	                        &group->states[accumulator], part, groups->combiner.context);
}

static bool
takes_row(const GbmAccumulator *accumulator, const TupleTableSlot *inputs)
{
	int filter = accumulator->filter;
	int argument = accumulator->argument.input;

	if (filter != GBM_NO_INPUT &&
	    (inputs->tts_isnull[filter] || !DatumGetBool(inputs->tts_values[filter])))
		return false;
	return argument == GBM_NO_INPUT || !inputs->tts_isnull[argument];
}

static void
add_row_to(GbmGroups *groups, const GbmGrouping *grouping, const TupleTableSlot *inputs,
           const NullableDatum *element)
{
	const GbmAggregation *aggregation = groups->aggregation;
	const GbmValueList *list = grouping->distinct >= 0 ? groups->lists[grouping->distinct] : NULL;
	NullableDatum values[GBM_MAX_PARTS];

	if (grouping->distinct >= 0 &&
	    !takes_row(&aggregation->accumulators[grouping->distinct], inputs))
		return;
	for (int i = 0; i < grouping->naxes; i++)
		values[i] = (NullableDatum){inputs->tts_values[grouping->inputs[i]],
		                            inputs->tts_isnull[grouping->inputs[i]]};
	if (element != NULL)
		values[0] = *element;
	if (list != NULL && list->focus != NULL)
		values[grouping->naxes - 1].value =
			gbm_focus_blur(list->focus, values[grouping->naxes - 1].value);

	GbmGroup *group = gbm_groups_find(groups, &(GbmGroupKey){grouping, values});

	if (group->nrows++ == 0 && groups->note_row != NULL)
		groups->note_row(groups, &group->key);
	for (int i = 0; i < aggregation->naccumulators && grouping->distinct < 0; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];
		int argument = accumulator->argument.input;

		if (gbm_asks(accumulator, GBM_ASKS_AXIS) || !takes_row(accumulator, inputs))
			continue;

		GbmState part = gbm_type_of(accumulator)
		                    ->of_row(accumulator->argument.type,
		                             argument == GBM_NO_INPUT ? 0 : inputs->tts_values[argument]);

		gbm_groups_accumulate(groups, group, i, &part);
	}
}

static void
add_elements(GbmGroups *groups, const TupleTableSlot *inputs, Datum array)
{
	ArrayIterator iterator = gbm_unnester_iterate(groups->unnester, array);
	NullableDatum element;

	while (array_iterate(iterator, &element.value, &element.isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (!gbm_unnester_accepts(groups->unnester, element))
			continue;
		for (int i = 0; i < groups->ngroupings; i++)
			add_row_to(groups, &groups->groupings[i], inputs, &element);
	}
}

void
gbm_groups_add_row(GbmGroups *groups, TupleTableSlot *inputs)
{
	int array = gbm_array_input(groups->aggregation);

	slot_getallattrs(inputs);
	if (array == GBM_NO_INPUT)
	{
		for (int i = 0; i < groups->ngroupings; i++)
			add_row_to(groups, &groups->groupings[i], inputs, NULL);
	}
	else if (!inputs->tts_isnull[array])
		add_elements(groups, inputs, inputs->tts_values[array]);
}

void
gbm_groups_begin_tentative(GbmGroups *groups)
{
	gbm_combiner_drain(&groups->combiner, put_group, groups);
	groups->is_tentative = true;
}

void
gbm_groups_end_tentative(GbmGroups *groups, bool keep)
{
	groups->is_tentative = false;
	if (!keep)
		gbm_combiner_drain(&groups->combiner, NULL, NULL);
	if (groups->tentative == NULL)
		return;
	while (keep && tuplestore_gettupleslot(groups->tentative, true, false, groups->current))
	{
		CHECK_FOR_INTERRUPTS();
		put_row(groups, groups->current);
	}
	ExecClearTuple(groups->current);
	tuplestore_end(groups->tentative);
	groups->tentative = NULL;
}

void
gbm_groups_sort(GbmGroups *groups)
{
	/* A set without keys has its group even when there is no row. */
	for (int i = 0; i < groups->ngroupings; i++)
	{
		if (groups->groupings[i].naxes == 0)
			gbm_groups_find(groups, &(GbmGroupKey){.grouping = &groups->groupings[i]});
	}

	/* Groups that never left the combiner need not be made into tuples. */
	if (groups->sort == NULL && groups->ngroupings == 1)
	{
		gbm_combiner_sort(&groups->combiner);
		groups->unread = groups->combiner.first;
	}
	else
		gbm_combiner_drain(&groups->combiner, put_group, groups);
	if (groups->sort != NULL)
		tuplesort_performsort(groups->sort);
	groups->is_sorted = true;
}

void
gbm_groups_add_partial(GbmGroups *groups, const bytea *partial)
{
	Size nbytes = VARSIZE_ANY_EXHDR(partial);
	MinimalTuple row = memcpy(palloc(nbytes), VARDATA_ANY(partial), nbytes);

	put_row(groups, ExecStoreMinimalTuple(row, groups->current, true));
	ExecClearTuple(groups->current);
}
