/*
 * random_value.c
 *	  Draws value programs, and the contents of maps.
 *
 * Operands are drawn so that terms often give something other than zero or NULL.
 */
#include "random_value.h"

#define SIGN_64 (UINT64_C(1) << 63)
#define KEY_SCRAMBLER UINT64_C(0x9E3779B97F4A7C15)

typedef struct Drawing
{
	Query *query;
	Random *random;
	bool in_choice;
	Terms terms;
} Drawing;

static void add_integer(Drawing *drawing, uint32_t depth);
static uint32_t draw_column(Query *query, Random *random, bool in_choice);

uint32_t
random_stored_operand(const Query *query, Random *random)
{
	const Segment *segment = query_latest_segment(query);
	uint32_t column = random_below(random, segment->ncolumns);

	return segment->columns[column].shape.encoding == GBM_ENCODING_ELEMENTS ? 0 : column;
}

uint32_t
random_readable_map(Query *query, Random *random)
{
	uint32_t sink = query_latest_task(query)->sink;
	uint32_t map = GBM_NONE;
	uint32_t nseen = 0;

	for (uint32_t i = 0; i < query->request.header.nmaps; i++)
	{
		if ((query->request.maps[i].ntasks == 0 || sink == GBM_SINK_RESULT ||
		     sink == GBM_SINK_KEPT) &&
		    random_one_in(random, ++nseen))
			map = i;
	}
	return map;
}

static uint64_t
random_constant(Random *random)
{
	static const uint64_t extremes[] = {SIGN_64, SIGN_64 - 1, UINT64_MAX, UINT32_MAX};
	uint64_t size = random_magnitude(random, random_one_in(random, 6) ? UINT64_MAX : 40);

	if (random_one_in(random, 12))
		return RANDOM_PICK(random, extremes);
	return random_one_in(random, 3) ? 0 - size : size;
}

static void
add_column_term(Drawing *drawing)
{
	Query *query = drawing->query;
	Random *random = drawing->random;
	uint32_t column = random_stored_operand(query, random);
	bool has_keys = query_latest_segment(query)->columns[column].keys != GBM_NONE;
	bool by_key = has_keys && random_one_in(random, 5);

	/* A code that could go through a dictionary must not. */
	uint32_t entry = query_add_column(query, column, by_key || random_one_in(random, 4));
	uint64_t constant = random_one_in(random, 2) ? 0 : random_constant(random);

	terms_add(&drawing->terms, by_key ? GBM_TERM_KEY : GBM_TERM_CODE, entry, constant);
}

static void
add_double(Drawing *drawing, uint32_t depth)
{
	/* Zero, minus infinity and infinity, around which lie the subnormals and the NaNs. */
	static const uint64_t landmarks[] = {SIGN_64, 0x000FFFFFFFFFFFFF, 0xFFF0000000000000};
	Random *random = drawing->random;
	uint32_t dice = depth == 0 ? random_below(random, 4) : random_below(random, 9);

	if (dice < 3)
	{
		add_integer(drawing, depth > 0 ? depth - 1 : 0);
		terms_add(&drawing->terms, GBM_TERM_INTEGER_TO_DOUBLE, 0, 0);
	}
	else if (dice == 3)
	{
		add_column_term(drawing);
		drawing->terms.items[drawing->terms.count - 1].constant =
			RANDOM_PICK(random, landmarks) - 2;
	}
	else if (dice == 4)
	{
		add_double(drawing, depth - 1);
		if (!random_one_in(random, 4))
			terms_add(&drawing->terms, GBM_TERM_DOUBLE_TO_SINGLE, 0, 0);
		terms_add(&drawing->terms, GBM_TERM_SINGLE_TO_DOUBLE, 0, 0);
	}
	else
	{
		add_double(drawing, depth - 1);
		add_double(drawing, depth - 1);
		terms_add(&drawing->terms, GBM_TERM_FLOAT_ADD + random_below(random, 4), 0, 0);
	}
}

static void
add_fixed_part(Drawing *drawing, uint32_t depth)
{
	static const int64_t exponents[] = {0, 0, 0, -30, -30, 30, -140, 100, -1070, 990};
	Random *random = drawing->random;
	bool is_double = !random_one_in(random, 3);
	int64_t exponent = RANDOM_PICK(random, exponents);

	add_double(drawing, depth);
	if (!is_double && !random_one_in(random, 4))
		terms_add(&drawing->terms, GBM_TERM_DOUBLE_TO_SINGLE, 0, 0);
	exponent -= random_below(random, 30);
	terms_add(&drawing->terms, is_double ? GBM_TERM_FIXED_DOUBLE : GBM_TERM_FIXED_SINGLE,
	          63 - (uint32_t) random_magnitude(random, 63), (uint64_t) exponent);
}

static void
add_search(Drawing *drawing, GbmTermOp op)
{
	Random *random = drawing->random;
	uint32_t first = drawing->query->request.header.nedges;
	uint32_t count = (uint32_t) random_magnitude(random, 100);
	uint64_t limit = random_one_in(random, 4) ? UINT64_MAX / 100 : 4;
	uint64_t edge = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		edge += random_below64(random, limit);
		*QUERY_EXTEND(drawing->query, uint64_t, edges, 1) = edge;
	}
	terms_add(&drawing->terms, op, first, count);
}

static void
add_unary(Drawing *drawing)
{
	Random *random = drawing->random;
	uint32_t map = random_readable_map(drawing->query, random);
	uint32_t dice = random_below(random, map == GBM_NONE ? 4 : 6);
	uint64_t size = random_magnitude(random, random_one_in(random, 4) ? INT64_MAX : 64);

	if (dice == 0)
		terms_add(&drawing->terms, GBM_TERM_DIVIDE, 0, 1 + size);
	else if (dice == 1)
		terms_add(&drawing->terms, GBM_TERM_BITS, 1 + random_below(random, 63), size % 64);
	else if (dice < 4)
		add_search(drawing, dice == 2 ? GBM_TERM_BUCKET : GBM_TERM_FIND);
	else
		terms_add(&drawing->terms, GBM_TERM_LOOK_UP, map, 0);
}

static void
add_condition(Query *query, Random *random, uint32_t depth)
{
	static const GbmOp operators[] = {GBM_OP_AND, GBM_OP_OR, GBM_OP_NOT};

	if (depth > 0 && random_one_in(random, 2))
	{
		GbmOp op = RANDOM_PICK(random, operators);
		uint32_t node = query_add_node(query, op, 0);

		for (uint32_t n = op == GBM_OP_NOT ? 1 : 1 + random_below(random, 3); n > 0; n--)
			add_condition(query, random, depth - 1);
		query_close_node(query, node);
		return;
	}

	uint32_t column = random_one_in(random, 3) ? draw_column(query, random, true)
	                                           : random_stored_operand(query, random);
	uint32_t map = random_readable_map(query, random);
	uint32_t dice = random_below(random, 12);

	if (dice == 0)
		query_add_node(query, random_one_in(random, 2) ? GBM_OP_TRUE : GBM_OP_FALSE, 0);
	else if (dice < 3 || query_column(query, column)->shape.ncodes == 0)
		query_add_node(query, GBM_OP_NULLS, column);
	else if (dice < 5 && map != GBM_NONE)
		query_add_mapped(query, column, map);
	else
		query_add_random_ranges(query, random, column, 1 + (uint32_t) random_magnitude(random, 20));
}

static void
add_binary(Drawing *drawing)
{
	static const GbmTermOp ops[] = {GBM_TERM_ADD,     GBM_TERM_SUBTRACT, GBM_TERM_MULTIPLY,
	                                GBM_TERM_COMPARE, GBM_TERM_COALESCE, GBM_TERM_NULL_IF};

	if (drawing->in_choice || !random_one_in(drawing->random, 4))
	{
		terms_add(&drawing->terms, RANDOM_PICK(drawing->random, ops), 0, 0);
		return;
	}
	terms_add(&drawing->terms, GBM_TERM_CHOOSE, drawing->query->request.header.nnodes, 0);
	add_condition(drawing->query, drawing->random, 2);
}

static void
add_integer(Drawing *drawing, uint32_t depth)
{
	Random *random = drawing->random;
	uint32_t dice = depth == 0 ? 0 : random_below(random, 10);

	if (dice == 0 && random_one_in(random, 25))
		terms_add(&drawing->terms, GBM_TERM_NULL, 0, 0);
	else if (dice == 0 && random_one_in(random, 5))
		terms_add(&drawing->terms, GBM_TERM_CONSTANT, 0, random_constant(random));
	else if (dice == 0)
		add_column_term(drawing);
	else if (dice < 3)
		add_fixed_part(drawing, depth - 1);
	else
	{
		add_integer(drawing, depth - 1);
		if (dice < 6)
			add_unary(drawing);
		else
		{
			add_integer(drawing, depth - 1);
			add_binary(drawing);
		}
	}
}

static uint32_t
draw_column(Query *query, Random *random, bool in_choice)
{
	Drawing drawing = {.query = query, .random = random, .in_choice = in_choice};
	uint32_t width = 1 + random_below(random, 8);

	add_integer(&drawing, random_below(random, in_choice ? 3 : 4));
	if (random_one_in(random, 3))
		return query_add_computed(query, &drawing.terms, UINT64_MAX);
	if (drawing.terms.count == 1 || random_one_in(random, 4))
		return query_add_computed(query, &drawing.terms, random_magnitude(random, 5000));
	terms_add(&drawing.terms, GBM_TERM_BITS, width, 0);
	return query_add_computed(query, &drawing.terms, (1u << width) - random_below(random, width));
}

uint32_t
random_computed_column(Query *query, Random *random)
{
	return draw_column(query, random, false);
}

/* A key's code depends on the key alone, so that the answer is the same whichever entry wins. */
static uint64_t
code_for_key(uint64_t key, uint64_t ncodes)
{
	uint64_t code = gbm_term_bits(key * KEY_SCRAMBLER, 1, ncodes > 256 ? 63 : 8);

	return code < ncodes ? code : GBM_NULL_CODE;
}

void
add_random_map(Query *query, Random *random, bool is_filled)
{
	static const uint64_t code_counts[] = {0, 0, 3, 100, 250, 256, UINT64_MAX / 3, UINT64_MAX};
	uint32_t nkeys = (uint32_t) random_magnitude(random, random_one_in(random, 4) ? 70000 : 1000);
	uint64_t ncodes = RANDOM_PICK(random, code_counts);
	uint32_t stride = is_filled ? 1 + nkeys / 2 : 2 + nkeys / 300;

	query_add_map(query, nkeys, ncodes);
	for (uint32_t step = random_below(random, stride); step < nkeys;
	     step += 1 + random_below(random, stride))
	{
		uint64_t key = nkeys - 1 - step;

		query_send_entry(query, key, code_for_key(key, ncodes));
		if (random_one_in(random, 4 * nkeys / stride + 1))
			query_send_entry(query, key, code_for_key(key, ncodes));
	}
}

void
add_random_map_axes(Query *query, Random *random)
{
	GbmMap map = query->request.maps[query_latest_task(query)->mask];
	Drawing drawing = {.query = query, .random = random};
	uint32_t key = random_stored_operand(query, random);

	if (random_one_in(random, 3))
		terms_add(&drawing.terms, GBM_TERM_CODE, query_add_column(query, key, false), 0);
	else
	{
		add_integer(&drawing, random_below(random, 2));
		key = query_add_computed(query, &drawing.terms, map.nkeys + random_below(random, 2) * 50);
	}
	query_add_axis(query, random, key, GBM_NONE);
	if (map.ncodes == 0)
		return;
	terms_add(&drawing.terms, GBM_TERM_CONSTANT, 0, KEY_SCRAMBLER);
	terms_add(&drawing.terms, GBM_TERM_MULTIPLY, 0, 0);
	terms_add(&drawing.terms, GBM_TERM_BITS, map.ncodes > 256 ? 63 : 8, 1);
	query_add_axis(query, random, query_add_computed(query, &drawing.terms, map.ncodes), GBM_NONE);
}
