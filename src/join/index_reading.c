/*
 * index_reading.c
 *	  Divides a dimension's rows between a survey of its index and its scan.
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
#include "query/request/candidates.h"
#include "scan/node.h"
#include "storage/page.h"
#include "storage/test_point.h"

/* What lasts until the dimension is read anew. */
typedef struct Run
{
	GbmSurvey survey; /* first, so that its lookup's callback can find the rest */
	GbmIndexReading *reading;
	GbmRowTable *listed;
} Run;

struct GbmIndexReading
{
	GbmScanConsumer consumer; /* first, likewise */
	PlanState *scan;
	GbmRowShape *shape;
	uint32 max_keys;

	/* What the scan is to return; all of its rows if both are NULL */
	const GbmVisibility *visibility;
	GbmLookup *wanted;

	Run *run;
};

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

	return reading->wanted != NULL
	           ? gbm_filter_lookup(reading->run->survey.key_column, reading->wanted)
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
	const GbmScope *scope = run->survey.reader->scope;
	ListCell *cell;

	foreach (cell, run->reading->scan->plan->targetlist)
	{
		int place = foreach_current_index(cell);
		GbmColumnRef ref;

		if (!gbm_scope_find_scalar(scope, (Node *) lfirst_node(TargetEntry, cell)->expr, &ref))
			return false;
		*(place == 0 ? &run->survey.key_column : &run->survey.columns[place - 1]) = ref.column;
	}
	return scope->nindexes == 1 &&
	       gbm_key_is_signed(&scope->indexes[0]->types[run->survey.key_column]);
}

/* Decides which rows the index answers for. */
static void
divide_rows(Run *run)
{
	GbmReader *reader = run->survey.reader;
	Relation heap = ((ScanState *) run->reading->scan)->ss_currentRelation;
	GbmVisibility *visibility =
		gbm_visibility_create(heap, reader->snapshot, &reader->counts->visibility);
	GbmCandidates pending = {0};

	run->survey.selection.window = (GbmWindow){0, RelationGetNumberOfBlocks(heap)};
	run->survey.selection.visibility = visibility;
	gbm_reader_fix_visibility(reader, visibility, run->survey.selection.window);
	for (int number = 0; number < reader->views[0]->nsegments; number++)
		gbm_survey_add_segment(&run->survey, number, visibility);
	gbm_candidates_update(&pending, reader, run->survey.selection.filter, CurrentMemoryContext);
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

	reading->visibility = run->survey.selection.visibility;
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
	GbmLookup *lookup = &run->survey.lookup;

	gbm_key_range_widen(run->listed, &lookup->least, &lookup->greatest);
	if (lookup->least > lookup->greatest)
		lookup->least = lookup->greatest = 0;
	if (!gbm_key_range_fits(lookup->least, lookup->greatest, true, run->reading->max_keys))
		return false;
	lookup->nkeys = (uint32) (lookup->greatest - lookup->least) + 1;
	gbm_key_map_enter(lookup, run->listed);
	return true;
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

	if (!run->survey.is_done || gbm_reader_end_attempt(run->survey.reader))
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
		gbm_corrupted(run->survey.reader->scope->indexes[0]->relation,
		              "It lacks a row of its table.");
	MemoryContextSwitchTo(run->survey.context);
	gbm_key_map_enter(lookup, run->listed);
	lookup->fill = NULL;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

GbmSurvey *
gbm_index_reading_begin(GbmIndexReading *reading)
{
	if (!gbm_can_skip_heap())
		return NULL;

	Run *run = reading->run = palloc(sizeof(Run));
	GbmSurvey *survey = &run->survey;

	*run = (Run){.reading = reading, .listed = gbm_row_table_create(reading->shape)};
	*survey = (GbmSurvey){.lookup = {.kind = GBM_LOOKUP_RANGE,
	                                 .missing = GBM_NULL_CODE,
	                                 .reports_repeats = !reading->shape->is_unique,
	                                 .least = PG_INT64_MAX,
	                                 .greatest = PG_INT64_MIN,
	                                 .fill = gbm_survey_fill,
	                                 .recover = recover},
	                      .context = CurrentMemoryContext,
	                      .classes = run->listed->classes};
	survey->reader = gbm_scan_open_reader(reading->scan, &survey->selection.filter);
	if (!find_columns(run))
		return NULL;
	gbm_reader_begin_attempt(survey->reader);
	divide_rows(run);
	if (survey->reader->expired == NULL && list_heap_rows(run) && fix_range(run))
		return survey;
	gbm_reader_end_attempt(survey->reader);
	return NULL;
}

bool
gbm_index_reading_finish(GbmIndexReading *reading, GbmIndexedRows *rows)
{
	Run *run = reading->run;

	*rows =
		(GbmIndexedRows){&run->survey.lookup, run->listed, run->survey.nrows + run->listed->nrows};
	gbm_test_point("dimension_surveyed");
	return gbm_reader_end_attempt(run->survey.reader) && run->survey.has_succeeded;
}

void
gbm_index_reading_add_codes(GbmIndexReading *reading)
{
	Run *run = reading->run;

	run->survey.lookup.ncodes = run->listed->classes->count;
	gbm_key_map_enter(&run->survey.lookup, run->listed);
}
