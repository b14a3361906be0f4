/*
 * order_path.c
 *	  Matches a query's ORDER BY with the columns of an index.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/bind/cut.h"
#include "query/match/operator.h"
#include "scan/index_only_path.h"
#include "scan/node.h"
#include "scan/order_cost.h"
#include "scan/order_node.h"
#include "scan/order_path.h"
#include "scan/path.h"
#include "storage/test_point.h"

/* The first band of a cursor, of which nobody knows how far it will be read. */
#define CURSOR_ROWS 100

/* A partition's first band has this many times its share of the wanted rows. */
#define PARTITION_MARGIN 2

static bool enable_order = true;
static const CustomPathMethods path_methods;

void
gbm_order_path_init(void)
{
	DefineCustomBoolVariable("gpubitmap.enable_order",
	                         "Enables the planner's use of GpuBitmapOrder plans.", NULL,
	                         &enable_order, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
}

/* Under groups or windows, a LIMIT says little of how many of the table's rows are read. */
static bool
query_wants_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 && root->sort_pathkeys != NIL && !query->hasAggs &&
	       query->groupClause == NIL && query->groupingSets == NIL && !root->hasHavingQual &&
	       !query->hasWindowFuncs && query->distinctClause == NIL;
}

static bool
collations_agree(Oid a, Oid b, Oid less)
{
	return a == b || (OidIsValid(a) && OidIsValid(b) && less < FirstGenbkiObjectId &&
	                  gbm_collation_orders_by_bytes(a) && gbm_collation_orders_by_bytes(b));
}

/* The operator that sorts by the pathkey, if the column's codes are in that order or its reverse.
 */
static Oid
sort_operator(const GbmPlannedIndex *driver, int column, Expr *expr, const PathKey *pathkey)
{
	const RelOptInfo *rel = driver->info->rel;
	const GbmKeyType *type = &driver->index->types[column];
	const EquivalenceMember *member =
		find_ec_member_matching_expr(pathkey->pk_eclass, expr, rel->relids);

	if (member == NULL || type->is_array)
		return InvalidOid;

	GbmScope scope = {.varno = (int) rel->relid, .nindexes = 1, .indexes = {driver->index}};
	Oid sorted_type = member->em_datatype;
	Oid less =
		get_opfamily_member(pathkey->pk_opfamily, sorted_type, sorted_type, BTLessStrategyNumber);

	if (!OidIsValid(less) ||
	    gbm_operator_strategy(&scope, (GbmColumnRef){0, column}, less, type->collation) !=
	        BTLessStrategyNumber ||
	    !collations_agree(type->collation, pathkey->pk_eclass->ec_collation, less))
		return InvalidOid;
	return gbm_pathkey_descends(pathkey) ? get_opfamily_member(pathkey->pk_opfamily, sorted_type,
	                                                           sorted_type, BTGreaterStrategyNumber)
	                                     : less;
}

static Oid
attribute_of(PathTarget *target, Expr *expr)
{
	ListCell *cell;

	foreach (cell, target->exprs)
	{
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell) + 1;
	}
	add_column_to_pathtarget(target, copyObjectImpl(expr), 0);
	return list_length(target->exprs);
}

/* A key as order_node.h describes it, which the target then has too.  NIL if no column serves. */
static List *
match_key(const GbmPlannedIndex *driver, const PathKey *pathkey, PathTarget *target)
{
	for (int column = 0; column < driver->index->ncolumns; column++)
	{
		Expr *expr = list_nth_node(TargetEntry, driver->info->indextlist, column)->expr;
		Oid sorter = sort_operator(driver, column, expr, pathkey);

		if (OidIsValid(sorter))
			return list_make5_oid(column, attribute_of(target, expr), sorter,
			                      pathkey->pk_eclass->ec_collation, pathkey->pk_nulls_first);
	}
	return NIL;
}

/* The query's first keys, as far as the driver has them.  An Incremental Sort sees to the rest. */
static List *
match_keys(PlannerInfo *root, const GbmPlannedIndex *driver, PathTarget *target)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, root->sort_pathkeys)
	{
		List *key =
			list_length(keys) < GBM_MAX_ORDER_KEYS ? match_key(driver, lfirst(cell), target) : NIL;

		if (key == NIL)
			break;
		keys = lappend(keys, key);
	}
	return keys;
}

/* LIMIT and OFFSET, if the node may evaluate them for itself.  A generic plan knows neither. */
static List *
limits_of(PlannerInfo *root)
{
	const Query *query = root->parse;
	List *limits = list_make1(query->limitCount);

	if (query->limitOffset != NULL)
		limits = lappend(limits, query->limitOffset);
	return query->limitCount != NULL && gbm_expression_is_pushable((Node *) limits) &&
	               (!root->glob->parallelModeOK || is_parallel_safe(root, (Node *) limits))
	           ? copyObjectImpl(limits)
	           : NIL;
}

static double
share_of_wanted_rows(PlannerInfo *root, const RelOptInfo *rel)
{
	int parent;

	if (!bms_get_singleton_member(rel->top_parent_relids, &parent))
		return 1;
	return Min(1, PARTITION_MARGIN * rel->rows / Max(1, find_base_rel(root, parent)->rows));
}

/* The scan returns the table's columns, so an indexed expression does not stand in for them. */
static bool
can_decode(const GbmPushdown *pushdown, const PathTarget *target, GbmColumnSet *columns)
{
	GbmColumnSet returned;

	if (!gbm_pushdown_is_covered(pushdown, columns) ||
	    !gbm_driver_covers(&pushdown->scope, (Node *) target->exprs, &returned))
		return false;
	*columns |= returned;
	return true;
}

static void
add_order_path(const GbmPushdown *pushdown, PathTarget *target, const GbmOrderPlan *plan,
               const GbmColumnSet *decoded)
{
	RelOptInfo *rel = pushdown->rel;
	List *pathkeys =
		list_truncate(list_copy(pushdown->root->sort_pathkeys), list_length(plan->keys));
	Path *scan = gbm_make_scan_path(pushdown, target, &(GbmCost){0}, rel->rows, false);

	scan->pathkeys = pathkeys;
	if (!gbm_cost_order(scan, pushdown, plan, decoded))
		return;
	gbm_scan_path_set_index_only(scan, decoded != NULL);

	CustomPath *order = makeNode(CustomPath);
	CustomScan stored;

	gbm_order_plan_store(plan, &stored);
	order->path = *scan;
	order->path.pathtarget = rel->reltarget;
	order->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	order->custom_paths = list_make1(scan);
	order->custom_private = list_make2(stored.custom_exprs, stored.custom_private);
	order->methods = &path_methods;
	scan->pathkeys = NIL;
	add_path(rel, &order->path);
}

static void
add_paths_with(PlannerInfo *root, RelOptInfo *rel, GbmPlannedIndex *driver, List *indexes)
{
	PathTarget *target = copy_pathtarget(rel->reltarget);
	List *keys = match_keys(root, driver, target);
	GbmColumnSet columns;

	if (keys == NIL)
		return;

	const GbmPushdown *pushdown = gbm_push_down(root, NULL, driver, indexes, NIL);
	GbmOrderPlan plan = {.keys = keys,
	                     .nmatches = gbm_pushed_rows(pushdown),
	                     .limits = limits_of(root),
	                     .nwanted = root->tuple_fraction >= 1 ? root->tuple_fraction : CURSOR_ROWS};

	plan.first_matches_per_row = share_of_wanted_rows(root, rel) * plan.nmatches / rel->rows;
	if (!gbm_test_point("fetching_paths"))
		add_order_path(pushdown, target, &plan, NULL);
	if (can_decode(pushdown, target, &columns))
		add_order_path(pushdown, target, &plan, &columns);
}

void
gbm_add_order_paths(PlannerInfo *root, RelOptInfo *rel)
{
	if (!enable_order || !query_wants_first_rows(root) || !bms_is_empty(rel->lateral_relids))
		return;

	List *indexes = gbm_planned_indexes_open(rel);
	ListCell *cell;

	foreach (cell, indexes)
		add_paths_with(root, rel, lfirst(cell), indexes);
	gbm_planned_indexes_close(indexes);
}

/* The planner puts the table's one-time filter over both nodes.  Once is enough. */
static Plan *
plan_order(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
           List *children)
{
	CustomScan *order = makeNode(CustomScan);
	Plan *scan = linitial(children);

	if (IsA(scan, Result))
		scan = outerPlan(scan);
	order->scan.plan.targetlist = tlist;
	order->flags = path->flags;
	order->custom_plans = list_make1(scan);
	order->custom_scan_tlist = copyObjectImpl(scan->targetlist);
	order->custom_exprs = linitial(path->custom_private);
	order->custom_private = lsecond(path->custom_private);
	order->methods = &gbm_order_methods;
	return &order->scan.plan;
}

/* By this name, replaced.c knows that the path reads the table's heap like any of our scans. */
static const CustomPathMethods path_methods = {.CustomName = GBM_SCAN_NAME,
                                               .PlanCustomPath = plan_order};
