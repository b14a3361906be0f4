/*
 * needle_share.c
 *	  Tries a needle on the bounds of a column's histogram, which are a sample of its rarer values.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "query/match/needle.h"
#include "scan/needle_share.h"

#define SEARCH_SHARE 0.25

static double
kept_share(const GbmNeedle *needle, const AttStatsSlot *sample)
{
	int nkept = 0;

	for (int i = 0; i < sample->nvalues; i++)
	{
		const text *value = DatumGetTextPP(sample->values[i]);
		bool may_match;

		gbm_needle_search(needle, VARDATA_ANY(value), (uint32[]){0, VARSIZE_ANY_EXHDR(value)}, 1,
		                  &may_match);
		nkept += may_match;
	}
	return (nkept + 1.0) / (sample->nvalues + 1);
}

double
gbm_needle_share(PlannerInfo *root, const GbmScope *scope, Node *condition)
{
	const GbmNeedle *needle = gbm_needle_of(scope, condition);
	VariableStatData data;
	AttStatsSlot sample;
	double share = 1;

	if (needle == NULL)
		return share;
	examine_variable(root, needle->column, scope->varno, &data);

	/* A plan's cost must not tell a role about values that it may not see. */
	if (HeapTupleIsValid(data.statsTuple) && data.acl_ok &&
	    get_attstatsslot(&sample, data.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
	                     ATTSTATSSLOT_VALUES))
	{
		share = SEARCH_SHARE + (1 - SEARCH_SHARE) * kept_share(needle, &sample);
		free_attstatsslot(&sample);
	}
	ReleaseVariableStats(data);
	return share;
}
