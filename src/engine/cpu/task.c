/*
 * task.c
 *	  Takes a task through its tiles, after the tasks whose matches it reads.
 */
#include "engine/cpu/task.h"

#include "engine/cpu/cells.h"
#include "engine/cpu/codes.h"
#include "engine/cpu/heap.h"
#include "engine/cpu/listing.h"
#include "engine/cpu/locate.h"
#include "engine/cpu/map.h"
#include "engine/cpu/program.h"
#include "engine/cpu/tally_rows.h"

/* What GbmEvaluation.spare_bytes starts at. */
#define SPARE_BYTES (3u << 19)

/* What a task keeps from one tile to the next. */
typedef struct TaskRun
{
	GbmStep *program;
	GbmSetReader dead;
	GbmSetReader hidden;
	uint32_t npassed; /* of its hidden positions */
	GbmTallyTask *tally;
	GbmCells *cells;          /* once it has matches, for GBM_OUTPUT_CELLS */
	GbmColumnReader *readers; /* likewise, for each axis of GBM_OUTPUT_ROWS or GBM_SINK_MAP */
} TaskRun;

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
list_codes(GbmEvaluation *ev, TaskRun *run, GbmTile rows, uint64_t *row_codes)
{
	size_t naxes = ev->task->naxes;
	GbmDecoder decoder;

	for (uint32_t axis = 0; axis < naxes; axis++)
	{
		uint64_t *codes = row_codes + axis;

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
	GbmRowPlace place;

	if (!gbm_listing_reserve(ev, ev->simd->count(rows.groups, rows.ngroups), &place))
		return;
	gbm_heap_list_tids(ev, rows, place.tids);
	if (ev->task->naxes > 0)
		list_codes(ev, run, rows, place.codes);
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
	else if (ev->request->header.output == GBM_OUTPUT_GROUPS)
		gbm_tally_add(ev, &run->tally, rows);
	else
	{
		if (run->cells == NULL)
			run->cells = gbm_cells_prepare(ev);
		gbm_cells_add(ev, run->cells, rows);
	}
}

uint32_t
gbm_task_tile_count(const GbmEvaluation *ev, const GbmTask *task)
{
	return (GBM_GROUP_COUNT(task->nrows) + ev->tile_groups - 1) / ev->tile_groups;
}

void
gbm_task_choose_piece(GbmEvaluation *ev, uint32_t piece, uint32_t npieces)
{
	ev->piece = piece;
	ev->npieces = npieces;
	ev->kept_task = GBM_NONE;
}

/* The first position of one of the task's pieces, or with ev->npieces the end of the last. */
static uint32_t
piece_start(const GbmEvaluation *ev, const GbmTask *task, uint32_t piece)
{
	uint64_t tile = (uint64_t) gbm_task_tile_count(ev, task) * piece / ev->npieces;

	return (uint32_t) GBM_MIN(tile * ev->tile_groups * GBM_GROUP_BITS, task->nrows);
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

	/* A mask is filled for another segment's piece, by blocks. */
	if (task->sink != GBM_SINK_MASK)
	{
		first = GBM_MAX(first, piece_start(ev, task, ev->piece));
		end = GBM_MIN(end, piece_start(ev, task, ev->piece + 1));
	}
	if (first >= end)
		return;
	ev->ngroups = GBM_GROUP_COUNT(task->nrows);
	ev->tile_first = first / GBM_GROUP_BITS & ~(GBM_VECTOR_GROUPS - 1);
	ev->end_group = gbm_round_up_to_vectors(GBM_GROUP_COUNT(end));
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

	if (ev->npieces > 1)
	{
		ev->task = task;

		uint32_t first = gbm_locate_position(ev, piece_start(ev, task, ev->piece)).block;
		uint32_t last = gbm_locate_position(ev, piece_start(ev, task, ev->piece + 1) - 1).block;

		block = GBM_MAX(block, first);
		end_block = GBM_MIN(end_block, last + 1);
	}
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

	if (table->is_filled)
		return;
	for (uint32_t i = 0; i < table->map->ntasks; i++)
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
	return gbm_round_up_to_vectors(GBM_GROUP_COUNT(nrows)) * sizeof(uint32_t);
}

/* Replaces the kept matches by those of another task.  One buffer serves them all in turn. */
static void
keep_matches(GbmEvaluation *ev, uint32_t number)
{
	const GbmTask *tasks = ev->request->tasks;
	size_t skipped_bytes = expanded_bytes(piece_start(ev, &tasks[number], ev->piece));
	size_t nbytes = expanded_bytes(piece_start(ev, &tasks[number], ev->piece + 1)) - skipped_bytes;

	if (ev->kept == NULL)
	{
		uint32_t max_rows = 0;

		for (uint32_t i = 0; i < ev->request->header.ntasks; i++)
			max_rows = GBM_MAX(max_rows, tasks[i].nrows);
		ev->kept = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, expanded_bytes(max_rows));
	}
	memset((char *) ev->kept + skipped_bytes, 0, nbytes);
	gbm_cpu_work(&ev->call, nbytes / 32);
	evaluate_task(ev, &tasks[number]);
	ev->kept_task = number;
}

void
gbm_task_run(GbmEvaluation *ev, const GbmTask *task)
{
	if (task->source != GBM_NONE && task->source != ev->kept_task)
		keep_matches(ev, task->source);
	evaluate_task(ev, task);
}
