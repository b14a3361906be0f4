/*
 * pass.c
 *	  Lists an aggregation's passes, each of which groups the rows once under one FILTER.
 *	  Describes them to an engine, and adds its results to the groups.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/element_tasks.h"
#include "aggregate/measure_list.h"
#include "aggregate/merged_axis.h"
#include "aggregate/pass.h"

/* However low work_mem is, a request may have this many cells, if they take no more than this. */
#define MIN_CELLS 4096
#define MIN_CELLS_BYTES ((Size) 4 * 1024 * 1024)

/* An array of counts pays if a group has rows for more than one in so many of its numbers. */
#define NUMBERS_PER_FILLED_CELL 128

uint32
gbm_max_cells(int nmeasures)
{
	Size cell_bytes = sizeof(uint64) + nmeasures * sizeof(GbmSummary);
	Size nbytes = Max(get_hash_memory_limit(), Min(MIN_CELLS * cell_bytes, MIN_CELLS_BYTES));

	return Min(nbytes / cell_bytes, Min(GBM_MAX_CELLS, GBM_MAX_SUMMARIES / 2 / Max(nmeasures, 1)));
}

uint32
gbm_pass_max_cells(const GbmAggregation *aggregation)
{
	int nmeasures = 0;

	for (int i = 0; i < aggregation->naccumulators; i++)
		nmeasures += gbm_asks(&aggregation->accumulators[i], GBM_ASKS_MEASURE);
	return gbm_max_cells(nmeasures);
}

double
gbm_grouping_cells(const GbmGrouping *grouping, const GbmCountedSegment *segment)
{
	double ncells = 1;
	uint32 nparts = 0;

	for (int i = 0; i < grouping->naxes; i++)
	{
		ncells *= (double) segment->axes[grouping->inputs[i]].nbuckets;
		nparts += segment->axes[grouping->inputs[i]].source->nparts;
	}
	return nparts <= GBM_MAX_PARTS ? ncells : INFINITY;
}

/*
 * Takes those with one leader, looking from the given accumulator on.
 * Returns the next leader, or the number of accumulators.
 */
static int
choose_measured(const GbmAggregation *aggregation, GbmPass *pass, int first)
{
	for (int i = first; i < aggregation->naccumulators && pass->grouping->distinct < 0; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];

		if (accumulator->filter != pass->filter || !gbm_asks(accumulator, GBM_ASKS_MEASURE))
			continue;
		if (accumulator->leader == i && pass->nmeasures > 0)
			return i;
		pass->accumulators[pass->naccumulators++] = i;
		pass->nmeasures++;
	}
	return aggregation->naccumulators;
}

static void
choose_counts(const GbmAggregation *aggregation, GbmPass *pass)
{
	for (int i = 0; i < aggregation->naccumulators && pass->grouping->distinct < 0; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];

		if (accumulator->filter == pass->filter && gbm_asks(accumulator, GBM_ASKS_COUNT))
			pass->accumulators[pass->naccumulators++] = i;
	}
}

/* A group exists if it has any row, so a grouping with keys needs a pass that has no FILTER. */
static bool
is_needed(const GbmAggregation *aggregation, const GbmPass *pass)
{
	if (pass->grouping->distinct >= 0)
		return aggregation->accumulators[pass->grouping->distinct].filter == pass->filter;
	return pass->naccumulators > 0 || (pass->filter == GBM_NO_INPUT && pass->grouping->naxes > 0);
}

/* A grouping takes one pass for a FILTER, unless it has more measures than a task can. */
static List *
add_passes(List *passes, const GbmAggregation *aggregation, const GbmGrouping *grouping, int filter)
{
	GbmPass *pass = palloc(sizeof(GbmPass) + aggregation->naccumulators * sizeof(int));
	int next = 0;

	do
	{
		*pass = (GbmPass){
			.grouping = grouping, .is_facet = gbm_is_facet(aggregation), .filter = filter};
		next = choose_measured(aggregation, pass, next);
		if (next == aggregation->naccumulators)
			choose_counts(aggregation, pass);

		Size nbytes = sizeof(GbmPass) + pass->naccumulators * sizeof(int);

		if (is_needed(aggregation, pass))
			passes = lappend(passes, memcpy(palloc(nbytes), pass, nbytes));
	} while (next < aggregation->naccumulators);
	pfree(pass);
	return passes;
}

List *
gbm_list_passes(const GbmGroups *groups)
{
	const GbmAggregation *aggregation = groups->aggregation;
	int last_filter = GBM_NO_INPUT;
	List *passes = NIL;

	for (int i = 0; i < aggregation->naccumulators; i++)
		last_filter = Max(last_filter, aggregation->accumulators[i].filter);
	for (int filter = GBM_NO_INPUT; filter <= last_filter; filter++)
	{
		for (int i = 0; i < groups->ngroupings; i++)
			passes = add_passes(passes, aggregation, &groups->groupings[i], filter);
	}
	return passes;
}

bool
gbm_run_reads_alike(const GbmCellRun *run, const GbmCountedSegment *segment)
{
	for (int i = 0; i < run->pass->nmeasures; i++)
	{
		int accumulator = run->pass->accumulators[i];

		if (!gbm_readings_agree(&run->segment->readings[accumulator],
		                        &segment->readings[accumulator]))
			return false;
	}
	return true;
}

bool
gbm_run_suits(const GbmCellRun *run, const GbmCountedSegment *segment)
{
	const GbmGrouping *grouping = run->pass->grouping;

	for (int i = 0; i < grouping->naxes; i++)
	{
		if (!gbm_axes_agree(run->table->reader, &run->segment->axes[grouping->inputs[i]],
		                    &segment->axes[grouping->inputs[i]]))
			return false;
	}
	return gbm_run_reads_alike(run, segment);
}

void
gbm_run_attach(const GbmCellRun *run, const GbmCountedSegment *segment, GbmRequestParts *parts,
               GbmTask *task)
{
	const GbmPass *pass = run->pass;

	task->naxes = 0;
	task->nmeasures = run->nmeasures;
	task->first_cell = run->first_cell;
	task->first_summary = run->first_summary;
	for (int i = pass->is_facet ? 1 : 0; i < pass->grouping->naxes; i++)
		task->naxes += gbm_axis_append(&segment->axes[pass->grouping->inputs[i]], parts);
	gbm_merge_surplus_axes(parts, task);
	gbm_measure_list_append(gbm_pass_measures(pass, segment), parts);
	if (pass->is_facet)
	{
		const GbmSegmentPart *part = segment->axes[pass->grouping->inputs[0]].parts;

		gbm_spread_over_elements(parts, part->source->ref.column, part->first_element,
		                         part->nbuckets, run->ncells / part->nbuckets);
	}
}

static GbmState
state_of_cell(const GbmAccumulator *accumulator, const GbmReading *reading, uint64 nrows,
              const GbmSummary *summaries)
{
	GbmTotal totals[GBM_MAX_PROBES];

	gbm_reading_totals(reading, nrows, summaries, totals);
	return totals[0].count > 0 ? gbm_type_of(accumulator)->of_cell(reading, totals) : (GbmState){0};
}

/*
 * The group of a combination of buckets, on the axes of a grouping.  Those are the run's, or the
 * first of them.  NULL if it is of an element that is not wanted.
 */
static GbmGroup *
find_group(const GbmCellRun *run, const GbmSegmentAxis *axes, const GbmGrouping *grouping,
           uint32 buckets, GbmGroups *groups)
{
	GbmReader *reader = run->table->reader;
	NullableDatum values[GBM_MAX_PARTS];
	uint32 digits[GBM_MAX_PARTS];

	values[0] = GBM_SQL_NULL; /* a facet has this axis, which the static analyser cannot tell */
	for (int i = grouping->naxes - 1; i >= 0; i--)
	{
		digits[i] = buckets % axes[i].nbuckets;
		buckets /= axes[i].nbuckets;
	}
	for (int i = grouping->naxes - 1; i >= 0; i--)
	{
		const GbmAxisSource *source = axes[i].source;

		if (source->by_leader == NULL)
			values[i].value = gbm_axis_value(&axes[i], reader, digits[i], &values[i].isnull);
		for (int j = 0; source->by_leader != NULL && j < grouping->naxes; j++)
		{
			if (axes[j].source == source->leader)
				values[i] = source->by_leader[digits[j]];
		}
	}
	if (run->pass->is_facet &&
	    (reader->expired != NULL || !gbm_unnester_accepts(groups->unnester, values[0])))
		return NULL;
	return gbm_groups_find(groups, &(GbmGroupKey){grouping, values});
}

void
gbm_run_accumulate(const GbmCellRun *run, uint64 nrows, const GbmSummary *summaries,
                   GbmGroups *groups, GbmGroup *group)
{
	const GbmPass *pass = run->pass;

	group->nrows += (int64) nrows;
	for (int i = 0; i < pass->naccumulators; i++)
	{
		int number = pass->accumulators[i];
		GbmState part = {.count = (int64) nrows};

		if (i < pass->nmeasures)
			part = state_of_cell(&groups->aggregation->accumulators[number],
			                     &run->segment->readings[number], nrows, summaries);
		gbm_groups_accumulate(groups, group, number, &part);
	}
}

/* The cell is counted from the run's first. */
static void
add_cell(const GbmCellRun *run, const GbmSegmentAxis *axes, uint32 cell, const GbmResult *result,
         GbmGroups *groups)
{
	Size first_summary = run->first_summary + (Size) cell * run->nmeasures;
	GbmGroup *group = find_group(run, axes, run->pass->grouping, cell, groups);

	if (group != NULL)
		gbm_run_accumulate(run, result->counts[run->first_cell + cell],
		                   &result->summaries[first_summary], groups, group);
}

/* The buckets of the run's last axis, if that lists values which a focus has numbered. */
static const GbmNumbering *
numbered_values(const GbmGrouping *grouping, const GbmSegmentAxis *axes)
{
	const GbmSegmentAxis *last = grouping->distinct >= 0 ? &axes[grouping->naxes - 1] : NULL;

	return last != NULL && last->source->nparts == 1 ? last->parts[0].numbered : NULL;
}

/*
 * Adds at once the cells of one group's values, from the given one on.  The last is NULL's, which
 * no list has.  False if they are better added one by one.
 */
static bool
add_values(const GbmCellRun *run, const GbmSegmentAxis *axes, uint32 cell, const GbmResult *result,
           GbmGroups *groups)
{
	const GbmGrouping *by_keys = run->pass->grouping;
	const GbmNumbering *buckets = numbered_values(by_keys, axes);
	const uint64 *counts = &result->counts[run->first_cell + cell];
	int accumulator = by_keys->distinct;
	GbmValueList *list = groups->lists[accumulator];
	uint32 nnumbers = gbm_focus_numbering(list->focus)->count;
	uint32 nwanted = nnumbers / NUMBERS_PER_FILLED_CELL + 1;
	uint32 nfilled = 0;

	for (uint32 i = 0; i < buckets->count && nfilled < nwanted; i++)
		nfilled += counts[i] != 0;
	if (nfilled < nwanted)
		return nfilled == 0;

	/* A set's grouping by its keys comes before those that list values. */
	while (by_keys->distinct >= 0)
		by_keys--;

	GbmGroup *group = find_group(run, axes, by_keys, cell / (buckets->count + 1), groups);

	return group == NULL || gbm_count_store_add(&list->counts, &group->states[accumulator].count,
	                                            buckets, counts, nnumbers);
}

static void
add_cells(const GbmCellRun *run, const GbmSegmentAxis *axes, uint32 first, uint32 end,
          const GbmResult *result, GbmGroups *groups)
{
	for (uint32 cell = first; cell < end && run->table->reader->expired == NULL; cell++)
	{
		if (result->counts[run->first_cell + cell] == 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		add_cell(run, axes, cell, result, groups);
		MemoryContextReset(CurrentMemoryContext);
	}
}

void
gbm_run_collect(const GbmCellRun *run, const GbmResult *result, GbmGroups *groups)
{
	const GbmGrouping *grouping = run->pass->grouping;
	GbmReader *reader = run->table->reader;
	MemoryContext run_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap cells", ALLOCSET_DEFAULT_SIZES);
	MemoryContext cell_context =
		AllocSetContextCreate(run_context, "gpubitmap cell", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(run_context);
	GbmSegmentAxis axes[GBM_MAX_PARTS];

	for (int i = 0; i < grouping->naxes; i++)
	{
		axes[i] = run->segment->axes[grouping->inputs[i]];
		gbm_axis_read_ahead(&axes[i], reader);
	}
	MemoryContextSwitchTo(cell_context);

	const GbmNumbering *values = numbered_values(grouping, axes);
	uint32 step = values != NULL ? values->count + 1 : run->ncells;

	for (uint32 first = 0; first < run->ncells && reader->expired == NULL; first += step)
	{
		CHECK_FOR_INTERRUPTS();
		if (values == NULL || !add_values(run, axes, first, result, groups))
			add_cells(run, axes, first, first + step, result, groups);
		MemoryContextReset(cell_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(run_context);
}
