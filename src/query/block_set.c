/*
 * block_set.c
 *	  Sets of heap blocks, and the bulk copy of the visibility map into one.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "storage/bufmgr.h"

#include "query/block_set.h"

/*
 * The map's layout is private to visibilitymap.c, and a test compares this reading of it with the
 * server's: after the page header, two bits a block, starting from the low bits of each byte.
 */
#define BLOCKS_PER_MAP_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_WORD (BLOCKS_PER_MAP_BYTE * sizeof(uint64))
#define BLOCKS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_MAP_BYTE)
#define ALL_VISIBLE_WORD UINT64CONST(0x5555555555555555)

void
gbm_block_set_reset(GbmBlockSet *set, GbmWindow range)
{
	if (set->words != NULL)
		pfree(set->words);
	set->words = NULL;
	set->range = range;
	set->used = (GbmWindow){range.end, range.first};
}

/* The bits of a word that stand for the set's blocks first..end, counted from the range's start. */
static uint64
word_mask(uint32 word, uint32 first, uint32 end)
{
	uint64 mask = PG_UINT64_MAX;

	if (word == first / 64)
		mask &= PG_UINT64_MAX << (first % 64);
	if (word == (end - 1) / 64)
		mask &= PG_UINT64_MAX >> (63 - (end - 1) % 64);
	return mask;
}

void
gbm_block_set_add(GbmBlockSet *set, GbmWindow blocks)
{
	blocks = gbm_window_overlap(blocks, set->range);
	if (gbm_window_is_empty(blocks))
		return;
	if (set->words == NULL)
		set->words = MemoryContextAllocZero(
			set->context, ((set->range.end - set->range.first) / 64 + 1) * sizeof(uint64));

	uint32 first = blocks.first - set->range.first;
	uint32 end = blocks.end - set->range.first;

	for (uint32 word = first / 64; word <= (end - 1) / 64; word++)
		set->words[word] |= word_mask(word, first, end);
	set->used = (GbmWindow){Min(set->used.first, blocks.first), Max(set->used.end, blocks.end)};
}

/* Is any of the blocks, which lie in the used part, in the set (or, if flipped, not in it)? */
static bool
has_bit(const GbmBlockSet *set, GbmWindow blocks, uint64 flip)
{
	uint32 first = blocks.first - set->range.first;
	uint32 end = blocks.end - set->range.first;

	for (uint32 word = first / 64; word <= (end - 1) / 64; word++)
	{
		if (((set->words[word] ^ flip) & word_mask(word, first, end)) != 0)
			return true;
	}
	return false;
}

bool
gbm_block_set_has_any(const GbmBlockSet *set, GbmWindow blocks)
{
	blocks = gbm_window_overlap(blocks, set->used);
	return !gbm_window_is_empty(blocks) && has_bit(set, blocks, 0);
}

bool
gbm_block_set_has_all(const GbmBlockSet *set, GbmWindow blocks)
{
	return gbm_window_is_empty(blocks) ||
	       (blocks.first >= set->used.first && blocks.end <= set->used.end &&
	        !has_bit(set, blocks, PG_UINT64_MAX));
}

bool
gbm_block_set_contains(const GbmBlockSet *set, BlockNumber block)
{
	return gbm_block_set_has_any(set, (GbmWindow){block, block + 1});
}

/* Adds those of the blocks, all on one page of the map, whose all-visible bit is clear. */
static void
add_from_map_page(GbmBlockSet *set, const char *map, GbmWindow blocks)
{
	BlockNumber page_start = blocks.first - blocks.first % BLOCKS_PER_MAP_PAGE;
	uint32 end_word = (blocks.end - page_start - 1) / BLOCKS_PER_MAP_WORD + 1;

	for (uint32 i = (blocks.first - page_start) / BLOCKS_PER_MAP_WORD; i < end_word; i++)
	{
		uint64 word = ((const volatile uint64 *) map)[i];

		if ((word & ALL_VISIBLE_WORD) == ALL_VISIBLE_WORD)
			continue;
#ifdef WORDS_BIGENDIAN
		word = pg_bswap64(word);
#endif
		for (uint64 clear = ~word & ALL_VISIBLE_WORD; clear != 0; clear &= clear - 1)
		{
			BlockNumber block = page_start + i * BLOCKS_PER_MAP_WORD +
			                    pg_rightmost_one_pos64(clear) / BITS_PER_HEAPBLOCK;

			gbm_block_set_add(set, (GbmWindow){block, block + 1});
		}
	}
}

/* The map is read without a lock, as an index-only scan reads it. */
void
gbm_block_set_add_not_all_visible(GbmBlockSet *set, Relation heap)
{
	Buffer buffer = InvalidBuffer;
	GbmWindow blocks = {0, set->range.first};

	while (blocks.end < set->range.end)
	{
		blocks.first = blocks.end;
		blocks.end = Min((blocks.first / BLOCKS_PER_MAP_PAGE + 1) * (uint64) BLOCKS_PER_MAP_PAGE,
		                 set->range.end);

		/* This pins the map's page, if the map has come so far. */
		visibilitymap_get_status(heap, blocks.first, &buffer);
		if (BufferIsValid(buffer))
			add_from_map_page(set, PageGetContents(BufferGetPage(buffer)), blocks);
		else
			gbm_block_set_add(set, blocks);
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}
