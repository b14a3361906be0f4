/*
 * evaluate.cu
 *	  The course of a request: one copy to the GPU, a few launches, and the result's way back.
 */
#include "query/evaluate.cuh"

#include <cstring>
#include <type_traits>

#include "base/scan.cuh"
#include "query/tally.cuh"

namespace gbm
{

/* Up to this many zeros travel with the plan, which is quicker than a memset of their own. */
constexpr size_t MAX_SENT_ZERO_BYTES = 32 << 10;

/* A plan larger than this gives its host memory back. */
constexpr size_t MAX_KEPT_PLAN_BYTES = 16 << 20;

template <typename T>
static size_t
add_array(Layout &layout, const std::vector<T> &array)
{
	return layout.add<T>(array.size());
}

void
Evaluator::release_memory()
{
	workspace = {};
	rows = {};
	plan = {};
}

/* Memory only grows, and by a margin, so that a steady load allocates nothing. */
void
Evaluator::reserve(Array<char> &memory, size_t nbytes)
{
	if (nbytes <= memory.size())
		return;
	memory = {};
	memory = Array<char>(pool, stream.get(), nbytes + nbytes / 8);
}

/* Copies the plan into the workspace, points the batch at it, and zeroes what follows. */
void
Evaluator::send(Batch &batch, size_t plan_bytes, size_t zeroed_end)
{
	size_t sent_bytes = zeroed_end - plan_bytes <= MAX_SENT_ZERO_BYTES ? zeroed_end : plan_bytes;
	bool is_staged = sent_bytes <= Stream::STAGING_BYTES;
	Layout layout;

	plan.for_each_array(batch,
	                    [&](const auto &array, auto &pointer)
	                    {
							size_t offset = add_array(layout, array);
							size_t nbytes = array.size() * sizeof(array[0]);

							pointer =
								at<std::remove_reference_t<decltype(*pointer)>>(workspace, offset);
							if (!is_staged)
								stream.upload(workspace.data() + offset, array.data(), nbytes);
							else if (nbytes > 0)
								memcpy(stream.staging() + offset, array.data(), nbytes);
						});
	if (is_staged)
	{
		memset(stream.staging() + plan_bytes, 0, sent_bytes - plan_bytes);
		stream.upload(workspace.data(), stream.staging(), sent_bytes);
	}
	else
		sent_bytes = plan_bytes;
	stream.zero(workspace.data() + sent_bytes, zeroed_end - sent_bytes);
}

Batch
Evaluator::prepare(GbmHost *host, const GbmRequest &request)
{
	Batch batch = {};
	Layout layout;

	make_plan({request, host->resident}, plan);
	batch.nunions = uint32_t(plan.unions.size());
	batch.nunion_warps = plan.nunion_warps;
	batch.nentries = uint32_t(plan.entries.size());
	batch.nsearches = uint32_t(plan.searches.size());
	batch.nsearch_blocks = plan.nsearch_blocks;
	batch.first_map_tile = plan.first_map_tile;
	batch.first_kept_tile = plan.first_kept_tile;
	batch.first_output_tile = plan.first_output_tile;
	batch.ntiles = uint32_t(plan.tile_tasks.size());

	uint32_t ntiles = batch.output_tiles();

	if (plan.ncells == 0)
		return batch;
	scan_scratch_bytes = plan.use_of(Sink::ROWS).is_used ? exclusive_sum_scratch_bytes(ntiles) : 0;
	plan.for_each_array(batch, [&](const auto &array, auto &) { add_array(layout, array); });

	size_t counts = layout.add<uint64_t>(plan.ncells);
	size_t summaries = layout.add<GbmSummary>(plan.nsummaries);
	size_t canvas = layout.add<uint32_t>(plan.canvas_words);
	size_t tile_counts = layout.add<uint32_t>(ntiles);
	size_t map_codes = layout.add<uint64_t>(plan.nmap_codes);
	size_t starts = layout.add<uint32_t>(ntiles);
	size_t scratch = layout.add<char>(scan_scratch_bytes);
	size_t matches = layout.add<Quad>(plan.stores_matches ? size_t(ntiles) * TILE_QUADS : 0);

	reserve(workspace, layout.size());
	batch.counts = at<uint64_t>(workspace, counts);
	batch.summaries = at<GbmSummary>(workspace, summaries);
	batch.canvas = at<uint32_t>(workspace, canvas);
	batch.map_codes = at<uint64_t>(workspace, map_codes);
	batch.tile_counts = at<uint32_t>(workspace, tile_counts);
	batch.matches = at<Quad>(workspace, matches);
	tile_starts = at<uint32_t>(workspace, starts);
	scan_scratch = at<char>(workspace, scratch);
	send(batch, counts, tile_counts);
	return batch;
}

/* Each launch may read what those before it left on the canvas.  One without work is skipped. */
void
Evaluator::launch_inputs(const Batch &batch) const
{
	unite(stream, batch);
	enter_sent(stream, batch);
	search_strings(stream, batch);
	filter(stream, batch, 0, batch.first_map_tile, plan.tests_by_value);
	filter(stream, batch, batch.first_map_tile, batch.first_kept_tile, plan.tests_by_value);
	enter_matches(stream, batch);
}

void
Evaluator::launch_filters(const Batch &batch) const
{
	filter(stream, batch, batch.first_kept_tile, batch.first_output_tile, plan.tests_by_value);
	filter(stream, batch, batch.first_output_tile, batch.ntiles, plan.tests_by_value);
}

void
Evaluator::launch_outputs(const Batch &batch) const
{
	auto fill_cells = [&](Sink sink, auto kernel)
	{
		if (plan.use_of(sink).is_used)
			kernel(stream, batch, plan.use_of(sink).shared_bytes);
	};

	if (plan.whole_quads.is_used)
		count_whole_quads(stream, batch, plan.whole_quads.shared_bytes);
	fill_cells(Sink::POPCOUNT, popcount_cells);
	fill_cells(Sink::HISTOGRAM, histogram_cells);
	fill_cells(Sink::CELLS, gather_cells);
	fill_cells(Sink::COMPUTED_CELLS, compute_cells);
	if (plan.use_of(Sink::ROWS).is_used)
		exclusive_sum(stream, batch.tile_counts, tile_starts, batch.output_tiles(), scan_scratch,
		              scan_scratch_bytes);
}

void
Evaluator::launch(const Batch &batch) const
{
	launch_inputs(batch);
	launch_filters(batch);
	launch_outputs(batch);
}

static void
add_counts(uint64_t *totals, const uint64_t *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		totals[i] += parts[i];
}

static void
add_summaries(GbmSummary *totals, const GbmSummary *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_summary(totals[i], parts[i]);
}

void
Evaluator::collect_cells(GbmHost *host, const Batch &batch, GbmResult &result) const
{
	uint64_t *counts = result.counts + plan.first_cell;
	GbmSummary *summaries = result.summaries + plan.first_summary;
	size_t nsummaries = plan.nsummaries;
	size_t gap = reinterpret_cast<char *>(batch.summaries) - reinterpret_cast<char *>(batch.counts);
	size_t nbytes = gap + nsummaries * sizeof(GbmSummary);

	if (nbytes <= Stream::STAGING_BYTES)
	{
		stream.download(stream.staging(), batch.counts, nbytes);
		stream.wait();
		add_counts(counts, reinterpret_cast<uint64_t *>(stream.staging()), plan.ncells);
		add_summaries(summaries, reinterpret_cast<GbmSummary *>(stream.staging() + gap),
		              nsummaries);
		return;
	}
	stream.drain(batch.counts, plan.ncells,
	             [&](const uint64_t *parts, size_t first, size_t count)
	             { add_counts(counts + first, parts, count); });
	stream.drain(batch.summaries, nsummaries,
	             [&](const GbmSummary *parts, size_t first, size_t count)
	             {
					 proceed(host);
					 add_summaries(summaries + first, parts, count);
				 });
}

/* The count comes first, so that an overflow decodes nothing and only real rows are copied. */
void
Evaluator::collect_rows(GbmHost *host, const Batch &batch, const GbmRequestHeader &header,
                        GbmResult &result)
{
	uint64_t nrows = stream.read(batch.counts);

	if (result.nrows + nrows > header.capacity)
		result.overflowed = true;
	if (result.overflowed || nrows == 0)
		return;

	size_t ncodes = nrows * header.row_codes;
	GbmTid *tids = result.tids + result.nrows;
	uint64_t *codes = result.codes + size_t(result.nrows) * header.row_codes;

	/* The codes follow the TIDs, so that one copy brings both. */
	reserve(rows, (nrows + ncodes) * sizeof(uint64_t));
	gather_rows(stream, batch, tile_starts, at<GbmTid>(rows, 0), at<uint64_t>(rows, 0) + nrows);
	stream.drain(at<uint64_t>(rows, 0), nrows + ncodes,
	             [&](const uint64_t *numbers, size_t first, size_t count)
	             {
					 size_t ntids = first < nrows ? std::min<size_t>(count, nrows - first) : 0;

					 proceed(host);
					 if (ntids > 0)
						 std::copy_n(numbers, ntids, tids + first);
					 if (count > ntids)
						 std::copy_n(numbers + ntids, count - ntids,
			                         codes + (first + ntids - nrows));
				 });
	result.nrows += uint32_t(nrows);
}

void
Evaluator::evaluate(GbmHost *host, const GbmRequest &request, GbmResult &result)
{
	Batch batch = prepare(host, request);

	if (plan.ncells == 0)
		return;
	launch(batch);
	if (request.header.output == GBM_OUTPUT_ROWS)
		collect_rows(host, batch, request.header, result);
	else if (request.header.output == GBM_OUTPUT_GROUPS)
		make_tally(stream, host, request, plan, batch, result);
	else
		collect_cells(host, batch, result);
	if (size_t(reinterpret_cast<char *>(batch.counts) - workspace.data()) > MAX_KEPT_PLAN_BYTES)
		plan = {};
}

} // namespace gbm
