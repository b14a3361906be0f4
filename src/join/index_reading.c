/*
 * index_reading.c
 *	  Counts a dimension's rows in its index, and has the engine fill the join's map from there.
 *
 * The reading has views of its own, which stay fixed until the dimension is read anew.  The scan
 * that returns single rows can meanwhile be run as often as needed.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "join/index_reading.h"
#include "query/request/computed.h"
#include "query/request/maps.h"
#include "query/value/operand.h"
#include "scan/node.h"
#include "segment/column/dictionary.h"
#include "storage/page.h"
#include "storage/test_point.h"

#define REPEAT_CELLS 1 /* at the start of the survey's result */

typedef struct Segment
{
	int number;
	uint32 first_cell; /* in the survey */
	uint32 ncells;
	int64 *classes; /* by cell; NULL if no row passed */
} Segment;

/* What lasts until the dimension is read anew. */
typedef struct Run
{
	GbmLookup lookup; /* first, so that its callbacks can find the rest */
	GbmIndexReading *reading;
	MemoryContext context;
	GbmReader *reader;
	GbmSelection selection;
	int columns[GBM_MAX_AXES]; /* in the index */
	List *segments;
	uint32 ncells;
	bool is_surveyed;
	GbmRowTable *listed;
} Run;

struct GbmIndexReading
{
	GbmScanConsumer consumer; /* first, likewise */
	PlanState *scan;
	GbmRowShape *shape;
	uint32 max_keys;
	int key_column; /* in the index */

	/* What the scan is to return; all of its rows if both are NULL */
	const GbmVisibility *visibility;
	GbmLookup *wanted;

	Run *run;
};

double
gbm_index_reading_max_cells(void)
{
	return Min(GBM_MAX_CELLS - REPEAT_CELLS, get_hash_memory_limit() / (2 * sizeof(uint64)));
}

static bool
take_range(GbmScanConsumer *consumer, GbmCursor *cursor, GbmWindow range)
{
	gbm_cursor_seek(cursor, range, ((GbmIndexReading *) consumer)->visibility);
	return true;
}

static GbmFilter *
narrow_to_wanted(void *argument, GbmScope *scope)
{
	const GbmIndexReading *reading = argument;

	return reading->wanted != NULL ? gbm_filter_lookup(reading->key_column, reading->wanted)
	                               : gbm_filter_constant(GBM_YES);
}

GbmIndexReading *
gbm_index_reading_create(PlanState *plan, GbmRowShape *shape, uint32 max_keys)
{
	if (!gbm_scan_takes_consumer(plan) || !shape->key.is_integer ||
	    shape->ncolumns > (int) GBM_MAX_AXES)
		return NULL;

	GbmIndexReading *reading = palloc(sizeof(GbmIndexReading));

	*reading = (GbmIndexReading){
		.consumer = {.take_range = take_range}, .scan = plan, .shape = shape, .max_keys = max_keys};
	gbm_scan_set_consumer(plan, &reading->consumer);
	gbm_scan_set_narrower(plan, narrow_to_wanted, reading);
	return reading;
}

void
gbm_index_reading_want(GbmIndexReading *reading, GbmLookup *keys)
{
	reading->wanted = keys;
}

static bool
find_columns(Run *run)
{
	const GbmScope *scope = run->reader->scope;
	ListCell *cell;

	foreach (cell, run->reading->scan->plan->targetlist)
	{
		int place = foreach_current_index(cell);
		GbmColumnRef ref;

		if (!gbm_scope_find_scalar(scope, (Node *) lfirst_node(TargetEntry, cell)->expr, &ref))
			return false;
		*(place == 0 ? &run->reading->key_column : &run->columns[place - 1]) = ref.column;
	}
	return scope->nindexes == 1 &&
	       gbm_key_is_signed(&scope->indexes[0]->types[run->reading->key_column]);
}

static const GbmSegment *
stored_segment(const Run *run, int number)
{
	return &run->reader->views[0]->segments[number];
}

static uint64
count_buckets(const Run *run, int segment, int column)
{
	return stored_segment(run, segment)->columns[run->columns[column]].ncodes + 1;
}

/* Takes a segment into the survey, or leaves its pages to the heap. */
static void
choose_segment(Run *run, int number, GbmVisibility *visibility)
{
	const GbmSegmentColumn *keys = &stored_segment(run, number)->columns[run->reading->key_column];
	uint64 zero_key = run->reader->scope->indexes[0]->types[run->reading->key_column].zero_key;
	const GbmFilter *filter = run->selection.filter;
	bool is_exact = true;
	double ncells = 1;

	if (keys->ncodes == 0 || !gbm_program_can_match(run->reader, filter, 0, number, &is_exact))
		return;
	for (int i = 0; i < run->reading->shape->ncolumns; i++)
		ncells *= (double) count_buckets(run, number, i);
	if (!is_exact || gbm_program_strays(run->reader, filter, 0, number) != NIL ||
	    run->ncells + ncells > gbm_index_reading_max_cells())
	{
		gbm_visibility_leave_blocks(visibility, gbm_segment_blocks(stored_segment(run, number)));
		return;
	}

	Segment *segment = palloc(sizeof(Segment));

	*segment = (Segment){number, run->ncells, (uint32) ncells, NULL};
	run->segments = lappend(run->segments, segment);
	run->ncells += segment->ncells;
	run->lookup.least = Min(run->lookup.least, (int64) (keys->min_key - zero_key));
	run->lookup.greatest = Max(run->lookup.greatest, (int64) (keys->max_key - zero_key));
}

/* Decides which rows the index answers for. */
static void
divide_rows(Run *run)
{
	GbmReader *reader = run->reader;
	Relation heap = ((ScanState *) run->reading->scan)->ss_currentRelation;
	GbmVisibility *visibility =
		gbm_visibility_create(heap, reader->snapshot, &reader->counts->visibility);
	GbmCandidates pending = {0};

	run->selection.window = (GbmWindow){0, RelationGetNumberOfBlocks(heap)};
	run->selection.visibility = visibility;
	gbm_reader_fix_visibility(reader, visibility, run->selection.window);
	for (int number = 0; number < reader->views[0]->nsegments; number++)
		choose_segment(run, number, visibility);
	gbm_candidates_update(&pending, reader, run->selection.filter, CurrentMemoryContext);
	gbm_visibility_leave_rows(visibility, pending.tids, pending.count, false);
}

/* False if the rows that are left to the heap do not fit in memory, or repeat a key. */
static bool
list_heap_rows(Run *run)
{
	GbmIndexReading *reading = run->reading;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *row;

	reading->visibility = run->selection.visibility;
	ExecReScan(reading->scan);
	while (row = ExecProcNode(reading->scan),
	       !TupIsNull(row) && !gbm_row_table_is_full(run->listed))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		gbm_row_table_add_slot(run->listed, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	reading->visibility = NULL;
	MemoryContextDelete(scratch);
	return TupIsNull(row) && !run->listed->has_repeats;
}

static bool
fix_range(Run *run)
{
	GbmLookup *lookup = &run->lookup;

	gbm_key_range_widen(run->listed, &lookup->least, &lookup->greatest);
	if (lookup->least > lookup->greatest)
		lookup->least = lookup->greatest = 0;
	if (!gbm_key_range_fits(lookup->least, lookup->greatest, true, run->reading->max_keys))
		return false;
	lookup->nkeys = (uint32) (lookup->greatest - lookup->least) + 1;
	gbm_key_map_enter(lookup, run->listed);
	return true;
}

static void
append_axis(GbmRequestParts *parts, uint32 column, uint64 nbuckets)
{
	gbm_part_append(&parts->axes, &(GbmAxis){column, GBM_NONE, (uint32) nbuckets}, sizeof(GbmAxis),
	                1);
}

/* A row's class, by way of the cell that the survey counted it in. */
static const GbmQuantity *
class_of_row(const Run *run, const Segment *segment)
{
	const GbmQuantity *cell = gbm_quantity_constant(0);
	GbmProof unneeded = {0};

	for (int i = 0; i < run->reading->shape->ncolumns; i++)
	{
		int64 nbuckets = (int64) count_buckets(run, segment->number, i);
		const GbmQuantity *bucket = gbm_quantity_coalesce(
			gbm_codes_of_column(stored_segment(run, segment->number), run->columns[i]),
			gbm_quantity_constant(nbuckets - 1));

		cell = i == 0 ? bucket : gbm_add(&unneeded, gbm_times(&unneeded, cell, nbuckets), bucket);
	}
	return gbm_quantity_table(cell, segment->classes);
}

static void
fill(GbmLookup *lookup, GbmRequestParts *parts, uint32 map)
{
	Run *run = (Run *) lookup;
	MemoryContext caller = MemoryContextSwitchTo(parts->context);
	GbmBatch *batch = gbm_batch_begin(parts, run->reader, &run->selection);
	ListCell *cell;

	foreach (cell, run->segments)
	{
		const Segment *segment = lfirst(cell);
		GbmTask *task = run->is_surveyed && segment->classes == NULL
		                    ? NULL
		                    : gbm_batch_add(batch, segment->number, GBM_NONE);

		if (task == NULL)
			continue;
		task->sink = GBM_SINK_MAP;
		task->mask = map;
		task->naxes = lookup->ncodes > 0 ? 2 : 1;
		append_axis(parts, gbm_parts_map_keys(parts, lookup, run->reading->key_column, &map), 0);
		if (lookup->ncodes > 0)
			append_axis(parts, gbm_parts_compute(parts, class_of_row(run, segment), 0), 0);
	}
	gbm_batch_finish(batch);

	/* The request must fail if a read has, even if that left it without a task. */
	parts->readers = list_append_unique_ptr(parts->readers, run->reader);
	MemoryContextSwitchTo(caller);
}

static uint32
class_of_cell(Run *run, int segment, uint64 cell)
{
	const GbmView *view = run->reader->views[0];
	Datum values[GBM_MAX_AXES] = {0};
	bool isnull[GBM_MAX_AXES];

	for (int i = run->reading->shape->ncolumns - 1; i >= 0; i--)
	{
		uint64 nbuckets = count_buckets(run, segment, i);

		isnull[i] = cell % nbuckets == nbuckets - 1 ||
		            !gbm_reader_check(run->reader, view,
		                              gbm_dictionary_values(
										  view->index,
										  &run->reader->scope->indexes[0]->types[run->columns[i]],
										  &view->segments[segment].columns[run->columns[i]],
										  cell % nbuckets, 1, &values[i]));
		cell /= nbuckets;
	}
	return gbm_classes_number(run->listed->classes, values, isnull);
}

/* Gives each cell a class, an empty one that of a neighbour.  Returns the number of rows. */
static uint64
number_cells(Run *run, Segment *segment, const uint64 *counts)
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
					MemoryContextAllocZero(run->context, segment->ncells * sizeof(int64));
			class_number = class_of_cell(run, segment->number, cell);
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

/* The tasks skip NULL keys.  If they do so by the set of keys, the engine also reports a repeat. */
static void
add_counting_tasks(Run *run, GbmRequestParts *parts)
{
	GbmSelection selection = run->selection;
	int key = run->reading->key_column;
	GbmFilter *has_key = run->lookup.reports_repeats
	                         ? gbm_filter_lookup(key, &run->lookup)
	                         : gbm_filter_not(gbm_filter_nulls((GbmColumnRef){0, key}));
	ListCell *cell;

	selection.filter =
		gbm_filter_join(GBM_FILTER_AND, list_make2((void *) selection.filter, has_key));

	GbmBatch *batch = gbm_batch_begin(parts, run->reader, &selection);

	foreach (cell, run->segments)
	{
		const Segment *segment = lfirst(cell);
		GbmTask *task = gbm_batch_add(batch, segment->number, GBM_NONE);

		if (task == NULL)
			continue;
		task->first_cell = REPEAT_CELLS + segment->first_cell;
		task->naxes = run->reading->shape->ncolumns;
		for (int i = 0; i < run->reading->shape->ncolumns; i++)
			append_axis(parts, gbm_parts_column(parts, run->columns[i], 1),
			            count_buckets(run, segment->number, i));
	}
	gbm_batch_finish(batch);
}

/* False if a repeated key matters, or a read has failed. */
static bool
survey(Run *run, uint64 *nrows)
{
	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	GbmResult result = {.counts = palloc0((REPEAT_CELLS + run->ncells) * sizeof(uint64))};
	ListCell *cell;

	parts->header.capacity = REPEAT_CELLS + run->ncells;
	run->lookup.reports_repeats = !run->reading->shape->is_unique;
	add_counting_tasks(run, parts);

	bool succeeded = gbm_parts_evaluate(parts, &result) && result.counts[0] == 0;

	foreach (cell, succeeded ? run->segments : NIL)
	{
		Segment *segment = lfirst(cell);

		*nrows += number_cells(run, segment, &result.counts[REPEAT_CELLS + segment->first_cell]);
	}
	gbm_parts_end(parts);
	run->lookup.reports_repeats = false;
	run->is_surveyed = true;
	return succeeded;
}

/*
 * Maintenance has reused the pages of the views.  The snapshot sees the same rows as before, so the
 * scan can list them all, within the same range of keys and with the same classes.
 */
static bool
recover(GbmLookup *lookup)
{
	Run *run = (Run *) lookup;
	PlanState *scan = run->reading->scan;
	uint32 nclasses = run->listed->classes->count;

	if (!run->is_surveyed || gbm_reader_end_attempt(run->reader))
		return false;

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 least = lookup->least;
	int64 greatest = lookup->greatest;

	gbm_row_table_forget_rows(run->listed);
	MemoryContextSwitchTo(scan->state->es_query_cxt);
	ExecReScan(scan);
	for (TupleTableSlot *row; row = ExecProcNode(scan), !TupIsNull(row);)
	{
		MemoryContextSwitchTo(scratch);
		gbm_row_table_add_slot(run->listed, row);
		MemoryContextSwitchTo(scan->state->es_query_cxt);
		MemoryContextReset(scratch);
	}
	gbm_key_range_widen(run->listed, &least, &greatest);
	if (least < lookup->least || greatest > lookup->greatest ||
	    run->listed->classes->count > nclasses)
		gbm_corrupted(run->reader->scope->indexes[0]->relation, "It lacks a row of its table.");
	MemoryContextSwitchTo(run->context);
	gbm_key_map_enter(lookup, run->listed);
	lookup->fill = NULL;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

bool
gbm_index_reading_run(GbmIndexReading *reading, GbmIndexedRows *rows)
{
	if (!gbm_can_skip_heap())
		return false;

	Run *run = reading->run = palloc(sizeof(Run));

	*run = (Run){.lookup = {.kind = GBM_LOOKUP_RANGE,
	                        .missing = GBM_NULL_CODE,
	                        .least = PG_INT64_MAX,
	                        .greatest = PG_INT64_MIN,
	                        .fill = fill,
	                        .recover = recover},
	             .reading = reading,
	             .context = CurrentMemoryContext,
	             .listed = gbm_row_table_create(reading->shape)};
	run->reader = gbm_scan_open_reader(reading->scan, &run->selection.filter);
	if (!find_columns(run))
		return false;
	gbm_reader_begin_attempt(run->reader);
	divide_rows(run);
	*rows = (GbmIndexedRows){&run->lookup, run->listed, 0};

	bool succeeded = run->reader->expired == NULL && list_heap_rows(run) && fix_range(run) &&
	                 survey(run, &rows->nrows);

	rows->nrows += run->listed->nrows;
	gbm_test_point("dimension_surveyed");
	return gbm_reader_end_attempt(run->reader) && succeeded;
}

void
gbm_index_reading_add_codes(GbmIndexReading *reading)
{
	Run *run = reading->run;

	run->lookup.ncodes = run->listed->classes->count;
	gbm_key_map_enter(&run->lookup, run->listed);
}
