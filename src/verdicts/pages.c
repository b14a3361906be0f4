/*
 * pages.c
 *	  Lays out what is known of a table's pages.
 *
 * Their states are one array of two bits a page, which a query copies.  The rest is in chunks of
 * neighbouring pages, each allocated when it is first needed and only as wide as its fullest page:
 * 12 bytes a page up to 64 rows, and 8 more for each further 64.  The newest round of each chunk,
 * and of each word of states, leads to the pages of late rounds without a look at the others.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/snapmgr.h"

#include "verdicts/pages.h"

#define PAGES_PER_WORD 32
#define WORDS_PER_CHUNK 64
#define PAGES_PER_CHUNK (PAGES_PER_WORD * WORDS_PER_CHUNK)
#define LOW_BITS UINT64CONST(0x5555555555555555)

/* One search looks at no more waiting pages than this, since it holds the lock. */
#define MAX_WAITING_CHECKS 8192

typedef struct ChunkData
{
	GbmRound newest_rounds[WORDS_PER_CHUNK];
	uint32 stamps[PAGES_PER_CHUNK]; /* a settled page's round, or a waiting page's transaction */
	uint64 verdicts[FLEXIBLE_ARRAY_MEMBER];
} ChunkData;

typedef struct Chunk
{
	dsa_pointer data;
	GbmRound newest_round;
	uint32 width; /* in words for each verdict; 0 while there is no data */
} Chunk;

/* Where a table's arrays are in this process. */
typedef struct Pages
{
	uint64 *states;
	Chunk *chunks;
} Pages;

static Pages
pages_of(const GbmTable *table)
{
	return (Pages){gbm_arena_address(table->epoch.states), gbm_arena_address(table->epoch.chunks)};
}

static ChunkData *
data_of(Pages pages, BlockNumber block)
{
	return gbm_arena_address(pages.chunks[block / PAGES_PER_CHUNK].data);
}

static GbmPageState
get_state(Pages pages, BlockNumber block)
{
	return pages.states[block / PAGES_PER_WORD] >> 2 * (block % PAGES_PER_WORD) & 3;
}

static void
set_state(GbmTable *table, Pages pages, BlockNumber block, GbmPageState state)
{
	GbmPageState old = get_state(pages, block);

	pages.states[block / PAGES_PER_WORD] ^= (uint64) (old ^ state) << 2 * (block % PAGES_PER_WORD);
	table->epoch.counts[old]--;
	table->epoch.counts[state]++;
}

/* These give the low bit of each page of a word that is in the state. */
static uint64
settled_bits(uint64 word)
{
	return word & ~(word >> 1) & LOW_BITS;
}

static uint64
touched_or_waiting_bits(uint64 word)
{
	return word >> 1 & LOW_BITS;
}

static BlockNumber
first_block_of(uint32 word, uint64 bits)
{
	return word * PAGES_PER_WORD + pg_rightmost_one_pos64(bits) / 2;
}

/* Replaces an array by a longer one that ends in zeros. */
static bool
lengthen(GbmTable *table, dsa_pointer *array, size_t old_bytes, size_t new_bytes)
{
	dsa_pointer old = *array;
	dsa_pointer longer = gbm_table_allocate(table, new_bytes);

	if (!DsaPointerIsValid(longer))
		return false;
	memset(gbm_arena_address(longer), 0, new_bytes);
	if (old_bytes > 0)
		memcpy(gbm_arena_address(longer), gbm_arena_address(old), old_bytes);
	*array = longer;
	gbm_arena_free(&table->account, old);
	return true;
}

/* Touches the passed pages from first on, a word at a time. */
static void
touch_passed_from(GbmTable *table, BlockNumber first)
{
	GbmTableEpoch *epoch = &table->epoch;
	uint64 *states = pages_of(table).states;

	for (uint64 block = first; block < epoch->npages;)
	{
		uint64 *word = &states[block / PAGES_PER_WORD];
		uint32 place = block % PAGES_PER_WORD;
		uint32 count = Min(PAGES_PER_WORD - place, epoch->npages - block);
		uint64 range = LOW_BITS >> 2 * (PAGES_PER_WORD - count) << 2 * place;
		uint64 passed = range & ~(*word | *word >> 1);

		*word |= passed << 1;
		epoch->counts[GBM_PAGE_PASSED] -= pg_popcount64(passed);
		epoch->counts[GBM_PAGE_TOUCHED] += pg_popcount64(passed);
		block += count;
	}
}

bool
gbm_pages_extend(GbmTable *table, BlockNumber npages)
{
	GbmTableEpoch *epoch = &table->epoch;
	BlockNumber old_npages = epoch->npages;
	size_t nchunks = npages / PAGES_PER_CHUNK + 1;
	size_t states_bytes = WORDS_PER_CHUNK * sizeof(uint64);

	if (npages <= old_npages)
		return true;
	if (nchunks > epoch->nchunks)
	{
		nchunks += nchunks / 8;
		if (!lengthen(table, &epoch->states, epoch->nchunks * states_bytes,
		              nchunks * states_bytes) ||
		    !lengthen(table, &epoch->chunks, epoch->nchunks * sizeof(Chunk),
		              nchunks * sizeof(Chunk)))
			return false;
		epoch->nchunks = nchunks;
	}
	epoch->npages = npages;
	epoch->counts[GBM_PAGE_PASSED] += npages - old_npages;
	touch_passed_from(table, old_npages);
	return true;
}

GbmPageState
gbm_pages_state(const GbmTable *table, BlockNumber block)
{
	return get_state(pages_of(table), block);
}

void
gbm_pages_touch(GbmTable *table, BlockNumber block)
{
	if (block >= table->epoch.npages)
	{
		table->epoch.has_grown = true;
		return;
	}
	set_state(table, pages_of(table), block, GBM_PAGE_TOUCHED);
}

void
gbm_pages_touch_all_passed(GbmTable *table)
{
	touch_passed_from(table, 0);
}

/* Most chunks have nothing to judge, and this loop has no branch. */
static bool
chunk_has_unsettled(Pages pages, uint32 chunk)
{
	const uint64 *words = pages.states + (size_t) chunk * WORDS_PER_CHUNK;
	uint64 all = 0;

	for (int i = 0; i < WORDS_PER_CHUNK; i += 4)
		all |= (words[i] | words[i + 2]) | (words[i + 1] | words[i + 3]);
	return touched_or_waiting_bits(all) != 0;
}

uint32
gbm_pages_claim(GbmTable *table, Snapshot snapshot, bool has_room, BlockNumber *blocks,
                uint32 max_blocks)
{
	GbmTableEpoch *epoch = &table->epoch;
	Pages pages = pages_of(table);
	uint32 nwords = epoch->nchunks * WORDS_PER_CHUNK;
	uint32 nunseen = epoch->counts[GBM_PAGE_TOUCHED] + epoch->counts[GBM_PAGE_WAITING];
	uint32 word = epoch->cursor / PAGES_PER_WORD;
	uint32 nblocks = 0;
	uint32 nchecks = 0;

	for (uint32 nvisited = 0, step; nvisited < nwords && nunseen > 0; nvisited += step)
	{
		uint32 chunk = word / WORDS_PER_CHUNK;
		bool skips_chunk = (!has_room && pages.chunks[chunk].width == 0) ||
		                   (word % WORDS_PER_CHUNK == 0 && !chunk_has_unsettled(pages, chunk));
		uint64 bits = skips_chunk ? 0 : touched_or_waiting_bits(pages.states[word]);

		if (nblocks + pg_popcount64(bits) > max_blocks || nchecks >= MAX_WAITING_CHECKS)
			break;
		for (; bits != 0; bits &= bits - 1, nunseen--)
		{
			BlockNumber block = first_block_of(word, bits);

			if (get_state(pages, block) == GBM_PAGE_WAITING &&
			    XidInMVCCSnapshot(data_of(pages, block)->stamps[block % PAGES_PER_CHUNK], snapshot))
			{
				nchecks++;
				continue;
			}
			set_state(table, pages, block, GBM_PAGE_PASSED);
			blocks[nblocks++] = block;
		}
		step = skips_chunk ? WORDS_PER_CHUNK - word % WORDS_PER_CHUNK : 1;
		word = (word + step) % nwords;
	}
	epoch->cursor = word * PAGES_PER_WORD;
	return nblocks;
}

/* Gives the chunk room for verdicts of so many words. */
static bool
widen(GbmTable *table, Chunk *chunk, uint32 width)
{
	if (width <= chunk->width)
		return true;

	size_t nbytes = offsetof(ChunkData, verdicts) + PAGES_PER_CHUNK * width * sizeof(uint64);
	dsa_pointer old_pointer = chunk->data;
	dsa_pointer new_pointer = gbm_table_allocate(table, nbytes);

	if (!DsaPointerIsValid(new_pointer))
		return false;

	const ChunkData *old = gbm_arena_address(old_pointer);
	ChunkData *wider = gbm_arena_address(new_pointer);

	memset(wider, 0, nbytes);
	if (old != NULL)
	{
		memcpy(wider, old, offsetof(ChunkData, verdicts));
		for (size_t i = 0; i < PAGES_PER_CHUNK; i++)
			memcpy(wider->verdicts + i * width, old->verdicts + i * chunk->width,
			       chunk->width * sizeof(uint64));
	}
	chunk->data = new_pointer;
	chunk->width = width;
	gbm_arena_free(&table->account, old_pointer);
	return true;
}

bool
gbm_pages_settle(GbmTable *table, const GbmSettledPage *page)
{
	Pages pages = pages_of(table);
	Chunk *chunk = &pages.chunks[page->block / PAGES_PER_CHUNK];
	size_t place = page->block % PAGES_PER_CHUNK;
	uint32 width = GBM_VERDICT_WORDS;

	while (width > 1 && page->verdict.words[width - 1] == 0)
		width--;
	if (!widen(table, chunk, width))
		return false;

	ChunkData *data = gbm_arena_address(chunk->data);

	memcpy(data->verdicts + place * chunk->width, page->verdict.words,
	       chunk->width * sizeof(uint64));
	data->stamps[place] = page->round;
	data->newest_rounds[place / PAGES_PER_WORD] = page->round;
	chunk->newest_round = page->round;
	set_state(table, pages, page->block, GBM_PAGE_SETTLED);
	return true;
}

bool
gbm_pages_make_wait(GbmTable *table, BlockNumber block, TransactionId xid)
{
	Pages pages = pages_of(table);

	if (!widen(table, &pages.chunks[block / PAGES_PER_CHUNK], 1))
		return false;
	data_of(pages, block)->stamps[block % PAGES_PER_CHUNK] = xid;
	set_state(table, pages, block, GBM_PAGE_WAITING);
	return true;
}

/*
 * Advances *word, no further than end_word, to the next word that has pages settled by rounds later
 * than after.  Returns their low bits, or 0 at the end.
 */
static uint64
next_settled_after(Pages pages, GbmRound after, uint32 *word, uint32 end_word)
{
	while (*word < end_word)
	{
		const Chunk *chunk = &pages.chunks[*word / WORDS_PER_CHUNK];
		uint32 end = Min((*word / WORDS_PER_CHUNK + 1) * WORDS_PER_CHUNK, end_word);
		const ChunkData *data = chunk->newest_round > after ? gbm_arena_address(chunk->data) : NULL;

		for (; data != NULL && *word < end; ++*word)
		{
			const uint32 *stamps = data->stamps + (size_t) *word % WORDS_PER_CHUNK * PAGES_PER_WORD;
			uint64 later = 0;

			if (data->newest_rounds[*word % WORDS_PER_CHUNK] <= after)
				continue;
			for (int i = 0; i < PAGES_PER_WORD; i++)
				later |= (uint64) (stamps[i] > after) << 2 * i;
			later &= settled_bits(pages.states[*word]);
			if (later != 0)
				return later;
		}
		*word = end;
	}
	return 0;
}

/* Four at a time, so that the compiler uses vector instructions even at -O2. */
static void
copy_settled_bits(uint64 *restrict to, const uint64 *restrict from, size_t nwords)
{
	size_t i = 0;

	for (; i + 4 <= nwords; i += 4)
	{
		to[i] = settled_bits(from[i]);
		to[i + 1] = settled_bits(from[i + 1]);
		to[i + 2] = settled_bits(from[i + 2]);
		to[i + 3] = settled_bits(from[i + 3]);
	}
	for (; i < nwords; i++)
		to[i] = settled_bits(from[i]);
}

void
gbm_pages_copy_settled(const GbmTable *table, GbmRound through, BlockNumber first, uint32 nwords,
                       uint64 *words)
{
	Pages pages = pages_of(table);
	uint32 first_word = first / PAGES_PER_WORD;
	uint32 nstored = through == 0 ? 0 : table->epoch.nchunks * WORDS_PER_CHUNK;
	uint32 ncopied = first_word < nstored ? Min(nwords, nstored - first_word) : 0;
	uint64 later;

	memset(words + ncopied, 0, (nwords - ncopied) * sizeof(uint64));
	if (ncopied == 0)
		return;
	copy_settled_bits(words, pages.states + first_word, ncopied);
	if (table->epoch.newest_round <= through)
		return;
	for (uint32 word = first_word;
	     (later = next_settled_after(pages, through, &word, first_word + ncopied)) != 0; word++)
		words[word - first_word] &= ~later;
}

static void
read_page(Pages pages, BlockNumber block, GbmSettledPage *page)
{
	const ChunkData *data = data_of(pages, block);
	size_t width = pages.chunks[block / PAGES_PER_CHUNK].width;
	size_t place = block % PAGES_PER_CHUNK;

	*page = (GbmSettledPage){.block = block, .round = data->stamps[place]};
	for (size_t i = 0; i < width; i++)
		page->verdict.words[i] = data->verdicts[place * width + i];
}

uint32
gbm_pages_list(const GbmTable *table, GbmRound after, GbmRound through, GbmWindow *blocks,
               GbmSettledPage *listed, uint32 max_pages)
{
	Pages pages = pages_of(table);
	BlockNumber end = Min(blocks->end, table->epoch.npages);
	uint32 end_word = ((uint64) end + PAGES_PER_WORD - 1) / PAGES_PER_WORD;
	uint32 nlisted = 0;
	uint64 bits;

	for (uint32 word = blocks->first / PAGES_PER_WORD;
	     (bits = next_settled_after(pages, after, &word, end_word)) != 0; word++)
	{
		for (; bits != 0; bits &= bits - 1)
		{
			BlockNumber block = first_block_of(word, bits);

			if (block < blocks->first || block >= end)
				continue;
			if (nlisted == max_pages)
			{
				blocks->first = block;
				return nlisted;
			}
			read_page(pages, block, &listed[nlisted]);
			if (listed[nlisted].round <= through)
				nlisted++;
		}
	}
	blocks->first = blocks->end;
	return nlisted;
}

bool
gbm_pages_look_up(const GbmTable *table, BlockNumber block, GbmSettledPage *page)
{
	if (block >= table->epoch.npages || gbm_pages_state(table, block) != GBM_PAGE_SETTLED)
		return false;
	read_page(pages_of(table), block, page);
	return true;
}
