/*
 * ordered_set.c
 *	  Finds the values at given ranks of a group, and its most frequent one.
 *
 * The arithmetic, and the order in which NULLs, empty groups and wrong fractions are noticed, are
 * those of PostgreSQL's own aggregates.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "aggregate/argument.h"
#include "aggregate/ordered_set.h"

/* A row of the group that a percentile needs.  The first has rank 0. */
typedef struct Wanted
{
	int64 rank;
	Datum *value; /* where to put its value */
} Wanted;

/* A percentile lies this share of the way from one row's value to the next one's. */
typedef struct Percentile
{
	Datum low;
	Datum high;
	double share;
} Percentile;

static int
count_percentiles(const Aggref *aggregate, Oid type, Oid sort_operator)
{
	const TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	if (aggregate->aggdirectargs == NIL ||
	    (sort_operator != entry->lt_opr && sort_operator != entry->gt_opr))
		return 0;

	const Const *fractions = linitial(aggregate->aggdirectargs);

	if (getBaseType(exprType((Node *) fractions)) == FLOAT8OID)
		return 1;
	if (!IsA(fractions, Const) || fractions->constisnull)
		return 0;

	const ArrayType *array = DatumGetArrayTypeP(fractions->constvalue);

	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

bool
gbm_match_ordered_set(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);
	Oid sort_operator = linitial_node(SortGroupClause, aggregate->aggorder)->sortop;

	output->npercentiles = count_percentiles(aggregate, exprType(argument.value), sort_operator);
	matcher->result->fractions = list_concat(matcher->result->fractions, aggregate->aggdirectargs);
	output->source = gbm_matcher_add_accumulator(matcher, GBM_ACCUMULATE_VALUES, argument.value,
	                                             sort_operator, argument.conditions);
	return true;
}

/* Of equally frequent values, the one that sorts first. */
NullableDatum
gbm_finish_mode(const GbmAggregateOutput *output, const GbmState *states)
{
	GbmValueList *values = gbm_values_of(&states[output->source]);
	NullableDatum mode = GBM_SQL_NULL;
	int64 most = 0;
	int64 nrows;
	Datum value;

	for (gbm_value_list_rewind(values); gbm_value_list_next(values, &value, &nrows);)
	{
		if (nrows <= most)
			continue;
		if (!mode.isnull && !values->order->typbyval)
			pfree(DatumGetPointer(mode.value));
		mode = GBM_SQL_VALUE(gbm_order_copy(values->order, value, CurrentMemoryContext));
		most = nrows;
	}
	return mode;
}

static int
compare_ranks(const void *a, const void *b)
{
	int64 rank_a = ((const Wanted *) a)->rank;
	int64 rank_b = ((const Wanted *) b)->rank;

	return (rank_a > rank_b) - (rank_a < rank_b);
}

static void
fetch_wanted(GbmValueList *values, Wanted *wanted, int count)
{
	qsort(wanted, count, sizeof(Wanted), compare_ranks);
	gbm_value_list_rewind(values);
	for (int i = 0; i < count;)
	{
		Datum value = gbm_value_list_seek(values, wanted[i].rank);

		if (values->focus != NULL)
			gbm_focus_note(values->focus, value);
		value = gbm_order_copy(values->order, value, CurrentMemoryContext);
		while (i < count && wanted[i].rank < values->end_rank)
			*wanted[i++].value = value;
	}
}

static double
checked_fraction(Datum datum)
{
	double fraction = DatumGetFloat8(datum);

	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		        errmsg("percentile value %g is not between 0 and 1", fraction));
	return fraction;
}

/* Two rows are interpolated even if their values are equal, which makes NaN of an infinity. */
static Datum
interpolate(Oid type, const Percentile *percentile)
{
	if (percentile->share == 0)
		return percentile->low;
	if (type == INTERVALOID)
	{
		Datum gap = DirectFunctionCall2(interval_mi, percentile->high, percentile->low);
		Datum part = DirectFunctionCall2(interval_mul, gap, Float8GetDatum(percentile->share));

		return DirectFunctionCall2(interval_pl, part, percentile->low);
	}

	double low = DatumGetFloat8(percentile->low);

	return Float8GetDatum(low + percentile->share * (DatumGetFloat8(percentile->high) - low));
}

/* Replaces each fraction that is not NULL by its percentile.  The group has a row. */
static void
find_percentiles(GbmValueList *values, bool is_continuous, Datum *items, const bool *isnull,
                 int count)
{
	Percentile *percentiles = palloc_extended(count * sizeof(Percentile), MCXT_ALLOC_HUGE);
	Wanted *wanted = palloc_extended(count * (2 * sizeof(Wanted)), MCXT_ALLOC_HUGE);
	int nwanted = 0;

	for (int i = 0; i < count; i++)
	{
		if (isnull[i])
			continue;

		double fraction = checked_fraction(items[i]);
		double place = is_continuous ? fraction * (double) (values->nrows - 1)
		                             : Max(ceil(fraction * (double) values->nrows) - 1, 0);

		percentiles[i].share = place - floor(place);
		wanted[nwanted++] = (Wanted){(int64) floor(place), &percentiles[i].low};
		wanted[nwanted++] = (Wanted){(int64) ceil(place), &percentiles[i].high};
	}
	fetch_wanted(values, wanted, nwanted);
	for (int i = 0; i < count; i++)
	{
		if (!isnull[i])
			items[i] = interpolate(values->type, &percentiles[i]);
	}
}

static NullableDatum
one_percentile(GbmValueList *values, bool is_continuous, NullableDatum fraction)
{
	if (!fraction.isnull)
		checked_fraction(fraction.value);
	if (values->nrows == 0)
		return GBM_SQL_NULL;
	find_percentiles(values, is_continuous, &fraction.value, &fraction.isnull, 1);
	return fraction;
}

/* The result has the shape of the fractions. */
static NullableDatum
array_of_percentiles(GbmValueList *values, bool is_continuous, NullableDatum fractions)
{
	if (values->nrows == 0 || fractions.isnull)
		return GBM_SQL_NULL;

	ArrayType *shape = DatumGetArrayTypeP(fractions.value);
	Datum *items;
	bool *isnull;
	int count;
	int16 typlen;
	bool typbyval;
	char typalign;

	deconstruct_array(shape, FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &items,
	                  &isnull, &count);
	find_percentiles(values, is_continuous, items, isnull, count);
	get_typlenbyvalalign(values->type, &typlen, &typbyval, &typalign);
	return GBM_SQL_VALUE(PointerGetDatum(
		construct_md_array(items, isnull, ARR_NDIM(shape), ARR_DIMS(shape), ARR_LBOUND(shape),
	                       values->type, typlen, typbyval, typalign)));
}

NullableDatum
gbm_discrete_percentile(GbmValueList *values, NullableDatum fraction)
{
	return one_percentile(values, false, fraction);
}

NullableDatum
gbm_discrete_percentiles(GbmValueList *values, NullableDatum fractions)
{
	return array_of_percentiles(values, false, fractions);
}

NullableDatum
gbm_continuous_percentile(GbmValueList *values, NullableDatum fraction)
{
	return one_percentile(values, true, fraction);
}

NullableDatum
gbm_continuous_percentiles(GbmValueList *values, NullableDatum fractions)
{
	return array_of_percentiles(values, true, fractions);
}
