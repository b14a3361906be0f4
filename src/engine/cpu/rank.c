/*
 * rank.c
 *	  Turns values into a dictionary and codes.
 *
 * Keys in a narrow range index a table directly.  Values that repeat often are hashed, and only
 * the distinct ones are sorted.  Anything else is sorted whole.
 */
#include <string.h>

#include "engine/cpu/engine.h"
#include "engine/cpu/sort.h"
#include "engine/prefetch.h"

/* Hashing is given up once more than one value in this many is distinct. */
#define REPEATS_FOR_HASHING 8u
#define MIN_VALUES_FOR_HASHING 256u

/* Or once a search takes this long, so that unlucky values cost no more than a sort. */
#define MAX_PROBES 128u

#define FIRST_HASH_SLOTS 64u
#define CACHED_SLOTS 4096u
#define LOOK_AHEAD_VALUES 64u

#define IS_RANK 0x80000000u

typedef struct Ranker
{
	GbmCpuCall call;
	const GbmValues *values;
	GbmRanking *ranking;
} Ranker;

typedef struct Slot
{
	uint32_t hash;
	uint32_t after_value; /* the value's number plus one, or zero if the slot is free */
} Slot;

typedef struct HashTable
{
	Slot *slots;
	uint32_t nslots; /* a power of two */
} HashTable;

static uint32_t *
allocate_words(Ranker *ranker, size_t count)
{
	return gbm_cpu_allocate(&ranker->call, GBM_FOR_PHASE, count * sizeof(uint32_t));
}

static bool
rank_by_table(Ranker *ranker)
{
	const uint64_t *keys = ranker->values->keys;
	uint32_t count = ranker->values->count;
	GbmRanking *ranking = ranker->ranking;
	uint64_t least = UINT64_MAX;
	uint64_t greatest = 0;
	uint32_t ndistinct = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		least = GBM_MIN(least, keys[i]);
		greatest = GBM_MAX(greatest, keys[i]);
		gbm_cpu_step(&ranker->call, i);
	}
	if (greatest - least >= (uint64_t) count * (GBM_RANK_BYTES_PER_VALUE / sizeof(uint32_t)))
		return false;

	uint32_t nslots = (uint32_t) (greatest - least) + 1;
	uint32_t *table = memset(allocate_words(ranker, nslots), 0xFF, nslots * sizeof(uint32_t));

	for (uint32_t i = count; i-- > 0;)
	{
		table[keys[i] - least] = i;
		gbm_cpu_step(&ranker->call, i);
	}
	for (uint32_t i = 0; i < nslots; i++)
	{
		if (table[i] != GBM_NONE)
		{
			ranking->firsts[ndistinct] = table[i];
			table[i] = ndistinct++;
		}
		gbm_cpu_step(&ranker->call, i);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		ranking->ranks[i] = table[keys[i] - least];
		gbm_cpu_step(&ranker->call, i);
	}
	ranking->ndistinct = ndistinct;
	return true;
}

static inline uint64_t
mix(uint64_t bits)
{
	bits = (bits ^ (bits >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
	return (bits ^ (bits >> 29)) * UINT64_C(0x9E3779B97F4A7C15);
}

static inline uint32_t
hash_value(GbmCpuCall *call, const GbmValues *values, uint32_t number)
{
	if (values->keys != NULL)
		return (uint32_t) (mix(values->keys[number]) >> 32);

	uint32_t at = values->starts[number];
	uint32_t end = values->starts[number + 1];
	uint64_t hash = mix(end - at);
	uint64_t piece = 0;

	gbm_cpu_work(call, (end - at) / sizeof(piece));
	for (; end - at >= sizeof(piece); at += sizeof(piece))
	{
		memcpy(&piece, values->bytes + at, sizeof(piece));
		hash = mix(hash ^ piece);
	}
	for (piece = 0; at < end; at++)
		piece = piece << 8 | values->bytes[at];
	return (uint32_t) (mix(hash ^ piece) >> 32);
}

static inline bool
values_equal(const GbmValues *values, uint32_t a, uint32_t b)
{
	if (values->keys != NULL)
		return values->keys[a] == values->keys[b];

	const uint32_t *starts = values->starts;
	uint32_t length = starts[a + 1] - starts[a];

	return length == starts[b + 1] - starts[b] &&
	       (length == 0 ||
	        memcmp(values->bytes + starts[a], values->bytes + starts[b], length) == 0);
}

/* The value's slot, or a free one for it, or NULL if the search is too long. */
static inline Slot *
find_slot(const HashTable *table, const GbmValues *values, uint32_t number, uint32_t hash)
{
	for (uint32_t probe = 0; probe < MAX_PROBES; probe++)
	{
		Slot *slot = &table->slots[(hash + probe) & (table->nslots - 1)];

		if (slot->after_value == 0 ||
		    (slot->hash == hash && values_equal(values, slot->after_value - 1, number)))
			return slot;
	}
	return NULL;
}

/* Old tables stay allocated.  All together they take less than twice the last. */
static void
grow_table(Ranker *ranker, HashTable *table)
{
	HashTable old = *table;

	table->nslots = GBM_MAX(2 * old.nslots, FIRST_HASH_SLOTS);
	table->slots =
		gbm_cpu_allocate_zeroed(&ranker->call, GBM_FOR_PHASE, table->nslots * sizeof(Slot));
	for (uint32_t i = 0; i < old.nslots; i++)
	{
		uint32_t at = old.slots[i].hash;

		if (old.slots[i].after_value == 0)
			continue;
		while (table->slots[at & (table->nslots - 1)].after_value != 0)
			at++;
		table->slots[at & (table->nslots - 1)] = old.slots[i];
		gbm_cpu_work(&ranker->call, 1 + at - old.slots[i].hash);
	}
}

/* Hashes the next few values, and starts to fetch what their look-ups will touch. */
static void
look_ahead(Ranker *ranker, const HashTable *table, uint32_t first, uint32_t *hashes)
{
	const GbmValues *values = ranker->values;
	uint32_t count = GBM_MIN(values->count - first, LOOK_AHEAD_VALUES);

	for (uint32_t i = 0; i < count; i++)
	{
		hashes[i] = hash_value(&ranker->call, values, first + i);
		gbm_prefetch(&table->slots[hashes[i] & (table->nslots - 1)]);
	}
	for (uint32_t i = 0; i < count && table->nslots > CACHED_SLOTS; i++)
	{
		uint32_t number = GBM_MAX(table->slots[hashes[i] & (table->nslots - 1)].after_value, 1) - 1;

		if (values->keys != NULL)
			gbm_prefetch(&values->keys[number]);
		else if (values->bytes != NULL)
			gbm_prefetch(&values->bytes[values->starts[number]]);
	}
	gbm_cpu_work(&ranker->call, count);
}

/*
 * Lists the first of each distinct value in firsts[], and points each entry of ranks[] at its
 * value's first.  Returns how many there are, or zero on giving up.
 */
static uint32_t
find_distinct(Ranker *ranker)
{
	const GbmValues values = *ranker->values;
	HashTable table = {NULL, 0};
	uint32_t hashes[LOOK_AHEAD_VALUES] = {0};
	uint32_t ndistinct = 0;

	grow_table(ranker, &table);
	for (uint32_t i = 0; i < values.count; i++)
	{
		if (i % LOOK_AHEAD_VALUES == 0)
			look_ahead(ranker, &table, i, hashes);

		uint32_t hash = hashes[i % LOOK_AHEAD_VALUES];
		Slot *slot = find_slot(&table, &values, i, hash);

		if (slot == NULL || ndistinct == values.count / REPEATS_FOR_HASHING)
			return 0;
		if (slot->after_value != 0)
		{
			ranker->ranking->ranks[i] = slot->after_value - 1;
			continue;
		}
		*slot = (Slot){hash, i + 1};
		ranker->ranking->firsts[ndistinct++] = i;

		/* Collisions cost more than space does while the table is in the cache. */
		if (ndistinct > table.nslots / (table.nslots < CACHED_SLOTS ? 8 : 2))
			grow_table(ranker, &table);
	}
	return ndistinct;
}

static bool
rank_by_hashing(Ranker *ranker)
{
	uint32_t *ranks = ranker->ranking->ranks;
	uint32_t *firsts = ranker->ranking->firsts;
	uint32_t ndistinct = find_distinct(ranker);

	gbm_cpu_end_phase(&ranker->call);
	if (ndistinct == 0)
		return false;

	uint32_t *scratch = allocate_words(ranker, 3 * (size_t) ndistinct);
	GbmSort sort = {ranker->values, ndistinct,           firsts,
	                scratch,        scratch + ndistinct, scratch + 2 * (size_t) ndistinct};

	gbm_sort(&ranker->call, &sort);
	for (uint32_t rank = 0; rank < ndistinct; rank++)
	{
		firsts[rank] &= GBM_SORT_NUMBER_MASK;
		ranks[firsts[rank]] = IS_RANK | rank;
		gbm_cpu_step(&ranker->call, rank);
	}

	/* A value's first comes before it, and so has its plain rank by then. */
	for (uint32_t i = 0; i < ranker->values->count; i++)
	{
		ranks[i] = (ranks[i] & IS_RANK) ? ranks[i] & ~IS_RANK : ranks[ranks[i]];
		gbm_cpu_step(&ranker->call, i);
	}
	ranker->ranking->ndistinct = ndistinct;
	return true;
}

static void
rank_by_sorting(Ranker *ranker)
{
	GbmRanking *ranking = ranker->ranking;
	uint32_t count = ranker->values->count;
	uint32_t *items = allocate_words(ranker, 2 * (size_t) count);
	GbmSort sort = {ranker->values, count, items, items + count, ranking->ranks, ranking->firsts};
	uint32_t ndistinct = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		items[i] = i;
		gbm_cpu_step(&ranker->call, i);
	}
	gbm_sort(&ranker->call, &sort);
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t number = items[i] & GBM_SORT_NUMBER_MASK;

		if (items[i] & GBM_SORT_FIRST_OF_VALUE)
			ranking->firsts[ndistinct++] = number;
		ranking->ranks[number] = ndistinct - 1;
		gbm_cpu_step(&ranker->call, i);
	}
	ranking->ndistinct = ndistinct;
}

static void
rank(void *argument)
{
	Ranker *ranker = argument;

	if (ranker->values->keys != NULL && rank_by_table(ranker))
		return;
	if (ranker->values->count >= MIN_VALUES_FOR_HASHING && rank_by_hashing(ranker))
		return;
	rank_by_sorting(ranker);
}

GbmStatus
gbm_cpu_rank(GbmEngine *engine, GbmHost *host, const GbmValues *values, GbmRanking *ranking)
{
	Ranker ranker;

	ranker.values = values;
	ranker.ranking = ranking;
	return gbm_cpu_run(&ranker.call, engine, host, rank, &ranker);
}
