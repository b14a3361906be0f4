/*
 * trial.c
 *	  The planner hooks that hide a table's indexes, and suppose others.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"

#include "advice/candidates.h"
#include "advice/supposed_index.h"
#include "advice/tables.h"
#include "advice/trial.h"

static get_relation_info_hook_type next_info_hook;
static set_rel_pathlist_hook_type next_rel_hook;

/*
 * A trial is known by its empty list of parameters, which carries its tables.  So a query that some
 * function plans meanwhile, and will run, sees the indexes that exist.
 */
static void
mark_trial(struct ParseState *parser, void *tables)
{
}

bool
gbm_is_trial(const PlannerInfo *root)
{
	return root->glob->boundParams != NULL && root->glob->boundParams->parserSetup == mark_trial;
}

static const GbmTableColumns *
supposition_for(PlannerInfo *root, const RelOptInfo *rel)
{
	if (!gbm_is_trial(root) || rel->rtekind != RTE_RELATION)
		return NULL;
	return gbm_columns_of_target(root->glob->boundParams->parserSetupArg, gbm_target_of(root, rel));
}

static void
alter_table(PlannerInfo *root, Oid relation, bool is_parent, RelOptInfo *rel)
{
	const GbmTableColumns *table = is_parent ? NULL : supposition_for(root, rel);
	ListCell *cell;

	if (next_info_hook != NULL)
		next_info_hook(root, relation, is_parent, rel);
	if (table == NULL)
		return;
	rel->tuples += table->more_rows;
	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		index->tuples += table->more_rows;
		if (!table->as_it_is && gbm_is_our_index(index->indexoid))
			rel->indexlist = foreach_delete_current(rel->indexlist, cell);
	}
}

static void
add_indexes(const GbmTableColumns *table, Oid leaf, RelOptInfo *rel)
{
	Relation heap = table_open(leaf, NoLock);

	for (List *rest = table->columns; rest != NIL && heap->rd_tableam == GetHeapamTableAmRoutine();
	     rest = list_copy_tail(rest, INDEX_MAX_KEYS))
	{
		List *columns = list_truncate(list_copy(rest), INDEX_MAX_KEYS);

		rel->indexlist =
			lappend(rel->indexlist, gbm_suppose_index(rel, heap, table->target, columns));
	}
	table_close(heap, NoLock);
}

/* PostgreSQL has made its own paths by now, so only ours can meet a supposed index. */
static void
suppose_indexes(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	const GbmTableColumns *table = rte->inh ? NULL : supposition_for(root, rel);

	if (table != NULL && !table->as_it_is && !IS_DUMMY_REL(rel))
		add_indexes(table, rte->relid, rel);
	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, relid, rte);
}

GbmTrial
gbm_trial(const Query *query, const char *text, List *tables)
{
	ParamListInfo mark = makeParamList(0);

	mark->parserSetup = mark_trial;
	mark->parserSetupArg = tables;

	PlannedStmt *plan = pg_plan_query(copyObjectImpl(query), text, CURSOR_OPT_PARALLEL_OK, mark);

	return (GbmTrial){plan, gbm_kept_planning(plan)};
}

void
gbm_trial_init(void)
{
	next_info_hook = get_relation_info_hook;
	get_relation_info_hook = alter_table;
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = suppose_indexes;
}
