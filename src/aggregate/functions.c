/*
 * functions.c
 *	  The table of aggregates.  An entry says which accumulators a call needs, and how it ends.
 *
 * What an accumulator asks of the engine, and how rows and parts are added to it, is in the table
 * of accumulator.c.  docs/development.md shows how to add an aggregate.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "aggregate/argument.h"
#include "aggregate/facet.h"
#include "aggregate/functions.h"
#include "aggregate/ordered_set.h"
#include "aggregate/statistics.h"
#include "query/match/laziness.h"
#include "scan/pushdown.h"

#define MAX_OIDS 12

#define OF_NUMBERS(name)                                                                           \
	F_##name##_INT2, F_##name##_INT4, F_##name##_INT8, F_##name##_NUMERIC, F_##name##_FLOAT4,      \
		F_##name##_FLOAT8

typedef struct Function
{
	Oid oids[MAX_OIDS]; /* of the SQL aggregates; with none, the entry is tried for any */

	/* Adds accumulators, unless it returns false.  Then the next entry for the OID is tried. */
	bool (*match)(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output);
	NullableDatum (*finish)(const GbmAggregateOutput *output, const GbmState *states);

	/* A percentile has this instead. */
	NullableDatum (*select)(GbmValueList *values, NullableDatum fraction);

	GbmScoreKind score;
} Function;

static bool
is_never_null(const GbmMatcher *matcher, Node *expr)
{
	const RangeTblEntry *rte = planner_rt_fetch(matcher->table->relid, matcher->root);

	expr = gbm_strip_relabels(gbm_without_placeholders(matcher->root, matcher->table, expr));
	if (IsA(expr, Const))
		return !((Const *) expr)->constisnull;
	if (!IsA(expr, Var) || ((Var *) expr)->varno != (int) matcher->table->relid)
		return false;
	if (((Var *) expr)->varattno <= 0)
		return true;

	/* A child by plain inheritance may lack its parent's constraint. */
	Relation table = table_open(rte->relid, NoLock);
	bool not_null = (!rte->inh || rte->relkind == RELKIND_PARTITIONED_TABLE) &&
	                gbm_attribute_is_not_null(RelationGetDescr(table), ((Var *) expr)->varattno);

	table_close(table, NoLock);
	return not_null;
}

static Node *
make_not_null_test(Node *expr)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) expr;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Node *) test;
}

static bool
match_count(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	if (aggregate->aggdistinct != NIL)
	{
		Oid sort_operator = linitial_node(SortGroupClause, aggregate->aggdistinct)->sortop;

		/* A scan computes the argument for each row that it returns, whatever the FILTER says. */
		if (!OidIsValid(sort_operator) ||
		    (argument.conditions != NIL && gbm_may_fail_on_a_row(matcher->table, argument.value)))
			return false;
		output->source = gbm_matcher_add_accumulator(
			matcher, GBM_ACCUMULATE_DISTINCT, argument.value, sort_operator, argument.conditions);
		return true;
	}
	output->of_element = argument.value != NULL && gbm_is_facet_element(matcher, argument.value);
	if (argument.value != NULL && !output->of_element && !is_never_null(matcher, argument.value))
		argument.conditions = lappend(argument.conditions, make_not_null_test(argument.value));
	output->source = gbm_matcher_add_row_count(matcher, argument.conditions);
	return true;
}

static NullableDatum
finish_count(const GbmAggregateOutput *output, const GbmState *states)
{
	return GBM_SQL_VALUE(Int64GetDatum(states[output->source].count));
}

/* Counts the rows on which a condition is true, and those on which it is false. */
static bool
match_truths(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	GbmArgument argument = gbm_unwrap_argument(aggregate, false);
	Expr *opposite = make_notclause((Expr *) argument.value);

	/* A boolean column's least or greatest value is found in one pass. */
	if (IsA(gbm_strip_relabels(argument.value), Var))
		return false;
	output->source =
		gbm_matcher_add_row_count(matcher, lappend(list_copy(argument.conditions), argument.value));
	output->second_source =
		gbm_matcher_add_row_count(matcher, lappend(argument.conditions, opposite));
	return true;
}

static NullableDatum
finish_every(const GbmAggregateOutput *output, const GbmState *states)
{
	int64 ntrue = states[output->source].count;
	int64 nfalse = states[output->second_source].count;

	return ntrue + nfalse > 0 ? GBM_SQL_VALUE(BoolGetDatum(nfalse == 0)) : GBM_SQL_NULL;
}

static NullableDatum
finish_some(const GbmAggregateOutput *output, const GbmState *states)
{
	int64 ntrue = states[output->source].count;
	int64 nfalse = states[output->second_source].count;

	return ntrue + nfalse > 0 ? GBM_SQL_VALUE(BoolGetDatum(ntrue > 0)) : GBM_SQL_NULL;
}

/* An aggregate that has a sort operator promises to return the value that sorts first by it. */
static bool
match_first(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	Oid sort_operator = InvalidOid;
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));

	if (HeapTupleIsValid(tuple))
	{
		sort_operator = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
		ReleaseSysCache(tuple);
	}
	if (!OidIsValid(sort_operator) || list_length(aggregate->args) != 1 ||
	    aggregate->aggkind != AGGKIND_NORMAL)
		return false;

	GbmArgument argument = gbm_unwrap_argument(aggregate, false);

	if (exprCollation(argument.value) != aggregate->inputcollid)
		return false;
	output->source = gbm_matcher_add_accumulator(matcher, GBM_ACCUMULATE_FIRST, argument.value,
	                                             sort_operator, argument.conditions);
	return true;
}

static NullableDatum
finish_first(const GbmAggregateOutput *output, const GbmState *states)
{
	return states[output->source].count > 0 ? GBM_SQL_VALUE(states[output->source].value)
	                                        : GBM_SQL_NULL;
}

static const Function functions[] = {
	{{F_COUNT_, F_COUNT_ANY}, match_count, finish_count, .score = GBM_SCORE_COUNT},
	{{OF_NUMBERS(SUM), F_SUM_MONEY, F_SUM_INTERVAL},
     gbm_match_sum,
     gbm_finish_sum,
     .score = GBM_SCORE_SUM},
	{{OF_NUMBERS(AVG), F_AVG_INTERVAL},
     gbm_match_average,
     gbm_finish_average,
     .score = GBM_SCORE_MEAN},
	{{OF_NUMBERS(VAR_SAMP), OF_NUMBERS(VARIANCE)}, gbm_match_sample, gbm_finish_variance},
	{{OF_NUMBERS(VAR_POP)}, gbm_match_population, gbm_finish_variance},
	{{OF_NUMBERS(STDDEV_SAMP), OF_NUMBERS(STDDEV)}, gbm_match_sample, gbm_finish_deviation},
	{{OF_NUMBERS(STDDEV_POP)}, gbm_match_population, gbm_finish_deviation},
	{{F_EVERY, F_BOOL_AND}, match_truths, finish_every},
	{{F_BOOL_OR}, match_truths, finish_some},
	{{F_MODE}, gbm_match_ordered_set, gbm_finish_mode},
	{{F_PERCENTILE_DISC_FLOAT8_ANYELEMENT}, gbm_match_ordered_set, NULL, gbm_discrete_percentile},
	{{F_PERCENTILE_DISC__FLOAT8_ANYELEMENT}, gbm_match_ordered_set, NULL, gbm_discrete_percentiles},
	{{F_PERCENTILE_CONT_FLOAT8_FLOAT8, F_PERCENTILE_CONT_FLOAT8_INTERVAL},
     gbm_match_ordered_set,
     NULL,
     gbm_continuous_percentile},
	{{F_PERCENTILE_CONT__FLOAT8_FLOAT8, F_PERCENTILE_CONT__FLOAT8_INTERVAL},
     gbm_match_ordered_set,
     NULL,
     gbm_continuous_percentiles},
	{{InvalidOid}, match_first, finish_first, .score = GBM_SCORE_MIN}, /* min, max and their like */
};

static bool
is_entry_for(const Function *function, Oid aggregate)
{
	for (int i = 0; i < MAX_OIDS; i++)
	{
		if (function->oids[i] == aggregate)
			return true;
	}
	return !OidIsValid(function->oids[0]);
}

bool
gbm_aggregate_match(GbmMatcher *matcher, const Aggref *aggregate, GbmAggregateOutput *output)
{
	if (aggregate->aggorder != NIL && aggregate->aggkind == AGGKIND_NORMAL)
		return false;
	for (int i = 0; i < (int) lengthof(functions); i++)
	{
		*output = (GbmAggregateOutput){.yields = GBM_YIELDS_AGGREGATE,
		                               .function = i,
		                               .second_source = -1,
		                               .has_fraction = aggregate->aggdirectargs != NIL,
		                               .type = aggregate->aggtype};
		if (is_entry_for(&functions[i], aggregate->aggfnoid) &&
		    functions[i].match(matcher, aggregate, output))
			return true;
	}
	return false;
}

GbmScoreKind
gbm_aggregate_score(const GbmAggregateOutput *output)
{
	return functions[output->function].score;
}

NullableDatum
gbm_aggregate_finish(const GbmAggregateOutput *output, const GbmState *states,
                     NullableDatum fraction)
{
	const Function *function = &functions[output->function];

	return output->has_fraction ? function->select(gbm_values_of(&states[output->source]), fraction)
	                            : function->finish(output, states);
}
