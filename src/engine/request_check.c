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
		if (header->task_axes > GBM_MAX_AXES + GBM_MAX_MEASURES || header->task_measures != 0)
			return "request for rows has too many axes or measures";
	}
	else if (header->output == GBM_OUTPUT_CELLS)
	{
		if (header->capacity > GBM_MAX_CELLS)
			return "request has room for too many cells";
		if (header->task_axes > GBM_MAX_AXES || header->task_measures > GBM_MAX_MEASURES)
			return "request for cells has too many axes or measures";
	}
	else
		return "request has an unknown output";

	if (header->end_block < header->first_block)
		return "window ends before it starts";
	if (header->nmasks > GBM_MAX_MASKS)
		return "request has too many masks";
	return header->reserved == 0 ? NULL : "request has a reserved field set";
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
			if (node->operand >= request->header.nmasks)
				return "leaf names a mask that is not in the request";
			if (task->mask != GBM_NONE)
				return "scattering task reads a mask";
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

	if (!fits(task->first_axis, header->task_axes, header->naxes))
		return "task's axes are not in the request";
	for (uint32_t i = 0; i < header->task_axes && ncells <= GBM_MAX_CELLS; i++)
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
	return NULL;
}

static const char *
check_measures(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	const char *fault = NULL;

	if (!fits(task->first_measure, header->task_measures, header->nmeasures))
		return "task's measures are not in the request";
	for (uint32_t i = 0; i < header->task_measures && fault == NULL; i++)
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
check_task(const GbmRequest *request, uint32_t number)
{
	const GbmRequestHeader *header = &request->header;
	const GbmTask *task = &request->tasks[number];
	const char *fault = check_segment(request, task);

	if (fault != NULL)
		return fault;
	if (task->program >= header->nnodes)
		return "task's program is not in the request";
	fault = check_node(request, task, &request->nodes[task->program],
	                   header->nnodes - task->program, 1);
	if (fault != NULL)
		return fault;
	if (task->row_map == GBM_NONE && gbm_task_needs_row_map(request, task))
		return "task lacks its row map";

	if (task->mask != GBM_NONE)
	{
		if (task->mask >= header->nmasks)
			return "task scatters into a mask that is not in the request";
		if (number > 0 && request->tasks[number - 1].mask == GBM_NONE)
			return "scattering task comes after an output task";
		return NULL;
	}
	fault = check_axes(request, task);
	return fault != NULL ? fault : check_measures(request, task);
}

const char *
gbm_request_check(const GbmRequest *request)
{
	const GbmRequestHeader *header = &request->header;
	const char *fault = check_header(header);

	for (uint32_t i = 0; i < header->nblobs && fault == NULL; i++)
		fault = gbm_blob_info_check(&request->blobs[i]);
	for (uint32_t i = 0; i < header->ncolumns && fault == NULL; i++)
		fault = check_column(request, &request->columns[i]);
	for (uint32_t i = 0; i < header->ntasks && fault == NULL; i++)
		fault = check_task(request, i);
	return fault;
}
