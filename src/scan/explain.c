/*
 * explain.c
 *	  Prints a scan's indexes and condition, and under ANALYZE where and how it ran.
 */
#include "postgres.h"

#include "access/genam.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "scan/explain.h"
#include "service/client/dispatch.h"

static void
add_visibility_counts(GbmVisibilityCounts *sum, const GbmVisibilityCounts *part)
{
	sum->nsettled_pages += part->nsettled_pages;
	sum->njudged_pages += part->njudged_pages;
	sum->nunsettled_pages += part->nunsettled_pages;
	sum->nhidden_rows = Max(sum->nhidden_rows, part->nhidden_rows);
}

void
gbm_scan_counts_add(GbmScanCounts *sum, const GbmScanCounts *part)
{
	gbm_usage_add(&sum->read.usage, &part->read.usage);
	sum->read.nsegments = Max(sum->read.nsegments, part->read.nsegments);
	sum->read.npending_rows = Max(sum->read.npending_rows, part->read.npending_rows);
	sum->read.nrestarts += part->read.nrestarts;
	sum->read.nsearched_values += part->read.nsearched_values;
	add_visibility_counts(&sum->read.visibility, &part->read.visibility);
	sum->nheap_fetches += part->nheap_fetches;
	sum->nremoved_by_recheck += part->nremoved_by_recheck;
}

char *
gbm_explain_expression(PlanState *state, Node *expr, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, state->plan, ancestors);

	return deparse_expression(expr, context, es->verbose, false);
}

static void
explain_device(const GbmUsage *usage, ExplainState *es)
{
	const char *service = usage->ran_on & GBM_RAN_ON_GPU      ? "gpu"
	                      : usage->ran_on & GBM_RAN_SIMULATED ? "simulated gpu"
	                                                          : NULL;

	if (!(usage->ran_on & GBM_RAN_ON_CPU))
	{
		ExplainPropertyText("Device", service ? service : "none", es);
		return;
	}
	ExplainPropertyText("Device", service ? psprintf("%s and cpu", service) : "cpu", es);
	ExplainPropertyText("CPU Reason", usage->cpu_reason, es);
	if (usage->nthreads > 0)
		ExplainPropertyUInteger("CPU Threads", NULL, usage->nthreads, es);
	if (usage->threads_setback != GBM_SETBACK_NONE)
		ExplainPropertyText("No Threads Reason",
		                    gbm_dispatch_threads_reason(usage->threads_setback), es);
}

void
gbm_explain_rare_count(const char *label, uint64 count, ExplainState *es)
{
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger(label, NULL, count, es);
}

static void
explain_visibility(const GbmVisibilityCounts *counts, ExplainState *es)
{
	gbm_explain_rare_count("Settled Pages", counts->nsettled_pages, es);
	gbm_explain_rare_count("Judged Pages", counts->njudged_pages, es);
	gbm_explain_rare_count("Unsettled Pages", counts->nunsettled_pages, es);
	gbm_explain_rare_count("Hidden Rows", counts->nhidden_rows, es);
}

bool
gbm_has_format_1_numerics(Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	const GbmKeyType *types = gbm_key_types(index);
	const GbmView *view = NULL;
	bool found = false;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		if (!types[column].is_scalable)
			continue;
		view = view ? view : gbm_view_fix(index, false);
		for (int i = 0; i < view->nsegments; i++)
			found |= view->segments[i].columns[column].scaling.state == GBM_SCALING_UNTRIED;
	}
	index_close(index, NoLock);
	return found;
}

void
gbm_explain_scan(PlanState *state, List *index_oids, List *pushed, bool is_index_only,
                 const GbmScanCounts *counts, List *ancestors, ExplainState *es)
{
	List *names = NIL;
	List *outdated = NIL;
	ListCell *cell;

	foreach (cell, index_oids)
	{
		const char *name = get_rel_name(lfirst_oid(cell));

		if (name == NULL)
			elog(ERROR, "cache lookup failed for index %u", lfirst_oid(cell));
		names = lappend(
			names, (void *) (es->format == EXPLAIN_FORMAT_TEXT ? quote_identifier(name) : name));
		if (gbm_has_format_1_numerics(lfirst_oid(cell)))
			outdated = lappend(outdated, llast(names));
	}
	ExplainPropertyList("Indexes", names, es);
	if (pushed != NIL)
		ExplainPropertyText(
			"Index Cond",
			gbm_explain_expression(state, (Node *) make_ands_explicit(pushed), ancestors, es), es);
	if (is_index_only || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyBool("Index Only", is_index_only, es);
	if (outdated != NIL)
		ExplainPropertyList("REINDEX Would Help", outdated, es);
	if (!es->analyze)
		return;

	explain_device(&counts->read.usage, es);
	ExplainPropertyUInteger("Segments", NULL, counts->read.nsegments, es);
	ExplainPropertyUInteger("Pending Rows", NULL, counts->read.npending_rows, es);
	ExplainPropertyUInteger("Uploaded", "bytes", counts->read.usage.uploaded_bytes, es);
	ExplainPropertyUInteger("Engine Calls", NULL, counts->read.usage.ncalls, es);
	if (es->timing)
		ExplainPropertyFloat("Engine Time", "ms", counts->read.usage.engine_ms, 3, es);
	gbm_explain_rare_count("Searched Values", counts->read.nsearched_values, es);
	explain_visibility(&counts->read.visibility, es);
	ExplainPropertyUInteger("Heap Fetches", NULL, counts->nheap_fetches, es);
	gbm_explain_rare_count("Rows Removed by Index Recheck", counts->nremoved_by_recheck, es);
	gbm_explain_rare_count("Restarts", counts->read.nrestarts, es);
}
