/*
 * scores.c
 *	  Turns an aggregate's probes into addends, and the constants of HAVING into bounds.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"

#include "aggregate/functions.h"
#include "aggregate/scores.h"

/* Above the rounding of a score's addends, and of any result but a real.  A count is exact. */
#define TOLERANCE 1e-12
#define TOLERANCE_OF_REAL 1e-6

double
gbm_value_as_score(Oid type, Datum value)
{
	switch (type)
	{
		case NUMERICOID:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case FLOAT8OID:
			return DatumGetFloat8(value);
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
		case DATEOID:
			return DatumGetInt32(value);
		default:
			return (double) DatumGetInt64(value);
	}
}

static GbmScore
bounds_of(int strategy, double bound)
{
	GbmScore score = {.least = bound, .greatest = bound};

	if (strategy < BTEqualStrategyNumber)
		score.least = -INFINITY;
	if (strategy > BTEqualStrategyNumber)
		score.greatest = INFINITY;
	if (strategy == BTLessStrategyNumber)
		score.greatest = nextafter(bound, -INFINITY);
	if (strategy == BTGreaterStrategyNumber)
		score.least = nextafter(bound, INFINITY);
	return score;
}

/* A NULL count is no limit, and a NULL offset is 0.  The Limit node rejects a negative one. */
static uint32
count_best(List *exprs, int first, ExprContext *econtext)
{
	double nbest = 0;
	ListCell *cell;

	for_each_from (cell, exprs, first)
	{
		bool isnull;
		int64 count = DatumGetInt64(ExecEvalExprSwitchContext(lfirst(cell), econtext, &isnull));

		if (isnull ? foreach_current_index(cell) == first : count < 0)
			return 0;
		nbest += isnull ? 0 : (double) count;
	}
	return nbest <= GBM_MAX_BEST ? (uint32) nbest : 0;
}

/* The best groups can be told only if the engine knows every condition. */
void
gbm_shortlist_bind(const GbmShortlist *shortlist, List *exprs, ExprContext *econtext,
                   GbmBoundShortlist *bound)
{
	bound->nconditions = 0;
	for (int i = 0; i < shortlist->nconditions; i++)
	{
		const GbmGroupCondition *condition = &shortlist->conditions[i];
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(list_nth(exprs, i), econtext, &isnull);
		double number = isnull ? 0 : gbm_value_as_score(condition->bound_type, value);

		if (isnan(number))
			continue;
		bound->outputs[bound->nconditions] = condition->output;
		bound->conditions[bound->nconditions++] =
			isnull ? (GbmScore){.least = INFINITY, .greatest = -INFINITY}
				   : bounds_of(condition->strategy, number);
	}
	bound->nbest = shortlist->has_limit && bound->nconditions == shortlist->nconditions
	                   ? count_best(exprs, shortlist->nconditions, econtext)
	                   : 0;
}

static void
append_addend(GbmRequestParts *parts, GbmAddend addend)
{
	gbm_part_append(&parts->addends, &addend, sizeof(addend), 1);
}

/* False if the probes do not give the aggregate's value. */
static bool
append_probes(GbmRequestParts *parts, const GbmCellRun *run, const GbmReading *reading)
{
	uint32 first_word = parts->header.tally.ncounts + run->first_summary * GBM_SUMMARY_WORDS;
	bool is_float = gbm_number_class(reading->type) == GBM_NUMBER_FLOAT;
	bool is_sum = reading->flag == GBM_MEASURE_SUM;

	/* A float's extreme is a rank.  In this unit, the least margin spans those of the two zeros. */
	double unit = !is_float ? pow(10, -reading->scale) : is_sum ? 1 : FLT_MIN / 2;

	if (reading->column >= 0 || reading->rounding.residue != NULL)
		return false;
	for (int i = 0; i < (is_sum ? reading->nprobes : 1); i++)
	{
		const GbmProbe *probe = &reading->probes[i];

		if (probe->flag != reading->flag || probe->measure == GBM_PROBE_OF_NO_ROW)
			continue;
		append_addend(parts,
		              (GbmAddend){first_word + probe->measure * GBM_SUMMARY_WORDS, probe->flag,
		                          ldexp(unit, probe->exponent),
		                          ldexp(unit * (double) (int128) probe->offset, probe->exponent),
		                          i == 0});
	}
	return true;
}

static bool
feeds(const GbmPass *pass, int accumulator)
{
	for (int i = 0; i < pass->naccumulators; i++)
	{
		if (pass->accumulators[i] == accumulator)
			return true;
	}
	return pass->grouping->distinct == accumulator;
}

/* An accumulator that counts has each of its rows stand for this value. */
static bool
append_accumulator(GbmRequestParts *parts, const GbmAggregation *aggregation, List *runs,
                   int accumulator, double of_row, GbmScore *score)
{
	ListCell *cell;

	foreach (cell, runs)
	{
		const GbmCellRun *run = lfirst(cell);

		if (!feeds(run->pass, accumulator))
			continue;
		if (!gbm_asks(&aggregation->accumulators[accumulator], GBM_ASKS_MEASURE))
		{
			append_addend(parts,
			              (GbmAddend){.word = run->first_cell, .offset = of_row, .weight = 1});
			continue;
		}

		const GbmReading *reading = &run->segment->readings[accumulator];

		if (!append_probes(parts, run, reading))
			return false;
		if (reading->flag == GBM_MEASURE_MAX)
			score->kind = GBM_SCORE_MAX;
	}
	return true;
}

/* The score has its bounds. */
static bool
append_score(GbmRequestParts *parts, const GbmAggregation *aggregation, List *runs, int number,
             GbmScore score, bool null_is_zero)
{
	const GbmAggregateOutput *output = &aggregation->outputs[number];

	score.kind = gbm_aggregate_score(output);
	score.first_addend = GBM_PART_COUNT(parts->addends, GbmAddend);
	if (score.kind != GBM_SCORE_COUNT)
		score.tolerance = output->type == FLOAT4OID ? TOLERANCE_OF_REAL : TOLERANCE;
	if (!append_accumulator(parts, aggregation, runs, output->source,
	                        score.kind == GBM_SCORE_COUNT ? 1 : (double) output->factor, &score))
		return false;
	if (output->second_source >= 0)
		append_accumulator(parts, aggregation, runs, output->second_source, 0, &score);

	/* A count is a sum that is never NULL. */
	if (null_is_zero)
		score.kind = GBM_SCORE_COUNT;
	score.naddends = GBM_PART_COUNT(parts->addends, GbmAddend) - score.first_addend;
	gbm_part_append(&parts->scores, &score, sizeof(score), 1);
	return true;
}

void
gbm_scores_append(const GbmAggregation *aggregation, const GbmBoundShortlist *bound, List *runs,
                  GbmRequestParts *parts)
{
	GbmTally *tally = &parts->header.tally;
	bool ranks =
		bound->nbest > 0 && append_score(parts, aggregation, runs, aggregation->shortlist.ranked,
	                                     (GbmScore){0}, aggregation->shortlist.null_is_zero);
	bool has_all = true;

	for (int i = 0; i < bound->nconditions; i++)
		has_all &=
			append_score(parts, aggregation, runs, bound->outputs[i], bound->conditions[i], false);
	if (ranks && !has_all)
	{
		parts->scores.len -= sizeof(GbmScore);
		memmove(parts->scores.data, parts->scores.data + sizeof(GbmScore), parts->scores.len);
	}
	tally->nbest = ranks && has_all ? bound->nbest : 0;
	tally->is_descending = aggregation->shortlist.is_descending;
	tally->nulls_first = aggregation->shortlist.nulls_first;
}
