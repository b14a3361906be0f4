/*
 * maps.c
 *	  Copies a join's lookup tables into a request, with the instructions by which an engine finds
 *	  each row's entry in them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/match/number_type.h"
#include "query/request/maps.h"
#include "query/request/time_pieces.h"
#include "segment/column/dictionary.h"

#define SWEEP_BATCH_VALUES 1024
#define SWEEP_BATCH_BYTES (128 * 1024)

/* Decoding a row's key and probing a map take the CPU engine as long as reading so many bytes. */
#define PROBE_BYTES_PER_ROW 4

static void
append_term(GbmRequestParts *parts, GbmTermOp op, uint32 operand, uint64 constant)
{
	gbm_part_append(&parts->terms, &(GbmTerm){op, operand, constant}, sizeof(GbmTerm), 1);
}

/* Appends an entry for each code of the current segment whose value the lookup finds. */
static void
sweep(GbmRequestParts *parts, GbmLookup *lookup, int column)
{
	const GbmView *view = parts->reader->views[parts->index];
	const GbmKeyType *type = &parts->reader->scope->indexes[parts->index]->types[column];
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	uint64 value_bytes = stored->dictionary.nbytes / Max(stored->ncodes, 1) + 1;
	uint64 batch = Max(1, Min(SWEEP_BATCH_VALUES, SWEEP_BATCH_BYTES / value_bytes));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap values", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint64 first = 0; first < stored->ncodes; first += batch)
	{
		uint32 count = Min(batch, stored->ncodes - first);
		Datum values[SWEEP_BATCH_VALUES];

		CHECK_FOR_INTERRUPTS();
		if (!gbm_reader_check(
				parts->reader, view,
				gbm_dictionary_values(view->index, type, stored, first, count, values)))
			break;
		for (uint32 i = 0; i < count; i++)
		{
			GbmMapEntry entry = {.key = first + i};

			if (lookup->find(lookup, values[i], &entry.code))
				gbm_part_append(&parts->entries, &entry, sizeof(entry), 1);
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* The key that an integer has in the map of a lookup.  False if it can have none. */
static bool
key_of_integer(const GbmLookup *lookup, int64 integer, uint64 *key)
{
	uint64 difference = (uint64) integer - (uint64) lookup->least;
	uint32 low = 0;

	if (lookup->kind == GBM_LOOKUP_RANGE)
		return (*key = difference) < lookup->nkeys;

	/* As an engine does, this finds the last place of a key that repeats. */
	for (uint32 high = lookup->nkeys; low < high;)
	{
		uint32 middle = low + (high - low) / 2;

		if (lookup->sorted[middle] <= difference)
			low = middle + 1;
		else
			high = middle;
	}
	*key = low - 1;
	return low > 0 && lookup->sorted[low - 1] == difference;
}

/* Segments that span the same times share their cuts. */
static GbmTimeCutter *
cutter_of(GbmRequestParts *parts, const GbmLookup *lookup)
{
	for (const GbmPlacedLookup *placed = parts->lookups; placed != NULL; placed = placed->next)
	{
		if (placed->cutter != NULL && placed->cutter->bucket == lookup->bucket)
			return placed->cutter;
	}

	GbmTimeCutter *cutter = palloc0(sizeof(GbmTimeCutter));

	cutter->bucket = lookup->bucket;
	return cutter;
}

/*
 * Appends the edges of the current segment's buckets, and an entry from each bucket to its key in
 * the inner lookup's map.
 */
static void
cut(GbmRequestParts *parts, GbmPlacedLookup *placed, int column)
{
	MemoryContext caller = MemoryContextSwitchTo(parts->context);
	const GbmLookup *lookup = placed->lookup;
	GbmKeyDictionary dictionary;
	GbmCodePieces pieces;

	placed->cutter = cutter_of(parts, lookup);
	gbm_key_dictionary_init(&dictionary, parts->reader, (GbmColumnRef){parts->index, column},
	                        parts->segment_number);
	if (!gbm_cut_times(placed->cutter, &dictionary, (GbmCodeRange){0, PG_UINT64_MAX},
	                   GBM_MAX_PIECES, &pieces) &&
	    parts->reader->expired == NULL)
		elog(ERROR, "could not cut a segment's times into the keys of a join");
	gbm_key_dictionary_end(&dictionary);
	placed->first_edge = GBM_PART_COUNT(parts->edges, uint64);
	for (uint32 i = 0; i < pieces.count; i++)
	{
		GbmMapEntry entry = {.key = i};

		if (i > 0)
			gbm_part_append(&parts->edges, &(uint64){pieces.starts[i] - pieces.base},
			                sizeof(uint64), 1);
		if (key_of_integer(lookup->inner,
		                   gbm_integer_of(lookup->bucket->result_type, pieces.values[i].value),
		                   &entry.code))
			gbm_part_append(&parts->entries, &entry, sizeof(entry), 1);
	}
	placed->nedges = GBM_PART_COUNT(parts->edges, uint64) - placed->first_edge;
	MemoryContextSwitchTo(caller);
}

/* A map for one segment gets its entries here.  gbm_parts_evaluate() adds those of the others. */
static const GbmPlacedLookup *
add_map(GbmRequestParts *parts, GbmLookup *lookup, const GbmSegmentColumn *swept, int column)
{
	GbmPlacedLookup *placed = MemoryContextAlloc(parts->context, sizeof(GbmPlacedLookup));
	GbmMap map = {.ncodes = lookup->ncodes,
	              .nkeys = swept != NULL ? Max(swept->ncodes, 1) : lookup->nkeys,
	              .repeat_cell = lookup->reports_repeats ? lookup->repeat_cell : GBM_NONE,
	              .first_entry = GBM_PART_COUNT(parts->entries, GbmMapEntry)};

	*placed = (GbmPlacedLookup){.lookup = lookup, .swept = swept, .next = parts->lookups};
	if (lookup->kind == GBM_LOOKUP_SWEPT)
		sweep(parts, lookup, column);
	if (lookup->kind == GBM_LOOKUP_BUCKETED)
	{
		cut(parts, placed, column);
		map.nkeys = placed->nedges + 1;
		map.ncodes = lookup->inner->nkeys;
	}
	map.nentries = GBM_PART_COUNT(parts->entries, GbmMapEntry) - map.first_entry;
	if (lookup->kind == GBM_LOOKUP_SORTED)
	{
		placed->first_edge =
			gbm_part_append(&parts->edges, lookup->sorted, sizeof(uint64), lookup->nkeys);
		parts->shared_bytes += lookup->nkeys * sizeof(uint64);
	}
	if (swept != NULL || lookup->kind == GBM_LOOKUP_CHAINED)
		parts->map_bytes += gbm_map_bytes(&map) + lookup->nentries * sizeof(GbmMapEntry);
	placed->map = gbm_part_append(&parts->maps, &map, sizeof(map), 1);
	return parts->lookups = placed;
}

static const GbmPlacedLookup *
place(GbmRequestParts *parts, GbmLookup *lookup, int column)
{
	const GbmSegmentColumn *swept =
		lookup->kind == GBM_LOOKUP_SWEPT || lookup->kind == GBM_LOOKUP_BUCKETED
			? &parts->segment->columns[column]
			: NULL;

	for (const GbmPlacedLookup *placed = parts->lookups; placed != NULL; placed = placed->next)
	{
		if (placed->lookup == lookup && placed->swept == swept)
			return placed;
	}
	return add_map(parts, lookup, swept, column);
}

/* An integer below the least wraps around, to beyond the last key. */
static void
append_integer(GbmRequestParts *parts, int column, int64 least)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	uint64 base = parts->reader->scope->indexes[parts->index]->types[column].zero_key + least;
	uint32 operand = gbm_parts_column(parts, column, 1);

	gbm_parts_add_keys(parts, column);
	if (stored->dictionary.nbytes > 0)
		append_term(parts, GBM_TERM_KEY, operand, 0 - base);
	else
		append_term(parts, GBM_TERM_CODE, operand, stored->min_key - base);
}

static void
append_pair(GbmRequestParts *parts, const GbmLookup *pair, int column)
{
	gbm_parts_look_up(parts, pair->halves[0], column);
	append_term(parts, GBM_TERM_CONSTANT, 0, pair->halves[1]->ncodes);
	append_term(parts, GBM_TERM_MULTIPLY, 0, 0);
	gbm_parts_look_up(parts, pair->halves[1], pair->second_column);
	append_term(parts, GBM_TERM_ADD, 0, 0);
}

/* Appends the terms that give a row its key, and returns the map. */
static uint32
append_key(GbmRequestParts *parts, GbmLookup *lookup, int column)
{
	GbmLookup *mapped = lookup->kind == GBM_LOOKUP_PAIRED ? lookup->inner : lookup;
	const GbmPlacedLookup *placed = place(parts, mapped, column);

	parts->cpu_bytes += parts->segment->nrows * parts->share * PROBE_BYTES_PER_ROW;
	if (lookup->kind == GBM_LOOKUP_BUCKETED)
	{
		append_term(parts, GBM_TERM_CODE, gbm_parts_column(parts, column, 1), 0);
		append_term(parts, GBM_TERM_BUCKET, placed->first_edge, placed->nedges);
		append_term(parts, GBM_TERM_LOOK_UP, placed->map, 0);
		return place(parts, lookup->inner, column)->map;
	}
	if (lookup->kind == GBM_LOOKUP_CHAINED)
		gbm_parts_look_up(parts, lookup->inner, column);
	else if (lookup->kind == GBM_LOOKUP_PAIRED)
		append_pair(parts, lookup, column);
	else if (lookup->kind == GBM_LOOKUP_SWEPT)
		append_term(parts, GBM_TERM_CODE, gbm_parts_column(parts, column, 1), 0);
	else
		append_integer(parts, column, lookup->least);
	if (mapped->kind == GBM_LOOKUP_SORTED)
		append_term(parts, GBM_TERM_FIND, placed->first_edge, mapped->nkeys);
	return placed->map;
}

void
gbm_parts_look_up(GbmRequestParts *parts, GbmLookup *lookup, int column)
{
	append_term(parts, GBM_TERM_LOOK_UP, append_key(parts, lookup, column), 0);
	if (lookup->missing == GBM_NULL_CODE)
		return;
	append_term(parts, GBM_TERM_CONSTANT, 0, lookup->missing);
	append_term(parts, GBM_TERM_COALESCE, 0, 0);
}

uint32
gbm_parts_map_keys(GbmRequestParts *parts, GbmLookup *lookup, int column, uint32 *map)
{
	GbmColumn keys = {
		.bitmaps = GBM_NONE, .keys = GBM_NONE, .first_term = GBM_PART_COUNT(parts->terms, GbmTerm)};

	*map = append_key(parts, lookup, column);
	keys.ncodes = GBM_PART_ITEM(parts->maps, GbmMap, *map)->nkeys;
	keys.nterms = GBM_PART_COUNT(parts->terms, GbmTerm) - keys.first_term;
	return gbm_part_append(&parts->columns, &keys, sizeof(keys), 1);
}
