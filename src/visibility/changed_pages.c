/*
 * changed_pages.c
 *	  Reads the visibility map in bulk, together with the bitmap of settled pages.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "internals/visibility_map.h"
#include "verdicts/verdicts.h"
#include "visibility/changed_pages.h"

/* So many words are tested at once, without a branch for each. */
#define WORDS_PER_STRIDE 60

/* The words for some blocks on one page of the map. */
typedef struct MapWords
{
	GbmWindow blocks;
	BlockNumber first; /* of the first word */
	uint32 nwords;
	const uint64 *all_visible;
	const uint64 *settled; /* or NULL */
} MapWords;

static const uint64 no_blocks[GBM_WORDS_PER_MAP_PAGE];

static bool
stride_is_known(const MapWords *words, uint32 first)
{
	const uint64 *map = words->all_visible + first;
	uint64 common = GBM_ALL_VISIBLE_WORD;

	if (words->settled == NULL)
	{
		for (int i = 0; i < WORDS_PER_STRIDE; i += 4)
			common &= (map[i] & map[i + 2]) & (map[i + 1] & map[i + 3]);
	}
	else
	{
		const uint64 *settled = words->settled + first;

		for (int i = 0; i < WORDS_PER_STRIDE; i++)
			common &= gbm_map_word_in_order(map[i]) | settled[i];
	}
	return common == GBM_ALL_VISIBLE_WORD;
}

/* Packs the low bit of each pair in a word, leaving out blocks that were not asked for. */
static uint32
pack_blocks(const MapWords *words, uint32 place, uint64 word)
{
	BlockNumber first = words->first + place * GBM_BLOCKS_PER_MAP_WORD;

	word &= GBM_ALL_VISIBLE_WORD;
	word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
	word = (word | word >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	word = (word | word >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	word |= word >> 16;
	if (first < words->blocks.first)
		word &= PG_UINT64_MAX << (words->blocks.first - first);
	if (words->blocks.end - first < GBM_BLOCKS_PER_MAP_WORD)
		word &= (UINT64CONST(1) << (words->blocks.end - first)) - 1;
	return (uint32) word;
}

static uint64
read_all_visible(const MapWords *words, uint32 place)
{
	return gbm_map_word_in_order(((const volatile uint64 *) words->all_visible)[place]);
}

static bool
visit_words(GbmPageWalk *walk, const MapWords *words)
{
	for (uint32 i = 0; i < words->nwords;)
	{
		uint32 end = Min(i + WORDS_PER_STRIDE, words->nwords);

		if (end - i == WORDS_PER_STRIDE && stride_is_known(words, i))
			i = end;
		for (; i < end; i++)
		{
			uint64 known = read_all_visible(words, i) | (words->settled ? words->settled[i] : 0);
			uint32 bits = (~known & GBM_ALL_VISIBLE_WORD) != 0 ? pack_blocks(words, i, ~known) : 0;

			if (bits != 0 && !walk->visit(walk, words->first + i * GBM_BLOCKS_PER_MAP_WORD, bits))
				return false;
		}
	}
	return true;
}

static uint64
count_settled(const MapWords *words)
{
	uint64 count = 0;

	for (uint32 i = 0; i < words->nwords; i++)
		count +=
			pg_popcount32(pack_blocks(words, i, words->settled[i] & ~read_all_visible(words, i)));
	return count;
}

/* The blocks are all on one page of the map, whose words are given. */
static bool
visit_map_page(GbmPageWalk *walk, const uint64 *map, GbmWindow blocks)
{
	uint64 settled[GBM_WORDS_PER_MAP_PAGE];
	MapWords words = {.blocks = blocks,
	                  .first = blocks.first - blocks.first % GBM_BLOCKS_PER_MAP_WORD,
	                  .all_visible =
	                      map + blocks.first % GBM_BLOCKS_PER_MAP_PAGE / GBM_BLOCKS_PER_MAP_WORD};

	words.nwords = (blocks.end - 1 - words.first) / GBM_BLOCKS_PER_MAP_WORD + 1;
	if (walk->verdicts != NULL && gbm_verdicts_copy_settled(walk->verdicts, walk->verdicts->round,
	                                                        words.first, words.nwords, settled))
		words.settled = settled;
	if (words.settled != NULL && walk->nsettled != NULL)
		*walk->nsettled += count_settled(&words);
	return visit_words(walk, &words);
}

bool
gbm_walk_changed_pages(GbmPageWalk *walk)
{
	Buffer buffer = InvalidBuffer;
	GbmWindow blocks = {0, walk->range.first};
	bool goes_on = true;

	while (goes_on && blocks.end < walk->range.end)
	{
		blocks.first = blocks.end;
		blocks.end =
			Min((blocks.first / GBM_BLOCKS_PER_MAP_PAGE + 1) * (uint64) GBM_BLOCKS_PER_MAP_PAGE,
		        walk->range.end);

		const uint64 *map = gbm_map_page_words(walk->heap, blocks.first, &buffer);

		goes_on = visit_map_page(walk, map != NULL ? map : no_blocks, blocks);
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	return goes_on;
}
