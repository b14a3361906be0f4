/*
 * explain.c
 *	  Hangs a node that only prints findings under the top of a plan that is being explained.
 *
 * Before PostgreSQL 18 only a node can add to the output of every EXPLAIN.  The hooks miss EXPLAIN
 * EXECUTE, and the statement that loads this library.  The node is added to the executor's state as
 * a subplan that nothing calls, so the plan, its cost and its running stay as they are.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"

#include "compat.h"
#include "advice/explain.h"
#include "advice/tables.h"
#include "advice/wording.h"

typedef struct Statement
{
	const Node *utility;
	const char *text;
} Statement;

static ProcessUtility_hook_type next_utility_hook;
static ExecutorStart_hook_type next_start_hook;

/* The innermost utility statement that has come through our hook, or all NULL. */
static Statement hooked;

/* A statement that was running when the library was loaded is known only from its portal. */
static Statement
current_statement(void)
{
	if (hooked.utility != NULL || ActivePortal == NULL || ActivePortal->stmts == NIL)
		return hooked;
	return (Statement){linitial_node(PlannedStmt, ActivePortal->stmts)->utilityStmt,
	                   ActivePortal->sourceText};
}

bool
gbm_is_explaining(void)
{
	const Node *utility = current_statement().utility;
	List *options = utility && IsA(utility, ExplainStmt) ? ((ExplainStmt *) utility)->options : NIL;
	bool is_verbose = false;
	ListCell *cell;

	foreach (cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "verbose") == 0)
			is_verbose = defGetBoolean(lfirst(cell));
	}
	return is_verbose;
}

static void
run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
            ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
            DestReceiver *destination, QueryCompletion *completion)
{
	Statement outer = hooked;

	hooked = (Statement){statement->utilityStmt, text};
	PG_TRY();
	{
		(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
			statement, text, is_read_only, context, params, environment, destination, completion);
	}
	PG_FINALLY();
	{
		hooked = outer;
	}
	PG_END_TRY();
}

static void
print_findings(CustomScanState *state, List *ancestors, ExplainState *es)
{
	List *sentences = ((CustomScan *) state->ss.ps.plan)->custom_private;
	List *lines = NIL;
	ListCell *cell;

	foreach (cell, sentences)
	{
		if (es->format == EXPLAIN_FORMAT_TEXT)
			ExplainPropertyText("Reason", strVal(lfirst(cell)), es);
		lines = lappend(lines, strVal(lfirst(cell)));
	}
	if (es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyList("Reasons", lines, es);
}

static const CustomScanMethods plan_methods = {.CustomName = "gpubitmap"};
static const CustomExecMethods state_methods = {.CustomName = "gpubitmap",
                                                .ExplainCustomScan = print_findings};

static void
add_node(QueryDesc *query, List *findings)
{
	CustomScan *plan = makeNode(CustomScan);
	CustomScanState *state = makeNode(CustomScanState);
	SubPlanState *subplan = makeNode(SubPlanState);
	ListCell *cell;

	plan->methods = &plan_methods;
	foreach (cell, findings)
		plan->custom_private =
			lappend(plan->custom_private, makeString(gbm_word_finding(lfirst(cell))));
	state->methods = &state_methods;
	state->ss.ps.plan = &plan->scan.plan;
	state->ss.ps.state = query->estate;
	subplan->planstate = &state->ss.ps;
	subplan->parent = query->planstate;
	subplan->subplan = makeNode(SubPlan);
	subplan->subplan->plan_id = list_length(query->plannedstmt->subplans) + 1;
	subplan->subplan->plan_name = "Not Served";
	query->planstate->subPlan = lappend(query->planstate->subPlan, subplan);
}

/*
 * The plan to diagnose, or NULL if the query is not the one that is being explained.  A prepared
 * statement's is a copy, perhaps made long ago, so that statement is planned once more.
 */
static PlannedStmt *
explained_plan(const QueryDesc *query)
{
	Statement statement = current_statement();
	const Query *explained = castNode(Query, ((const ExplainStmt *) statement.utility)->query);

	if (explained->utilityStmt == NULL || !IsA(explained->utilityStmt, ExecuteStmt))
		return query->sourceText == statement.text ? query->plannedstmt : NULL;

	const PreparedStatement *prepared =
		FetchPreparedStatement(((ExecuteStmt *) explained->utilityStmt)->name, false);
	const CachedPlanSource *source = prepared != NULL ? prepared->plansource : NULL;

	if (source == NULL || query->sourceText != source->query_string ||
	    list_length(source->query_list) != 1)
		return NULL;

	bool is_generic =
		source->gplan != NULL && list_member_ptr(source->gplan->stmt_list, query->plannedstmt);

	return pg_plan_query(copyObjectImpl(linitial(source->query_list)), source->query_string,
	                     source->cursor_options, is_generic ? NULL : query->params);
}

static void
start_executor(QueryDesc *query, int flags)
{
	(next_start_hook ? next_start_hook : standard_ExecutorStart)(query, flags);
	if (!gbm_is_explaining())
		return;

	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	PlannedStmt *plan = explained_plan(query);
	PlannerInfo *root = plan != NULL ? gbm_kept_planning(plan) : NULL;
	List *findings = root != NULL ? gbm_diagnose(root, plan).findings : NIL;

	if (findings != NIL)
		add_node(query, findings);
	MemoryContextSwitchTo(caller);
}

void
gbm_explain_init(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
