/*
 * block_set.c
 *	  Sets of heap blocks, as bitmaps that are allocated when the first member comes.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "visibility/block_set.h"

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

void
gbm_block_set_add_bits(GbmBlockSet *set, BlockNumber first, uint32 bits)
{
	int skipped = pg_rightmost_one_pos32(bits);
	uint64 rest = bits >> skipped;
	uint32 place = first + skipped - set->range.first;

	mark_used(set, (GbmWindow){first + skipped, first + pg_leftmost_one_pos32(bits) + 1});
	set->words[place / 64] |= rest << place % 64;
	if (place % 64 + pg_leftmost_one_pos64(rest) >= 64)
		set->words[place / 64 + 1] |= rest >> (64 - place % 64);
}
