/*
 * program.c
 *	  Running a program over the current task's tiles.
 *
 * Each node is given only the rows whose fate still depends on it, trimmed, and clears those that
 * fail it.  So an operand is read only over the part of a tile where it can matter.
 */
#include "engine/cpu/program.h"

#include "engine/cpu/heap.h"
#include "engine/cpu/leaf.h"

/* What it costs to take a row through operations on whole bitmaps, where decoding it costs 1. */
#define UNDECODED_ROW_COST 0.125f

struct GbmStep
{
	const GbmNode *node;
	GbmStep *first_child;
	GbmStep *next_sibling;
	bool decodes; /* it has a leaf that may have to decode rows */

	/* Lately, as the child of such a step: the rows that it was given, decided and decoded. */
	float given;
	float decided;
	float decoded;

	GbmLeaf leaf;
};

size_t
gbm_program_bytes(const GbmEvaluation *ev, uint32_t root)
{
	return ev->request->nodes[root].size * sizeof(GbmStep);
}

GbmStep *
gbm_program_prepare(GbmEvaluation *ev, uint32_t root, void *memory)
{
	const GbmNode *nodes = &ev->request->nodes[root];
	GbmStep *steps = memset(memory, 0, gbm_program_bytes(ev, root));

	for (uint32_t i = nodes->size; i-- > 0;)
	{
		GbmStep **link = &steps[i].first_child;
		uint32_t op = nodes[i].op;

		steps[i].node = &nodes[i];
		steps[i].decodes =
			op == GBM_OP_MAPPED || ((op == GBM_OP_CODES || op == GBM_OP_NULLS) &&
		                            gbm_is_computed(&ev->request->columns[nodes[i].operand]));
		for (uint32_t child = i + 1; child < i + nodes[i].size; child += nodes[child].size)
		{
			steps[i].decodes |= steps[child].decodes;
			*link = &steps[child];
			link = &steps[child].next_sibling;
		}
	}
	gbm_cpu_work(&ev->call, 8 * (uint64_t) nodes->size);
	return steps;
}

/* Clears the rows that pass the step, and returns the rest, trimmed. */
static GbmTile
filter_negated(GbmEvaluation *ev, GbmStep *step, GbmTile rows)
{
	GbmTile copy = gbm_tile_copy(ev, rows);
	GbmTile passed = gbm_program_filter(ev, step, copy);
	uint32_t *groups = gbm_tile_at(rows, passed);

	ev->simd->subtract(groups, groups, passed.groups, passed.ngroups);
	gbm_tile_give(ev, copy);
	return gbm_tile_trim(ev, rows);
}

/* Does the step spend less than another for each row that it decides?  An untried one does not. */
static bool
is_better(const GbmStep *step, const GbmStep *other)
{
	float cost = step->decoded + UNDECODED_ROW_COST * step->given;
	float other_cost = other->decoded + UNDECODED_ROW_COST * other->given;

	return cost * other->decided < other_cost * step->decided;
}

/* An insertion sort, since the children are mostly in order already. */
static void
sort_children(GbmEvaluation *ev, GbmStep *step)
{
	for (GbmStep *last = step->first_child; last->next_sibling != NULL;)
	{
		GbmStep *child = last->next_sibling;
		GbmStep **link = &step->first_child;

		if (!is_better(child, last))
		{
			last = child;
			continue;
		}
		for (; *link != last && !is_better(child, *link); link = &(*link)->next_sibling)
			gbm_cpu_work(&ev->call, 1);
		last->next_sibling = child->next_sibling;
		child->next_sibling = *link;
		*link = child;
	}
}

/* As filter_children(), where a child's time goes by its rows, so that their order matters more. */
static GbmTile
filter_decoding_children(GbmEvaluation *ev, GbmStep *step, GbmTile rows, bool negated)
{
	uint32_t nrows = ev->simd->count(rows.groups, rows.ngroups);

	for (GbmStep *child = step->first_child; child != NULL && nrows > 0;
	     child = child->next_sibling)
	{
		uint64_t decoded_before = ev->decoded_rows;
		uint32_t given = nrows;

		rows = negated ? filter_negated(ev, child, rows) : gbm_program_filter(ev, child, rows);
		nrows = ev->simd->count(rows.groups, rows.ngroups);
		child->given = child->given / 2 + (float) given;
		child->decided = child->decided / 2 + (float) (given - nrows);
		child->decoded = child->decoded / 2 + (float) (ev->decoded_rows - decoded_before);
	}
	sort_children(ev, step);
	return rows;
}

/*
 * Keeps the rows that pass every child, or that fail every child.  One that empties most of a tile
 * goes first for the next, where with clustered data it will probably spare all the others.
 */
static GbmTile
filter_children(GbmEvaluation *ev, GbmStep *step, GbmTile rows, bool negated)
{
	uint32_t half = rows.ngroups / 2;

	if (step->decodes)
		return filter_decoding_children(ev, step, rows, negated);
	for (GbmStep **link = &step->first_child; *link != NULL; link = &(*link)->next_sibling)
	{
		GbmStep *child = *link;
		bool wide = rows.ngroups > half;

		rows = negated ? filter_negated(ev, child, rows) : gbm_program_filter(ev, child, rows);
		if (rows.ngroups > 0)
			continue;
		if (wide)
		{
			*link = child->next_sibling;
			child->next_sibling = step->first_child;
			step->first_child = child;
		}
		break;
	}
	return rows;
}

static void
filter_or(GbmEvaluation *ev, GbmStep *step, GbmTile rows)
{
	GbmTile copy = gbm_tile_copy(ev, rows);
	GbmTile failed = filter_children(ev, step, copy, true);
	uint32_t *groups = gbm_tile_at(rows, failed);

	ev->simd->subtract(groups, groups, failed.groups, failed.ngroups);
	gbm_tile_give(ev, copy);
}

GbmTile
gbm_program_filter(GbmEvaluation *ev, GbmStep *step, GbmTile rows)
{
	switch ((GbmOp) step->node->op)
	{
		case GBM_OP_TRUE:
			break;
		case GBM_OP_FALSE:
			gbm_tile_clear(rows);
			break;
		case GBM_OP_AND:
			return filter_children(ev, step, rows, false);
		case GBM_OP_OR:
			filter_or(ev, step, rows);
			break;
		case GBM_OP_NOT:
			return filter_negated(ev, step->first_child, rows);
		case GBM_OP_CODES:
		case GBM_OP_NULLS:
		case GBM_OP_MAPPED:
			gbm_leaf_filter(ev, step->node, &step->leaf, rows);
			break;
		case GBM_OP_BLOCKS:
			gbm_heap_filter_blocks(ev, rows);
			break;
		case GBM_OP_MASK:
			gbm_heap_filter_mask(ev, step->node->operand, rows);
			break;
	}
	return gbm_tile_trim(ev, rows);
}
