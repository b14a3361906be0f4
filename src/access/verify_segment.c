/*
 * verify_segment.c
 *	  Checks a segment's blobs, the order of its dictionaries, and each row's codes.
 */
#include "postgres.h"

#include "access/fingerprint.h"
#include "access/verify_segment.h"
#include "bitmap/check.h"
#include "segment/column_reader.h"
#include "segment/dictionary.h"
#include "segment/image.h"
#include "storage/page.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define VALUES_PER_READ 64

static bool
check_blob(Relation index, const GbmBlob *blob, GbmBlobInfo info)
{
	void *bytes = palloc_extended(info.nbytes, MCXT_ALLOC_HUGE);
	bool found = gbm_blob_read(index, blob, 0, info.nbytes, bytes);
	const char *fault = found ? gbm_blob_check(&info, bytes) : NULL;

	if (fault)
		gbm_corrupted(index, "A blob of the segment at block %u breaks its format: %s.",
		              blob->bundle->extents[0].first_block, fault);
	pfree(bytes);
	return found;
}

/* By the comparison function, whatever the kind of key, since that is what queries rely on. */
static bool
values_ascend(GbmKeyType *type, Datum a, Datum b)
{
	int32 order = DatumGetInt32(FunctionCall2Coll(&type->compare, type->collation, a, b));
	GbmImage image_a;
	GbmImage image_b;

	if (order != 0)
		return order < 0;
	if (gbm_key_is_fixed(type))
		return gbm_key_from_datum(type, a) < gbm_key_from_datum(type, b);
	gbm_image_of(type, a, &image_a);
	gbm_image_of(type, b, &image_b);
	order = memcmp(image_a.bytes, image_b.bytes, Min(image_a.nbytes, image_b.nbytes));
	return order != 0 ? order < 0 : image_a.nbytes < image_b.nbytes;
}

static bool
check_guide(Relation index, const GbmKeyType *type, const GbmSegmentColumn *stored, int column)
{
	uint64 *guide = palloc(gbm_dictionary_guide_count(stored) * sizeof(uint64));
	bool found = gbm_dictionary_guide(index, stored, guide);

	for (uint32 i = 0; found && i < gbm_dictionary_guide_count(stored); i++)
	{
		Datum value;

		found =
			gbm_dictionary_values(index, type, stored, (i + 1) * GBM_GUIDE_STRIDE - 1, 1, &value);
		if (found && gbm_key_from_datum(type, value) != guide[i])
			gbm_corrupted(index, "A dictionary of column %d disagrees with its guide.", column + 1);
	}
	pfree(guide);
	return found;
}

/* Resets CurrentMemoryContext. */
static bool
check_dictionary(Relation index, GbmKeyType *type, const GbmSegment *segment, int column)
{
	const GbmSegmentColumn *stored = &segment->columns[column];
	Datum values[VALUES_PER_READ];

	if (stored->dictionary.nbytes == 0)
		return true;

	/* Each read starts with the last value of the one before. */
	for (uint32 first = 0; first + 1 < stored->ndistinct; first += VALUES_PER_READ - 1)
	{
		uint32 count = Min(stored->ndistinct - first, VALUES_PER_READ);

		if (!gbm_dictionary_values(index, type, stored, first, count, values))
			return false;
		for (uint32 i = 1; i < count; i++)
			if (!values_ascend(type, values[i - 1], values[i]))
				gbm_corrupted(index, "A dictionary of column %d is out of order.", column + 1);
		MemoryContextReset(CurrentMemoryContext);
	}
	return !gbm_key_is_fixed(type) ||
	       (check_blob(index, &stored->dictionary, gbm_segment_keys_info(segment, column)) &&
	        check_guide(index, type, stored, column));
}

static void
check_summary(Relation index, const GbmSegment *segment, int column, const GbmEntries *entries)
{
	const GbmSegmentColumn *stored = &segment->columns[column];
	uint32 nnulls = 0;

	for (uint32 i = 0; i < entries->count; i++)
	{
		nnulls += entries->marks[i] == GBM_MARK_NULL_ROW;
		if (entries->marks[i] == GBM_MARK_VALUE && !entries->starts &&
		    (entries->slots[i] < stored->min_key || entries->slots[i] > stored->max_key))
			gbm_corrupted(index, "A key of column %d lies outside the directory's bounds.",
			              column + 1);
	}
	if (nnulls > stored->nnulls || nnulls + segment->ndead < stored->nnulls)
		gbm_corrupted(index, "The NULLs of column %d disagree with the directory.", column + 1);
}

static bool
check_column(Relation index, GbmKeyType *type, const GbmSegment *segment, int column,
             const GbmLiveRows *live, uint64 *fingerprints)
{
	GbmColumnSize size = {0};
	GbmEntries entries = {.context = CurrentMemoryContext};

	if (!check_dictionary(index, type, segment, column) ||
	    !check_blob(index, &segment->columns[column].bitmaps,
	                gbm_segment_bitmaps_info(segment, column)))
		return false;

	gbm_column_add_size(type, segment, column, &size);
	gbm_entries_prepare(&entries, type, size);
	if (!gbm_column_read(index, type, segment, column, live, 0, &entries))
		return false;
	check_summary(index, segment, column, &entries);
	gbm_fingerprint_add_column(column, &entries, fingerprints);
	return true;
}

bool
gbm_verify_segment(Relation index, GbmKeyType *types, const GbmSegment *segment,
                   GbmVerifiedRows *rows)
{
	GbmLiveRows live;

	rows->count = gbm_segment_live_rows(segment);
	rows->tids = palloc(rows->count * sizeof(GbmTid));
	rows->fingerprints = palloc0(rows->count * sizeof(uint64));

	bool found = check_blob(index, &segment->row_map, gbm_segment_row_map_info(segment)) &&
	             (segment->ndead == 0 ||
	              check_blob(index, &segment->dead, gbm_segment_dead_info(segment))) &&
	             gbm_live_rows_read(index, segment, &live) &&
	             gbm_live_tids_read(index, segment, &live, rows->tids);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap column", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int column = 0; found && column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		found = check_column(index, &types[column], segment, column, &live, rows->fingerprints);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	return found;
}
