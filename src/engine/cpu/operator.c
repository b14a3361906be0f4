/*
 * operator.c
 *	  The terms of a value program that work on values alone, each as a loop over many rows.
 */
#include "engine/cpu/operator.h"

#include "engine/cpu/map.h"
#include "engine/cpu/split.h"

#define SEARCH_ROWS 1024u

uint8_t *
gbm_row_nulls(GbmRowValues *values, uint32_t count)
{
	if (!values->has_nulls)
		memset(values->nulls, 0, count);
	values->has_nulls = true;
	return values->nulls;
}

/* GBM_TERM_BUCKET, and GBM_TERM_FIND if it has flags for the rows that are not found. */
static void
search(GbmEvaluation *ev, const GbmEdges *edges, uint64_t *x, uint8_t *missing, uint32_t count)
{
	uint32_t buckets[SEARCH_ROWS];

	gbm_buckets_of(edges, x, count, buckets);
	GBM_FOR_ROWS(buckets, x[i] == UINT64_MAX ? edges->count : buckets[i]);
	if (missing != NULL)
		GBM_FOR_ROWS(missing,
		             missing[i] | (buckets[i] == 0 || edges->codes[buckets[i] - 1] != x[i]));
	GBM_FOR_ROWS(x, (uint64_t) buckets[i] - (missing != NULL));
	gbm_cpu_work(&ev->call, 4 * (uint64_t) count);
}

static void
search_edges(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *x, uint32_t count)
{
	GbmEdges edges = gbm_edges_of_request(ev->request, term->operand, (uint32_t) term->constant);
	uint8_t *missing = term->op == GBM_TERM_FIND ? gbm_row_nulls(x, count) : NULL;

	for (uint32_t first = 0; first < count; first += SEARCH_ROWS)
		search(ev, &edges, x->numbers + first, missing != NULL ? missing + first : NULL,
		       GBM_MIN(count - first, SEARCH_ROWS));
}

static void
look_up(GbmEvaluation *ev, uint32_t map, GbmRowValues *values, uint32_t count)
{
	uint8_t *restrict nulls = gbm_row_nulls(values, count);
	uint64_t *restrict x = values->numbers;

	gbm_map_look_up(gbm_map_get(ev, map), x, count);
	GBM_FOR_ROWS(nulls, nulls[i] | (x[i] == GBM_NULL_CODE));
}

void
gbm_operate_on_one(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *values, uint32_t count)
{
	if (term->op == GBM_TERM_BUCKET || term->op == GBM_TERM_FIND)
		search_edges(ev, term, values, count);
	else if (term->op == GBM_TERM_LOOK_UP)
		look_up(ev, term->operand, values, count);
	else
		ev->simd->apply_to_one(term, values->numbers, count);
}

void
gbm_operate_on_two(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *left, GbmRowValues *right,
                   uint32_t count)
{
	uint64_t *restrict a = left->numbers;
	const uint64_t *restrict b = right->numbers;
	bool is_strict = term->op != GBM_TERM_COALESCE && term->op != GBM_TERM_NULL_IF;

	if (is_strict)
		ev->simd->apply_to_two(term->op, a, b, count);
	if ((is_strict && !right->has_nulls) || (term->op == GBM_TERM_COALESCE && !left->has_nulls))
		return;

	uint8_t *a_nulls = gbm_row_nulls(left, count);
	const uint8_t *b_nulls = gbm_row_nulls(right, count);

	if (is_strict)
		GBM_FOR_ROWS(a_nulls, a_nulls[i] | b_nulls[i]);
	else if (term->op == GBM_TERM_NULL_IF)
		GBM_FOR_ROWS(a_nulls, a_nulls[i] | (!b_nulls[i] & (a[i] == b[i])));
	else
	{
		GBM_FOR_ROWS(a, a[i] ^ ((a[i] ^ b[i]) & -(uint64_t) a_nulls[i]));
		GBM_FOR_ROWS(a_nulls, a_nulls[i] & b_nulls[i]);
	}
}
