/*
 * program.c
 *	  Writes a bound condition as the tests that an engine runs on one segment's bitmaps.
 */
#include "postgres.h"

#include "query/request/codes.h"
#include "query/request/computed.h"
#include "query/request/list_map.h"
#include "query/request/maps.h"
#include "query/request/program.h"
#include "query/request/search.h"
#include "query/value/translate.h"

uint32
gbm_program_node(GbmRequestParts *parts, GbmOp op, uint32 size)
{
	GbmNode node = {.op = op, .size = size};

	return gbm_part_append(&parts->nodes, &node, sizeof(node), 1);
}

static GbmNode *
append_leaf(GbmRequestParts *parts, GbmOp op, uint32 operand, bool negated)
{
	if (negated)
		gbm_program_node(parts, GBM_OP_NOT, 2);

	uint32 place = gbm_program_node(parts, op, 1);
	GbmNode *node = GBM_PART_ITEM(parts->nodes, GbmNode, place);

	node->operand = operand;
	return node;
}

static GbmAnswer
decided(bool value, bool negated)
{
	return value != negated ? GBM_YES : GBM_NO;
}

static GbmAnswer
write_nulls(GbmRequestParts *parts, int column, bool negated)
{
	uint32 nnulls = parts->segment->columns[column].nnulls;

	if (nnulls == 0 || nnulls == parts->segment->nrows)
		return decided(nnulls > 0, negated);
	parts->cpu_bytes += parts->segment->nrows * parts->share / BITS_PER_BYTE;
	append_leaf(parts, GBM_OP_NULLS, gbm_parts_column(parts, column, 0), negated);
	return GBM_MAYBE;
}

static uint64
count_codes(const GbmRanges *codes)
{
	uint64 ncodes = 0;

	for (uint32 i = 0; i < codes->count; i++)
		ncodes += codes->items[i].last - codes->items[i].first + 1;
	return ncodes;
}

static void
append_codes(GbmRequestParts *parts, int column, const GbmRanges *codes, bool negated)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	double fraction = stored->encoding == GBM_ENCODING_SLICED
	                      ? 1
	                      : (double) count_codes(codes) / (double) stored->ncodes;
	GbmNode *node =
		append_leaf(parts, GBM_OP_CODES, gbm_parts_column(parts, column, fraction), negated);

	node->nranges = codes->count;
	node->first_range =
		gbm_part_append(&parts->ranges, codes->items, sizeof(GbmCodeRange), codes->count);
}

static GbmAnswer
write_codes(GbmRequestParts *parts, int column, const GbmRanges *codes, bool negated)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];

	if (codes->count == 0)
		return decided(false, negated);
	if (count_codes(codes) == stored->ncodes && stored->encoding != GBM_ENCODING_ELEMENTS)
		return write_nulls(parts, column, !negated);
	append_codes(parts, column, codes, negated);
	return GBM_MAYBE;
}

static GbmAnswer
write_quantity(GbmRequestParts *parts, const GbmFilter *leaf)
{
	const GbmQuantity *quantity = leaf->quantity;
	const GbmRanges *codes = &leaf->codes;

	if (quantity->term.op == GBM_TERM_CODE)
	{
		uint64 first = (uint64) quantity->low - quantity->term.constant;
		GbmRanges stored = {0};

		for (uint32 i = 0; i < codes->count; i++)
			gbm_ranges_add(&stored, first + codes->items[i].first, first + codes->items[i].last);
		return write_codes(parts, (int) quantity->term.operand, &stored, leaf->negated);
	}

	GbmNode *node = append_leaf(parts, GBM_OP_CODES,
	                            gbm_parts_compute(parts, quantity, quantity->low), leaf->negated);

	node->nranges = codes->count;
	node->first_range =
		gbm_part_append(&parts->ranges, codes->items, sizeof(GbmCodeRange), codes->count);
	return GBM_MAYBE;
}

static GbmAnswer
write_lookup(GbmProgramWriter *writer, const GbmFilter *leaf)
{
	GbmRequestParts *parts = writer->parts;
	const GbmKeyType *type = gbm_scope_type(parts->reader->scope, leaf->ref);
	const GbmSegmentColumn *stored = &parts->segment->columns[leaf->ref.column];
	uint32 map;

	if (!gbm_lookup_serves(leaf->lookup, parts->reader, parts->segment_number, leaf->ref.column))
	{
		writer->is_superset = true;
		return GBM_YES;
	}
	if (!gbm_lookup_may_find(leaf->lookup, type, stored))
		return decided(false, leaf->negated);

	uint32 keys = gbm_parts_map_keys(parts, leaf->lookup, leaf->ref.column, &map);

	append_leaf(parts, GBM_OP_MAPPED, keys, leaf->negated)->first_range = map;
	return GBM_MAYBE;
}

/* The formula's strays are let through, for the heap to decide. */
static GbmAnswer
write_formula(GbmProgramWriter *writer, const GbmFilter *leaf)
{
	GbmTranslation translation = {.reader = writer->parts->reader,
	                              .segment = writer->parts->segment_number};
	const GbmFilter *rows = gbm_translate_leaf(&translation, leaf);
	List *strays = translation.proof.strays;

	writer->is_superset |= strays != NIL;

	GbmFilter *either = gbm_filter_join(
		GBM_FILTER_OR, lappend(strays, leaf->negated ? gbm_filter_not(rows) : (void *) rows));

	either->ref.index = leaf->ref.index;
	return gbm_program_write(writer, either);
}

/* Undecided codes go whichever way lets their rows through. */
static GbmRanges
leaf_codes(GbmProgramWriter *writer, const GbmFilter *leaf)
{
	const GbmSetCodes *codes = gbm_codes_of_set(writer->parts->reader, leaf->ref,
	                                            writer->parts->segment_number, leaf->set);

	if (codes->undecided.count == 0)
		return codes->sure;
	writer->is_superset = true;
	return leaf->negated ? codes->sure : gbm_ranges_union(&codes->sure, &codes->undecided);
}

static GbmAnswer
write_set(GbmProgramWriter *writer, const GbmFilter *leaf)
{
	GbmRanges codes = leaf_codes(writer, leaf);

	return write_codes(writer->parts, leaf->ref.column, &codes, leaf->negated);
}

/* NULL unless an engine can find matches of the leaf's set by itself, in this segment. */
static const GbmPatternSearch *
deciding_search(const GbmFilter *leaf, const GbmSegment *segment)
{
	const GbmPatternSearch *search =
		gbm_search_of_set(leaf->set, &segment->columns[leaf->ref.column]);

	return search != NULL && search->deciding != NIL ? search : NULL;
}

/*
 * A search lasts for one request.  A GPU is quicker to search again than to be sent the codes, but
 * for a CPU that comes back to a segment, the backend keeps those.
 */
static bool
should_search(const GbmRequestParts *parts, const GbmFilter *leaf)
{
	const GbmReader *reader = parts->reader;

	if (parts->map_bytes >= 2 * gbm_lookup_memory_limit())
		return false;
	if (gbm_dispatch_expects_gpu() && (reader->counts->usage.ran_on & ~GBM_RAN_ON_GPU) == 0)
		return true;
	return parts->share == 1 && !gbm_set_was_sought(reader, parts->segment_number, leaf->set);
}

/*
 * For a set that has the values which a map or some further codes pick out, or else all the other
 * values.  The operand gives a row its key in the map.
 */
static GbmAnswer
write_mapped(GbmRequestParts *parts, const GbmFilter *leaf, uint32 operand, uint32 map,
             const GbmRanges *further, bool has_picked)
{
	bool negated = has_picked == leaf->negated;
	uint32 root = gbm_program_node(parts, negated ? GBM_OP_AND : GBM_OP_OR, 0);

	append_leaf(parts, GBM_OP_MAPPED, operand, negated)->first_range = map;
	if (further->count > 0)
		append_codes(parts, leaf->ref.column, further, negated);
	if (!has_picked)
		write_nulls(parts, leaf->ref.column, negated);
	GBM_PART_ITEM(parts->nodes, GbmNode, root)->size = GBM_PART_COUNT(parts->nodes, GbmNode) - root;
	return GBM_MAYBE;
}

static GbmAnswer
write_search(GbmProgramWriter *writer, const GbmFilter *leaf, const GbmPatternSearch *search)
{
	GbmRequestParts *parts = writer->parts;
	int column = leaf->ref.column;
	uint32 map = gbm_parts_find_search(parts, search->deciding, column);

	if (map == GBM_NONE && !should_search(parts, leaf))
		return write_set(writer, leaf);
	if (map == GBM_NONE)
		map = gbm_parts_add_search(parts, search->deciding, column);

	const GbmRanges *doubted =
		gbm_doubted_matches(parts->reader, leaf->ref, parts->segment_number, leaf->set);

	return write_mapped(parts, leaf, gbm_parts_column(parts, column, 1), map, doubted,
	                    gbm_set_holds_matches(leaf->set, search));
}

static GbmAnswer
write_list(GbmProgramWriter *writer, const GbmFilter *leaf)
{
	GbmLookup *lookup = gbm_parts_list_lookup(writer->parts, leaf->set);
	uint32 map;

	if (lookup == NULL)
		return write_set(writer, leaf);

	uint32 keys = gbm_parts_map_keys(writer->parts, lookup, leaf->ref.column, &map);

	return write_mapped(writer->parts, leaf, keys, map, &(GbmRanges){0}, !leaf->set->inverted);
}

/* Is the leaf's set better tested through a map, with no need to look up its codes? */
static inline bool
prefers_map(const GbmFilter *leaf, const GbmSegment *segment)
{
	if (leaf->set->kind == GBM_SET_FUNCTION)
		return deciding_search(leaf, segment) != NULL;
	return leaf->set->keys.count >= GBM_MIN_MAPPED_RANGES &&
	       gbm_list_suits_map(leaf->set, &segment->columns[leaf->ref.column]);
}

/* Can two children of one AND or OR be tested in one pass, as the halves of BETWEEN can? */
static bool
can_combine(const GbmSegment *segment, const GbmFilter *a, const GbmFilter *b)
{
	return a->kind == GBM_FILTER_SET && b->kind == GBM_FILTER_SET && !a->negated && !b->negated &&
	       a->ref.index == b->ref.index && a->ref.column == b->ref.column &&
	       !a->set->type->is_array && !prefers_map(b, segment);
}

static GbmAnswer
write_mask(GbmProgramWriter *writer, const GbmFilter *filter)
{
	ListCell *cell;
	int mask = list_length(writer->masks);

	foreach (cell, writer->masks)
	{
		if (lfirst(cell) == filter)
			mask = foreach_current_index(cell);
	}
	if (mask == list_length(writer->masks))
		writer->masks = lappend(writer->masks, (void *) filter);
	append_leaf(writer->parts, GBM_OP_MASK, mask, false);
	return GBM_MAYBE;
}

/* Writes a child together with the later ones that it combines with.  Skips those later ones. */
static GbmAnswer
write_child(GbmProgramWriter *writer, const GbmFilter *parent, int place)
{
	const GbmFilter *child = list_nth(parent->children, place);
	const GbmSegment *segment = writer->parts->segment;

	if (child->ref.index != writer->parts->index || !can_combine(segment, child, child))
		return gbm_program_write(writer, child);
	for (int i = 0; i < place; i++)
	{
		if (can_combine(segment, child, list_nth(parent->children, i)))
			return gbm_answer_not(gbm_filter_decisive(parent->kind));
	}

	GbmRanges codes = leaf_codes(writer, child);

	for (int i = place + 1; i < list_length(parent->children); i++)
	{
		const GbmFilter *sibling = list_nth(parent->children, i);

		if (!can_combine(segment, child, sibling))
			continue;

		GbmRanges more = leaf_codes(writer, sibling);

		codes = parent->kind == GBM_FILTER_AND ? gbm_ranges_intersection(&codes, &more)
		                                       : gbm_ranges_union(&codes, &more);
	}
	return write_codes(writer->parts, child->ref.column, &codes, false);
}

static GbmAnswer
write_connective(GbmProgramWriter *writer, const GbmFilter *filter)
{
	StringInfo nodes = &writer->parts->nodes;
	GbmAnswer decisive = gbm_filter_decisive(filter->kind);
	GbmAnswer answer = gbm_answer_not(decisive);
	uint32 root =
		gbm_program_node(writer->parts, filter->kind == GBM_FILTER_AND ? GBM_OP_AND : GBM_OP_OR, 0);

	for (int i = 0; i < list_length(filter->children) && answer != decisive; i++)
	{
		GbmAnswer child = write_child(writer, filter, i);

		if (child != gbm_answer_not(decisive))
			answer = child;
	}
	if (answer == GBM_MAYBE)
		GBM_PART_ITEM(*nodes, GbmNode, root)->size = GBM_PART_COUNT(*nodes, GbmNode) - root;
	else
		nodes->len = (int) (root * sizeof(GbmNode));
	return answer;
}

GbmAnswer
gbm_program_write(GbmProgramWriter *writer, const GbmFilter *filter)
{
	if (filter->kind == GBM_FILTER_CONSTANT)
	{
		writer->is_superset |= filter->answer == GBM_MAYBE;
		return filter->answer == GBM_NO ? GBM_NO : GBM_YES;
	}
	if (filter->kind == GBM_FILTER_QUANTITY)
		return write_quantity(writer->parts, filter);
	if (filter->ref.index != writer->parts->index && filter->ref.index != GBM_SEVERAL_INDEXES)
		return write_mask(writer, filter);
	if (filter->kind == GBM_FILTER_NULLS)
		return write_nulls(writer->parts, filter->ref.column, filter->negated);
	if (filter->kind == GBM_FILTER_LOOKUP)
		return write_lookup(writer, filter);
	if (filter->kind == GBM_FILTER_FORMULA)
		return write_formula(writer, filter);
	if (filter->kind != GBM_FILTER_SET)
		return write_connective(writer, filter);
	if (!prefers_map(filter, writer->parts->segment))
		return write_set(writer, filter);
	if (filter->set->kind == GBM_SET_KEYS)
		return write_list(writer, filter);
	return write_search(writer, filter, deciding_search(filter, writer->parts->segment));
}

void
gbm_program_write_choices(GbmRequestParts *parts)
{
	for (; parts->choices != NULL; parts->choices = parts->choices->next)
	{
		uint32 root = GBM_PART_COUNT(parts->nodes, GbmNode);
		GbmAnswer answer =
			gbm_program_write(&(GbmProgramWriter){.parts = parts}, parts->choices->condition);

		if (answer != GBM_MAYBE)
			gbm_program_node(parts, answer == GBM_YES ? GBM_OP_TRUE : GBM_OP_FALSE, 1);
		GBM_PART_ITEM(parts->terms, GbmTerm, parts->choices->term)->operand = root;
	}
}

List *
gbm_program_strays(GbmReader *reader, const GbmFilter *filter, int index, int segment)
{
	GbmTranslation translation = {.reader = reader, .segment = segment};
	ListCell *cell;

	if (filter->kind == GBM_FILTER_FORMULA && filter->ref.index == index)
		gbm_translate_leaf(&translation, filter);
	foreach (cell, filter->children)
		translation.proof.strays = list_concat(
			translation.proof.strays, gbm_program_strays(reader, lfirst(cell), index, segment));
	return translation.proof.strays;
}

bool
gbm_program_can_match(GbmReader *reader, const GbmFilter *filter, int index, int segment,
                      bool *is_exact)
{
	if (filter->kind == GBM_FILTER_CONSTANT)
	{
		*is_exact &= filter->answer != GBM_MAYBE;
		return filter->answer != GBM_NO;
	}
	if (filter->kind == GBM_FILTER_LOOKUP && index == 0)
		*is_exact &= gbm_lookup_serves(filter->lookup, reader, segment, filter->ref.column);
	if (filter->kind == GBM_FILTER_SET && filter->ref.index == index &&
	    !prefers_map(filter, &reader->views[index]->segments[segment]))
	{
		const GbmSetCodes *codes = gbm_codes_of_set(reader, filter->ref, segment, filter->set);

		*is_exact &= codes->undecided.count == 0;
		return filter->negated || codes->sure.count > 0 || codes->undecided.count > 0;
	}

	bool can_match = filter->kind != GBM_FILTER_OR;
	ListCell *cell;

	foreach (cell, filter->children)
	{
		bool child = gbm_program_can_match(reader, lfirst(cell), index, segment, is_exact);

		if (filter->kind == GBM_FILTER_AND && !child)
			return false;
		can_match |= child;
	}
	return can_match;
}
