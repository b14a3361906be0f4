/*
 * dictionary.c
 *	  Looks codes up in a column's dictionary, or adds them to its minimum.
 */
#include "postgres.h"

#include "segment/column/dictionary.h"
#include "segment/column/scaled_values.h"
#include "segment/image.h"
#include "storage/page.h"

bool
gbm_dictionary_guide(Relation index, const GbmSegmentColumn *column, uint64 *guide)
{
	return gbm_blob_read(index, &column->dictionary,
	                     gbm_column_value_count(column) * sizeof(uint64),
	                     gbm_dictionary_guide_count(column) * sizeof(uint64), guide);
}

bool
gbm_dictionary_keys(Relation index, const GbmSegmentColumn *column, uint64 first_code, uint32 count,
                    uint64 *keys)
{
	if (column->dictionary.nbytes > 0)
		return gbm_blob_read(index, &column->dictionary, first_code * sizeof(uint64),
		                     count * sizeof(uint64), keys);
	for (uint32 i = 0; i < count; i++)
		keys[i] = column->min_key + first_code + i;
	return true;
}

static bool
keyed_values(Relation index, const GbmKeyType *type, const GbmSegmentColumn *column,
             uint64 first_code, uint32 count, Datum *values)
{
	uint64 keys[BLCKSZ / sizeof(uint64)];

	for (uint32 done = 0; done < count; done += lengthof(keys))
	{
		uint32 part = Min(count - done, lengthof(keys));

		if (!gbm_dictionary_keys(index, column, first_code + done, part, keys))
			return false;
		if (gbm_key_is_fixed(type))
			for (uint32 i = 0; i < part; i++)
				values[done + i] = gbm_key_to_datum(type, keys[i]);
		else if (!gbm_scaled_values(index, column, keys, part, values + done))
			return false;
	}
	return true;
}

uint32
gbm_dictionary_image_bytes(Relation index, const GbmKeyType *type, uint32 start, uint32 end)
{
	if (end < start || end - start > GBM_MAX_KEY_BYTES ||
	    (type->typlen > 0 && end - start != (uint32) type->typlen))
		gbm_corrupted(index, "A dictionary holds a value of an impossible length.");
	return end - start;
}

char *
gbm_dictionary_images(Relation index, const GbmKeyType *type, const GbmSegmentColumn *column,
                      uint64 first_code, uint32 count, uint32 *starts)
{
	if (!gbm_blob_read(index, &column->dictionary, first_code * sizeof(uint32),
	                   ((size_t) count + 1) * sizeof(uint32), starts))
		return NULL;
	for (uint32 i = 0; i < count; i++)
		gbm_dictionary_image_bytes(index, type, starts[i], starts[i + 1]);
	if (starts[count] > column->dictionary.nbytes)
		gbm_corrupted(index, "The value of code " UINT64_FORMAT " lies outside its dictionary.",
		              first_code + count - 1);

	size_t image_bytes = starts[count] - starts[0];
	char *images = palloc_extended(image_bytes, MCXT_ALLOC_HUGE);

	if (gbm_blob_read(index, &column->dictionary, gbm_dictionary_images_offset(column) + starts[0],
	                  image_bytes, images))
		return images;
	pfree(images);
	return NULL;
}

static void
image_values(const GbmKeyType *type, const char *images, const uint32 *starts, uint32 count,
             Datum *values)
{
	size_t value_bytes = 0;

	for (uint32 i = 0; i < count; i++)
		value_bytes += gbm_image_value_bytes(type, starts[i + 1] - starts[i]);

	char *space = value_bytes > 0 ? palloc_extended(value_bytes, MCXT_ALLOC_HUGE) : NULL;

	for (uint32 i = 0; i < count; i++)
		values[i] = gbm_image_to_value(type, images + (starts[i] - starts[0]),
		                               starts[i + 1] - starts[i], &space);
}

bool
gbm_dictionary_values(Relation index, const GbmKeyType *type, const GbmSegmentColumn *column,
                      uint64 first_code, uint32 count, Datum *values)
{
	if (count == 0)
		return true;
	if (gbm_column_has_keys(type, column))
		return keyed_values(index, type, column, first_code, count, values);

	uint32 *starts = palloc(((size_t) count + 1) * sizeof(uint32));
	char *images = gbm_dictionary_images(index, type, column, first_code, count, starts);
	bool found = images != NULL;

	if (found)
	{
		image_values(type, images, starts, count, values);
		pfree(images);
	}
	pfree(starts);
	return found;
}
