/*
 * request.c
 *	  What the tasks of a request read.
 */
#include "engine/request.h"

bool
gbm_task_needs_row_map(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	const GbmNode *program = &request->nodes[task->program];

	if (header->output == GBM_OUTPUT_ROWS || task->mask != GBM_NONE ||
	    task->first_block < header->first_block || task->last_block >= header->end_block)
		return true;
	for (uint32_t i = 0; i < program->size; i++)
	{
		if (program[i].op == GBM_OP_BLOCKS || program[i].op == GBM_OP_MASK)
			return true;
	}
	return false;
}

uint64_t
gbm_task_masks_read(const GbmRequest *request, const GbmTask *task)
{
	const GbmNode *program = &request->nodes[task->program];
	uint64_t masks = 0;

	for (uint32_t i = 0; i < program->size; i++)
	{
		if (program[i].op == GBM_OP_MASK)
			masks |= UINT64_C(1) << program[i].operand;
	}
	return masks;
}
