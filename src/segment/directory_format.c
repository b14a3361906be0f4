/*
 * directory_format.c
 *	  Encodes, decodes and checks the directory.
 *
 * A segment is a StoredSegment, a StoredColumn for each column, the extents of its bundle, and
 * those of its dead bitmap.  The bundle holds the row map, then each dictionary and bitmap set.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "segment/directory_format.h"
#include "storage/page.h"

typedef struct StoredSegment
{
	GbmBlobId id;
	GbmBlobId dead_id;
	uint32 nextents;
	uint32 dead_nextents;
	uint32 row_map_bytes;
	uint32 dead_bytes;
	uint32 nrows;
	uint32 ndead;
	BlockNumber first_block;
	BlockNumber last_block;
	uint32 max_offset;
	uint32 from_build;
} StoredSegment;

typedef struct StoredColumn
{
	uint64 ncodes;
	uint64 min_key;
	uint64 max_key;
	uint32 dictionary_bytes;
	uint32 bitmap_bytes;
	uint32 encoding;
	uint32 nnulls;
	uint32 ndistinct;
	uint32 nentries;
} StoredColumn;

StaticAssertDecl(sizeof(StoredSegment) == 72 && sizeof(StoredColumn) == 48 &&
                     sizeof(GbmExtent) == 8,
                 "the directory's layout belongs to the format version");

static void
append(StringInfo bytes, const void *data, size_t nbytes)
{
	if (nbytes == 0)
		return;
	enlargeStringInfo(bytes, (int) nbytes);
	memcpy(bytes->data + bytes->len, data, nbytes);
	bytes->len += (int) nbytes;
}

static void
encode_column(StringInfo bytes, const GbmSegmentColumn *column)
{
	StoredColumn stored = {
		.ncodes = column->ncodes,
		.min_key = column->min_key,
		.max_key = column->max_key,
		.dictionary_bytes = column->dictionary.nbytes,
		.bitmap_bytes = column->bitmaps.nbytes,
		.encoding = column->encoding,
		.nnulls = column->nnulls,
		.ndistinct = column->ndistinct,
		.nentries = column->nentries,
	};

	append(bytes, &stored, sizeof(stored));
}

void
gbm_directory_encode(StringInfo bytes, const GbmSegment *segment, int ncolumns)
{
	static const GbmBundle absent;
	const GbmBundle *bundle = segment->row_map.bundle;
	const GbmBundle *dead = segment->ndead > 0 ? segment->dead.bundle : &absent;
	StoredSegment stored = {
		.id = bundle->id,
		.dead_id = dead->id,
		.nextents = bundle->nextents,
		.dead_nextents = dead->nextents,
		.row_map_bytes = segment->row_map.nbytes,
		.dead_bytes = dead->nbytes,
		.nrows = segment->nrows,
		.ndead = segment->ndead,
		.first_block = segment->first_block,
		.last_block = segment->last_block,
		.max_offset = segment->max_offset,
		.from_build = segment->from_build,
	};

	append(bytes, &stored, sizeof(stored));
	for (int column = 0; column < ncolumns; column++)
		encode_column(bytes, &segment->columns[column]);
	append(bytes, bundle->extents, bundle->nextents * sizeof(GbmExtent));
	append(bytes, dead->extents, dead->nextents * sizeof(GbmExtent));
}

static uint64
stored_bytes(const StoredSegment *stored, int ncolumns)
{
	return sizeof(StoredSegment) + ncolumns * sizeof(StoredColumn) +
	       ((uint64) stored->nextents + stored->dead_nextents) * sizeof(GbmExtent);
}

static bool
extents_are_sound(const GbmBundle *bundle, BlockNumber end_block)
{
	uint64 end_page = gbm_pages_for(bundle->nbytes);

	for (uint32 i = bundle->nextents; i > 0; i--)
	{
		GbmExtent extent = bundle->extents[i - 1];

		if (extent.first_page >= end_page || extent.first_block == 0 ||
		    extent.first_block + (end_page - extent.first_page) > end_block)
			return false;
		end_page = extent.first_page;
	}
	return end_page == 0;
}

static bool
segment_is_sound(const StoredSegment *stored)
{
	return stored->nrows > 0 && stored->nrows <= GBM_MAX_SEGMENT_ROWS &&
	       stored->ndead < stored->nrows && (stored->ndead > 0) == (stored->dead_bytes > 0) &&
	       stored->first_block <= stored->last_block && stored->last_block <= MaxBlockNumber &&
	       stored->max_offset > 0 && stored->max_offset <= GBM_MAX_OFFSET &&
	       stored->row_map_bytes >= sizeof(GbmRowMapHeader) + 2 * sizeof(GbmRowMapBlock);
}

static bool
column_is_sound(const StoredColumn *stored, uint32 nrows)
{
	bool elements = stored->encoding == GBM_ENCODING_ELEMENTS;
	uint64 nvalues = stored->ncodes - elements;

	if (stored->encoding < GBM_ENCODING_EQUALITY || stored->encoding > GBM_ENCODING_ELEMENTS ||
	    stored->ncodes < elements || stored->ncodes == GBM_NULL_CODE ||
	    (stored->encoding != GBM_ENCODING_SLICED && stored->ncodes > GBM_MAX_EQUALITY_CODES))
		return false;
	if (stored->nnulls > nrows || stored->nentries > GBM_MAX_SEGMENT_ROWS ||
	    (!elements && stored->nentries != nrows) || stored->ndistinct > stored->nentries ||
	    stored->min_key > stored->max_key)
		return false;
	if (stored->bitmap_bytes % sizeof(uint32) != 0 ||
	    stored->bitmap_bytes / sizeof(uint32) <=
	        gbm_column_bitmap_count(stored->encoding, stored->ncodes))
		return false;
	if (stored->dictionary_bytes > 0)
		return nvalues == stored->ndistinct && nvalues < stored->dictionary_bytes / sizeof(uint32);
	return nvalues == 0 || (!elements && nvalues - 1 == stored->max_key - stored->min_key);
}

static GbmBlob
next_blob(GbmBundle *bundle, uint32 nbytes)
{
	GbmBlob blob = {bundle, bundle->nbytes, nbytes};

	bundle->nbytes += nbytes;
	return blob;
}

static void
decode_column(const StoredColumn *stored, GbmBundle *bundle, GbmSegmentColumn *column)
{
	column->encoding = stored->encoding;
	column->ncodes = stored->ncodes;
	column->dictionary = next_blob(bundle, stored->dictionary_bytes);
	column->bitmaps = next_blob(bundle, stored->bitmap_bytes);
	column->nnulls = stored->nnulls;
	column->min_key = stored->min_key;
	column->max_key = stored->max_key;
	column->ndistinct = stored->ndistinct;
	column->nentries = stored->nentries;
}

static const char *
decode_segment(const StoredSegment *stored, int ncolumns, BlockNumber end_block,
               GbmBundle bundles[2], GbmSegment *segment)
{
	const StoredColumn *columns = (const StoredColumn *) (stored + 1);
	const GbmExtent *extents = (const GbmExtent *) (columns + ncolumns);

	if (!segment_is_sound(stored))
		return "The directory describes an impossible segment.";

	bundles[0] = (GbmBundle){stored->id, 0, stored->nextents, extents};
	bundles[1] = (GbmBundle){stored->dead_id, 0, stored->dead_nextents, extents + stored->nextents};
	segment->nrows = stored->nrows;
	segment->ndead = stored->ndead;
	segment->first_block = stored->first_block;
	segment->last_block = stored->last_block;
	segment->max_offset = stored->max_offset;
	segment->from_build = stored->from_build != 0;
	segment->row_map = next_blob(&bundles[0], stored->row_map_bytes);
	segment->dead = next_blob(&bundles[1], stored->dead_bytes);
	for (int column = 0; column < ncolumns; column++)
	{
		if (!column_is_sound(&columns[column], stored->nrows))
			return "The directory describes an impossible column.";
		decode_column(&columns[column], &bundles[0], &segment->columns[column]);
	}

	if (!extents_are_sound(&bundles[0], end_block) || !extents_are_sound(&bundles[1], end_block))
		return "The directory lists impossible pages.";
	return NULL;
}

const char *
gbm_directory_decode(const char *bytes, size_t nbytes, int ncolumns, BlockNumber end_block,
                     GbmSegment **segments, int *nsegments)
{
	size_t count = 0;

	for (uint64 offset = 0; offset != nbytes; count++)
	{
		if (offset + sizeof(StoredSegment) > nbytes)
			return "The directory ends in the middle of a segment.";
		offset += stored_bytes((const StoredSegment *) (bytes + offset), ncolumns);
	}

	size_t each = sizeof(GbmSegment) + 2 * sizeof(GbmBundle) + ncolumns * sizeof(GbmSegmentColumn);
	GbmSegment *decoded = palloc_extended(count * each, MCXT_ALLOC_HUGE);
	GbmBundle *bundles = (GbmBundle *) (decoded + count);
	GbmSegmentColumn *columns = (GbmSegmentColumn *) (bundles + 2 * count);

	*segments = decoded;
	*nsegments = (int) count;
	for (size_t i = 0; i < count; i++)
	{
		const StoredSegment *stored = (const StoredSegment *) bytes;

		decoded[i].columns = columns + i * ncolumns;

		const char *fault =
			decode_segment(stored, ncolumns, end_block, bundles + 2 * i, &decoded[i]);

		if (fault)
			return fault;
		bytes += stored_bytes(stored, ncolumns);
	}
	return NULL;
}
