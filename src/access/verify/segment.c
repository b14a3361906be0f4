/*
 * segment.c
 *	  Checks a segment's blobs, the order of its dictionaries, and each row's codes.
 *
 * The segment may come from a build with far more memory, so its rows go a range at a time.
 */
#include "postgres.h"

#include "access/verify/column.h"
#include "access/verify/segment.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "segment/column/dictionary.h"
#include "segment/column/reader.h"
#include "segment/column/scaled_values.h"
#include "segment/image.h"
#include "storage/page.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define VALUES_PER_READ 64
#define BYTES_PER_GROUP                                                                            \
	(GBM_GROUP_BITS * (sizeof(uint64) + GBM_VERIFY_COLUMN_BYTES_PER_ROW) + sizeof(uint32))

typedef struct RowCheck
{
	GbmSegmentVerifier *verifier;
	const GbmSegment *segment;
	int ncolumns;
	GbmColumnCheck columns[INDEX_MAX_KEYS];
	GbmTidCursor tids;
	uint32 ndead;

	GbmGroupRange range;
	uint32 *dead_groups;
	uint64 *fingerprints;
} RowCheck;

/*
 * This calls the comparison function for every kind of key, since queries rely on its order.  Equal
 * values are in the order of their 64-bit keys, which check_keys() sees to, or else of their bytes.
 */
static bool
values_ascend(GbmKeyType *type, const GbmSegmentColumn *stored, Datum a, Datum b)
{
	CHECK_FOR_INTERRUPTS();

	int32 order = DatumGetInt32(FunctionCall2Coll(&type->compare, type->collation, a, b));
	GbmImage image_a;
	GbmImage image_b;

	if (order != 0 || gbm_column_has_keys(type, stored))
		return order <= 0;
	gbm_image_of(type, a, &image_a);
	gbm_image_of(type, b, &image_b);
	order = memcmp(image_a.bytes, image_b.bytes, Min(image_a.nbytes, image_b.nbytes));
	return order != 0 ? order < 0 : image_a.nbytes < image_b.nbytes;
}

static _Noreturn void
report_disorder(Relation index, int column)
{
	gbm_corrupted(index, "A dictionary of column %d is out of order.", column + 1);
}

static bool
check_keys(Relation index, const GbmSegmentColumn *stored, int column)
{
	uint64 *guide = palloc(gbm_dictionary_guide_count(stored) * sizeof(uint64));
	uint64 keys[GBM_GUIDE_STRIDE];
	uint64 previous = 0;

	if (!gbm_dictionary_guide(index, stored, guide))
		return false;
	for (uint32 first = 0; first < stored->ndistinct; first += GBM_GUIDE_STRIDE)
	{
		uint32 count = Min(stored->ndistinct - first, GBM_GUIDE_STRIDE);

		if (!gbm_dictionary_keys(index, stored, first, count, keys))
			return false;
		for (uint32 i = 0; i < count; previous = keys[i++])
			if (first + i > 0 && keys[i] <= previous)
				report_disorder(index, column);
		if (count == GBM_GUIDE_STRIDE && previous != guide[first / GBM_GUIDE_STRIDE])
			gbm_corrupted(index, "A dictionary of column %d disagrees with its guide.", column + 1);
	}
	pfree(guide);
	return true;
}

/* Each stray must have a key that is not a usual one, and lie between the keys next to that. */
static bool
check_stray(Relation index, GbmKeyType *type, const GbmSegmentColumn *stored, int column,
            uint64 key)
{
	uint64 keys[] = {key - (key > stored->min_key), key, key + (key < stored->max_key)};
	Datum values[lengthof(keys)];

	if (key < stored->min_key || key > stored->max_key ||
	    gbm_scaled_key_is_usual(&stored->scaling, key))
		gbm_corrupted(index, "In column %d, a stray value has an impossible key.", column + 1);
	if (!gbm_scaled_values(index, stored, keys, lengthof(keys), values))
		return false;
	if (!values_ascend(type, stored, values[0], values[1]) ||
	    !values_ascend(type, stored, values[1], values[2]))
		report_disorder(index, column);
	return true;
}

static bool
check_strays(const GbmSegmentVerifier *verifier, const GbmSegmentColumn *stored, int column)
{
	Relation index = verifier->index;
	uint64 *keys;
	bool found = gbm_stray_keys(index, stored, &keys);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap stray", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 i = 0; found && i < stored->scaling.nstrays; i++)
	{
		if (i > 0 && keys[i] <= keys[i - 1])
			report_disorder(index, column);
		found = check_stray(index, &verifier->types[column], stored, column, keys[i]);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	pfree(keys);
	return found;
}

/* Resets CurrentMemoryContext. */
static bool
check_dictionary(const GbmSegmentVerifier *verifier, const GbmSegmentColumn *stored, int column)
{
	Relation index = verifier->index;
	GbmKeyType *type = &verifier->types[column];
	Datum values[VALUES_PER_READ];

	/*
	 * A read needs twice the memory of its values.  Only the dictionary's total size is known, so
	 * if that is large, any few values might exceed the allowance.
	 */
	bool may_be_long = type->typlen < 0 && stored->dictionary.nbytes > verifier->memory_bytes / 2;
	uint32 per_read = may_be_long ? 2 : VALUES_PER_READ;

	/* Each read starts with the last value of the one before. */
	for (uint32 first = 0; first + 1 < stored->ndistinct; first += per_read - 1)
	{
		uint32 count = Min(stored->ndistinct - first, per_read);

		if (!gbm_dictionary_values(index, type, stored, first, count, values))
			return false;
		for (uint32 i = 1; i < count; i++)
			if (!values_ascend(type, stored, values[i - 1], values[i]))
				report_disorder(index, column);
		MemoryContextReset(CurrentMemoryContext);
	}
	return !gbm_column_has_keys(type, stored) || check_keys(index, stored, column);
}

/* Resets CurrentMemoryContext. */
static bool
check_blobs(const GbmSegmentVerifier *verifier, const GbmSegment *segment)
{
	Relation index = verifier->index;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		const GbmSegmentColumn *stored = &segment->columns[column];

		gbm_column_check_type(index, &verifier->types[column], stored, column);
		if ((stored->scaling.nstrays > 0 && !check_strays(verifier, stored, column)) ||
		    (stored->dictionary.nbytes > 0 && !check_dictionary(verifier, stored, column)) ||
		    !gbm_verify_bitmaps(index, &stored->bitmaps, gbm_segment_bitmaps_info(segment, column)))
			return false;
	}
	return gbm_verify_row_map(index, segment) &&
	       (segment->ndead == 0 ||
	        gbm_verify_bitmaps(index, &segment->dead, gbm_segment_dead_info(segment)));
}

static bool
note_dead(void *argument, uint32 bitmap pg_attribute_unused(), uint32 group, uint32 bits)
{
	RowCheck *check = argument;

	check->dead_groups[group - check->range.first] = bits;
	check->ndead += pg_popcount32(bits);
	return true;
}

static bool
check_range(RowCheck *check)
{
	const GbmSegment *segment = check->segment;
	GbmGroupRange range = check->range;
	uint32 nrows = Min(range.end * GBM_GROUP_BITS, segment->nrows) - range.first * GBM_GROUP_BITS;

	memset(check->dead_groups, 0, (range.end - range.first) * sizeof(uint32));
	memset(check->fingerprints, 0, nrows * sizeof(uint64));
	if (segment->ndead > 0 &&
	    !gbm_walk_bitmaps(check->verifier->index, &segment->dead, 1, range, note_dead, check))
		return false;
	for (int column = 0; column < check->ncolumns; column++)
		if (!gbm_verify_column_range(&check->columns[column], range, check->fingerprints))
			return false;

	for (uint32 row = 0; row < nrows; row++)
	{
		GbmTid tid;

		if (!gbm_tid_cursor_next(&check->tids, &tid))
			return false;
		if (!(check->dead_groups[row / GBM_GROUP_BITS] >> (row % GBM_GROUP_BITS) & 1))
			check->verifier->add_row(check->verifier, tid, check->fingerprints[row]);
	}
	return true;
}

static void
check_counts(const RowCheck *check)
{
	Relation index = check->verifier->index;

	if (check->ndead != check->segment->ndead)
		gbm_corrupted(index, "A dead bitmap disagrees with the directory's count.");
	for (int column = 0; column < check->ncolumns; column++)
	{
		const GbmSegmentColumn *stored = &check->segment->columns[column];

		if (check->columns[column].nnulls != stored->nnulls ||
		    check->columns[column].nentries > stored->nentries)
			gbm_corrupted(index, "Column %d disagrees with the directory's counts.", column + 1);
	}
}

static bool
check_rows(GbmSegmentVerifier *verifier, const GbmSegment *segment)
{
	uint32 ngroups = GBM_GROUP_COUNT(segment->nrows);
	uint32 range_groups = Min(Max(verifier->memory_bytes / BYTES_PER_GROUP, 1), ngroups);
	RowCheck check = {
		.verifier = verifier,
		.segment = segment,
		.ncolumns = IndexRelationGetNumberOfKeyAttributes(verifier->index),
		.dead_groups = palloc(range_groups * sizeof(uint32)),
		.fingerprints = palloc(sizeof(uint64) * range_groups * GBM_GROUP_BITS),
	};

	for (int column = 0; column < check.ncolumns; column++)
		check.columns[column] = (GbmColumnCheck){.index = verifier->index,
		                                         .type = &verifier->types[column],
		                                         .segment = segment,
		                                         .column = column};
	if (!gbm_tid_cursor_open(&check.tids, verifier->index, segment))
		return false;
	for (uint32 first = 0; first < ngroups; first += range_groups)
	{
		check.range = (GbmGroupRange){first, Min(first + range_groups, ngroups)};
		if (!check_range(&check))
			return false;
	}
	check_counts(&check);
	return true;
}

bool
gbm_verify_segment(GbmSegmentVerifier *verifier, const GbmSegment *segment)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool found = check_blobs(verifier, segment) && check_rows(verifier, segment);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return found;
}
