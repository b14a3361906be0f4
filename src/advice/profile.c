/*
 * profile.c
 *	  Reads pg_statistic.  Where that has no answer, the values that it lists serve as a sample.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "compat.h"
#include "advice/candidates.h"
#include "advice/profile.h"
#include "segment/document.h"
#include "segment/scaling.h"

#define DEFAULT_ELEMENTS 4
#define DEFAULT_DAYS 365

/* ANALYZE reads so many rows for each bound of a histogram. */
#define SAMPLED_ROWS_PER_BOUND 300

#define MAX_SCALED_INTEGER 1e18

/* The commonest values and the histogram's bounds, each with the share of the rows it stands for */
typedef struct Sample
{
	int count;
	Datum *values;
	double *shares;
} Sample;

/* A value that was derived from the sample */
typedef struct Sighting
{
	uint32 hash;
	double share;
	double nbytes;
} Sighting;

static AttStatsSlot
read_slot(HeapTuple statistics, int kind, int flags)
{
	AttStatsSlot slot;

	get_attstatsslot(&slot, statistics, kind, InvalidOid, flags);
	return slot;
}

static double
sum_of(const float4 *shares, int count)
{
	double sum = 0;

	for (int i = 0; i < count; i++)
		sum += shares[i];
	return sum;
}

static Sample
read_column(GbmProfile *profile, HeapTuple statistics, double nrows)
{
	Form_pg_statistic column = (Form_pg_statistic) GETSTRUCT(statistics);
	AttStatsSlot common =
		read_slot(statistics, STATISTIC_KIND_MCV, ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
	AttStatsSlot bounds = read_slot(statistics, STATISTIC_KIND_HISTOGRAM, ATTSTATSSLOT_VALUES);
	AttStatsSlot order = read_slot(statistics, STATISTIC_KIND_CORRELATION, ATTSTATSSLOT_NUMBERS);
	int count = common.nvalues + bounds.nvalues;
	Sample sample = {count, palloc(count * sizeof(Datum)), palloc(count * sizeof(double))};
	double rest = Max(0, 1 - column->stanullfrac - sum_of(common.numbers, common.nnumbers));

	profile->null_share = column->stanullfrac;
	profile->per_row = 1 - column->stanullfrac;
	if (column->stadistinct != 0)
		profile->ndistinct = column->stadistinct * (column->stadistinct < 0 ? -nrows : 1);
	profile->value_bytes = column->stawidth;
	profile->correlation = order.nnumbers > 0 ? order.numbers[0] : 0;
	profile->ncommon = common.nnumbers;
	profile->common = common.numbers;
	if (common.nnumbers > 0 && bounds.nvalues > 1)
		profile->skew = (GbmSkew){common.nnumbers, common.numbers[common.nnumbers - 1], rest,
		                          profile->per_row, nrows};
	gbm_skew_fit(&profile->skew, SAMPLED_ROWS_PER_BOUND * (bounds.nvalues - 1.0),
	             profile->ndistinct);
	for (int i = 0; i < count; i++)
	{
		bool is_common = i < common.nvalues;

		sample.values[i] = is_common ? common.values[i] : bounds.values[i - common.nvalues];
		sample.shares[i] = is_common ? common.numbers[i] : rest / bounds.nvalues;
	}
	return sample;
}

/* The frequencies of the commonest elements are followed by three other numbers. */
static void
read_elements(GbmProfile *profile, HeapTuple statistics, const GbmKeyType *type, double nrows)
{
	AttStatsSlot common =
		read_slot(statistics, STATISTIC_KIND_MCELEM, ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
	AttStatsSlot counts = read_slot(statistics, STATISTIC_KIND_DECHIST, ATTSTATSSLOT_NUMBERS);
	double present = 1 - profile->null_share;

	profile->per_row =
		present * (counts.nnumbers > 0 ? counts.numbers[counts.nnumbers - 1] : DEFAULT_ELEMENTS);
	profile->ncommon = common.nvalues;
	profile->common = common.numbers;
	profile->correlation = profile->skew.power = 0;
	profile->value_bytes = common.nvalues > 0 ? 0 : get_typavgwidth(type->type, -1);
	for (int i = 0; i < common.nvalues; i++)
	{
		common.numbers[i] *= (float4) present;
		profile->value_bytes +=
			(double) datumGetSize(common.values[i], type->typbyval, type->typlen) / common.nvalues;
	}

	/* The other elements are rarer than the rarest that is listed, and may each be unique. */
	double rest = Max(0, profile->per_row - sum_of(common.numbers, common.nvalues));
	double rarest = common.nnumbers > common.nvalues ? common.numbers[common.nvalues] : 1;

	profile->ndistinct = common.nvalues + rest * sqrt(nrows / Max(rarest, 1e-9));
}

static List *
add_sighting(List *sightings, Datum value, const GbmKeyType *type, double share)
{
	Sighting *sighting = palloc(sizeof(Sighting));

	*sighting = (Sighting){datum_image_hash(value, type->typbyval, type->typlen), share,
	                       (double) datumGetSize(value, type->typbyval, type->typlen)};
	return lappend(sightings, sighting);
}

static int
compare_sightings(const ListCell *a, const ListCell *b)
{
	uint32 first = ((const Sighting *) lfirst(a))->hash;
	uint32 second = ((const Sighting *) lfirst(b))->hash;

	return (first > second) - (first < second);
}

/*
 * A value that was seen twice counts as common.  One that was seen once stands for others: for as
 * many as its source has, if nothing repeats, and else for the square root of that.
 */
static void
count_sightings(GbmProfile *profile, List *sightings, int nsampled)
{
	double unseen = Max(1, profile->ndistinct / nsampled);
	double nsingle = 0;
	double nbytes = 0;

	list_sort(sightings, compare_sightings);
	profile->common = palloc(list_length(sightings) * sizeof(float4));
	profile->ncommon = 0;
	profile->per_row = profile->correlation = profile->skew.power = 0;
	for (int first = 0, end = 0; first < list_length(sightings); first = end)
	{
		const Sighting *value = list_nth(sightings, first);
		double share = 0;

		for (; end < list_length(sightings) &&
		       ((Sighting *) list_nth(sightings, end))->hash == value->hash;
		     end++)
			share += ((Sighting *) list_nth(sightings, end))->share;
		profile->per_row += share;
		nbytes += value->nbytes;
		if (end - first > 1)
			profile->common[profile->ncommon++] = (float4) Min(1, share);
		else
			nsingle++;
	}
	profile->value_bytes = nbytes / Max(1, nsingle + profile->ncommon);
	profile->ndistinct = profile->ncommon + nsingle * (nsingle >= nsampled ? unseen : sqrt(unseen));
}

static Node *
substitute(Node *node, void *value)
{
	return node != NULL && IsA(node, Var) ? value
	                                      : expression_tree_mutator(node, substitute, value);
}

static Sample
evaluate_on_sample(Node *expr, const Var *column, Sample sample)
{
	int count = 0;
	int16 typlen;
	bool typbyval;

	get_typlenbyval(column->vartype, &typlen, &typbyval);
	for (int i = 0; i < sample.count; i++)
	{
		Const *value = makeConst(column->vartype, column->vartypmod, column->varcollid, typlen,
		                         sample.values[i], false, typbyval);

		value = (Const *) evaluate_expr((Expr *) substitute(expr, value), exprType(expr),
		                                exprTypmod(expr), exprCollation(expr));
		sample.values[count] = value->constvalue;
		sample.shares[count] = sample.shares[i];
		count += !value->constisnull;
	}
	sample.count = count;
	return sample;
}

static void
derive(GbmProfile *profile, const Sample *sample, int nsampled, const GbmKeyType *type)
{
	List *sightings = NIL;
	GbmProperties properties;

	profile->null_share = 1;
	for (int i = 0; i < sample->count; i++)
	{
		profile->null_share = Max(0, profile->null_share - sample->shares[i]);
		if (!type->is_document)
		{
			sightings = add_sighting(sightings, sample->values[i], type, sample->shares[i]);
			continue;
		}
		gbm_properties_begin(&properties, sample->values[i]);
		for (const bytea *each; (each = gbm_properties_next(&properties)) != NULL;)
			sightings = add_sighting(sightings, PointerGetDatum(each), type, sample->shares[i]);
	}
	count_sightings(profile, sightings, nsampled);
}

static void
find_scaled_range(GbmProfile *profile, const Sample *sample)
{
	double least = INFINITY;
	double greatest = -INFINITY;

	for (int i = 0; i < sample->count; i++)
	{
		/* Unlike the cast, this raises no error for a value out of range. */
		double value =
			strtod(DatumGetCString(DirectFunctionCall1(numeric_out, sample->values[i])), NULL);

		if (!isfinite(value))
			continue;
		least = Min(least, value);
		greatest = Max(greatest, value);
		profile->scale =
			Max(profile->scale,
		        DatumGetInt32(DirectFunctionCall1(numeric_min_scale, sample->values[i])));
	}
	if (least > greatest)
		return;
	least *= pow(10, profile->scale);
	greatest *= pow(10, profile->scale);
	profile->has_keys = Max(-least, greatest) < MAX_SCALED_INTEGER;
	profile->min_key = GBM_SCALED_ZERO_KEY + (profile->has_keys ? (int64) least : 0);
	profile->max_key = GBM_SCALED_ZERO_KEY + (profile->has_keys ? (int64) greatest : 0);
}

/* Without a sample, the keys are taken to lie side by side, or if they are times, over a year. */
static void
find_range(GbmProfile *profile, const Sample *sample, const GbmKeyType *type)
{
	profile->has_keys = gbm_key_is_fixed(type) || type->is_scalable;
	profile->min_key = type->is_scalable ? GBM_SCALED_ZERO_KEY : type->zero_key;
	profile->max_key =
		profile->min_key + Max((uint64) profile->ndistinct, type->keys_per_day * DEFAULT_DAYS);
	if (type->is_scalable)
		find_scaled_range(profile, sample);
	for (int i = 0; i < sample->count && gbm_key_is_fixed(type) && !type->is_array; i++)
	{
		uint64 key = gbm_key_from_datum(type, sample->values[i]);

		profile->min_key = i == 0 ? key : Min(profile->min_key, key);
		profile->max_key = i == 0 ? key : Max(profile->max_key, key);
	}
}

GbmProfile
gbm_profile(Oid table, Node *expr, const GbmKeyType *type, double nrows)
{
	GbmProfile profile = {.per_row = type->is_array ? DEFAULT_ELEMENTS : 1,
	                      .ndistinct = type->type == BOOLOID ? 2 : DEFAULT_NUM_DISTINCT,
	                      .value_bytes = get_typavgwidth(type->type, -1)};
	List *columns = list_union(NIL, pull_var_clause(expr, 0));
	bool is_plain = IsA(expr, Var);
	HeapTuple statistics = NULL;
	Sample sample = {0};

	if (list_length(columns) == 1 && (is_plain || type->is_document || !type->is_array) &&
	    gbm_never_fails(expr))
		statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table),
		                             Int16GetDatum(linitial_node(Var, columns)->varattno),
		                             BoolGetDatum(false));
	if (HeapTupleIsValid(statistics))
	{
		sample = read_column(&profile, statistics, nrows);
		if (type->is_array && !type->is_document)
			read_elements(&profile, statistics, type, nrows);
		ReleaseSysCache(statistics);
	}

	int nsampled = sample.count;

	if (nsampled > 0 && !is_plain)
		sample = evaluate_on_sample(expr, linitial(columns), sample);
	if (nsampled > 0 && (!is_plain || type->is_document))
		derive(&profile, &sample, nsampled, type);
	profile.ndistinct = Max(1, Min(profile.ndistinct, nrows * profile.per_row));
	find_range(&profile, &sample, type);
	return profile;
}
