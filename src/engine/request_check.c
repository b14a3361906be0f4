/*
 * request_check.c
 *	  The rules that a request must keep before an engine sees it.
 */
#include "engine/request.h"

#include "engine/check.h"
#include "engine/program_check.h"
#include "engine/tally_check.h"

static bool
is_blob(const GbmRequest *request, uint32_t blob, GbmBlobKind kind)
{
	return blob < request->header.nblobs && request->blobs[blob].kind == kind;
}

static const char *
check_header(const GbmRequest *request)
{
	const GbmRequestHeader *header = &request->header;

	if (header->output == GBM_OUTPUT_GROUPS)
		return gbm_tally_check(request);
	if (header->output == GBM_OUTPUT_ROWS)
	{
		if (header->capacity > GBM_MAX_RESULT_ROWS)
			return "request has room for too many rows";
		if (header->row_codes > GBM_MAX_ROW_CODES || header->nsummaries != 0)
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
	if (!gbm_part_fits(window->first_block_word, window->nblock_words,
	                   request->header.nblock_words))
		return "window's block set is not in the request";
	if (window->nmasks > GBM_MAX_MASKS)
		return "window has too many masks";
	if (!gbm_part_fits(window->first_mask_task, window->nmask_tasks, request->header.ntasks))
		return "window's tasks are not in the request";
	return NULL;
}

static const char *
check_search(const GbmRequest *request, const GbmSearch *search)
{
	const GbmRequestHeader *header = &request->header;

	if (!is_blob(request, search->strings, GBM_BLOB_STRINGS))
		return "search has no dictionary of strings";
	if (search->automaton >= header->nautomata)
		return "search's automaton is not in the request";

	uint32_t ncells = gbm_search_cell_count(gbm_string_count(&request->blobs[search->strings]));

	if (search->first_cell != GBM_NONE &&
	    (header->output != GBM_OUTPUT_CELLS ||
	     !gbm_part_fits(search->first_cell, ncells, header->capacity)))
		return "search's cells are not in the result";
	return NULL;
}

static const char *
check_searches_of(const GbmRequest *request, const GbmMap *map)
{
	if (!gbm_part_fits(map->first_search, map->nsearches, request->header.nsearches))
		return "map's searches are not in the request";
	if (map->nsearches > 0 && (map->ncodes > 0 || map->repeat_cell != GBM_NONE || map->ntasks > 0))
		return "map has searches, and codes, tasks or a cell";
	for (uint32_t i = 0; i < map->nsearches; i++)
	{
		uint32_t strings = request->searches[map->first_search + i].strings;

		if (gbm_string_count(&request->blobs[strings]) != map->nkeys)
			return "map's keys do not match its dictionary";
	}
	return NULL;
}

static const char *
check_map(const GbmRequest *request, const GbmMap *map)
{
	const GbmRequestHeader *header = &request->header;

	if (map->nkeys > GBM_MAX_MAP_KEYS)
		return "map has too many keys";
	if (map->repeat_cell != GBM_NONE &&
	    (header->output != GBM_OUTPUT_CELLS || map->repeat_cell >= header->capacity))
		return "map's cell is not in the result";
	if (!gbm_part_fits(map->first_task, map->ntasks, header->ntasks))
		return "map's tasks are not in the request";
	if (!gbm_part_fits(map->first_entry, map->nentries, header->nentries))
		return "map's entries are not in the request";
	for (uint32_t i = 0; i < map->nentries; i++)
	{
		const GbmMapEntry *entry = &request->entries[map->first_entry + i];

		if (entry->key >= map->nkeys ||
		    (entry->code >= map->ncodes && entry->code != GBM_NULL_CODE))
			return "map's entry passes its last key or code";
	}
	return check_searches_of(request, map);
}

static const char *
check_size_of_maps(const GbmRequest *request)
{
	uint64_t nbytes = 0;

	for (uint32_t i = 0; i < request->header.nmaps && nbytes <= GBM_MAX_MAP_BYTES; i++)
		nbytes += gbm_map_bytes(&request->maps[i]);
	return nbytes <= GBM_MAX_MAP_BYTES ? NULL : "request's maps are too large";
}

/* The terms themselves are checked with each task that reads the column. */
static const char *
check_computed_column(const GbmRequest *request, const GbmColumn *column)
{
	if (column->bitmaps != GBM_NONE || column->keys != GBM_NONE)
		return "column is both stored and computed";
	if (column->nterms > GBM_MAX_TERMS)
		return "column has too many terms";
	if (!gbm_part_fits(column->first_term, column->nterms, request->header.nterms))
		return "column's terms are not in the request";
	return NULL;
}

static bool
is_dictionary(const GbmRequest *request, uint32_t blob, uint64_t ncodes)
{
	if (is_blob(request, blob, GBM_BLOB_STRINGS))
		return gbm_string_count(&request->blobs[blob]) == ncodes;
	return is_blob(request, blob, GBM_BLOB_KEYS) &&
	       request->blobs[blob].nbytes / sizeof(uint64_t) == ncodes;
}

static const char *
check_column(const GbmRequest *request, const GbmColumn *column)
{
	if (column->nterms > 0)
		return check_computed_column(request, column);
	if (!is_blob(request, column->bitmaps, GBM_BLOB_BITMAPS) ||
	    request->blobs[column->bitmaps].encoding == 0)
		return "column has no bitmap set";

	const GbmBlobInfo *set = &request->blobs[column->bitmaps];

	if ((set->encoding != GBM_ENCODING_SLICED && column->ncodes > GBM_MAX_EQUALITY_CODES) ||
	    set->nbitmaps != gbm_column_bitmap_count(set->encoding, column->ncodes))
		return "column's codes do not match its bitmaps";
	if (column->keys != GBM_NONE && !is_dictionary(request, column->keys, column->ncodes))
		return "column's codes do not match its dictionary";
	return NULL;
}

static const char *
check_buckets(const GbmRequest *request, const GbmAxis *axis)
{
	if (axis->first_edge == GBM_NONE)
	{
		if (axis->nbuckets == 0 || axis->nbuckets - 1 != request->columns[axis->column].ncodes)
			return "axis has not one bucket for each code";
		return NULL;
	}
	if (axis->nbuckets < 2)
		return "axis's edges are not in the request";
	return gbm_edges_check(request, axis->first_edge, axis->nbuckets - 2);
}

static const char *
check_axes(const GbmRequest *request, const GbmTask *task)
{
	const GbmRequestHeader *header = &request->header;
	bool cells = header->output == GBM_OUTPUT_CELLS;
	uint64_t ncells = 1;

	if (!gbm_part_fits(task->first_axis, task->naxes, header->naxes))
		return "task's axes are not in the request";
	for (uint32_t i = 0; i < task->naxes && ncells <= GBM_MAX_CELLS; i++)
	{
		const GbmAxis *axis = &request->axes[task->first_axis + i];
		const char *fault = gbm_operand_check(request, task, axis->column);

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

	if (!gbm_part_fits(task->first_measure, task->nmeasures, header->nmeasures))
		return "task's measures are not in the request";
	for (uint32_t i = 0; i < task->nmeasures && fault == NULL; i++)
	{
		const GbmMeasure *measure = &request->measures[task->first_measure + i];

		if (measure->flags & ~(GBM_MEASURE_SUM | GBM_MEASURE_MIN | GBM_MEASURE_MAX))
			return "measure has unknown flags";
		fault = gbm_operand_check(request, task, measure->column);
		if (fault == NULL && (measure->flags & GBM_MEASURE_SUM) &&
		    gbm_column_has_strings(request, &request->columns[measure->column]))
			return "measure sums strings";
	}
	return fault;
}

static bool
is_optional_bitmap(const GbmRequest *request, const GbmTask *task, uint32_t blob)
{
	return blob == GBM_NONE ||
	       (is_blob(request, blob, GBM_BLOB_BITMAPS) && request->blobs[blob].nbitmaps == 1 &&
	        request->blobs[blob].nrows == task->nrows);
}

static const char *
check_hidden(const GbmRequest *request, const GbmTask *task)
{
	uint32_t least = 0;

	if (!is_optional_bitmap(request, task, task->hidden))
		return "task has an invalid bitmap of hidden rows";
	if (!gbm_part_fits(task->first_hidden, task->nhidden, request->header.npositions))
		return "task's hidden rows are not in the request";
	for (uint32_t i = 0; i < task->nhidden; i++)
	{
		uint32_t position = request->positions[task->first_hidden + i];

		if (position < least || position >= task->nrows)
			return "task's hidden rows are out of order or past its last row";
		least = position + 1;
	}
	return NULL;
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
	if (!is_optional_bitmap(request, task, task->dead))
		return "task has an invalid dead bitmap";
	return check_hidden(request, task);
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
	if (request->header.output == GBM_OUTPUT_GROUPS)
	{
		const char *fault = check_measures(request, task);

		return fault != NULL ? fault : gbm_tally_task_check(request, task);
	}
	if (request->header.output == GBM_OUTPUT_ROWS
	        ? task->naxes != request->header.row_codes || task->nmeasures != 0
	        : task->naxes > GBM_MAX_AXES || task->nmeasures > GBM_MAX_MEASURES)
		return "task has the wrong number of axes or measures";

	const char *fault = check_axes(request, task);

	return fault != NULL ? fault : check_measures(request, task);
}

static const char *
check_map_filler(const GbmRequest *request, const GbmTask *task)
{
	if (task->mask >= request->header.nmaps)
		return "task fills a map that is not in the request";

	const GbmMap *map = &request->maps[task->mask];

	if ((uint32_t) (task - request->tasks) - map->first_task >= map->ntasks)
		return "task fills a map but is not listed by it";
	if (task->naxes != (map->ncodes > 0 ? 2 : 1) || task->nmeasures != 0)
		return "task has the wrong number of axes or measures";
	if (!gbm_part_fits(task->first_axis, task->naxes, request->header.naxes))
		return "task's axes are not in the request";

	const GbmAxis *axes = &request->axes[task->first_axis];
	const char *fault = gbm_operand_check(request, task, axes[0].column);

	if (fault != NULL || map->ncodes == 0)
		return fault;
	fault = gbm_operand_check(request, task, axes[1].column);
	if (fault == NULL && request->columns[axes[1].column].ncodes > map->ncodes)
		return "task fills a map from a column that has more codes";
	return fault;
}

static const char *
check_sink(const GbmRequest *request, const GbmTask *task)
{
	const GbmHeapWindow *window = &request->windows[task->window];

	if (task->sink == GBM_SINK_RESULT)
		return check_result(request, task);
	if (task->sink == GBM_SINK_MAP)
		return check_map_filler(request, task);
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
	fault = gbm_program_check(request, task);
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
	const char *fault = check_header(request);

#define CHECK_ARRAY(name, type, check)                                                             \
	for (uint32_t i = 0; i < request->header.n##name && fault == NULL; i++)                        \
		fault = check(request, &request->name[i]);

	GBM_REQUEST_ARRAYS(CHECK_ARRAY)
	return fault != NULL ? fault : check_size_of_maps(request);
}
