/*
 * cold_rows.c
 *	  A test extension that keeps some rows of the table "split" elsewhere, in the table "cold".
 *
 * It does what TimescaleDB does to a compressed chunk.  For a SELECT it replaces the
 * table's paths by one that reads both tables.  For a DELETE it moves the cold rows back after the
 * plan has begun, and gives the executor a new snapshot that sees them.  For an UPDATE it only
 * marks the table as its own.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "utils/snapmgr.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

typedef struct BothScan
{
	CustomScanState base;
	int ntables_begun;
	Relation table;
	TableScanDesc scan;
	TupleTableSlot *row;
} BothScan;

static set_rel_pathlist_hook_type next_rel_hook;
static ExecutorStart_hook_type next_start_hook;
static ExecProcNodeMtd run_delete;

static void
close_table(CustomScanState *state)
{
	BothScan *node = (BothScan *) state;

	if (node->scan == NULL)
		return;
	ExecDropSingleTupleTableSlot(node->row);
	table_endscan(node->scan);
	table_close(node->table, NoLock);
	node->scan = NULL;
}

static TupleTableSlot *
next_row(ScanState *state)
{
	BothScan *node = (BothScan *) state;

	while (node->scan == NULL ||
	       !table_scan_getnextslot(node->scan, ForwardScanDirection, node->row))
	{
		close_table(&node->base);
		if (node->ntables_begun == 2)
			return ExecClearTuple(state->ss_ScanTupleSlot);
		node->table =
			table_open(RelnameGetRelid(node->ntables_begun++ ? "cold" : "split"), AccessShareLock);
		node->scan = table_beginscan(node->table, state->ps.state->es_snapshot, 0, NULL);
		node->row = table_slot_create(node->table, NULL);
	}
	return ExecCopySlot(state->ss_ScanTupleSlot, node->row);
}

static TupleTableSlot *
exec_scan(CustomScanState *state)
{
	return ExecScan(&state->ss, next_row, NULL);
}

static void
begin_scan(CustomScanState *state, EState *estate, int eflags)
{
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "BothTables",
	                                          .BeginCustomScan = begin_scan,
	                                          .ExecCustomScan = exec_scan,
	                                          .EndCustomScan = close_table};
	BothScan *node = palloc0(sizeof(BothScan));

	NodeSetTag(node, T_CustomScanState);
	node->base.methods = &methods;
	return (Node *) node;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
          List *children)
{
	static const CustomScanMethods methods = {"BothTables", create_state};
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->scan.scanrelid = rel->relid;
	scan->methods = &methods;
	return &scan->scan.plan;
}

/* The path is dear, so that any other that is offered wins. */
static void
replace_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	static const CustomPathMethods methods = {.CustomName = "BothTables",
	                                          .PlanCustomPath = plan_scan};

	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, relid, rte);
	if (root->parse->commandType != CMD_SELECT || rte->rtekind != RTE_RELATION ||
	    rte->relid != RelnameGetRelid("split"))
		return;

	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.rows = rel->rows;
	path->path.startup_cost = path->path.total_cost = 1e7;
	path->methods = &methods;
	rel->pathlist = list_make1(path);
	rel->partial_pathlist = NIL;
}

static void
mark_table(PlannerInfo *root, Oid table, bool is_parent, RelOptInfo *rel)
{
	if (root->parse->commandType == CMD_UPDATE && table == RelnameGetRelid("split"))
		rel->fdw_private = palloc(1);
}

static TupleTableSlot *
unpack_and_delete(PlanState *state)
{
	EState *estate = state->state;

	SPI_connect();
	SPI_execute("WITH moved AS (DELETE FROM cold RETURNING *) INSERT INTO split TABLE moved", false,
	            0);
	SPI_finish();
	CommandCounterIncrement();
	UnregisterSnapshot(estate->es_snapshot);
	estate->es_snapshot = RegisterSnapshot(GetTransactionSnapshot());
	estate->es_output_cid = GetCurrentCommandId(true);
	return run_delete(state);
}

static void
start_executor(QueryDesc *query, int eflags)
{
	(next_start_hook ? next_start_hook : standard_ExecutorStart)(query, eflags);
	if (query->operation != CMD_DELETE)
		return;
	run_delete = query->planstate->ExecProcNodeReal;
	ExecSetExecProcNode(query->planstate, unpack_and_delete);
}

void
_PG_init(void)
{
	get_relation_info_hook = mark_table;
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_paths;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
