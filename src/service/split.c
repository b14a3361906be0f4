/*
 * split.c
 *	  Chooses each part's tasks, and renumbers what they refer to.
 *
 * Ranges, edges and the block set are shared with the whole request, under their old indexes.
 */
#include <string.h>

#include "service/split.h"

struct GbmSplit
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

typedef void (*BlobVisitor)(GbmSplit *split, uint32_t blob, void *context);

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
visit_column(GbmSplit *split, uint32_t column, BlobVisitor visit, void *context)
{
	visit(split, split->whole->columns[column].bitmaps, context);
	if (split->whole->columns[column].keys != GBM_NONE)
		visit(split, split->whole->columns[column].keys, context);
}

/* The dead bitmap comes last, as the one blob that was not written with its segment. */
static void
visit_blobs(GbmSplit *split, const GbmTask *task, BlobVisitor visit, void *context)
{
	const GbmRequest *whole = split->whole;
	const GbmNode *program = &whole->nodes[task->program];

	if (task->row_map != GBM_NONE)
		visit(split, task->row_map, context);
	for (uint32_t i = 0; i < program->size; i++)
	{
		if (reads_column(&program[i]))
			visit_column(split, program[i].operand, visit, context);
	}
	for (uint32_t i = 0; i < axis_count(whole, task); i++)
		visit_column(split, whole->axes[task->first_axis + i].column, visit, context);
	for (uint32_t i = 0; i < measure_count(whole, task); i++)
		visit_column(split, whole->measures[task->first_measure + i].column, visit, context);
	if (task->dead != GBM_NONE)
		visit(split, task->dead, context);
}

static void
note_first_card(GbmSplit *split, uint32_t blob, void *context)
{
	uint32_t *card = context;

	if (*card == GBM_NONE)
		*card = gbm_card_number_for(split->whole->blobs[blob].id);
}

static void *
allocate_array(uint64_t count, size_t item_bytes, bool *failed)
{
	void *array = malloc((count + 1) * item_bytes);

	*failed |= array == NULL;
	return array;
}

static bool
allocate_arrays(GbmSplit *split)
{
	const GbmRequestHeader *header = &split->whole->header;
	uint64_t ntasks = header->ntasks;
	uint64_t nnodes = 0; /* tasks may share a program, but each gets its own copy */
	bool failed = false;

	for (uint32_t i = 0; i < ntasks; i++)
		nnodes += split->whole->nodes[split->whole->tasks[i].program].size;
	split->cards = allocate_array(ntasks, sizeof(uint32_t), &failed);
	split->done = allocate_array(ntasks, sizeof(bool), &failed);
	split->chosen = allocate_array(ntasks, sizeof(bool), &failed);
	split->new_blobs = allocate_array(header->nblobs, sizeof(uint32_t), &failed);
	split->new_columns = allocate_array(header->ncolumns, sizeof(uint32_t), &failed);
	split->origins = allocate_array(header->nblobs, sizeof(uint32_t), &failed);
	split->blobs = allocate_array(header->nblobs, sizeof(GbmBlobInfo), &failed);
	split->tasks = allocate_array(ntasks, sizeof(GbmTask), &failed);
	split->columns = allocate_array(header->ncolumns, sizeof(GbmColumn), &failed);
	split->nodes = allocate_array(nnodes, sizeof(GbmNode), &failed);
	split->axes = allocate_array(ntasks * header->task_axes, sizeof(GbmAxis), &failed);
	split->measures = allocate_array(ntasks * header->task_measures, sizeof(GbmMeasure), &failed);
	return !failed && nnodes < UINT32_MAX;
}

GbmSplit *
gbm_split_create(const GbmRequest *request)
{
	GbmSplit *split = calloc(1, sizeof(GbmSplit));

	if (split == NULL)
		return NULL;
	split->whole = request;
	if (!allocate_arrays(split))
	{
		gbm_split_free(split);
		return NULL;
	}
	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		split->nscatters += request->tasks[i].mask != GBM_NONE;
		split->cards[i] = GBM_NONE;
		visit_blobs(split, &request->tasks[i], note_first_card, &split->cards[i]);
		if (split->cards[i] == GBM_NONE)
			split->cards[i] = 0;
	}
	return split;
}

void
gbm_split_free(GbmSplit *split)
{
	free(split->cards);
	free(split->done);
	free(split->chosen);
	free(split->new_blobs);
	free(split->new_columns);
	free(split->origins);
	free(split->blobs);
	free(split->tasks);
	free(split->columns);
	free(split->nodes);
	free(split->axes);
	free(split->measures);
	free(split);
}

void
gbm_split_restart(GbmSplit *split, const uint64_t *budget_bytes)
{
	split->budget_bytes = budget_bytes;
	memset(split->done, 0, split->whole->header.ntasks * sizeof(bool));
}

static void
add_blob(GbmSplit *split, uint32_t blob, void *context)
{
	GbmDevice *device = gbm_card(split->part.card)->device;

	(void) context;
	if (split->new_blobs[blob] != GBM_NONE)
		return;

	uint32_t index = split->part.request.header.nblobs++;

	split->new_blobs[blob] = index;
	split->origins[index] = blob;
	split->blobs[index] = split->whole->blobs[blob];
	split->part.bound_bytes += device->resident_bound(device, &split->blobs[index]);
}

static uint64_t
masks_read_by(const GbmRequest *request, const GbmTask *task)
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

static bool
feeds(const GbmTask *scatter, const GbmTask *task, uint64_t masks)
{
	return ((masks >> scatter->mask) & 1) != 0 && scatter->first_block <= task->last_block &&
	       scatter->last_block >= task->first_block;
}

/* Adds an output task with those that feed it, unless that overfills a part that is not empty. */
static bool
choose(GbmSplit *split, uint32_t index, bool is_first)
{
	const GbmTask *tasks = split->whole->tasks;
	uint64_t masks = masks_read_by(split->whole, &tasks[index]);
	GbmPart before = split->part;

	visit_blobs(split, &tasks[index], add_blob, NULL);
	for (uint32_t i = 0; i < split->nscatters; i++)
	{
		if (!split->chosen[i] && feeds(&tasks[i], &tasks[index], masks))
			visit_blobs(split, &tasks[i], add_blob, NULL);
	}
	if (!is_first && split->part.bound_bytes > split->budget_bytes[split->part.card])
	{
		split->part = before;
		return false;
	}
	for (uint32_t i = 0; i < split->nscatters; i++)
		split->chosen[i] |= feeds(&tasks[i], &tasks[index], masks);
	split->chosen[index] = split->done[index] = true;
	return true;
}

static uint32_t
renumber_blob(const GbmSplit *split, uint32_t blob)
{
	return blob == GBM_NONE ? GBM_NONE : split->new_blobs[blob];
}

static uint32_t
copy_column(GbmSplit *split, uint32_t index)
{
	if (split->new_columns[index] == GBM_NONE)
	{
		GbmColumn column = split->whole->columns[index];

		column.bitmaps = renumber_blob(split, column.bitmaps);
		column.keys = renumber_blob(split, column.keys);
		split->new_columns[index] = split->part.request.header.ncolumns++;
		split->columns[split->new_columns[index]] = column;
	}
	return split->new_columns[index];
}

static void
copy_task(GbmSplit *split, const GbmTask *task)
{
	const GbmRequest *whole = split->whole;
	GbmRequestHeader *header = &split->part.request.header;
	GbmTask *copy = &split->tasks[header->ntasks++];

	*copy = *task;
	copy->row_map = renumber_blob(split, task->row_map);
	copy->dead = renumber_blob(split, task->dead);
	copy->program = header->nnodes;
	copy->first_axis = header->naxes;
	copy->first_measure = header->nmeasures;
	for (uint32_t i = 0; i < whole->nodes[task->program].size; i++)
	{
		GbmNode node = whole->nodes[task->program + i];

		if (reads_column(&node))
			node.operand = copy_column(split, node.operand);
		split->nodes[header->nnodes++] = node;
	}
	for (uint32_t i = 0; i < axis_count(whole, task); i++)
	{
		GbmAxis axis = whole->axes[task->first_axis + i];

		axis.column = copy_column(split, axis.column);
		split->axes[header->naxes++] = axis;
	}
	for (uint32_t i = 0; i < measure_count(whole, task); i++)
	{
		GbmMeasure measure = whole->measures[task->first_measure + i];

		measure.column = copy_column(split, measure.column);
		split->measures[header->nmeasures++] = measure;
	}
}

static void
begin_part(GbmSplit *split, uint32_t card)
{
	const GbmRequestHeader *whole = &split->whole->header;
	GbmRequest *request = &split->part.request;
	GbmRequestHeader *header = &request->header;

	split->part = (GbmPart){.request = *split->whole, .card = card, .origins = split->origins};
	header->nblobs = header->ntasks = header->ncolumns = 0;
	header->nnodes = header->naxes = header->nmeasures = 0;
	request->blobs = split->blobs;
	request->tasks = split->tasks;
	request->columns = split->columns;
	request->nodes = split->nodes;
	request->axes = split->axes;
	request->measures = split->measures;
	memset(split->chosen, 0, whole->ntasks * sizeof(bool));
	memset(split->new_blobs, 0xFF, whole->nblobs * sizeof(uint32_t));
	memset(split->new_columns, 0xFF, whole->ncolumns * sizeof(uint32_t));
}

const GbmPart *
gbm_split_next(GbmSplit *split)
{
	const GbmRequestHeader *header = &split->whole->header;
	uint32_t first = split->nscatters;

	while (first < header->ntasks && split->done[first])
		first++;
	if (first == header->ntasks)
		return NULL;

	begin_part(split, split->cards[first]);
	for (uint32_t i = first; i < header->ntasks; i++)
	{
		/* Cells add up in any order, so their part may skip over another card's tasks. */
		bool belongs = !split->done[i] && split->cards[i] == split->part.card;

		if (belongs ? !choose(split, i, i == first) : header->output == GBM_OUTPUT_ROWS)
			break;
	}
	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		if (split->chosen[i])
			copy_task(split, &split->whole->tasks[i]);
	}
	return &split->part;
}
