/*
 * tally.cu
 *	  The course of a tally: size its tables by the matches, fill them, and choose the groups.
 */
#include "query/tally.cuh"

#include "base/sort.cuh"
#include "engine/tally_choice.h"

namespace gbm
{
namespace
{

/* Between launches of so many tiles, a cancel is heeded. */
constexpr uint32_t LAUNCH_TILES = 4096;

__global__ void
__launch_bounds__(BLOCK_THREADS) scan_lanes(GbmTallyTables tables, uint64_t *of_lanes)
{
	uint32_t nlanes = tables.layout->nlanes;
	uint64_t best = 0;

	if (grid_thread() >= nlanes)
		return;
	for (uint64_t group = grid_thread(); group < tables.layout->ngroups; group += nlanes)
		best = gbm_tally_best_of_lane(&tables, best, group);
	of_lanes[grid_thread()] = best;
}

__global__ void
__launch_bounds__(BLOCK_THREADS) offer_groups(GbmTallyTables tables, const uint64_t *cut,
                                              uint32_t capacity, uint64_t *nulls, uint64_t *rows)
{
	uint64_t least = cut != nullptr ? *cut : 0;

	for (uint64_t group = grid_thread(); group < tables.layout->ngroups;
	     group += gridDim.x * BLOCK_THREADS)
		gbm_tally_offer(&tables, group, least, capacity, nulls, rows);
}

/* The matches of the tasks that have each argument. */
std::vector<uint64_t>
count_matches(const Stream &stream, const GbmRequest &request, const Plan &plan, const Batch &batch)
{
	std::vector<uint64_t> nrows(GBM_MAX_TALLY_KEYS);
	uint32_t nkeys = request.header.tally.nkeys;

	stream.drain(batch.tile_counts, batch.output_tiles(),
	             [&](const uint32_t *counts, size_t first, size_t count)
	             {
					 for (size_t i = 0; i < count; i++)
					 {
						 const Task &task =
							 plan.tasks[plan.tile_tasks[batch.first_output_tile + first + i]];
						 uint32_t last = task.first_axis + nkeys;

						 nrows[task.naxes > nkeys ? request.axes[plan.axes[last].origin].key : 0] +=
							 counts[i];
					 }
				 });
	return nrows;
}

/* What the kernels read besides the batch, as one piece of memory. */
class Description
{
public:
	Description(Stream &stream, const Source &source, const Plan &plan,
	            const GbmTallyLayout &layout, const std::vector<uint64_t> &memos);

	Tally tally = {};
	const GbmSeedValue *seeds = nullptr;

private:
	template <typename T>
	const T *put(const T *items, size_t count, size_t padding_bytes = 0)
	{
		size_t offset = places.add<char>(count * sizeof(T) + padding_bytes);

		if (count > 0)
			memcpy(bytes.data() + offset, items, count * sizeof(T));
		return at<T>(memory, offset);
	}

	Strings put_seed_strings(const GbmRequest &request);

	Layout places;
	std::vector<char> bytes;
	Array<char> memory;
};

Strings
Description::put_seed_strings(const GbmRequest &request)
{
	uint32_t count = request.header.tally.nseed_strings;
	uint32_t offset = (count + 1) * sizeof(uint32_t);

	if (count == 0)
		return {};

	uint32_t nbytes = request.header.nseed_strings - offset;

	return {put(reinterpret_cast<const uint32_t *>(request.seed_strings), count + 1),
	        put(request.seed_strings + offset, nbytes, STRING_PADDING), count, nbytes};
}

Description::Description(Stream &stream, const Source &source, const Plan &plan,
                         const GbmTallyLayout &layout, const std::vector<uint64_t> &memos)
{
	constexpr size_t NARRAYS = 8;
	const GbmRequest &request = source.request;
	const GbmRequestHeader &header = request.header;
	std::vector<TallyAxis> axes(header.naxes);
	std::vector<Strings> dictionaries(header.nblobs + 1);

	for (const Task &task : plan.tasks)
		for (uint32_t a = 0; a < task.naxes && task.sink >= Sink::TALLY; a++)
		{
			uint32_t origin = plan.axes[task.first_axis + a].origin;
			const GbmAxis &axis = request.axes[origin];
			const GbmColumn &column = request.columns[axis.column];

			axes[origin] = {nullptr, axis.base, memos[origin], axis.key};
			if (gbm_column_has_strings(&request, &column))
			{
				axes[origin].base = GBM_STRING_PLACE(column.keys, 0);
				dictionaries[column.keys] = source.blob(column.keys).strings;
			}
			else if (column.keys != GBM_NONE)
				axes[origin].keys = at<uint64_t>(source.blob(column.keys).memory, 0);
		}
	bytes.resize(NARRAYS * Layout::ALIGNMENT + sizeof(layout) + header.nscores * sizeof(GbmScore) +
	             header.naddends * sizeof(GbmAddend) + axes.size() * sizeof(TallyAxis) +
	             header.nseeds * sizeof(GbmSeedValue) + header.nseed_strings + STRING_PADDING +
	             dictionaries.size() * sizeof(Strings));
	memory = stream.allocate<char>(bytes.size());
	dictionaries.back() = put_seed_strings(request);
	seeds = put(request.seeds, header.nseeds);
	tally = {{nullptr, put(&layout, 1), put(request.scores, header.nscores),
	          put(request.addends, header.naddends)},
	         put(axes.data(), axes.size()),
	         put(dictionaries.data(), dictionaries.size()),
	         plan.first_cell,
	         plan.first_summary};
	stream.upload(memory.data(), bytes.data(), bytes.size());
}

void
fill_tables(const Stream &stream, GbmHost *host, const Plan &plan, Batch batch, const Tally &tally)
{
	uint32_t ntiles = batch.ntiles;

	for (;;)
	{
		batch.ntiles = std::min(ntiles, batch.first_output_tile + LAUNCH_TILES);
		for (Sink sink : {Sink::TALLY, Sink::COMPUTED_TALLY})
			if (plan.use_of(sink).is_used)
				tally_matches(stream, batch, tally, sink);
		if (batch.ntiles == ntiles)
			return;
		stream.wait();
		proceed(host);
		batch.first_output_tile += LAUNCH_TILES;
		batch.tile_counts += LAUNCH_TILES;
		batch.matches += size_t(LAUNCH_TILES) * TILE_QUADS;
	}
}

/* In ascending order. */
Array<uint64_t>
rank_lanes(Stream &stream, const GbmTallyTables &tables, uint32_t nlanes)
{
	Array<uint64_t> of_lanes = stream.allocate<uint64_t>(nlanes);
	Array<uint32_t> lanes = sequence(stream, nlanes);

	stream.launch(scan_lanes, nlanes, tables, of_lanes.data());
	sort_pairs(stream, of_lanes, lanes, 64);
	return of_lanes;
}

void
choose_groups(Stream &stream, GbmHost *host, const GbmRequestHeader &header,
              const GbmTallyLayout &layout, const GbmTallyTables &tables, GbmResult &result)
{
	constexpr uint32_t MAX_THREADS = 1 << 22;

	struct Outcome
	{
		uint64_t words[GBM_TALLY_FIRST_TABLE];
	};

	uint32_t capacity = std::min(header.capacity, layout.ngroups);
	Array<uint64_t> nulls = stream.allocate<uint64_t>(capacity);
	Array<uint64_t> rows = stream.allocate<uint64_t>(size_t(capacity) * header.row_codes);
	Array<uint64_t> ranks;

	if (layout.nlanes > 0)
		ranks = rank_lanes(stream, tables, layout.nlanes);
	stream.launch(offer_groups, std::min(layout.ngroups, MAX_THREADS), tables,
	              layout.nlanes > 0 ? ranks.data() + layout.nlanes - header.tally.nbest : nullptr,
	              capacity, nulls.data(), rows.data());

	Outcome outcome = stream.read(reinterpret_cast<const Outcome *>(tables.words));
	uint64_t nrows = outcome.words[GBM_TALLY_NROWS];
	auto fetch = [&](const Array<uint64_t> &from, size_t count, uint64_t *to)
	{
		stream.drain(from.data(), count,
		             [&](const uint64_t *words, size_t first, size_t nwords)
		             {
						 proceed(host);
						 std::copy_n(words, nwords, to + first);
					 });
	};

	result.overflowed = outcome.words[GBM_TALLY_OVERFLOWED] != 0 || nrows > capacity;
	if (result.overflowed)
		return;
	fetch(nulls, nrows, result.nulls);
	fetch(rows, nrows * header.row_codes, result.codes);
	result.nrows = uint32_t(nrows);
}

} // namespace

void
make_tally(Stream &stream, GbmHost *host, const GbmRequest &request, const Plan &plan,
           const Batch &batch, GbmResult &result)
{
	const GbmRequestHeader &header = request.header;
	std::vector<uint64_t> nrows = count_matches(stream, request, plan, batch);
	std::vector<uint64_t> memos(header.naxes + 1);
	GbmTallyLayout layout;

	if (!gbm_tally_lay_out(&request, nrows.data(), host->tally_bytes, &layout))
	{
		result.overflowed = true;
		return;
	}
	gbm_tally_add_memos(&request, host->tally_bytes, &layout, memos.data());

	Array<uint64_t> words = stream.allocate<uint64_t>(layout.nwords);

	stream.zero(words.data(), layout.nwords * sizeof(uint64_t));

	Description description(stream, {request, host->resident}, plan, layout, memos);
	Tally &tally = description.tally;

	tally.tables.words = words.data();
	plant_seeds(stream, tally, description.seeds, header.nseeds / (header.tally.nkeys + 1),
	            header.nblobs);
	fill_tables(stream, host, plan, batch, tally);
	choose_groups(stream, host, header, layout, tally.tables, result);
}

} // namespace gbm
