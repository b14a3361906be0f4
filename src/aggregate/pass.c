/*
 * pass.c
 *	  Asks an engine for cells, and adds those that are not empty to the groups.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/pass.h"
#include "query/request/codes.h"

#define MIN_CELLS 4096

/* Cells that one or more segments add to. */
typedef struct CellRun
{
	const GbmCountedSegment *segment; /* the first of them */
	uint32 first_cell;
	uint32 ncells;
} CellRun;

typedef struct Request
{
	const GbmPass *pass;
	int naccumulators;
	int accumulators[GBM_MAX_ACCUMULATORS]; /* those with a measure come first */
	int nmeasures;
	GbmBatch *batch;
	List *runs;
	uint32 ncells;
} Request;

uint32
gbm_pass_max_cells(const GbmAggregation *aggregation)
{
	Size cell_bytes = sizeof(uint64);

	for (int i = 0; i < aggregation->naccumulators; i++)
		cell_bytes +=
			gbm_asks(&aggregation->accumulators[i], GBM_ASKS_MEASURE) ? sizeof(GbmSummary) : 0;
	return Max(MIN_CELLS, Min(GBM_MAX_CELLS, get_hash_memory_limit() / cell_bytes));
}

double
gbm_grouping_cells(const GbmGrouping *grouping, const GbmCountedSegment *segment)
{
	double ncells = 1;

	for (int i = 0; i < grouping->naxes; i++)
		ncells *= (double) segment->axes[grouping->inputs[i]].nbuckets;
	return ncells;
}

static void
choose_accumulators(Request *request, bool with_measure)
{
	const GbmAggregation *aggregation = request->pass->groups->aggregation;

	for (int i = 0; i < aggregation->naccumulators && request->pass->grouping->distinct < 0; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];

		if (accumulator->filter == request->pass->filter && !gbm_asks(accumulator, GBM_ASKS_AXIS) &&
		    gbm_asks(accumulator, GBM_ASKS_MEASURE) == with_measure)
			request->accumulators[request->naccumulators++] = i;
	}
}

static const GbmSegmentColumn *
measured_column(const Request *request, const GbmCountedSegment *segment, int measure)
{
	const GbmPass *pass = request->pass;

	return &pass->reader->views[0]
	            ->segments[segment->number]
	            .columns[pass->measures[request->accumulators[measure]].column];
}

/* Segments that code their values alike share cells, which leaves fewer to send and to merge. */
static const CellRun *
find_shared_run(const Request *request, const GbmCountedSegment *segment)
{
	const GbmGrouping *grouping = request->pass->grouping;
	const CellRun *run = request->runs != NIL ? llast(request->runs) : NULL;

	for (int i = 0; run != NULL && i < grouping->naxes; i++)
	{
		if (!gbm_axes_agree(request->pass->reader, &run->segment->axes[grouping->inputs[i]],
		                    &segment->axes[grouping->inputs[i]]))
			return NULL;
	}
	for (int i = 0; run != NULL && i < request->nmeasures; i++)
	{
		if (!gbm_codes_agree(measured_column(request, run->segment, i),
		                     measured_column(request, segment, i)))
			return NULL;
	}
	return run;
}

/* False if the request has no room for the segment. */
static bool
add_segment(Request *request, const GbmCountedSegment *segment)
{
	const GbmPass *pass = request->pass;
	GbmRequestParts *parts = &request->batch->parts;
	const CellRun *run = find_shared_run(request, segment);
	uint32 ncells = (uint32) gbm_grouping_cells(pass->grouping, segment);

	if (gbm_batch_is_full(request->batch) ||
	    (run == NULL && request->ncells + ncells > pass->max_cells))
		return false;

	GbmTask *task = gbm_batch_add(request->batch, segment->number);

	if (task == NULL)
		return true;
	if (run == NULL)
	{
		CellRun *added = palloc(sizeof(CellRun));

		*added = (CellRun){segment, request->ncells, ncells};
		request->runs = lappend(request->runs, added);
		request->ncells += ncells;
		run = added;
	}
	task->first_cell = run->first_cell;
	for (int i = 0; i < pass->grouping->naxes; i++)
		gbm_axis_append(&segment->axes[pass->grouping->inputs[i]], parts);
	for (int i = 0; i < request->nmeasures; i++)
	{
		const GbmMeasureSource *source = &pass->measures[request->accumulators[i]];
		GbmMeasure measure = {gbm_parts_column(parts, source->column, 1), source->flag};

		if (source->flag == GBM_MEASURE_SUM)
			gbm_parts_add_keys(parts, source->column);
		gbm_part_append(&parts->measures, &measure, sizeof(measure), 1);
	}
	return true;
}

static void
add_cell(const Request *request, const CellRun *run, const GbmSegmentAxis *axes, uint32 cell,
         const GbmResult *result)
{
	const GbmPass *pass = request->pass;
	GbmGroupKey key = {.grouping = pass->grouping};
	uint32 rest = cell - run->first_cell;

	for (int i = pass->grouping->naxes - 1; i >= 0; i--)
	{
		const GbmSegmentAxis *axis = &axes[i];

		key.values[i] = gbm_axis_value(axis, pass->reader, rest % axis->nbuckets, &key.isnull[i]);
		rest /= axis->nbuckets;
	}

	GbmGroup *group = gbm_groups_find(pass->groups, &key);

	for (int i = 0; i < request->naccumulators; i++)
	{
		GbmState part = {.count = (int64) result->counts[cell]};

		if (i < request->nmeasures)
			part = gbm_type_of(&pass->groups->aggregation->accumulators[request->accumulators[i]])
			           ->of_summary(pass->reader, run->segment->number,
			                        &pass->measures[request->accumulators[i]],
			                        &result->summaries[(Size) cell * request->nmeasures + i]);
		gbm_groups_accumulate(pass->groups, group, request->accumulators[i], &part);
	}
}

static void
add_run(const Request *request, const CellRun *run, const GbmResult *result)
{
	const GbmPass *pass = request->pass;
	MemoryContext run_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap cells", ALLOCSET_DEFAULT_SIZES);
	MemoryContext cell_context =
		AllocSetContextCreate(run_context, "gpubitmap cell", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(run_context);
	GbmSegmentAxis axes[GBM_MAX_AXES];

	for (int i = 0; i < pass->grouping->naxes; i++)
	{
		axes[i] = run->segment->axes[pass->grouping->inputs[i]];
		gbm_axis_read_ahead(&axes[i], pass->reader);
	}
	MemoryContextSwitchTo(cell_context);
	for (uint32 cell = run->first_cell;
	     cell < run->first_cell + run->ncells && pass->reader->expired == NULL; cell++)
	{
		if (result->counts[cell] == 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		add_cell(request, run, axes, cell, result);
		MemoryContextReset(cell_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(run_context);
}

static void
evaluate(Request *request)
{
	GbmRequestHeader *header = &request->batch->parts.header;
	GbmResult result = {.counts = palloc(request->ncells * sizeof(uint64)),
	                    .summaries = palloc_extended((Size) request->ncells * request->nmeasures *
	                                                     sizeof(GbmSummary),
	                                                 MCXT_ALLOC_HUGE)};
	ListCell *cell;

	header->capacity = request->ncells;
	header->task_axes = request->pass->grouping->naxes;
	header->task_measures = request->nmeasures;
	gbm_batch_run(request->batch, &result);
	foreach (cell, request->runs)
		add_run(request, lfirst(cell), &result);
}

void
gbm_pass_run(const GbmPass *pass, List *segments)
{
	int next = 0;

	while (next < list_length(segments) && pass->reader->expired == NULL)
	{
		Request request = {.pass = pass, .batch = gbm_batch_begin(pass->reader, &pass->selection)};

		request.batch->parts.header.output = GBM_OUTPUT_CELLS;
		choose_accumulators(&request, true);
		request.nmeasures = request.naccumulators;
		choose_accumulators(&request, false);
		while (next < list_length(segments) && add_segment(&request, list_nth(segments, next)))
			next++;
		if (request.runs != NIL)
			evaluate(&request);
		gbm_batch_end(request.batch);
	}
}
