/*
 * cursor.c
 *	  Reads windows of TIDs from the segments and the pending lists.
 */
#include "postgres.h"

#include "query/request/cursor.h"

GbmCursor *
gbm_cursor_create(GbmReader *reader, const GbmFilter *filter, double rows_per_block,
                  BlockNumber nblocks, bool start_small)
{
	GbmCursor *cursor = palloc0(sizeof(GbmCursor));

	cursor->reader = reader;
	cursor->context = CurrentMemoryContext;
	cursor->selection = (GbmSelection){.filter = filter, .wants_heap_blocks = true};
	cursor->pace = gbm_pace_begin(sizeof(GbmTid), rows_per_block, nblocks, start_small);
	return cursor;
}

void
gbm_cursor_seek(GbmCursor *cursor, GbmWindow range, const GbmVisibility *visibility)
{
	cursor->selection.window =
		visibility ? gbm_window_overlap(range, visibility->heap_blocks.used) : range;
	cursor->selection.visibility = visibility;
	cursor->has_single_rows = visibility != NULL && visibility->nheap_tids > 0;
	cursor->ntids = 0;
}

static void
reserve(GbmCursor *cursor, uint32 needed)
{
	if (cursor->allocated >= needed)
		return;
	if (cursor->tids != NULL)
		pfree(cursor->tids);
	cursor->tids = MemoryContextAlloc(cursor->context, needed * sizeof(GbmTid));
	cursor->allocated = needed;
}

static void
add_segment_rows(GbmCursor *cursor, const GbmSelection *selection)
{
	GbmReader *reader = cursor->reader;
	int segment = 0;

	while (segment < reader->views[0]->nsegments && !cursor->overflowed && reader->expired == NULL)
	{
		GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_ROWS);
		GbmBatch *batch = gbm_batch_begin(parts, reader, selection);
		GbmResult result = {.tids = cursor->tids + cursor->ntids};

		parts->header.capacity = cursor->pace.capacity - cursor->ntids;
		while (segment < reader->views[0]->nsegments && !gbm_parts_are_full(parts))
			gbm_batch_add(batch, segment++, GBM_NONE);
		gbm_batch_finish(batch);
		(void) gbm_parts_evaluate(parts, &result);

		cursor->need_recheck |= batch->programs.is_superset;
		cursor->overflowed =
			result.overflowed || cursor->ntids + result.nrows >= cursor->pace.capacity;
		cursor->ntids += result.nrows;
		gbm_parts_end(parts);
	}
}

static void
add_candidates(GbmCursor *cursor, const GbmSelection *selection)
{
	const GbmCandidates *candidates = &cursor->candidates;

	for (uint32 i = 0; i < candidates->count; i++)
	{
		BlockNumber block = GBM_TID_BLOCK(candidates->tids[i]);

		if (block >= selection->window.first && block < selection->window.end &&
		    (selection->visibility == NULL ||
		     gbm_block_set_contains(&selection->visibility->heap_blocks, block)))
		{
			cursor->tids[cursor->ntids++] = candidates->tids[i];
			cursor->need_recheck |= candidates->need_recheck;
		}
	}
}

static void
read_window(void *argument)
{
	GbmCursor *cursor = argument;
	GbmSelection selection = cursor->selection;

	selection.window = gbm_pace_window(&cursor->pace, cursor->selection.window);
	cursor->ntids = 0;
	cursor->need_recheck = false;
	cursor->overflowed = false;
	gbm_candidates_update(&cursor->candidates, cursor->reader, selection.filter, cursor->context);
	reserve(cursor, cursor->pace.capacity + cursor->candidates.count);
	add_segment_rows(cursor, &selection);
	if (cursor->overflowed || cursor->reader->expired != NULL)
		return;
	add_candidates(cursor, &selection);

	/* Segments may overlap, and a row that one index has in a segment may be pending in another. */
	cursor->ntids = gbm_sort_tids(cursor->tids, cursor->ntids);
}

/* The rows that were left to the heap without their pages make a window of their own. */
static void
take_single_rows(GbmCursor *cursor)
{
	const GbmVisibility *visibility = cursor->selection.visibility;

	reserve(cursor, visibility->nheap_tids);
	memcpy(cursor->tids, visibility->heap_tids, visibility->nheap_tids * sizeof(GbmTid));
	cursor->ntids = visibility->nheap_tids;
	cursor->need_recheck = true;
	cursor->has_single_rows = false;
}

bool
gbm_cursor_next(GbmCursor *cursor)
{
	if (gbm_filter_is(cursor->selection.filter, GBM_NO))
		return false;
	if (cursor->has_single_rows)
	{
		take_single_rows(cursor);
		return true;
	}

	while (!gbm_window_is_empty(cursor->selection.window))
	{
		GbmWindow window = gbm_pace_window(&cursor->pace, cursor->selection.window);

		gbm_reader_run(cursor->reader, read_window, cursor);
		if (cursor->overflowed && window.end - window.first == 1 &&
		    cursor->pace.capacity == cursor->pace.max_capacity)
			elog(ERROR, "gpubitmap found more rows in a heap block than a block can hold");
		gbm_pace_adapt(&cursor->pace, window, cursor->ntids, cursor->overflowed);
		if (cursor->overflowed)
			continue;

		cursor->selection.window.first = window.end;
		if (cursor->ntids > 0)
			return true;
	}
	return false;
}
