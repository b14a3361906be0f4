/*
 * coding.c
 *	  Estimates what each way of storing a column would take, and picks one.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "segment/column/coding.h"
#include "segment/options.h"

/* Under "auto", equality bitmaps may take this much even where slices would take less. */
#define EQUALITY_BYTES_PER_ROW 1

/* More bitmaps than this would make wide ranges slow, however small the bitmaps are. */
#define EQUALITY_MAX_VALUES 4096

/*
 * A function of a column is tried on each of its codes, and a grouping has a cell for each.  So a
 * scaled column may have only so many codes for each of its values, and no more than it has rows.
 * With many values, the size of their dictionary matters more.
 */
#define CODES_PER_SCALED_VALUE 8
#define CODES_PER_SCALED_VALUE_IF_MANY 64
#define MANY_VALUES 65536

#define GROUPS_PER_SAMPLE 32
#define MAX_SAMPLES 256

static bool
contains(const uint64 *slots, uint32 count, uint64 slot)
{
	for (uint32 i = 0; i < count; i++)
		if (slots[i] == slot)
			return true;
	return false;
}

/* Each key in a group costs a literal, and a fill too if the group before lacks it. */
static uint32
equality_words_of_group(const uint64 *group)
{
	const uint64 *previous = group - GBM_GROUP_BITS;
	uint32 nkeys = 0;
	uint32 nfills = 0;

	for (uint32 i = 0; i < GBM_GROUP_BITS; i++)
	{
		if (contains(group, i, group[i]))
			continue;
		nkeys++;
		nfills += !contains(previous, GBM_GROUP_BITS, group[i]);
	}
	return nkeys == 1 && nfills == 0 ? 0 : nkeys + nfills;
}

static void
copy_slots(GbmPieces *pieces, int piece, uint32 first, uint32 count, uint64 *slots)
{
	for (uint32 done = 0, part; done < count; done += part)
	{
		GbmStretch stretch = gbm_pieces_peek(pieces, piece, first + done);

		part = Min(stretch.count, count - done);
		memcpy(slots + done, stretch.slots, part * sizeof(uint64));
	}
}

/* The piece has two groups or more. */
static uint64
equality_words(GbmPieces *pieces, int piece)
{
	uint64 ngroups = pieces->each[piece].nentries / GBM_GROUP_BITS;
	uint64 nsamples = Max(Min(ngroups / GROUPS_PER_SAMPLE, MAX_SAMPLES), 1);
	uint64 nwords = 0;

	for (uint64 i = 0; i < nsamples; i++)
	{
		uint64 pair[2 * GBM_GROUP_BITS];

		copy_slots(pieces, piece, i * (ngroups - 1) / nsamples * GBM_GROUP_BITS, lengthof(pair),
		           pair);
		nwords += equality_words_of_group(pair + GBM_GROUP_BITS);
	}
	return nwords * ngroups / nsamples;
}

static bool
equality_fits(GbmPieces *pieces, uint32 ndistinct, uint64 max_bytes)
{
	uint64 nwords = ndistinct;

	for (int piece = 0; piece < pieces->count && nwords * sizeof(uint32) <= max_bytes; piece++)
	{
		if (pieces->each[piece].nentries < 2 * GBM_GROUP_BITS)
			nwords += ndistinct;
		else
			nwords += equality_words(pieces, piece);
	}
	return nwords * sizeof(uint32) <= max_bytes;
}

/* As if no slice compressed. */
static uint64
sliced_bytes(uint64 ncodes, uint32 nrows)
{
	return (uint64) gbm_slice_count(ncodes) * GBM_GROUP_COUNT(nrows) * sizeof(uint32);
}

static GbmEncoding
choose_encoding(GbmPieces *pieces, uint32 ndistinct, uint32 nrows)
{
	uint64 allowance = Max((uint64) nrows * EQUALITY_BYTES_PER_ROW, sliced_bytes(ndistinct, nrows));

	return ndistinct <= EQUALITY_MAX_VALUES && equality_fits(pieces, ndistinct, allowance)
	           ? GBM_ENCODING_EQUALITY
	           : GBM_ENCODING_SLICED;
}

static bool
offsets_are_smaller(GbmEncoding encoding, const GbmSegmentColumn *column, uint32 nrows)
{
	uint64 span = column->max_key - column->min_key;
	uint64 dictionary_bytes = (uint64) column->ndistinct * sizeof(uint64);

	if (span >= PG_INT64_MAX)
		return false;
	if (encoding == GBM_ENCODING_SLICED)
		return sliced_bytes(span + 1, nrows) <=
		       dictionary_bytes + sliced_bytes(column->ndistinct, nrows);

	/* An unused code costs a place in the table of bitmaps, and memory in the encoder. */
	return span < (uint64) nrows + nrows / 2 &&
	       (span + 1 - column->ndistinct) * sizeof(uint32) <= dictionary_bytes;
}

static bool
offsets_are_too_sparse(const GbmSegmentColumn *column, uint32 nrows)
{
	uint64 ndistinct = column->ndistinct;
	uint64 max_codes = ndistinct > MANY_VALUES ? ndistinct * CODES_PER_SCALED_VALUE_IF_MANY
	                                           : Min(ndistinct * CODES_PER_SCALED_VALUE, nrows);

	return gbm_column_is_scaled(column) && column->max_key - column->min_key >= max_codes;
}

GbmCoding
gbm_coding_choose(const GbmKeyType *type, int option, const GbmSegmentColumn *column,
                  GbmPieces *pieces)
{
	if (type->is_array)
		return (GbmCoding){GBM_ENCODING_ELEMENTS, false};

	GbmEncoding encoding = option == GBM_ENCODING_AUTO
	                           ? choose_encoding(pieces, column->ndistinct, column->nentries)
	                           : (GbmEncoding) option;

	return (GbmCoding){encoding, type->kind == GBM_KEY_INTEGER && column->ndistinct > 0 &&
	                                 offsets_are_smaller(encoding, column, column->nentries) &&
	                                 !offsets_are_too_sparse(column, column->nentries)};
}
