/*
 * tally_choice.h
 *	  Which groups of a finished tally go into the result.  Both engines share these functions.
 */
#ifndef GBM_TALLY_CHOICE_H
#define GBM_TALLY_CHOICE_H

#include <float.h>
#include <math.h>

#include "engine/tally_table.h"

/* The true score lies between the two. */
typedef struct GbmScoreRange
{
	double low;
	double high;
	bool is_null;
} GbmScoreRange;

/* The ranks order as unsigned numbers, the best last.  The true one lies between the two. */
typedef struct GbmStanding
{
	bool may_be_wanted;
	bool is_sure; /* to meet the conditions, and not seeded */
	uint64_t low;
	uint64_t high;
} GbmStanding;

/* The sum, the least or the greatest of the codes. */
GBM_SHARED_FUNCTION double
gbm_addend_codes(const GbmAddend *addend, const uint64_t *record)
{
	const GbmSummary *summary = (const GbmSummary *) (record + addend->word);

	if (addend->flag == GBM_MEASURE_SUM)
		return (double) summary->sum_low + (double) summary->sum_high * 4294967296.0;
	if (addend->flag == GBM_MEASURE_MIN)
		return (double) ~summary->min_complement;
	return addend->flag == GBM_MEASURE_MAX ? (double) summary->max : 0;
}

GBM_SHARED_FUNCTION GbmScoreRange
gbm_score_range(const GbmScore *score, const GbmAddend *addends, const uint64_t *record)
{
	bool is_extreme = score->kind >= GBM_SCORE_MIN;
	double value = 0;
	double magnitude = 0;
	double nrows = 0;

	for (uint32_t i = 0; i < score->naddends; i++)
	{
		const GbmAddend *addend = &addends[score->first_addend + i];
		double count = (double) (record[addend->word] & ~GBM_SEEDED);

		if (count == 0)
			continue;

		double scaled = addend->factor * gbm_addend_codes(addend, record);
		double offset = addend->offset * (is_extreme ? 1 : count);

		if (!is_extreme)
			value += scaled + offset;
		else if (nrows == 0 || (scaled + offset < value) == (score->kind == GBM_SCORE_MIN))
			value = scaled + offset;
		magnitude += fabs(scaled) + fabs(offset);
		nrows += addend->weight * count;
	}

	double divisor = score->kind == GBM_SCORE_MEAN && nrows > 0 ? nrows : 1;
	double margin = score->tolerance > 0 ? score->tolerance * magnitude / divisor + FLT_MIN : 0;
	GbmScoreRange range = {value / divisor - margin, value / divisor + margin,
	                       nrows == 0 && score->kind != GBM_SCORE_COUNT};

	return range;
}

/* Adding zero gives both zeros one rank. */
GBM_SHARED_FUNCTION uint64_t
gbm_score_rank(double score)
{
	return gbm_value_of_double(score + 0.0);
}

GBM_SHARED_FUNCTION GbmStanding
gbm_tally_standing(const GbmTallyTables *tables, const uint64_t *record)
{
	const GbmTally *tally = &tables->layout->tally;
	GbmStanding standing = {false, false, 0, UINT64_MAX};

	for (uint32_t i = 0; i < tally->ncounts && !standing.may_be_wanted; i++)
		standing.may_be_wanted = (record[i] & ~GBM_SEEDED) != 0;
	if (!standing.may_be_wanted || (record[0] & GBM_SEEDED) != 0)
		return standing;
	standing.is_sure = true;
	for (uint32_t i = 0; i < tables->layout->nscores; i++)
	{
		const GbmScore *score = &tables->scores[i];
		GbmScoreRange range = gbm_score_range(score, tables->addends, record);

		if (i > 0 || tally->nbest == 0)
		{
			standing.may_be_wanted &=
				!range.is_null && range.high >= score->least && range.low <= score->greatest;
			standing.is_sure &=
				!range.is_null && range.low >= score->least && range.high <= score->greatest;
		}
		else if (range.is_null)
			standing.low = standing.high = tally->nulls_first ? UINT64_MAX : 0;
		else
		{
			standing.low = gbm_score_rank(tally->is_descending ? range.low : -range.high);
			standing.high = gbm_score_rank(tally->is_descending ? range.high : -range.low);
		}
	}
	return standing;
}

/*
 * The groups are dealt to many more lanes than nbest.  Of the best ranks that the lanes are sure
 * of, the nbest-th is the cut: so many groups reach it, and since the best groups seldom share a
 * lane, few more do.  That takes one pass over the records, and no sort of them.
 */
GBM_SHARED_FUNCTION uint64_t
gbm_tally_best_of_lane(const GbmTallyTables *tables, uint64_t best, uint64_t group)
{
	GbmStanding standing = gbm_tally_standing(tables, gbm_tally_record(tables, group));

	return standing.is_sure && standing.low > best ? standing.low : best;
}

/* Takes a group's number apart.  Returns a bit for each key that is NULL. */
GBM_SHARED_FUNCTION uint64_t
gbm_tally_restore_keys(const GbmTallyTables *tables, uint64_t group, uint64_t *values)
{
	uint64_t number = gbm_table_restore(tables->words, tables->layout->groups, group);
	uint64_t nulls = 0;

	for (uint32_t k = tables->layout->tally.nkeys; k-- > 0;)
	{
		const GbmKeyLayout *key = &tables->layout->keys[k];
		uint64_t digit = number % key->radix;
		uint64_t value = gbm_table_restore(tables->words, key->values, digit) + key->least;

		nulls |= (uint64_t) (digit == key->radix - 1) << k;
		values[k] = digit == key->radix - 1 ? 0 : key->is_string ? value & GBM_PLACE_MASK : value;
		number = gbm_table_restore(tables->words, key->earlier, number / key->radix);
	}
	return nulls;
}

/* Gives the group a row of the result if it reaches the cut.  Rows past capacity are counted. */
GBM_SHARED_FUNCTION void
gbm_tally_offer(const GbmTallyTables *tables, uint64_t group, uint64_t cut, uint32_t capacity,
                uint64_t *nulls, uint64_t *rows)
{
	const uint64_t *record = gbm_tally_record(tables, group);
	GbmStanding standing = gbm_tally_standing(tables, record);

	if (!standing.may_be_wanted || standing.high < cut)
		return;

	uint32_t nkeys = tables->layout->tally.nkeys;
	uint32_t nwords = tables->layout->record_words;
	uint64_t place = gbm_word_add(tables->words + GBM_TALLY_NROWS, 1);

	if (place >= capacity)
		return;

	uint64_t *row = rows + place * (nkeys + nwords);

	nulls[place] = gbm_tally_restore_keys(tables, group, row);
	for (uint32_t i = 0; i < nwords; i++)
		row[nkeys + i] = i == 0 ? record[i] & ~GBM_SEEDED : record[i];
}

#endif
