/*
 * rivals.c
 *	  Compares our path with the ordinary aggregates where add_path() alone would choose wrongly.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "aggregate/rivals.h"
#include "scan/cost.h"

/* For a new process to read a partition's catalog entries, and start its scan. */
#define OPENED_PARTITION_STEPS 10000.0

/* For an ordinary aggregate to make a group, in a table far larger than the processor's caches. */
#define ORDINARY_GROUP_STEPS 200.0

/* The planner takes costs within 1% of each other for equal. */
#define CLEAR_LEAD 0.97

/* So little beyond a rival's cost is within the error of a join's estimates. */
#define NEAR_TIE 1.05

static void
take_lead(Path *path, const Path *rival)
{
	path->total_cost = Min(path->total_cost, rival->total_cost * CLEAR_LEAD);
	path->startup_cost = Min(path->startup_cost, path->total_cost);
}

/* The workers of an ordinary aggregate's Gather, or 0. */
static int
workers_of(const Path *path)
{
	if (IsA(path, AggPath))
		return workers_of(((const AggPath *) path)->subpath);
	if (IsA(path, GroupPath))
		return workers_of(((const GroupPath *) path)->subpath);
	if (IsA(path, SortPath))
		return workers_of(((const SortPath *) path)->subpath);
	if (IsA(path, GatherMergePath))
		return ((const GatherMergePath *) path)->num_workers;
	return IsA(path, GatherPath) ? ((const GatherPath *) path)->num_workers : 0;
}

void
gbm_undercut_workers(const RelOptInfo *output_rel, Path *serial, int npartitions)
{
	if (npartitions == 1 || output_rel->pathlist == NIL)
		return;

	const Path *rival = linitial(output_rel->pathlist);
	int nworkers = workers_of(rival);

	if (nworkers == 0 || parallel_setup_cost == 0)
		return;
	if (serial->total_cost < rival->total_cost + gbm_cost_of_workers(nworkers) +
	                             cpu_operator_cost * OPENED_PARTITION_STEPS * npartitions)
		take_lead(serial, rival);
}

void
gbm_undercut_grouping(const RelOptInfo *output_rel, Path *tally, double nmissed_groups,
                      double nsorted_rows)
{
	const Path *rival = output_rel->pathlist != NIL ? linitial(output_rel->pathlist) : NULL;
	Cost uncharged = cpu_operator_cost *
	                 (ORDINARY_GROUP_STEPS * nmissed_groups + GBM_SORTED_ROW_STEPS * nsorted_rows);

	/* Our own cells are priced from the directory already. */
	if (rival != NULL && !IsA(rival, CustomPath) && uncharged > 0 &&
	    tally->total_cost < rival->total_cost + uncharged)
		take_lead(tally, rival);
}

void
gbm_win_near_tie(const RelOptInfo *output_rel, Path *serial)
{
	const Path *rival = output_rel->pathlist != NIL ? linitial(output_rel->pathlist) : NULL;

	if (rival != NULL && serial->total_cost < rival->total_cost * NEAR_TIE)
		take_lead(serial, rival);
}

void
gbm_drop_dearer_paths(PlannerInfo *root, RelOptInfo *output_rel, const CustomPathMethods *ours)
{
	Path *best = linitial(output_rel->pathlist);
	ListCell *cell;

	if (!IsA(best, CustomPath) || ((CustomPath *) best)->methods != ours)
		return;

	Cost sorted = best->total_cost + 2 * cpu_operator_cost * best->rows * log2(best->rows + 1);

	foreach (cell, output_rel->pathlist)
	{
		const Path *path = lfirst(cell);
		Cost cost = root->tuple_fraction > 0 ? path->startup_cost : path->total_cost;

		if (IsA(path, AggPath) && cost > sorted)
			output_rel->pathlist = foreach_delete_current(output_rel->pathlist, cell);
	}
}
