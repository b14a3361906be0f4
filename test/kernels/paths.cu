/*
 * paths.cu
 *	  Takes every step and every sink of the CUDA engine, and compares with the CPU engine.
 *
 * Each case first checks that the plan holds the step and the sink that it is meant for.
 */
#include "query.cuh"

using gbm::Op;
using gbm::Sink;

namespace
{

enum : uint32_t
{
	FLAG,
	FEW,
	DOZENS,
	MANY,
	RUNS,
	CONSTANT,
	NARROW,
	WIDE,
	WIDEST,
	KEYED,
	TAGS,
	TAG_RUNS,
	SEQUENCE,
	WIDE_KEYED,
	TIMES
};

constexpr uint32_t ALL = GBM_MEASURE_SUM | GBM_MEASURE_MIN | GBM_MEASURE_MAX;

std::vector<ColumnSpec>
column_specs()
{
	ColumnSpec keyed = uniform(GBM_ENCODING_SLICED, 3000, 9);
	ColumnSpec wide_keyed = uniform(GBM_ENCODING_SLICED, 70000);
	ColumnSpec times{GBM_ENCODING_SLICED, 5000,
	                 [](uint64_t first, uint32_t count, uint64_t *codes)
	                 {
						 for (uint32_t i = 0; i < count; i++)
							 codes[i] = scramble(first + i, 0) % 300 == 0 ? GBM_NULL_CODE
			                                                              : (first + i) / 37 % 5000;
					 }};

	keyed.has_keys = wide_keyed.has_keys = times.has_keys = true;
	wide_keyed.key_of = [](uint64_t code) { return (1ull << 40) + 2 * code; };
	return {uniform(GBM_ENCODING_EQUALITY, 2),
	        uniform(GBM_ENCODING_EQUALITY, 5, 7),
	        uniform(GBM_ENCODING_SLICED, 25, 11),
	        uniform(GBM_ENCODING_EQUALITY, 2000, 50),
	        clustered(GBM_ENCODING_EQUALITY, 9, 20011),
	        uniform(GBM_ENCODING_SLICED, 1, 3),
	        uniform(GBM_ENCODING_SLICED, 100000),
	        uniform(GBM_ENCODING_SLICED, 1ull << 41, 13),
	        uniform(GBM_ENCODING_SLICED, UINT64_MAX - 1, 5),
	        keyed,
	        uniform(GBM_ENCODING_ELEMENTS, 5000, 40),
	        clustered(GBM_ENCODING_ELEMENTS, 30, 9001),
	        clustered(GBM_ENCODING_SLICED, 1 << 22, 1),
	        wide_keyed,
	        times};
}

struct Case
{
	const char *name;
	Op op;
	Sink sink;
	Query query;
	bool tries_whole_quads = false;
};

std::vector<Case>
step_cases()
{
	Filter deep = comb(DOZENS, 3, 2);
	Query hiding = {equals(FLAG, 1)};

	hiding.hidden_period = 97;
	for (uint32_t depth = 1; depth < GBM_MAX_PROGRAM_DEPTH; depth++)
		deep = node(GBM_OP_OR, {deep, equals(MANY, depth)});
	return {{"dense bitmaps", Op::ANY, Sink::COUNT, {between(FEW, 1, 2)}},
	        {"NULLs", Op::ANY, Sink::COUNT, {{GBM_OP_NULLS, MANY}}},
	        {"a sparse bitmap",
	         Op::PROBE,
	         Sink::COUNT,
	         {node(GBM_OP_AND, {equals(FLAG, 1), equals(MANY, 7)})}},
	        {"long fills", Op::PROBE, Sink::COUNT, {node(GBM_OP_NOT, {equals(RUNS, 1)})}},
	        {"a few elements", Op::PROBE, Sink::COUNT, {comb(TAGS, 3, 1000)}},
	        {"many elements", Op::CANVAS, Sink::COUNT, {comb(TAGS, 40, 100, 30)}},
	        {"many elements with fills", Op::CANVAS, Sink::COUNT, {comb(TAG_RUNS, 4, 3, 2)}},
	        {"derived slices", Op::RANGE, Sink::COUNT, {between(MANY, 100, 1500)}},
	        {"derived slices of fills", Op::RANGE, Sink::COUNT, {between(RUNS, 1, 6)}},
	        {"an aligned range", Op::RANGE, Sink::COUNT, {between(NARROW, 4096, 99999)}},
	        {"no slices", Op::RANGE, Sink::COUNT, {equals(CONSTANT, 0)}},
	        {"64 slices",
	         Op::RANGE,
	         Sink::COUNT,
	         {between(WIDEST, UINT64_MAX / 3, UINT64_MAX / 7 * 6)}},
	        {"the deepest program", Op::EXCEPT, Sink::COUNT, {deep}},
	        {"a table of codes", Op::CODE_SET, Sink::COUNT, {comb(NARROW, 900, 101, 70)}},
	        {"a table of ranges", Op::BOUNDS, Sink::COUNT, {comb(WIDE, 100000, 20000001, 7000001)}},
	        {"hidden positions", Op::LISTED, Sink::COUNT, hiding},
	        {"a block set",
	         Op::BLOCKS,
	         Sink::COUNT,
	         {node(GBM_OP_AND, {{GBM_OP_BLOCKS}, equals(FLAG, 0)})}},
	        {"a mask",
	         Op::MASK,
	         Sink::COUNT,
	         {node(GBM_OP_OR, {equals(FEW, 0), node(GBM_OP_MASK, {equals(FLAG, 1)})})}}};
}

std::vector<Case>
sink_cases(uint32_t nrows)
{
	Filter half = equals(FLAG, 1);
	Filter rare = equals(MANY, 3);

	return {
		{"summaries",
	     Op::ANY,
	     Sink::POPCOUNT,
	     {half, {}, {{NARROW, ALL}, {WIDEST, ALL}, {MANY, 0}}}},
		{"few groups", Op::ANY, Sink::POPCOUNT, {half, {FEW}, {{WIDE, ALL}, {CONSTANT, ALL}}}},
		{"two small axes", Op::PROBE, Sink::POPCOUNT, {rare, {CONSTANT, FLAG}}},
		{"hundreds of groups", Op::ANY, Sink::HISTOGRAM, {half, {FEW, DOZENS}}},
		{"the most planes", Op::ANY, Sink::HISTOGRAM, {half, {MANY, CONSTANT}}},
		{"edges", Op::ANY, Sink::CELLS, {half, {WIDE, FEW}, {}, 365}},
		{"edges, few matches", Op::PROBE, Sink::CELLS, {rare, {WIDEST, FEW}, {{KEYED, ALL}}, 2}},
		{"a dictionary sum", Op::ANY, Sink::CELLS, {half, {DOZENS}, {{KEYED, ALL}, {WIDEST, ALL}}}},
		{"cells in global memory", Op::ANY, Sink::CELLS, {half, {NARROW}, {{KEYED, ALL}}}},
		{"skewed cells in global memory", Op::ANY, Sink::CELLS, {half, {RUNS, KEYED}}},
		{"many rows", Op::ANY, Sink::ROWS, {half, {WIDEST, MANY, CONSTANT}, {}, 0, nrows}},
		{"few rows", Op::PROBE, Sink::ROWS, {rare, {}, {}, 0, nrows}}};
}

/* Each query has the same computed columns and maps, and reads some of them. */
std::vector<Case>
value_cases(uint32_t nrows)
{
	enum : uint32_t
	{
		SHIFTED = VALUE,
		BY_KEY,
		BY_WIDE_KEY,
		FOLDED,
		LOOKED_UP,
		PRODUCT
	};
	uint64_t key_1000 = UINT64_MAX / 3000 * 1000;
	Filter half = equals(FLAG, 1);
	Filter rare = equals(MANY, 3);
	std::vector<GbmMeasure> many(100, {PRODUCT, ALL});
	std::vector<Case> cases = {
		{"a map of 16-bit keys", Op::MAPPED, Sink::COUNT, {mapped(MANY, 0)}},
		{"a map of wider keys", Op::MAPPED, Sink::COUNT, {node(GBM_OP_NOT, {mapped(SHIFTED, 0)})}},
		{"a map through a dictionary", Op::MAPPED, Sink::COUNT, {mapped(BY_KEY, 1)}},
		{"a map through a large dictionary", Op::MAPPED, Sink::COUNT, {mapped(BY_WIDE_KEY, 0)}},
		{"maps for few rows",
	     Op::MAPPED,
	     Sink::COUNT,
	     {node(GBM_OP_AND,
	           {equals(DOZENS, 3), node(GBM_OP_NOT, {mapped(BY_KEY, 1)}),
	            node(GBM_OP_OR, {mapped(MANY, 0), mapped(SHIFTED, 0), mapped(BY_WIDE_KEY, 0)})})}},
		{"a map of computed keys", Op::CONDITION, Sink::COUNT, {mapped(FOLDED, 0)}},
		{"a computed range", Op::CONDITION, Sink::COUNT, {between(PRODUCT, 1000, 900000)}},
		{"a computed sum", Op::ANY, Sink::COMPUTED_CELLS, {half, {}, {{PRODUCT, ALL}}}},
		{"a join's groups",
	     Op::MAPPED,
	     Sink::COMPUTED_CELLS,
	     {mapped(SHIFTED, 0), {LOOKED_UP, FEW}, {{PRODUCT, ALL}, {KEYED, ALL}}}},
		{"computed cells in global memory",
	     Op::ANY,
	     Sink::COMPUTED_CELLS,
	     {half, {FOLDED}, {{WIDE, ALL}}}},
		{"measures in rounds", Op::PROBE, Sink::COMPUTED_CELLS, {rare, {DOZENS}, many}},
		{"stored measures in rounds",
	     Op::ANY,
	     Sink::CELLS,
	     {half, {DOZENS, DOZENS}, {{WIDE, ALL}, {MANY, ALL}, {KEYED, ALL}}}},
		{"computed rows", Op::PROBE, Sink::ROWS, {rare, {LOOKED_UP, PRODUCT}, {}, 0, nrows}}};

	for (Case &test : cases)
	{
		test.query.values = {
			{60000, {{GBM_TERM_CODE, NARROW, uint64_t(-30000)}}},
			{10, {{GBM_TERM_KEY, KEYED, 7 - key_1000}}},
			{70000, {{GBM_TERM_KEY, WIDE_KEYED, 0 - (1ull << 40)}}},
			{50000, {{GBM_TERM_CODE, WIDE, 0}, {GBM_TERM_BITS, 16, 20}}},
			{25, {{GBM_TERM_CODE, NARROW, uint64_t(-30000)}, {GBM_TERM_LOOK_UP, 0, 0}}},
			{1 << 22,
		     {{GBM_TERM_CODE, NARROW, 0}, {GBM_TERM_CODE, DOZENS, 1}, {GBM_TERM_MULTIPLY, 0, 0}}}};
		test.query.maps = {{70000, 25, {}, {SEQUENCE, DOZENS}, between(FEW, 1, 2)},
		                   {10, 0, {{7, GBM_NULL_CODE}}}};
	}
	return cases;
}

/* A bucket spans a few quads, so that some are counted whole and others row by row. */
std::vector<Case>
whole_quad_cases()
{
	Filter half = equals(FLAG, 1);
	Query folded = {half, {VALUE, VALUE + 1}};

	for (uint64_t i = 1; i <= 200; i++)
	{
		folded.term_edges.push_back(UINT64_MAX / 201 * i);
		folded.term_edges.insert(folded.term_edges.begin() + int(i - 1), 7001 * i);
	}
	folded.values = {
		{3, {{GBM_TERM_KEY, TIMES, 0}, {GBM_TERM_BUCKET, 200, 200}, {GBM_TERM_LOOK_UP, 0, 0}}},
		{201, {{GBM_TERM_CODE, SEQUENCE, 0}, {GBM_TERM_BUCKET, 0, 200}}}};
	folded.maps = {{201, 3}};
	for (uint64_t i = 0; i < 190; i++)
		folded.maps[0].entries.push_back({i, i % 3});
	return {
		{"whole quads", Op::ANY, Sink::CELLS, {half, {TIMES}, {}, 200}, true},
		{"whole quads in global memory", Op::ANY, Sink::CELLS, {half, {SEQUENCE}, {}, 9000}, true},
		{"quads of one row", Op::PROBE, Sink::CELLS, {equals(MANY, 3), {WIDEST}, {}, 5}, true},
		{"no whole quad", Op::ANY, Sink::CELLS, {half, {WIDE}, {}, 365}, true},
		{"whole quads by computed axes", Op::ANY, Sink::COMPUTED_CELLS, folded, true}};
}

bool
plan_takes(const Request &request, const Case &test)
{
	gbm::Plan plan;

	gbm::make_plan({request.request, request.table.resident.data()}, plan);
	return plan.use_of(test.sink).is_used && plan.whole_quads.is_used == test.tries_whole_quads &&
	       std::any_of(plan.steps.begin(), plan.steps.end(),
	                   [&](const gbm::Step &step) { return step.op == test.op; });
}

void
compare(Report &report, Card &card, const Table &table, const Case &test, const std::string &name)
{
	Request request(table, test.query);
	Answer expected(request.request.header);
	Answer answer(request.request.header);

	request.run_on(&card.cpu, expected);
	request.run_on(card.engine, answer);
	if (!plan_takes(request, test))
		report.ok(false, name + ": the plan took another path");
	else
		report.ok(expected.matches() > 0 && answer == expected,
		          name + ": " + std::to_string(answer.matches()) + " matches of " +
		              std::to_string(expected.matches()));
}

void
compare_encodings(Report &report, Card &card, uint32_t nrows)
{
	for (const ColumnSpec &spec : column_specs())
	{
		Entries entries(spec, 0, nrows);
		Host expected;
		Host written;

		report.ok(card.cpu.encode(&card.cpu, &expected, &entries.codes) == GBM_OK &&
		              card.engine->encode(card.engine, &written, &entries.codes) == GBM_OK &&
		              written.written == expected.written,
		          "encoding " + std::to_string(spec.encoding) + " of " +
		              std::to_string(spec.ncodes) + " codes");
	}
}

} // namespace

int
main()
{
	Report report;
	Card card;
	uint32_t segment_rows = is_short_run() ? 100003 : 700001;
	Table table(card, column_specs(), segment_rows * 2 + 777, segment_rows, 3);
	std::vector<Case> cases = step_cases();

	for (const Case &test : sink_cases(uint32_t(table.nrows)))
		cases.push_back(test);
	for (const Case &test : value_cases(uint32_t(table.nrows)))
		cases.push_back(test);
	for (const Case &test : whole_quad_cases())
		cases.push_back(test);
	compare_encodings(report, card, segment_rows);
	for (Case &test : cases)
	{
		compare(report, card, table, test, test.name);
		test.query.first_block = 131;
		test.query.end_block = segment_rows / Table::BLOCK_ROWS * 3 / 2;
		compare(report, card, table, test, std::string(test.name) + ", in a window");
		test.query.keeps_matches = true;
		compare(report, card, table, test, std::string(test.name) + ", from kept matches");
	}
	return report.finish();
}
