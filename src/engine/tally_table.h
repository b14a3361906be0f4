/*
 * tally_table.h
 *	  The tables in which both engines make a tally, from any number of threads at once.
 *
 * Each key turns a row's value into a digit: its distance from the least value, or else its slot in
 * a hash table.  The digits make a number, which a further table shortens whenever it would pass 63
 * bits, and at the end if most numbers would be unused.  That is the group's place among the
 * records.  Each step can be undone, so the keys are stored nowhere else.
 *
 * All tables lie in one stretch of words, which start as zeros.  A slot is set once and never
 * changes, so a stale read can only find it empty, and the exchange that follows corrects that.
 */
#ifndef GBM_TALLY_TABLE_H
#define GBM_TALLY_TABLE_H

#include "engine/request.h"

/* The first words of the tables. */
#define GBM_TALLY_OVERFLOWED 0u
#define GBM_TALLY_NROWS 1u /* of the result */
#define GBM_TALLY_FIRST_TABLE 4u

#define GBM_SEEDED (UINT64_C(1) << 63) /* in a record's first count */

/* At two thirds full, fewer than one search in 10^15 goes so far. */
#define GBM_MAX_PROBES_OF_TABLE 512u

/* Open addressing.  Zero marks an empty slot, so the number 0 has a slot after the last. */
typedef struct GbmHashTable
{
	uint64_t first_word;
	uint64_t nslots; /* 0 where no table is needed; below 2^31 */
} GbmHashTable;

typedef struct GbmKeyLayout
{
	GbmHashTable earlier; /* of a key: shortens the number that the digits before it make */
	GbmHashTable values;
	GbmHashTable pairs; /* of an argument: of group and digit.  Without slots, a bit for each */
	uint64_t least;
	uint64_t radix; /* the last digit is NULL's */
	uint32_t is_string;
	uint32_t count;
} GbmKeyLayout;

typedef struct GbmTallyLayout
{
	GbmTally tally;
	GbmHashTable groups;
	uint64_t first_record;
	uint32_t ngroups;      /* records, most of which may stay empty */
	uint32_t record_words; /* fewer than 2^32 in all */
	uint32_t nlanes;       /* see gbm_tally_best_of_lane() */
	uint32_t nscores;
	uint64_t nwords;
	GbmKeyLayout keys[GBM_MAX_TALLY_KEYS];
} GbmTallyLayout;

/* The pointers are into the memory of whatever does the work. */
typedef struct GbmTallyTables
{
	uint64_t *words;
	const GbmTallyLayout *layout;
	const GbmScore *scores;
	const GbmAddend *addends;
} GbmTallyTables;

#ifdef __cplusplus
extern "C"
{
#endif

	/* The place in tally_keys[] of the task's argument, or 0 if it has none. */
	extern uint32_t gbm_tally_argument(const GbmRequest *request, const GbmTask *task);

	/*
	 * Sizes the tables for nrows[k] matches of the tasks whose gbm_tally_argument() is k.  If that
	 * takes over max_bytes, makes them smaller in the hope that values repeat.  False if none fit.
	 */
	extern bool gbm_tally_lay_out(const GbmRequest *request, const uint64_t *nrows,
	                              uint64_t max_bytes, GbmTallyLayout *layout);

	/*
	 * Adds what room is left for memos.  A memo has a uint32 for each string of a dictionary: its
	 * digit plus one, once that is known.  Sets the first word of each axis's memo, or else 0.
	 */
	extern void gbm_tally_add_memos(const GbmRequest *request, uint64_t max_bytes,
	                                GbmTallyLayout *layout, uint64_t *first_words);

#ifdef __cplusplus
}
#endif

#ifdef __CUDA_ARCH__
#define GBM_WORD(word) reinterpret_cast<unsigned long long *>(word)
#define gbm_word_load(word) __ldca(GBM_WORD(word))
#define gbm_word_add(word, value) atomicAdd(GBM_WORD(word), value)
#define gbm_word_or(word, value) atomicOr(GBM_WORD(word), value)
#else
#define gbm_word_load(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define gbm_word_add(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define gbm_word_or(word, value) __atomic_fetch_or(word, value, __ATOMIC_RELAXED)
#endif

/* Sets a word that is zero.  Returns what it held. */
GBM_SHARED_FUNCTION uint64_t
gbm_word_claim(uint64_t *word, uint64_t value)
{
	uint64_t held = gbm_word_load(word);

#ifdef __CUDA_ARCH__
	return held != 0 ? held : atomicCAS(GBM_WORD(word), 0, value);
#else
	if (held == 0)
		__atomic_compare_exchange_n(word, &held, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return held;
#endif
}

GBM_SHARED_FUNCTION void
gbm_word_raise(uint64_t *word, uint64_t value)
{
	uint64_t held = gbm_word_load(word);

#ifdef __CUDA_ARCH__
	if (held < value)
		atomicMax(GBM_WORD(word), value);
#else
	while (held < value && !__atomic_compare_exchange_n(word, &held, value, true, __ATOMIC_RELAXED,
	                                                    __ATOMIC_RELAXED))
		;
#endif
}

/* A hash starts as a string's length, or as 0, and takes in eight bytes at a time. */
GBM_SHARED_FUNCTION uint64_t
gbm_hash_add(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
	return hash ^ hash >> 29;
}

GBM_SHARED_FUNCTION uint64_t
gbm_hash_finish(uint64_t hash)
{
	hash = (hash ^ hash >> 32) * UINT64_C(0xD6E8FEB86659FD93);
	return hash ^ hash >> 32;
}

/* The hash is of the values that divide the portions.  Both engines must agree on it. */
GBM_SHARED_FUNCTION bool
gbm_tally_is_in_portion(const GbmTally *tally, uint64_t hash)
{
	return (uint32_t) gbm_hash_finish(hash + 1) >> (32 - tally->portion_bits) == tally->portion;
}

GBM_SHARED_FUNCTION uint32_t
gbm_table_first_slot(GbmHashTable table, uint64_t hash)
{
	return (uint32_t) ((hash >> 32) * table.nslots >> 32);
}

GBM_SHARED_FUNCTION uint64_t
gbm_number_hash(uint64_t number)
{
	return gbm_hash_finish(gbm_hash_add(0, number));
}

/* Moves a search on.  False once the tally has overflowed; the slot is then still in the table. */
GBM_SHARED_FUNCTION bool
gbm_table_next_slot(uint64_t *words, GbmHashTable table, uint32_t *slot, uint32_t nprobes)
{
	*slot = *slot + 1 < table.nslots ? *slot + 1 : 0;
	if (nprobes == GBM_MAX_PROBES_OF_TABLE)
		gbm_word_claim(words + GBM_TALLY_OVERFLOWED, 1);
	return nprobes % 16 != 0 || gbm_word_load(words + GBM_TALLY_OVERFLOWED) == 0;
}

/* Finds the number's slot, or gives it one. */
GBM_SHARED_FUNCTION uint32_t
gbm_table_enter(uint64_t *words, GbmHashTable table, uint64_t number, bool *is_new)
{
	uint32_t slot = number != 0 ? gbm_table_first_slot(table, gbm_number_hash(number))
	                            : (uint32_t) table.nslots;
	uint64_t stored = number != 0 ? number : 1;

	for (uint32_t nprobes = 1;; nprobes++)
	{
		uint64_t held = gbm_word_claim(words + table.first_word + slot, stored);

		*is_new = held == 0;
		if (held == 0 || held == stored || !gbm_table_next_slot(words, table, &slot, nprobes))
			return slot;
	}
}

/* The number itself if there is no table. */
GBM_SHARED_FUNCTION uint64_t
gbm_table_shorten(uint64_t *words, GbmHashTable table, uint64_t number)
{
	bool is_new;

	return table.nslots > 0 ? gbm_table_enter(words, table, number, &is_new) : number;
}

GBM_SHARED_FUNCTION uint64_t
gbm_table_restore(const uint64_t *words, GbmHashTable table, uint64_t slot)
{
	return table.nslots == 0 ? slot : slot < table.nslots ? words[table.first_word + slot] : 0;
}

/* A string's slot holds its place, and above that some bits of its hash, which spare comparing. */
#define GBM_PLACE_MASK ((UINT64_C(1) << 42) - 1)

GBM_SHARED_FUNCTION uint64_t
gbm_string_entry(uint64_t place, uint64_t hash)
{
	return (hash | 1) << 42 | place;
}

/* Only damage puts a number outside its key's bounds. */
GBM_SHARED_FUNCTION uint64_t
gbm_tally_digit(uint64_t *words, const GbmKeyLayout *key, uint64_t number)
{
	uint64_t digit = gbm_table_shorten(words, key->values, number - key->least);

	return digit < key->radix - 1 ? digit : 0;
}

/* Adds a digit to the number that the earlier keys make. */
GBM_SHARED_FUNCTION uint64_t
gbm_tally_extend(uint64_t *words, const GbmKeyLayout *key, uint64_t number, uint64_t digit)
{
	return gbm_table_shorten(words, key->earlier, number) * key->radix + digit;
}

GBM_SHARED_FUNCTION uint64_t *
gbm_tally_record(const GbmTallyTables *tables, uint64_t group)
{
	return tables->words + tables->layout->first_record + group * tables->layout->record_words;
}

/* Notes that a group has a value of an argument.  True for the first to do so. */
GBM_SHARED_FUNCTION bool
gbm_tally_add_pair(uint64_t *words, const GbmKeyLayout *argument, uint64_t pair)
{
	bool is_new;

	if (argument->pairs.nslots > 0)
	{
		gbm_table_enter(words, argument->pairs, pair, &is_new);
		return is_new;
	}

	uint64_t *word = words + argument->pairs.first_word + pair / 64;
	uint64_t bit = UINT64_C(1) << pair % 64;

	return (gbm_word_load(word) & bit) == 0 && (gbm_word_or(word, bit) & bit) == 0;
}

#endif
