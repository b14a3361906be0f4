/*
 * rows.c
 *	  Decodes a segment's dead bitmap and its row map.
 */
#include "postgres.h"

#include "engine/wah.h"
#include "port/pg_bitutils.h"
#include "segment/rows.h"
#include "storage/page.h"

/* Expands the dead bitmap into groups[], with words[] as scratch space of the same size. */
static bool
read_dead(Relation index, const GbmSegment *segment, uint32 ngroups, uint32 *words, uint32 *groups)
{
	uint64 nwords = segment->ndead > 0 ? segment->dead.nbytes / sizeof(uint32) - 2 : 0;

	if (nwords > ngroups)
		gbm_corrupted(index, "A dead bitmap has an impossible size.");
	if (nwords > 0 && !gbm_blob_read(index, &segment->dead, 0, nwords * sizeof(uint32), words))
		return false;
	if (!gbm_wah_expand(words, nwords, groups, ngroups))
		gbm_corrupted(index, "A dead bitmap is longer than its segment.");
	return true;
}

bool
gbm_live_rows_read(Relation index, const GbmSegment *segment, GbmLiveRows *live)
{
	uint32 nlive = 0;

	live->ngroups = GBM_GROUP_COUNT(segment->nrows);
	live->groups = palloc(live->ngroups * sizeof(uint32));
	live->before = palloc(live->ngroups * sizeof(uint32));
	if (!read_dead(index, segment, live->ngroups, live->before, live->groups))
		return false;

	for (uint32 group = 0; group < live->ngroups; group++)
	{
		live->groups[group] = ~live->groups[group] & gbm_group_mask(segment->nrows, group);
		live->before[group] = nlive;
		nlive += pg_popcount32(live->groups[group]);
	}
	if (nlive != gbm_segment_live_rows(segment))
		gbm_corrupted(index, "A dead bitmap disagrees with the directory's count.");
	live->count = nlive;
	return true;
}

/* A group's first so many set bits.  The number may lie outside 0 to 31. */
static uint32
first_bits(uint32 bits, int64 count)
{
	uint32 rest = bits;

	if (count >= GBM_GROUP_BITS)
		return bits;
	for (; count > 0; count--)
		rest &= rest - 1;
	return bits ^ rest;
}

GbmLiveRows
gbm_live_rows_part(const GbmLiveRows *live, uint32 first_row, uint32 count)
{
	GbmLiveRows part = {count, live->ngroups, palloc(live->ngroups * sizeof(uint32)),
	                    palloc(live->ngroups * sizeof(uint32))};

	for (uint32 group = 0; group < live->ngroups; group++)
	{
		int64 nskipped = (int64) first_row - live->before[group];

		part.groups[group] = first_bits(live->groups[group], nskipped + count) &
		                     ~first_bits(live->groups[group], nskipped);
		part.before[group] = Min(Max(-nskipped, 0), count);
	}
	return part;
}

bool
gbm_tid_cursor_open(GbmTidCursor *cursor, Relation index, const GbmSegment *segment)
{
	GbmRowMapHeader header;

	cursor->segment = segment;
	cursor->position = 0;
	gbm_blob_cursor_open(&cursor->blocks, index, &segment->row_map, 0);
	if (!gbm_blob_cursor_read(&cursor->blocks, &header, sizeof(header)) ||
	    !gbm_blob_cursor_read(&cursor->blocks, &cursor->next_block, sizeof(GbmRowMapBlock)))
		return false;
	if (cursor->next_block.first_position != 0)
		gbm_corrupted(index, "A row map does not start at its first row.");

	/* Blocks list their offsets in order, so both parts can be read straight through. */
	gbm_blob_cursor_open(&cursor->offsets, index, &segment->row_map,
	                     sizeof(header) + ((uint64) header.nblocks + 1) * sizeof(GbmRowMapBlock));
	return true;
}

bool
gbm_tid_cursor_next(GbmTidCursor *cursor, GbmTid *tid)
{
	const GbmSegment *segment = cursor->segment;

	if (cursor->position == cursor->next_block.first_position)
	{
		cursor->block = cursor->next_block;
		if (!gbm_blob_cursor_read(&cursor->blocks, &cursor->next_block, sizeof(GbmRowMapBlock)))
			return false;
	}

	uint16 offset = cursor->position++ - cursor->block.first_position + 1;

	if (cursor->block.first_offset != GBM_OFFSETS_CONSECUTIVE &&
	    !gbm_blob_cursor_read(&cursor->offsets, &offset, sizeof(offset)))
		return false;
	if (offset == 0 || offset > segment->max_offset || cursor->block.block < segment->first_block ||
	    cursor->block.block > segment->last_block)
		gbm_corrupted(cursor->blocks.index, "A row map holds a TID outside its segment.");
	*tid = GBM_TID(cursor->block.block, offset);
	return true;
}

bool
gbm_live_tids_read(Relation index, const GbmSegment *segment, const GbmLiveRows *live, GbmTid *tids)
{
	GbmTidCursor cursor;
	GbmTid tid;

	if (!gbm_tid_cursor_open(&cursor, index, segment))
		return false;
	for (uint32 position = 0; position < segment->nrows; position++)
	{
		if (!gbm_tid_cursor_next(&cursor, &tid))
			return false;
		if (gbm_row_is_live(live, position))
			*tids++ = tid;
	}
	return true;
}
