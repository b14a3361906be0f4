/*
 * scaled_values.c
 *	  Computes usual values from their keys, and looks strays up.
 */
#include "postgres.h"

#include "compat.h"

#include "segment/column/scaled_values.h"
#include "storage/page.h"

#define NO_STRAY (-1)
#define VALUE_BYTES MAXALIGN(VARHDRSZ + GBM_DECIMAL_IMAGE_BYTES)

/* A column's strays, of which only as much is read as is needed. */
typedef struct Strays
{
	Relation index;
	const GbmSegmentColumn *column;
	uint64 *keys;
} Strays;

bool
gbm_stray_keys(Relation index, const GbmSegmentColumn *column, uint64 **keys)
{
	size_t nbytes = column->scaling.nstrays * sizeof(uint64);

	*keys = palloc(nbytes);
	return nbytes == 0 || gbm_blob_read(index, &column->strays, 0, nbytes, *keys);
}

/* Gives the number of the stray that has this key, or NO_STRAY. */
static bool
find_stray(Strays *strays, uint64 key, int *number)
{
	const GbmScaling *scaling = &strays->column->scaling;
	uint32 low = 0;
	uint32 high = scaling->nstrays;

	*number = NO_STRAY;
	if (gbm_scaled_key_is_usual(scaling, key))
		return true;
	if (!strays->keys && !gbm_stray_keys(strays->index, strays->column, &strays->keys))
		return false;
	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (strays->keys[middle] < key)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < scaling->nstrays && strays->keys[low] == key)
		*number = (int) low;
	else if (key < gbm_scaled_first_key(scaling) || key > gbm_scaled_last_key(scaling))
		gbm_corrupted(strays->index, "A numeric column has a key that stands for no value.");
	return true;
}

static bool
read_stray(const Strays *strays, int number, Datum *value)
{
	const GbmScaling *scaling = &strays->column->scaling;
	const GbmBlob *blob = &strays->column->strays;
	uint32 starts[2];

	if (!gbm_blob_read(strays->index, blob,
	                   scaling->nstrays * sizeof(uint64) + number * sizeof(uint32), sizeof(starts),
	                   starts))
		return false;

	uint32 nbytes = starts[1] - starts[0];

	if (starts[1] < starts[0] || nbytes < sizeof(uint16) || nbytes > GBM_MAX_KEY_BYTES)
		gbm_corrupted(strays->index, "A numeric column holds a value of an impossible length.");

	struct varlena *stored = palloc(VARHDRSZ + nbytes);

	SET_VARSIZE(stored, VARHDRSZ + nbytes);
	*value = PointerGetDatum(stored);
	return gbm_blob_read(strays->index, blob, gbm_strays_images_offset(scaling) + starts[0], nbytes,
	                     VARDATA(stored));
}

/* A spare tag that no stray has comes after those in use, so it counts as the next integer. */
static uint32
write_image(const GbmScaling *scaling, uint64 key, uint8 *image)
{
	int64 integer = gbm_scaled_integer(scaling, key);
	int display = gbm_scaled_display(scaling, key);

	if (display > scaling->max_display)
		return gbm_decimal_write(integer + 1, scaling->scale, scaling->min_display, image);
	return gbm_decimal_write(integer, scaling->scale, display, image);
}

bool
gbm_scaled_values(Relation index, const GbmSegmentColumn *column, const uint64 *keys, uint32 count,
                  Datum *values)
{
	Strays strays = {index, column, NULL};
	char *space = palloc(count * VALUE_BYTES);

	for (uint32 i = 0; i < count; i++, space += VALUE_BYTES)
	{
		int number;

		if (!find_stray(&strays, keys[i], &number))
			return false;
		if (number == NO_STRAY)
		{
			uint32 nbytes = write_image(&column->scaling, keys[i], (uint8 *) space + VARHDRSZ);

			SET_VARSIZE(space, VARHDRSZ + nbytes);
			values[i] = PointerGetDatum(space);
		}
		else if (!read_stray(&strays, number, &values[i]))
			return false;
	}
	if (strays.keys)
		pfree(strays.keys);
	return true;
}

static uint32
add_image(Relation index, GbmEntries *entries, uint64 end_byte, const void *image, uint32 nbytes)
{
	if ((uint64) entries->starts[entries->nimages] + nbytes > end_byte)
		gbm_corrupted(index, "A numeric column's values are longer than the directory says.");
	memcpy(gbm_entries_add_image(entries, nbytes), image, nbytes);
	return entries->nimages - 1;
}

static bool
add_stray(const Strays *strays, int number, GbmEntries *entries, uint64 end_byte, uint32 *image)
{
	Datum value;

	if (!read_stray(strays, number, &value))
		return false;

	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	*image =
		add_image(strays->index, entries, end_byte, VARDATA(stored), VARSIZE(stored) - VARHDRSZ);
	pfree(stored);
	return true;
}

uint64
gbm_scaled_image_bytes(const GbmSegmentColumn *column, uint64 nentries)
{
	return Min(column->scaling.image_bytes, nentries * GBM_DECIMAL_IMAGE_BYTES) +
	       column->strays.nbytes;
}

/* Each row of a usual value gets an image of its own.  Rows of the same stray share one. */
bool
gbm_scaled_images(Relation index, const GbmSegmentColumn *column, GbmEntries *entries,
                  uint32 first_entry)
{
	uint64 end_byte = entries->starts[entries->nimages] +
	                  gbm_scaled_image_bytes(column, entries->count - first_entry);
	Strays strays = {index, column, NULL};
	uint32 *stray_images = palloc(column->scaling.nstrays * sizeof(uint32));

	memset(stray_images, 0xFF, column->scaling.nstrays * sizeof(uint32));
	for (uint32 i = first_entry; i < entries->count; i++)
	{
		uint64 *slot = &entries->slots[i];
		uint8 image[GBM_DECIMAL_IMAGE_BYTES];
		int number;

		if (entries->marks[i] != GBM_MARK_VALUE)
			*slot = GBM_NULL_CODE;
		else if (!find_stray(&strays, *slot, &number))
			return false;
		else if (number == NO_STRAY)
			*slot = add_image(index, entries, end_byte, image,
			                  write_image(&column->scaling, *slot, image));
		else if (stray_images[number] != PG_UINT32_MAX ||
		         add_stray(&strays, number, entries, end_byte, &stray_images[number]))
			*slot = stray_images[number];
		else
			return false;
	}
	pfree(stray_images);
	if (strays.keys)
		pfree(strays.keys);
	return true;
}
