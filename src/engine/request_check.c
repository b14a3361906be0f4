/*
 * request_check.c
 *	  The rules that a request must keep before an engine sees it.
 */
#include "engine/request.h"

#include "engine/check.h"

/* Does [first, first + count) lie within an array of this length?  An empty part always does. */
static bool
fits(uint32_t first, uint32_t count, uint32_t length)
{
	return count == 0 || (uint64_t) first + count <= length;
}

static bool
is_blob(const GbmRequest *request, uint32_t blob, GbmBlobKind kind)
{
	return blob < request->header.nblobs && request->blobs[blob].kind == kind;
}

static const char *
check_header(const GbmRequestHeader *header)
{
	if (header->output == GBM_OUTPUT_ROWS)
	{
		if (header->capacity > GBM_MAX_RESULT_ROWS)
			return "request has room for too many rows";
		if (header->row_codes > GBM_MAX_AXES + GBM_MAX_MEASURES || header->nsummaries != 0)
			return "request for rows has too many codes or summaries";
		return NULL;
	}
	if (header->output != GBM_OUTPUT_CELLS)
		return "request has an unknown output";
	if (header->capacity > GBM_MAX_CELLS)
		return "request has room for too many cells";
	if (header->row_codes != 0 || header->nsummaries > GBM_MAX_SUMMARIES)
		return "request for cells has too many codes or summaries";
	return NULL;
}

static const char *
checked_with_task(const GbmRequest *request, const void *item)
{
	return NULL;
}

static const char *
check_blob(const GbmRequest *request, const GbmBlobInfo *blob)
{
	return gbm_blob_info_check(blob);
}

static const char *
check_window(const GbmRequest *request, const GbmHeapWindow *window)
{
	if (window->end_block < window->first_block)
		return "window ends before it starts";
	if (!fits(window->first_block_word, window->nblock_words, request->header.nblock_words))
		return "window's block set is not in the request";
	if (window->nmasks > GBM_MAX_MASKS)
		return "window has too many masks";
	if (!fits(window->first_mask_task, window->nmask_tasks, request->header.ntasks))
		return "window's tasks are not in the request";
	return NULL;
}

static const char *
check_column(const GbmRequest *request, const GbmColumn *column)
{
	if (!is_blob(request, column->bitmaps, GBM_BLOB_BITMAPS) ||
	    request->blobs[column->bitmaps].encoding == 0)
		return "column has no bitmap set";

	const GbmBlobInfo *set = &request->blobs[column->bitmaps];

	if ((set->encoding != GBM_ENCODING_SLICED && column->ncodes > GBM_MAX_EQUALITY_CODES) ||
	    set->nbitmaps != gbm_column_bitmap_count(set->encoding, column->ncodes))
		return "column's codes do not match its bitmaps";
	if (column->keys != GBM_NONE &&
	    (!is_blob(request, column->keys, GBM_BLOB_KEYS) ||
	     request->blobs[column->keys].nbytes / sizeof(uint64_t) != column->ncodes))
		return "column's codes do not match its dictionary";
	return NULL;
}

/* Axes and measures need a column that has one code a row. */
static const char *
check_operand(const GbmRequest *request, const GbmTask *task, uint32_t column, bool single_valued)
{
	if (column >= request->header.ncolumns)
		return "task names a column that is not in the request";

	const GbmBlobInfo *set = &request->blobs[request->columns[column].bitmaps];

	if (set->nrows != task->nrows)
		return "task names a column of another segment";
	if (single_valued && set->encoding == GBM_ENCODING_ELEMENTS)
		return "axis or measure is over elements";
	return NULL;
}

static const char *
check_ranges(const GbmRequest *request, const GbmNode *node)
{
	if (node->nranges == 0 || !fits(node->first_range, node->nranges, request->header.nranges))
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
check_leaf(const GbmRequest *request, const GbmTask *task, const GbmNode *node)
{
	const char *fault = NULL;

	switch (node->op)
	{
		case GBM_OP_TRUE:
		case GBM_OP_FALSE:
		case GBM_OP_BLOCKS:
			break;
		case GBM_OP_NULLS:
		case GBM_OP_CODES:
			fault = check_operand(request, task, node->operand, false);
			if (fault == NULL && node->op == GBM_OP_CODES)
				fault = check_ranges(request, node);
			break;
		case GBM_OP_MASK:
			if (node->operand >= request->windows[task->window].nmasks)
				return "leaf names a mask that is not in the window";
			if (task->sink == GBM_SINK_MASK)
				return "task fills a mask and reads a mask";
			break;
		default:
			return "node has an unknown operation";
	}
	return node->size == 1 ? fault : "leaf has children";
}

/* The subtree may take up to "room" nodes. */
static const char *
check_node(const GbmRequest *request, const GbmTask *task, const GbmNode *node, uint32_t room,
           uint32_t depth)
{
	if (depth > GBM_MAX_PROGRAM_DEPTH)
		return "program is too deep";
	if (node->size == 0 || node->size > room || node->size > GBM_MAX_PROGRAM_NODES)
		return "node has an invalid size";
	if (node->op != GBM_OP_AND && node->op != GBM_OP_OR && node->op != GBM_OP_NOT)
		return check_leaf(request, task, node);
	if (node->size == 1)
		return "operator has no children";

	for (uint32_t child = 1; child < node->size; child += node[child].size)
	{
		const char *fault = check_node(request, task, &node[child], node->size - child, depth + 1);

		if (fault != NULL)
			return fault;
		if (node->op == GBM_OP_NOT && child > 1)
			return "negation has several children";
	}
	return NULL;
}

/* Edges may repeat or pass the last code, which only leaves some buckets empty. */
static const char *
check_buckets(const GbmRequest *request, const GbmAxis *axis)
{
	if (axis->first_edge == GBM_NONE)
	{
		if (axis->nbuckets == 0 || axis->nbuckets - 1 != request->columns[axis->column].ncodes)
			return "axis has not one bucket for each code";
		return NULL;
	}
	if (axis->nbuckets < 2 || !fits(axis->first_edge, axis->nbuckets - 2, request->header.nedges))
		return "axis's edges are not in the request";
	for (uint32_t i = 1; i < axis->nbuckets - 2; i++)
	{
		if (request->edges[axis->first_edge + i] < request->edges[axis->first_edge + i - 1])
			return "axis's edges are out of order";
	}
	return NULL;
}

static const char *
check_axes(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	bool cells = header->output == GBM_OUTPUT_CELLS;
	uint64_t ncells = 1;

	if (!fits(task->first_axis, task->naxes, header->naxes))
		return "task's axes are not in the request";
	for (uint32_t i = 0; i < task->naxes && ncells <= GBM_MAX_CELLS; i++)
	{
		const GbmAxis *axis = &request->axes[task->first_axis + i];
		const char *fault = check_operand(request, task, axis->column, true);

		if (fault == NULL && cells)
		{
			fault = check_buckets(request, axis);
			ncells *= axis->nbuckets;
		}
		if (fault != NULL)
			return fault;
	}
	if (cells && task->first_cell + ncells > header->capacity)
		return "task's cells are not in the result";
	if (task->nmeasures > 0 && task->first_summary + ncells * task->nmeasures > header->nsummaries)
		return "task's summaries are not in the result";
	return NULL;
}

static const char *
check_measures(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	const char *fault = NULL;

	if (!fits(task->first_measure, task->nmeasures, header->nmeasures))
		return "task's measures are not in the request";
	for (uint32_t i = 0; i < task->nmeasures && fault == NULL; i++)
	{
		const GbmMeasure *measure = &request->measures[task->first_measure + i];

		if (measure->flags & ~(GBM_MEASURE_SUM | GBM_MEASURE_MIN | GBM_MEASURE_MAX))
			return "measure has unknown flags";
		fault = check_operand(request, task, measure->column, true);
	}
	return fault;
}

static const char *
check_segment(const GbmRequest *request, const GbmTask *task)
{
	if (task->nrows == 0 || task->nrows > GBM_MAX_SEGMENT_ROWS)
		return "task has an invalid row count";
	if (task->last_block < task->first_block || task->last_block == UINT32_MAX)
		return "task has invalid blocks";
	if (task->max_offset == 0 || task->max_offset > GBM_MAX_OFFSET)
		return "task has an invalid highest offset";
	if (task->row_map != GBM_NONE && (!is_blob(request, task->row_map, GBM_BLOB_ROW_MAP) ||
	                                  request->blobs[task->row_map].nrows != task->nrows))
		return "task has an invalid row map";
	if (task->dead != GBM_NONE && (!is_blob(request, task->dead, GBM_BLOB_BITMAPS) ||
	                               request->blobs[task->dead].nbitmaps != 1 ||
	                               request->blobs[task->dead].nrows != task->nrows))
		return "task has an invalid dead bitmap";
	return NULL;
}

static const char *
check_source(const GbmRequest *request, const GbmTask *task)
{
	if (task->source == GBM_NONE)
		return NULL;
	if (task->sink != GBM_SINK_RESULT)
		return "task has a source but adds nothing to the result";
	if (task->source >= (uint32_t) (task - request->tasks) ||
	    request->tasks[task->source].sink != GBM_SINK_KEPT)
		return "task's source is no earlier task that keeps its matches";
	return request->tasks[task->source].nrows == task->nrows
	           ? NULL
	           : "task's source is of another segment";
}

static const char *
check_result(const GbmRequest *request, const GbmTask *task)
{
	if (request->header.output == GBM_OUTPUT_ROWS
	        ? task->naxes != request->header.row_codes || task->nmeasures != 0
	        : task->naxes > GBM_MAX_AXES || task->nmeasures > GBM_MAX_MEASURES)
		return "task has the wrong number of axes or measures";

	const char *fault = check_axes(request, task);

	return fault != NULL ? fault : check_measures(request, task);
}

static const char *
check_sink(const GbmRequest *request, const GbmTask *task)
{
	const GbmHeapWindow *window = &request->windows[task->window];

	if (task->sink == GBM_SINK_RESULT)
		return check_result(request, task);
	if (task->sink != GBM_SINK_MASK && task->sink != GBM_SINK_KEPT)
		return "task has an unknown sink";
	if (task->naxes != 0 || task->nmeasures != 0)
		return "task has axes or measures but adds nothing to the result";
	if (task->sink == GBM_SINK_KEPT)
		return NULL;
	if (task->mask >= window->nmasks)
		return "task fills a mask that is not in the window";
	if ((uint32_t) (task - request->tasks) - window->first_mask_task >= window->nmask_tasks)
		return "task fills a mask but is not listed by its window";
	return NULL;
}

static const char *
check_task(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	const char *fault = check_segment(request, task);

	if (fault != NULL || task->sink == GBM_SINK_NONE)
		return fault;
	if (task->window >= header->nwindows)
		return "task's window is not in the request";
	if (task->program >= header->nnodes)
		return "task's program is not in the request";
	fault = check_node(request, task, &request->nodes[task->program],
	                   header->nnodes - task->program, 1);
	if (fault != NULL)
		return fault;
	if (task->row_map == GBM_NONE && gbm_task_needs_row_map(request, task))
		return "task lacks its row map";
	fault = check_source(request, task);
	return fault != NULL ? fault : check_sink(request, task);
}

const char *
gbm_request_check(const GbmRequest *request)
{
	const char *fault = check_header(&request->header);

#define CHECK_ARRAY(name, type, check)                                                             \
	for (uint32_t i = 0; i < request->header.n##name && fault == NULL; i++)                        \
		fault = check(request, &request->name[i]);

	GBM_REQUEST_ARRAYS(CHECK_ARRAY)
	return fault;
}
