/*
 * query_value.c
 *	  Adds computed columns and maps to a query.
 */
#include "query.h"

#include <stdlib.h>

void
terms_add(Terms *terms, GbmTermOp op, uint32_t operand, uint64_t constant)
{
	if (terms->count == GBM_MAX_TERMS)
		abort();
	terms->items[terms->count++] = (GbmTerm){op, operand, constant};
}

uint32_t
query_add_computed(Query *query, const Terms *terms, uint64_t ncodes)
{
	Column *column = must_allocate(1, sizeof(Column));
	GbmColumn item = {ncodes, GBM_NONE, GBM_NONE, query->request.header.nterms, terms->count};

	*column = (Column){.shape = {GBM_ENCODING_SLICED, ncodes},
	                   .codes = {.ncodes = ncodes},
	                   .bitmaps = GBM_NONE,
	                   .keys = GBM_NONE};
	memcpy(QUERY_EXTEND(query, GbmTerm, terms, terms->count), terms->items,
	       terms->count * sizeof(GbmTerm));
	return COMPUTED | query_add_entry(query, item, column);
}

uint32_t
query_add_map(Query *query, uint32_t nkeys, uint64_t ncodes)
{
	const GbmRequestHeader *header = &query->request.header;

	*QUERY_EXTEND(query, GbmMap, maps, 1) = (GbmMap){.ncodes = ncodes,
	                                                 .nkeys = nkeys,
	                                                 .repeat_cell = GBM_NONE,
	                                                 .first_entry = header->nentries,
	                                                 .first_task = header->ntasks};
	return header->nmaps - 1;
}

static GbmMap *
latest_map(Query *query)
{
	return &QUERY_EDIT(query, GbmMap, maps)[query->request.header.nmaps - 1];
}

void
query_send_entry(Query *query, uint64_t key, uint64_t code)
{
	*QUERY_EXTEND(query, GbmMapEntry, entries, 1) = (GbmMapEntry){key, code};
	latest_map(query)->nentries++;
}

void
query_add_map_task(Query *query, const Segment *segment)
{
	GbmTask *task = query_add_task(query, segment, GBM_NONE);

	task->sink = GBM_SINK_MAP;
	task->mask = query->request.header.nmaps - 1;
	latest_map(query)->ntasks = query->request.header.ntasks - latest_map(query)->first_task;
}

void
query_add_mapped(Query *query, uint32_t column, uint32_t map)
{
	uint32_t node = query_add_node(query, GBM_OP_MAPPED, column);

	QUERY_EDIT(query, GbmNode, nodes)[node].first_range = map;
}

static void
give_repeat_cell(uint32_t map, void *argument)
{
	Query *query = argument;

	if (query->request.maps[map].repeat_cell == GBM_NONE)
		QUERY_EDIT(query, GbmMap, maps)[map].repeat_cell = query->request.header.capacity++;
}

void
query_ask_for_repeats(Query *query)
{
	const GbmRequest *request = &query->request;

	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		const GbmTask *task = &request->tasks[i];

		if (request->header.output != GBM_OUTPUT_CELLS || task->sink != GBM_SINK_RESULT)
			continue;
		gbm_task_visit_maps(request, task, give_repeat_cell, query);
		if (task->source != GBM_NONE)
			gbm_task_visit_maps(request, &request->tasks[task->source], give_repeat_cell, query);
	}
}

uint64_t
evaluation_bytes(const GbmRequest *request)
{
	uint64_t nbytes = GBM_EVALUATE_BYTES + (request->header.nterms > 0 ? GBM_COMPUTE_BYTES : 0);

	if (request->header.output == GBM_OUTPUT_GROUPS)
		nbytes += GBM_TALLY_BYTES;
	for (uint32_t i = 0; i < request->header.nmaps; i++)
		nbytes += gbm_map_bytes(&request->maps[i]) + GBM_EXTRA_BYTES_PER_MAP;
	return nbytes;
}
