/*
 * map.c
 *	  A request's maps in memory: entering keys, and looking them up.
 *
 * Only the bits of a new table are cleared.  The code of an absent key is never read, so a map of
 * few entries touches little of its memory.
 */
#include "engine/cpu/map.h"

#include <string.h>

#define CLEARED_WORDS_PER_CHECK (1u << 18)

static uint32_t
code_bytes_of(const GbmMap *map)
{
	if (map->ncodes <= UINT8_MAX)
		return map->ncodes > 0;
	return map->ncodes <= UINT16_MAX ? 2 : map->ncodes <= UINT32_MAX ? 4 : 8;
}

#define STORE_AS(type)                                                                             \
	__atomic_store_n((type *) table->codes + key, (type) (code + 1), __ATOMIC_RELAXED)

static inline void
store_code(const GbmMapTable *table, uint32_t key, uint64_t code)
{
	if (table->code_bytes == 1)
		STORE_AS(uint8_t);
	else if (table->code_bytes == 2)
		STORE_AS(uint16_t);
	else if (table->code_bytes == 4)
		STORE_AS(uint32_t);
	else if (table->code_bytes == 8)
		STORE_AS(uint64_t);
}

static void
note_repeat(GbmEvaluation *ev, const GbmMap *map)
{
	if (map->repeat_cell != GBM_NONE)
		__atomic_fetch_or(&ev->result->counts[map->repeat_cell], 1, __ATOMIC_RELAXED);
}

/* Returns those of the bits that were set already. */
static inline uint32_t
set_bits(uint32_t *word, uint32_t bits, bool is_shared)
{
	if (is_shared)
		return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED) & bits;

	uint32_t before = *word;

	*word = before | bits;
	return before & bits;
}

/* Keys mostly ascend, so those of one word are set together. */
void
gbm_map_enter(GbmEvaluation *ev, GbmMapTable *table, const uint32_t *keys, const uint64_t *codes,
              uint32_t count)
{
	const GbmMapTable fixed = *table;
	uint32_t nkeys = fixed.map->nkeys;
	bool is_shared = ev->call.host->run_jobs != NULL;
	uint32_t word = 0;
	uint32_t bits = 0;
	uint32_t repeats = 0;

	for (size_t i = 0; i < count; i++)
	{
		uint32_t key = keys[i];

		if (key >= nkeys)
			continue;
		if (key / 32 != word)
		{
			repeats |= set_bits(&fixed.present[word], bits, is_shared);
			word = key / 32;
			bits = 0;
		}
		repeats |= bits & 1u << (key % 32);
		bits |= 1u << (key % 32);
		store_code(&fixed, key, codes != NULL ? codes[i] : GBM_NULL_CODE);
	}
	if ((repeats | set_bits(&fixed.present[word], bits, is_shared)) != 0)
		note_repeat(ev, fixed.map);
	gbm_cpu_work(&ev->call, count);
}

static void
make_table(GbmEvaluation *ev, GbmMapTable *table, const GbmMap *map)
{
	size_t nwords = ((size_t) map->nkeys / 64 + 1) * 2;

	table->map = map;
	table->code_bytes = code_bytes_of(map);
	table->present =
		gbm_cpu_allocate(&ev->call, GBM_FOR_CALL,
	                     nwords * sizeof(uint32_t) + ((size_t) map->nkeys + 1) * table->code_bytes);
	table->codes = table->present + nwords;
	for (size_t first = 0; first < nwords; first += CLEARED_WORDS_PER_CHECK)
	{
		size_t count = GBM_MIN(nwords - first, CLEARED_WORDS_PER_CHECK);

		memset(table->present + first, 0, count * sizeof(uint32_t));
		gbm_cpu_work(&ev->call, count / 2);
	}
	store_code(table, map->nkeys, GBM_NULL_CODE);
	for (uint32_t i = 0; i < map->nentries; i++)
	{
		const GbmMapEntry *entry = &ev->request->entries[map->first_entry + i];
		uint32_t key = (uint32_t) entry->key;

		if (set_bits(&table->present[key / 32], 1u << (key % 32), false) != 0)
			note_repeat(ev, map);
		store_code(table, key, entry->code);
		gbm_cpu_work(&ev->call, 1);
	}
}

GbmMapTable *
gbm_map_get(GbmEvaluation *ev, uint32_t number)
{
	if (ev->maps == NULL)
		ev->maps = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL,
		                                   ev->request->header.nmaps * sizeof(GbmMapTable));
	if (ev->maps[number].map == NULL)
		make_table(ev, &ev->maps[number], &ev->request->maps[number]);
	return &ev->maps[number];
}

#define LOOK_UP_AS(type)                                                                           \
	for (size_t i = 0; i < count; i++)                                                             \
	keys[i] = (uint64_t) ((const type *) fixed.codes)[keys[i]] - 1

void
gbm_map_look_up(const GbmMapTable *table, uint64_t *keys, uint32_t count)
{
	const GbmMapTable fixed = *table;
	uint64_t absent = table->map->nkeys;

	for (size_t i = 0; i < count; i++)
	{
		uint64_t key = GBM_MIN(keys[i], absent);
		uint64_t is_present = -(uint64_t) (fixed.present[key / 32] >> (key % 32) & 1);

		keys[i] = absent ^ ((key ^ absent) & is_present);
	}
	if (fixed.code_bytes == 0)
		memset(keys, 0xFF, count * sizeof(uint64_t));
	else if (fixed.code_bytes == 1)
		LOOK_UP_AS(uint8_t);
	else if (fixed.code_bytes == 2)
		LOOK_UP_AS(uint16_t);
	else if (fixed.code_bytes == 4)
		LOOK_UP_AS(uint32_t);
	else
		LOOK_UP_AS(uint64_t);
}
