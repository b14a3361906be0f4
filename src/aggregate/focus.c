/*
 * focus.c
 *	  Keeps the pieces of a round, which are the same for all segments and partitions.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/focus.h"

/* Enough to go from 64 bits to single keys.  After that every value counts as itself. */
#define MAX_ROUNDS 18

/* So it does after a round with more percentiles than this, whose pieces would only multiply. */
#define MAX_PERCENTILES 8192

/* While no segment has needed pieces, values beyond this many in all get no number. */
#define MAX_UNFOCUSED_NUMBERS (4 * GBM_FEW_FOCUSED_VALUES)

/* It reaches up to the next piece. */
typedef struct Piece
{
	uint64 first_key;
	bool is_focused;
	bool has_percentile;
} Piece;

struct GbmFocus
{
	MemoryContext context;
	Oid argument_type;
	GbmKeyType type;

	int round;
	bool is_blurred;  /* this round, a value in the focus has stood for others */
	uint64 nnoted;    /* this round's percentiles */
	uint64 nexpected; /* those of the round before */
	uint64 min_key;   /* of the segments so far */
	uint64 max_key;
	uint32 npieces; /* 0 until a segment has had too many values */
	Piece *pieces;
	GbmNumbering numbering;
};

GbmFocus *
gbm_focus_create(Oid argument_type)
{
	GbmFocus *focus = palloc0(sizeof(GbmFocus));

	focus->context = CurrentMemoryContext;
	focus->argument_type = argument_type;
	gbm_focus_reset(focus);
	return focus;
}

void
gbm_focus_reset(GbmFocus *focus)
{
	if (focus->pieces != NULL)
		pfree(focus->pieces);
	gbm_numbering_reset(&focus->numbering);
	*focus = (GbmFocus){focus->context, focus->argument_type, .min_key = PG_UINT64_MAX};
}

static bool
is_cast(const GbmFocus *focus)
{
	return focus->argument_type == FLOAT8OID && focus->type.type != FLOAT8OID;
}

static uint64
key_of_argument(const GbmFocus *focus, Datum value)
{
	if (is_cast(focus))
		value = focus->type.type == FLOAT4OID ? Float4GetDatum((float) DatumGetFloat8(value))
		                                      : Int32GetDatum((int32) DatumGetFloat8(value));
	return gbm_key_from_datum(&focus->type, value);
}

Datum
gbm_focus_argument(const GbmFocus *focus, uint64 key)
{
	Datum value = gbm_key_to_datum(&focus->type, key);

	if (!is_cast(focus))
		return value;
	return Float8GetDatum(focus->type.type == FLOAT4OID ? (double) DatumGetFloat4(value)
	                                                    : (double) DatumGetInt32(value));
}

static uint64
last_key_of(const GbmFocus *focus, uint32 piece)
{
	return piece + 1 < focus->npieces ? focus->pieces[piece + 1].first_key - 1
	                                  : focus->type.max_key;
}

static Piece *
piece_of(const GbmFocus *focus, Datum value)
{
	uint64 key = key_of_argument(focus, value);
	uint32 low = 0;

	for (uint32 high = focus->npieces; high - low > 1;)
	{
		uint32 middle = low + (high - low) / 2;

		if (focus->pieces[middle].first_key <= key)
			low = middle;
		else
			high = middle;
	}
	return &focus->pieces[low];
}

/* Equal values must share a piece, and the two zeros of a float have neighbouring keys. */
static void
add_piece(GbmFocus *focus, uint64 key, bool is_focused)
{
	if (focus->type.kind == GBM_KEY_FLOAT)
	{
		Datum value = gbm_key_to_datum(&focus->type, key);
		double number =
			focus->type.type == FLOAT4OID ? (double) DatumGetFloat4(value) : DatumGetFloat8(value);

		if (isnan(number))
			key = key_of_argument(focus, focus->argument_type == FLOAT4OID
			                                 ? Float4GetDatum(INFINITY)
			                                 : Float8GetDatum(INFINITY)) +
			      1;
		else if (number == 0 && !signbit(number))
			key--;
	}
	if (focus->npieces == 0 || key > focus->pieces[focus->npieces - 1].first_key)
		focus->pieces[focus->npieces++] = (Piece){key, is_focused};
}

/* Divides evenly as much of a range as the segments' keys reach into. */
static void
add_focused_pieces(GbmFocus *focus, GbmCodeRange keys, uint32 count)
{
	uint64 first = Max(keys.first, focus->min_key);
	uint64 last = Min(keys.last, focus->max_key);
	uint64 step = (last - first) / count + 1;

	add_piece(focus, keys.first, true);
	for (uint32 i = 0; first <= last && i <= (last - first) / step; i++)
		add_piece(focus, first + i * step, true);
	if (first <= last && last < keys.last)
		add_piece(focus, last + 1, true);
}

/* The pieces that have a percentile are cut up, and the others are joined. */
static void
refocus(GbmFocus *focus)
{
	GbmFocus old = *focus;
	uint32 nfocused = 0;

	for (uint32 i = 0; i < old.npieces; i++)
		nfocused += old.pieces[i].has_percentile;

	uint32 count = (uint32) gbm_focus_piece_count(nfocused) / Max(nfocused, 1);

	focus->npieces = 0;
	focus->pieces =
		MemoryContextAlloc(focus->context, (nfocused * (count + (Size) 3) + 1) * sizeof(Piece));
	for (uint32 i = 0; i < old.npieces; i++)
	{
		if (old.pieces[i].has_percentile)
			add_focused_pieces(focus, (GbmCodeRange){old.pieces[i].first_key, last_key_of(&old, i)},
			                   count);
		else if (i == 0 || old.pieces[i - 1].has_percentile)
			add_piece(focus, old.pieces[i].first_key, false);
	}
	pfree(old.pieces);
}

/* The first round cuts up the one piece that has every key. */
static void
begin(GbmFocus *focus)
{
	focus->npieces = 1;
	focus->pieces = MemoryContextAlloc(focus->context, sizeof(Piece));
	focus->pieces[0] = (Piece){.first_key = focus->type.min_key, .has_percentile = true};
	refocus(focus);
}

/* Gives each piece the first of its codes, and ends the list with the number of codes. */
static uint64 *
find_starts(const GbmFocus *focus, GbmKeyDictionary *dictionary)
{
	const GbmSegmentColumn *column = dictionary->column;
	uint64 *starts = palloc((focus->npieces + 1) * sizeof(uint64));

	for (uint32 i = 0; i < focus->npieces; i++)
	{
		uint64 key = Max(focus->pieces[i].first_key, column->min_key);

		CHECK_FOR_INTERRUPTS();
		starts[i] =
			key > column->max_key ? column->ncodes : gbm_key_dictionary_seek(dictionary, key);

		/* Only an expired view or a damaged dictionary gives codes out of order. */
		starts[i] = i > 0 ? Min(Max(starts[i], starts[i - 1]), column->ncodes) : 0;
	}
	starts[focus->npieces] = column->ncodes;
	return starts;
}

/* The buckets that a segment needs: ascending keys, and the first code that counts as each. */
typedef struct Needs
{
	uint32 count;
	uint64 *keys;
	uint64 *starts;
} Needs;

static Needs
allocate_needs(Size capacity)
{
	return (Needs){0, palloc(capacity * sizeof(uint64)), palloc(capacity * sizeof(uint64))};
}

/* Only an expired view or a damaged dictionary gives keys out of order. */
static void
add_need(Needs *needs, uint64 key, uint64 code)
{
	if (needs->count > 0 && key <= needs->keys[needs->count - 1])
		return;
	needs->keys[needs->count] = key;
	needs->starts[needs->count++] = code;
}

static void
add_codes(Needs *needs, GbmKeyDictionary *dictionary, uint64 first, uint64 end)
{
	for (uint64 code = first; code < end; code++)
		add_need(needs, gbm_key_dictionary_get(dictionary, code), code);
}

/* A further round would make this many pieces at worst, so it would save no cell. */
static uint64
few_values(const GbmFocus *focus, uint32 max_cells)
{
	uint64 nworst = (uint64) gbm_focus_piece_count((double) focus->nexpected);
	uint64 nfitting = max_cells / 2 / Max(focus->nexpected, 1);

	return Max(Max(GBM_FEW_FOCUSED_VALUES, focus->npieces), Min(nworst, nfitting));
}

/* Segments that each have few values may yet have many together. */
static Needs
cut_into_pieces(GbmFocus *focus, GbmKeyDictionary *dictionary, uint64 nfew)
{
	uint64 *firsts = find_starts(focus, dictionary);
	uint64 nfocused = 0;

	for (uint32 i = 0; i < focus->npieces; i++)
		nfocused += focus->pieces[i].is_focused ? firsts[i + 1] - firsts[i] : 0;
	focus->is_blurred |= nfocused > nfew || focus->numbering.count > 2 * nfew + focus->npieces;

	Needs needs = allocate_needs(focus->npieces + (focus->is_blurred ? 0 : nfocused));

	for (uint32 i = 0; i < focus->npieces; i++)
	{
		if (focus->pieces[i].is_focused && !focus->is_blurred)
			add_codes(&needs, dictionary, firsts[i], firsts[i + 1]);
		else if (firsts[i] < firsts[i + 1])
			add_need(&needs, focus->pieces[i].first_key, firsts[i]);
	}
	pfree(firsts);
	return needs;
}

/* A bucket that the segment does not need starts where the next one does, and so stays empty. */
static const uint64 *
starts_of(const GbmNumbering *buckets, const Needs *needs, uint64 ncodes)
{
	if (buckets->count == needs->count && needs->count == ncodes)
		return NULL;

	uint64 *starts = palloc(buckets->count * sizeof(uint64));

	for (uint32 i = 0, next = 0; i < buckets->count; i++)
	{
		starts[i] = next < needs->count ? needs->starts[next] : ncodes;
		next += next < needs->count && needs->keys[next] == buckets->keys[i];
	}
	return starts;
}

GbmFocusCut
gbm_focus_cut(GbmFocus *focus, const GbmKeyType *type, GbmKeyDictionary *dictionary,
              const GbmNumbering *recent, uint32 max_cells)
{
	const GbmSegmentColumn *column = dictionary->column;
	GbmFocusCut cut = {0};
	Needs needs;

	/* One partition may index a column, and another its cast, whose keys mean something else. */
	if (column->ncodes == 0 || focus->round == MAX_ROUNDS ||
	    (OidIsValid(focus->type.type) && type->type != focus->type.type))
		return cut;
	focus->type = *type;
	focus->min_key = Min(focus->min_key, column->min_key);
	focus->max_key = Max(focus->max_key, column->max_key);
	if (focus->npieces == 0 && column->ncodes > GBM_FEW_FOCUSED_VALUES)
		begin(focus);
	if (focus->npieces > 0)
		needs = cut_into_pieces(focus, dictionary, few_values(focus, max_cells));
	else if (focus->numbering.count > MAX_UNFOCUSED_NUMBERS)
		return cut;
	else
	{
		needs = allocate_needs(column->ncodes);
		add_codes(&needs, dictionary, 0, column->ncodes);
	}
	cut.buckets =
		gbm_number_keys(&focus->numbering, focus->context, recent, needs.keys, needs.count);
	cut.starts = starts_of(cut.buckets, &needs, column->ncodes);
	pfree(needs.keys);
	pfree(needs.starts);
	return cut;
}

const GbmNumbering *
gbm_focus_numbering(const GbmFocus *focus)
{
	return &focus->numbering;
}

Datum
gbm_focus_blur(const GbmFocus *focus, Datum value)
{
	if (!gbm_focus_is_in_use(focus))
		return value;

	const Piece *piece = piece_of(focus, value);

	return piece->is_focused && !focus->is_blurred ? value
	                                               : gbm_focus_argument(focus, piece->first_key);
}

bool
gbm_focus_is_in_use(const GbmFocus *focus)
{
	return focus->npieces > 0 && focus->round < MAX_ROUNDS;
}

void
gbm_focus_note(GbmFocus *focus, Datum percentile)
{
	if (!gbm_focus_is_in_use(focus))
		return;
	piece_of(focus, percentile)->has_percentile = true;
	focus->nnoted++;
}

bool
gbm_focus_settle(GbmFocus *focus)
{
	bool is_exact = true;

	for (uint32 i = 0; gbm_focus_is_in_use(focus) && i < focus->npieces; i++)
	{
		if (focus->pieces[i].has_percentile)
			is_exact &= focus->pieces[i].is_focused && !focus->is_blurred;
	}
	if (!is_exact)
	{
		refocus(focus);
		gbm_numbering_reset(&focus->numbering);
		focus->is_blurred = false;
		focus->nexpected = focus->nnoted;
		focus->round = focus->nnoted > MAX_PERCENTILES ? MAX_ROUNDS : focus->round + 1;
	}
	focus->nnoted = 0;
	return is_exact;
}
