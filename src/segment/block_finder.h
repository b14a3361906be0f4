/*
 * block_finder.h
 *	  Finds the rows that a segment has in given heap blocks, reading little of its row map.
 *
 * False means that the pages have been reused.  A row map that breaks its format raises
 * index_corrupted.
 */
#ifndef GBM_BLOCK_FINDER_H
#define GBM_BLOCK_FINDER_H

#include "segment/segment.h"

#define GBM_FINDER_ENTRIES 128

typedef struct GbmBlockFinder
{
	/* What the latest seek has found, or InvalidBlockNumber past the segment's last block. */
	BlockNumber block;
	uint32 first_position;
	uint32 nrows;

	Relation index;
	const GbmSegment *segment;
	GbmRowMapHeader header; /* zeros until it is read */
	uint32 entry;           /* the block's, in the row map */
	uint32 first_buffered;
	uint32 nbuffered;
	GbmRowMapBlock buffer[GBM_FINDER_ENTRIES];
} GbmBlockFinder;

/* Reads nothing yet. */
extern void gbm_block_finder_open(GbmBlockFinder *finder, Relation index,
                                  const GbmSegment *segment);

/* Moves on to the first block with rows that is at or after this one.  It never moves back. */
extern bool gbm_block_finder_seek(GbmBlockFinder *finder, BlockNumber block);

/* The offsets of the current block's rows, by position.  There are at most GBM_MAX_OFFSET. */
extern bool gbm_block_finder_offsets(const GbmBlockFinder *finder, uint16 *offsets);

#endif
