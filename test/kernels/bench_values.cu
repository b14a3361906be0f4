/*
 * bench_values.cu
 *	  Times computed columns and maps, stage by stage, on rows like those of a star schema and of a
 *	  web log.
 *
 * Usage: bench_values [rows].  The answers are then checked against the CPU engine's.
 */
#include "query.cuh"

#include <cmath>

#include "stopwatch.cuh"

namespace
{

constexpr uint32_t SEGMENT_ROWS = 1 << 22;
constexpr uint32_t CUSTOMERS = 600000;
constexpr uint32_t PARTS = 1000000;
constexpr uint32_t SUPPLIERS = 40000;
constexpr uint32_t DATE_KEYS = 61131; /* from 19920101 to 19981231 */
constexpr uint64_t HOUR_US = 3600000000;
constexpr uint32_t HOURS = 720;

enum : uint32_t
{
	CUSTOMER,
	PART,
	SUPPLIER,
	DATE,
	QUANTITY,
	DISCOUNT,
	PRICE,
	COST,

	/* The first rows of these serve as the dimensions. */
	SEQUENCE,
	CITY,
	BRAND,

	TIME,
	REGION,
	DEVICE,
	REFRESH,
	REVENUE,
	LOAD
};

/* Code k comes about as often as 1 / (k + 1).  All but one row in "rarity" are NULL. */
ColumnSpec
skewed(uint64_t ncodes, uint64_t rarity = 1)
{
	return {GBM_ENCODING_SLICED, ncodes,
	        [=](uint64_t first, uint32_t count, uint64_t *codes)
	        {
				for (uint32_t i = 0; i < count; i++)
				{
					uint64_t bits = scramble(first + i, ncodes);
					double code = pow(double(ncodes + 1), double(bits >> 11) * 0x1p-53) - 1;

					codes[i] =
						bits % rarity == 0 ? std::min(uint64_t(code), ncodes - 1) : GBM_NULL_CODE;
				}
			}};
}

std::vector<ColumnSpec>
column_specs(uint64_t nrows)
{
	constexpr GbmEncoding sliced = GBM_ENCODING_SLICED;
	ColumnSpec load = skewed(20000);
	ColumnSpec time{sliced, HOURS * HOUR_US,
	                [=](uint64_t first, uint32_t count, uint64_t *codes)
	                {
						for (uint32_t i = 0; i < count; i++)
							codes[i] = (first + i) * (HOURS * HOUR_US / nrows);
					}};

	load.has_keys = true;
	load.key_of = [](uint64_t code) { return gbm_value_of_double(0.05 + double(code) / 1000); };
	return {uniform(sliced, CUSTOMERS),
	        uniform(sliced, PARTS),
	        uniform(sliced, SUPPLIERS),
	        uniform(sliced, DATE_KEYS),
	        uniform(sliced, 50),
	        uniform(sliced, 11),
	        uniform(sliced, 10400000),
	        uniform(sliced, 72000),
	        clustered(sliced, SEGMENT_ROWS, 1),
	        uniform(sliced, 250),
	        uniform(sliced, 1000),
	        time,
	        skewed(9000),
	        skewed(160),
	        uniform(GBM_ENCODING_EQUALITY, 10),
	        skewed(100000, 20),
	        load};
}

/* Returns the number of the new column. */
uint32_t
add_value(Query &query, uint64_t ncodes, std::vector<GbmTerm> terms)
{
	query.values.push_back({ncodes, std::move(terms)});
	return VALUE + uint32_t(query.values.size() - 1);
}

uint32_t
add_product(Query &query, uint64_t constant)
{
	return add_value(query, 1ull << 40,
	                 {{GBM_TERM_CODE, PRICE, 90000},
	                  {GBM_TERM_CODE, DISCOUNT, constant},
	                  {GBM_TERM_MULTIPLY, 0, 0}});
}

/* Makes the newest map filter the rows, and group them unless it is a plain set. */
void
join_newest(Query &query, uint32_t key)
{
	uint32_t map = uint32_t(query.maps.size() - 1);
	uint64_t ngroups = query.maps[map].ncodes;

	query.filter.op = GBM_OP_AND;
	query.filter.children.push_back(mapped(key, map));
	if (ngroups > 0)
		query.axes.push_back(
			add_value(query, ngroups, {{GBM_TERM_CODE, key, 0}, {GBM_TERM_LOOK_UP, map, 0}}));
}

/* Joins a dimension that has an index.  Its rows pass if their attribute is below npassing. */
void
join(Query &query, uint32_t key, uint64_t npassing, uint64_t ngroups)
{
	uint32_t nkeys = key == CUSTOMER ? CUSTOMERS : key == PART ? PARTS : SUPPLIERS;
	uint32_t attribute = key == PART ? BRAND : CITY;
	Dimension map{nkeys, ngroups, {}, {SEQUENCE}, between(attribute, 0, npassing - 1)};

	if (ngroups > 0)
		map.axes.push_back(
			add_value(query, ngroups,
		              {{GBM_TERM_CODE, attribute, 0}, {GBM_TERM_DIVIDE, 0, npassing / ngroups}}));
	query.maps.push_back(map);
	join_newest(query, key);
}

/* Joins the first years of a calendar that has seven. */
void
join_years(Query &query, uint64_t nyears, bool are_groups)
{
	uint64_t year_keys = DATE_KEYS / 7;
	Dimension map{DATE_KEYS,
	              are_groups ? nyears : 0,
	              {},
	              {SEQUENCE},
	              between(SEQUENCE, 0, nyears * year_keys - 1)};

	if (are_groups)
		map.axes.push_back(add_value(
			query, nyears, {{GBM_TERM_CODE, SEQUENCE, 0}, {GBM_TERM_DIVIDE, 0, year_keys}}));
	query.maps.push_back(map);
	join_newest(query, DATE);
}

struct Case
{
	const char *name;
	Query query;
};

std::vector<Case>
star_cases()
{
	Query q11{node(GBM_OP_AND, {between(DISCOUNT, 1, 3), between(QUANTITY, 0, 23)})};
	Query q21{{}, {}, {{PRICE, GBM_MEASURE_SUM}}};
	Query q31 = q21;
	Query q32 = q21;
	Query q41;

	join_years(q11, 1, false);
	q11.measures = {{add_product(q11, 0), GBM_MEASURE_SUM}};
	join(q21, PART, 40, 40);
	join(q21, SUPPLIER, 50, 0);
	join_years(q21, 7, true);
	for (uint32_t key : {SUPPLIER, CUSTOMER})
	{
		join(q31, key, 50, 5);
		join(q32, key, 10, 10);
	}
	join_years(q31, 6, true);
	join_years(q32, 6, true);
	join(q41, SUPPLIER, 50, 0);
	join(q41, CUSTOMER, 50, 5);
	join(q41, PART, 400, 0);
	join_years(q41, 7, true);
	q41.measures = {
		{add_value(
			 q41, 1 << 24,
			 {{GBM_TERM_CODE, PRICE, 72000}, {GBM_TERM_CODE, COST, 0}, {GBM_TERM_SUBTRACT, 0, 0}}),
	     GBM_MEASURE_SUM}};
	return {{"star 1.1", q11},
	        {"star 2.1", q21},
	        {"star 3.1", q31},
	        {"star 3.2", q32},
	        {"star 4.1", q41}};
}

Query
heat_map()
{
	Query query{between(REGION, 0, 4)};

	query.maps.push_back({HOURS, 7 * 24});
	for (uint64_t hour = 0; hour < HOURS; hour++)
	{
		query.term_edges.push_back((hour + 1) * HOUR_US);
		query.maps[0].entries.push_back({hour, hour % (7 * 24)});
	}
	query.axes = {add_value(
		query, 7 * 24,
		{{GBM_TERM_CODE, TIME, 0}, {GBM_TERM_BUCKET, 0, HOURS}, {GBM_TERM_LOOK_UP, 0, 0}})};
	return query;
}

Query
sums_of_products(uint32_t count, std::vector<uint32_t> axes)
{
	Query query{{}, std::move(axes)};

	for (uint32_t i = 0; i < count; i++)
		query.measures.push_back({add_product(query, i), GBM_MEASURE_SUM});
	return query;
}

std::vector<Case>
cases()
{
	std::vector<Case> all = star_cases();
	Query revenue{between(REFRESH, 0, 8), {DEVICE}};
	Query comparison;
	uint32_t load = add_value(
		revenue, 1ull << 63, {{GBM_TERM_KEY, LOAD, 0}, {GBM_TERM_FIXED_DOUBLE, 63, uint64_t(-57)}});

	revenue.measures = {{REVENUE, GBM_MEASURE_SUM}, {load, GBM_MEASURE_SUM}};
	comparison.filter = equals(
		add_value(
			comparison, 3,
			{{GBM_TERM_CODE, CUSTOMER, 0}, {GBM_TERM_CODE, PART, 0}, {GBM_TERM_COMPARE, 0, 0}}),
		2);
	all.insert(all.end(), {{"revenue", revenue},
	                       {"heat map", heat_map()},
	                       {"one column above another", comparison},
	                       {"a sum of products", sums_of_products(1, {})},
	                       {"10 of them in 50 groups", sums_of_products(10, {QUANTITY})},
	                       {"30 of them in 50 groups", sums_of_products(30, {QUANTITY})}});
	return all;
}

/* A stage is timed from a cold cache, after those before it have run. */
void
time_query(Card &card, Stopwatch &watch, const Table &table, const Case &test)
{
	using Stage = void (gbm::Evaluator::*)(const gbm::Batch &) const;
	const Stage stages[] = {&gbm::Evaluator::launch_inputs, &gbm::Evaluator::launch_filters,
	                        &gbm::Evaluator::launch_outputs};
	gbm::Evaluator &evaluator = static_cast<gbm::Engine *>(card.engine)->evaluator;
	Request request(table, test.query);
	Answer answer(request.request.header);
	Host host(table.blobs.data(), table.resident.data());
	double call_ms = median([&] { return host_ms([&] { request.run_on(card.engine, answer); }); });

	printf("%-28s %10llu %9.3f", test.name, static_cast<unsigned long long>(answer.matches()),
	       call_ms);
	for (const Stage &timed : stages)
	{
		auto stage_ms = [&]
		{
			gbm::Batch batch = evaluator.prepare(&host, request.request);

			for (const Stage *earlier = stages; earlier < &timed; earlier++)
				(evaluator.**earlier)(batch);
			return watch.time_ms([&] { (evaluator.*timed)(batch); });
		};

		printf(" %9.3f", median(stage_ms));
	}
	printf("\n");
}

void
check_answer(const Card &card, GbmEngine *engine, const Table &table, const Case &test)
{
	Request request(table, test.query);
	Answer expected(request.request.header);
	Answer answer(request.request.header);
	GbmEngine cpu = card.cpu;

	request.run_on(&cpu, expected);
	request.run_on(engine, answer);
	require(answer == expected, (std::string("the CPU engine differs on ") + test.name).c_str());
}

void
run(uint64_t nrows)
{
	Card card;
	Stopwatch watch(static_cast<gbm::Engine *>(card.engine)->stream);
	Table table(card, column_specs(nrows), nrows, SEGMENT_ROWS);
	std::vector<Case> tests = cases();

	printf("%s, times in ms\n\n%-28s %10s %9s %9s %9s %9s\n", card.device->name, "query", "matches",
	       "call", "maps", "filter", "cells");
	for (const Case &test : tests)
		time_query(card, watch, table, test);

	card.in_parallel(uint32_t(tests.size()), [&](GbmEngine *engine, uint32_t i)
	                 { check_answer(card, engine, table, tests[i]); });
}

} // namespace

int
main(int argc, char **argv)
{
	char message[GBM_MESSAGE_BYTES];
	uint64_t nrows = argc > 1 ? strtoull(argv[1], nullptr, 10) : 120000000;

	setvbuf(stdout, nullptr, _IOLBF, 0);
	require(nrows >= 10 && nrows <= 400000000, "usage: bench_values [rows, from 10 to 400000000]");
	require(gbm::contain(message, [=] { run(nrows); }) == GBM_OK, message);
	return 0;
}
