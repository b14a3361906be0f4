/*
 * random_tally.c
 *	  Draws a tally: its keys and arguments, its tasks, its seeds and its scores.
 */
#include "random_tally.h"

#include <math.h>

#include "random_query.h"

#define MAX_SEEDS 40u
#define MAX_RUNS 3u
#define MAX_RUN_MEASURES 3u

typedef enum KeyKind
{
	KEY_STRINGS,
	KEY_DICTIONARY,
	KEY_CODES,
	KEY_ANYHOW, /* each segment has numbers of its own kind, which may be computed */
	KEY_KINDS
} KeyKind;

typedef struct Key
{
	KeyKind kind;
	uint32_t column;
	uint64_t base;
	GbmAxis axes[MAX_SAMPLE_SEGMENTS];
} Key;

/* Tasks that add to the same count and summaries. */
typedef struct Run
{
	uint32_t count;
	uint32_t first_summary;
	uint32_t nmeasures;
} Run;

typedef struct Draft
{
	Query query;
	Random *random;
	uint32_t nmasks;
	Key keys[GBM_MAX_TALLY_KEYS];
	uint32_t nruns;
	Run runs[MAX_RUNS];
	uint32_t flags[MAX_RUNS * MAX_RUN_MEASURES]; /* of each summary */
	Bytes seed_strings[MAX_SEEDS * GBM_MAX_TALLY_KEYS];
} Draft;

static void
note_values(Draft *draft, uint32_t k, uint64_t least, uint64_t greatest, uint64_t count)
{
	GbmTallyKey *key = &QUERY_EDIT(&draft->query, GbmTallyKey, tally_keys)[k];

	key->least = key->nvalues == 0 || least < key->least ? least : key->least;
	key->greatest = greatest > key->greatest ? greatest : key->greatest;
	key->nvalues = key->nvalues + count < count ? UINT64_MAX : key->nvalues + count;
}

static void
draw_keys(Draft *draft)
{
	static const uint32_t key_counts[] = {0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 5, 9};
	static const uint32_t argument_counts[] = {0, 0, 1, 1, 3};
	static const uint64_t bases[] = {0, 0, 1000, UINT64_C(1) << 63, UINT64_MAX};
	Random *random = draft->random;
	GbmTally *tally = &draft->query.request.header.tally;
	uint32_t narguments = RANDOM_PICK(random, argument_counts);

	tally->nkeys = RANDOM_PICK(random, key_counts);
	if (draft->query.sample->segments[0].task.nrows < 3000 && random_one_in(random, 25))
		tally->nkeys = GBM_MAX_TALLY_KEYS - narguments;
	tally->ncounts = narguments;
	for (uint32_t k = 0; k < tally->nkeys + narguments; k++)
	{
		Key *key = &draft->keys[k];

		key->kind = random_below(random, tally->nkeys > 9 ? KEY_ANYHOW : KEY_KINDS);
		key->column = random_below(random, SHARING_COLUMNS);
		key->base = RANDOM_PICK(random, bases);
		*QUERY_EXTEND(&draft->query, GbmTallyKey, tally_keys, 1) =
			(GbmTallyKey){.is_string = key->kind == KEY_STRINGS,
		                  .count = k < tally->nkeys ? 0 : k - tally->nkeys};
	}
}

static void
draw_runs(Draft *draft)
{
	GbmTally *tally = &draft->query.request.header.tally;

	draft->nruns = random_below(draft->random, MAX_RUNS + 1);
	draft->nruns += draft->nruns + tally->ncounts == 0;
	for (uint32_t r = 0; r < draft->nruns; r++)
	{
		draft->runs[r] = (Run){tally->ncounts++, tally->nsummaries,
		                       random_below(draft->random, MAX_RUN_MEASURES + 1)};
		for (uint32_t m = 0; m < draft->runs[r].nmeasures; m++)
			draft->flags[tally->nsummaries++] = random_below(draft->random, 8);
	}
}

/* For the latest task's segment. */
static GbmAxis
draw_axis(Draft *draft, uint32_t k)
{
	Query *query = &draft->query;
	const Key *key = &draft->keys[k];
	bool is_anyhow = key->kind == KEY_ANYHOW;
	uint32_t number = is_anyhow ? random_single_valued(query, draft->random) : key->column;
	bool with_keys = key->kind == KEY_DICTIONARY || (is_anyhow && random_one_in(draft->random, 2));
	GbmAxis axis = {.column = query_add_column(query, number, with_keys), .key = k};
	GbmColumn *column = &QUERY_EDIT(query, GbmColumn, columns)[axis.column];
	uint64_t last = column->ncodes - 1;

	if (column->ncodes == 0)
		return axis;
	axis.base = key->base > UINT64_MAX - last ? UINT64_MAX - last : key->base;
	if (key->kind == KEY_STRINGS)
	{
		column->keys = query_column(query, number)->strings;
		note_values(draft, k, 0, 0, column->ncodes);
	}
	else if (column->keys != GBM_NONE)
	{
		const uint64_t *keys = (const uint64_t *) query->sample->blobs[column->keys].data;

		note_values(draft, k, keys[0], keys[last], column->ncodes);
	}
	else
		note_values(draft, k, axis.base, axis.base + last, column->ncodes);
	return axis;
}

/* Most tasks match all rows, so that groups meet. */
static void
add_task(Draft *draft, uint32_t segment, uint32_t source)
{
	Query *query = &draft->query;

	add_random_task(query, draft->random, &query->sample->segments[segment], GBM_NONE)->source =
		source;
	if (random_one_in(draft->random, 3))
		add_random_filter(query, draft->random, draft->nmasks, 2);
	else
		query_add_node(query, GBM_OP_TRUE, 0);
	drop_needless_row_map(query);
}

static void
add_axis(Draft *draft, uint32_t segment, uint32_t k)
{
	*QUERY_EXTEND(&draft->query, GbmAxis, axes, 1) = draft->keys[k].axes[segment];
	query_latest_task(&draft->query)->naxes++;
}

static void
add_run(Draft *draft, const Run *run)
{
	Query *query = &draft->query;

	query_latest_task(query)->first_cell = run->count;
	query_latest_task(query)->first_summary = run->first_summary;
	for (uint32_t m = 0; m < run->nmeasures; m++)
		query_add_measure(query, random_single_valued(query, draft->random),
		                  draft->flags[run->first_summary + m], false);
}

/* A task for each run, and one for each argument. */
static void
add_segment(Draft *draft, uint32_t segment)
{
	Query *query = &draft->query;
	const GbmRequestHeader *header = &query->request.header;
	uint32_t source = GBM_NONE;

	if (random_one_in(draft->random, 4))
	{
		add_task(draft, segment, GBM_NONE);
		query_latest_task(query)->sink = GBM_SINK_KEPT;
		source = header->ntasks - 1;
	}
	for (uint32_t i = 0; i < header->tally.ncounts; i++)
	{
		add_task(draft, segment, source);
		for (uint32_t k = 0; k < header->ntally_keys && i == 0; k++)
			draft->keys[k].axes[segment] = draw_axis(draft, k);
		for (uint32_t k = 0; k < header->tally.nkeys; k++)
			add_axis(draft, segment, k);
		if (i < draft->nruns)
			add_run(draft, &draft->runs[i]);
		else
			add_axis(draft, segment, header->tally.nkeys + i - draft->nruns);
	}
}

/* Mostly the value that the row has. */
static GbmSeedValue
draw_seed_value(Draft *draft, uint32_t k, uint32_t segment, uint32_t row)
{
	static const char absent[] = "no row has this";
	const Query *query = &draft->query;
	const GbmAxis *axis = &draft->keys[k].axes[segment];
	const GbmColumn *column = &query->request.columns[axis->column];
	const uint64_t *codes = query->columns[axis->column]->codes.codes;
	bool is_new = codes == NULL || random_one_in(draft->random, 20);
	uint64_t code = is_new ? random_below(draft->random, 10) : codes[row];
	const uint8_t *dictionary =
		is_new || column->keys == GBM_NONE ? NULL : query->sample->blobs[column->keys].data;
	uint64_t value = axis->base + code;

	if (code == GBM_NULL_CODE)
		return (GbmSeedValue){.key = k, .is_null = true};
	if (draft->keys[k].kind == KEY_STRINGS)
	{
		value = draft->query.request.header.tally.nseed_strings++;
		draft->seed_strings[value] =
			dictionary != NULL ? string_in(dictionary, (uint32_t) column->ncodes, (uint32_t) code)
							   : (Bytes){(uint8_t *) absent, code};
	}
	else if (dictionary != NULL)
		value = ((const uint64_t *) dictionary)[code];
	note_values(draft, k, value, value, 1);
	return (GbmSeedValue){value, k, false};
}

static void
add_seeds(Draft *draft)
{
	Query *query = &draft->query;
	GbmRequestHeader *header = &query->request.header;
	uint32_t nkeys = header->tally.nkeys;

	for (uint64_t n = random_magnitude(draft->random, MAX_SEEDS + 1); n > 0; n--)
	{
		uint32_t segment = random_below(draft->random, query->sample->nsegments);
		uint32_t row = random_below(draft->random, query->sample->segments[segment].task.nrows);
		uint32_t argument = nkeys + random_below(draft->random, header->ntally_keys - nkeys + 1);
		GbmSeedValue *seed = QUERY_EXTEND(query, GbmSeedValue, seeds, nkeys + 1);

		for (uint32_t k = 0; k < nkeys; k++)
			seed[k] = draw_seed_value(draft, k, segment, row);
		seed[nkeys] = argument < header->ntally_keys
		                  ? draw_seed_value(draft, argument, segment, row)
		                  : (GbmSeedValue){.key = GBM_NONE};
	}
	if (header->tally.nseed_strings > 0)
	{
		Bytes blob = dictionary_of(draft->seed_strings, header->tally.nseed_strings);

		query->request.seed_strings = blob.data;
		header->nseed_strings = (uint32_t) blob.size;
	}
}

/* It takes one count, and others by chance; or by chance those summaries that can give it. */
static void
add_score(Draft *draft)
{
	static const uint32_t flags[] = {[GBM_SCORE_SUM] = GBM_MEASURE_SUM,
	                                 [GBM_SCORE_MEAN] = GBM_MEASURE_SUM,
	                                 [GBM_SCORE_MIN] = GBM_MEASURE_MIN,
	                                 [GBM_SCORE_MAX] = GBM_MEASURE_MAX};
	static const double factors[] = {1, 1, 0.01, 4294967296.0};
	static const double offsets[] = {0, 0, -3, 0.1, -1e15};
	Query *query = &draft->query;
	Random *random = draft->random;
	const GbmRequestHeader *header = &query->request.header;
	const GbmTally *tally = &header->tally;
	bool counts = tally->nsummaries == 0 || random_one_in(random, 3);
	uint32_t kind = counts ? GBM_SCORE_COUNT : GBM_SCORE_SUM + random_below(random, 4);
	uint32_t certain = random_below(random, tally->ncounts);
	GbmScore score = {.kind = kind,
	                  .first_addend = header->naddends,
	                  .tolerance = counts ? 0 : 1e-12,
	                  .least = random_below(random, 4),
	                  .greatest = INFINITY};

	for (uint32_t i = 0; i < tally->ncounts && counts; i++)
	{
		if (i == certain || random_one_in(random, 3))
			*QUERY_EXTEND(query, GbmAddend, addends, 1) = (GbmAddend){i, 0, 0, 1, 1};
	}
	for (uint32_t i = 0; i < tally->nsummaries && !counts; i++)
	{
		GbmAddend addend = {tally->ncounts + i * GBM_SUMMARY_WORDS, flags[kind], 0, 0, 1};

		addend.factor = RANDOM_PICK(random, factors);
		addend.offset = RANDOM_PICK(random, offsets);
		if ((draft->flags[i] & addend.flag) == 0)
			continue;
		*QUERY_EXTEND(query, GbmAddend, addends, 1) = addend;
		if (addend.flag == GBM_MEASURE_SUM && random_one_in(random, 4))
			*QUERY_EXTEND(query, GbmAddend, addends, 1) =
				(GbmAddend){addend.word, addend.flag, -0.5, 7, 0};
	}
	score.naddends = header->naddends - score.first_addend;
	*QUERY_EXTEND(query, GbmScore, scores, 1) = score;
}

static void
add_scores(Draft *draft)
{
	static const uint32_t condition_counts[] = {0, 0, 0, 1, 1, 2};
	static const uint32_t best_counts[] = {0, 1, 1, 3, 10, 10, 100, 2000};
	GbmTally *tally = &draft->query.request.header.tally;

	tally->nbest = RANDOM_PICK(draft->random, best_counts);
	tally->is_descending = random_below(draft->random, 2);
	tally->nulls_first = random_below(draft->random, 2);
	for (uint32_t n = (tally->nbest > 0) + RANDOM_PICK(draft->random, condition_counts); n > 0; n--)
		add_score(draft);
}

Query
random_tally(const Sample *sample, Random *random)
{
	Draft draft = {.query = query_begin(sample, GBM_OUTPUT_GROUPS), .random = random};
	GbmRequestHeader *header = &draft.query.request.header;

	draft.query.computes = random_one_in(random, 3);
	if (random_one_in(random, 3))
		draft.nmasks = fill_random_window(&draft.query, random, 3);
	draw_keys(&draft);
	draw_runs(&draft);
	for (uint32_t i = 0; i < sample->nsegments; i++)
	{
		add_segment(&draft, i);
		header->capacity += sample->segments[i].task.nrows;
	}
	if (random_one_in(random, 2))
		add_seeds(&draft);
	if (!random_one_in(random, 3))
		add_scores(&draft);
	header->row_codes =
		header->tally.nkeys + header->tally.ncounts + header->tally.nsummaries * GBM_SUMMARY_WORDS;
	return draft.query;
}
