/*
 * fingerprint.c
 *	  Computes rows' fingerprints.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/verify/fingerprint.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "segment/elements.h"
#include "segment/image.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#define MIN_HASHES 128

static uint64
hash_entry(int column, GbmMark mark, const void *bytes, uint32 nbytes)
{
	return hash_bytes_extended(bytes, (int) nbytes, ((uint64) (column + 1) << 8) | mark);
}

uint64
gbm_fingerprint_null(int column, GbmMark mark)
{
	return hash_entry(column, mark, "", 0);
}

uint64
gbm_fingerprint_key(int column, uint64 key)
{
	return hash_entry(column, GBM_MARK_VALUE, &key, sizeof(key));
}

static uint64 hash_part(Oid type, Datum value);

/*
 * A composite is hashed field by field, since its bytes depend on which fields the heap happens to
 * have compressed.
 */
static uint64
hash_fields(Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc fields =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	uint64 hash = 0;

	for (int i = 0; i < fields->natts; i++)
	{
		bool isnull;
		Datum field = heap_getattr(&tuple, i + 1, fields, &isnull);

		if (!isnull && !TupleDescAttr(fields, i)->attisdropped)
			hash = hash_combine64(hash + i, hash_part(TupleDescAttr(fields, i)->atttypid, field));
	}
	ReleaseTupleDesc(fields);
	return hash;
}

static uint64
hash_elements(Oid element_type, Datum array)
{
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	uint64 hash = 0;
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
		hash = hash_combine64(hash, isnull ? 0 : hash_part(element_type, element));
	return hash;
}

static uint64
hash_bounds(RangeType *range)
{
	TypeCacheEntry *type = lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO);
	uint64 hash = (unsigned char) range_get_flags(range);
	RangeBound bounds[2];
	bool is_empty;

	range_deserialize(type, range, &bounds[0], &bounds[1], &is_empty);
	for (size_t i = 0; i < lengthof(bounds); i++)
		if (!is_empty && !bounds[i].infinite)
			hash = hash_combine64(hash, hash_part(type->rngelemtype->type_id, bounds[i].val));
	return hash;
}

static uint64
hash_ranges(const MultirangeType *multirange)
{
	TypeCacheEntry *type =
		lookup_type_cache(MultirangeTypeGetOid(multirange), TYPECACHE_MULTIRANGE_INFO);
	uint64 hash = 0;

	for (int i = 0; i < (int) multirange->rangeCount; i++)
		hash =
			hash_combine64(hash, hash_bounds(multirange_get_range(type->rngtype, multirange, i)));
	return hash;
}

/* A composite may lie within an array, a range or a domain, at any depth. */
static uint64
hash_part(Oid domain_or_type, Datum value)
{
	const TypeCacheEntry *type = lookup_type_cache(getBaseType(domain_or_type), 0);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (type->typtype == TYPTYPE_COMPOSITE || type->type_id == RECORDOID)
		return hash_fields(value);
	if (type->typtype == TYPTYPE_RANGE)
		return hash_bounds(DatumGetRangeTypeP(value));
	if (type->typtype == TYPTYPE_MULTIRANGE)
		return hash_ranges(DatumGetMultirangeTypeP(value));
	if (IsTrueArrayType(type))
		return hash_elements(type->typelem, value);
	return datum_image_hash(value, type->typbyval, type->typlen);
}

uint64
gbm_fingerprint_value(int column, const GbmKeyType *type, Datum value)
{
	GbmImage image;

	if (gbm_key_is_fixed(type))
		return gbm_fingerprint_key(column, gbm_key_from_datum(type, value));
	if (type->kind == GBM_KEY_COMPARED)
		return gbm_fingerprint_key(column, hash_part(type->type, value));
	gbm_image_of(type, value, &image);
	return hash_entry(column, GBM_MARK_VALUE, image.bytes, image.nbytes);
}

static int
compare_hashes(const void *a, const void *b)
{
	CHECK_FOR_INTERRUPTS();
	return memcmp(a, b, sizeof(uint64));
}

static size_t
drop_repeats(uint64 *hashes, size_t count)
{
	qsort(hashes, count, sizeof(uint64), compare_hashes);
	return qunique(hashes, count, sizeof(uint64), compare_hashes);
}

/* Each distinct element counts once.  Repeats are dropped as they gather, to save memory. */
static uint64
hash_array(int column, const GbmKeyType *type, Datum array)
{
	GbmElements elements;
	size_t capacity = MIN_HASHES;
	size_t count = 0;
	uint64 *hashes = palloc(capacity * sizeof(uint64));
	uint64 sum = 0;
	Datum value;
	bool isnull;

	gbm_elements_begin(&elements, type, array);
	while (gbm_elements_next(&elements, &value, &isnull))
	{
		if (count == capacity)
		{
			count = drop_repeats(hashes, count);
			capacity = Max(capacity, count + count / 2);
			hashes = repalloc(hashes, capacity * sizeof(uint64));
		}
		hashes[count++] = isnull ? gbm_fingerprint_null(column, GBM_MARK_NULL_ELEMENT)
		                         : gbm_fingerprint_value(column, type, value);
	}
	count = drop_repeats(hashes, count);
	for (size_t i = 0; i < count; i++)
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
			sum += gbm_fingerprint_null(column, GBM_MARK_NULL_ROW);
		else if (type->is_array)
			sum += hash_array(column, type, values[column]);
		else if (type->typlen < 0)
			sum += gbm_fingerprint_value(column, type,
			                             gbm_value_detoast(index, column, values[column]));
		else
			sum += gbm_fingerprint_value(column, type, values[column]);
	}
	return sum;
}
