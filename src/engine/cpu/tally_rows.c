/*
 * tally_rows.c
 *	  Takes a tile's matches through a tally's tables one step at a time, so that the slots of the
 *	  coming rows can be fetched ahead.
 */
#include "engine/cpu/tally_rows.h"

#include "engine/cpu/codes.h"
#include "engine/cpu/keys.h"
#include "engine/cpu/tally_strings.h"
#include "engine/cpu/team.h"
#include "engine/prefetch.h"

#define ROWS_AHEAD 16u
#define CACHED_TOTALS 4096u

/* What a thread has yet to add to a word of the records.  Threads would fight over a hot group. */
typedef struct CachedTotal
{
	uint64_t *word;
	uint64_t addend;
} CachedTotal;

/* A thread's own.  The arrays have an item for each row of a tile. */
typedef struct GbmTallyScratch
{
	uint64_t *groups;
	uint64_t *values;
	uint32_t *codes; /* GBM_NONE for NULL */
	CachedTotal totals[CACHED_TOTALS];
} Scratch;

/* A reader goes through a tile once, so finding a portion's rows takes further ones. */
struct GbmTallyTask
{
	GbmColumnReader *of_axes;
	GbmColumnReader *of_portion;
	GbmColumnReader *of_measures;
};

static Scratch *
scratch_of(GbmEvaluation *ev)
{
	Scratch **scratch = &ev->tally->scratch[ev->thread];
	size_t nrows = (size_t) 32 * ev->tile_groups + ROWS_AHEAD;

	if (*scratch == NULL)
	{
		*scratch = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, sizeof(Scratch));
		(*scratch)->groups = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, nrows * sizeof(uint64_t));
		(*scratch)->values = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, nrows * sizeof(uint64_t));
		(*scratch)->codes = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, nrows * sizeof(uint32_t));
	}
	return *scratch;
}

static inline void
add_total(Scratch *scratch, uint64_t *word, uint64_t addend)
{
	CachedTotal *total = &scratch->totals[(uintptr_t) word / sizeof(uint64_t) % CACHED_TOTALS];

	if (total->word == word)
	{
		total->addend += addend;
		return;
	}
	if (total->word != NULL)
		gbm_word_add(total->word, total->addend);
	*total = (CachedTotal){word, addend};
	gbm_prefetch_to_write(word);
}

/* Fills in the rows' codes, and their values: numbers, or places of strings. */
static void
read_values(GbmEvaluation *ev, Scratch *scratch, const GbmAxis *axis, GbmColumnReader *reader,
            GbmTile rows)
{
	const GbmColumn *column = reader->column;
	bool has_strings = gbm_column_has_strings(ev->request, column);
	uint64_t base = has_strings ? GBM_STRING_PLACE(column->keys, 0) : axis->base;
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		for (uint32_t i = 0; i < decoder.count; i++)
		{
			uint64_t code = decoder.codes[i];

			scratch->values[decoder.first + i] = code + base;
			scratch->codes[decoder.first + i] =
				code == GBM_NULL_CODE ? GBM_NONE : GBM_STRING_CODE(code);
		}
	}
	if (column->keys != GBM_NONE && !has_strings)
		gbm_keys_read(ev, column, scratch->codes, decoder.first, 0, scratch->values);
}

static void
shorten_all(uint64_t *words, GbmHashTable table, uint64_t *numbers, uint32_t count)
{
	for (uint32_t i = 0; i < count && table.nslots > 0; i++)
	{
		if (i + ROWS_AHEAD < count)
			gbm_prefetch(words + table.first_word +
			             gbm_table_first_slot(table, gbm_number_hash(numbers[i + ROWS_AHEAD])));
		numbers[i] = gbm_table_shorten(words, table, numbers[i]);
	}
}

static void
number_strings(GbmEvaluation *ev, Scratch *scratch, const GbmKeyLayout *key, uint32_t *memo,
               uint32_t count)
{
	uint64_t places[GBM_DECODED_ROWS];
	uint32_t rows[GBM_DECODED_ROWS];

	for (uint32_t first = 0; first < count; first += GBM_DECODED_ROWS)
	{
		uint32_t nunknown = 0;

		for (uint32_t i = first; i < GBM_MIN(first + GBM_DECODED_ROWS, count); i++)
		{
			uint32_t code = scratch->codes[i];
			uint32_t known = code == GBM_NONE ? 1 : memo != NULL ? gbm_word_load(memo + code) : 0;

			places[nunknown] = scratch->values[i];
			rows[nunknown] = i;
			nunknown += known == 0;
			scratch->values[i] = known - 1;
		}
		gbm_strings_enter(ev, ev->tally->tables.words, key->values, places, nunknown);
		for (uint32_t i = 0; i < nunknown; i++)
		{
			scratch->values[rows[i]] = places[i];
			if (memo != NULL)
				__atomic_store_n(memo + scratch->codes[rows[i]], places[i] + 1, __ATOMIC_RELAXED);
		}
	}
}

/* Replaces the values by their digits.  Those of NULL rows are undefined. */
static void
find_digits(GbmEvaluation *ev, Scratch *scratch, const GbmKeyLayout *key, uint64_t memo_word,
            uint32_t count)
{
	uint64_t *words = ev->tally->tables.words;
	uint64_t *values = scratch->values;

	gbm_cpu_work(&ev->call, (uint64_t) count * 4);
	if (key->is_string)
		number_strings(ev, scratch, key, memo_word != 0 ? (uint32_t *) (words + memo_word) : NULL,
		               count);
	else if (key->values.nslots > 0)
	{
		for (uint32_t i = 0; i < count; i++)
			values[i] = scratch->codes[i] != GBM_NONE ? values[i] : 0;
		shorten_all(words, key->values, values, count);
	}
	else
	{
		for (uint32_t i = 0; i < count; i++)
			values[i] = gbm_tally_digit(words, key, values[i]);
	}
}

static void
extend_groups(GbmEvaluation *ev, Scratch *scratch, const GbmKeyLayout *key, uint32_t count)
{
	shorten_all(ev->tally->tables.words, key->earlier, scratch->groups, count);
	for (uint32_t i = 0; i < count; i++)
		scratch->groups[i] = scratch->groups[i] * key->radix +
		                     (scratch->codes[i] != GBM_NONE ? scratch->values[i] : key->radix - 1);
}

static void
count_pairs(GbmEvaluation *ev, Scratch *scratch, const GbmKeyLayout *argument, uint32_t count,
            bool are_counted)
{
	const GbmTallyTables *tables = &ev->tally->tables;
	const uint64_t *table = tables->words + argument->pairs.first_word;
	uint64_t *pairs = scratch->values;

	for (uint32_t i = 0; i < count; i++)
		pairs[i] += scratch->groups[i] * argument->radix;
	for (uint32_t i = 0; i < count; i++)
	{
		uint64_t coming = pairs[GBM_MIN(i + ROWS_AHEAD, count - 1)];

		gbm_prefetch(table + (argument->pairs.nslots > 0
		                          ? gbm_table_first_slot(argument->pairs, gbm_number_hash(coming))
		                          : coming / 64));
		if (scratch->codes[i] != GBM_NONE &&
		    gbm_tally_add_pair(tables->words, argument, pairs[i]) && are_counted)
			add_total(scratch, gbm_tally_record(tables, scratch->groups[i]) + argument->count, 1);
	}
}

static void
summarise(GbmEvaluation *ev, Scratch *scratch, GbmColumnReader *reader, uint32_t number,
          GbmTile rows)
{
	const GbmTallyTables *tables = &ev->tally->tables;
	uint32_t flags = ev->request->measures[ev->task->first_measure + number].flags;
	uint32_t word =
		tables->layout->tally.ncounts + (ev->task->first_summary + number) * GBM_SUMMARY_WORDS;
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		for (uint32_t i = 0; i < decoder.count; i++)
		{
			uint64_t *record = gbm_tally_record(tables, scratch->groups[decoder.first + i]);
			GbmSummary *summary = (GbmSummary *) (record + word);
			uint64_t code = decoder.codes[i];

			if (code == GBM_NULL_CODE)
				continue;
			add_total(scratch, &summary->count, 1);
			if (flags & GBM_MEASURE_SUM)
				add_total(scratch, &summary->sum_low, (uint32_t) code);
			if ((flags & GBM_MEASURE_SUM) && code >> 32 != 0)
				add_total(scratch, &summary->sum_high, code >> 32);
			if (flags & GBM_MEASURE_MIN)
				gbm_word_raise(&summary->min_complement, ~code);
			if (flags & GBM_MEASURE_MAX)
				gbm_word_raise(&summary->max, code);
		}
	}
}

/* Clears the rows of other portions. */
static void
keep_portion(GbmEvaluation *ev, Scratch *scratch, GbmTallyTask *state, GbmTile rows)
{
	const GbmTally *tally = &ev->request->header.tally;
	uint32_t count = ev->simd->count(rows.groups, rows.ngroups);
	uint32_t end = tally->nkeys + (tally->divides_arguments != 0);
	uint64_t *hashes = memset(scratch->groups, 0, count * sizeof(uint64_t));

	for (uint32_t a = tally->divides_arguments ? tally->nkeys : 0; a < end; a++)
	{
		const GbmAxis *axis = &ev->request->axes[ev->task->first_axis + a];
		bool is_string = ev->request->tally_keys[axis->key].is_string;

		read_values(ev, scratch, axis, &state->of_portion[a], rows);
		for (uint32_t i = 0; i < count; i++)
			hashes[i] =
				gbm_hash_add(hashes[i], scratch->codes[i] == GBM_NONE ? 0
			                            : is_string ? gbm_string_hash(ev, scratch->values[i])
			                                        : scratch->values[i]);
	}
	for (uint32_t group = 0; group < rows.ngroups; group++)
	{
		for (uint32_t bits = rows.groups[group]; bits != 0; bits &= bits - 1)
		{
			if (!gbm_tally_is_in_portion(tally, *hashes++))
				rows.groups[group] ^= bits & -bits;
		}
	}
}

static GbmTallyTask *
begin_task(GbmEvaluation *ev)
{
	const GbmTask *task = ev->task;
	GbmTallyTask *state = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, sizeof(GbmTallyTask));
	size_t nreaders = (size_t) 2 * task->naxes + task->nmeasures;

	state->of_axes = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, nreaders * sizeof(GbmColumnReader));
	state->of_portion = state->of_axes + task->naxes;
	state->of_measures = state->of_portion + task->naxes;
	for (uint32_t a = 0; a < task->naxes; a++)
	{
		uint32_t column = ev->request->axes[task->first_axis + a].column;

		state->of_axes[a] = gbm_column_reader(ev, column);
		state->of_portion[a] = gbm_column_reader(ev, column);
	}
	for (uint32_t m = 0; m < task->nmeasures; m++)
		state->of_measures[m] =
			gbm_column_reader(ev, ev->request->measures[task->first_measure + m].column);
	return state;
}

static void
find_digits_of_axis(GbmEvaluation *ev, Scratch *scratch, GbmTallyTask *state, uint32_t a,
                    GbmTile rows, uint32_t count)
{
	const GbmAxis *axis = &ev->request->axes[ev->task->first_axis + a];

	read_values(ev, scratch, axis, &state->of_axes[a], rows);
	find_digits(ev, scratch, &ev->tally->layout.keys[axis->key],
	            ev->tally->memos[ev->task->first_axis + a], count);
}

static void
add_rows(GbmEvaluation *ev, Scratch *scratch, GbmTallyTask *state, GbmTile rows)
{
	const GbmTallyTables *tables = &ev->tally->tables;
	const GbmTallyLayout *layout = tables->layout;
	const GbmTask *task = ev->task;
	uint32_t count = ev->simd->count(rows.groups, rows.ngroups);

	if (count == 0)
		return;
	memset(scratch->groups, 0, count * sizeof(uint64_t));
	for (uint32_t a = 0; a < layout->tally.nkeys; a++)
	{
		find_digits_of_axis(ev, scratch, state, a, rows, count);
		extend_groups(ev, scratch, &layout->keys[a], count);
	}
	shorten_all(tables->words, layout->groups, scratch->groups, count);
	if (task->naxes > layout->tally.nkeys)
	{
		find_digits_of_axis(ev, scratch, state, layout->tally.nkeys, rows, count);
		count_pairs(ev, scratch, &layout->keys[gbm_tally_argument(ev->request, task)], count, true);
		return;
	}
	for (uint32_t i = 0; i < count; i++)
		add_total(scratch, gbm_tally_record(tables, scratch->groups[i]) + task->first_cell, 1);
	for (uint32_t m = 0; m < task->nmeasures; m++)
		summarise(ev, scratch, &state->of_measures[m], m, rows);
}

void
gbm_tally_add(GbmEvaluation *ev, GbmTallyTask **state, GbmTile rows)
{
	const GbmTally *tally = &ev->request->header.tally;
	uint64_t *words = ev->tally->tables.words;
	bool is_undivided = tally->divides_arguments && ev->task->naxes == tally->nkeys;

	if (words == NULL)
	{
		gbm_word_add(&ev->tally->nrows[gbm_tally_argument(ev->request, ev->task)],
		             ev->simd->count(rows.groups, rows.ngroups));
		return;
	}
	if (gbm_word_load(words + GBM_TALLY_OVERFLOWED) != 0 || (is_undivided && tally->portion != 0))
		return;
	if (*state == NULL)
		*state = begin_task(ev);
	if (tally->portion_bits > 0 && !is_undivided)
		keep_portion(ev, scratch_of(ev), *state, rows);
	add_rows(ev, scratch_of(ev), *state, rows);
}

static void
find_digit_of_seed(GbmEvaluation *ev, Scratch *scratch, const GbmSeedValue *seed)
{
	const GbmKeyLayout *key = &ev->tally->layout.keys[seed->key];

	scratch->codes[0] = seed->is_null ? GBM_NONE : 0;
	scratch->values[0] =
		key->is_string ? GBM_STRING_PLACE(ev->request->header.nblobs, seed->value) : seed->value;
	find_digits(ev, scratch, key, 0, 1);
}

/* A seed goes the way of a row. */
static void
plant_seed(GbmEvaluation *ev, Scratch *scratch, const GbmSeedValue *seed)
{
	const GbmTallyTables *tables = &ev->tally->tables;
	const GbmTallyLayout *layout = tables->layout;

	scratch->groups[0] = 0;
	for (uint32_t k = 0; k < layout->tally.nkeys; k++, seed++)
	{
		find_digit_of_seed(ev, scratch, seed);
		extend_groups(ev, scratch, &layout->keys[k], 1);
	}
	shorten_all(tables->words, layout->groups, scratch->groups, 1);
	*gbm_tally_record(tables, scratch->groups[0]) |= GBM_SEEDED;
	if (seed->key == GBM_NONE)
		return;
	find_digit_of_seed(ev, scratch, seed);
	count_pairs(ev, scratch, &layout->keys[seed->key], 1, false);
}

void
gbm_tally_plant_seeds(GbmEvaluation *ev)
{
	const GbmRequestHeader *header = &ev->request->header;

	for (uint32_t i = 0; i < header->nseeds; i += header->tally.nkeys + 1)
		plant_seed(ev, scratch_of(ev), &ev->request->seeds[i]);
}

void
gbm_tally_complete_totals(GbmEvaluation *ev)
{
	const GbmCpuTally *tally = ev->tally;

	for (uint32_t thread = 0; thread < gbm_team_size(ev); thread++)
	{
		for (uint32_t i = 0; i < CACHED_TOTALS && tally->scratch[thread] != NULL; i++)
		{
			const CachedTotal *total = &tally->scratch[thread]->totals[i];

			if (total->word != NULL)
				*total->word += total->addend;
		}
	}
}
