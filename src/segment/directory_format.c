/*
 * directory_format.c
 *	  Encodes, decodes and checks the directory.
 *
 * A segment is a StoredSegment, a StoredColumn for each column, a StoredScaling for each numeric
 * column, the extents of its bundle, and those of its dead bitmap.  The bundle holds the row map,
 * and then each column's strays, dictionary and bitmap set.
 *
 * A segment of format 1 is one without a StoredScaling, so a directory may hold both kinds.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "segment/directory_format.h"
#include "storage/meta.h"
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
	uint32 flags;
} StoredSegment;

/* The flags are this bit, plus the number of scalings shifted left. */
#define FROM_BUILD 1u
#define SCALINGS_SHIFT 1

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

typedef struct StoredScaling
{
	int64 min_integer;
	int64 max_integer;
	uint32 image_bytes;
	uint32 stray_bytes;
	uint16 nstrays;
	uint8 column; /* ascending */
	uint8 state;
	uint8 scale;
	uint8 tag_bits;
	uint8 min_display;
	uint8 max_display;
} StoredScaling;

StaticAssertDecl(sizeof(StoredSegment) == 72 && sizeof(StoredColumn) == 48 &&
                     sizeof(StoredScaling) == 32 && sizeof(GbmExtent) == 8,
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

static void
encode_scaling(StringInfo bytes, const GbmSegmentColumn *column, int number)
{
	const GbmScaling *scaling = &column->scaling;
	StoredScaling stored = {
		.min_integer = scaling->min_integer,
		.max_integer = scaling->max_integer,
		.image_bytes = scaling->image_bytes,
		.stray_bytes = column->strays.nbytes,
		.nstrays = scaling->nstrays,
		.column = number,
		.state = scaling->state,
		.scale = scaling->scale,
		.tag_bits = scaling->tag_bits,
		.min_display = scaling->min_display,
		.max_display = scaling->max_display,
	};

	if (scaling->state != GBM_SCALING_UNTRIED)
		append(bytes, &stored, sizeof(stored));
}

static uint32
count_scalings(const GbmSegment *segment, int ncolumns)
{
	uint32 count = 0;

	for (int column = 0; column < ncolumns; column++)
		count += segment->columns[column].scaling.state != GBM_SCALING_UNTRIED;
	return count;
}

uint32
gbm_directory_version_needed(const GbmSegment *segment, int ncolumns)
{
	return count_scalings(segment, ncolumns) > 0 ? GBM_FORMAT_VERSION : GBM_OLDEST_FORMAT_VERSION;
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
		.flags = (segment->from_build ? FROM_BUILD : 0) | count_scalings(segment, ncolumns)
	                                                          << SCALINGS_SHIFT,
	};

	append(bytes, &stored, sizeof(stored));
	for (int column = 0; column < ncolumns; column++)
		encode_column(bytes, &segment->columns[column]);
	for (int column = 0; column < ncolumns; column++)
		encode_scaling(bytes, &segment->columns[column], column);
	append(bytes, bundle->extents, bundle->nextents * sizeof(GbmExtent));
	append(bytes, dead->extents, dead->nextents * sizeof(GbmExtent));
}

static uint64
stored_bytes(const StoredSegment *stored, int ncolumns)
{
	return sizeof(StoredSegment) + ncolumns * sizeof(StoredColumn) +
	       (uint64) (stored->flags >> SCALINGS_SHIFT) * sizeof(StoredScaling) +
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

static bool
scaling_is_sound(const GbmScaling *scaling)
{
	int64 limit = gbm_powers_of_ten[GBM_DECIMAL_DIGITS];

	return scaling->scale <= GBM_DECIMAL_DIGITS && scaling->tag_bits <= GBM_MAX_TAG_BITS &&
	       scaling->min_display <= scaling->max_display &&
	       scaling->max_display <= GBM_DECIMAL_MAX_DISPLAY &&
	       scaling->max_display - scaling->min_display < 1 << scaling->tag_bits &&
	       -limit < scaling->min_integer && scaling->min_integer <= scaling->max_integer &&
	       scaling->max_integer < limit && gbm_scaling_fits(scaling) &&
	       scaling->nstrays <= GBM_MAX_STRAYS;
}

static bool
scaled_column_is_sound(const GbmSegmentColumn *column)
{
	const GbmScaling *scaling = &column->scaling;

	if (!scaling_is_sound(scaling) || column->encoding == GBM_ENCODING_ELEMENTS ||
	    scaling->image_bytes > column->nentries * GBM_DECIMAL_IMAGE_BYTES ||
	    scaling->nstrays > column->ndistinct)
		return false;
	if (scaling->nstrays > 0 ? column->strays.nbytes <= gbm_strays_images_offset(scaling)
	                         : column->strays.nbytes > 0)
		return false;
	if (column->dictionary.nbytes > 0 &&
	    column->dictionary.nbytes / sizeof(uint64) < column->ncodes)
		return false;
	return column->ncodes == 0 ||
	       (column->min_key >= gbm_scaled_first_key(scaling) - scaling->nstrays &&
	        column->max_key <= gbm_scaled_last_key(scaling) + scaling->nstrays);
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

/* The stored scaling is NULL for a column that has none.  False if it cannot be right. */
static bool
decode_scaled_column(const StoredColumn *stored_column, const StoredScaling *stored,
                     GbmBundle *bundle, GbmSegmentColumn *column)
{
	column->strays = next_blob(bundle, stored ? stored->stray_bytes : 0);
	decode_column(stored_column, bundle, column);
	if (!stored || stored->state != GBM_SCALING_USED)
	{
		column->scaling =
			(GbmScaling){.state = stored ? GBM_SCALING_DECLINED : GBM_SCALING_UNTRIED};
		return !stored || (stored->state == GBM_SCALING_DECLINED && stored->stray_bytes == 0);
	}
	column->scaling = (GbmScaling){
		.state = GBM_SCALING_USED,
		.scale = stored->scale,
		.tag_bits = stored->tag_bits,
		.min_display = stored->min_display,
		.max_display = stored->max_display,
		.min_integer = stored->min_integer,
		.max_integer = stored->max_integer,
		.nstrays = stored->nstrays,
		.image_bytes = stored->image_bytes,
	};
	return scaled_column_is_sound(column);
}

static const char *
decode_segment(const StoredSegment *stored, int ncolumns, BlockNumber end_block,
               GbmBundle bundles[2], GbmSegment *segment)
{
	const StoredColumn *columns = (const StoredColumn *) (stored + 1);
	const StoredScaling *next_scaling = (const StoredScaling *) (columns + ncolumns);
	const StoredScaling *end_scaling = next_scaling + (stored->flags >> SCALINGS_SHIFT);
	const GbmExtent *extents = (const GbmExtent *) end_scaling;

	if (!segment_is_sound(stored))
		return "The directory describes an impossible segment.";

	bundles[0] = (GbmBundle){stored->id, 0, stored->nextents, extents};
	bundles[1] = (GbmBundle){stored->dead_id, 0, stored->dead_nextents, extents + stored->nextents};
	segment->nrows = stored->nrows;
	segment->ndead = stored->ndead;
	segment->first_block = stored->first_block;
	segment->last_block = stored->last_block;
	segment->max_offset = stored->max_offset;
	segment->from_build = (stored->flags & FROM_BUILD) != 0;
	segment->row_map = next_blob(&bundles[0], stored->row_map_bytes);
	segment->dead = next_blob(&bundles[1], stored->dead_bytes);
	for (int column = 0; column < ncolumns; column++)
	{
		const StoredScaling *scaling =
			next_scaling < end_scaling && next_scaling->column == column ? next_scaling++ : NULL;

		if (!column_is_sound(&columns[column], stored->nrows) ||
		    !decode_scaled_column(&columns[column], scaling, &bundles[0],
		                          &segment->columns[column]))
			return "The directory describes an impossible column.";
	}
	if (next_scaling != end_scaling)
		return "The directory gives a scale to a column that does not exist.";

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
