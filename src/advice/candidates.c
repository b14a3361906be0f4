/*
 * candidates.c
 *	  Collects what a query filters, joins, groups and sorts by.  What it only returns is left out.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "advice/candidates.h"
#include "advice/tables.h"
#include "query/match/harmless.h"
#include "scan/partitions.h"

typedef struct Collector
{
	PlannerInfo *root;
	List *tables;
	bool with_expressions;
	Oid last_target;

	/* Of the partition in hand */
	GbmTableColumns *table;
	int varno;
	Oid relation;
} Collector;

GbmTableColumns *
gbm_columns_of_target(List *tables, Oid target)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		if (((GbmTableColumns *) lfirst(cell))->target == target)
			return lfirst(cell);
	}
	return NULL;
}

static bool
reads_field(Oid function)
{
	static const Oid functions[] = {F_JSONB_OBJECT_FIELD,  F_JSONB_OBJECT_FIELD_TEXT,
	                                F_JSONB_ARRAY_ELEMENT, F_JSONB_ARRAY_ELEMENT_TEXT,
	                                F_JSONB_EXTRACT_PATH,  F_JSONB_EXTRACT_PATH_TEXT,
	                                F_JSON_OBJECT_FIELD,   F_JSON_OBJECT_FIELD_TEXT,
	                                F_JSON_ARRAY_ELEMENT,  F_JSON_ARRAY_ELEMENT_TEXT,
	                                F_JSON_EXTRACT_PATH,   F_JSON_EXTRACT_PATH_TEXT,
	                                F_JSONB_EXISTS,        F_JSONB_TYPEOF};

	for (int i = 0; i < (int) lengthof(functions); i++)
	{
		if (functions[i] == function)
			return true;
	}
	return false;
}

static bool
may_fail(Node *node, void *unused)
{
	GbmCallExpr call;

	if (node == NULL || IsA(node, Var) || IsA(node, Const))
		return false;
	if (gbm_as_call(node, &call))
	{
		if (reads_field(call.function) || call.function == F_DATE_TIMESTAMP ||
		    call.function == F_CARDINALITY || call.function == F_ARRAY_LENGTH)
			return may_fail((Node *) call.args, unused);
		if (!gbm_bound_call_is_harmless(&call))
			return true;
	}
	if (!IsA(node, List) && !IsA(node, CaseWhen) && !gbm_node_is_harmless(&(GbmScope){0}, node))
		return true;
	return expression_tree_walker(node, may_fail, unused);
}

bool
gbm_never_fails(Node *expr)
{
	return !may_fail(expr, NULL);
}

static bool
needs_more_than_row(Node *node, void *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != *(int *) varno || ((Var *) node)->varattno <= 0;
	return IsA(node, Param) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
	       IsA(node, PlaceHolderVar) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
	       IsA(node, GroupingFunc) || expression_tree_walker(node, needs_more_than_row, varno);
}

static bool
is_indexable(Node *expr, int varno)
{
	return !needs_more_than_row(expr, &varno) && contain_var_clause(expr) &&
	       !contain_mutable_functions(expr) && !expression_returns_set(expr);
}

/* An index on a whole comparison would serve one constant only. */
Node *
gbm_indexable_part(Node *expr, int varno)
{
	GbmCallExpr call;

	if (IsA(expr, NullTest))
		expr = (Node *) ((NullTest *) expr)->arg;
	else if (exprType(expr) == BOOLOID && gbm_as_call(expr, &call) && list_length(call.args) == 2 &&
	         !reads_field(call.function))
	{
		if (!contain_var_clause(lsecond(call.args)))
			expr = linitial(call.args);
		else if (!contain_var_clause(linitial(call.args)))
			expr = lsecond(call.args);
	}
	expr = gbm_strip_relabels(expr);
	return is_indexable(expr, varno) ? expr : NULL;
}

/* Returns whether the table has gained a column. */
static bool
add_column(GbmTableColumns *table, Oid relation, Node *expr, bool is_document)
{
	expr = gbm_restate(expr, relation, table->target);

	GbmIndexColumn *column = gbm_column_make(expr, is_document);

	if (column == NULL && IsA(expr, Var))
		table->unordered = list_append_unique(table->unordered, expr);
	if (column == NULL || gbm_columns_have(table->columns, column))
		return false;
	table->columns = lappend(table->columns, column);
	return true;
}

/* It follows its columns in the list. */
static void
add_compared_part(const Collector *collector, Node *node)
{
	GbmCallExpr call;
	Node *part =
		collector->with_expressions && gbm_as_call(node, &call) && exprType(node) == BOOLOID
			? gbm_indexable_part(node, collector->varno)
			: NULL;

	if (part != NULL && part != node && gbm_never_fails(part))
		add_column(collector->table, collector->relation, part, false);
}

/* Counts by element need the array's length, to tell that it repeats none. */
static void
add_length(const Collector *collector, Node *array)
{
	Node *length = (Node *) makeFuncExpr(F_CARDINALITY, INT4OID, list_make1(array), InvalidOid,
	                                     exprCollation(array), COERCE_EXPLICIT_CALL);

	if (is_indexable(array, collector->varno) && gbm_never_fails(array))
		add_column(collector->table, collector->relation, length, false);
}

/* A document is of use by its properties or its fields, and hardly ever as one value. */
static bool
collect(Node *node, void *argument)
{
	Collector *collector = argument;
	GbmCallExpr call = {0};

	if (node == NULL)
		return false;
	gbm_as_call(node, &call);

	bool is_document = call.function == F_JSONB_CONTAINS || call.function == F_JSONB_CONTAINED;
	Node *expr = is_document ? list_nth(call.args, call.function == F_JSONB_CONTAINED) : node;

	if (reads_field(call.function) && !is_indexable(node, collector->varno) &&
	    bms_is_member(collector->varno, pull_varnos(collector->root, linitial(call.args))))
		collector->table->has_unnamed_field = true;
	else if (!(is_document || IsA(node, Var) || reads_field(call.function)) ||
	         !is_indexable(expr, collector->varno) || !gbm_never_fails(expr))
	{
		expression_tree_walker(node, collect, collector);
		add_compared_part(collector, node);
		if (call.function == F_UNNEST_ANYARRAY)
			add_length(collector, linitial(call.args));
	}
	else
		add_column(collector->table, collector->relation, gbm_strip_relabels(expr), is_document);
	return false;
}

static bool
can_be_indexed(Oid table)
{
	Relation relation = table_open(table, NoLock);
	bool can = !IsSystemRelation(relation) && relation->rd_rel->relkind != RELKIND_SEQUENCE &&
	           relation->rd_tableam == GetHeapamTableAmRoutine();

	table_close(relation, NoLock);
	return can;
}

static List *
add_clauses(List *exprs, List *clauses)
{
	ListCell *cell;

	foreach (cell, clauses)
		exprs = lappend(exprs, lfirst_node(RestrictInfo, cell)->clause);
	return exprs;
}

static bool
collect_partition(RelOptInfo *leaf, Node *exprs, void *argument)
{
	Collector *collector = argument;

	collector->varno = (int) leaf->relid;
	collector->relation = planner_rt_fetch(leaf->relid, collector->root)->relid;
	if (leaf->rtekind != RTE_RELATION || !can_be_indexed(collector->relation))
		return true;

	Oid target = gbm_target_of(collector->root, leaf);

	if ((collector->table = gbm_columns_of_target(collector->tables, target)) == NULL)
	{
		collector->table = palloc0(sizeof(GbmTableColumns));
		collector->table->target = target;
		collector->tables = lappend(collector->tables, collector->table);
	}
	collector->table->nrows += leaf->tuples;
	collector->table->nleaves++;
	if (target != collector->last_target)
		collect((Node *) add_clauses(list_make1(exprs), leaf->baserestrictinfo), collector);
	collector->last_target = target;
	return true;
}

/* What a level needs of its tables, besides their own clauses. */
static List *
level_expressions(PlannerInfo *root)
{
	const Query *query = root->parse;
	List *exprs = list_make1(query->havingQual);
	ListCell *cell;
	ListCell *each;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (entry->ressortgroupref != 0 || query->hasAggs ||
		    expression_returns_set((Node *) entry->expr))
			exprs = lappend(exprs, entry->expr);
	}
	foreach (cell, root->eq_classes)
	{
		foreach (each, ((EquivalenceClass *) lfirst(cell))->ec_members)
		{
			if (!((EquivalenceMember *) lfirst(each))->em_is_child)
				exprs = lappend(exprs, ((EquivalenceMember *) lfirst(each))->em_expr);
		}
	}
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel == NULL || rel->reloptkind != RELOPT_BASEREL)
			continue;
		exprs = list_concat(exprs, rel->rtekind == RTE_FUNCTION
		                               ? planner_rt_fetch(relid, root)->functions
		                               : rel->lateral_vars);
		exprs = add_clauses(exprs, rel->joininfo);
	}
	return exprs;
}

List *
gbm_candidates(PlannerInfo *top, bool with_expressions)
{
	List *levels = gbm_query_levels(top);
	Collector collector = {.with_expressions = with_expressions};
	ListCell *level;
	ListCell *cell;

	foreach (level, levels)
	{
		List *exprs = level_expressions(collector.root = lfirst(level));
		List *rels = gbm_level_tables(collector.root);

		foreach (cell, rels)
		{
			RelOptInfo *rel = lfirst(cell);

			collector.last_target = InvalidOid;
			gbm_each_partition(collector.root, rel,
			                   (Node *) add_clauses(list_copy(exprs), rel->baserestrictinfo),
			                   collect_partition, &collector);
		}
	}
	return collector.tables;
}

bool
gbm_add_blamed_candidate(List *tables, const GbmReason *reason)
{
	GbmTableColumns *table =
		gbm_columns_of_target(tables, gbm_target_of(reason->root, reason->rel));
	Node *part = reason->subject ? gbm_indexable_part(reason->subject, reason->varno) : NULL;

	return table != NULL && part != NULL && gbm_never_fails(part) &&
	       add_column(table, reason->table, part, false);
}
