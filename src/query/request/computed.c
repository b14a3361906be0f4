/*
 * computed.c
 *	  Flattens an integer expression into the postfix program by which an engine computes it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "query/request/computed.h"
#include "query/request/maps.h"

/* One term over one row takes the CPU engine as long as reading this many bytes. */
#define TERM_BYTES_PER_ROW 2

static uint32
append_term(GbmRequestParts *parts, GbmTerm term)
{
	return gbm_part_append(&parts->terms, &term, sizeof(term), 1);
}

static void
append_addition(GbmRequestParts *parts, uint64 addend)
{
	append_term(parts, (GbmTerm){.op = GBM_TERM_CONSTANT, .constant = addend});
	append_term(parts, (GbmTerm){.op = GBM_TERM_ADD});
}

/*
 * The table's place in maps[], which all its uses share.  A map's codes are unsigned, so it holds
 * the table's values less their least.
 */
static uint32
place_table(GbmRequestParts *parts, const GbmQuantity *look_up)
{
	for (const GbmPlacedTable *placed = parts->tables; placed != NULL; placed = placed->next)
	{
		if (placed->table == look_up->table)
			return placed->map;
	}

	GbmPlacedTable *placed = MemoryContextAlloc(parts->context, sizeof(GbmPlacedTable));
	GbmMap map = {.nkeys = (uint32) look_up->args[0]->high + 1,
	              .repeat_cell = GBM_NONE,
	              .first_entry = GBM_PART_COUNT(parts->entries, GbmMapEntry)};

	CHECK_FOR_INTERRUPTS();
	for (int64 key = look_up->args[0]->low; key < map.nkeys; key++, map.nentries++)
	{
		GbmMapEntry entry = {(uint64) key, (uint64) look_up->table[key] - look_up->term.constant};

		gbm_part_append(&parts->entries, &entry, sizeof(entry), 1);
		map.ncodes = Max(map.ncodes, entry.code + 1);
	}
	*placed = (GbmPlacedTable){look_up->table, gbm_part_append(&parts->maps, &map, sizeof(map), 1),
	                           parts->tables};
	parts->tables = placed;
	return placed->map;
}

static void
append_quantity(GbmRequestParts *parts, const GbmQuantity *quantity)
{
	GbmTerm term = quantity->term;

	for (int i = 0; i < 2 && quantity->args[i] != NULL; i++)
		append_quantity(parts, quantity->args[i]);
	if (quantity->lookup != NULL)
	{
		gbm_parts_look_up(parts, quantity->lookup, (int) term.operand);
		return;
	}
	if (term.op == GBM_TERM_LOOK_UP)
	{
		append_term(parts, (GbmTerm){.op = term.op, .operand = place_table(parts, quantity)});
		append_addition(parts, term.constant);
		return;
	}
	if (term.op == GBM_TERM_CODE || term.op == GBM_TERM_KEY)
		term.operand = gbm_parts_column(parts, (int) quantity->term.operand, 1);
	if (term.op == GBM_TERM_BUCKET)
		term.operand =
			gbm_part_append(&parts->edges, quantity->edges, sizeof(uint64), (uint32) term.constant);
	if (term.op == GBM_TERM_KEY)
		gbm_parts_add_keys(parts, (int) quantity->term.operand);

	uint32 place = append_term(parts, term);

	if (term.op == GBM_TERM_CHOOSE)
	{
		GbmOpenChoice *choice = palloc(sizeof(GbmOpenChoice));

		*choice = (GbmOpenChoice){place, quantity->condition, parts->choices};
		parts->choices = choice;
	}
}

uint32
gbm_parts_add_computed(GbmRequestParts *parts, uint32 first_term, uint64 ncodes)
{
	GbmColumn column = {.ncodes = ncodes,
	                    .bitmaps = GBM_NONE,
	                    .keys = GBM_NONE,
	                    .first_term = first_term,
	                    .nterms = GBM_PART_COUNT(parts->terms, GbmTerm) - first_term};

	parts->cpu_bytes += parts->segment->nrows * parts->share * column.nterms * TERM_BYTES_PER_ROW;
	return gbm_part_append(&parts->columns, &column, sizeof(column), 1);
}

uint32
gbm_parts_compute(GbmRequestParts *parts, const GbmQuantity *quantity, int64 bias)
{
	uint32 first_term = GBM_PART_COUNT(parts->terms, GbmTerm);

	append_quantity(parts, gbm_quantity_offset(quantity, 0 - (uint64) bias, -GBM_MAX_QUANTITY,
	                                           GBM_MAX_QUANTITY));
	return gbm_parts_add_computed(parts, first_term, (uint64) quantity->high - (uint64) bias + 1);
}
