/*
 * directory.c
 *	  Fuzzes the directory's decoder.  Whatever it accepts must be safe to read pages by.
 */
#include "postgres.h"

#include "segment/directory_format.h"
#include "storage/page.h"

#define NCOLUMNS 2
#define END_BLOCK 100
#define MAX_BYTES 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The two functions of the server that the codec uses. */

static void *allocation;

void *
palloc_extended(Size size, int flags pg_attribute_unused())
{
	return allocation = malloc(size);
}

void
enlargeStringInfo(StringInfo string, int needed)
{
	if (string->len + needed > MAX_BYTES)
		abort();
}

/* The input changes a sound directory, since chance would seldom find one. */
static void
encode_sound_directory(StringInfo bytes)
{
	GbmExtent extents[] = {{1, 0}, {7, 2}, {20, 0}};
	GbmBundle bundle = {{1, 2}, 0, 2, extents};
	GbmBundle dead = {{1, 3}, 12, 1, extents + 2};
	GbmSegmentColumn columns[NCOLUMNS] = {
		{GBM_ENCODING_SLICED, 900, {0}, {.nbytes = 9000}, 0, 100, 999, 800, 5000},
		{GBM_ENCODING_ELEMENTS, 4, {.nbytes = 24}, {.nbytes = 9000}, 7, 1, 9, 3, 7000},
	};
	GbmSegment segment = {5000, 1, 3, 60, 90, false, {&bundle, 0, 700}, {&dead, 0, 12}, columns};

	gbm_directory_encode(bytes, &segment, NCOLUMNS);
	gbm_directory_encode(bytes, &segment, NCOLUMNS);
}

static void
check_blob(const GbmBlob *blob)
{
	const GbmBundle *bundle = blob->bundle;
	uint64 npages = gbm_pages_for(bundle->nbytes);
	uint32 extent = 0;

	if (blob->offset + blob->nbytes > bundle->nbytes)
		abort();
	for (uint64 page = 0; page < npages; page++)
	{
		extent += extent + 1 < bundle->nextents && bundle->extents[extent + 1].first_page == page;

		uint64 block =
			bundle->extents[extent].first_block + page - bundle->extents[extent].first_page;

		if (block == 0 || block >= END_BLOCK)
			abort();
	}
}

static void
check_segment(const GbmSegment *segment)
{
	check_blob(&segment->row_map);
	check_blob(&segment->dead);
	for (int column = 0; column < NCOLUMNS; column++)
	{
		check_blob(&segment->columns[column].dictionary);
		check_blob(&segment->columns[column].bitmaps);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char sound[MAX_BYTES] = {0};
	StringInfoData encoded = {.data = sound};
	GbmSegment *segments;
	int nsegments;

	encode_sound_directory(&encoded);

	/* An empty input leaves the directory as it is.  Any other also gives its length. */
	size_t nbytes = size > 0 ? Min(size, MAX_BYTES) : (size_t) encoded.len;
	char *bytes = malloc(nbytes);

	for (size_t i = 0; i < nbytes; i++)
		bytes[i] = (char) (sound[i] ^ (size > 0 ? data[i] : 0));

	const char *fault =
		gbm_directory_decode(bytes, nbytes, NCOLUMNS, END_BLOCK, &segments, &nsegments);

	if (fault && size == 0)
		abort();
	for (int i = 0; !fault && i < nsegments; i++)
		check_segment(&segments[i]);
	free(allocation);
	allocation = NULL;
	free(bytes);
	return 0;
}
