/*
 * search.c
 *	  Writes searches into a request, with each automaton only once.
 */
#include "postgres.h"

#include "query/request/search.h"

/* The CPU engine searches so many bytes in the time that it takes to read one of a bitmap. */
#define SEARCHED_BYTES_PER_BYTE 2.0

/* Decoding a row's code and probing the map take it as long as reading so many bytes. */
#define PROBE_BYTES_PER_ROW 4

struct GbmPlacedSearch
{
	const List *automata;
	uint32 first_automaton; /* in automata[] */
	const GbmSegmentColumn *searched;
	uint32 map; /* in maps[] */
	const GbmPlacedSearch *next;
};

uint32
gbm_parts_find_search(const GbmRequestParts *parts, const List *automata, int column)
{
	for (const GbmPlacedSearch *placed = parts->placed_searches; placed; placed = placed->next)
	{
		if (placed->automata == automata && placed->searched == &parts->segment->columns[column])
			return placed->map;
	}
	return GBM_NONE;
}

static uint32
place_automata(GbmRequestParts *parts, const List *automata)
{
	uint32 first = GBM_PART_COUNT(parts->automata, GbmAutomaton);
	ListCell *cell;

	for (const GbmPlacedSearch *placed = parts->placed_searches; placed; placed = placed->next)
	{
		if (placed->automata == automata)
			return placed->first_automaton;
	}
	foreach (cell, automata)
		gbm_part_append(&parts->automata, lfirst(cell), sizeof(GbmAutomaton), 1);
	return first;
}

static uint32
add_search(GbmRequestParts *parts, const List *automata, int column, uint32 first_cell)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	GbmPlacedSearch *placed = MemoryContextAlloc(parts->context, sizeof(GbmPlacedSearch));
	uint32 operand = gbm_parts_column(parts, column, 0);
	GbmMap map = {.nkeys = (uint32) stored->ncodes,
	              .repeat_cell = GBM_NONE,
	              .first_search = GBM_PART_COUNT(parts->searches, GbmSearch),
	              .nsearches = list_length(automata)};

	*placed = (GbmPlacedSearch){.automata = automata,
	                            .first_automaton = place_automata(parts, automata),
	                            .searched = stored,
	                            .map = gbm_part_append(&parts->maps, &map, sizeof(map), 1),
	                            .next = parts->placed_searches};
	parts->placed_searches = placed;
	gbm_parts_add_strings(parts, column);
	for (uint32 i = 0; i < map.nsearches; i++)
	{
		GbmSearch search = {.strings = GBM_PART_ITEM(parts->columns, GbmColumn, operand)->keys,
		                    .automaton = placed->first_automaton + i,
		                    .first_cell = first_cell};

		gbm_part_append(&parts->searches, &search, sizeof(search), 1);
	}
	parts->map_bytes += gbm_map_bytes(&map);
	parts->cpu_bytes +=
		(double) stored->dictionary.nbytes * map.nsearches / SEARCHED_BYTES_PER_BYTE;
	parts->reader->counts->nsearched_values += stored->ncodes;
	return placed->map;
}

uint32
gbm_parts_add_search(GbmRequestParts *parts, const List *automata, int column)
{
	parts->cpu_bytes += parts->segment->nrows * parts->share * PROBE_BYTES_PER_ROW;
	return add_search(parts, automata, column, GBM_NONE);
}

/* The task has no rows.  It is there to name the map. */
uint64 *
gbm_search_dictionary(GbmReader *reader, GbmColumnRef ref, int segment, const List *automata)
{
	const GbmSegment *searched = &reader->views[ref.index]->segments[segment];
	uint32 ncells = gbm_search_cell_count((uint32) searched->columns[ref.column].ncodes);
	GbmResult result = {.counts = palloc0(ncells * sizeof(uint64))};
	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	GbmHeapWindow window = {.first_block = searched->first_block,
	                        .end_block = searched->last_block + 1};

	gbm_parts_enter(parts, reader, ref.index, segment, 1);

	uint32 operand = gbm_parts_column(parts, ref.column, 0);
	GbmNode program[] = {{.op = GBM_OP_AND, .size = 3},
	                     {.op = GBM_OP_FALSE, .size = 1},
	                     {.op = GBM_OP_MAPPED,
	                      .size = 1,
	                      .operand = operand,
	                      .first_range = add_search(parts, automata, ref.column, 0)}};

	parts->header.capacity = ncells;
	gbm_parts_task(parts, gbm_part_append(&parts->windows, &window, sizeof(window), 1),
	               gbm_part_append(&parts->nodes, program, sizeof(GbmNode), lengthof(program)),
	               GBM_NONE, false);
	if (!gbm_parts_evaluate(parts, &result))
		memset(result.counts, 0, ncells * sizeof(uint64));
	gbm_parts_end(parts);
	return result.counts;
}
