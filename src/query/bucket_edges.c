/*
 * bucket_edges.c
 *	  Bisection over a time bucket expression.  bucket.h says why that is sound.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "query/bucket_edges.h"

/*
 * A change of offset, and the rounding around it, can put two times out of order only if they lie
 * within this many days of each other, for each step.
 */
#define DISORDER_DAYS_PER_STEP 4

typedef struct Walk
{
	GbmBucket *bucket;
	GbmKeyDictionary *dictionary; /* if set, places are codes, else keys */
	GbmValueRanges *ranges;       /* if set, only a value's slot among these matters */
	bool ignores_rules;           /* good enough for an estimate */
	int16 typlen;
	bool typbyval;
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
	walk.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap buckets", ALLOCSET_DEFAULT_SIZES);
	return walk;
}

static uint64
key_at(Walk *walk, uint64 place)
{
	return walk->dictionary ? gbm_key_dictionary_get(walk->dictionary, place) : place;
}

static uint64
disorder_keys(const GbmBucket *bucket)
{
	return bucket->keys_per_day * DISORDER_DAYS_PER_STEP * bucket->nsteps;
}

static uint32
slot_at(Walk *walk, uint64 key)
{
	return gbm_value_ranges_slot(walk->ranges, gbm_bucket_evaluate(walk->bucket, key, NULL));
}

/* Is the outcome sure to be the same from the start of the piece up to this place? */
static bool
continues_to(Walk *walk, uint64 place)
{
	uint64 key = key_at(walk, place);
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

	if (width == 0 || walk->dictionary != NULL)
		return start;
	if (start < known)
		return start + (known - start - 1) % width;
	return start + (width - 1 - (start - known) % width);
}

/* The last place of the piece that begins at start. */
static uint64
find_end(Walk *walk, uint64 start, uint64 last)
{
	uint64 inside = start; /* known to be in the piece */
	uint64 limit = last;   /* nothing after this is */
	uint64 likely = likely_end(walk, start);
	uint64 guesses[] = {likely, likely + 1, last};

	for (size_t i = 0; inside < limit; i++)
	{
		uint64 place = i < lengthof(guesses) ? guesses[i] : limit - (limit - inside) / 2;

		if (place <= inside || place > limit)
			continue;
		if (continues_to(walk, place))
			inside = place;
		else
			limit = place - 1;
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
	uint64 key = key_at(walk, start);

	walk->value = gbm_bucket_evaluate(walk->bucket, key, &walk->rules);
	if (walk->ranges != NULL)
	{
		walk->slot = gbm_value_ranges_slot(walk->ranges, walk->value);
		walk->is_clear_of_edge =
			start < last && slot_at(walk, key - disorder_keys(walk->bucket)) == walk->slot;
	}

	uint64 end = find_end(walk, start, last);

	MemoryContextSwitchTo(caller);
	return end;
}

bool
gbm_bucket_pieces(GbmBucket *bucket, GbmKeyDictionary *dictionary, uint64 first, uint64 last,
                  uint32 max_pieces, GbmPieces *pieces)
{
	Walk walk = begin_walk(bucket);
	uint32 capacity = 32;
	bool done = false;

	walk.dictionary = dictionary;
	*pieces = (GbmPieces){.starts = palloc(capacity * sizeof(uint64)),
	                      .last = last,
	                      .values = palloc(capacity * sizeof(Datum))};
	while (!done && pieces->count < max_pieces &&
	       gbm_bucket_key_is_safe(bucket, key_at(&walk, first)))
	{
		uint64 end = next_piece(&walk, first, last);

		if (pieces->count == capacity)
		{
			capacity *= 2;
			pieces->starts = repalloc(pieces->starts, capacity * sizeof(uint64));
			pieces->values = repalloc(pieces->values, capacity * sizeof(Datum));
		}
		if (dictionary == NULL && pieces->count > 0 && end < last)
		{
			bucket->known_start = first;
			bucket->known_width = end - first + 1;
		}
		pieces->starts[pieces->count] = first;
		pieces->values[pieces->count++] = datumCopy(walk.value, walk.typbyval, walk.typlen);
		done = end == last;
		first = end + 1;
	}
	MemoryContextDelete(walk.scratch);
	return done;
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
