/*
 * column.c
 *	  Decodes part of a column into fingerprints.  It shares no code with the decoder of merges.
 */
#include "postgres.h"

#include "access/verify/column.h"
#include "access/verify/fingerprint.h"
#include "engine/engine.h"
#include "port/pg_bitutils.h"
#include "segment/column/dictionary.h"
#include "storage/page.h"
#include "utils/memutils.h"

typedef enum RowState
{
	ROW_EMPTY = 0,
	ROW_NULL,
	ROW_CODED
} RowState;

typedef struct CodeHash
{
	uint64 code_plus_one; /* 0 in an unused entry */
	uint64 hash;
} CodeHash;

typedef struct Decoder
{
	GbmColumnCheck *check;
	const GbmSegmentColumn *stored;
	uint32 first_position;
	uint32 nrows;
	uint64 *fingerprints;
	uint8 *states; /* RowState */
	uint64 *codes; /* of a sliced column */

	/* A dictionary need not fit in memory, so values are looked up, and their hashes cached. */
	uint32 nhashes;
	CodeHash *hashes;
	MemoryContext lookup_context;
} Decoder;

StaticAssertDecl(GBM_VERIFY_COLUMN_BYTES_PER_ROW ==
                     sizeof(uint8) + sizeof(uint64) + sizeof(CodeHash),
                 "a state, a code and a cached hash");

static _Noreturn void
report_row(const Decoder *decoder, const char *fault)
{
	gbm_corrupted(decoder->check->index, "In column %d, a row %s.", decoder->check->column + 1,
	              fault);
}

static bool
hash_key(const Decoder *decoder, uint64 code, uint64 *hash)
{
	const GbmSegmentColumn *stored = decoder->stored;
	uint64 key = stored->min_key + code;

	if (stored->dictionary.nbytes > 0 && !gbm_blob_read(decoder->check->index, &stored->dictionary,
	                                                    code * sizeof(key), sizeof(key), &key))
		return false;
	if (key < stored->min_key || key > stored->max_key)
		report_row(decoder, "has a key outside the directory's bounds");
	*hash = gbm_fingerprint_key(decoder->check->column, key);
	return true;
}

static bool
hash_image(const Decoder *decoder, uint64 code, uint64 *hash)
{
	const GbmColumnCheck *check = decoder->check;
	MemoryContext caller = MemoryContextSwitchTo(decoder->lookup_context);
	Datum value;
	bool found = gbm_dictionary_values(check->index, check->type, decoder->stored, code, 1, &value);

	if (found)
		*hash = gbm_fingerprint_value(check->column, check->type, value);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(decoder->lookup_context);
	return found;
}

static bool
add_code(const Decoder *decoder, uint32 row, uint64 code)
{
	CodeHash *cached = &decoder->hashes[code % decoder->nhashes];

	if (code >= decoder->stored->ncodes)
		report_row(decoder, "has a code that stands for no value");
	if (cached->code_plus_one != code + 1)
	{
		if (code == gbm_column_value_count(decoder->stored))
			cached->hash = gbm_fingerprint_null(decoder->check->column, GBM_MARK_NULL_ELEMENT);
		else if (gbm_key_is_fixed(decoder->check->type) ? !hash_key(decoder, code, &cached->hash)
		                                                : !hash_image(decoder, code, &cached->hash))
			return false;
		cached->code_plus_one = code + 1;
	}
	decoder->fingerprints[row] += cached->hash;
	decoder->check->nentries++;
	return true;
}

/* The bitmap of NULLs comes first. */
static bool
visit_row(const Decoder *decoder, uint32 bitmap, uint32 row)
{
	RowState before = decoder->states[row];

	decoder->states[row] = bitmap == GBM_NULL_BITMAP ? ROW_NULL : ROW_CODED;
	if (bitmap == GBM_NULL_BITMAP)
		return true;
	if (before == ROW_NULL)
		report_row(decoder, "is NULL and has a value");
	if (before == ROW_CODED && decoder->stored->encoding == GBM_ENCODING_EQUALITY)
		report_row(decoder, "has two values");
	if (decoder->stored->encoding != GBM_ENCODING_SLICED)
		return add_code(decoder, row, bitmap - GBM_FIRST_CODE_BITMAP);
	decoder->codes[row] |= UINT64CONST(1) << (bitmap - GBM_FIRST_CODE_BITMAP);
	return true;
}

static bool
visit_group(void *argument, uint32 bitmap, uint32 group, uint32 bits)
{
	const Decoder *decoder = argument;
	uint32 first_row = group * GBM_GROUP_BITS - decoder->first_position;

	for (; bits != 0; bits &= bits - 1)
		if (!visit_row(decoder, bitmap, first_row + pg_rightmost_one_pos32(bits)))
			return false;
	return true;
}

static bool
finish_rows(const Decoder *decoder)
{
	GbmEncoding encoding = decoder->stored->encoding;
	uint64 null_hash = gbm_fingerprint_null(decoder->check->column, GBM_MARK_NULL_ROW);

	for (uint32 row = 0; row < decoder->nrows; row++)
	{
		if (decoder->states[row] == ROW_NULL)
		{
			decoder->fingerprints[row] += null_hash;
			decoder->check->nnulls++;
			decoder->check->nentries++;
		}
		else if (encoding == GBM_ENCODING_EQUALITY && decoder->states[row] == ROW_EMPTY)
			report_row(decoder, "is not NULL and has no value");
		else if (encoding == GBM_ENCODING_SLICED && !add_code(decoder, row, decoder->codes[row]))
			return false;
	}
	return true;
}

bool
gbm_verify_column_range(GbmColumnCheck *check, GbmGroupRange range, uint64 *fingerprints)
{
	const GbmSegmentColumn *stored = &check->segment->columns[check->column];
	uint32 first_position = range.first * GBM_GROUP_BITS;
	uint32 nrows = Min(range.end * GBM_GROUP_BITS, check->segment->nrows) - first_position;
	uint32 nhashes = Max(Min(stored->ncodes, nrows), 1);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap column", ALLOCSET_DEFAULT_SIZES);
	Decoder decoder = {
		.check = check,
		.stored = stored,
		.first_position = first_position,
		.nrows = nrows,
		.fingerprints = fingerprints,
		.states = MemoryContextAllocZero(context, nrows),
		.codes = MemoryContextAllocZero(context, nrows * sizeof(uint64)),
		.nhashes = nhashes,
		.hashes = MemoryContextAllocZero(context, nhashes * sizeof(CodeHash)),
		.lookup_context = AllocSetContextCreate(context, "gpubitmap value", ALLOCSET_DEFAULT_SIZES),
	};
	bool found = gbm_walk_bitmaps(check->index, &stored->bitmaps,
	                              gbm_column_bitmap_count(stored->encoding, stored->ncodes), range,
	                              visit_group, &decoder) &&
	             finish_rows(&decoder);

	MemoryContextDelete(context);
	return found;
}
