/*
 * program_check.c
 *	  The rules of a task's programs and value programs.
 */
#include "engine/program_check.h"

#include <stddef.h>

typedef struct Scope
{
	const GbmRequest *request;
	const GbmTask *task;
	bool in_choice; /* within the condition of a GBM_TERM_CHOOSE */
} Scope;

static const char *check_column(const Scope *scope, uint32_t number, bool single_valued);
static const char *check_program(const Scope *scope, uint32_t root);

/* Edges may repeat or pass the last code, which only leaves some buckets empty. */
const char *
gbm_edges_check(const GbmRequest *request, uint32_t first, uint64_t count)
{
	if (count > UINT32_MAX || !gbm_part_fits(first, (uint32_t) count, request->header.nedges))
		return "edges are not in the request";
	for (uint32_t i = 1; i < count; i++)
	{
		if (request->edges[first + i] < request->edges[first + i - 1])
			return "edges are out of order";
	}
	return NULL;
}

static const char *
check_map_read(const Scope *scope, uint32_t map)
{
	uint32_t sink = scope->task->sink;

	if (map >= scope->request->header.nmaps)
		return "task reads a map that is not in the request";
	if ((sink == GBM_SINK_MASK || sink == GBM_SINK_MAP) && scope->request->maps[map].ntasks > 0)
		return "task fills a mask or a map, and reads a map that tasks fill";
	return NULL;
}

static const char *
check_column_term(const Scope *scope, const GbmTerm *term)
{
	const GbmRequest *request = scope->request;

	if (term->operand < request->header.ncolumns && request->columns[term->operand].nterms > 0)
		return "term reads a computed column";

	const char *fault = check_column(scope, term->operand, true);

	if (fault != NULL || term->op != GBM_TERM_KEY)
		return fault;

	const GbmColumn *column = &request->columns[term->operand];

	if (column->keys == GBM_NONE || gbm_column_has_strings(request, column))
		return "term reads the keys of a column that has no dictionary of them";
	return NULL;
}

static const char *
check_bits_term(const GbmTerm *term)
{
	int64_t lowest = term->op == GBM_TERM_BITS ? 0 : -GBM_MAX_FIXED_EXPONENT;
	int64_t highest = term->op == GBM_TERM_BITS ? 63 : GBM_MAX_FIXED_EXPONENT;
	int64_t first_bit = (int64_t) term->constant;

	if (term->operand < 1 || term->operand > 63 || first_bit < lowest || first_bit > highest)
		return "term asks for invalid bits";
	return NULL;
}

static const char *
check_term(const Scope *scope, const GbmTerm *term)
{
	switch (term->op)
	{
		case GBM_TERM_CODE:
		case GBM_TERM_KEY:
			return check_column_term(scope, term);
		case GBM_TERM_DIVIDE:
			return (int64_t) term->constant < 1 ? "term has an invalid divisor" : NULL;
		case GBM_TERM_BITS:
		case GBM_TERM_FIXED_DOUBLE:
		case GBM_TERM_FIXED_SINGLE:
			return check_bits_term(term);
		case GBM_TERM_BUCKET:
		case GBM_TERM_FIND:
			return gbm_edges_check(scope->request, term->operand, term->constant);
		case GBM_TERM_LOOK_UP:
			return check_map_read(scope, term->operand);
		case GBM_TERM_CHOOSE:
			if (scope->in_choice)
				return "choice's condition has a choice";
			return check_program(&(Scope){scope->request, scope->task, true}, term->operand);
		default:
			return term->op < GBM_TERM_CODE || term->op > GBM_TERM_CHOOSE
			           ? "term has an unknown operation"
			           : NULL;
	}
}

static const char *
check_terms(const Scope *scope, const GbmColumn *column)
{
	uint32_t depth = 0;

	for (uint32_t i = 0; i < column->nterms; i++)
	{
		const GbmTerm *term = &scope->request->terms[column->first_term + i];
		const char *fault = check_term(scope, term);

		if (fault != NULL)
			return fault;
		if (depth < gbm_term_arity(term->op))
			return "term lacks an operand";
		depth = depth - gbm_term_arity(term->op) + 1;
		if (depth > GBM_MAX_VALUE_DEPTH)
			return "value program is too deep";
	}
	return depth == 1 ? NULL : "value program leaves several values";
}

static const char *
check_column(const Scope *scope, uint32_t number, bool single_valued)
{
	const GbmRequest *request = scope->request;

	if (number >= request->header.ncolumns)
		return "task names a column that is not in the request";

	const GbmColumn *column = &request->columns[number];

	if (column->nterms > 0)
		return check_terms(scope, column);

	const GbmBlobInfo *set = &request->blobs[column->bitmaps];

	if (set->nrows != scope->task->nrows)
		return "task names a column of another segment";
	if ((single_valued || scope->in_choice) && set->encoding == GBM_ENCODING_ELEMENTS)
		return "task needs one code a row, but is over elements";
	return NULL;
}

static const char *
check_ranges(const GbmRequest *request, const GbmNode *node)
{
	if (node->nranges == 0 ||
	    !gbm_part_fits(node->first_range, node->nranges, request->header.nranges))
		return "leaf's ranges are not in the request";

	const GbmCodeRange *ranges = &request->ranges[node->first_range];

	for (uint32_t i = 0; i < node->nranges; i++)
	{
		if (ranges[i].last < ranges[i].first || (i > 0 && ranges[i].first <= ranges[i - 1].last))
			return "leaf's ranges are out of order";
	}
	if (ranges[node->nranges - 1].last >= request->columns[node->operand].ncodes)
		return "leaf's ranges pass the last code";
	return NULL;
}

static const char *
check_leaf(const Scope *scope, const GbmNode *node)
{
	const char *fault = NULL;

	if (scope->in_choice && (node->op == GBM_OP_BLOCKS || node->op == GBM_OP_MASK))
		return "choice's condition reads blocks or a mask";
	switch (node->op)
	{
		case GBM_OP_TRUE:
		case GBM_OP_FALSE:
		case GBM_OP_BLOCKS:
			break;
		case GBM_OP_NULLS:
		case GBM_OP_CODES:
			fault = check_column(scope, node->operand, false);
			if (fault == NULL && node->op == GBM_OP_CODES)
				fault = check_ranges(scope->request, node);
			break;
		case GBM_OP_MAPPED:
			fault = check_column(scope, node->operand, true);
			if (fault == NULL)
				fault = check_map_read(scope, node->first_range);
			break;
		case GBM_OP_MASK:
			if (node->operand >= scope->request->windows[scope->task->window].nmasks)
				return "leaf names a mask that is not in the window";
			if (scope->task->sink == GBM_SINK_MASK)
				return "task fills a mask and reads a mask";
			break;
		default:
			return "node has an unknown operation";
	}
	return node->size == 1 ? fault : "leaf has children";
}

/* The subtree may take up to "room" nodes. */
static const char *
check_node(const Scope *scope, const GbmNode *node, uint32_t room, uint32_t depth)
{
	if (depth > GBM_MAX_PROGRAM_DEPTH)
		return "program is too deep";
	if (node->size == 0 || node->size > room || node->size > GBM_MAX_PROGRAM_NODES)
		return "node has an invalid size";
	if (node->op != GBM_OP_AND && node->op != GBM_OP_OR && node->op != GBM_OP_NOT)
		return check_leaf(scope, node);
	if (node->size == 1)
		return "operator has no children";

	for (uint32_t child = 1; child < node->size; child += node[child].size)
	{
		const char *fault = check_node(scope, &node[child], node->size - child, depth + 1);

		if (fault != NULL)
			return fault;
		if (node->op == GBM_OP_NOT && child > 1)
			return "negation has several children";
	}
	return NULL;
}

static const char *
check_program(const Scope *scope, uint32_t root)
{
	const GbmRequest *request = scope->request;

	if (root >= request->header.nnodes)
		return "task's program is not in the request";
	return check_node(scope, &request->nodes[root], request->header.nnodes - root, 1);
}

const char *
gbm_program_check(const GbmRequest *request, const GbmTask *task)
{
	return check_program(&(Scope){request, task, false}, task->program);
}

const char *
gbm_operand_check(const GbmRequest *request, const GbmTask *task, uint32_t column)
{
	return check_column(&(Scope){request, task, false}, column, true);
}
