/*
 * measure.c
 *	  Matches an aggregate's argument as a formula, and translates it for each segment.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "utils/typcache.h"

#include "aggregate/measure.h"
#include "query/bind/bind.h"
#include "query/match/clause.h"
#include "query/match/operator.h"
#include "query/request/program.h"
#include "query/value/translate.h"

static bool
match_extreme_code(const GbmScope *driver, const GbmSortedInput *argument, Node *expr,
                   GbmMeasureSource *source)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(driver, expr, &ref))
	{
		int strategy =
			gbm_operator_strategy(driver, ref, argument->sort_operator, argument->collation);

		if (strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber)
		{
			source->flag = strategy == BTLessStrategyNumber ? GBM_MEASURE_MIN : GBM_MEASURE_MAX;
			source->column = ref.column;
			return true;
		}
	}
	return false;
}

/* Of intervals, only the time between two timestamps can be told from its length. */
static uint32
extreme_flag(const GbmFormula *formula, Oid sort_operator)
{
	const TypeCacheEntry *type =
		lookup_type_cache(formula->type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	if (formula->type == INTERVALOID &&
	    (formula->kind != GBM_FORMULA_SUBTRACT || formula->args[0]->type == INTERVALOID))
		return 0;
	return sort_operator == type->lt_opr   ? GBM_MEASURE_MIN
	       : sort_operator == type->gt_opr ? GBM_MEASURE_MAX
	                                       : 0;
}

bool
gbm_measure_match(const GbmScope *driver, const GbmAccumulator *accumulator, Node *input,
                  bool is_tallied, GbmMeasureSource *source)
{
	bool is_extreme = gbm_type_of(accumulator)->keeps_first;
	Node *expr = gbm_unguarded_argument(accumulator, input);

	*source = (GbmMeasureSource){0};
	if (is_extreme && !is_tallied &&
	    match_extreme_code(driver, &accumulator->argument, expr, source))
		return true;
	source->formula = gbm_formula_match(driver, expr, gbm_predicate_match,
	                                    accumulator->kind == GBM_ACCUMULATE_SUM);
	if (source->formula != NULL)
		source->flag = is_extreme
		                   ? extreme_flag(source->formula, accumulator->argument.sort_operator)
		                   : GBM_MEASURE_SUM;
	if (source->flag != 0)
		return true;
	source->formula = NULL;
	return is_extreme && is_tallied &&
	       match_extreme_code(driver, &accumulator->argument, expr, source);
}

void
gbm_measure_bind(const GbmScope *driver, GbmMeasureSource *source, ExprContext *econtext)
{
	source->formula = gbm_bind_formula(driver, source->formula, econtext);
}

/* An engine must decide a choice for every row but the strays. */
static void
check_conditions(GbmTranslation *translation)
{
	GbmProof *proof = &translation->proof;
	ListCell *cell;

	foreach (cell, translation->conditions)
	{
		bool is_exact = true;

		gbm_program_can_match(translation->reader, lfirst(cell), 0, translation->segment,
		                      &is_exact);
		if (!is_exact)
			gbm_give_up(proof);
		proof->strays =
			list_concat(proof->strays, gbm_program_strays(translation->reader, lfirst(cell), 0,
		                                                  translation->segment));
	}
}

static void
plan_formula(const GbmAccumulator *accumulator, const GbmMeasureSource *source,
             GbmTranslation *translation, GbmReading *reading)
{
	GbmNumber number = gbm_translate(translation, source->formula);

	check_conditions(translation);
	reading->type = number.type;
	reading->scale = number.scale;
	reading->rounding = number.rounding;
	reading->flag = source->flag;
	if (gbm_quantity_is_null(number.value))
		gbm_reading_add(reading, number.value, source->flag, 0);
	else
		gbm_type_of(accumulator)->plan(reading, &translation->proof, &number);
	for (int i = 0; i < reading->nprobes; i++)
	{
		if (!gbm_quantity_fits(reading->probes[i].quantity))
			reading->probes[i].quantity = gbm_give_up(&translation->proof);
	}
}

List *
gbm_measure_plan(const GbmAccumulator *accumulator, const GbmMeasureSource *source,
                 GbmReader *reader, int segment, GbmReading *reading)
{
	GbmTranslation translation = {.reader = reader, .segment = segment};
	GbmProbe probes[GBM_MAX_PROBES];

	CHECK_FOR_INTERRUPTS();
	*reading = (GbmReading){.probes = probes, .column = -1, .reader = reader, .segment = segment};
	if (source->formula != NULL)
		plan_formula(accumulator, source, &translation, reading);
	else
	{
		reading->column = source->column;
		gbm_reading_add(reading,
		                gbm_codes_of_column(&reader->views[0]->segments[segment], source->column),
		                source->flag, 0);
	}

	Size nbytes = reading->nprobes * sizeof(GbmProbe);

	reading->probes = memcpy(palloc(nbytes), probes, nbytes);
	return translation.proof.strays;
}
