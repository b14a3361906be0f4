/*
 * block_set.c
 *	  Sets of heap blocks, and the bulk copy of the visibility map into one.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"

#include "internals/visibility_map.h"
#include "visibility/block_set.h"

/* So many words are tested at once, without a branch for each. */
#define WORDS_PER_STRIDE 60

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

/* Makes ready for members among these blocks, which lie in the range. */
static void
mark_used(GbmBlockSet *set, GbmWindow blocks)
{
	if (set->words == NULL)
		set->words = MemoryContextAllocZero(
			set->context, ((set->range.end - set->range.first) / 64 + 1) * sizeof(uint64));
	set->used = (GbmWindow){Min(set->used.first, blocks.first), Max(set->used.end, blocks.end)};
}

void
gbm_block_set_add(GbmBlockSet *set, GbmWindow blocks)
{
	blocks = gbm_window_overlap(blocks, set->range);
	if (gbm_window_is_empty(blocks))
		return;
	mark_used(set, blocks);

	uint32 first = blocks.first - set->range.first;
	uint32 end = blocks.end - set->range.first;

	for (uint32 word = first / 64; word <= (end - 1) / 64; word++)
		set->words[word] |= word_mask(word, first, end);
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

static bool
is_all_visible(const uint64 *words)
{
	uint64 common = GBM_ALL_VISIBLE_WORD;

	for (int i = 0; i < WORDS_PER_STRIDE; i += 4)
		common &= (words[i] & words[i + 2]) & (words[i + 1] & words[i + 3]);
	return common == GBM_ALL_VISIBLE_WORD;
}

/* A bit for each of a map word's blocks, set if the block is not all-visible. */
static uint64
not_all_visible(uint64 word)
{
	word = ~gbm_map_word_in_order(word) & GBM_ALL_VISIBLE_WORD;
	word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
	word = (word | word >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	word = (word | word >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (word | word >> 16) & UINT64CONST(0x00000000FFFFFFFF);
}

/* Adds block first + i for each bit i, of at most 32, if that is one of the given blocks. */
static void
add_bits(GbmBlockSet *set, GbmWindow blocks, BlockNumber first, uint64 bits)
{
	if (first < blocks.first)
	{
		bits >>= blocks.first - first;
		first = blocks.first;
	}
	if (blocks.end - first < GBM_BLOCKS_PER_MAP_WORD)
		bits &= (UINT64CONST(1) << (blocks.end - first)) - 1;
	if (bits == 0)
		return;

	uint32 place = first - set->range.first;

	mark_used(set, (GbmWindow){first + pg_rightmost_one_pos64(bits),
	                           first + pg_leftmost_one_pos64(bits) + 1});
	set->words[place / 64] |= bits << place % 64;
	if (place % 64 + pg_leftmost_one_pos64(bits) >= 64)
		set->words[place / 64 + 1] |= bits >> (64 - place % 64);
}

/* Adds those of the blocks, all on one page of the map, whose all-visible bit is clear. */
static void
add_from_map_page(GbmBlockSet *set, const uint64 *map, GbmWindow blocks)
{
	BlockNumber page_start = blocks.first - blocks.first % GBM_BLOCKS_PER_MAP_PAGE;
	uint32 end_word = (blocks.end - page_start - 1) / GBM_BLOCKS_PER_MAP_WORD + 1;

	for (uint32 i = (blocks.first - page_start) / GBM_BLOCKS_PER_MAP_WORD; i < end_word;)
	{
		uint32 end = Min(i + WORDS_PER_STRIDE, end_word);

		if (end - i == WORDS_PER_STRIDE && is_all_visible(map + i))
			i = end;
		for (; i < end; i++)
			add_bits(set, blocks, page_start + i * GBM_BLOCKS_PER_MAP_WORD,
			         not_all_visible(((const volatile uint64 *) map)[i]));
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
		blocks.end =
			Min((blocks.first / GBM_BLOCKS_PER_MAP_PAGE + 1) * (uint64) GBM_BLOCKS_PER_MAP_PAGE,
		        set->range.end);

		const uint64 *map = gbm_map_page_words(heap, blocks.first, &buffer);

		if (map != NULL)
			add_from_map_page(set, map, blocks);
		else
			gbm_block_set_add(set, blocks);
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}
