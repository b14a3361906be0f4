/*
 * survey.c
 *	  Writes the tasks that count a dimension's rows by their classes, and those that fill its map.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "join/survey.h"
#include "query/request/computed.h"
#include "query/request/maps.h"
#include "query/value/operand.h"
#include "segment/column/dictionary.h"

#define REPEAT_CELLS 1 /* at the start of each survey's cells */

typedef struct Segment
{
	int number;
	uint32 first_cell; /* in the survey */
	uint32 ncells;
	int64 *classes; /* by cell; NULL if no row passed */
} Segment;

double
gbm_survey_max_cells(void)
{
	return Min(GBM_MAX_CELLS - REPEAT_CELLS, get_hash_memory_limit() / (2 * sizeof(uint64)));
}

static const GbmSegment *
stored_segment(const GbmSurvey *survey, int number)
{
	return &survey->reader->views[0]->segments[number];
}

static uint64
count_buckets(const GbmSurvey *survey, int segment, int column)
{
	return stored_segment(survey, segment)->columns[survey->columns[column]].ncodes + 1;
}

void
gbm_survey_add_segment(GbmSurvey *survey, int number, GbmVisibility *visibility)
{
	const GbmSegmentColumn *keys = &stored_segment(survey, number)->columns[survey->key_column];
	uint64 zero_key = survey->reader->scope->indexes[0]->types[survey->key_column].zero_key;
	const GbmFilter *filter = survey->selection.filter;
	bool is_exact = true;
	double ncells = 1;

	if (keys->ncodes == 0 || !gbm_program_can_match(survey->reader, filter, 0, number, &is_exact))
		return;
	for (int i = 0; i < survey->classes->ncolumns; i++)
		ncells *= (double) count_buckets(survey, number, i);
	if (!is_exact || gbm_program_strays(survey->reader, filter, 0, number) != NIL ||
	    survey->ncells + ncells > gbm_survey_max_cells())
	{
		gbm_visibility_leave_blocks(visibility, gbm_segment_blocks(stored_segment(survey, number)));
		return;
	}

	Segment *segment = palloc(sizeof(Segment));

	*segment = (Segment){number, survey->ncells, (uint32) ncells, NULL};
	survey->segments = lappend(survey->segments, segment);
	survey->ncells += segment->ncells;
	survey->lookup.least = Min(survey->lookup.least, (int64) (keys->min_key - zero_key));
	survey->lookup.greatest = Max(survey->lookup.greatest, (int64) (keys->max_key - zero_key));
}

static void
append_axis(GbmRequestParts *parts, uint32 column, uint64 nbuckets)
{
	gbm_part_append(&parts->axes, &(GbmAxis){column, GBM_NONE, (uint32) nbuckets}, sizeof(GbmAxis),
	                1);
}

/* A row's class, by way of the cell that the survey counted it in. */
static const GbmQuantity *
class_of_row(const GbmSurvey *survey, const Segment *segment)
{
	const GbmQuantity *cell = gbm_quantity_constant(0);
	GbmProof unneeded = {0};

	for (int i = 0; i < survey->classes->ncolumns; i++)
	{
		int64 nbuckets = (int64) count_buckets(survey, segment->number, i);
		const GbmQuantity *bucket = gbm_quantity_coalesce(
			gbm_codes_of_column(stored_segment(survey, segment->number), survey->columns[i]),
			gbm_quantity_constant(nbuckets - 1));

		cell = i == 0 ? bucket : gbm_add(&unneeded, gbm_times(&unneeded, cell, nbuckets), bucket);
	}
	return gbm_quantity_table(cell, segment->classes);
}

void
gbm_survey_fill(GbmLookup *lookup, GbmRequestParts *parts, uint32 map)
{
	GbmSurvey *survey = (GbmSurvey *) lookup;
	MemoryContext caller = MemoryContextSwitchTo(parts->context);
	GbmBatch *batch = gbm_batch_begin(parts, survey->reader, &survey->selection);
	ListCell *cell;

	foreach (cell, survey->segments)
	{
		const Segment *segment = lfirst(cell);
		GbmTask *task = survey->is_done && segment->classes == NULL
		                    ? NULL
		                    : gbm_batch_add(batch, segment->number, GBM_NONE);

		if (task == NULL)
			continue;
		task->sink = GBM_SINK_MAP;
		task->mask = map;
		task->naxes = lookup->ncodes > 0 ? 2 : 1;
		append_axis(parts, gbm_parts_map_keys(parts, lookup, survey->key_column, &map), 0);
		if (lookup->ncodes > 0)
			append_axis(parts, gbm_parts_compute(parts, class_of_row(survey, segment), 0), 0);
	}
	gbm_batch_finish(batch);

	/* The request must fail if a read has, even if that left it without a task. */
	parts->readers = list_append_unique_ptr(parts->readers, survey->reader);
	MemoryContextSwitchTo(caller);
}

static uint32
class_of_cell(GbmSurvey *survey, int segment, uint64 cell)
{
	const GbmView *view = survey->reader->views[0];
	Datum values[GBM_MAX_AXES] = {0};
	bool isnull[GBM_MAX_AXES];

	for (int i = survey->classes->ncolumns - 1; i >= 0; i--)
	{
		uint64 nbuckets = count_buckets(survey, segment, i);

		isnull[i] =
			cell % nbuckets == nbuckets - 1 ||
			!gbm_reader_check(
				survey->reader, view,
				gbm_dictionary_values(view->index,
		                              &survey->reader->scope->indexes[0]->types[survey->columns[i]],
		                              &view->segments[segment].columns[survey->columns[i]],
		                              cell % nbuckets, 1, &values[i]));
		cell /= nbuckets;
	}
	return gbm_classes_number(survey->classes, values, isnull);
}

/* Gives each cell a class, an empty one that of a neighbour.  Returns the number of rows. */
static uint64
number_cells(GbmSurvey *survey, Segment *segment, const uint64 *counts)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap cell", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 class_number = 0;
	uint64 nrows = 0;

	for (uint32 cell = 0; cell < segment->ncells; cell++)
	{
		if (counts[cell] > 0)
		{
			CHECK_FOR_INTERRUPTS();
			if (segment->classes == NULL)
				segment->classes =
					MemoryContextAllocZero(survey->context, segment->ncells * sizeof(int64));
			class_number = class_of_cell(survey, segment->number, cell);
			nrows += counts[cell];
			MemoryContextReset(scratch);
		}
		if (segment->classes != NULL)
			segment->classes[cell] = class_number;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return nrows;
}

static uint32
first_cell(const GbmSurvey *survey, const Segment *segment)
{
	return survey->lookup.repeat_cell + REPEAT_CELLS + segment->first_cell;
}

/* The tasks skip NULL keys.  If they do so by the set of keys, the engine also reports a repeat. */
static void
add_counting_tasks(GbmSurvey *survey, GbmRequestParts *parts)
{
	survey->lookup.repeat_cell = parts->header.capacity;
	parts->header.capacity += REPEAT_CELLS + survey->ncells;

	GbmSelection selection = survey->selection;
	int key = survey->key_column;
	GbmFilter *has_key = survey->lookup.reports_repeats
	                         ? gbm_filter_lookup(key, &survey->lookup)
	                         : gbm_filter_not(gbm_filter_nulls((GbmColumnRef){0, key}));
	ListCell *cell;

	selection.filter =
		gbm_filter_join(GBM_FILTER_AND, list_make2((void *) selection.filter, has_key));

	GbmBatch *batch = gbm_batch_begin(parts, survey->reader, &selection);

	foreach (cell, survey->segments)
	{
		const Segment *segment = lfirst(cell);
		GbmTask *task = gbm_batch_add(batch, segment->number, GBM_NONE);

		if (task == NULL)
			continue;
		task->first_cell = first_cell(survey, segment);
		task->naxes = survey->classes->ncolumns;
		for (int i = 0; i < survey->classes->ncolumns; i++)
			append_axis(parts, gbm_parts_column(parts, survey->columns[i], 1),
			            count_buckets(survey, segment->number, i));
	}
	gbm_batch_finish(batch);
}

static void
absorb(GbmSurvey *survey, const uint64 *counts)
{
	ListCell *cell;

	survey->has_succeeded = counts[survey->lookup.repeat_cell] == 0;
	foreach (cell, survey->has_succeeded ? survey->segments : NIL)
		survey->nrows +=
			number_cells(survey, lfirst(cell), &counts[first_cell(survey, lfirst(cell))]);
}

/* Has one call count as many of the surveys as their cells allow.  Returns the others. */
static List *
run_some(List *surveys)
{
	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	int count = 0;

	for (; count < list_length(surveys); count++)
	{
		GbmSurvey *survey = list_nth(surveys, count);

		if (count > 0 && (parts->header.capacity + survey->ncells > gbm_survey_max_cells() ||
		                  gbm_parts_are_full(parts)))
			break;
		add_counting_tasks(survey, parts);
	}

	GbmResult result = {.counts = palloc0(parts->header.capacity * sizeof(uint64))};
	bool succeeded = gbm_parts_evaluate(parts, &result);

	for (int i = 0; i < count; i++)
	{
		GbmSurvey *survey = list_nth(surveys, i);

		if (succeeded)
			absorb(survey, result.counts);
		survey->lookup.reports_repeats = false;
		survey->is_done = true;
	}
	gbm_parts_end(parts);
	return list_copy_tail(surveys, count);
}

void
gbm_surveys_run(List *surveys)
{
	while (surveys != NIL)
		surveys = run_some(surveys);
}
