/*
 * element_tasks.c
 *	  Copies a task, with a test for one element before each copy's program.
 */
#include "postgres.h"

#include "aggregate/element_tasks.h"
#include "query/request/program.h"

/* Returns the root of a new program: the rows that have the code, and that satisfy the old one. */
static uint32
narrow_program(GbmRequestParts *parts, uint32 program, int column, uint64 code)
{
	const GbmNode *old = GBM_PART_ITEM(parts->nodes, GbmNode, program);
	uint32 size = old->op == GBM_OP_TRUE ? 0 : old->size;
	uint32 root = GBM_PART_COUNT(parts->nodes, GbmNode);
	double share = 1 / (double) parts->segment->columns[column].ncodes;
	GbmCodeRange range = {code, code};
	GbmNode leaf = {.op = GBM_OP_CODES,
	                .size = 1,
	                .operand = gbm_parts_column(parts, column, share),
	                .first_range = gbm_part_append(&parts->ranges, &range, sizeof(range), 1),
	                .nranges = 1};

	if (size > 0)
		gbm_program_node(parts, GBM_OP_AND, size + 2);
	gbm_part_append(&parts->nodes, &leaf, sizeof(leaf), 1);
	for (uint32 i = 0; i < size; i++)
	{
		GbmNode node = *GBM_PART_ITEM(parts->nodes, GbmNode, program + i);

		gbm_part_append(&parts->nodes, &node, sizeof(node), 1);
	}
	return root;
}

void
gbm_spread_over_elements(GbmRequestParts *parts, int column, uint64 first_code, uint32 count,
                         uint32 stride)
{
	GbmTask *task = GBM_PART_ITEM(parts->tasks, GbmTask, GBM_PART_COUNT(parts->tasks, GbmTask) - 1);
	const GbmTask model = *task;

	for (uint32 i = 0; i < count; i++)
	{
		if (i > 0)
			task = gbm_parts_repeat_task(parts);
		*task = model;
		task->program = narrow_program(parts, model.program, column, first_code + i);
		task->first_cell += i * stride;
		task->first_summary += i * stride * model.nmeasures;
	}
}
