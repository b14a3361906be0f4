/*
 * request.c
 *	  What the tasks of a request read.
 */
#include "engine/request.h"

#include <stddef.h>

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

/* A walk over what a task reads.  Either visitor may be NULL. */
typedef struct Walk
{
	const GbmRequest *request;
	GbmVisitor visit_blob;
	GbmVisitor visit_map;
	void *argument;
} Walk;

static void walk_program(const Walk *walk, uint32_t root);

static void
walk_blob(const Walk *walk, uint32_t blob)
{
	if (walk->visit_blob != NULL && blob != GBM_NONE)
		walk->visit_blob(blob, walk->argument);
}

static void
walk_map(const Walk *walk, uint32_t number)
{
	const GbmMap *map = &walk->request->maps[number];

	if (walk->visit_map != NULL)
		walk->visit_map(number, walk->argument);
	for (uint32_t i = 0; i < map->nsearches; i++)
		walk_blob(walk, walk->request->searches[map->first_search + i].strings);
}

static void
walk_column(const Walk *walk, uint32_t number)
{
	const GbmColumn *column = &walk->request->columns[number];

	walk_blob(walk, column->bitmaps);
	walk_blob(walk, column->keys);
	for (uint32_t i = 0; i < column->nterms; i++)
	{
		const GbmTerm *term = &walk->request->terms[column->first_term + i];

		if (term->op == GBM_TERM_CODE || term->op == GBM_TERM_KEY)
			walk_column(walk, term->operand);
		else if (term->op == GBM_TERM_LOOK_UP)
			walk_map(walk, term->operand);
		else if (term->op == GBM_TERM_CHOOSE)
			walk_program(walk, term->operand);
	}
}

static void
walk_program(const Walk *walk, uint32_t root)
{
	const GbmNode *program = &walk->request->nodes[root];

	for (uint32_t i = 0; i < program->size; i++)
	{
		uint32_t op = program[i].op;

		if (op == GBM_OP_CODES || op == GBM_OP_NULLS || op == GBM_OP_MAPPED)
			walk_column(walk, program[i].operand);
		if (op == GBM_OP_MAPPED)
			walk_map(walk, program[i].first_range);
	}
}

static void
walk_task(const Walk *walk, const GbmTask *task)
{
	walk_program(walk, task->program);
	for (uint32_t i = 0; i < task->naxes; i++)
		walk_column(walk, walk->request->axes[task->first_axis + i].column);
	for (uint32_t i = 0; i < task->nmeasures; i++)
		walk_column(walk, walk->request->measures[task->first_measure + i].column);
}

/* The service places a task by its first blob, so those written with the segment come first. */
void
gbm_task_visit_blobs(const GbmRequest *request, const GbmTask *task, GbmVisitor visit,
                     void *argument)
{
	Walk walk = {.request = request, .visit_blob = visit, .argument = argument};

	walk_blob(&walk, task->row_map);
	walk_task(&walk, task);
	walk_blob(&walk, task->dead);
	walk_blob(&walk, task->hidden);
}

void
gbm_task_visit_maps(const GbmRequest *request, const GbmTask *task, GbmVisitor visit,
                    void *argument)
{
	if (request->header.nmaps > 0)
		walk_task(&(Walk){.request = request, .visit_map = visit, .argument = argument}, task);
}

typedef struct InputVisitor
{
	const GbmRequest *request;
	GbmVisitor visit;
	void *argument;
} InputVisitor;

static void
visit_tasks_of_map(uint32_t number, void *argument)
{
	const InputVisitor *inputs = argument;
	const GbmMap *map = &inputs->request->maps[number];

	for (uint32_t i = 0; i < map->ntasks; i++)
	{
		const GbmTask *input = &inputs->request->tasks[map->first_task + i];

		if (input->sink == GBM_SINK_MAP && input->mask == number)
			inputs->visit(map->first_task + i, inputs->argument);
	}
}

void
gbm_task_visit_inputs(const GbmRequest *request, const GbmTask *task, GbmVisitor visit,
                      void *argument)
{
	const GbmHeapWindow *window = &request->windows[task->window];
	uint64_t masks = gbm_task_masks_read(request, task);

	if (task->source != GBM_NONE)
		visit(task->source, argument);
	gbm_task_visit_maps(request, task, visit_tasks_of_map,
	                    &(InputVisitor){request, visit, argument});
	for (uint32_t i = 0; i < window->nmask_tasks && masks != 0; i++)
	{
		const GbmTask *input = &request->tasks[window->first_mask_task + i];

		if (gbm_task_fills_masks(input, task->window, masks) &&
		    input->first_block <= task->last_block && input->last_block >= task->first_block)
			visit(window->first_mask_task + i, argument);
	}
}
