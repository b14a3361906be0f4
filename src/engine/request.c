/*
 * request.c
 *	  What the tasks of a request read.
 */
#include "engine/request.h"

bool
gbm_task_needs_row_map(const GbmRequest *request, const GbmTask *task)
{
	const GbmHeapWindow *window = &request->windows[task->window];
	const GbmNode *program = &request->nodes[task->program];

	if ((task->sink == GBM_SINK_RESULT && request->header.output == GBM_OUTPUT_ROWS) ||
	    task->sink == GBM_SINK_MASK || task->first_block < window->first_block ||
	    task->last_block >= window->end_block)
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

static void
visit_column(const GbmColumn *column, GbmVisitor visit, void *argument)
{
	visit(column->bitmaps, argument);
	if (column->keys != GBM_NONE)
		visit(column->keys, argument);
}

/* The service places a task by its first blob, so those written with the segment come first. */
void
gbm_task_visit_blobs(const GbmRequest *request, const GbmTask *task, GbmVisitor visit,
                     void *argument)
{
	const GbmColumn *columns = request->columns;
	const GbmNode *program = &request->nodes[task->program];

	if (task->row_map != GBM_NONE)
		visit(task->row_map, argument);
	for (uint32_t i = 0; i < program->size; i++)
	{
		if (program[i].op == GBM_OP_CODES || program[i].op == GBM_OP_NULLS)
			visit_column(&columns[program[i].operand], visit, argument);
	}
	for (uint32_t i = 0; i < task->naxes; i++)
		visit_column(&columns[request->axes[task->first_axis + i].column], visit, argument);
	for (uint32_t i = 0; i < task->nmeasures; i++)
		visit_column(&columns[request->measures[task->first_measure + i].column], visit, argument);
	if (task->dead != GBM_NONE)
		visit(task->dead, argument);
}

void
gbm_task_visit_inputs(const GbmRequest *request, const GbmTask *task, GbmVisitor visit,
                      void *argument)
{
	const GbmHeapWindow *window = &request->windows[task->window];
	uint64_t masks = gbm_task_masks_read(request, task);

	if (task->source != GBM_NONE)
		visit(task->source, argument);
	for (uint32_t i = 0; i < window->nmask_tasks && masks != 0; i++)
	{
		const GbmTask *input = &request->tasks[window->first_mask_task + i];

		if (gbm_task_fills_masks(input, task->window, masks) &&
		    input->first_block <= task->last_block && input->last_block >= task->first_block)
			visit(window->first_mask_task + i, argument);
	}
}
