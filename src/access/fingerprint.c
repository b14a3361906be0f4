/*
 * fingerprint.c
 *	  Computes rows' fingerprints.
 */
#include "postgres.h"

#include "access/fingerprint.h"
#include "common/hashfn.h"
#include "segment/image.h"
#include "utils/rel.h"

static uint64
hash_entry(int column, GbmMark mark, const void *bytes, uint32 nbytes)
{
	return hash_bytes_extended(bytes, (int) nbytes, ((uint64) (column + 1) << 8) | mark);
}

static uint64
hash_value(int column, const GbmKeyType *type, Datum value)
{
	GbmImage image;

	if (gbm_key_is_fixed(type))
	{
		uint64 key = gbm_key_from_datum(type, value);

		return hash_entry(column, GBM_MARK_VALUE, &key, sizeof(key));
	}
	gbm_image_of(type, value, &image);
	return hash_entry(column, GBM_MARK_VALUE, image.bytes, image.nbytes);
}

static int
compare_hashes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64));
}

static uint64
hash_array(int column, const GbmKeyType *type, Datum array)
{
	Datum *values;
	bool *isnull;
	int count = gbm_array_elements(type, array, &values, &isnull);
	uint64 *hashes = palloc(count * sizeof(uint64));
	uint64 sum = 0;

	for (int i = 0; i < count; i++)
		hashes[i] = isnull[i] ? hash_entry(column, GBM_MARK_NULL_ELEMENT, "", 0)
		                      : hash_value(column, type, values[i]);
	qsort(hashes, count, sizeof(uint64), compare_hashes);
	for (int i = 0; i < count; i++)
		if (i == 0 || hashes[i] != hashes[i - 1])
			sum += hashes[i];
	return sum;
}

uint64
gbm_fingerprint_values(Relation index, const GbmKeyType *types, const Datum *values,
                       const bool *isnull)
{
	uint64 sum = 0;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		const GbmKeyType *type = &types[column];

		if (isnull[column])
			sum += hash_entry(column, GBM_MARK_NULL_ROW, "", 0);
		else if (type->is_array)
			sum += hash_array(column, type, values[column]);
		else if (type->typlen < 0)
			sum += hash_value(column, type, gbm_value_detoast(index, column, values[column]));
		else
			sum += hash_value(column, type, values[column]);
	}
	return sum;
}

void
gbm_fingerprint_add_column(int column, const GbmEntries *entries, uint64 *fingerprints)
{
	for (uint32 i = 0; i < entries->count; i++)
	{
		uint64 slot = entries->slots[i];
		uint64 *sum = &fingerprints[entries->rows ? entries->rows[i] : i];

		if (entries->marks[i] != GBM_MARK_VALUE)
			*sum += hash_entry(column, entries->marks[i], "", 0);
		else if (entries->starts)
			*sum += hash_entry(column, GBM_MARK_VALUE, entries->bytes + entries->starts[slot],
			                   entries->starts[slot + 1] - entries->starts[slot]);
		else
			*sum += hash_entry(column, GBM_MARK_VALUE, &slot, sizeof(slot));
	}
}
