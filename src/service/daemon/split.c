/*
 * split.c
 *	  Chooses each part's tasks, and renumbers what they refer to.
 *
 * Ranges, edges and the block set are shared with the whole request, under their old indexes.
 */
#include <string.h>

#include "service/daemon/split.h"

struct GbmSplitter
{
	const GbmRequest *whole;
	uint32_t nscatters; /* the tasks before the first output task */
	const uint64_t *budget_bytes;

	uint32_t *cards;       /* [ntasks]: where each output task runs */
	bool *done;            /* [ntasks]: output tasks that have been in a part */
	bool *chosen;          /* [ntasks]: in this part */
	uint32_t *new_blobs;   /* [nblobs]: the index in this part, or GBM_NONE */
	uint32_t *new_columns; /* [ncolumns]: likewise */

	GbmPart part;
	uint32_t *origins;
	GbmBlobInfo *blobs;
	GbmTask *tasks;
	GbmColumn *columns;
	GbmNode *nodes;
	GbmAxis *axes;
	GbmMeasure *measures;
};

typedef void (*BlobVisitor)(GbmSplitter *splitter, uint32_t blob, void *context);

static bool
reads_column(const GbmNode *node)
{
	return node->op == GBM_OP_CODES || node->op == GBM_OP_NULLS;
}

/* A task that scatters has no axes or measures, whatever its fields say. */
static uint32_t
axis_count(const GbmRequest *request, const GbmTask *task)
{
	return task->mask == GBM_NONE ? request->header.task_axes : 0;
}

static uint32_t
measure_count(const GbmRequest *request, const GbmTask *task)
{
	return task->mask == GBM_NONE ? request->header.task_measures : 0;
}

static void
visit_column(GbmSplitter *splitter, uint32_t column, BlobVisitor visit, void *context)
{
	visit(splitter, splitter->whole->columns[column].bitmaps, context);
	if (splitter->whole->columns[column].keys != GBM_NONE)
		visit(splitter, splitter->whole->columns[column].keys, context);
}

/* The dead bitmap comes last, as the one blob that was not written with its segment. */
static void
visit_blobs(GbmSplitter *splitter, const GbmTask *task, BlobVisitor visit, void *context)
{
	const GbmRequest *whole = splitter->whole;
	const GbmNode *program = &whole->nodes[task->program];

	if (task->row_map != GBM_NONE)
		visit(splitter, task->row_map, context);
	for (uint32_t i = 0; i < program->size; i++)
	{
		if (reads_column(&program[i]))
			visit_column(splitter, program[i].operand, visit, context);
	}
	for (uint32_t i = 0; i < axis_count(whole, task); i++)
		visit_column(splitter, whole->axes[task->first_axis + i].column, visit, context);
	for (uint32_t i = 0; i < measure_count(whole, task); i++)
		visit_column(splitter, whole->measures[task->first_measure + i].column, visit, context);
	if (task->dead != GBM_NONE)
		visit(splitter, task->dead, context);
}

static void
note_first_card(GbmSplitter *splitter, uint32_t blob, void *context)
{
	uint32_t *card = context;

	if (*card == GBM_NONE)
		*card = gbm_card_number_for(splitter->whole->blobs[blob].id);
}

static void *
allocate_array(uint64_t count, size_t item_bytes, bool *failed)
{
	void *array = malloc((count + 1) * item_bytes);

	*failed |= array == NULL;
	return array;
}

static bool
allocate_arrays(GbmSplitter *splitter)
{
	const GbmRequestHeader *header = &splitter->whole->header;
	uint64_t ntasks = header->ntasks;
	uint64_t nnodes = 0; /* tasks may share a program, but each gets its own copy */
	bool failed = false;

	for (uint32_t i = 0; i < ntasks; i++)
		nnodes += splitter->whole->nodes[splitter->whole->tasks[i].program].size;
	splitter->cards = allocate_array(ntasks, sizeof(uint32_t), &failed);
	splitter->done = allocate_array(ntasks, sizeof(bool), &failed);
	splitter->chosen = allocate_array(ntasks, sizeof(bool), &failed);
	splitter->new_blobs = allocate_array(header->nblobs, sizeof(uint32_t), &failed);
	splitter->new_columns = allocate_array(header->ncolumns, sizeof(uint32_t), &failed);
	splitter->origins = allocate_array(header->nblobs, sizeof(uint32_t), &failed);
	splitter->blobs = allocate_array(header->nblobs, sizeof(GbmBlobInfo), &failed);
	splitter->tasks = allocate_array(ntasks, sizeof(GbmTask), &failed);
	splitter->columns = allocate_array(header->ncolumns, sizeof(GbmColumn), &failed);
	splitter->nodes = allocate_array(nnodes, sizeof(GbmNode), &failed);
	splitter->axes = allocate_array(ntasks * header->task_axes, sizeof(GbmAxis), &failed);
	splitter->measures =
		allocate_array(ntasks * header->task_measures, sizeof(GbmMeasure), &failed);
	return !failed && nnodes < UINT32_MAX;
}

GbmSplitter *
gbm_splitter_create(const GbmRequest *request)
{
	GbmSplitter *splitter = calloc(1, sizeof(GbmSplitter));

	if (splitter == NULL)
		return NULL;
	splitter->whole = request;
	if (!allocate_arrays(splitter))
	{
		gbm_splitter_free(splitter);
		return NULL;
	}
	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		splitter->nscatters += request->tasks[i].mask != GBM_NONE;
		splitter->cards[i] = GBM_NONE;
		visit_blobs(splitter, &request->tasks[i], note_first_card, &splitter->cards[i]);
		if (splitter->cards[i] == GBM_NONE)
			splitter->cards[i] = 0;
	}
	return splitter;
}

void
gbm_splitter_free(GbmSplitter *splitter)
{
	free(splitter->cards);
	free(splitter->done);
	free(splitter->chosen);
	free(splitter->new_blobs);
	free(splitter->new_columns);
	free(splitter->origins);
	free(splitter->blobs);
	free(splitter->tasks);
	free(splitter->columns);
	free(splitter->nodes);
	free(splitter->axes);
	free(splitter->measures);
	free(splitter);
}

void
gbm_splitter_restart(GbmSplitter *splitter, const uint64_t *budget_bytes)
{
	splitter->budget_bytes = budget_bytes;
	memset(splitter->done, 0, splitter->whole->header.ntasks * sizeof(bool));
}

static void
add_blob(GbmSplitter *splitter, uint32_t blob, void *context)
{
	GbmDevice *device = gbm_card(splitter->part.card)->device;

	(void) context;
	if (splitter->new_blobs[blob] != GBM_NONE)
		return;

	uint32_t index = splitter->part.request.header.nblobs++;

	splitter->new_blobs[blob] = index;
	splitter->origins[index] = blob;
	splitter->blobs[index] = splitter->whole->blobs[blob];
	splitter->part.bound_bytes += device->resident_bound(device, &splitter->blobs[index]);
}

static bool
feeds(const GbmTask *scatter, const GbmTask *task, uint64_t masks)
{
	return ((masks >> scatter->mask) & 1) != 0 && scatter->first_block <= task->last_block &&
	       scatter->last_block >= task->first_block;
}

/* Adds an output task with those that feed it, unless that overfills a part that is not empty. */
static bool
choose(GbmSplitter *splitter, uint32_t index, bool is_first)
{
	const GbmTask *tasks = splitter->whole->tasks;
	uint64_t masks = gbm_task_masks_read(splitter->whole, &tasks[index]);
	GbmPart before = splitter->part;

	visit_blobs(splitter, &tasks[index], add_blob, NULL);
	for (uint32_t i = 0; i < splitter->nscatters; i++)
	{
		if (!splitter->chosen[i] && feeds(&tasks[i], &tasks[index], masks))
			visit_blobs(splitter, &tasks[i], add_blob, NULL);
	}
	if (!is_first && splitter->part.bound_bytes > splitter->budget_bytes[splitter->part.card])
	{
		splitter->part = before;
		return false;
	}
	for (uint32_t i = 0; i < splitter->nscatters; i++)
		splitter->chosen[i] |= feeds(&tasks[i], &tasks[index], masks);
	splitter->chosen[index] = splitter->done[index] = true;
	return true;
}

static uint32_t
renumber_blob(const GbmSplitter *splitter, uint32_t blob)
{
	return blob == GBM_NONE ? GBM_NONE : splitter->new_blobs[blob];
}

static uint32_t
copy_column(GbmSplitter *splitter, uint32_t index)
{
	if (splitter->new_columns[index] == GBM_NONE)
	{
		GbmColumn column = splitter->whole->columns[index];

		column.bitmaps = renumber_blob(splitter, column.bitmaps);
		column.keys = renumber_blob(splitter, column.keys);
		splitter->new_columns[index] = splitter->part.request.header.ncolumns++;
		splitter->columns[splitter->new_columns[index]] = column;
	}
	return splitter->new_columns[index];
}

static void
copy_task(GbmSplitter *splitter, const GbmTask *task)
{
	const GbmRequest *whole = splitter->whole;
	GbmRequestHeader *header = &splitter->part.request.header;
	GbmTask *copy = &splitter->tasks[header->ntasks++];

	*copy = *task;
	copy->row_map = renumber_blob(splitter, task->row_map);
	copy->dead = renumber_blob(splitter, task->dead);
	copy->program = header->nnodes;
	copy->first_axis = header->naxes;
	copy->first_measure = header->nmeasures;
	for (uint32_t i = 0; i < whole->nodes[task->program].size; i++)
	{
		GbmNode node = whole->nodes[task->program + i];

		if (reads_column(&node))
			node.operand = copy_column(splitter, node.operand);
		splitter->nodes[header->nnodes++] = node;
	}
	for (uint32_t i = 0; i < axis_count(whole, task); i++)
	{
		GbmAxis axis = whole->axes[task->first_axis + i];

		axis.column = copy_column(splitter, axis.column);
		splitter->axes[header->naxes++] = axis;
	}
	for (uint32_t i = 0; i < measure_count(whole, task); i++)
	{
		GbmMeasure measure = whole->measures[task->first_measure + i];

		measure.column = copy_column(splitter, measure.column);
		splitter->measures[header->nmeasures++] = measure;
	}
}

static void
begin_part(GbmSplitter *splitter, uint32_t card)
{
	const GbmRequestHeader *whole = &splitter->whole->header;
	GbmRequest *request = &splitter->part.request;
	GbmRequestHeader *header = &request->header;

	splitter->part =
		(GbmPart){.request = *splitter->whole, .card = card, .origins = splitter->origins};
	header->nblobs = header->ntasks = header->ncolumns = 0;
	header->nnodes = header->naxes = header->nmeasures = 0;
	request->blobs = splitter->blobs;
	request->tasks = splitter->tasks;
	request->columns = splitter->columns;
	request->nodes = splitter->nodes;
	request->axes = splitter->axes;
	request->measures = splitter->measures;
	memset(splitter->chosen, 0, whole->ntasks * sizeof(bool));
	memset(splitter->new_blobs, 0xFF, whole->nblobs * sizeof(uint32_t));
	memset(splitter->new_columns, 0xFF, whole->ncolumns * sizeof(uint32_t));
}

const GbmPart *
gbm_splitter_next(GbmSplitter *splitter)
{
	const GbmRequestHeader *header = &splitter->whole->header;
	uint32_t first = splitter->nscatters;

	while (first < header->ntasks && splitter->done[first])
		first++;
	if (first == header->ntasks)
		return NULL;

	begin_part(splitter, splitter->cards[first]);
	for (uint32_t i = first; i < header->ntasks; i++)
	{
		/* Cells add up in any order, so their part may skip over another card's tasks. */
		bool belongs = !splitter->done[i] && splitter->cards[i] == splitter->part.card;

		if (belongs ? !choose(splitter, i, i == first) : header->output == GBM_OUTPUT_ROWS)
			break;
	}
	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		if (splitter->chosen[i])
			copy_task(splitter, &splitter->whole->tasks[i]);
	}
	return &splitter->part;
}
