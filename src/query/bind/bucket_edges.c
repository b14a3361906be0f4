/*
 * bucket_edges.c
 *	  Bisection over a time bucket expression.  bucket.h says why that is sound.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "query/bind/bucket_edges.h"

/* A power of two.  The arrays of pieces double whenever their count reaches another. */
#define FIRST_CAPACITY 32

/* Below every safe key that is finite. */
#define NO_EDGE 0

typedef struct Walk
{
	GbmBucket *bucket;
	GbmValueRanges *ranges; /* if set, only a value's slot among these matters */
	bool ignores_rules;     /* good enough for an estimate */
	int16 typlen;
	bool typbyval;
	int16 label_typlen;
	bool label_typbyval;
	MemoryContext scratch;

	/* At the start of the current piece */
	Datum value;
	GbmZoneRules rules;
	uint32 slot;
	bool is_clear_of_edge; /* the slot is the same well before the start */
} Walk;

static Walk
begin_walk(GbmBucket *bucket)
{
	Walk walk = {.bucket = bucket};

	get_typlenbyval(bucket->result_type, &walk.typlen, &walk.typbyval);
	if (bucket->label != NULL)
		get_typlenbyval(bucket->label_type, &walk.label_typlen, &walk.label_typbyval);
	if (bucket->known_width == 0)
	{
		bucket->known_start = bucket->type->zero_key;
		bucket->known_width = gbm_bucket_regular_width(bucket);
	}
	walk.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap buckets", ALLOCSET_DEFAULT_SIZES);
	return walk;
}

static uint64
disorder_keys(const GbmBucket *bucket)
{
	return bucket->type->keys_per_day * bucket->disorder_days;
}

static uint32
slot_at(Walk *walk, uint64 key)
{
	return gbm_value_ranges_slot(walk->ranges, gbm_bucket_evaluate(walk->bucket, key, NULL));
}

/* Is the outcome sure to be the same from the start of the piece up to this key? */
static bool
continues_to(Walk *walk, uint64 key)
{
	GbmZoneRules rules;

	if (!gbm_bucket_key_is_safe(walk->bucket, key))
		return false;

	/* Far from any bound, changes of offset need not be found one by one. */
	if (walk->is_clear_of_edge && slot_at(walk, key + disorder_keys(walk->bucket)) == walk->slot)
		return true;

	Datum value = gbm_bucket_evaluate(walk->bucket, key, &rules);

	if (!walk->ignores_rules && memcmp(&rules, &walk->rules, sizeof(rules)) != 0)
		return false;
	if (walk->ranges != NULL)
		return gbm_value_ranges_slot(walk->ranges, value) == walk->slot;
	return datum_image_eq(value, walk->value, walk->typbyval, walk->typlen);
}

/* Where the piece would end if all were like the known one.  Right for most, and cheap if wrong. */
static uint64
likely_end(const Walk *walk, uint64 start)
{
	uint64 known = walk->bucket->known_start;
	uint64 width = walk->bucket->known_width;

	if (width == 0)
		return start;
	if (start < known)
		return start + (known - start - 1) % width;
	return start + (width - 1 - (start - known) % width);
}

/* The last key of the piece that begins at start. */
static uint64
find_end(Walk *walk, uint64 start, uint64 last)
{
	uint64 inside = start; /* known to be in the piece */
	uint64 limit = last;   /* nothing after this is */
	uint64 likely = likely_end(walk, start);
	uint64 guesses[] = {likely, likely + 1, last};

	for (size_t i = 0; inside < limit; i++)
	{
		uint64 key = i < lengthof(guesses) ? guesses[i] : limit - (limit - inside) / 2;

		if (key <= inside || key > limit)
			continue;
		if (continues_to(walk, key))
			inside = key;
		else
			limit = key - 1;
	}
	return inside;
}

/* Returns the piece's end, and leaves its value in walk->value until the next call. */
static uint64
next_piece(Walk *walk, uint64 start, uint64 last)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(walk->scratch);

	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);

	walk->value = gbm_bucket_evaluate(walk->bucket, start, &walk->rules);
	if (walk->ranges != NULL)
	{
		walk->slot = gbm_value_ranges_slot(walk->ranges, walk->value);
		walk->is_clear_of_edge =
			start < last && slot_at(walk, start - disorder_keys(walk->bucket)) == walk->slot;
	}

	uint64 end = find_end(walk, start, last);

	MemoryContextSwitchTo(caller);
	return end;
}

/* The same, for a start that is known to be an edge. */
static uint64
next_whole_piece(Walk *walk, uint64 start, uint64 last)
{
	uint64 end = next_piece(walk, start, last);

	if (end < last)
	{
		walk->bucket->known_start = start;
		walk->bucket->known_width = end - start + 1;
	}
	return end;
}

static GbmPieces
no_pieces(uint64 last)
{
	return (GbmPieces){.starts = palloc(FIRST_CAPACITY * sizeof(uint64)),
	                   .last = last,
	                   .values = palloc(FIRST_CAPACITY * sizeof(NullableDatum))};
}

static NullableDatum
label_at(const Walk *walk, uint64 key)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
	bool isnull = false;
	Datum label =
		gbm_function_call(walk->bucket->label, gbm_key_to_datum(walk->bucket->type, key), &isnull);

	MemoryContextSwitchTo(caller);
	return (NullableDatum){isnull ? 0 : datumCopy(label, walk->label_typbyval, walk->label_typlen),
	                       isnull};
}

/* The value of the piece that was found last, which holds the key. */
static NullableDatum
value_at(const Walk *walk, uint64 key)
{
	if (walk->bucket->label != NULL)
		return label_at(walk, key);
	return (NullableDatum){datumCopy(walk->value, walk->typbyval, walk->typlen)};
}

static void
append_piece(GbmPieces *pieces, uint64 start, NullableDatum value)
{
	uint32 count = pieces->count++;

	if (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)
	{
		pieces->starts = repalloc(pieces->starts, 2 * sizeof(uint64) * count);
		pieces->values = repalloc(pieces->values, 2 * sizeof(NullableDatum) * count);
	}
	pieces->starts[count] = start;
	pieces->values[count] = value;
}

/* Do the zones treat this key as they did the start of the current piece? */
static bool
has_same_rules(const Walk *walk, uint64 key)
{
	GbmZoneRules rules;

	(void) gbm_bucket_evaluate(walk->bucket, key, &rules);
	return memcmp(&rules, &walk->rules, sizeof(rules)) == 0;
}

/*
 * After a piece of the regular width, appends those that follow it under the same rules, with no
 * search for their edges.  Returns the start of the next, which is not beyond last.
 */
static uint64
append_regular_pieces(Walk *walk, uint64 start, uint64 width, uint64 last, uint32 max_pieces,
                      GbmPieces *pieces)
{
	uint64 count =
		Min((Min(last, walk->bucket->last_safe_key) - start) / width, max_pieces - pieces->count);
	uint32 period = walk->bucket->label_period;

	while (count > 0 && !has_same_rules(walk, start + count * width - 1))
		count /= 2;
	for (uint64 i = 0; i < count; i++, start += width)
	{
		if (period > 0 && i >= period)
		{
			append_piece(pieces, start, pieces->values[pieces->count - period]);
			continue;
		}
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(walk->scratch);
		if (walk->bucket->label == NULL)
			walk->value = gbm_bucket_evaluate(walk->bucket, start, NULL);
		append_piece(pieces, start, value_at(walk, start));
	}
	return start;
}

bool
gbm_bucket_pieces(GbmBucket *bucket, uint64 first, uint64 last, uint32 max_pieces,
                  GbmPieces *pieces)
{
	Walk walk = begin_walk(bucket);
	uint64 width = gbm_bucket_regular_width(bucket);
	bool done = false;

	*pieces = no_pieces(last);
	while (!done && pieces->count < max_pieces && gbm_bucket_key_is_safe(bucket, first))
	{
		uint64 end = pieces->count > 0 ? next_whole_piece(&walk, first, last)
		                               : next_piece(&walk, first, last);

		append_piece(pieces, first, value_at(&walk, first));
		done = end == last;
		if (!done && end - first + 1 == width && end < bucket->last_safe_key)
			first = append_regular_pieces(&walk, end + 1, width, last, max_pieces, pieces);
		else
			first = end + 1;
	}
	MemoryContextDelete(walk.scratch);
	return done;
}

/* Starts a piece at the key, and tells whether that ends before the next. */
static bool
is_alone(Walk *walk, uint64 key, uint64 next_key)
{
	(void) next_piece(walk, key, key);

	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
	bool alone = next_key <= key || !continues_to(walk, next_key);

	MemoryContextSwitchTo(caller);
	return alone;
}

/*
 * Finds the piece of a safe key, and returns the edge after it, or NO_EDGE if that lies before the
 * next key and was not sought.  Going on from the last edge, if it is near, keeps guesses right.
 */
static uint64
edge_after(Walk *walk, uint64 edge, uint64 key, uint64 next_key)
{
	const GbmBucket *bucket = walk->bucket;

	if (edge != NO_EDGE && edge <= key && key <= bucket->last_safe_key &&
	    (bucket->known_width == 0 || key - edge < bucket->known_width))
	{
		uint64 end = next_whole_piece(walk, edge, bucket->last_safe_key);

		if (end >= key)
			return end + 1;
	}
	return is_alone(walk, key, next_key) ? NO_EDGE
	                                     : next_piece(walk, key, bucket->last_safe_key) + 1;
}

bool
gbm_bucket_pieces_of_codes(GbmBucket *bucket, GbmKeyDictionary *dictionary, GbmCodeRange codes,
                           uint32 max_pieces, GbmPieces *pieces)
{
	Walk walk = begin_walk(bucket);
	uint64 code = codes.first;
	uint64 edge = NO_EDGE;

	*pieces = no_pieces(codes.last);
	while (code <= codes.last && pieces->count < max_pieces)
	{
		uint64 key = gbm_key_dictionary_get(dictionary, code);
		uint64 next_key = gbm_key_dictionary_get(dictionary, Min(code + 1, codes.last));

		if (!gbm_bucket_key_is_safe(bucket, key) || dictionary->reader->expired != NULL)
			break;
		edge = edge_after(&walk, edge, key, next_key);
		append_piece(pieces, code++, value_at(&walk, key));
		if (edge > dictionary->column->max_key)
			code = codes.last + 1;
		else if (edge > next_key)
		{
			uint64 next = gbm_key_dictionary_seek(dictionary, edge);

			/* A damaged dictionary must not hold the walk back. */
			code = Max(code, next);
		}
	}
	MemoryContextDelete(walk.scratch);
	return code > codes.last;
}

static void
collect_keys(Walk *walk, uint64 first, uint64 last, GbmRanges *keys)
{
	for (;;)
	{
		uint64 end = next_piece(walk, first, last);

		if (gbm_slot_is_inside(walk->slot))
			gbm_ranges_add(keys, first, end);
		if (end == last)
			return;
		first = end + 1;
	}
}

GbmValueSet *
gbm_bucket_set(GbmBucket *bucket, GbmValueRanges *ranges)
{
	const GbmKeyType *type = bucket->type;
	GbmValueSet *set = gbm_value_set_create(GBM_SET_KEYS, type);
	Walk walk = begin_walk(bucket);

	walk.ranges = ranges;
	collect_keys(&walk, type->min_key, type->min_key, &set->keys);
	collect_keys(&walk, bucket->first_safe_key, bucket->last_safe_key, &set->keys);
	collect_keys(&walk, type->max_key, type->max_key, &set->keys);
	gbm_ranges_add(&set->undecided_keys, type->min_key + 1, bucket->first_safe_key - 1);
	gbm_ranges_add(&set->undecided_keys, bucket->last_safe_key + 1, type->max_key - 1);
	MemoryContextDelete(walk.scratch);
	return set;
}

double
gbm_bucket_width(GbmBucket *bucket)
{
	Walk walk = begin_walk(bucket);

	walk.ignores_rules = true;

	uint64 last = bucket->last_safe_key;
	uint64 start = next_piece(&walk, bucket->type->zero_key, last) + 1;
	uint64 width =
		start > last ? last - bucket->first_safe_key : next_piece(&walk, start, last) - start + 1;

	MemoryContextDelete(walk.scratch);
	return (double) width;
}
