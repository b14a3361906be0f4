/*
 * layout.c
 *	  Traces each column that a star needs to the side that returns it.
 *
 * From PostgreSQL 16 a column is spelled differently above and below the outer joins that can make
 * it NULL.  A joined row has one place for it, under the spelling that is met first, which is that
 * of the outputs if they use it.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "join/key.h"
#include "join/layout.h"
#include "join/pair.h"
#include "query/bind/lookup.h"
#include "query/match/joined.h"
#include "scan/pushdown.h"

#define FEW_VALUES 8

static bool
is_column(const Node *node)
{
	return IsA(node, Var) || IsA(node, PlaceHolderVar);
}

static bool
is_same_column(const Node *a, const Node *b)
{
	if (nodeTag(a) != nodeTag(b))
		return false;
	if (IsA(a, PlaceHolderVar))
		return ((const PlaceHolderVar *) a)->phid == ((const PlaceHolderVar *) b)->phid;
	return ((const Var *) a)->varno == ((const Var *) b)->varno &&
	       ((const Var *) a)->varattno == ((const Var *) b)->varattno;
}

/* The column's place in the list, or -1. */
static int
place_among(List *exprs, const Node *column)
{
	ListCell *cell;

	foreach (cell, exprs)
	{
		if (is_same_column(lfirst(cell), column))
			return foreach_current_index(cell);
	}
	return -1;
}

static List *
columns_in(Node *expr)
{
	return pull_var_clause(expr, PVC_INCLUDE_PLACEHOLDERS);
}

static bool
belongs_to(const RelOptInfo *rel, const Node *column)
{
	return rel != NULL && place_among(rel->reltarget->exprs, column) >= 0;
}

/* False if neither side returns the column. */
static bool
add_column(GbmJoinLayout *layout, Node *column)
{
	const RelOptInfo *fact = layout->star->fact;
	List **columns = NULL;
	ListCell *cell;

	if ((IsA(column, Var) && ((Var *) column)->varno == (int) fact->relid) ||
	    belongs_to(fact, column))
		columns = &layout->fact_columns;
	foreach (cell, layout->dimensions)
	{
		GbmLaidDimension *dimension = lfirst(cell);

		if (columns == NULL && belongs_to(dimension->step->rel, column))
			columns = &dimension->columns;
	}
	if (columns != NULL && place_among(*columns, column) < 0)
		*columns = lappend(*columns, column);
	return columns != NULL;
}

/* Spells each column as the list does, which has them all. */
static Node *
respell(Node *node, void *columns)
{
	if (node == NULL || !is_column(node))
		return expression_tree_mutator(node, respell, columns);
	return list_nth(columns, place_among(columns, node));
}

static int
compare_shares(const ListCell *a, const ListCell *b)
{
	double first = ((const GbmLaidDimension *) lfirst(a))->step->share;
	double second = ((const GbmLaidDimension *) lfirst(b))->step->share;

	return (first > second) - (first < second);
}

static void
order_dimensions(GbmJoinLayout *layout)
{
	ListCell *cell;

	foreach (cell, layout->star->dimensions)
	{
		GbmLaidDimension *dimension = palloc0(sizeof(GbmLaidDimension));

		dimension->step = lfirst(cell);
		layout->dimensions = lappend(layout->dimensions, dimension);
		if (dimension->step->not_in != NULL)
			layout->subplans = lappend_int(layout->subplans, dimension->step->not_in->plan_id);
	}
	list_sort(layout->dimensions, compare_shares);
	foreach (cell, layout->dimensions)
		layout->keys = lappend(layout->keys, ((GbmLaidDimension *) lfirst(cell))->step->fact_key);
}

GbmJoinLayout *
gbm_join_layout(PlannerInfo *root, const GbmStar *star, List *outputs)
{
	GbmJoinLayout *layout = palloc(sizeof(GbmJoinLayout));
	ListCell *cell;

	*layout = (GbmJoinLayout){.root = root, .star = star};
	order_dimensions(layout);
	foreach (cell, columns_in((Node *) list_make3(outputs, star->filters, layout->keys)))
	{
		if (!add_column(layout, lfirst(cell)))
			return NULL;
	}
	layout->columns = list_copy(layout->fact_columns);
	foreach (cell, layout->dimensions)
	{
		GbmLaidDimension *dimension = lfirst(cell);

		layout->columns = list_concat(layout->columns, dimension->columns);
		if (dimension->columns != NIL)
			dimension->columns = (List *) respell((Node *) dimension->columns,
			                                      dimension->step->rel->reltarget->exprs);
	}
	layout->keys = (List *) respell((Node *) layout->keys, layout->columns);
	layout->filters = (List *) respell((Node *) star->filters, layout->columns);
	return list_length(layout->columns) < MaxTupleAttributeNumber ? layout : NULL;
}

static Node *
localise(Node *node, void *argument)
{
	const GbmJoinLayout *layout = argument;

	if (node == NULL || !is_column(node))
		return expression_tree_mutator(node, localise, argument);

	int number = place_among(layout->columns, node) + 1 - list_length(layout->fact_columns);

	if (number <= 0)
		return gbm_without_placeholders(layout->root, layout->star->fact, node);
	return (Node *) makeVar(INDEX_VAR, (AttrNumber) number, exprType(node), exprTypmod(node),
	                        exprCollation(node), 0);
}

Node *
gbm_layout_localise(const GbmJoinLayout *layout, Node *expr)
{
	return localise(expr, (void *) layout);
}

int
gbm_layout_key_column(const GbmScope *scope, Node *key)
{
	GbmColumnRef ref;

	return gbm_scope_find_scalar(scope, key, &ref) && ref.index == 0 ? ref.column : -1;
}

GbmFactKey
gbm_layout_fact_key(const GbmScope *scope, Node *key, Oid opno)
{
	List *halves = gbm_pair_halves(key, opno);

	if (halves != NIL)
	{
		int second = gbm_layout_key_column(scope, lsecond(halves));

		return (GbmFactKey){second < 0 ? -1 : gbm_layout_key_column(scope, linitial(halves)), NULL,
		                    true, second};
	}

	GbmFactKey found = {.column = gbm_layout_key_column(scope, key)};
	GbmBucket *bucket =
		found.column < 0 && gbm_operator_joins_integers(opno) ? gbm_bucket_match(scope, key) : NULL;

	if (bucket != NULL && bucket->ref.index == 0)
		found = (GbmFactKey){bucket->ref.column, bucket};
	return found;
}

GbmLookup *
gbm_layout_key_lookup(GbmFactKey key, GbmLookup *lookup)
{
	return key.is_pair ? gbm_lookup_by_pair(lookup, key.second_column)
	                   : gbm_lookup_by_bucket(lookup, key.bucket);
}

/*
 * The planner takes a dimension's filter to be independent of its columns.  In a hierarchy such as
 * region and city it keeps only that share of the values, and a cell costs no more than the group
 * of any other plan if that is wrong.  Too many cells do, so their number is put half way.
 */
static GbmJoinedColumn
describe_column(PlannerInfo *root, const RelOptInfo *rel, Node *column, int key)
{
	double share = IS_SIMPLE_REL(rel) ? Min(1, rel->rows / Max(1, rel->tuples)) : 1;
	double nvalues = estimate_num_groups(root, list_make1(column), rel->rows, NULL, NULL);
	double few = Min(nvalues, FEW_VALUES);

	/* A column that is nearly unique has been reduced by the filter already. */
	if (nvalues > rel->rows / 2)
		share = 1;
	return (GbmJoinedColumn){.key = key,
	                         .ndistinct = Max(few, ceil(nvalues * share)),
	                         .most_distinct = Max(few, ceil(nvalues * sqrt(share)))};
}

Node *
gbm_layout_join_scope(const GbmJoinLayout *layout, List *keys, GbmScope *scope)
{
	ListCell *cell;
	ListCell *column;

	scope->njoined = 0;
	scope->joined = palloc(list_length(layout->columns) * sizeof(GbmJoinedColumn));
	foreach (cell, layout->dimensions)
	{
		const GbmLaidDimension *dimension = lfirst(cell);
		Node *key = list_nth(keys, foreach_current_index(cell));
		int key_column = gbm_layout_fact_key(scope, key, dimension->step->opno).column;

		if (key_column < 0)
			return key;
		foreach (column, dimension->columns)
			scope->joined[scope->njoined++] =
				describe_column(layout->root, dimension->step->rel, lfirst(column), key_column);
	}
	return NULL;
}
