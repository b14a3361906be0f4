/*
 * locate.c
 *	  Going between positions and TIDs, through the current task's row map.
 *
 * Both directions search the same entries.  Heaps are usually evenly filled, so the search
 * interpolates, and falls back to halving.  Entries are unchecked until they are found.
 */
#include "engine/cpu/locate.h"

#define INTERPOLATED_TRIES 3u

/* What a search reads around its guess, unless it continues where the last one ended. */
#define PROBE_BLOCKS 64u

typedef enum SearchKey
{
	BY_BLOCK,
	BY_POSITION
} SearchKey;

static _Noreturn void
fail_damaged(GbmEvaluation *ev)
{
	gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a row map is damaged");
}

static inline uint32_t
key_of(const GbmRowMapBlock *entry, SearchKey key)
{
	return key == BY_BLOCK ? entry->block : entry->first_position;
}

static uint64_t
entry_offset(uint64_t entry)
{
	return sizeof(GbmRowMapHeader) + entry * sizeof(GbmRowMapBlock);
}

static void
open_row_map(GbmEvaluation *ev)
{
	uint32_t blob = ev->task->row_map;
	GbmRowMapHeader *header = &ev->row_map;

	gbm_evaluation_read(ev, blob, 0, sizeof(*header), header);
	if (header->nblocks == 0 ||
	    entry_offset((uint64_t) header->nblocks + 1) + header->noffsets * sizeof(uint16_t) !=
	        ev->request->blobs[blob].nbytes)
		fail_damaged(ev);
	ev->buffered_blocks = (GbmBuffered){blob, 0, 0};
}

static void
read_entries(GbmEvaluation *ev, uint32_t first, uint32_t count)
{
	ev->buffered_blocks.first = first;
	ev->buffered_blocks.count = count;
	ev->last_found = 0;
	gbm_evaluation_read(ev, ev->task->row_map, entry_offset(first), count * sizeof(GbmRowMapBlock),
	                    ev->blocks);
}

/* Brings into the buffer an entry whose key is at most the target, and a later one above it. */
static void
read_around(GbmEvaluation *ev, SearchKey key, uint32_t target)
{
	const GbmBuffered *buffered = &ev->buffered_blocks;
	uint64_t low_key = key == BY_BLOCK ? ev->task->first_block : 0;
	uint64_t high_key = key == BY_BLOCK ? (uint64_t) ev->task->last_block + 1 : ev->task->nrows;
	uint32_t low = 0;
	uint32_t high = ev->row_map.nblocks;

	for (uint32_t tries = 0;; tries++)
	{
		if (buffered->count > 0)
		{
			uint32_t last = buffered->first + buffered->count - 1;
			uint32_t first_key = key_of(&ev->blocks[0], key);
			uint32_t last_key = key_of(&ev->blocks[buffered->count - 1], key);

			if (first_key <= target && target < last_key)
				return;
			if (target < first_key)
			{
				high = buffered->first;
				high_key = first_key;
			}
			else
			{
				low = last;
				low_key = last_key;
			}
		}
		if (low >= high || target < low_key || target >= high_key)
			fail_damaged(ev);

		uint32_t guess = (high - low) / 2;

		if (tries < INTERPOLATED_TRIES)
			guess = (uint32_t) ((target - low_key) * (high - low) / (high_key - low_key));

		if (guess < PROBE_BLOCKS && tries == 0 && buffered->count > 0)
			read_entries(ev, low, GBM_MIN(high - low + 1, GBM_BUFFERED_BLOCKS));
		else
		{
			uint32_t first = low + guess - GBM_MIN(guess, PROBE_BLOCKS / 2);

			read_entries(ev, first, GBM_MIN(high - first + 1, PROBE_BLOCKS));
		}
	}
}

/* The last entry whose key is at most the target.  The one after it is in the buffer too. */
static inline const GbmRowMapBlock *
search(GbmEvaluation *ev, SearchKey key, uint32_t target)
{
	if (ev->buffered_blocks.blob != ev->task->row_map)
		open_row_map(ev);
	else if (ev->last_found + 2 < ev->buffered_blocks.count &&
	         key_of(&ev->blocks[ev->last_found + 1], key) <= target &&
	         target < key_of(&ev->blocks[ev->last_found + 2], key))
		return &ev->blocks[++ev->last_found];

	read_around(ev, key, target);

	uint32_t low = 0;

	for (uint32_t high = ev->buffered_blocks.count - 1; high - low > 1;)
	{
		uint32_t middle = (low + high) / 2;

		if (key_of(&ev->blocks[middle], key) <= target)
			low = middle;
		else
			high = middle;
	}
	ev->last_found = low;
	return &ev->blocks[low];
}

static inline GbmBlockRows
rows_of(GbmEvaluation *ev, const GbmRowMapBlock *entry)
{
	const GbmTask *task = ev->task;
	GbmBlockRows rows = {entry->block, entry->first_position, entry[1].first_position, NULL};

	if (rows.block < task->first_block || rows.block > task->last_block ||
	    rows.end_position <= rows.first_position || rows.end_position > task->nrows ||
	    rows.end_position - rows.first_position > task->max_offset)
		fail_damaged(ev);
	return rows;
}

static const uint16_t *
offsets_at(GbmEvaluation *ev, uint32_t first, uint32_t count)
{
	GbmBuffered *buffered = &ev->buffered_offsets;
	uint32_t blob = ev->task->row_map;

	if ((uint64_t) first + count > ev->row_map.noffsets)
		fail_damaged(ev);
	if (!gbm_is_buffered(buffered, blob, first, count))
	{
		/* Reading ahead pays only if the last block that was wanted lay close by. */
		bool close = buffered->blob == blob && first - buffered->first < 2 * GBM_MAX_OFFSET;

		if (close)
			count = GBM_MIN(ev->row_map.noffsets - first, GBM_MAX_OFFSET);
		*buffered = (GbmBuffered){blob, first, count};
		gbm_evaluation_read(ev, blob,
		                    entry_offset(ev->row_map.nblocks + 1) + first * sizeof(uint16_t),
		                    count * sizeof(uint16_t), ev->offsets);
	}
	return ev->offsets + (first - buffered->first);
}

GbmBlockRows
gbm_locate_position(GbmEvaluation *ev, uint32_t position)
{
	const GbmRowMapBlock *entry = search(ev, BY_POSITION, position);
	GbmBlockRows rows = rows_of(ev, entry);

	if (entry->first_offset != GBM_OFFSETS_CONSECUTIVE)
		rows.offsets = offsets_at(ev, entry->first_offset, rows.end_position - rows.first_position);
	return rows;
}

GbmBlockRows
gbm_locate_block(GbmEvaluation *ev, uint32_t block)
{
	const GbmTask *task = ev->task;

	if (block > task->last_block)
		return (GbmBlockRows){UINT32_MAX, task->nrows, task->nrows, NULL};
	block = GBM_MAX(block, task->first_block);

	const GbmRowMapBlock *entry = search(ev, BY_BLOCK, block);

	if (entry->block < block)
	{
		if (entry[1].block > task->last_block)
			fail_damaged(ev);
		entry = search(ev, BY_BLOCK, entry[1].block);
	}
	if (entry->block < block)
		fail_damaged(ev);
	return rows_of(ev, entry);
}
