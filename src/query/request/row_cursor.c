/*
 * row_cursor.c
 *	  Reads a window's rows from the segments and from the pending list.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "query/request/row_cursor.h"

#define MIN_VALUE_BYTES ((Size) 256 * 1024)

/* The part of the candidates that lies in a window. */
typedef struct TidRun
{
	const GbmTid *tids;
	uint32 count;
} TidRun;

/* A row may have one more code, for the number of its segment. */
Size
gbm_decoded_row_bytes(GbmColumnSet columns)
{
	int ncodes = columns != 0 ? pg_popcount32(columns) + 1 : 0;

	return sizeof(GbmTid) + ncodes * (sizeof(uint64) + sizeof(bool));
}

static void
add_columns(GbmRowCursor *rows, GbmColumnSet columns)
{
	for (; columns != 0; columns &= columns - 1)
		rows->columns[rows->ncolumns++] = pg_rightmost_one_pos32(columns);
}

GbmRowCursor *
gbm_row_cursor_create(GbmCursor *cursor, Relation heap, GbmWantedColumns wanted, GbmPace pace)
{
	GbmReader *reader = cursor->reader;
	GbmRowCursor *rows = palloc(sizeof(GbmRowCursor));

	*rows = (GbmRowCursor){
		.cursor = cursor,
		.wanted = wanted,
		.visibility = gbm_visibility_create(heap, reader->snapshot, &reader->counts->visibility),
		.pace = pace,
		.space = {.max_bytes = Max(MIN_VALUE_BYTES, (Size) work_mem * 1024 / 2)}};
	rows->space.context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap values", ALLOCSET_DEFAULT_SIZES);
	add_columns(rows, wanted.always);
	return rows;
}

void
gbm_row_cursor_seek(GbmRowCursor *rows, GbmWindow range)
{
	rows->remaining = range;
	rows->nrows = 0;
}

static void
reserve(GbmRowCursor *rows, Size nrows)
{
	Size nvalues = nrows * rows->stride;

	if (rows->allocated_rows >= nrows && rows->allocated_values >= nvalues)
		return;
	if (rows->tids != NULL)
		pfree(rows->tids);
	rows->tids = MemoryContextAllocHuge(
		rows->cursor->context, nrows * sizeof(GbmTid) + nvalues * (sizeof(uint64) + sizeof(bool)));
	rows->values = rows->tids + nrows;
	rows->isnull = (bool *) (rows->values + nvalues);
	rows->allocated_rows = nrows;
	rows->allocated_values = nvalues;
}

/* The number of TIDs below this one. */
static uint32
count_below(TidRun run, GbmTid tid)
{
	uint32 low = 0;

	for (uint32 high = run.count; low < high;)
	{
		uint32 middle = low + (high - low) / 2;

		if (run.tids[middle] < tid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static TidRun
candidates_in(GbmCursor *cursor, GbmWindow window)
{
	gbm_candidates_update(&cursor->candidates, cursor->reader, cursor->selection.filter,
	                      cursor->context);

	TidRun all = {cursor->candidates.tids, cursor->candidates.count};
	uint32 first = count_below(all, GBM_TID(window.first, 0));

	return (TidRun){all.tids + first, count_below(all, GBM_TID(window.end, 0)) - first};
}

/* The candidates are all pending in the driver, and are known to match. */
static void
add_pending_rows(GbmRowCursor *rows, TidRun candidates)
{
	const GbmView *view = rows->cursor->reader->views[0];
	GbmPendingRow row;
	uint64 place = 0;
	GbmTid tid;

	for (uint32 nleft = candidates.count;
	     nleft > 0 && gbm_view_next_pending(view, &place, &tid, row.values, row.isnull);)
	{
		uint32 found = count_below(candidates, tid);

		CHECK_FOR_INTERRUPTS();
		if (found == candidates.count || candidates.tids[found] != tid)
			continue;
		nleft--;
		if (!gbm_visibility_answers_for(rows->visibility, GBM_TID_BLOCK(tid)) ||
		    !gbm_visibility_sees(rows->visibility, tid))
			continue;
		for (int i = 0; i < rows->ncolumns; i++)
		{
			rows->values[rows->nrows * rows->stride + i] = row.values[rows->columns[i]];
			rows->isnull[rows->nrows * rows->stride + i] = row.isnull[rows->columns[i]];
		}
		rows->tids[rows->nrows++] = tid;
	}
}

static void
add_axis(GbmRequestParts *parts, GbmTask *task, uint32 column)
{
	GbmAxis axis = {.column = column, .first_edge = GBM_NONE};

	gbm_part_append(&parts->axes, &axis, sizeof(axis), 1);
	task->naxes++;
}

/* A result does not say which task a row comes from, so the segment's number is a last column. */
static void
add_task(const GbmRowCursor *rows, GbmBatch *batch, int segment)
{
	GbmRequestParts *parts = batch->parts;
	GbmTask *task = gbm_batch_add(batch, segment, GBM_NONE);

	if (task == NULL)
		return;
	for (int i = 0; i < rows->ncolumns; i++)
		add_axis(parts, task, gbm_parts_decoded_column(parts, rows->columns[i]));
	if (rows->stride == (Size) rows->ncolumns)
		return;

	GbmTerm term = {.op = GBM_TERM_CONSTANT, .constant = segment};
	GbmColumn number = {.ncodes = (uint64) segment + 1,
	                    .bitmaps = GBM_NONE,
	                    .keys = GBM_NONE,
	                    .first_term = gbm_part_append(&parts->terms, &term, sizeof(term), 1),
	                    .nterms = 1};

	add_axis(parts, task, gbm_part_append(&parts->columns, &number, sizeof(number), 1));
}

/* Returns the number of the only segment that reaches into the window, or else -1. */
static int
sole_segment(const GbmView *view, GbmWindow window)
{
	int found = -1;

	for (int i = 0; i < view->nsegments; i++)
	{
		if (gbm_window_is_empty(gbm_window_overlap(gbm_segment_blocks(&view->segments[i]), window)))
			continue;
		if (found >= 0)
			return -1;
		found = i;
	}
	return found;
}

/* For the rest of the scan, rows come with the columns of a recheck.  True if they did not yet. */
static bool
prepare_for_recheck(GbmRowCursor *rows)
{
	GbmColumnSet missing = rows->wanted.for_recheck & ~rows->wanted.always;

	add_columns(rows, missing);
	rows->wanted.always |= missing;
	return missing != 0;
}

/* False if the rows turn out to need more columns than were asked for. */
static bool
request_rows(GbmRowCursor *rows, const GbmSelection *selection)
{
	GbmReader *reader = rows->cursor->reader;
	int nsegments = reader->views[0]->nsegments;
	bool has_columns = true;

	for (int segment = 0; segment < nsegments && has_columns && !rows->overflowed &&
	                      !rows->needs_heap && reader->expired == NULL;)
	{
		GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_ROWS);
		GbmBatch *batch = gbm_batch_begin(parts, reader, selection);
		GbmResult result = {.tids = rows->tids + rows->nrows,
		                    .codes = rows->values + rows->nrows * rows->stride};

		parts->header.capacity = rows->pace.capacity - rows->nrows;
		parts->header.row_codes = rows->stride;
		while (segment < nsegments && !gbm_parts_are_full(parts))
			add_task(rows, batch, segment++);
		gbm_batch_finish(batch);

		rows->need_recheck |= batch->programs.is_superset;
		rows->needs_heap = rows->need_recheck && !rows->wanted.can_recheck;
		has_columns = !rows->need_recheck || rows->needs_heap || !prepare_for_recheck(rows);
		if (has_columns && !rows->needs_heap && gbm_parts_evaluate(parts, &result))
		{
			rows->nrows += result.nrows;
			rows->overflowed = result.overflowed || rows->nrows >= rows->pace.capacity;
		}
		gbm_parts_end(parts);
	}
	return has_columns;
}

static void
decode_rows(GbmRowCursor *rows, int sole)
{
	GbmReader *reader = rows->cursor->reader;
	const uint64 *numbers = rows->values + rows->ncolumns;
	Size stride = rows->stride;

	for (uint32 first = 0, end; first < rows->nrows; first = end)
	{
		uint64 segment = sole >= 0 ? (uint64) sole : numbers[first * stride];

		end = sole >= 0 ? rows->nrows : first + 1;
		while (end < rows->nrows && numbers[end * stride] == segment)
			end++;
		if (segment >= (uint64) reader->views[0]->nsegments)
			elog(ERROR, "gpubitmap was given a row of a segment that does not exist");
		for (int i = 0; i < rows->ncolumns; i++)
			gbm_decode(reader, (int) segment, rows->columns[i],
			           (GbmCodeRun){rows->values + first * stride + i,
			                        rows->isnull + first * stride + i, stride, end - first},
			           &rows->space);
	}
	rows->overflowed = rows->space.nbytes > rows->space.max_bytes;
}

static bool
has_failed(const GbmRowCursor *rows)
{
	return rows->overflowed || rows->needs_heap || rows->cursor->reader->expired != NULL;
}

static void
add_segment_rows(GbmRowCursor *rows, GbmWindow window, uint32 nspare_rows)
{
	GbmSelection selection = {
		.filter = rows->cursor->selection.filter, .window = window, .visibility = rows->visibility};
	int sole = sole_segment(rows->cursor->reader->views[0], window);

	do
	{
		rows->nrows = 0;
		rows->stride = rows->ncolumns + (rows->ncolumns > 0 && sole < 0);
		reserve(rows, (Size) rows->pace.capacity + nspare_rows);
	} while (!request_rows(rows, &selection));
	if (rows->ncolumns > 0 && !has_failed(rows))
		decode_rows(rows, sole);
}

static void
read_window(void *argument)
{
	GbmRowCursor *rows = argument;
	GbmCursor *cursor = rows->cursor;
	GbmWindow window = gbm_pace_window(&rows->pace, rows->remaining);

	rows->overflowed = rows->needs_heap = rows->need_recheck = false;
	rows->space.nbytes = 0;
	MemoryContextReset(rows->space.context);
	gbm_reader_fix_visibility(cursor->reader, rows->visibility, window);
	if (has_failed(rows))
		return;

	TidRun candidates = candidates_in(cursor, window);

	if (cursor->candidates.need_recheck)
	{
		gbm_visibility_leave_rows(rows->visibility, candidates.tids, candidates.count,
		                          cursor->reader->scope->nindexes > 1);
		candidates.count = 0;
	}
	add_segment_rows(rows, window, candidates.count);
	if (!has_failed(rows))
		add_pending_rows(rows, candidates);
}

/* How many rows the window counts as.  Long values can fill it before its rows do. */
static double
weigh_window(const GbmRowCursor *rows)
{
	double fullness = (double) rows->space.nbytes / (double) rows->space.max_bytes;

	return Max(rows->nrows, fullness * rows->pace.max_capacity);
}

bool
gbm_row_cursor_next(GbmRowCursor *rows)
{
	GbmWindow window;

	rows->nrows = 0;
	if (gbm_window_is_empty(rows->remaining) ||
	    gbm_filter_is(rows->cursor->selection.filter, GBM_NO))
		return false;
	do
	{
		window = gbm_pace_window(&rows->pace, rows->remaining);
		gbm_reader_run(rows->cursor->reader, read_window, rows);
		gbm_pace_adapt(&rows->pace, window, weigh_window(rows), rows->overflowed);
	} while (rows->overflowed && window.end - window.first > 1);

	/* If the values of a single block are too long to hold, the heap yields them one by one. */
	bool is_left = rows->overflowed || rows->needs_heap;

	if (is_left)
		rows->nrows = 0;
	gbm_cursor_seek(rows->cursor, window, is_left ? NULL : rows->visibility);
	rows->remaining.first = window.end;
	return true;
}
