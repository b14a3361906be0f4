/*
 * bench_queries.cu
 *	  Times the kernels on Set Query rows, as a share of the card's measured memory bandwidth.
 *
 * Usage: bench_queries [rows].  Every answer is checked against the CPU engine's.
 */
#include "query.cuh"

#include "stopwatch.cuh"

namespace
{

constexpr uint32_t SEGMENT_ROWS = 1 << 22;

enum : uint32_t
{
	K500K,
	K100K,
	K10K,
	K1K,
	K100,
	K25,
	K10,
	K5,
	K4,
	K2,
	KSEQ,
	SPARSE_K100K,
	SPARSE_K10K,
	SPARSE_K1K,
	SPARSE_K100,
	TIME,
	TAGS
};

/* The column that takes the given one of each row's 12 draws.  A code is the value less one. */
ColumnSpec
set_query(uint32_t encoding, uint32_t draw, uint32_t cardinality)
{
	constexpr uint64_t modulus = 2147483647;
	auto power = [](uint64_t exponent)
	{
		uint64_t result = 1;

		for (uint64_t base = 16807; exponent > 0; exponent /= 2, base = base * base % modulus)
			result = exponent % 2 != 0 ? result * base % modulus : result;
		return result;
	};

	return {encoding, cardinality,
	        [=](uint64_t first, uint32_t count, uint64_t *codes)
	        {
				uint64_t next_row = power(12);
				uint64_t state = power(first * 12 + draw);

				for (uint32_t i = 0; i < count; i++, state = state * next_row % modulus)
					codes[i] = uint32_t(state) % cardinality;
			}};
}

std::vector<ColumnSpec>
column_specs(uint64_t nrows)
{
	constexpr GbmEncoding sliced = GBM_ENCODING_SLICED;
	constexpr GbmEncoding equality = GBM_ENCODING_EQUALITY;

	return {set_query(sliced, 1, 500000),        set_query(sliced, 3, 100000),
	        set_query(sliced, 5, 10000),         set_query(sliced, 6, 1000),
	        set_query(sliced, 7, 100),           set_query(sliced, 8, 25),
	        set_query(equality, 9, 10),          set_query(equality, 10, 5),
	        set_query(equality, 11, 4),          set_query(equality, 12, 2),
	        clustered(sliced, nrows, 1),         set_query(equality, 3, 100000),
	        set_query(equality, 5, 10000),       set_query(equality, 6, 1000),
	        set_query(equality, 7, 100),         uniform(sliced, 1ull << 41),
	        uniform(GBM_ENCODING_ELEMENTS, 1000)};
}

struct Case
{
	const char *name;
	uint32_t nbitmaps; /* dense bitmaps that must be read whole, or 0 if some may be skipped */
	Query query;
};

std::vector<Case>
cases(uint64_t nrows)
{
	auto all = [](std::vector<Filter> filters) { return node(GBM_OP_AND, std::move(filters)); };
	auto block_at = [](uint64_t segment)
	{ return uint32_t(segment * SEGMENT_ROWS / Table::BLOCK_ROWS); };
	Filter k2 = equals(K2, 1);
	Filter q4b = all({between(K10K, 1999, 2999),
	                  equals(K5, 2),
	                  {GBM_OP_CODES, K25, {{10, 10}, {18, 18}}},
	                  equals(K4, 2),
	                  between(K100, 0, 39)});
	Filter either = node(GBM_OP_OR, {all({equals(K10, 6), between(K25, 2, 3)}),
	                                 all({equals(K5, 2), between(K1K, 849, 949)})});
	Query q3a{all({between(KSEQ, nrows / 5 * 2 - 1, nrows / 2 - 1), equals(K25, 2)}),
	          {},
	          {{K1K, GBM_MEASURE_SUM}}};

	/* A backend leaves out the segments whose minimum and maximum rule them out. */
	q3a.first_block = block_at((nrows / 5 * 2 - 1) / SEGMENT_ROWS);
	q3a.end_block = block_at(nrows / 2 / SEGMENT_ROWS + 1) + 1;
	return {
		{"range over 14 slices", 14, {between(K10K, 1999, 2999)}},
		{"range over 41 slices", 41, {between(TIME, 1234567891, 1234567891234)}},
		{"OR of 4 bitmaps", 4, {between(K10, 1, 4)}},
		{"sum of 19 slices", 19, {{}, {}, {{K500K, GBM_MEASURE_SUM}}}},
		{"min and max of 19 slices", 19, {{}, {}, {{K500K, GBM_MEASURE_MIN | GBM_MEASURE_MAX}}}},
		{"10 groups", 4, {{}, {K10}}},
		{"Q1-K100K", 0, {equals(K100K, 1)}},
		{"Q1-K100", 7, {equals(K100, 1)}},
		{"Q1-K2", 1, {k2}},
		{"Q2A-K1K", 0, {all({k2, equals(K1K, 2)})}},
		{"Q2A-K10", 2, {all({k2, equals(K10, 2)})}},
		{"Q2B-K25", 6, {all({k2, node(GBM_OP_NOT, {equals(K25, 2)})})}},
		{"Q3A-K25", 0, q3a},
		{"Q4A-count", 0, {all({equals(K2, 0), between(K100, 80, 99), between(K10K, 1999, 2999)})}},
		{"Q4B-count", 0, {q4b}},
		{"Q4B-rows", 0, {q4b, {KSEQ, K500K}, {}, 0, 1 << 20}},
		{"OR-count", 0, {either}},
		{"Q5-K10-K25", 9, {{}, {K10, K25}}},
		{"Q1-K100K, equality", 0, {equals(SPARSE_K100K, 1)}},
		{"Q2A-K1K, equality", 0, {all({k2, equals(SPARSE_K1K, 2)})}},
		{"Q4A-count, equality",
	     0,
	     {all({equals(K2, 0), between(SPARSE_K100, 80, 99), between(SPARSE_K10K, 1999, 2999)})}},
		{"two tags", 0, {all({equals(TAGS, 1), equals(TAGS, 2)})}},
		{"any of 100 tags", 0, {between(TAGS, 100, 199)}},
		{"100,000 values of 19 slices", 19, {comb(K500K, 100000, 5)}},
		{"block set", 0, {all({k2, {GBM_OP_BLOCKS}})}},
		{"two indexes, by a mask", 0, {all({equals(K10, 2), node(GBM_OP_MASK, {k2})})}},
		{"365 edges over 41 slices", 41, {{}, {TIME}, {}, 365}},
		{"the same, a tenth of the rows", 41, {equals(K10, 2), {TIME}, {}, 365}},
		{"100 groups with a sum", 17, {{}, {K100}, {{K1K, GBM_MEASURE_SUM}}}},
		{"100,000 groups", 17, {{}, {K100K}}},
		{"a million rows", 0, {equals(K100, 1), {}, {}, 0, GBM_MAX_RESULT_ROWS}}};
}

void
time_query(Card &card, Stopwatch &watch, double bytes_per_ms, const Table &table, const Case &test,
           const Answer &expected)
{
	gbm::Evaluator &evaluator = static_cast<gbm::Engine *>(card.engine)->evaluator;
	Request request(table, test.query);
	Answer answer(request.request.header);
	Host host(table.blobs.data(), table.resident.data());
	auto kernels = [&]
	{
		gbm::Batch batch = evaluator.prepare(&host, request.request);

		return watch.time_ms([&] { evaluator.launch(batch); });
	};

	double kernel_ms = median(kernels);
	double call_ms = median([&] { return host_ms([&] { request.run_on(card.engine, answer); }); });

	printf("%-32s %10llu %9.3f %10.3f", test.name,
	       static_cast<unsigned long long>(answer.matches()), call_ms, kernel_ms);
	if (test.nbitmaps > 0)
		printf(" %9.0f%%", 100.0 * test.nbitmaps * table.nrows / 8 / kernel_ms / bytes_per_ms);
	printf("\n");
	require(answer == expected, "the CPU engine gives another answer");
}

/* Queries a second from several engines at once. */
void
time_engines(const Card &card, const Table &table, const Case &test, uint32_t nengines)
{
	constexpr int calls = 2000;
	Request request(table, test.query);
	std::vector<double> times(nengines);
	std::atomic<uint32_t> ready{0};

	card.in_parallel(nengines,
	                 [&](GbmEngine *engine, uint32_t i)
	                 {
						 Answer answer(request.request.header);

						 request.run_on(engine, answer);
						 for (ready++; ready < nengines;)
							 std::this_thread::yield();
						 times[i] = host_ms(
							 [&]
							 {
								 for (int c = 0; c < calls; c++)
									 request.run_on(engine, answer);
							 });
					 });
	printf("%s from %u engines: %.0f a second\n", test.name, nengines,
	       1000.0 * nengines * calls / *std::max_element(times.begin(), times.end()));
}

/* A query's times while another engine keeps loading and evicting a segment. */
void
time_beside_loads(const Card &card, const Table &table, const Case &test)
{
	Request request(table, test.query);
	Answer answer(request.request.header);
	GbmEngine *loader = card.open_engine();
	std::vector<double> times;
	std::atomic<bool> done{false};
	std::thread churn(
		[&]
		{
			for (int round = 0; round < 10; round++)
			{
				std::vector<void *> loaded(table.row_map_blob(1));
				uint64_t nbytes = 0;

				for (size_t b = 0; b < loaded.size(); b++)
					require(card.device->load(card.device, loader, &table.blobs[b].info,
				                              table.blobs[b].bytes.data(), &loaded[b],
				                              &nbytes) == GBM_OK,
				            loader->message);
				for (void *blob : loaded)
					card.device->unload(card.device, blob);
				card.device->trim_engine(card.device, loader, 0);
			}
			done = true;
		});

	do
		times.push_back(host_ms([&] { request.run_on(card.engine, answer); }));
	while (!done);
	churn.join();
	card.device->close_engine(card.device, loader);
	std::sort(times.begin(), times.end());
	printf("%s beside loads and evictions: median %.3f ms, 99th percentile %.3f, longest %.3f\n",
	       test.name, times[times.size() / 2], times[times.size() * 99 / 100], times.back());
}

void
run(uint64_t nrows)
{
	Card card;
	gbm::Stream &stream = static_cast<gbm::Engine *>(card.engine)->stream;
	Stopwatch watch(stream);
	double bytes_per_ms = watch.bytes_per_ms();

	printf("%s, %.2f TB/s\n", card.device->name, bytes_per_ms / 1e9);

	Table table(card, column_specs(nrows), nrows, SEGMENT_ROWS);
	std::vector<Case> tests = cases(nrows);
	std::vector<std::unique_ptr<Answer>> expected(tests.size());

	card.in_parallel(uint32_t(tests.size()),
	                 [&](GbmEngine *, uint32_t i)
	                 {
						 Request request(table, tests[i].query);
						 GbmEngine cpu = card.cpu;

						 expected[i] = std::make_unique<Answer>(request.request.header);
						 request.run_on(&cpu, *expected[i]);
					 });
	printf("\n%-32s %10s %9s %10s %10s\n", "query", "matches", "call, ms", "kernel, ms",
	       "bandwidth");
	for (size_t i = 0; i < tests.size(); i++)
		time_query(card, watch, bytes_per_ms, table, tests[i], *expected[i]);

	const Case &q4a =
		*std::find_if(tests.begin(), tests.end(),
	                  [](const Case &test) { return strcmp(test.name, "Q4A-count") == 0; });

	printf("\n");
	time_engines(card, table, q4a, 8);
	time_beside_loads(card, table, q4a);
}

} // namespace

int
main(int argc, char **argv)
{
	char message[GBM_MESSAGE_BYTES];
	uint64_t nrows = argc > 1 ? strtoull(argv[1], nullptr, 10) : 100000000;

	setvbuf(stdout, nullptr, _IOLBF, 0);
	require(nrows >= 10 && nrows <= 400000000, "usage: bench_queries [rows, from 10 to 400000000]");
	require(gbm::contain(message, [=] { run(nrows); }) == GBM_OK, message);
	return 0;
}
