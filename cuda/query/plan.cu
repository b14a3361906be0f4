/*
 * plan.cu
 *	  Cuts a request's tasks into tiles, and places its masks, maps and kept matches.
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
add_search(const Source &source, const GbmSearch &search, uint64_t first_word, Plan &plan)
{
	const Strings &strings = source.blob(search.strings).strings;

	plan.searches.push_back(
		{strings, first_word, search.automaton, search.first_cell, plan.nsearch_blocks});
	plan.nsearch_blocks += divide_up(strings.count, SEARCH_BLOCK_STRINGS);
}

/* Only the maps that some task reads or fills take room. */
void
place_map(const Source &source, uint32_t number, Plan &plan)
{
	const GbmRequest &request = source.request;
	const GbmMap &map = request.maps[number];
	uint32_t place = uint32_t(plan.maps.size());

	if (plan.map_places[number] != GBM_NONE)
		return;
	plan.map_places[number] = place;
	plan.maps.push_back({{plan.canvas_words, plan.nmap_codes, map.nkeys, map.nkeys},
	                     map.repeat_cell,
	                     map.ncodes > 0});
	for (uint32_t i = 0; i < map.nsearches; i++)
		add_search(source, request.searches[map.first_search + i], plan.canvas_words, plan);
	plan.canvas_words += dense_stride(map.nkeys + 1) * QUAD_WORDS;
	plan.nmap_codes += map.ncodes > 0 ? map.nkeys : 0;
	for (uint32_t i = 0; i < map.nentries; i++)
	{
		const GbmMapEntry &entry = request.entries[map.first_entry + i];

		plan.entries.push_back({place, uint32_t(entry.key), entry.code});
	}
}

void
place_maps_of(const Source &source, const GbmTask &task, Plan &plan)
{
	auto place = [&](uint32_t map) { place_map(source, map, plan); };

	gbm_task_visit_maps(
		&source.request, &task,
		[](uint32_t map, void *call) { (*static_cast<decltype(place) *>(call))(map); }, &place);
	if (task.sink == GBM_SINK_MAP)
		place(task.mask);
}

void
plan_sink(const Source &source, const GbmTask &given, const Reach &reach, Plan &plan, Task &task)
{
	task.sink = given.sink == GBM_SINK_MASK ? Sink::MASK : Sink::KEPT;
	if (given.sink == GBM_SINK_RESULT)
		plan_output(source, given, plan, task);
	else if (given.sink == GBM_SINK_MAP)
	{
		task.target = plan.map_places[given.mask];
		add_axes(source, given, plan, task);
	}
	else if (given.sink == GBM_SINK_MASK)
	{
		task.target = plan.first_masks[given.window] + given.mask;
		widen_mask(plan.masks[task.target], reach, given.max_offset);
	}
}

void
add_task(const Source &source, uint32_t number, Plan &plan)
{
	const GbmTask &given = source.request.tasks[number];
	Reach reach = reach_of(source, given);
	Task task = {};

	/* Even a task that is left out for want of rows has readers, which then find zeros, and its
	 * maps must report their repeats. */
	place_maps_of(source, given, plan);
	if (given.sink == GBM_SINK_KEPT || given.sink == GBM_SINK_MAP)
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
	plan_sink(source, given, reach, plan, task);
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
	for (const Map &map : plan.maps)
		cells.cover(map.repeat_cell, map.repeat_cell != GBM_NONE ? 1 : 0);
	for (const Search &search : plan.searches)
		if (search.first_cell != GBM_NONE)
			cells.cover(search.first_cell, gbm_search_cell_count(search.strings.count));
	plan.first_cell = std::min(cells.first, cells.end);
	plan.ncells = cells.end - plan.first_cell;
	plan.first_summary = std::min(summaries.first, summaries.end);
	plan.nsummaries = summaries.end - plan.first_summary;
	for (Task &task : plan.tasks)
	{
		task.first_cell = task.ncells > 0 ? task.first_cell - plan.first_cell : 0;
		task.first_summary = task.nmeasures > 0 ? task.first_summary - plan.first_summary : 0;
	}
	for (Map &map : plan.maps)
		if (map.repeat_cell != GBM_NONE)
			map.repeat_cell -= plan.first_cell;
	for (Search &search : plan.searches)
		if (search.first_cell != GBM_NONE)
			search.first_cell -= plan.first_cell;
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
	plan.nsearch_blocks = 0;
	plan.canvas_words = 0;
	plan.nmap_codes = 0;
	plan.stores_matches = false;
	plan.tests_by_value = false;
	std::fill_n(plan.sinks, SINK_COUNT, Plan::SinkUse{});
	plan.whole_quads = {};

	plan.map_places.assign(request.header.nmaps, GBM_NONE);
	plan.kept_words.resize(request.header.ntasks);
	plan.first_masks.resize(request.header.nwindows);
	for (uint32_t w = 0; w < request.header.nwindows; w++)
	{
		plan.first_masks[w] = uint32_t(plan.masks.size());
		plan.masks.resize(plan.masks.size() + request.windows[w].nmasks);
	}
	plan.automata.assign(request.automata, request.automata + request.header.nautomata);
	plan.tables.assign(request.block_words, request.block_words + request.header.nblock_words);
	plan.tables.insert(plan.tables.end(), request.edges, request.edges + request.header.nedges);

	add_tasks(source, GBM_SINK_MASK, plan);
	plan.first_map_tile = add_tasks(source, GBM_SINK_MAP, plan);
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
