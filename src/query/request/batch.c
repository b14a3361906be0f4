/*
 * batch.c
 *	  Makes the tasks of a request: the driver's, and those by which other indexes fill masks.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "query/request/batch.h"

/* Moving one row through heap space takes the CPU engine as long as reading this many bytes. */
#define MASK_BYTES_PER_ROW 4

/* Joins the children that lie in one other index, so that they share a mask. */
static const GbmFilter *
group_by_index(const GbmFilter *filter, int nindexes)
{
	if (filter->ref.index != GBM_SEVERAL_INDEXES)
		return filter;

	GbmFilter *grouped = palloc(sizeof(GbmFilter));
	List *by_index[GBM_MAX_SCOPE_INDEXES] = {NIL};
	ListCell *cell;

	*grouped = *filter;
	grouped->children = NIL;
	foreach (cell, filter->children)
	{
		GbmFilter *child = lfirst(cell);

		if (child->ref.index > 0)
			by_index[child->ref.index] = lappend(by_index[child->ref.index], child);
		else
			grouped->children =
				lappend(grouped->children, (void *) group_by_index(child, nindexes));
	}
	for (int i = 1; i < nindexes; i++)
	{
		if (by_index[i] != NIL)
			grouped->children =
				lappend(grouped->children, gbm_filter_join(filter->kind, by_index[i]));
	}
	return grouped;
}

GbmBatch *
gbm_batch_begin(GbmRequestParts *parts, GbmReader *reader, const GbmSelection *selection)
{
	GbmBatch *batch = palloc(sizeof(GbmBatch));
	GbmHeapWindow empty = {0};

	*batch = (GbmBatch){.parts = parts,
	                    .reader = reader,
	                    .selection = *selection,
	                    .window = gbm_part_append(&parts->windows, &empty, sizeof(empty), 1),
	                    .span = {selection->window.end, selection->window.first},
	                    .programs = {.parts = parts}};
	batch->selection.filter = group_by_index(selection->filter, reader->scope->nindexes);
	return batch;
}

/* Makes the segment current, and returns its blocks within the window. */
static GbmWindow
enter_segment(GbmBatch *batch, int index, int number, GbmWindow window)
{
	const GbmSegment *segment = &batch->reader->views[index]->segments[number];
	GbmWindow blocks = gbm_window_overlap(gbm_segment_blocks(segment), window);

	if (!gbm_window_is_empty(blocks))
		gbm_parts_enter(batch->parts, batch->reader, index, number,
		                (double) (blocks.end - blocks.first) /
		                    (segment->last_block - segment->first_block + 1));
	return blocks;
}

/* Does the selection's block set let through all of these blocks, none, or some? */
static GbmAnswer
judge_blocks(const GbmSelection *selection, GbmWindow blocks)
{
	if (selection->visibility == NULL)
		return GBM_YES;

	const GbmBlockSet *set = &selection->visibility->heap_blocks;
	GbmAnswer inside = !gbm_block_set_has_any(set, blocks)  ? GBM_NO
	                   : gbm_block_set_has_all(set, blocks) ? GBM_YES
	                                                        : GBM_MAYBE;

	return selection->wants_heap_blocks ? inside : gbm_answer_not(inside);
}

/* Returns the program's root, or GBM_NONE, leaving no trace, if no row can match. */
static uint32
write_program(GbmBatch *batch, const GbmFilter *filter, bool tests_blocks)
{
	GbmRequestParts *parts = batch->parts;
	GbmRequestParts before = *parts;
	uint32 root = GBM_PART_COUNT(parts->nodes, GbmNode);

	CHECK_FOR_INTERRUPTS();
	if (tests_blocks)
		gbm_program_node(parts, GBM_OP_AND, 0);

	GbmAnswer answer = gbm_program_write(&batch->programs, filter);

	if (answer == GBM_NO)
	{
		gbm_parts_roll_back(parts, &before);
		return GBM_NONE;
	}
	if (tests_blocks)
	{
		batch->tests_blocks = true;
		if (!batch->selection.wants_heap_blocks)
			gbm_program_node(parts, GBM_OP_NOT, 2);
		gbm_program_node(parts, GBM_OP_BLOCKS, 1);
		GBM_PART_ITEM(parts->nodes, GbmNode, root)->size =
			GBM_PART_COUNT(parts->nodes, GbmNode) - root;
	}
	else if (answer == GBM_YES)
		gbm_program_node(parts, GBM_OP_TRUE, 1);
	gbm_program_write_choices(parts);
	return root;
}

GbmTask *
gbm_batch_add(GbmBatch *batch, int segment, uint32 source)
{
	GbmRequestParts *parts = batch->parts;
	GbmWindow blocks = enter_segment(batch, 0, segment, batch->selection.window);
	GbmAnswer by_block = gbm_window_is_empty(blocks) ? GBM_NO
	                     : source != GBM_NONE        ? GBM_YES
	                                                 : judge_blocks(&batch->selection, blocks);

	if (by_block == GBM_NO)
		return NULL;

	uint32 program = write_program(batch, batch->selection.filter, by_block == GBM_MAYBE);

	if (program == GBM_NONE)
		return NULL;
	batch->span =
		(GbmWindow){Min(batch->span.first, blocks.first), Max(batch->span.end, blocks.end)};
	if (batch->programs.masks != NIL)
		parts->cpu_bytes += parts->segment->nrows * parts->share * MASK_BYTES_PER_ROW;

	GbmTask *task =
		gbm_parts_task(parts, batch->window, program, source,
	                   parts->header.output == GBM_OUTPUT_ROWS || by_block == GBM_MAYBE ||
	                       batch->programs.masks != NIL || parts->share < 1);
	const GbmVisibility *visibility = batch->selection.visibility;

	/* A source has left out the hidden rows already, and the heap decides for itself. */
	if (visibility != NULL && visibility->hidden != NULL && source == GBM_NONE &&
	    !batch->selection.wants_heap_blocks)
		gbm_parts_hide(parts, task, &visibility->hidden[segment]);
	return task;
}

static void
add_mask_tasks(GbmBatch *batch, int index)
{
	for (int segment = 0; segment < batch->reader->views[index]->nsegments; segment++)
	{
		ListCell *cell;

		if (gbm_window_is_empty(enter_segment(batch, index, segment, batch->span)))
			continue;
		foreach (cell, batch->programs.masks)
		{
			const GbmFilter *filter = lfirst(cell);
			uint32 program =
				filter->ref.index == index ? write_program(batch, filter, false) : GBM_NONE;

			if (program == GBM_NONE)
				continue;

			GbmTask *task = gbm_parts_task(batch->parts, batch->window, program, GBM_NONE, true);

			task->sink = GBM_SINK_MASK;
			task->mask = foreach_current_index(cell);
		}
	}
}

/* Hands the engine the words of the block set that the batch's tasks can reach. */
static void
attach_blocks(GbmBatch *batch, const GbmBlockSet *set, GbmHeapWindow *window)
{
	GbmWindow blocks = gbm_window_overlap(batch->span, set->used);

	if (gbm_window_is_empty(blocks))
		return;

	uint32 first_word = (blocks.first - set->range.first) / 64;

	window->first_set_block = set->range.first + 64 * first_word;
	window->nblock_words = (blocks.end - 1 - set->range.first) / 64 - first_word + 1;
	window->first_block_word = gbm_part_append(&batch->parts->block_words, set->words + first_word,
	                                           sizeof(uint64), window->nblock_words);
}

void
gbm_batch_finish(GbmBatch *batch)
{
	GbmRequestParts *parts = batch->parts;
	GbmHeapWindow window = {.first_block = batch->span.first,
	                        .end_block = batch->span.end,
	                        .nmasks = list_length(batch->programs.masks),
	                        .first_mask_task = GBM_PART_COUNT(parts->tasks, GbmTask)};

	if (gbm_window_is_empty(batch->span))
		return;
	for (int index = 1; index < batch->reader->scope->nindexes && window.nmasks > 0; index++)
		add_mask_tasks(batch, index);
	window.nmask_tasks = GBM_PART_COUNT(parts->tasks, GbmTask) - window.first_mask_task;
	if (batch->tests_blocks)
		attach_blocks(batch, &batch->selection.visibility->heap_blocks, &window);
	*GBM_PART_ITEM(parts->windows, GbmHeapWindow, batch->window) = window;
}
