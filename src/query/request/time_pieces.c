/*
 * time_pieces.c
 *	  Chooses between cutting a span of keys and cutting a dictionary's codes.
 */
#include "postgres.h"

#include "query/request/time_pieces.h"
#include "segment/column/outliers.h"

/* Pieces reach this share past a segment's times, so that they cover the next one's too. */
#define PIECE_MARGIN_DIVISOR 64

/* Concurrent writers make segments whose times overlap.  Pieces then reach this far ahead. */
#define SPANS_AHEAD 3

/* Labels that repeat cost next to nothing, so their pieces reach this many periods ahead. */
#define PERIODS_AHEAD 32

/* Fewer edges than this are found in a dictionary sooner than an engine reads each row's key. */
#define MANY_PIECES 16

/* With fewer distinct times than this in a bucket, many buckets are probably empty. */
#define CODES_PER_PIECE 8

/* The piece that holds this place. */
static uint32
piece_at(const GbmPieces *pieces, uint64 place)
{
	uint32 low = 0;
	uint32 high = pieces->count - 1;

	while (low < high)
	{
		uint32 middle = high - (high - low) / 2;

		if (pieces->starts[middle] <= place)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static bool
cut_keys(GbmTimeCutter *cutter, uint64 first, uint64 last, uint32 max_pieces)
{
	if (!gbm_bucket_pieces(cutter->bucket, first, last, max_pieces, &cutter->recent))
		cutter->recent.count = 0;
	return cutter->recent.count > 0;
}

/* Makes cutter->recent cover the keys from first to last. */
static bool
cover_keys(GbmTimeCutter *cutter, uint64 first, uint64 last, uint32 max_pieces)
{
	const GbmBucket *bucket = cutter->bucket;
	const GbmPieces *recent = &cutter->recent;
	uint64 span = last - first;
	uint64 margin = span / PIECE_MARGIN_DIVISOR;

	if (recent->count > 0 && recent->starts[0] <= first && recent->last >= last)
		return true;
	if (first < bucket->first_safe_key || last > bucket->last_safe_key)
		return first == last && cut_keys(cutter, first, last, max_pieces);

	bool overlaps =
		recent->count > 0 && recent->starts[0] <= first && recent->last > first + span / 2;
	uint64 ahead = Max(overlaps ? SPANS_AHEAD * span : 0,
	                   gbm_bucket_regular_width(bucket) * bucket->label_period * PERIODS_AHEAD);

	first = Max(first - margin, bucket->first_safe_key);
	return (ahead > margin &&
	        cut_keys(cutter, first, Min(last + ahead, bucket->last_safe_key), max_pieces)) ||
	       cut_keys(cutter, first, Min(last + margin, bucket->last_safe_key), max_pieces);
}

static GbmCodePieces
pieces_between(const GbmPieces *pieces, uint64 first, uint64 last)
{
	uint32 first_piece = piece_at(pieces, first);

	return (GbmCodePieces){.count = piece_at(pieces, last) - first_piece + 1,
	                       .starts = &pieces->starts[first_piece],
	                       .values = &pieces->values[first_piece]};
}

static void
turn_starts_into_codes(GbmCodePieces *pieces, GbmKeyDictionary *dictionary)
{
	if (dictionary->column->dictionary.nbytes == 0)
	{
		pieces->base = dictionary->column->min_key;
		return;
	}

	uint64 *starts = palloc0(pieces->count * sizeof(uint64));

	for (uint32 i = 1; i < pieces->count; i++)
	{
		uint64 code = gbm_key_dictionary_seek(dictionary, pieces->starts[i]);

		starts[i] = Max(starts[i - 1], code);
	}
	pieces->starts = starts;
}

static uint64
dictionary_key(void *dictionary, uint64 code)
{
	return gbm_key_dictionary_get(dictionary, code);
}

/*
 * Pieces of keys can serve several segments, but include the buckets that are empty.  A dictionary
 * whose times are few, far apart or infinite is cut by its codes instead.
 */
bool
gbm_cut_times(GbmTimeCutter *cutter, GbmKeyDictionary *dictionary, GbmCodeRange wanted,
              uint32 max_pieces, GbmCodePieces *pieces)
{
	GbmCodeRange codes;
	GbmPieces of_codes;

	*pieces = (GbmCodePieces){0};
	if (!gbm_key_dictionary_find(dictionary, wanted.first, wanted.last, &codes))
		return true;

	bool has_dictionary = dictionary->column->dictionary.nbytes > 0;
	uint64 worthwhile = has_dictionary ? (codes.last - codes.first) / CODES_PER_PIECE : max_pieces;
	uint64 first_key = gbm_key_dictionary_get(dictionary, codes.first);
	uint64 last_key = gbm_key_dictionary_get(dictionary, codes.last);
	GbmSortedKeys keys = {dictionary_key, dictionary, codes.first, codes.last, first_key, last_key};

	if (first_key <= last_key &&
	    !(has_dictionary && gbm_drop_outliers(cutter->bucket->type, &keys) > 0) &&
	    cover_keys(cutter, first_key, last_key, Min(worthwhile, max_pieces)))
	{
		*pieces = pieces_between(&cutter->recent, first_key, last_key);
		pieces->are_keys = has_dictionary && cutter->may_keep_keys && pieces->count >= MANY_PIECES;
		if (!pieces->are_keys)
			turn_starts_into_codes(pieces, dictionary);
		return true;
	}
	if (!has_dictionary ||
	    !gbm_bucket_pieces_of_codes(cutter->bucket, dictionary, codes, max_pieces, &of_codes))
		return false;
	*pieces = pieces_between(&of_codes, codes.first, codes.last);
	return true;
}
