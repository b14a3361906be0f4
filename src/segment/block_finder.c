/*
 * block_finder.c
 *	  Searches a row map by block.  Heaps are usually evenly filled, so the search interpolates.
 */
#include "postgres.h"

#include "segment/block_finder.h"
#include "storage/page.h"

#define INTERPOLATED_TRIES 3

/* The wanted entry is one from low to high.  Those before high have blocks in these bounds. */
typedef struct Search
{
	uint32 low;
	uint32 high;
	uint64 low_block;
	uint64 end_block;
} Search;

static uint64
entry_offset(uint64 entry)
{
	return sizeof(GbmRowMapHeader) + entry * sizeof(GbmRowMapBlock);
}

static _Noreturn void
report_damage(const GbmBlockFinder *finder)
{
	gbm_corrupted(finder->index, "A row map is damaged.");
}

void
gbm_block_finder_open(GbmBlockFinder *finder, Relation index, const GbmSegment *segment)
{
	memset(finder, 0, offsetof(GbmBlockFinder, buffer));
	finder->index = index;
	finder->segment = segment;
}

static bool
read_header(GbmBlockFinder *finder)
{
	const GbmBlob *row_map = &finder->segment->row_map;
	GbmRowMapHeader *header = &finder->header;

	if (!gbm_blob_read(finder->index, row_map, 0, sizeof(*header), header))
		return false;
	if (header->nblocks == 0 ||
	    entry_offset((uint64) header->nblocks + 1) + (uint64) header->noffsets * sizeof(uint16) !=
	        row_map->nbytes)
		report_damage(finder);
	return true;
}

static bool
read_entries(GbmBlockFinder *finder, uint32 first)
{
	finder->first_buffered = first;
	finder->nbuffered = Min(GBM_FINDER_ENTRIES, finder->header.nblocks + 1 - first);
	return gbm_blob_read(finder->index, &finder->segment->row_map, entry_offset(first),
	                     finder->nbuffered * sizeof(GbmRowMapBlock), finder->buffer);
}

static const GbmRowMapBlock *
buffered(const GbmBlockFinder *finder, uint32 entry)
{
	return &finder->buffer[entry - finder->first_buffered];
}

/* Narrows the search as far as the buffered entries allow. */
static void
narrow(const GbmBlockFinder *finder, Search *search, BlockNumber block)
{
	uint32 first = Max(search->low, finder->first_buffered);
	uint32 end = Min(search->high, finder->first_buffered + finder->nbuffered);

	for (uint32 middle = first; first < end; middle = first + (end - first) / 2)
	{
		BlockNumber found = buffered(finder, middle)->block;

		if (found < block)
		{
			search->low = first = middle + 1;
			search->low_block = (uint64) found + 1;
		}
		else
		{
			search->high = end = middle;
			search->end_block = found;
		}
	}
}

static bool
find_entry(GbmBlockFinder *finder, BlockNumber block)
{
	bool has_block = finder->nrows > 0;
	Search search = {.low = finder->entry + has_block,
	                 .high = finder->header.nblocks,
	                 .low_block = has_block ? finder->block + 1 : finder->segment->first_block,
	                 .end_block = (uint64) finder->segment->last_block + 1};

	narrow(finder, &search, block);
	for (int tries = 0; search.low < search.high; tries++)
	{
		uint64 count = search.high - search.low;
		uint32 guess = count / 2;

		if (tries < INTERPOLATED_TRIES && search.low_block <= block && block < search.end_block)
			guess = (block - search.low_block) * count / (search.end_block - search.low_block);
		if (!read_entries(finder, search.low + guess - Min(guess, GBM_FINDER_ENTRIES / 2)))
			return false;
		narrow(finder, &search, block);
	}
	finder->entry = search.low;

	/* The next entry says where the block's rows end. */
	return (search.low >= finder->first_buffered &&
	        search.low + 1 < finder->first_buffered + finder->nbuffered) ||
	       read_entries(finder, search.low);
}

bool
gbm_block_finder_seek(GbmBlockFinder *finder, BlockNumber block)
{
	const GbmSegment *segment = finder->segment;

	if (block > segment->last_block)
		finder->block = InvalidBlockNumber;
	if (finder->block == InvalidBlockNumber || (finder->nrows > 0 && finder->block >= block))
		return true;
	if ((finder->header.nblocks == 0 && !read_header(finder)) ||
	    !find_entry(finder, Max(block, segment->first_block)))
		return false;
	if (finder->entry == finder->header.nblocks)
		report_damage(finder);

	const GbmRowMapBlock *found = buffered(finder, finder->entry);
	uint32 end = found[1].first_position;

	if (found->block < block || found->block > segment->last_block ||
	    found->first_position < finder->first_position + finder->nrows ||
	    end <= found->first_position || end > segment->nrows ||
	    end - found->first_position > GBM_MAX_OFFSET)
		report_damage(finder);
	finder->block = found->block;
	finder->first_position = found->first_position;
	finder->nrows = end - found->first_position;
	return true;
}

bool
gbm_block_finder_offsets(const GbmBlockFinder *finder, uint16 *offsets)
{
	uint64 first = buffered(finder, finder->entry)->first_offset;

	if (first != GBM_OFFSETS_CONSECUTIVE)
		return gbm_blob_read(finder->index, &finder->segment->row_map,
		                     entry_offset(finder->header.nblocks + 1) + first * sizeof(uint16),
		                     finder->nrows * sizeof(uint16), offsets);
	for (uint32 i = 0; i < finder->nrows; i++)
		offsets[i] = (uint16) (i + 1);
	return true;
}
