/*
 * pace.c
 *	  Chooses how many heap blocks a scan reads next, so that their rows are expected to fill half
 *	  of the room that it may have.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "query/request/pace.h"

#define MIN_CAPACITY 4096
#define MAX_CAPACITY (1 << 20)
#define GROWTH 8

StaticAssertDecl(MIN_CAPACITY >= MaxHeapTuplesPerPage, "a window of one block must always fit");

uint32
gbm_pace_max_capacity(Size row_bytes)
{
	return Max(MIN_CAPACITY, Min(MAX_CAPACITY, (uint64) work_mem * 1024 / 2 / row_bytes));
}

GbmPace
gbm_pace_begin(Size row_bytes, double rows_per_block, BlockNumber nblocks, bool start_small)
{
	GbmPace pace = {.max_capacity = gbm_pace_max_capacity(row_bytes)};
	double expected = start_small ? GBM_SMALL_WINDOW_ROWS : rows_per_block * nblocks;

	pace.capacity = Max(MIN_CAPACITY, Min(expected * 4, pace.max_capacity));
	pace.window_blocks =
		(start_small ? GBM_SMALL_WINDOW_ROWS : pace.capacity / 2.0) / Max(rows_per_block, 1e-9);
	return pace;
}

GbmWindow
gbm_pace_window(const GbmPace *pace, GbmWindow remaining)
{
	if (pace->window_blocks < remaining.end - remaining.first)
		remaining.end = remaining.first + Max(1, (uint32) pace->window_blocks);
	return remaining;
}

void
gbm_pace_adapt(GbmPace *pace, GbmWindow window, double nrows, bool overflowed)
{
	double nblocks = window.end - window.first;
	double scale = overflowed ? 1.0 / GROWTH : Min(GROWTH, pace->max_capacity / 2.0 / (nrows + 1));
	double expected = overflowed ? pace->capacity * GROWTH : nrows * scale;

	/* A window that the end of its range has cut short is no reason to grow. */
	if (scale < 1 || nblocks >= (uint32) Min(pace->window_blocks, MaxBlockNumber))
		pace->window_blocks = Max(1, nblocks * scale);
	pace->capacity = Max(pace->capacity, Min(expected * 2, pace->max_capacity));
}
