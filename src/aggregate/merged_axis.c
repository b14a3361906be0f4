/*
 * merged_axis.c
 *	  Writes the value program whose digits are the buckets of several axes.
 */
#include "postgres.h"

#include "aggregate/aggregation.h"
#include "aggregate/merged_axis.h"
#include "query/request/computed.h"

/* An axis takes up to 26 terms: those of a chain of three lookups, and six of ours. */
#define MAX_MERGED_AXES 8

StaticAssertDecl(GBM_MAX_PARTS <= MAX_MERGED_AXES * GBM_MAX_AXES, "merging leaves too many axes");

static void
append_term(GbmRequestParts *parts, GbmTermOp op, uint32 operand, uint64 constant)
{
	gbm_part_append(&parts->terms, &(GbmTerm){op, operand, constant}, sizeof(GbmTerm), 1);
}

void
gbm_append_bucket_terms(GbmRequestParts *parts, const GbmAxis *axis)
{
	const GbmColumn *column = GBM_PART_ITEM(parts->columns, GbmColumn, axis->column);

	if (column->nterms == 0)
		append_term(parts, GBM_TERM_CODE, axis->column, 0);
	for (uint32 i = 0; i < column->nterms; i++)
	{
		GbmTerm term = *GBM_PART_ITEM(parts->terms, GbmTerm, column->first_term + i);

		append_term(parts, term.op, term.operand, term.constant);
	}
	if (axis->first_edge != GBM_NONE)
		append_term(parts, GBM_TERM_BUCKET, axis->first_edge, axis->nbuckets - 2);
	append_term(parts, GBM_TERM_CONSTANT, 0, axis->nbuckets - 1);
	append_term(parts, GBM_TERM_COALESCE, 0, 0);
}

/* The last combination is not below ncodes, so it is NULL, whose bucket is the last too. */
static GbmAxis
merge(GbmRequestParts *parts, const GbmAxis *axes, uint32 count)
{
	uint32 first_term = GBM_PART_COUNT(parts->terms, GbmTerm);
	uint32 nbuckets = axes[0].nbuckets;

	gbm_append_bucket_terms(parts, &axes[0]);
	for (uint32 i = 1; i < count; i++)
	{
		append_term(parts, GBM_TERM_CONSTANT, 0, axes[i].nbuckets);
		append_term(parts, GBM_TERM_MULTIPLY, 0, 0);
		gbm_append_bucket_terms(parts, &axes[i]);
		append_term(parts, GBM_TERM_ADD, 0, 0);
		nbuckets *= axes[i].nbuckets;
	}
	return (GbmAxis){gbm_parts_add_computed(parts, first_term, nbuckets - 1), GBM_NONE, nbuckets};
}

void
gbm_merge_surplus_axes(GbmRequestParts *parts, GbmTask *task)
{
	GbmAxis *axes = GBM_PART_ITEM(parts->axes, GbmAxis, task->first_axis);

	for (uint32 first = 0; task->naxes > GBM_MAX_AXES; first++)
	{
		uint32 count = Min(task->naxes - GBM_MAX_AXES + 1, MAX_MERGED_AXES);

		axes[first] = merge(parts, &axes[first], count);
		memmove(&axes[first + 1], &axes[first + count],
		        (task->naxes - first - count) * sizeof(GbmAxis));
		task->naxes -= count - 1;
		parts->axes.len -= (int) ((count - 1) * sizeof(GbmAxis));
	}
}
