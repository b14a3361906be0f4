/*
 * parts.c
 *	  Assembles a request, and reads its blobs for the engine.
 */
#include "postgres.h"

#include "query/request/parts.h"

/* What an engine spends on a task before it reads a word, as if in bytes read. */
#define TASK_OVERHEAD_BYTES 1024

typedef struct Source
{
	const GbmView *view;
	const GbmBlob *blob;
} Source;

uint32
gbm_part_append(StringInfo part, const void *items, size_t item_bytes, uint32 count)
{
	uint32 place = part->len / item_bytes;

	if (count > 0)
		appendBinaryStringInfoNT(part, items, (int) (item_bytes * count));
	return place;
}

static bool
read_blob(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination)
{
	GbmRequestParts *parts = (GbmRequestParts *) caller;
	const Source *source = GBM_PART_ITEM(parts->sources, Source, blob);

	return gbm_reader_check(
		parts->reader, source->view,
		gbm_blob_read(source->view->index, source->blob, offset, nbytes, destination));
}

void
gbm_parts_init(GbmRequestParts *parts, GbmReader *reader)
{
	StringInfo arrays[] = {&parts->blobs, &parts->tasks,    &parts->columns,
	                       &parts->nodes, &parts->ranges,   &parts->axes,
	                       &parts->edges, &parts->measures, &parts->sources};

	*parts = (GbmRequestParts){.reader = reader};
	parts->caller = (GbmCaller){.index = reader->scope->indexes[0]->relation,
	                            .fallback = GBM_FALLBACK_AS_SET,
	                            .usage = &reader->counts->usage,
	                            .read = read_blob};
	for (size_t i = 0; i < lengthof(arrays); i++)
		initStringInfo(arrays[i]);
}

void
gbm_parts_enter(GbmRequestParts *parts, int index, int segment, double share)
{
	parts->index = index;
	parts->segment_number = segment;
	parts->segment = &parts->reader->views[index]->segments[segment];
	parts->share = share;
	parts->row_map = parts->dead = GBM_NONE;
	for (int i = 0; i < INDEX_MAX_KEYS; i++)
		parts->segment_columns[i] = GBM_NONE;
}

static uint32
add_blob(GbmRequestParts *parts, const GbmBlob *blob, GbmBlobInfo info)
{
	Source source = {parts->reader->views[parts->index], blob};

	gbm_part_append(&parts->sources, &source, sizeof(source), 1);
	return gbm_part_append(&parts->blobs, &info, sizeof(info), 1);
}

uint32
gbm_parts_column(GbmRequestParts *parts, int column, double fraction)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];

	parts->cpu_bytes += (double) stored->bitmaps.nbytes * fraction * parts->share;
	if (parts->segment_columns[column] == GBM_NONE)
	{
		GbmColumn item = {.ncodes = stored->ncodes, .keys = GBM_NONE};

		item.bitmaps =
			add_blob(parts, &stored->bitmaps, gbm_segment_bitmaps_info(parts->segment, column));
		parts->segment_columns[column] = gbm_part_append(&parts->columns, &item, sizeof(item), 1);
	}
	return parts->segment_columns[column];
}

void
gbm_parts_add_keys(GbmRequestParts *parts, int column)
{
	const GbmBlob *dictionary = &parts->segment->columns[column].dictionary;
	GbmColumn *item = GBM_PART_ITEM(parts->columns, GbmColumn, parts->segment_columns[column]);

	if (dictionary->nbytes > 0 && item->keys == GBM_NONE)
		item->keys = add_blob(parts, dictionary, gbm_segment_keys_info(parts->segment, column));
}

GbmTask *
gbm_parts_task(GbmRequestParts *parts, uint32 program, uint32 mask, bool needs_row_map)
{
	const GbmSegment *segment = parts->segment;

	if (needs_row_map && parts->row_map == GBM_NONE)
		parts->row_map = add_blob(parts, &segment->row_map, gbm_segment_row_map_info(segment));
	if (segment->dead.nbytes > 0 && parts->dead == GBM_NONE)
		parts->dead = add_blob(parts, &segment->dead, gbm_segment_dead_info(segment));

	GbmTask task = {.nrows = segment->nrows,
	                .first_block = segment->first_block,
	                .last_block = segment->last_block,
	                .max_offset = segment->max_offset,
	                .row_map = parts->row_map,
	                .dead = parts->dead,
	                .program = program,
	                .mask = mask,
	                .first_axis = GBM_PART_COUNT(parts->axes, GbmAxis),
	                .first_measure = GBM_PART_COUNT(parts->measures, GbmMeasure)};
	uint32 place = gbm_part_append(&parts->tasks, &task, sizeof(task), 1);

	parts->cpu_bytes += TASK_OVERHEAD_BYTES;
	return GBM_PART_ITEM(parts->tasks, GbmTask, place);
}

void
gbm_parts_evaluate(GbmRequestParts *parts, uint32 nlast_tasks, GbmResult *result)
{
	GbmRequest request = {.header = parts->header};
	GbmRequestHeader *header = &request.header;

	header->ntasks = GBM_PART_COUNT(parts->tasks, GbmTask);
	if (nlast_tasks < header->ntasks)
	{
		enlargeStringInfo(&parts->tasks, (int) (nlast_tasks * sizeof(GbmTask)));
		gbm_part_append(&parts->tasks, parts->tasks.data, sizeof(GbmTask), nlast_tasks);
		request.tasks = GBM_PART_ITEM(parts->tasks, GbmTask, nlast_tasks);
	}
	else
		request.tasks = (GbmTask *) parts->tasks.data;

	header->nblobs = GBM_PART_COUNT(parts->blobs, GbmBlobInfo);
	header->ncolumns = GBM_PART_COUNT(parts->columns, GbmColumn);
	header->nnodes = GBM_PART_COUNT(parts->nodes, GbmNode);
	header->nranges = GBM_PART_COUNT(parts->ranges, GbmCodeRange);
	header->naxes = GBM_PART_COUNT(parts->axes, GbmAxis);
	header->nedges = GBM_PART_COUNT(parts->edges, uint64);
	header->nmeasures = GBM_PART_COUNT(parts->measures, GbmMeasure);
	request.blobs = (GbmBlobInfo *) parts->blobs.data;
	request.columns = (GbmColumn *) parts->columns.data;
	request.nodes = (GbmNode *) parts->nodes.data;
	request.ranges = (GbmCodeRange *) parts->ranges.data;
	request.axes = (GbmAxis *) parts->axes.data;
	request.edges = (uint64_t *) parts->edges.data;
	request.measures = (GbmMeasure *) parts->measures.data;
	request.block_words = parts->block_words;

	/* A failed read has marked its view expired, which is how the caller learns of it. */
	(void) gbm_dispatch_evaluate(&parts->caller, &request, (uint64) parts->cpu_bytes, result);
}
