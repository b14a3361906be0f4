/*
 * operator.c
 *	  The terms of a value program that work on values alone, each as a loop over many rows.
 */
#include "engine/cpu/operator.h"

#include "engine/cpu/map.h"
#include "engine/cpu/split.h"

#define SEARCH_ROWS 1024u

/* Sets each row's out[i] to an expression of i. */
#define FOR_ROWS(out, expression)                                                                  \
	do                                                                                             \
	{                                                                                              \
		for (size_t i = 0; i < count; i++)                                                         \
			(out)[i] = (expression);                                                               \
	} while (0)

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
	FOR_ROWS(buckets, x[i] == UINT64_MAX ? edges->count : buckets[i]);
	if (missing != NULL)
		FOR_ROWS(missing, missing[i] | (buckets[i] == 0 || edges->codes[buckets[i] - 1] != x[i]));
	FOR_ROWS(x, (uint64_t) buckets[i] - (missing != NULL));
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
	FOR_ROWS(nulls, nulls[i] | (x[i] == GBM_NULL_CODE));
}

void
gbm_operate_on_one(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *values, uint32_t count)
{
	uint64_t *x = values->numbers;
	uint64_t constant = term->constant;
	uint32_t width = term->operand;
	uint32_t op = term->op;

	switch (op)
	{
		case GBM_TERM_DIVIDE:
			FOR_ROWS(x, gbm_term_divide(x[i], constant));
			break;
		case GBM_TERM_BITS:
			FOR_ROWS(x, gbm_term_bits(x[i], (uint32_t) constant, width));
			break;
		case GBM_TERM_FIXED_DOUBLE:
			FOR_ROWS(x, gbm_term_fixed(x[i], true, (int32_t) constant, width));
			break;
		case GBM_TERM_FIXED_SINGLE:
			FOR_ROWS(x, gbm_term_fixed(x[i], false, (int32_t) constant, width));
			break;
		case GBM_TERM_BUCKET:
		case GBM_TERM_FIND:
			search_edges(ev, term, values, count);
			break;
		case GBM_TERM_LOOK_UP:
			look_up(ev, term->operand, values, count);
			break;
		default:
			FOR_ROWS(x, gbm_term_convert(op, x[i]));
			break;
	}
}

static void
calculate(uint32_t op, uint64_t *restrict a, const uint64_t *restrict b, uint32_t count)
{
	switch (op)
	{
		case GBM_TERM_ADD:
			FOR_ROWS(a, a[i] + b[i]);
			break;
		case GBM_TERM_SUBTRACT:
			FOR_ROWS(a, a[i] - b[i]);
			break;
		case GBM_TERM_MULTIPLY:
			FOR_ROWS(a, a[i] * b[i]);
			break;
		case GBM_TERM_COMPARE:
			FOR_ROWS(a, gbm_term_compare(a[i], b[i]));
			break;
		default:
			FOR_ROWS(a, gbm_term_float(op, a[i], b[i]));
			break;
	}
}

void
gbm_operate_on_two(const GbmTerm *term, GbmRowValues *left, GbmRowValues *right, uint32_t count)
{
	uint64_t *restrict a = left->numbers;
	const uint64_t *restrict b = right->numbers;
	bool is_strict = term->op != GBM_TERM_COALESCE && term->op != GBM_TERM_NULL_IF;

	if (is_strict)
		calculate(term->op, a, b, count);
	if ((is_strict && !right->has_nulls) || (term->op == GBM_TERM_COALESCE && !left->has_nulls))
		return;

	uint8_t *a_nulls = gbm_row_nulls(left, count);
	const uint8_t *b_nulls = gbm_row_nulls(right, count);

	if (is_strict)
		FOR_ROWS(a_nulls, a_nulls[i] | b_nulls[i]);
	else if (term->op == GBM_TERM_NULL_IF)
		FOR_ROWS(a_nulls, a_nulls[i] | (!b_nulls[i] & (a[i] == b[i])));
	else
	{
		FOR_ROWS(a, a[i] ^ ((a[i] ^ b[i]) & -(uint64_t) a_nulls[i]));
		FOR_ROWS(a_nulls, a_nulls[i] & b_nulls[i]);
	}
}
