/*
 * blob.c
 *	  Feeds stored blobs to the format's checks, a bitmap or a heap block at a time.
 */
#include "postgres.h"

#include "access/verify/blob.h"
#include "engine/check.h"
#include "engine/wah.h"
#include "miscadmin.h"
#include "storage/blob_cursor.h"
#include "storage/page.h"

typedef struct RowMapSource
{
	Relation index;
	const GbmBlob *blob;
	bool found;
	uint16 buffer[GBM_MAX_OFFSET];
} RowMapSource;

/* A bitmap set's words and its table, both read from the start. */
typedef struct SetCursor
{
	GbmBlobCursor words;
	GbmBlobCursor starts;
	uint64 nwords;
	uint32 start; /* of the next bitmap */
} SetCursor;

static void
report_fault(Relation index, const GbmBlob *blob, const char *fault)
{
	if (fault != NULL)
		gbm_corrupted(index, "A blob at block %u breaks its format: %s.",
		              blob->bundle->extents[0].first_block, fault);
}

static const char *
fetch_row_map(void *argument, uint64 offset, size_t nbytes)
{
	RowMapSource *source = argument;

	Assert(nbytes <= sizeof(source->buffer));
	source->found &= gbm_blob_read(source->index, source->blob, offset, nbytes, source->buffer);
	return (const char *) source->buffer;
}

bool
gbm_verify_row_map(Relation index, const GbmSegment *segment)
{
	RowMapSource source = {.index = index, .blob = &segment->row_map, .found = true};
	GbmBlobInfo info = gbm_segment_row_map_info(segment);

	report_fault(index, source.blob, gbm_blob_info_check(&info));

	const char *fault = gbm_row_map_check(&info, fetch_row_map, &source);

	if (source.found)
		report_fault(index, source.blob, fault);
	return source.found;
}

static bool
open_set(SetCursor *cursor, Relation index, const GbmBlob *blob, uint32 nbitmaps)
{
	cursor->nwords = blob->nbytes / sizeof(uint32) - nbitmaps - 1;
	gbm_blob_cursor_open(&cursor->words, index, blob, 0);
	gbm_blob_cursor_open(&cursor->starts, index, blob, cursor->nwords * sizeof(uint32));
	return gbm_blob_cursor_read(&cursor->starts, &cursor->start, sizeof(uint32));
}

/* Gives the next bitmap's length.  The caller then reads or skips its words. */
static bool
next_bitmap(SetCursor *cursor, uint32 *nwords)
{
	uint32 end;

	CHECK_FOR_INTERRUPTS();
	if (!gbm_blob_cursor_read(&cursor->starts, &end, sizeof(end)))
		return false;
	if (end < cursor->start || end > cursor->nwords)
		report_fault(cursor->words.index, cursor->words.blob, "bitmap table is out of order");
	*nwords = end - cursor->start;
	cursor->start = end;
	return true;
}

/* Checks the next bitmap as a set of one, in a buffer that has room for a table after it. */
static bool
verify_bitmap(SetCursor *cursor, uint32 nrows, uint32 *words)
{
	GbmBlobInfo info = {.kind = GBM_BLOB_BITMAPS, .nrows = nrows, .nbitmaps = 1};
	uint32 nwords;

	if (!next_bitmap(cursor, &nwords))
		return false;
	info.nbytes = (nwords + UINT64CONST(2)) * sizeof(uint32);
	report_fault(cursor->words.index, cursor->words.blob, gbm_blob_info_check(&info));
	if (!gbm_blob_cursor_read(&cursor->words, words, nwords * sizeof(uint32)))
		return false;
	words[nwords] = 0;
	words[nwords + 1] = nwords;
	report_fault(cursor->words.index, cursor->words.blob, gbm_blob_check(&info, words));
	return true;
}

bool
gbm_verify_bitmaps(Relation index, const GbmBlob *blob, GbmBlobInfo info)
{
	SetCursor cursor;

	report_fault(index, blob, gbm_blob_info_check(&info));
	if (!open_set(&cursor, index, blob, info.nbitmaps))
		return false;

	uint32 *words = palloc((GBM_GROUP_COUNT(info.nrows) + 2) * sizeof(uint32));
	uint32 first_start = cursor.start;
	bool found = true;

	for (uint32 bitmap = 0; found && bitmap < info.nbitmaps; bitmap++)
		found = verify_bitmap(&cursor, info.nrows, words);
	pfree(words);
	if (found && (first_start != 0 || cursor.start != cursor.nwords))
		report_fault(index, blob, "bitmap table does not span the words");
	return found;
}

static bool
walk_bitmap(SetCursor *cursor, uint32 bitmap, GbmGroupRange range, GbmGroupVisitor visit,
            void *argument)
{
	uint32 nwords;

	if (!next_bitmap(cursor, &nwords))
		return false;
	for (uint32 group = 0; nwords > 0 && group < range.end; nwords--)
	{
		uint32 word;

		if (!gbm_blob_cursor_read(&cursor->words, &word, sizeof(word)))
			return false;

		uint32 end = group + gbm_wah_length(word);
		uint32 bits = gbm_wah_bits(word);

		for (group = Max(group, range.first); bits != 0 && group < Min(end, range.end); group++)
			if (!visit(argument, bitmap, group, bits))
				return false;
		group = end;
	}
	return gbm_blob_cursor_copy(&cursor->words, NULL, nwords * sizeof(uint32));
}

bool
gbm_walk_bitmaps(Relation index, const GbmBlob *blob, uint32 nbitmaps, GbmGroupRange range,
                 GbmGroupVisitor visit, void *argument)
{
	SetCursor cursor;
	bool found = open_set(&cursor, index, blob, nbitmaps);

	for (uint32 bitmap = 0; found && bitmap < nbitmaps; bitmap++)
		found = walk_bitmap(&cursor, bitmap, range, visit, argument);
	return found;
}
