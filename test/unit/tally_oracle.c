/*
 * tally_oracle.c
 *	  A group is known by a name, which spells out its values.  So is each of its arguments' values.
 */
#include "tally_oracle.h"

#include <math.h>
#include <stdlib.h>

#include "oracle.h"
#include "random_tally.h"

#define BUCKETS (1u << 16)
#define MAX_NAME_BYTES (1u << 16)

typedef struct Entry
{
	struct Entry *next; /* in its bucket */
	Bytes name;
	bool is_seeded;
	uint32_t nreturned;
	uint64_t words[]; /* of a group: its true record, and then the sum of those returned */
} Entry;

struct TrueTally
{
	const Query *query;
	uint32_t nwords; /* of a record */
	uint32_t ngroups;
	Entry **groups; /* those that have a count */
	Entry *buckets[BUCKETS];
	size_t name_bytes;
	uint8_t name[MAX_NAME_BYTES];
};

static void
spell(TrueTally *tally, const void *bytes, size_t nbytes)
{
	if (nbytes > MAX_NAME_BYTES - tally->name_bytes)
		abort();
	memcpy(tally->name + tally->name_bytes, bytes, nbytes);
	tally->name_bytes += nbytes;
}

/* Adds to the name.  A string is given by its place; false if there is no such. */
static bool
spell_value(TrueTally *tally, uint32_t key, uint64_t value, bool is_null)
{
	const GbmRequest *request = &tally->query->request;
	uint32_t blob = GBM_STRING_BLOB(value);
	uint8_t tag[] = {(uint8_t) key, is_null};

	spell(tally, tag, sizeof(tag));
	if (is_null || !request->tally_keys[key].is_string)
	{
		spell(tally, &value, is_null ? 0 : sizeof(value));
		return true;
	}

	bool is_seed = blob == request->header.nblobs;

	if (!is_seed &&
	    (blob > request->header.nblobs || request->blobs[blob].kind != GBM_BLOB_STRINGS))
		return false;

	uint32_t count =
		is_seed ? request->header.tally.nseed_strings : gbm_string_count(&request->blobs[blob]);

	if (GBM_STRING_CODE(value) >= count)
		return false;

	Bytes string =
		string_in(is_seed ? request->seed_strings : tally->query->sample->blobs[blob].data, count,
	              GBM_STRING_CODE(value));

	spell(tally, &string.size, sizeof(string.size));
	spell(tally, string.data, string.size);
	return true;
}

static void
spell_code(TrueTally *tally, const GbmAxis *axis, uint64_t code)
{
	const GbmRequest *request = &tally->query->request;
	const GbmColumn *column = &request->columns[axis->column];
	uint64_t value = code + axis->base;

	if (gbm_column_has_strings(request, column))
		value = GBM_STRING_PLACE(column->keys, code);
	else if (column->keys != GBM_NONE && code != GBM_NULL_CODE)
		value = ((const uint64_t *) tally->query->sample->blobs[column->keys].data)[code];
	spell_value(tally, axis->key, value, code == GBM_NULL_CODE);
}

/* Where the name's entry is, or would go. */
static Entry **
find(TrueTally *tally)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < tally->name_bytes; i++)
		hash = (hash ^ tally->name[i]) * 0x9E3779B1u;

	Entry **link = &tally->buckets[hash / (UINT32_MAX / BUCKETS + 1)];

	while (*link != NULL && ((*link)->name.size != tally->name_bytes ||
	                         memcmp((*link)->name.data, tally->name, tally->name_bytes) != 0))
		link = &(*link)->next;
	return link;
}

static Entry *
enter(TrueTally *tally, size_t nwords, bool *is_new)
{
	Entry **link = find(tally);

	*is_new = *link == NULL;
	if (*is_new)
	{
		*link = must_allocate(1, sizeof(Entry) + 2 * nwords * sizeof(uint64_t));
		(*link)->name = (Bytes){must_copy(tally->name, tally->name_bytes), tally->name_bytes};
	}
	return *link;
}

static void
plant_seed(TrueTally *tally, const GbmSeedValue *seed)
{
	const GbmRequest *request = &tally->query->request;
	uint32_t nkeys = request->header.tally.nkeys;
	bool is_new;

	tally->name_bytes = 0;
	for (uint32_t i = 0; i <= nkeys; i++, seed++)
	{
		if (i == nkeys)
			enter(tally, tally->nwords, &is_new)->is_seeded = true;
		if (seed->key == GBM_NONE)
			return;

		bool is_string = request->tally_keys[seed->key].is_string;

		spell_value(tally, seed->key,
		            is_string ? GBM_STRING_PLACE(request->header.nblobs, seed->value) : seed->value,
		            seed->is_null);
	}
	enter(tally, 0, &is_new);
}

static bool
has_count(const TrueTally *tally, const Entry *group)
{
	for (uint32_t i = 0; i < tally->query->request.header.tally.ncounts; i++)
	{
		if (group->words[i] != 0)
			return true;
	}
	return false;
}

static void
count_row(TrueTally *tally, Entry *group, uint32_t count)
{
	if (!has_count(tally, group))
		tally->groups[tally->ngroups++] = group;
	group->words[count]++;
}

static void
add_match(const GbmTask *task, const uint64_t *codes, void *argument)
{
	TrueTally *tally = argument;
	const GbmRequest *request = &tally->query->request;
	const GbmAxis *axes = task->naxes > 0 ? request->axes + task->first_axis : NULL;
	uint32_t nkeys = request->header.tally.nkeys;
	bool is_new;

	tally->name_bytes = 0;
	for (uint32_t k = 0; k < nkeys && k < task->naxes; k++)
		spell_code(tally, &axes[k], codes[k]);

	Entry *group = enter(tally, tally->nwords, &is_new);
	GbmSummary *summaries = (GbmSummary *) (group->words + request->header.tally.ncounts);

	if (task->naxes <= nkeys)
		count_row(tally, group, task->first_cell);
	else if (codes[nkeys] != GBM_NULL_CODE)
	{
		spell_code(tally, &axes[nkeys], codes[nkeys]);
		enter(tally, 0, &is_new);
		if (is_new)
			count_row(tally, group, request->tally_keys[axes[nkeys].key].count);
	}
	for (uint32_t m = 0; m < task->nmeasures; m++)
		oracle_summarize(tally->query, &request->measures[task->first_measure + m],
		                 codes[nkeys + m], &summaries[task->first_summary + m]);
}

TrueTally *
true_tally(const Query *query)
{
	const GbmRequestHeader *header = &query->request.header;
	TrueTally *tally = must_allocate(1, sizeof(TrueTally));
	size_t nrows = 0;

	for (uint32_t i = 0; i < header->ntasks; i++)
		nrows += query->request.tasks[i].nrows;
	tally->query = query;
	tally->nwords = header->row_codes - header->tally.nkeys;
	tally->groups = must_allocate(nrows, sizeof(Entry *));
	for (uint32_t i = 0; i < header->nseeds; i += header->tally.nkeys + 1)
		plant_seed(tally, &query->request.seeds[i]);
	oracle_visit_matches(query, add_match, tally);
	return tally;
}

void
true_tally_free(TrueTally *tally)
{
	for (uint32_t i = 0; i < BUCKETS; i++)
	{
		for (Entry *entry = tally->buckets[i], *next; entry != NULL; entry = next)
		{
			next = entry->next;
			free(entry->name.data);
			free(entry);
		}
	}
	free((void *) tally->groups);
	free(tally);
}

uint32_t
true_tally_count(const TrueTally *tally)
{
	return tally->ngroups;
}

/* An engine may be in doubt about anything nearer to the value than the margin. */
typedef struct Score
{
	long double value;
	long double margin;
	bool is_null;
} Score;

static long double
codes_of(const GbmAddend *addend, const GbmSummary *summary)
{
	if (addend->flag == GBM_MEASURE_SUM)
		return summary->sum_low + ldexpl(summary->sum_high, 32);
	return addend->flag == GBM_MEASURE_MIN ? ~summary->min_complement : summary->max;
}

static Score
score_of(const TrueTally *tally, const GbmScore *score, const Entry *group)
{
	long double sum = 0;
	long double least = INFINITY;
	long double greatest = -INFINITY;
	long double magnitude = 0;
	long double nrows = 0;

	for (uint32_t i = 0; i < score->naddends; i++)
	{
		const GbmAddend *addend = &tally->query->request.addends[score->first_addend + i];
		const uint64_t *word = group->words + addend->word;
		long double scaled =
			addend->flag != 0 ? addend->factor * codes_of(addend, (const GbmSummary *) word) : 0;

		if (*word == 0)
			continue;
		sum += scaled + addend->offset * (long double) *word;
		least = fminl(least, scaled + addend->offset);
		greatest = fmaxl(greatest, scaled + addend->offset);
		magnitude += fabsl(scaled) + fabs(addend->offset) * (long double) *word;
		nrows += addend->weight * (long double) *word;
	}

	Score result = {sum, score->tolerance * (3 * magnitude + 1),
	                nrows == 0 && score->kind != GBM_SCORE_COUNT};

	if (score->kind == GBM_SCORE_MEAN && nrows > 0)
		result.value = sum / nrows;
	if (score->kind == GBM_SCORE_MIN || score->kind == GBM_SCORE_MAX)
		result.value = score->kind == GBM_SCORE_MIN ? least : greatest;
	return result;
}

double
true_tally_some_score(const TrueTally *tally, const GbmScore *score, Random *random)
{
	if (tally->ngroups == 0)
		return 0;

	Score some = score_of(tally, score, tally->groups[random_below(random, tally->ngroups)]);

	return some.is_null ? 0 : (double) some.value;
}

const char *
true_tally_take(TrueTally *tally, const GbmResult *result)
{
	const GbmRequestHeader *header = &tally->query->request.header;
	uint32_t nkeys = header->tally.nkeys;

	if (result->nrows > header->capacity)
		return "the groups exceed the capacity";
	for (size_t i = 0; i < result->nrows; i++)
	{
		const uint64_t *row = result->codes + i * header->row_codes;

		tally->name_bytes = 0;
		for (uint32_t k = 0; k < nkeys; k++)
		{
			if (!spell_value(tally, k, row[k], result->nulls[i] >> k & 1))
				return "a string is in no dictionary";
		}

		Entry *group = *find(tally);

		if (group == NULL || !has_count(tally, group))
			return "a group has no rows";
		if (group->nreturned++ > 0 && !header->tally.divides_arguments)
			return "a group came back twice";
		for (uint32_t w = 0; w < tally->nwords; w++)
			group->words[tally->nwords + w] += row[nkeys + w];
	}
	return NULL;
}

/* A doubt of 1 favours the group by its margins, -1 disfavours it, and 0 gives the truth. */
static bool
meets_conditions(const TrueTally *tally, const Entry *group, int doubt)
{
	const GbmRequest *request = &tally->query->request;

	for (uint32_t i = request->header.tally.nbest > 0; i < request->header.nscores; i++)
	{
		const GbmScore *condition = &request->scores[i];
		Score score = score_of(tally, condition, group);

		if (score.is_null || score.value + doubt * score.margin < condition->least ||
		    score.value - doubt * score.margin > condition->greatest)
			return false;
	}
	return true;
}

/* The greatest is the best. */
static long double
rank_of(const TrueTally *tally, const Entry *group, int doubt)
{
	const GbmRequest *request = &tally->query->request;

	if (request->header.tally.nbest == 0)
		return 0;

	Score score = score_of(tally, &request->scores[0], group);

	if (score.is_null)
		return request->header.tally.nulls_first ? INFINITY : -INFINITY;
	return (request->header.tally.is_descending ? score.value : -score.value) +
	       doubt * score.margin;
}

static int
compare_ranks(const void *a, const void *b)
{
	return (*(const long double *) a < *(const long double *) b) -
	       (*(const long double *) a > *(const long double *) b);
}

/* The rank in that place, counted from 1, among the groups that compete. */
static long double
rank_in_place(const TrueTally *tally, uint32_t place, int doubt)
{
	long double *ranks = must_allocate(tally->ngroups, sizeof(long double));
	uint32_t count = 0;

	for (uint32_t i = 0; i < tally->ngroups; i++)
	{
		if (!tally->groups[i]->is_seeded && meets_conditions(tally, tally->groups[i], doubt))
			ranks[count++] = rank_of(tally, tally->groups[i], doubt);
	}
	qsort(ranks, count, sizeof(long double), compare_ranks);

	long double rank = place > 0 && place <= count ? ranks[place - 1] : -INFINITY;

	free(ranks);
	return rank;
}

static const char *
compare_records(const TrueTally *tally, const uint64_t *expected, const uint64_t *got)
{
	const GbmTally *shape = &tally->query->request.header.tally;
	const char *fault = memcmp(expected, got, shape->ncounts * sizeof(uint64_t)) != 0
	                        ? "a group has a wrong count"
	                        : NULL;

	for (uint32_t i = 0; i < shape->nsummaries && fault == NULL; i++)
		fault = oracle_compare_summaries(i, (const GbmSummary *) (expected + shape->ncounts) + i,
		                                 (const GbmSummary *) (got + shape->ncounts) + i);
	return fault;
}

const char *
true_tally_judge(TrueTally *tally, bool is_single)
{
	uint32_t nbest = tally->query->request.header.tally.nbest;
	long double least_wanted = rank_in_place(tally, nbest, 0);
	long double least_excused = rank_in_place(tally, 2 * nbest + 20, -1);
	const char *fault = NULL;

	for (uint32_t i = 0; i < tally->ngroups; i++)
	{
		Entry *group = tally->groups[i];
		uint64_t *returned = group->words + tally->nwords;
		bool is_wanted = group->is_seeded || (meets_conditions(tally, group, 0) &&
		                                      rank_of(tally, group, 0) >= least_wanted);
		bool is_excused =
			group->is_seeded || !is_single ||
			(meets_conditions(tally, group, 1) && rank_of(tally, group, 1) >= least_excused);

		if (group->nreturned == 0 && is_wanted)
			fault = "a wanted group is missing";
		if (group->nreturned > 0 && !is_excused)
			fault = "a group came back that is far from wanted";
		if (group->nreturned > 0 && fault == NULL)
			fault = compare_records(tally, group->words, returned);
		group->nreturned = 0;
		memset(returned, 0, tally->nwords * sizeof(uint64_t));
	}
	return fault;
}
