/*
 * reasons.c
 *	  Keeps a list of reasons for each statement that is being planned.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "query/match/reasons.h"

/* Planning one statement can plan another, as when it evaluates a function. */
typedef struct Planning
{
	dlist_node link;
	const PlannerGlobal *statement;
	PlannerInfo *root; /* or NULL, unless it was asked to be kept */
	MemoryContextCallback on_reset;
	List *reasons;
} Planning;

typedef struct Diagnosis
{
	const GbmScope *scope;
	Node *indexed; /* the first index column met */
	bool has_several;
	Node *unindexed;
} Diagnosis;

static dlist_head plannings = DLIST_STATIC_INIT(plannings);

static void
forget_planning(void *planning)
{
	dlist_delete(&((Planning *) planning)->link);
}

static Planning *
find_planning(const PlannerInfo *root)
{
	dlist_iter each;

	dlist_foreach (each, &plannings)
	{
		Planning *planning = dlist_container(Planning, link, each.cur);

		if (planning->statement == root->glob)
			return planning;
	}
	return NULL;
}

static Planning *
ensure_planning(const PlannerInfo *root)
{
	MemoryContext context = GetMemoryChunkContext(root->glob);
	Planning *planning = find_planning(root);

	if (planning != NULL)
		return planning;
	planning = MemoryContextAlloc(context, sizeof(Planning));
	*planning = (Planning){.statement = root->glob, .on_reset = {forget_planning, planning}};
	MemoryContextRegisterResetCallback(context, &planning->on_reset);
	dlist_push_head(&plannings, &planning->link);
	return planning;
}

void
gbm_decline(PlannerInfo *root, const RelOptInfo *table, const GbmScope *scope, GbmReasonCode code,
            Node *subject)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(root->glob));
	Planning *planning = ensure_planning(root);
	GbmReason *reason = palloc(sizeof(GbmReason));

	*reason =
		(GbmReason){.code = code,
	                .root = root,
	                .rel = table,
	                .table = planner_rt_fetch(table->relid, root)->relid,
	                .varno = (int) table->relid,
	                .index = scope ? RelationGetRelid(scope->indexes[0]->relation) : InvalidOid,
	                .subject = subject,
	                .is_of_aggregate = root->upper_rels[UPPERREL_GROUP_AGG] != NIL ||
	                                   root->upper_rels[UPPERREL_DISTINCT] != NIL};
	planning->reasons = lappend(planning->reasons, reason);
	MemoryContextSwitchTo(caller);
}

/* Stops at the first of the table's columns that no index in the scope holds. */
static bool
find_unindexed(Node *node, void *argument)
{
	Diagnosis *diagnosis = argument;
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	if (node == NULL)
		return false;
	if (gbm_scope_next_column(diagnosis->scope, node, &ref))
	{
		diagnosis->has_several |= diagnosis->indexed != NULL && !equal(diagnosis->indexed, node);
		diagnosis->indexed = node;
		return false;
	}
	if (IsA(node, Var) && ((Var *) node)->varno == diagnosis->scope->varno)
	{
		diagnosis->unindexed = node;
		return true;
	}
	return expression_tree_walker(node, find_unindexed, diagnosis);
}

void
gbm_decline_unmatched(PlannerInfo *root, const RelOptInfo *table, const GbmScope *scope, Node *expr)
{
	Diagnosis diagnosis = {.scope = scope};

	if (find_unindexed(expr, &diagnosis))
		gbm_decline(root, table, scope, GBM_REASON_COLUMN_NOT_INDEXED, diagnosis.unindexed);
	else
		gbm_decline(root, table, scope,
		            diagnosis.has_several ? GBM_REASON_SEVERAL_COLUMNS
		                                  : GBM_REASON_UNSERVED_OPERATION,
		            expr);
}

void
gbm_decline_if_outbid(PlannerInfo *root, const RelOptInfo *table, const RelOptInfo *rel,
                      const struct CustomPathMethods *methods)
{
	ListCell *cell;

	gbm_decline(root, table, NULL, GBM_REASON_NOT_CHEAPER, NULL);

	GbmReason *reason = llast(gbm_reasons_of(root));

	foreach (cell, rel->pathlist)
		reason->is_open |=
			IsA(lfirst(cell), CustomPath) && ((CustomPath *) lfirst(cell))->methods == methods;
}

List *
gbm_reasons_of(PlannerInfo *root)
{
	const Planning *planning = find_planning(root);

	return planning != NULL ? planning->reasons : NIL;
}

void
gbm_keep_root(PlannerInfo *root)
{
	ensure_planning(root)->root = root;
}

PlannerInfo *
gbm_root_of_plan(const PlannedStmt *plan)
{
	dlist_iter each;

	dlist_foreach (each, &plannings)
	{
		Planning *planning = dlist_container(Planning, link, each.cur);

		if (planning->statement->finalrtable == plan->rtable)
			return planning->root;
	}
	return NULL;
}

#define PHRASE(name, phrase) [name] = (phrase),

const char *
gbm_reason_phrase(GbmReasonCode code)
{
	static const char *const phrases[] = {GBM_REASON_CODES(PHRASE)};

	return phrases[code];
}
