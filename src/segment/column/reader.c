/*
 * reader.c
 *	  Decodes a column in one pass over its bitmaps and one over its dictionary.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "segment/column/dictionary.h"
#include "segment/column/reader.h"
#include "segment/column/scaled_values.h"
#include "storage/page.h"

/* In place of a code while no equality bitmap has claimed the row. */
#define NO_CODE GBM_NULL_CODE

#define LANES_PER_GROUP 4
#define LOW_BITS UINT64CONST(0x0101010101010101)

typedef struct Reader
{
	Relation index;
	const GbmKeyType *type;
	const GbmSegmentColumn *column;
	const GbmLiveRows *live;
	GbmEntries *entries;
	uint32 first_entry;
	uint32 first_row;

	/*
	 * For slices only: a byte for each position, which gathers eight slices before they go into the
	 * slots.  Byte i of lanes[LANES_PER_GROUP * g + j] is position 8 j + i of group g.
	 */
	uint64 *lanes;
} Reader;

/* The codes of the rows that are read. */
typedef struct UsedCodes
{
	uint64 *bits;
	uint32 count;
} UsedCodes;

void
gbm_column_add_size(const GbmKeyType *type, const GbmSegment *segment, int column,
                    GbmColumnSize *size)
{
	const GbmSegmentColumn *described = &segment->columns[column];
	uint32 nentries = type->is_array ? described->nentries : gbm_segment_live_rows(segment);

	size->nentries += nentries;
	if (gbm_column_is_scaled(described))
	{
		size->nimages += nentries;
		size->image_bytes += described->scaling.image_bytes + described->strays.nbytes;
	}
	else if (!gbm_key_is_fixed(type) && described->dictionary.nbytes > 0)
	{
		size->nimages += Min(nentries, described->ndistinct);
		size->image_bytes += described->dictionary.nbytes - gbm_dictionary_images_offset(described);
	}
}

static void
add_element(const Reader *reader, uint32 bitmap, uint32 row)
{
	GbmEntries *entries = reader->entries;
	uint32 entry = entries->count++;

	if (entry - reader->first_entry >= reader->column->nentries)
		gbm_corrupted(reader->index, "An array column has more elements than the directory says.");
	entries->rows[entry] = reader->first_row + row;
	entries->slots[entry] = bitmap - GBM_FIRST_CODE_BITMAP;
	entries->marks[entry] = bitmap == GBM_NULL_BITMAP          ? GBM_MARK_NULL_ROW
	                        : bitmap == reader->column->ncodes ? GBM_MARK_NULL_ELEMENT
	                                                           : GBM_MARK_VALUE;
}

static inline void
visit_row(const Reader *reader, uint32 bitmap, uint32 row)
{
	uint32 entry = reader->first_entry + row;
	uint64 *slots = reader->entries->slots;

	if (reader->column->encoding == GBM_ENCODING_ELEMENTS)
		add_element(reader, bitmap, row);
	else if (bitmap == GBM_NULL_BITMAP)
		reader->entries->marks[entry] = GBM_MARK_NULL_ROW;
	else if (slots[entry] == NO_CODE)
		slots[entry] = bitmap - GBM_FIRST_CODE_BITMAP;
	else
		gbm_corrupted(reader->index, "A row has two values in one column.");
}

/* Moves bit i of a byte to the lowest bit of byte i. */
static inline uint64
spread_bits(uint8 bits)
{
	return ((((bits * LOW_BITS) & UINT64CONST(0x8040201008040201)) + 0x7F * LOW_BITS) >> 7) &
	       LOW_BITS;
}

static inline void
gather_slice(const Reader *reader, uint32 slice, uint32 group, uint32 literal)
{
	uint64 *lanes = reader->lanes + LANES_PER_GROUP * group;

#pragma GCC unroll 4
	for (int j = 0; j < LANES_PER_GROUP; j++)
		lanes[j] |= spread_bits(literal >> (8 * j)) << (slice % 8);
}

static inline uint64
lane_byte(const uint64 *lanes, uint32 bit)
{
	return (lanes[bit / 8] >> (8 * (bit % 8))) & 0xFF;
}

/* Adds the gathered slices to the live rows' codes, from this bit up, and clears the lanes. */
static void
empty_lanes(const Reader *reader, uint32 first_slice)
{
	uint64 *slot = reader->entries->slots + reader->first_entry;

	for (uint32 group = 0; group < reader->live->ngroups; group++)
	{
		uint64 *lanes = reader->lanes + LANES_PER_GROUP * group;
		uint32 live = reader->live->groups[group];

		if (live == GBM_LITERAL_MASK)
		{
#pragma GCC unroll 31
			for (uint32 bit = 0; bit < GBM_GROUP_BITS; bit++)
				*slot++ |= lane_byte(lanes, bit) << first_slice;
		}
		else
			for (; live != 0; live &= live - 1)
				*slot++ |= lane_byte(lanes, pg_rightmost_one_pos32(live)) << first_slice;
		memset(lanes, 0, LANES_PER_GROUP * sizeof(uint64));
	}
}

static inline void
visit_group(const Reader *reader, uint32 bitmap, uint32 group, uint32 literal)
{
	if (reader->lanes && bitmap != GBM_NULL_BITMAP)
	{
		gather_slice(reader, bitmap - GBM_FIRST_CODE_BITMAP, group, literal);
		return;
	}

	uint32 live = reader->live->groups[group];
	uint32 before = reader->live->before[group];

	for (uint32 bits = literal & live; bits != 0; bits &= bits - 1)
	{
		int bit = pg_rightmost_one_pos32(bits);

		visit_row(reader, bitmap,
		          before +
		              (live == GBM_LITERAL_MASK ? bit : pg_popcount32(live & ((1u << bit) - 1))));
	}
}

static bool
read_bitmap(const Reader *reader, GbmBlobCursor *words, uint32 bitmap, uint32 nwords)
{
	uint32 group = 0;

	for (uint32 i = 0; i < nwords; i++)
	{
		uint32 word;

		if (!gbm_blob_cursor_read(words, &word, sizeof(word)))
			return false;

		bool fill = word & GBM_FILL_FLAG;
		uint32 ngroups = fill ? word & GBM_FILL_COUNT_MASK : 1;

		if (ngroups > reader->live->ngroups - group)
			gbm_corrupted(reader->index, "A bitmap is longer than its segment.");
		if (!fill || (word & GBM_FILL_ONES))
			for (uint32 j = 0; j < ngroups; j++)
				visit_group(reader, bitmap, group + j, fill ? GBM_LITERAL_MASK : word);
		group += ngroups;
	}
	return true;
}

/* Leaves codes in the slots. */
static bool
read_bitmaps(const Reader *reader)
{
	const GbmSegmentColumn *column = reader->column;
	uint32 nbitmaps = gbm_column_bitmap_count(column->encoding, column->ncodes);
	GbmBlobCursor words;
	GbmBlobCursor starts;
	uint32 start = 0;

	/* The table's first entry is always 0. */
	gbm_blob_cursor_open(&words, reader->index, &column->bitmaps, 0);
	gbm_blob_cursor_open(&starts, reader->index, &column->bitmaps,
	                     column->bitmaps.nbytes - nbitmaps * sizeof(uint32));
	for (uint32 bitmap = 0; bitmap < nbitmaps; bitmap++)
	{
		uint32 end;

		CHECK_FOR_INTERRUPTS();
		if (!gbm_blob_cursor_read(&starts, &end, sizeof(end)))
			return false;
		if (end < start)
			gbm_corrupted(reader->index, "A bitmap ends before it starts.");
		if (!read_bitmap(reader, &words, bitmap, end - start))
			return false;
		start = end;

		/* Slice i is bitmap i + 1. */
		if (reader->lanes && bitmap != GBM_NULL_BITMAP &&
		    (bitmap % 8 == 0 || bitmap == nbitmaps - 1))
			empty_lanes(reader, (bitmap - GBM_FIRST_CODE_BITMAP) / 8 * 8);
	}
	return true;
}

/* What a plain column's slot holds until a bitmap gives its row a code. */
static uint64
unset_slot(const GbmSegmentColumn *column)
{
	return column->encoding == GBM_ENCODING_SLICED ? 0 : NO_CODE;
}

static void
check_codes(const Reader *reader)
{
	const GbmEntries *entries = reader->entries;
	uint64 nvalues = gbm_column_value_count(reader->column);
	uint64 unset = unset_slot(reader->column);

	for (uint32 i = reader->first_entry; i < entries->count; i++)
	{
		if (entries->marks[i] == GBM_MARK_VALUE ? entries->slots[i] >= nvalues
		                                        : !entries->rows && entries->slots[i] != unset)
			gbm_corrupted(reader->index, "A row is neither NULL nor has a value, or is both.");
	}
}

static inline bool
is_used(const UsedCodes *used, uint32 code)
{
	return (used->bits[code / 64] >> (code % 64)) & 1;
}

/* A dictionary may be far larger than the rows that are read need, and than memory. */
static UsedCodes
find_used_codes(const Reader *reader)
{
	const GbmEntries *entries = reader->entries;
	uint32 nwords = reader->column->ndistinct / 64 + 1;
	UsedCodes used = {palloc0(nwords * sizeof(uint64)), 0};

	for (uint32 i = reader->first_entry; i < entries->count; i++)
		if (entries->marks[i] == GBM_MARK_VALUE)
			used.bits[entries->slots[i] / 64] |= UINT64CONST(1) << (entries->slots[i] % 64);
	used.count = pg_popcount((const char *) used.bits, (int) (nwords * sizeof(uint64)));
	return used;
}

/* Replaces each code by its rank among the used ones. */
static void
close_gaps(const Reader *reader, const UsedCodes *used)
{
	GbmEntries *entries = reader->entries;
	uint32 nwords = reader->column->ndistinct / 64 + 1;
	uint32 *before = palloc(nwords * sizeof(uint32));

	before[0] = 0;
	for (uint32 i = 1; i < nwords; i++)
		before[i] = before[i - 1] + pg_popcount64(used->bits[i - 1]);
	for (uint32 i = reader->first_entry; i < entries->count; i++)
	{
		uint64 code = entries->slots[i];

		if (entries->marks[i] == GBM_MARK_VALUE)
			entries->slots[i] =
				before[code / 64] +
				pg_popcount64(used->bits[code / 64] & ((UINT64CONST(1) << (code % 64)) - 1));
	}
	pfree(before);
}

static bool
look_up_keys(const Reader *reader, const UsedCodes *used)
{
	GbmEntries *entries = reader->entries;
	uint64 *keys = palloc(used->count * sizeof(uint64));
	GbmBlobCursor cursor;

	gbm_blob_cursor_open(&cursor, reader->index, &reader->column->dictionary, 0);
	for (uint32 code = 0, nkeys = 0; nkeys < used->count; nkeys += is_used(used, code++))
		if (!gbm_blob_cursor_read(&cursor, &keys[nkeys], sizeof(uint64)))
			return false;
	for (uint32 i = reader->first_entry; i < entries->count; i++)
		if (entries->marks[i] == GBM_MARK_VALUE)
			entries->slots[i] = keys[entries->slots[i]];
	pfree(keys);
	return true;
}

static bool
copy_images(const Reader *reader, const UsedCodes *used)
{
	const GbmSegmentColumn *column = reader->column;
	uint64 offset = gbm_dictionary_images_offset(column);
	GbmBlobCursor starts;
	GbmBlobCursor bytes;
	uint32 start = 0;

	gbm_blob_cursor_open(&starts, reader->index, &column->dictionary, sizeof(start));
	gbm_blob_cursor_open(&bytes, reader->index, &column->dictionary, offset);
	for (uint32 code = 0; code < column->ndistinct; code++)
	{
		uint8 *destination = NULL;
		uint32 end;

		if (!gbm_blob_cursor_read(&starts, &end, sizeof(end)))
			return false;

		uint32 nbytes = gbm_dictionary_image_bytes(reader->index, reader->type, start, end);

		if (offset + end > column->dictionary.nbytes)
			gbm_corrupted(reader->index, "A value lies outside its dictionary.");
		if (is_used(used, code))
			destination = gbm_entries_add_image(reader->entries, nbytes);
		if (!gbm_blob_cursor_copy(&bytes, destination, nbytes))
			return false;
		start = end;
	}
	return true;
}

static bool
look_up_images(const Reader *reader, const UsedCodes *used)
{
	GbmEntries *entries = reader->entries;
	uint32 first_image = entries->nimages;

	for (uint32 i = reader->first_entry; i < entries->count; i++)
		entries->slots[i] =
			entries->marks[i] == GBM_MARK_VALUE ? first_image + entries->slots[i] : GBM_NULL_CODE;
	return copy_images(reader, used);
}

/* Leaves keys in the slots, or the numbers of images. */
static bool
look_up_codes(const Reader *reader)
{
	const GbmSegmentColumn *column = reader->column;
	GbmEntries *entries = reader->entries;
	bool has_keys = gbm_column_has_keys(reader->type, column);

	if (has_keys && column->dictionary.nbytes == 0)
	{
		uint64 *slots = entries->slots;
		uint64 min_key = column->min_key;

		for (uint32 i = reader->first_entry, count = entries->count; i < count; i++)
			slots[i] += min_key;
		return true;
	}

	UsedCodes used = find_used_codes(reader);

	if (used.count < column->ndistinct)
		close_gaps(reader, &used);

	bool found = has_keys ? look_up_keys(reader, &used) : look_up_images(reader, &used);

	pfree(used.bits);
	return found;
}

void
gbm_column_check_type(Relation index, const GbmKeyType *type, const GbmSegmentColumn *stored,
                      int column)
{
	if (type->is_array != (stored->encoding == GBM_ENCODING_ELEMENTS) ||
	    (stored->scaling.state != GBM_SCALING_UNTRIED && !type->is_scalable) ||
	    (!gbm_column_has_keys(type, stored) && gbm_column_value_count(stored) != stored->ndistinct))
		gbm_corrupted(index, "Column %d is stored in a way that does not suit its type.",
		              column + 1);
}

/* Appends the entries, with codes in their slots. */
static bool
read_codes(Reader *reader)
{
	GbmEntries *entries = reader->entries;

	if (!reader->type->is_array)
	{
		uint32 nrows = reader->live->count;
		uint64 unset = unset_slot(reader->column);
		uint64 *slots = entries->slots + entries->count;

		memset(entries->marks + entries->count, GBM_MARK_VALUE, nrows);
		for (uint32 row = 0; row < nrows; row++)
			slots[row] = unset;
		entries->count += nrows;
	}

	if (reader->column->encoding == GBM_ENCODING_SLICED)
		reader->lanes = palloc0(LANES_PER_GROUP * reader->live->ngroups * sizeof(uint64));

	bool found = read_bitmaps(reader);

	if (reader->lanes)
		pfree(reader->lanes);
	if (found)
		check_codes(reader);
	return found;
}

bool
gbm_column_read(Relation index, const GbmKeyType *type, const GbmSegment *segment, int column,
                const GbmLiveRows *live, uint32 first_row, GbmEntries *entries)
{
	const GbmSegmentColumn *described = &segment->columns[column];
	Reader reader = {index, type, described, live, entries, entries->count, first_row, NULL};

	gbm_column_check_type(index, type, described, column);
	return read_codes(&reader) && look_up_codes(&reader) &&
	       (!gbm_column_is_scaled(described) ||
	        gbm_scaled_images(index, described, entries, reader.first_entry));
}

bool
gbm_column_measure(Relation index, const GbmKeyType *type, const GbmSegment *segment, int column,
                   const GbmLiveRows *live, uint64 *image_bytes)
{
	const GbmSegmentColumn *described = &segment->columns[column];
	GbmEntries entries = {.context = CurrentMemoryContext};
	Reader reader = {index, type, described, live, &entries, 0, 0, NULL};
	GbmBlobCursor ends;

	Assert(!type->is_array);
	gbm_column_check_type(index, type, described, column);
	gbm_entries_prepare(&entries, type, (GbmColumnSize){.nentries = live->count});
	if (!read_codes(&reader))
		return false;

	UsedCodes used = find_used_codes(&reader);

	*image_bytes = 0;
	gbm_blob_cursor_open(&ends, index, &described->dictionary, sizeof(uint32));
	for (uint32 code = 0, start = 0, end; code < described->ndistinct; code++, start = end)
	{
		if (!gbm_blob_cursor_read(&ends, &end, sizeof(end)))
			return false;
		if (is_used(&used, code))
			*image_bytes += gbm_dictionary_image_bytes(index, type, start, end);
	}
	return true;
}
