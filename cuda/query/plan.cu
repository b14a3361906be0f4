/*
 * plan.cu
 *	  Cuts a request's tasks into tiles, sizes its masks, and chooses the kernel for each output.
 */
#include "query/plan.cuh"

namespace gbm
{
namespace
{

/* A task's share of its window. */
struct Reach
{
	uint32_t begin; /* positions */
	uint32_t end;
	uint32_t first_block; /* heap blocks, inclusive */
	uint32_t last_block;
};

Reach
reach_of(const Source &source, const GbmTask &task)
{
	const GbmHeapWindow &window = source.request.windows[task.window];

	if (task.first_block >= window.first_block && task.last_block < window.end_block)
		return {0, task.nrows, task.first_block, task.last_block};
	if (task.last_block < window.first_block || task.first_block >= window.end_block)
		return {};

	const std::vector<GbmRowMapBlock> &blocks = source.blob(task.row_map).blocks;
	auto is_before = [](const GbmRowMapBlock &entry, uint32_t block)
	{ return entry.block < block; };
	auto first = std::lower_bound(blocks.begin(), blocks.end(), window.first_block, is_before);
	auto end = std::lower_bound(first, blocks.end(), window.end_block, is_before);

	if (first == end)
		return {};
	return {first->first_position, end == blocks.end() ? task.nrows : end->first_position,
	        first->block, end[-1].block};
}

void
widen_mask(Mask &mask, const Reach &reach, uint32_t max_offset)
{
	uint32_t first = reach.first_block;
	uint32_t last = reach.last_block;

	if (mask.nblocks > 0)
	{
		first = std::min(first, mask.first_block);
		last = std::max(last, mask.first_block + mask.nblocks - 1);
	}
	mask.first_block = first;
	mask.nblocks = last - first + 1;
	mask.block_words = std::max(mask.block_words, max_offset / WORD_ROWS + 1);
}

void
add_axes(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	const GbmRequest &request = source.request;

	task.first_axis = uint32_t(plan.axes.size());
	task.naxes = given.naxes;
	for (uint32_t a = 0; a < given.naxes; a++)
	{
		const GbmAxis &axis = request.axes[given.first_axis + a];
		bool has_edges = axis.first_edge != GBM_NONE;
		uint64_t first_edge =
			has_edges ? uint64_t(request.header.nblock_words) + axis.first_edge : 0;

		plan.axes.push_back(
			{source.bitmaps_of(axis.column).slices, first_edge, axis.nbuckets, has_edges});
	}
}

/* Returns whether some sum goes through a dictionary. */
bool
add_measures(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	const GbmRequest &request = source.request;
	bool needs_keys = false;

	task.first_measure = uint32_t(plan.measures.size());
	task.nmeasures = given.nmeasures;
	for (uint32_t m = 0; m < given.nmeasures; m++)
	{
		const GbmMeasure &measure = request.measures[given.first_measure + m];
		const GbmColumn &column = request.columns[measure.column];
		const uint64_t *keys = nullptr;

		if ((measure.flags & GBM_MEASURE_SUM) != 0 && column.keys != GBM_NONE)
			keys = at<uint64_t>(source.blob(column.keys).memory, 0);
		needs_keys = needs_keys || keys != nullptr;
		plan.measures.push_back(
			{source.blob(column.bitmaps).slices, keys, column.ncodes, measure.flags});
	}
	return needs_keys;
}

/* For the task whose axes were added last.  False if an axis has edges. */
bool
add_planes(Plan &plan, Task &task)
{
	task.first_plane = uint32_t(plan.planes.size());
	for (size_t a = plan.axes.size(); a-- > task.first_axis;)
	{
		const Slices &column = plan.axes[a].column;

		if (plan.axes[a].has_edges)
			return false;
		for (uint32_t s = 0; s < column.count; s++)
			plan.planes.push_back(column.bitmaps + size_t(s) * column.stride);
		if (column.nulls != nullptr)
			plan.planes.push_back(column.nulls);
	}
	task.nplanes = uint32_t(plan.planes.size()) - task.first_plane;
	return true;
}

/* Chooses the cheapest kernel that can fill the task's cells.  Returns its shared memory. */
size_t
plan_cells(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	bool needs_keys = add_measures(source, given, plan, task);
	bool by_planes = !needs_keys && add_planes(plan, task);

	task.first_cell = given.first_cell;
	task.first_summary = given.first_summary;
	task.ncells = 1;
	for (uint32_t a = 0; a < task.naxes; a++)
		task.ncells *= plan.axes[task.first_axis + a].nbuckets;

	if (task.naxes == 0 && task.nmeasures == 0)
	{
		task.sink = Sink::COUNT;
		return 0;
	}
	if (by_planes && task.nmeasures == 0 && task.nplanes > MAX_POPCOUNT_PLANES &&
	    task.nplanes <= MAX_HISTOGRAM_PLANES)
	{
		task.sink = Sink::HISTOGRAM;
		return sizeof(uint32_t) << task.nplanes;
	}

	size_t cell_bytes = task.ncells * (sizeof(uint32_t) + task.nmeasures * sizeof(GbmSummary));

	task.sink = by_planes && task.nplanes <= MAX_POPCOUNT_PLANES ? Sink::POPCOUNT : Sink::CELLS;
	task.cells_are_shared = cell_bytes <= MAX_SHARED_CELL_BYTES;
	return task.cells_are_shared ? cell_bytes : 0;
}

void
plan_output(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	size_t shared_bytes = 0;

	add_axes(source, given, plan, task);
	if (source.request.header.output == GBM_OUTPUT_CELLS)
		shared_bytes = plan_cells(source, given, plan, task);
	else
	{
		task.sink = Sink::ROWS;
		task.ncells = 1;
	}

	Plan::SinkUse &use = plan.sinks[uint32_t(task.sink)];

	use = {true, std::max(use.shared_bytes, shared_bytes)};
	plan.stores_matches = plan.stores_matches || task.sink != Sink::COUNT;
}

void
add_task(const Source &source, uint32_t number, Plan &plan)
{
	const GbmTask &given = source.request.tasks[number];
	Reach reach = reach_of(source, given);
	Task task = {};

	/* Even a task that is left out for want of rows has readers, which then find zeros. */
	if (given.sink == GBM_SINK_KEPT)
	{
		task.kept_word = plan.kept_words[number] = plan.canvas_words;
		plan.canvas_words += dense_stride(given.nrows) * QUAD_WORDS;
	}
	if (reach.begin == reach.end)
		return;
	task.begin = reach.begin;
	task.end = reach.end;
	if (given.row_map != GBM_NONE)
		task.row_map = source.blob(given.row_map).row_map;

	task.first_step = uint32_t(plan.steps.size());
	compile_program(source, given, plan);
	task.end_step = uint32_t(plan.steps.size());

	uint32_t ntiles = divide_up(reach.end - reach.begin / WARP_ROWS * WARP_ROWS, TILE_ROWS);

	task.first_tile = uint32_t(plan.tile_tasks.size());
	plan.tile_tasks.insert(plan.tile_tasks.end(), ntiles, uint32_t(plan.tasks.size()));

	if (given.sink == GBM_SINK_RESULT)
		plan_output(source, given, plan, task);
	else if (given.sink == GBM_SINK_KEPT)
		task.sink = Sink::KEPT;
	else
	{
		task.sink = Sink::MASK;
		task.mask = plan.first_masks[given.window] + given.mask;
		widen_mask(plan.masks[task.mask], reach, given.max_offset);
	}
	plan.tasks.push_back(task);
}

/* Adds the tasks that have one kind of sink.  Returns the number of their first tile. */
uint32_t
add_tasks(const Source &source, GbmSink sink, Plan &plan)
{
	uint32_t first_tile = uint32_t(plan.tile_tasks.size());

	for (uint32_t t = 0; t < source.request.header.ntasks; t++)
		if (source.request.tasks[t].sink == uint32_t(sink))
			add_task(source, t, plan);
	return first_tile;
}

/* The shortest stretch of an array that holds some others. */
struct Stretch
{
	uint32_t first = UINT32_MAX;
	uint32_t end = 0;

	void cover(uint32_t start, uint32_t count)
	{
		if (count == 0)
			return;
		first = std::min(first, start);
		end = std::max(end, start + count);
	}
};

/* A request that is evaluated a few tasks at a time should not move all of its cells each time. */
void
narrow_cells(Plan &plan)
{
	Stretch cells;
	Stretch summaries;

	for (const Task &task : plan.tasks)
	{
		cells.cover(task.first_cell, task.ncells);
		summaries.cover(task.first_summary, task.ncells * task.nmeasures);
	}
	plan.first_cell = std::min(cells.first, cells.end);
	plan.ncells = cells.end - plan.first_cell;
	plan.first_summary = std::min(summaries.first, summaries.end);
	plan.nsummaries = summaries.end - plan.first_summary;
	for (Task &task : plan.tasks)
	{
		task.first_cell = task.ncells > 0 ? task.first_cell - plan.first_cell : 0;
		task.first_summary = task.nmeasures > 0 ? task.first_summary - plan.first_summary : 0;
	}
}

} // namespace

/* The request was checked against its own description of the blob, so that must be the true one. */
const Resident &
Source::blob(uint32_t index) const
{
	const Resident &blob = *static_cast<const Resident *>(resident[index]);
	const GbmBlobInfo &named = request.blobs[index];

	if (blob.info.nbytes != named.nbytes || blob.info.kind != named.kind ||
	    blob.info.nrows != named.nrows || blob.info.nbitmaps != named.nbitmaps ||
	    blob.info.encoding != named.encoding)
		throw Failure{GBM_CORRUPT, "evaluate", "a resident blob differs from its description"};
	return blob;
}

void
make_plan(const Source &source, Plan &plan)
{
	const GbmRequest &request = source.request;
	Batch unused;

	plan.for_each_array(unused, [](auto &array, auto &) { array.clear(); });
	plan.nunion_warps = 0;
	plan.canvas_words = 0;
	plan.stores_matches = false;
	std::fill_n(plan.sinks, SINK_COUNT, Plan::SinkUse{});

	plan.kept_words.resize(request.header.ntasks);
	plan.first_masks.resize(request.header.nwindows);
	for (uint32_t w = 0; w < request.header.nwindows; w++)
	{
		plan.first_masks[w] = uint32_t(plan.masks.size());
		plan.masks.resize(plan.masks.size() + request.windows[w].nmasks);
	}
	plan.tables.assign(request.block_words, request.block_words + request.header.nblock_words);
	plan.tables.insert(plan.tables.end(), request.edges, request.edges + request.header.nedges);

	add_tasks(source, GBM_SINK_MASK, plan);
	plan.first_kept_tile = add_tasks(source, GBM_SINK_KEPT, plan);
	plan.first_output_tile = add_tasks(source, GBM_SINK_RESULT, plan);

	/* Masks come last on the canvas, where they do not spoil the alignment of the bitmaps. */
	for (Mask &mask : plan.masks)
	{
		mask.first_word = plan.canvas_words;
		plan.canvas_words += uint64_t(mask.nblocks) * mask.block_words;
	}
	narrow_cells(plan);
}

} // namespace gbm
