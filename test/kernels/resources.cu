/*
 * resources.cu
 *	  Failed allocations, the steady state, and engines side by side.
 *
 * The linker sends the engine's allocations through this file, which counts them and can fail one.
 */
#include <set>

#include "query.cuh"

static std::atomic<int64_t> allocations{0};
static std::atomic<int64_t> live_allocations{0};
static std::atomic<int64_t> failing_allocation{-1};

extern "C" cudaError_t __real_cudaMallocFromPoolAsync(void **, size_t, cudaMemPool_t, cudaStream_t);
extern "C" cudaError_t __real_cudaFreeAsync(void *, cudaStream_t);

extern "C" cudaError_t
__wrap_cudaMallocFromPoolAsync(void **memory, size_t nbytes, cudaMemPool_t pool,
                               cudaStream_t stream)
{
	if (allocations++ == failing_allocation)
		return cudaErrorMemoryAllocation;

	cudaError_t error = __real_cudaMallocFromPoolAsync(memory, nbytes, pool, stream);

	live_allocations += error == cudaSuccess ? 1 : 0;
	return error;
}

extern "C" cudaError_t
__wrap_cudaFreeAsync(void *memory, cudaStream_t stream)
{
	live_allocations--;
	return __real_cudaFreeAsync(memory, stream);
}

namespace
{

constexpr uint32_t NROWS = 150000;

/* Fails the call's first allocation, then its second, and so on until the call gets through. */
void
fail_each_allocation(Report &report, Card &card, const char *name,
                     const std::function<GbmStatus()> &call, const std::function<bool()> &is_right)
{
	GbmStatus status = GBM_CARD_FULL;
	int64_t nfailures = -1;
	bool leaked = false;

	card.device->trim_engine(card.device, card.engine, 0);
	for (int64_t live = live_allocations; status == GBM_CARD_FULL && nfailures < 1000;)
	{
		failing_allocation = allocations + ++nfailures;
		status = call();
		leaked = card.device->trim_engine(card.device, card.engine, 0) != 0 || leaked ||
		         live_allocations != live;
	}
	failing_allocation = -1;
	report.ok(status == GBM_OK && nfailures > 0 && !leaked && is_right(),
	          std::string(name) + " recovers from each of " + std::to_string(nfailures) +
	              " failed allocations");
}

void
test_building_failures(Report &report, Card &card, const Table &table)
{
	GbmDevice *device = card.device;
	GbmEngine *engine = card.engine;
	Host host;

	for (uint32_t c = 0; c < table.columns.size(); c++)
	{
		Entries entries(table.columns[c], 0, table.rows_in(0));

		fail_each_allocation(
			report, card, "encode",
			[&] { return engine->encode(engine, &(host = Host()), &entries.codes); },
			[&] { return host.written == table.blobs[table.column_blob(0, c)].bytes; });
	}
	for (uint32_t b = 0; b <= table.column_blob(0, 1); b++)
	{
		uint64_t nbytes = 0;
		auto load = [&]
		{
			void *resident = nullptr;
			GbmStatus status = device->load(device, engine, &table.blobs[b].info,
			                                table.blobs[b].bytes.data(), &resident, &nbytes);

			if (status == GBM_OK)
				device->unload(device, resident);
			return status;
		};

		fail_each_allocation(report, card, "load", load, [&] { return nbytes > 0; });
	}

	const char text[] = "gpubitmap-2gpubitmap-1gpubitmap-2";
	uint32_t starts[] = {0, 11, 22, 33};
	std::vector<uint32_t> ranks(3);
	uint32_t firsts[3];
	GbmValues values{3, nullptr, reinterpret_cast<const uint8_t *>(text), starts};
	GbmRanking ranking{0, ranks.data(), firsts};

	fail_each_allocation(
		report, card, "rank", [&] { return engine->rank(engine, &host, &values, &ranking); },
		[&] {
			return ranks == std::vector<uint32_t>{1, 0, 1};
		});
}

void
test_query(Report &report, Card &card, const Table &table, const Query &query)
{
	Request request(table, query);
	Answer expected(request.request.header);
	Answer answer(request.request.header);

	request.run_on(&card.cpu, expected);
	fail_each_allocation(
		report, card, "evaluate", [&] { return request.try_on(card.engine, answer); },
		[&] { return answer == expected; });

	request.run_on(card.engine, answer);

	int64_t before = allocations;

	request.run_on(card.engine, answer);
	report.ok(allocations == before && answer == expected, "a repeated request allocates nothing");

	/* Meanwhile other engines of the device encode, load and unload. */
	std::atomic<uint32_t> nwrong{0};

	card.in_parallel(
		is_short_run() ? 4 : 8,
		[&](GbmEngine *engine, uint32_t i)
		{
			Answer own(request.request.header);

			for (int round = 0; round < (i == 0 ? 2 : is_short_run() ? 3 : 50); round++)
				if (i == 0)
					Table(card, table.columns, NROWS, NROWS);
				else if (request.try_on(engine, own) != GBM_OK || !(own == expected))
					nwrong++;
		});
	report.ok(nwrong == 0, "engines side by side give the same answer");
}

/* The groups come in any order. */
std::set<std::vector<uint64_t>>
groups_of(const Answer &answer)
{
	std::set<std::vector<uint64_t>> groups;

	for (const uint64_t *row = answer.result.codes; groups.size() < answer.result.nrows;
	     row += answer.row_codes)
		require(groups.emplace(row, row + answer.row_codes).second, "a group came back twice");
	return groups;
}

/* The groups have lanes of their own, so both engines return the same ones. */
void
test_tally(Report &report, Card &card, const Table &table)
{
	Query query{between(1, 10, 5000), {0}, {{1, GBM_MEASURE_MAX}}, 0, 500};

	query.nbest = 5;

	Request request(table, query);
	Answer expected(request.request.header);
	Answer answer(request.request.header);

	request.run_on(&card.cpu, expected);
	fail_each_allocation(
		report, card, "a tally", [&] { return request.try_on(card.engine, answer); },
		[&] {
			return expected.result.nrows >= query.nbest && groups_of(answer) == groups_of(expected);
		});
}

/* No card has room for a mask of 2^32 blocks.  The sanitizer counts the refusal as an error. */
void
test_real_shortage(Report &report, Card &card, const Table &table)
{
	Request request(table, {node(GBM_OP_MASK, {equals(0, 1)})});
	std::vector<GbmTask> tasks(request.request.tasks,
	                           request.request.tasks + request.request.header.ntasks);
	GbmRequest huge = request.request;
	Host host(table.blobs.data(), table.resident.data());
	Answer expected(huge.header);
	Answer answer(huge.header);

	tasks[0].last_block = UINT32_MAX - 1;
	tasks[0].max_offset = GBM_MAX_OFFSET;
	huge.tasks = tasks.data();
	report.ok(card.engine->evaluate(card.engine, &host, &huge, &answer.result) == GBM_CARD_FULL,
	          "a request larger than the card is refused");
	request.run_on(&card.cpu, expected);
	request.run_on(card.engine, answer);
	report.ok(answer == expected, "the engine works after that");
}

} // namespace

int
main()
{
	Report report;

	{
		Card card;
		Table table(card,
		            {uniform(GBM_ENCODING_EQUALITY, 500), uniform(GBM_ENCODING_SLICED, 9000, 10),
		             uniform(GBM_ENCODING_ELEMENTS, 800)},
		            NROWS, NROWS / 2);
		GbmDevice *absent = nullptr;
		char message[GBM_MESSAGE_BYTES];
		const char *hint = nullptr;

		test_building_failures(report, card, table);
		test_query(report, card, table, {between(1, 10, 5000), {0}, {{1, GBM_MEASURE_SUM}}});
		test_query(report, card, table,
		           {node(GBM_OP_MASK, {between(2, 0, 99)}), {1}, {}, 0, NROWS});
		test_tally(report, card, table);
		if (!is_short_run())
		{
			test_real_shortage(report, card, table);
			report.ok(gbm_cuda_device_open(9999, &absent, message, &hint) == GBM_FAILED &&
			              strstr(message, "no GPU 9999") && strstr(hint, "gpubitmap.gpus"),
			          "a card that is not there is reported");
		}
	}
	report.ok(live_allocations == 0, "closing the device leaves nothing allocated");
	return report.finish();
}
