/*
 * row_map_writer.c
 *	  Goes through the TIDs once for each part of a row map: its header, blocks and offsets.
 */
#include "postgres.h"

#include "segment/build/row_map_writer.h"

typedef enum Part
{
	PART_HEADER,
	PART_BLOCKS,
	PART_OFFSETS
} Part;

typedef struct Walk
{
	Part part;
	GbmBundleWriter *bundle;
	GbmSegment *segment;
	GbmRowMapHeader header; /* of the blocks so far */
	uint32 position;
} Walk;

static void
visit_block(Walk *walk, BlockNumber block, const uint16 *offsets, uint32 count)
{
	GbmSegment *segment = walk->segment;

	/* Offsets ascend strictly from 1, so the last one tells. */
	bool is_consecutive = offsets[count - 1] == count;
	GbmRowMapBlock entry = {block, walk->position,
	                        is_consecutive ? GBM_OFFSETS_CONSECUTIVE : walk->header.noffsets};

	if (walk->part == PART_BLOCKS)
		gbm_bundle_write(walk->bundle, &entry, sizeof(entry));
	if (walk->part == PART_OFFSETS && !is_consecutive)
		gbm_bundle_write(walk->bundle, offsets, count * sizeof(uint16));
	if (walk->position == 0)
		segment->first_block = block;
	segment->last_block = block;
	segment->max_offset = Max(segment->max_offset, offsets[count - 1]);
	walk->header.nblocks++;
	walk->header.noffsets += is_consecutive ? 0 : count;
	walk->position += count;
}

/* Adds the offsets of the leading TIDs that lie in the block, and returns their number. */
static uint32
take_offsets(GbmStretch tids, BlockNumber block, uint16 *offsets)
{
	uint32 count = 0;

	for (; count < tids.count && GBM_TID_BLOCK(tids.slots[count]) == block; count++)
		offsets[count] = GBM_TID_OFFSET(tids.slots[count]);
	return count;
}

/* A block's rows may lie in several pieces. */
static Walk
walk_blocks(Part part, GbmPieces *tids, GbmBundleWriter *bundle, GbmSegment *segment)
{
	Walk walk = {.part = part, .bundle = bundle, .segment = segment};
	uint16 offsets[GBM_MAX_OFFSET + GBM_PACK_ENTRIES];
	BlockNumber block = InvalidBlockNumber;
	uint32 count = 0;

	for (int piece = 0; piece < tids->count; piece++)
	{
		/* The piece is counted by the first peek, if not before. */
		for (uint32 done = 0; done == 0 || done < tids->each[piece].nentries;)
		{
			GbmStretch stretch = gbm_pieces_peek(tids, piece, done);

			if (GBM_TID_BLOCK(stretch.slots[0]) != block && count > 0)
			{
				visit_block(&walk, block, offsets, count);
				count = 0;
			}
			block = GBM_TID_BLOCK(stretch.slots[0]);

			uint32 ntaken = take_offsets(stretch, block, offsets + count);

			done += ntaken;
			count += ntaken;
			if (count > GBM_MAX_OFFSET)
				elog(ERROR, "too many rows in heap block %u", block);
		}
	}
	visit_block(&walk, block, offsets, count);
	return walk;
}

void
gbm_write_row_map(GbmPieces *tids, GbmBundleWriter *bundle, GbmSegment *segment)
{
	Walk counted = walk_blocks(PART_HEADER, tids, bundle, segment);
	GbmRowMapBlock last = {UINT32_MAX, counted.position, UINT32_MAX};

	gbm_bundle_write(bundle, &counted.header, sizeof(counted.header));
	(void) walk_blocks(PART_BLOCKS, tids, bundle, segment);
	gbm_bundle_write(bundle, &last, sizeof(last));
	if (counted.header.noffsets > 0)
		(void) walk_blocks(PART_OFFSETS, tids, bundle, segment);
	segment->nrows = counted.position;
	segment->row_map = gbm_bundle_end_blob(bundle);
}
