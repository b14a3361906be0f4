/*
 * evaluate.c
 *	  Takes a request through its tasks, and each task through its tiles.
 */
#include "engine/cpu/cells.h"
#include "engine/cpu/codes.h"
#include "engine/cpu/engine.h"
#include "engine/cpu/heap.h"
#include "engine/cpu/locate.h"
#include "engine/cpu/map.h"
#include "engine/cpu/program.h"

/* What GbmEvaluation.spare_bytes starts at. */
#define SPARE_BYTES (3u << 19)

/* What a task keeps from one tile to the next. */
typedef struct TaskRun
{
	GbmStep *program;
	GbmSetReader dead;
	GbmSetReader hidden;
	uint32_t npassed;         /* of its hidden positions */
	GbmCells *cells;          /* once it has matches, for GBM_OUTPUT_CELLS */
	GbmColumnReader *readers; /* likewise, for each axis of GBM_OUTPUT_ROWS or GBM_SINK_MAP */
} TaskRun;

static uint32_t
round_up_to_vectors(uint32_t ngroups)
{
	return (ngroups + GBM_VECTOR_GROUPS - 1) & ~(GBM_VECTOR_GROUPS - 1);
}

/* A tile of every slice may be held at once, so the widest columns get smaller tiles. */
static uint32_t
choose_tile_groups(const GbmRequest *request)
{
	uint32_t limit = GBM_MAX_TILE_GROUPS;
	uint32_t ngroups = 1;

	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		const GbmBlobInfo *blob = &request->blobs[i];

		if (blob->encoding == GBM_ENCODING_SLICED && blob->nbitmaps > GBM_FIRST_CODE_BITMAP + 32)
			limit = GBM_MAX_TILE_GROUPS / 2;
	}
	for (uint32_t i = 0; i < request->header.ntasks; i++)
		ngroups = GBM_MAX(ngroups, GBM_GROUP_COUNT(request->tasks[i].nrows));
	return GBM_MIN(round_up_to_vectors(ngroups), limit);
}

static GbmColumnReader *
axis_reader(GbmEvaluation *ev, TaskRun *run, uint32_t axis)
{
	const GbmTask *task = ev->task;

	if (run->readers == NULL)
	{
		run->readers =
			gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, task->naxes * sizeof(GbmColumnReader));
		for (uint32_t i = 0; i < task->naxes; i++)
			run->readers[i] = gbm_column_reader(ev, ev->request->axes[task->first_axis + i].column);
	}
	return &run->readers[axis];
}

static void
fill_map(GbmEvaluation *ev, TaskRun *run, GbmTile rows)
{
	GbmMapTable *table = gbm_map_get(ev, ev->task->mask);
	uint32_t nkeys = table->map->nkeys;
	uint32_t *keys = gbm_row_array(ev, GBM_ROW_CELLS);
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, axis_reader(ev, run, 0), rows);
	while (gbm_codes_next(ev, &decoder))
	{
		for (uint32_t i = 0; i < decoder.count; i++)
			keys[decoder.first + i] = (uint32_t) GBM_MIN(decoder.codes[i], nkeys);
	}
	if (ev->task->naxes == 1)
	{
		gbm_map_enter(ev, table, keys, NULL, decoder.first);
		return;
	}
	gbm_codes_begin(ev, &decoder, axis_reader(ev, run, 1), rows);
	while (gbm_codes_next(ev, &decoder))
		gbm_map_enter(ev, table, keys + decoder.first, decoder.codes, decoder.count);
}

static void
list_codes(GbmEvaluation *ev, TaskRun *run, GbmTile rows)
{
	size_t naxes = ev->task->naxes;
	GbmDecoder decoder;

	for (uint32_t axis = 0; axis < naxes; axis++)
	{
		uint64_t *codes = ev->result->codes + ev->result->nrows * naxes + axis;

		gbm_codes_begin(ev, &decoder, axis_reader(ev, run, axis), rows);
		while (gbm_codes_next(ev, &decoder))
		{
			for (size_t i = 0; i < decoder.count; i++)
				codes[(decoder.first + i) * naxes] = decoder.codes[i];
		}
	}
}

static void
list_rows(GbmEvaluation *ev, TaskRun *run, GbmTile rows)
{
	GbmResult *result = ev->result;
	uint32_t nrows = ev->simd->count(rows.groups, rows.ngroups);

	if ((uint64_t) result->nrows + nrows > ev->request->header.capacity)
	{
		result->overflowed = true;
		return;
	}
	gbm_heap_list_tids(ev, rows, result->tids + result->nrows);
	if (ev->task->naxes > 0)
		list_codes(ev, run, rows);
	result->nrows += nrows;
}

static GbmTile
subtract_bitmap(GbmEvaluation *ev, uint32_t blob, GbmSetReader *reader, GbmTile rows)
{
	if (rows.ngroups == 0 || blob == GBM_NONE)
		return rows;
	gbm_set_reader_filter(ev, reader, rows, false);
	return gbm_tile_trim(ev, rows);
}

static GbmTile
subtract_listed(GbmEvaluation *ev, TaskRun *run, GbmTile rows)
{
	const GbmTask *task = ev->task;

	if (rows.ngroups == 0 || run->npassed == task->nhidden)
		return rows;

	const uint32_t *positions = ev->request->positions + task->first_hidden;
	uint32_t next = run->npassed;

	for (; next < task->nhidden && positions[next] / GBM_GROUP_BITS < gbm_tile_end(rows); next++)
	{
		uint32_t group = positions[next] / GBM_GROUP_BITS;

		if (group >= rows.first)
			rows.groups[group - rows.first] &= ~(1u << positions[next] % GBM_GROUP_BITS);
	}
	gbm_cpu_work(&ev->call, next - run->npassed);
	run->npassed = next;
	return gbm_tile_trim(ev, rows);
}

/* The rows are those of one tile that lie in the window. */
static void
evaluate_tile(GbmEvaluation *ev, TaskRun *run, GbmTile rows)
{
	if (ev->task->source != GBM_NONE)
	{
		gbm_tile_keep(ev, rows, ev->kept + rows.first, true);
		rows = gbm_tile_trim(ev, rows);
	}
	if (rows.ngroups > 0)
		rows = gbm_program_filter(ev, run->program, rows);
	rows = subtract_bitmap(ev, ev->task->dead, &run->dead, rows);
	rows = subtract_bitmap(ev, ev->task->hidden, &run->hidden, rows);
	rows = subtract_listed(ev, run, rows);
	if (rows.ngroups == 0)
		return;

	if (ev->task->sink == GBM_SINK_MASK)
		gbm_heap_scatter(ev, ev->task->mask, rows);
	else if (ev->task->sink == GBM_SINK_MAP)
		fill_map(ev, run, rows);
	else if (ev->task->sink == GBM_SINK_KEPT)
	{
		/* A task that reads masks comes here twice for a tile in which one run of blocks ends. */
		uint32_t *kept = ev->kept + rows.first;

		ev->simd->unite(kept, kept, rows.groups, rows.ngroups);
	}
	else if (ev->request->header.output == GBM_OUTPUT_ROWS)
		list_rows(ev, run, rows);
	else
	{
		if (run->cells == NULL)
			run->cells = gbm_cells_prepare(ev);
		gbm_cells_add(ev, run->cells, rows);
	}
}

/* The number of the current task's rows before the block.  Needs no row map outside the task. */
static uint32_t
rows_before(GbmEvaluation *ev, uint32_t block)
{
	return block <= ev->task->first_block ? 0 : gbm_locate_block(ev, block).first_position;
}

static void
evaluate_blocks(GbmEvaluation *ev, const GbmTask *task, uint32_t first_block, uint32_t end_block)
{
	if (task->last_block < first_block || task->first_block >= end_block)
		return;
	ev->task = task;

	uint32_t first = rows_before(ev, first_block);
	uint32_t end = rows_before(ev, end_block);

	if (first >= end)
		return;
	ev->ngroups = GBM_GROUP_COUNT(task->nrows);
	ev->tile_first = first / GBM_GROUP_BITS & ~(GBM_VECTOR_GROUPS - 1);
	ev->end_group = round_up_to_vectors(GBM_GROUP_COUNT(end));
	ev->spare_bytes = SPARE_BYTES;

	void *steps = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, gbm_program_bytes(ev, task->program));
	TaskRun run = {.program = gbm_program_prepare(ev, task->program, steps),
	               .dead = gbm_set_reader_of_first(task->dead, 1),
	               .hidden = gbm_set_reader_of_first(task->hidden, 1)};
	GbmTile tile = gbm_tile_take(ev, (GbmTile){0});

	for (; ev->tile_first < ev->end_group && !ev->result->overflowed;
	     ev->tile_first += ev->tile_groups)
	{
		tile.first = ev->tile_first;
		tile.ngroups = GBM_MIN(ev->end_group - ev->tile_first, ev->tile_groups);
		gbm_tile_clear(tile);
		gbm_tile_set_range(tile, first, end);
		evaluate_tile(ev, &run, tile);
	}
	gbm_tile_give(ev, tile);
	gbm_cpu_end_phase(&ev->call);
}

/* Fills the masks for as many of the task's blocks as they have room for, runs it, and repeats. */
static void
evaluate_masked_task(GbmEvaluation *ev, const GbmTask *task, uint64_t masks)
{
	const GbmRequest *request = ev->request;
	const GbmHeapWindow *window = &request->windows[task->window];
	uint32_t end_block = GBM_MIN(window->end_block, task->last_block + 1);
	uint32_t block = GBM_MAX(window->first_block, task->first_block);

	while (block < end_block && !ev->result->overflowed)
	{
		ev->task = task;
		block = gbm_locate_block(ev, block).block;
		if (block >= end_block)
			return;

		uint32_t end = gbm_heap_clear_masks(ev, block, end_block);

		for (uint32_t i = 0; i < window->nmask_tasks; i++)
		{
			const GbmTask *input = &request->tasks[window->first_mask_task + i];

			if (gbm_task_fills_masks(input, task->window, masks))
				evaluate_blocks(ev, input, block, end);
			gbm_cpu_work(&ev->call, 1);
		}
		evaluate_blocks(ev, task, block, end);
		block = end;
	}
}

static void evaluate_task(GbmEvaluation *ev, const GbmTask *task);

/* Runs the tasks that fill a map, unless they have run.  They read no map that has any. */
static void
complete_map(uint32_t number, void *argument)
{
	GbmEvaluation *ev = argument;
	GbmMapTable *table = gbm_map_get(ev, number);

	for (uint32_t i = 0; i < table->map->ntasks && !table->is_filled; i++)
	{
		const GbmTask *input = &ev->request->tasks[table->map->first_task + i];

		if (input->sink == GBM_SINK_MAP && input->mask == number)
			evaluate_task(ev, input);
		gbm_cpu_work(&ev->call, 1);
	}
	table->is_filled = true;
}

static void
evaluate_task(GbmEvaluation *ev, const GbmTask *task)
{
	const GbmHeapWindow *window = &ev->request->windows[task->window];
	uint64_t masks = gbm_task_masks_read(ev->request, task);

	gbm_task_visit_maps(ev->request, task, complete_map, ev);
	if (masks != 0)
		evaluate_masked_task(ev, task, masks);
	else
		evaluate_blocks(ev, task, window->first_block, window->end_block);
}

static size_t
expanded_bytes(uint32_t nrows)
{
	return round_up_to_vectors(GBM_GROUP_COUNT(nrows)) * sizeof(uint32_t);
}

/* Replaces the kept matches by those of another task.  One buffer serves them all in turn. */
static void
keep_matches(GbmEvaluation *ev, uint32_t number)
{
	const GbmTask *tasks = ev->request->tasks;
	size_t nbytes = expanded_bytes(tasks[number].nrows);

	if (ev->kept == NULL)
	{
		uint32_t max_rows = 0;

		for (uint32_t i = 0; i < ev->request->header.ntasks; i++)
			max_rows = GBM_MAX(max_rows, tasks[i].nrows);
		ev->kept = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, expanded_bytes(max_rows));
	}
	memset(ev->kept, 0, nbytes);
	gbm_cpu_work(&ev->call, nbytes / 32);
	evaluate_task(ev, &tasks[number]);
	ev->kept_task = number;
}

/* Goes by the tasks of the result.  The others run when their matches are wanted. */
static void
evaluate(void *argument)
{
	GbmEvaluation *ev = argument;

	for (uint32_t i = 0; i < ev->request->header.ntasks && !ev->result->overflowed; i++)
	{
		const GbmTask *task = &ev->request->tasks[i];

		if (task->sink != GBM_SINK_RESULT)
			continue;
		if (task->source != GBM_NONE && task->source != ev->kept_task)
			keep_matches(ev, task->source);
		evaluate_task(ev, task);
	}
}

GbmStatus
gbm_cpu_evaluate(GbmEngine *engine, GbmHost *host, const GbmSimd *simd, const GbmRequest *request,
                 GbmResult *result)
{
	static const GbmPrograms programs = {gbm_program_bytes, gbm_program_prepare,
	                                     gbm_program_filter};
	const GbmBuffered nothing = {GBM_NONE, 0, 0};
	GbmEvaluation ev;

	/* Field by field, since clearing the buffers would take longer than a small request does. */
	ev.simd = simd;
	ev.programs = &programs;
	ev.request = request;
	ev.result = result;
	ev.tile_groups = choose_tile_groups(request);
	ev.free_tiles = NULL;
	memset(ev.row_arrays, 0, sizeof(ev.row_arrays));
	ev.row_keys = NULL;
	ev.free_values = NULL;
	ev.maps = NULL;
	ev.decoded_rows = 0;
	ev.kept_dictionary = GBM_NONE;
	ev.kept_keys = NULL;
	ev.page_starts = NULL;
	ev.masks = (GbmMasks){0};
	ev.kept_task = GBM_NONE;
	ev.kept = NULL;
	ev.read_ahead_blob = GBM_NONE;
	ev.buffered_words = nothing;
	ev.buffered_starts = nothing;
	ev.last_found = 0;
	ev.buffered_blocks = nothing;
	ev.buffered_offsets = nothing;
	return gbm_cpu_run(&ev.call, engine, host, evaluate, &ev);
}
