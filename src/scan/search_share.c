/*
 * search_share.c
 *	  Tries automata on the bounds of a column's histogram, which are a sample of its rarer values.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "engine/automaton.h"
#include "query/match/pattern_search.h"
#include "scan/search_share.h"
#include "service/client/dispatch.h"

/* Of one automaton's pass */
#define CPU_PASS_SHARE 0.1
#define GPU_PASS_SHARE 0.001

static bool
is_doubted(const GbmPatternSearch *search, const text *value)
{
	ListCell *cell;

	foreach (cell, search->doubting)
	{
		if (gbm_automaton_accepts(lfirst(cell), (const uint8 *) VARDATA_ANY(value),
		                          VARSIZE_ANY_EXHDR(value)))
			return true;
	}
	return false;
}

static double
doubted_share(PlannerInfo *root, const GbmScope *scope, const GbmPatternSearch *search)
{
	VariableStatData data;
	AttStatsSlot sample;
	double share = 1;

	if (search->doubting == NIL)
		return 0;
	examine_variable(root, search->column, scope->varno, &data);

	/* A plan's cost must not tell a role about values that it may not see. */
	if (HeapTupleIsValid(data.statsTuple) && data.acl_ok &&
	    get_attstatsslot(&sample, data.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
	                     ATTSTATSSLOT_VALUES))
	{
		int ndoubted = 0;

		for (int i = 0; i < sample.nvalues; i++)
			ndoubted += is_doubted(search, DatumGetTextPP(sample.values[i]));
		share = (ndoubted + 1.0) / (sample.nvalues + 1);
		free_attstatsslot(&sample);
	}
	ReleaseVariableStats(data);
	return share;
}

double
gbm_search_share(PlannerInfo *root, const GbmScope *scope, Node *condition)
{
	const GbmPatternSearch *search = gbm_pattern_search_of(scope, condition);

	if (search == NULL)
		return 1;

	double pass = gbm_dispatch_expects_gpu() ? GPU_PASS_SHARE : CPU_PASS_SHARE;
	int npasses = list_length(search->deciding) + list_length(search->doubting);

	return Min(1, pass * npasses + doubted_share(root, scope, search));
}
