/*
 * parts.c
 *	  Assembles a request, and reads its blobs for the engine.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "query/bind/lookup.h"
#include "query/request/parts.h"

/* What an engine spends on a task before it reads a word, as if in bytes read. */
#define TASK_OVERHEAD_BYTES 1024

/* A request is cut off at whichever of these it reaches first.  A GPU needs a bit for each row. */
#define FULL_TASKS 16384
#define FULL_BYTES (4 * 1024 * 1024)
#define FULL_ROWS 4e9

typedef struct Source
{
	GbmReader *reader;
	const GbmView *view;
	const GbmBlob *blob; /* if it is stored */
	const GbmDerived *derived;
} Source;

static bool
read_blob(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination)
{
	GbmRequestParts *parts = (GbmRequestParts *) caller;
	const Source *source = GBM_PART_ITEM(parts->sources, Source, blob);

	if (source->derived != NULL)
	{
		memcpy(destination, (const char *) source->derived->bytes + offset, nbytes);
		return true;
	}
	return gbm_reader_check(
		source->reader, source->view,
		gbm_blob_read(source->view->index, source->blob, offset, nbytes, destination));
}

#define INIT_BUFFER(name, type, check) initStringInfo(&parts->name);

GbmRequestParts *
gbm_parts_begin(GbmOutput output)
{
	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap request", ALLOCSET_DEFAULT_SIZES));

	GbmRequestParts *parts = palloc0(sizeof(GbmRequestParts));

	parts->context = CurrentMemoryContext;
	parts->header.output = output;
	GBM_REQUEST_ARRAYS(INIT_BUFFER)
	initStringInfo(&parts->sources);
	return parts;
}

void
gbm_parts_end(GbmRequestParts *parts)
{
	MemoryContextSwitchTo(MemoryContextGetParent(parts->context));
	MemoryContextDelete(parts->context);
}

/* A column that stays in the request may have got its keys from a blob that was taken back. */
static void
forget_lost_keys(GbmRequestParts *parts)
{
	for (int i = 0; parts->segment != NULL && i < INDEX_MAX_KEYS; i++)
	{
		if (parts->segment_columns[i] == GBM_NONE)
			continue;

		GbmColumn *item = GBM_PART_ITEM(parts->columns, GbmColumn, parts->segment_columns[i]);

		if (item->keys >= GBM_PART_COUNT(parts->blobs, GbmBlobInfo))
			item->keys = GBM_NONE;
	}
}

/* A buffer may have moved as it grew, so only its length goes back. */
#define KEEP_BUFFER(name, type, check)                                                             \
	restored.name = parts->name;                                                                   \
	restored.name.len = copy->name.len;

void
gbm_parts_roll_back(GbmRequestParts *parts, const GbmRequestParts *copy)
{
	GbmRequestParts restored = *copy;

	GBM_REQUEST_ARRAYS(KEEP_BUFFER)
	KEEP_BUFFER(sources, Source, )
	restored.readers = parts->readers;
	*parts = restored;
	forget_lost_keys(parts);
}

#define ADD_BYTES(name, type, check) nbytes += parts->name.len;

bool
gbm_parts_are_full(const GbmRequestParts *parts)
{
	Size nbytes = 0;

	GBM_REQUEST_ARRAYS(ADD_BYTES)
	return GBM_PART_COUNT(parts->tasks, GbmTask) >= FULL_TASKS ||
	       nbytes - parts->shared_bytes >= FULL_BYTES || parts->nrows >= FULL_ROWS ||
	       parts->map_bytes >= 2 * gbm_lookup_memory_limit();
}

void
gbm_parts_enter(GbmRequestParts *parts, GbmReader *reader, int index, int segment, double share)
{
	parts->share = share;
	if (parts->reader == reader && parts->index == index && parts->segment_number == segment)
		return;
	parts->reader = reader;
	parts->index = index;
	parts->segment_number = segment;
	parts->tables = NULL;
	parts->segment = &reader->views[index]->segments[segment];
	parts->row_map = parts->dead = parts->hidden = parts->first_hidden = GBM_NONE;
	for (int i = 0; i < INDEX_MAX_KEYS; i++)
		parts->segment_columns[i] = GBM_NONE;
}

static uint32
add_blob(GbmRequestParts *parts, const GbmBlob *blob, GbmBlobInfo info)
{
	Source source = {parts->reader, parts->reader->views[parts->index], blob, NULL};

	gbm_part_append(&parts->sources, &source, sizeof(source), 1);
	return gbm_part_append(&parts->blobs, &info, sizeof(info), 1);
}

uint32
gbm_parts_add_derived(GbmRequestParts *parts, const GbmDerived *blob, GbmBlobInfo info)
{
	Source source = {.derived = blob};

	Assert(info.nbytes <= blob->nbytes);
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

void
gbm_parts_add_strings(GbmRequestParts *parts, int column)
{
	const GbmBlob *dictionary = &parts->segment->columns[column].dictionary;
	GbmColumn *item = GBM_PART_ITEM(parts->columns, GbmColumn, parts->segment_columns[column]);

	if (item->ncodes > 0 && item->keys == GBM_NONE)
		item->keys = add_blob(parts, dictionary, gbm_segment_strings_info(parts->segment, column));
}

static GbmTask *
append_task(GbmRequestParts *parts, GbmTask task)
{
	task.first_axis = GBM_PART_COUNT(parts->axes, GbmAxis);
	task.first_measure = GBM_PART_COUNT(parts->measures, GbmMeasure);
	task.naxes = task.nmeasures = 0;

	uint32 place = gbm_part_append(&parts->tasks, &task, sizeof(task), 1);

	parts->cpu_bytes += TASK_OVERHEAD_BYTES;
	parts->nrows += task.nrows * parts->share;
	if (parts->readers == NIL || llast(parts->readers) != parts->reader)
		parts->readers = lappend(parts->readers, parts->reader);
	return GBM_PART_ITEM(parts->tasks, GbmTask, place);
}

GbmTask *
gbm_parts_task(GbmRequestParts *parts, uint32 window, uint32 program, uint32 source,
               bool needs_row_map)
{
	const GbmSegment *segment = parts->segment;

	if (needs_row_map && parts->row_map == GBM_NONE)
		parts->row_map = add_blob(parts, &segment->row_map, gbm_segment_row_map_info(segment));
	if (segment->dead.nbytes > 0 && parts->dead == GBM_NONE)
		parts->dead = add_blob(parts, &segment->dead, gbm_segment_dead_info(segment));

	/* A source has left out the dead rows already. */
	return append_task(parts, (GbmTask){.nrows = segment->nrows,
	                                    .first_block = segment->first_block,
	                                    .last_block = segment->last_block,
	                                    .max_offset = segment->max_offset,
	                                    .row_map = parts->row_map,
	                                    .dead = source == GBM_NONE ? parts->dead : GBM_NONE,
	                                    .window = window,
	                                    .program = program,
	                                    .source = source,
	                                    .sink = GBM_SINK_RESULT,
	                                    .hidden = GBM_NONE});
}

static uint32
append_positions(GbmRequestParts *parts, const GbmHiddenRows *rows)
{
	uint32 first = GBM_PART_COUNT(parts->positions, uint32);
	int nbytes = (int) (rows->nchanges * sizeof(uint32));

	enlargeStringInfo(&parts->positions, nbytes);
	parts->positions.len += nbytes;

	uint32 *positions = GBM_PART_ITEM(parts->positions, uint32, first);

	for (uint32 i = 0; i < rows->nchanges; i++)
		positions[i] = rows->changes[i].position;
	return first;
}

void
gbm_parts_hide(GbmRequestParts *parts, GbmTask *task, const GbmHiddenRows *rows)
{
	if (rows->base != NULL)
	{
		GbmBlobInfo info = gbm_hidden_base_info(rows, parts->segment);

		if (parts->hidden == GBM_NONE)
			parts->hidden = gbm_parts_add_derived(parts, rows->base, info);
		parts->cpu_bytes += (double) info.nbytes * parts->share;
	}
	if (parts->first_hidden == GBM_NONE)
		parts->first_hidden = append_positions(parts, rows);
	task->hidden = parts->hidden;
	task->first_hidden = parts->first_hidden;
	task->nhidden = rows->nchanges;
}

GbmTask *
gbm_parts_repeat_task(GbmRequestParts *parts)
{
	uint32 latest = GBM_PART_COUNT(parts->tasks, GbmTask) - 1;

	return append_task(parts, *GBM_PART_ITEM(parts->tasks, GbmTask, latest));
}

/* Every reader learns where the call ran.  The first alone gets what adds up over a plan. */
static void
account(const GbmRequestParts *parts, GbmUsage *usage)
{
	ListCell *cell;

	foreach (cell, parts->readers)
	{
		gbm_usage_add(&((GbmReader *) lfirst(cell))->counts->usage, usage);
		usage->ncalls = usage->uploaded_bytes = 0;
		usage->engine_ms = 0;
	}
}

#define POINT_AT_BUFFER(name, type, check)                                                         \
	request.name = (const type *) parts->name.data;                                                \
	request.header.n##name = GBM_PART_COUNT(parts->name, type);

static bool
evaluate(GbmRequestParts *parts, bool has_other_tables, GbmResult *result)
{
	GbmRequest request = {.header = parts->header};
	GbmUsage usage = {0};
	ListCell *cell;

	foreach (cell, parts->readers)
	{
		if (((GbmReader *) lfirst(cell))->expired != NULL)
			return false;
	}
	GBM_REQUEST_ARRAYS(POINT_AT_BUFFER)
	if (request.header.ntasks == 0)
		return true;

	const GbmReader *first = linitial(parts->readers);

	parts->caller = (GbmCaller){.index = first->scope->indexes[0]->relation,
	                            .has_other_tables = has_other_tables,
	                            .fallback = GBM_FALLBACK_AS_SET,
	                            .usage = &usage,
	                            .read = read_blob};

	bool succeeded =
		gbm_dispatch_evaluate(&parts->caller, &request, (uint64) parts->cpu_bytes, result);

	account(parts, &usage);
	return succeeded;
}

/* Filling one map may place further lookups, whose maps are completed in turn. */
static void
complete_maps(GbmRequestParts *parts, const GbmPlacedLookup *end)
{
	const GbmPlacedLookup *first = parts->lookups;

	for (const GbmPlacedLookup *placed = first; placed != end; placed = placed->next)
	{
		GbmLookup *lookup = placed->lookup;
		uint32 first_task = GBM_PART_COUNT(parts->tasks, GbmTask);

		if (placed->swept != NULL)
			continue;
		if (lookup->fill != NULL)
			lookup->fill(lookup, parts, placed->map);

		GbmMap *map = GBM_PART_ITEM(parts->maps, GbmMap, placed->map);

		map->first_task = first_task;
		map->ntasks = GBM_PART_COUNT(parts->tasks, GbmTask) - first_task;
		map->nentries = lookup->nentries;
		map->first_entry =
			gbm_part_append(&parts->entries, lookup->entries, sizeof(GbmMapEntry), map->nentries);
	}
	if (parts->lookups != first)
		complete_maps(parts, first);
}

static bool
recover_lookups(const GbmRequestParts *parts)
{
	bool has_recovered = false;

	for (const GbmPlacedLookup *placed = parts->lookups; placed != NULL; placed = placed->next)
		has_recovered |= placed->lookup->fill != NULL && placed->lookup->recover(placed->lookup);
	return has_recovered;
}

bool
gbm_parts_evaluate(GbmRequestParts *parts, GbmResult *result)
{
	int nreaders = list_length(parts->readers);

	if (parts->lookups == NULL || nreaders == 0)
		return evaluate(parts, nreaders > 1, result);
	for (;;)
	{
		GbmRequestParts before = *parts;

		complete_maps(parts, NULL);
		if (evaluate(parts, nreaders > 1, result))
			return true;
		gbm_parts_roll_back(parts, &before);
		parts->readers = list_truncate(parts->readers, nreaders);
		if (!recover_lookups(parts))
			return false;
	}
}
