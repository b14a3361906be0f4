/*
 * directory.c
 *	  Fuzzes the directory's decoder.  Whatever it accepts must be safe to read pages by, and
 *	  to turn keys into numerics by.
 */
#include "postgres.h"

#include "segment/directory_format.h"
#include "storage/page.h"

#define NCOLUMNS 4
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
		{.encoding = GBM_ENCODING_SLICED,
	     .ncodes = 900,
	     .bitmaps.nbytes = 4000,
	     .min_key = 100,
	     .max_key = 999,
	     .ndistinct = 800,
	     .nentries = 5000},
		{.encoding = GBM_ENCODING_ELEMENTS,
	     .ncodes = 4,
	     .dictionary.nbytes = 24,
	     .bitmaps.nbytes = 9000,
	     .nnulls = 7,
	     .min_key = 1,
	     .max_key = 9,
	     .ndistinct = 3,
	     .nentries = 7000},
		{.encoding = GBM_ENCODING_SLICED,
	     .ncodes = 402,
	     .bitmaps.nbytes = 4000,
	     .min_key = GBM_SCALED_ZERO_KEY - 201,
	     .max_key = GBM_SCALED_ZERO_KEY + 200,
	     .ndistinct = 90,
	     .nentries = 5000,
	     .scaling = {GBM_SCALING_USED, 2, 2, 1, 2, -50, 50, 3, 30000},
	     .strays.nbytes = 60},
		{.encoding = GBM_ENCODING_SLICED,
	     .ncodes = 2,
	     .dictionary.nbytes = 40,
	     .bitmaps.nbytes = 900,
	     .ndistinct = 2,
	     .nentries = 5000,
	     .scaling.state = GBM_SCALING_DECLINED},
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

/* The value of a usual key can be written, and reads back as the same number. */
static void
check_key(const GbmScaling *scaling, uint64 key)
{
	int64 integer = gbm_scaled_integer(scaling, key);
	uint8 image[GBM_DECIMAL_IMAGE_BYTES];
	uint32 nbytes =
		gbm_decimal_write(integer, scaling->scale, gbm_scaled_display(scaling, key), image);
	GbmDecimal decimal;

	if (!gbm_scaled_key_is_usual(scaling, key) || !gbm_decimal_read(image, nbytes, &decimal) ||
	    decimal.decimals > scaling->scale ||
	    decimal.mantissa * gbm_powers_of_ten[scaling->scale - decimal.decimals] != integer)
		abort();
}

static void
check_scaling(const GbmSegmentColumn *column)
{
	const GbmScaling *scaling = &column->scaling;

	check_blob(&column->strays);
	if (!gbm_column_is_scaled(column))
		return;
	check_key(scaling, gbm_scaled_first_key(scaling));
	check_key(scaling, gbm_scaled_last_key(scaling));
	if (scaling->nstrays > 0 && gbm_strays_images_offset(scaling) > column->strays.nbytes)
		abort();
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
		check_scaling(&segment->columns[column]);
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
