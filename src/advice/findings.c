/*
 * findings.c
 *	  Drops the reasons that another attempt overcame, and supplies one where none was recorded.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/guc.h"

#include "advice/column.h"
#include "advice/findings.h"
#include "advice/plan_use.h"
#include "advice/tables.h"
#include "join/star.h"
#include "scan/explain.h"
#include "scan/planned_index.h"

/* A table of the query or of a UNION ALL in it, with a gpubitmap index on some partition at least.
 */
typedef struct Table
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RelOptInfo *indexed; /* its first partition with an index */
	double tuples;
	int uses;
} Table;

typedef struct Doctor
{
	HTAB *uses;
	List *reasons;
	GbmDiagnosis result;
} Doctor;

static bool
is_same(const GbmFinding *a, const GbmFinding *b)
{
	if (a->target != b->target || a->reason.code != b->reason.code ||
	    (a->reason.code == GBM_REASON_OLD_FORMAT && a->reason.index != b->reason.index))
		return false;
	if (a->subject_text == NULL || b->subject_text == NULL)
		return a->subject_text == b->subject_text && a->work == b->work;
	return strcmp(a->subject_text, b->subject_text) == 0;
}

static void
add_finding(Doctor *doctor, GbmReason reason, GbmWork work, Oid other_index)
{
	GbmFinding finding = {reason, work, gbm_target_of(reason.root, reason.rel), NULL, other_index};
	ListCell *cell;

	if (reason.code == GBM_REASON_NOT_COMPUTABLE && OidIsValid(reason.index) &&
	    gbm_has_format_1_numerics(reason.index))
		finding.reason.code = GBM_REASON_OLD_FORMAT;
	if (planner_rt_fetch(reason.rel->relid, reason.root)->tablesample != NULL)
		finding.reason.code = GBM_REASON_UNSERVED_FORM;
	if (reason.subject != NULL)
		finding.subject_text = gbm_describe_expression(reason.subject, &reason);
	foreach (cell, doctor->result.findings)
	{
		if (is_same(lfirst(cell), &finding))
			return;
	}
	doctor->result.findings = lappend(
		doctor->result.findings, memcpy(palloc(sizeof(GbmFinding)), &finding, sizeof(GbmFinding)));
}

static void
add_own_finding(Doctor *doctor, const Table *table, GbmWork work, GbmReasonCode code)
{
	GbmReason reason = {.code = code,
	                    .root = table->root,
	                    .rel = table->indexed,
	                    .table = planner_rt_fetch(table->indexed->relid, table->root)->relid};

	add_finding(doctor, reason, work, InvalidOid);
}

/* For a column that the index which was tried lacks: another index of the table that has it. */
static const IndexOptInfo *
index_with_column(const GbmReason *reason)
{
	List *indexes = reason->code == GBM_REASON_COLUMN_NOT_INDEXED
	                    ? gbm_planned_indexes_open((RelOptInfo *) reason->rel)
	                    : NIL;
	const IndexOptInfo *found = NULL;
	ListCell *cell;

	foreach (cell, indexes)
	{
		const GbmPlannedIndex *index = lfirst(cell);
		GbmScope scope = {.varno = reason->varno, .nindexes = 1, .indexes = {index->index}};

		if (gbm_scope_next_column(&scope, reason->subject, &GBM_BEFORE_FIRST_COLUMN))
			found = index->info;
	}
	gbm_planned_indexes_close(indexes);
	return found;
}

/* Goes up from a partition to its table, but not from a branch to its UNION ALL. */
static const RelOptInfo *
whole_table(const PlannerInfo *root, const RelOptInfo *rel)
{
	while (root->append_rel_array != NULL && root->append_rel_array[rel->relid] != NULL &&
	       OidIsValid(root->append_rel_array[rel->relid]->parent_reloid))
		rel = root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid];
	return rel;
}

static bool
is_about(const GbmReason *reason, const Table *table)
{
	return reason->root == table->root && OidIsValid(reason->table) &&
	       whole_table(reason->root, reason->rel) == table->rel;
}

static bool
has_aggregate_reason(const Doctor *doctor, const Table *table, GbmReasonCode code)
{
	ListCell *cell;

	foreach (cell, doctor->reasons)
	{
		const GbmReason *reason = lfirst(cell);

		if (reason->code == code && reason->is_of_aggregate && is_about(reason, table))
			return true;
	}
	return false;
}

/*
 * Columns are to blame for being split only if no index was declined for something else.  Memory is
 * not to blame if a path was made all the same, as a tally's is, nor for a segment that cannot be
 * counted by element, which passes for one with too many groups.
 */
static bool
explain_aggregate(Doctor *doctor, const Table *table)
{
	const GbmReason *split = NULL;
	Oid other_index = InvalidOid;
	bool has_other = false;
	bool has_memory = has_aggregate_reason(doctor, table, GBM_REASON_NOT_CHEAPER) ||
	                  has_aggregate_reason(doctor, table, GBM_REASON_REPEATED_ELEMENTS);
	ListCell *cell;

	foreach (cell, doctor->reasons)
	{
		const GbmReason *reason = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!reason->is_of_aggregate || !is_about(reason, table) ||
		    (has_memory && reason->code == GBM_REASON_TOO_MANY_GROUPS))
			continue;

		const IndexOptInfo *other = index_with_column(reason);

		if (other == NULL)
			add_finding(doctor, *reason, GBM_WORK_AGGREGATE, InvalidOid);
		else if (split == NULL)
		{
			split = reason;
			other_index = other->indexoid;
		}
		has_other |= other == NULL;
	}
	if (split != NULL && !has_other)
	{
		GbmReason reason = *split;

		reason.code = GBM_REASON_SPLIT_COLUMNS;
		add_finding(doctor, reason, GBM_WORK_AGGREGATE, other_index);
	}
	return has_other || split != NULL;
}

static bool
is_of_join(GbmReasonCode code)
{
	return code == GBM_REASON_NOT_A_STAR || code == GBM_REASON_REPEATED_KEY ||
	       code == GBM_REASON_LARGE_DIMENSION;
}

/* Does a reason hold although the aggregate is served?  That of an unserved partition does. */
static bool
outlasts_aggregate(const Doctor *doctor, const GbmReason *reason)
{
	if (reason->code == GBM_REASON_ALL_GROUPS)
		return true;
	return reason->is_of_aggregate && IS_OTHER_REL(reason->rel) &&
	       (gbm_use_of(doctor->uses, reason->root, list_make1((void *) reason->rel)) &
	        GBM_USE_READ_OTHERWISE);
}

/* Does a reason that arose below any aggregate tell of something that the plan leaves undone? */
static bool
still_holds(const GbmReason *reason, int uses)
{
	if (is_of_join(reason->code))
		return !(uses & GBM_USE_JOINED);
	if (reason->code == GBM_REASON_NOT_CHEAPER)
		return reason->rel->baserestrictinfo != NIL &&
		       !(uses & (GBM_USE_READ | GBM_USE_JOINED | GBM_USE_AGGREGATED_OTHERWISE));

	/* A join's clause is tried as a condition of the scan too, for a nested loop. */
	if (bms_num_members(pull_varnos(reason->root, reason->subject)) > 1)
		return false;
	return (uses & (GBM_USE_READ_OTHERWISE | GBM_USE_FILTERED | GBM_USE_SORTED_OTHERWISE)) &&
	       index_with_column(reason) == NULL;
}

/* Returns whether the join has been explained too. */
static bool
explain_scan(Doctor *doctor, const Table *table, bool is_aggregated)
{
	bool has_join_reason = false;
	ListCell *cell;

	foreach (cell, doctor->reasons)
	{
		const GbmReason *reason = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!is_about(reason, table) ||
		    (is_aggregated ? !outlasts_aggregate(doctor, reason)
		                   : reason->is_of_aggregate || !still_holds(reason, table->uses)))
			continue;
		has_join_reason |= is_of_join(reason->code);
		add_finding(doctor, *reason, is_of_join(reason->code) ? GBM_WORK_JOIN : GBM_WORK_SCAN,
		            InvalidOid);
	}
	return has_join_reason;
}

static bool
is_off(const char *setting)
{
	return strcmp(GetConfigOption(setting, false, false), "off") == 0;
}

static bool
has_aggregate(const PlannerInfo *root)
{
	return root->upper_rels[UPPERREL_GROUP_AGG] != NIL ||
	       root->upper_rels[UPPERREL_DISTINCT] != NIL;
}

static GbmReasonCode
why_not_joined(const Table *table)
{
	PlannerInfo *root = table->root;
	CmdType command = root->parse->commandType;
	ListCell *cell;

	if (is_off("gpubitmap.enable_join") || is_off("gpubitmap.enable_scan"))
		return GBM_REASON_SWITCHED_OFF;
	if (root->rowMarks != NIL || (command != CMD_SELECT && command != CMD_INSERT))
		return GBM_REASON_LOCKS_ROWS;
	if (IS_OTHER_REL(table->rel))
		return GBM_REASON_OVER_UNION;
	foreach (cell, root->join_rel_list)
	{
		const GbmStar *star = gbm_star_of(root, lfirst(cell));

		if (star != NULL && star->fact == table->rel)
			return GBM_REASON_WIDE_JOIN;
	}
	return GBM_REASON_NOT_A_STAR;
}

static bool
has_usable_index(RelOptInfo *rel)
{
	List *indexes = gbm_planned_indexes_open(rel);

	gbm_planned_indexes_close(indexes);
	return indexes != NIL;
}

/* For work that no hook has tried, or that one has passed over without a word. */
static void
explain_silence(Doctor *doctor, const Table *table, GbmWork work)
{
	bool is_join = bms_num_members(table->root->all_baserels) > 1;
	GbmReasonCode code = GBM_REASON_UNSERVED_FORM;

	if (!has_usable_index(table->indexed))
		code = GBM_REASON_NO_INDEX;
	else if (work == GBM_WORK_JOIN)
		code = why_not_joined(table);
	else if (work != GBM_WORK_AGGREGATE)
		code = is_off("gpubitmap.enable_scan") ? GBM_REASON_SWITCHED_OFF : code;
	else if (is_off("gpubitmap.enable_aggregate") || (is_join && is_off("gpubitmap.enable_join")))
		code = GBM_REASON_SWITCHED_OFF;
	else if (!has_aggregate(table->root))
		code = GBM_REASON_OVER_SUBQUERY;
	else if (IS_OTHER_REL(table->rel))
		code = GBM_REASON_OVER_UNION;
	else if (is_join && why_not_joined(table) == GBM_REASON_NOT_A_STAR)
		code = GBM_REASON_NOT_A_STAR;
	add_own_finding(doctor, table, work, code);
}

static bool
sort_alike(Oid a, Oid b)
{
	return a == b || (OidIsValid(a) && OidIsValid(b) && gbm_collation_orders_by_bytes(a) &&
	                  gbm_collation_orders_by_bytes(b));
}

/* Blames the first key of ORDER BY, unless an index has it.  Returns whether it did. */
static bool
explain_sort_key(Doctor *doctor, const Table *table, Node *key)
{
	RelOptInfo *leaf = table->indexed;
	List *indexes = gbm_planned_indexes_open(leaf);
	GbmScope scope = {.varno = (int) leaf->relid};
	GbmColumnRef ref;

	key = gbm_for_partition(table->root, key, leaf);
	for (; scope.nindexes < Min(list_length(indexes), GBM_MAX_SCOPE_INDEXES); scope.nindexes++)
		scope.indexes[scope.nindexes] =
			((GbmPlannedIndex *) list_nth(indexes, scope.nindexes))->index;

	bool is_to_blame = !gbm_scope_find_scalar(&scope, key, &ref) ||
	                   !sort_alike(gbm_scope_type(&scope, ref)->collation, exprCollation(key));

	if (is_to_blame)
	{
		gbm_decline_unmatched(table->root, leaf, &scope, key);
		add_finding(doctor, *(GbmReason *) llast(gbm_reasons_of(table->root)), GBM_WORK_ORDER,
		            InvalidOid);
	}
	gbm_planned_indexes_close(indexes);
	return is_to_blame;
}

static void
explain_order(Doctor *doctor, const Table *table)
{
	PlannerInfo *root = table->root;
	List *clauses = root->parse->sortClause;
	Node *key = clauses ? get_sortgroupclause_expr(linitial(clauses), root->processed_tlist) : NULL;

	if (has_aggregate(root) || !(table->uses & GBM_USE_SORTED_OTHERWISE) ||
	    !bms_equal(pull_varnos(root, key),
	               IS_OTHER_REL(table->rel) ? table->rel->top_parent_relids : table->rel->relids))
		return;
	if (is_off("gpubitmap.enable_scan") || is_off("gpubitmap.enable_order"))
		add_own_finding(doctor, table, GBM_WORK_ORDER, GBM_REASON_SWITCHED_OFF);
	else if (root->tuple_fraction <= 0)
		add_own_finding(doctor, table, GBM_WORK_ORDER, GBM_REASON_NO_LIMIT);
	else if (root->parse->hasWindowFuncs || !has_usable_index(table->indexed))
		explain_silence(doctor, table, GBM_WORK_ORDER);
	else if (!explain_sort_key(doctor, table, key))
		add_own_finding(doctor, table, GBM_WORK_ORDER, GBM_REASON_NOT_CHEAPER);
}

static List *
indexed_tables(Doctor *doctor, PlannerInfo *root)
{
	List *tables = NIL;
	ListCell *each;

	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel == NULL || !IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION ||
		    whole_table(root, rel) != rel || IS_DUMMY_REL(rel))
			continue;

		List *leaves = gbm_leaves(root, rel);
		Table table = {root, rel, .uses = gbm_use_of(doctor->uses, root, leaves)};

		foreach (each, leaves)
		{
			RelOptInfo *leaf = lfirst(each);

			table.tuples += leaf->tuples;
			for (int i = 0; i < list_length(leaf->indexlist) && table.indexed == NULL; i++)
				table.indexed = gbm_index_is_ours(list_nth(leaf->indexlist, i)) ? leaf : NULL;
			if (gbm_use_of(doctor->uses, root, list_make1(leaf)) & GBM_USE_READ)
				doctor->result.served =
					list_append_unique_oid(doctor->result.served, gbm_target_of(root, leaf));
		}
		if (table.indexed != NULL && table.uses != 0)
			tables = lappend(tables, memcpy(palloc(sizeof(Table)), &table, sizeof(Table)));
	}
	return tables;
}

static int
largest_first(const ListCell *a, const ListCell *b)
{
	double first = ((const Table *) lfirst(a))->tuples;
	double second = ((const Table *) lfirst(b))->tuples;

	return (first < second) - (first > second);
}

/* PostgreSQL also aggregates of its own accord, to make the inner side of a semi join unique. */
static bool
is_under_aggregate(const Table *table)
{
	for (const PlannerInfo *root = table->root; root != NULL; root = root->parent_root)
	{
		if (has_aggregate(root))
			return root == table->root || (table->uses & GBM_USE_AGGREGATED_OTHERWISE);
	}
	return false;
}

/* A level's aggregate, join and order are put down to its largest table. */
static void
explain_level(Doctor *doctor, PlannerInfo *root)
{
	List *tables = indexed_tables(doctor, root);
	int uses = 0;
	bool aggregate_is_explained = false;
	bool join_is_explained = false;
	ListCell *cell;

	if (tables == NIL)
		return;
	list_sort(tables, largest_first);
	foreach (cell, tables)
		uses |= ((const Table *) lfirst(cell))->uses;

	const Table *largest = linitial(tables);
	bool is_aggregated = uses & GBM_USE_AGGREGATED;
	int nfindings = list_length(doctor->result.findings);

	doctor->result.nwhole += (uses & (GBM_USE_AGGREGATED | GBM_USE_SORTED)) != 0;
	foreach (cell, tables)
	{
		if (!is_aggregated && !aggregate_is_explained)
			aggregate_is_explained = explain_aggregate(doctor, lfirst(cell));
		join_is_explained |= explain_scan(doctor, lfirst(cell), is_aggregated);
	}
	if (is_aggregated || aggregate_is_explained)
		return;
	if (is_under_aggregate(largest))
		explain_silence(doctor, largest, GBM_WORK_AGGREGATE);
	else if (bms_num_members(root->all_baserels) > 1 && !(uses & GBM_USE_JOINED) &&
	         (largest->uses & GBM_USE_JOINED_OTHERWISE) && !join_is_explained)
		explain_silence(doctor, largest, GBM_WORK_JOIN);
	foreach (cell, tables)
		explain_order(doctor, lfirst(cell));
	if (nfindings == list_length(doctor->result.findings) &&
	    largest->rel->baserestrictinfo != NIL && !(uses & GBM_USE_READ))
		explain_silence(doctor, largest, GBM_WORK_SCAN);
}

GbmDiagnosis
gbm_diagnose(PlannerInfo *top, const PlannedStmt *plan)
{
	Doctor doctor = {.uses = gbm_plan_uses(plan), .reasons = list_copy(gbm_reasons_of(top))};
	List *levels = gbm_query_levels(top);
	ListCell *cell;

	foreach (cell, levels)
		explain_level(&doctor, lfirst(cell));
	return doctor.result;
}
