/*
 * tally_cost.c
 *	  Estimates a tally's entries from the directory, and its portions from those.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulator.h"
#include "aggregate/tally_cost.h"
#include "aggregate/tally_request.h"
#include "query/match/laziness.h"
#include "query/match/number_type.h"

/* As multiples of decoding a row */
#define TALLIED_ROWS_PER_AXIS 5.0
#define ROWS_PER_STRING 30.0 /* to hash it and compare it, in their dictionaries */

/* A table has half as many slots again as entries. */
#define SLOTS_PER_ENTRY 1.5

/* The next of the keys and arguments, from *place on; or NULL. */
static const GbmSortedInput *
next_input(const GbmAggregation *aggregation, int *place)
{
	if (*place < aggregation->nkeys)
		return &aggregation->keys[(*place)++];
	while (*place < aggregation->nkeys + aggregation->naccumulators)
	{
		const GbmAccumulator *accumulator =
			&aggregation->accumulators[(*place)++ - aggregation->nkeys];

		if (gbm_asks(accumulator, GBM_ASKS_AXIS))
			return &accumulator->argument;
	}
	return NULL;
}

/* An input has one numbering, so all its uses must agree on what is equal. */
static bool
has_one_equality(const GbmAggregation *aggregation, const GbmSortedInput *input)
{
	const GbmSortedInput *other;

	for (int place = 0; (other = next_input(aggregation, &place)) != input;)
	{
		if (other->input == input->input &&
		    get_equality_op_for_ordering_op(other->sort_operator, NULL) !=
		        get_equality_op_for_ordering_op(input->sort_operator, NULL))
			return false;
	}
	return true;
}

GbmReasonCode
gbm_why_no_tally(const GbmAggregation *aggregation)
{
	const GbmSortedInput *input;
	uint32 ninputs = 0;

	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (aggregation->accumulators[i].kind == GBM_ACCUMULATE_VALUES)
			return GBM_REASON_LISTED_VALUES;
	}
	for (int place = 0; (input = next_input(aggregation, &place)) != NULL;)
	{
		if (++ninputs > GBM_MAX_TALLY_KEYS || !has_one_equality(aggregation, input))
			return GBM_REASON_UNTALLIED_KEY;
	}
	return gbm_is_facet(aggregation) ? GBM_REASON_TOO_MANY_GROUPS : GBM_REASON_NONE;
}

int
gbm_untallied_input(const GbmPushdown *pushdown, const GbmAggregation *aggregation,
                    GbmAxisSource *axes)
{
	GbmScope driver = gbm_driver_scope(&pushdown->scope);
	const GbmSortedInput *input;

	for (int place = 0; (input = next_input(aggregation, &place)) != NULL;)
	{
		GbmAxisSource *source = &axes[input->input];
		GbmTallyWay way =
			gbm_tally_way(&driver, input, source, pushdown->root->qual_security_level > 0);

		if (way == GBM_CANNOT_TALLY ||
		    (source->expr != NULL && gbm_binding_may_fail(pushdown->root, &driver, source->whole)))
			return input->input;
		source->is_plain = way == GBM_TALLY_PLAIN;
	}
	return GBM_NO_INPUT;
}

static double
record_words(const GbmAggregation *aggregation)
{
	double nwords = 1;

	for (int i = 0; i < aggregation->naccumulators; i++)
		nwords += gbm_asks(&aggregation->accumulators[i], GBM_ASKS_MEASURE) ? GBM_SUMMARY_WORDS : 1;
	return Min(nwords, GBM_MAX_TALLY_WORDS);
}

/* An extreme of strings is a code of one dictionary, so each segment has its own part of a record.
 */
static double
count_runs(const GbmTalliedTable *table)
{
	for (int i = 0; i < table->aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &table->aggregation->accumulators[i];
		Oid type = accumulator->argument.type;

		if (gbm_type_of(accumulator)->keeps_first && gbm_number_class(type) == GBM_NOT_A_NUMBER &&
		    !get_typbyval(type))
			return (double) table->view->nsegments * table->npartitions;
	}
	return 1;
}

/* Portions are cut in four, and on the way each larger size is tried once. */
static double
round_portions(double nportions)
{
	double ncuts = Max(0, ceil(log2(Max(nportions, 1)) / 2));

	return 2 * ncuts <= gbm_tally_max_portion_bits(gbm_dispatch_expects_gpu())
	           ? pow(4, ncuts) + ncuts
	           : INFINITY;
}

double
gbm_portions_to_return(const GbmAggregation *aggregation, double ngroups)
{
	return round_portions(
		ngroups / gbm_tally_capacity(aggregation->nkeys + (uint32) record_words(aggregation)));
}

/*
 * The directory knows each segment's values, but not how many of them the segments share.  So this
 * is half way, as a ratio, between all and none.
 */
static double
count_entries(const GbmTalliedTable *table, const int *inputs, int naxes)
{
	double most = 0;
	double total = 0;

	for (int i = 0; i < table->view->nsegments; i++)
	{
		double nfilled = 1;

		for (int axis = 0; axis < naxes; axis++)
			nfilled *= table->buckets[inputs[axis]].by_segment[i].nfilled;
		nfilled = Min(nfilled, table->view->segments[i].nrows);
		most = Max(most, nfilled);
		total += nfilled;
	}
	return Min(sqrt(most * total * table->npartitions), table->nrows * table->npartitions);
}

/* A joined column has the same buckets in every segment. */
static void
add_labels(GbmTallyCost *cost, const GbmTalliedTable *table, int input)
{
	bool is_joined = table->axes[input].parts[0]->joined != NULL;
	double nheap_rows = 0;

	for (int i = 0; i < table->view->nsegments; i++)
	{
		GbmSegmentBuckets buckets = table->buckets[input].by_segment[i];

		if (buckets.nall > gbm_pass_max_cells(table->aggregation))
			nheap_rows += table->view->segments[i].nrows;
		else if (i == 0 || !is_joined)
			cost->nlabels += is_joined ? buckets.nfilled : buckets.nall;
	}
	cost->nheap_rows = Max(cost->nheap_rows, nheap_rows);
}

/* Without a memo, and to find its portion, every row's string is read. */
static double
count_read_strings(const GbmTalliedTable *table, int column, double nportions, double max_bytes)
{
	double nstrings = 0;

	for (int i = 0; i < table->view->nsegments; i++)
		nstrings += table->view->segments[i].columns[column].ndistinct;
	return nportions > 1 || nstrings * table->npartitions * sizeof(uint32) > max_bytes / 2
	           ? table->nrows
	           : Min(nstrings, table->nrows);
}

GbmTallyCost
gbm_cost_tally(const GbmTalliedTable *table, const int *inputs, int naxes)
{
	double max_bytes = (double) gbm_dispatch_tally_bytes();
	double nwords = record_words(table->aggregation) * count_runs(table);
	double nentries = count_entries(table, inputs, naxes);
	double nbytes = nentries * SLOTS_PER_ENTRY * sizeof(uint64) * (1 + nwords);
	GbmTallyCost cost = {.nentries = nentries,
	                     .ndecoded_rows = table->nrows * TALLIED_ROWS_PER_AXIS * naxes,
	                     .nportions = round_portions(nbytes / max_bytes)};

	if (isinf(cost.nportions) || nwords > GBM_MAX_TALLY_WORDS)
		return (GbmTallyCost){.nportions = 1, .nheap_rows = INFINITY};
	for (int axis = 0; axis < naxes; axis++)
	{
		const GbmAxisSource *source = &table->axes[inputs[axis]];
		GbmColumnRef ref = source->parts[0]->ref;

		if (!source->is_plain)
			add_labels(&cost, table, inputs[axis]);
		else if (!gbm_key_is_fixed(gbm_scope_type(table->scope, ref)))
			cost.ndecoded_rows +=
				ROWS_PER_STRING * count_read_strings(table, ref.column, cost.nportions, max_bytes);
	}
	return cost;
}
