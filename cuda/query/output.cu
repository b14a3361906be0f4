/*
 * output.cu
 *	  Plans a task's output: its axes and measures, the kernel that serves them, and where a block
 *	  of that kernel gathers its cells.
 */
#include "query/plan.cuh"

namespace gbm
{
namespace
{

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
			{compile_column(source, measure.column, plan), keys, measure.flags});
	}
	return needs_keys;
}

/* For the task whose axes and measures were added last. */
bool
computes_columns(const Plan &plan, const Task &task)
{
	auto is_computed = [](const auto &item) { return item.column.terms.count > 0; };

	return std::any_of(plan.axes.begin() + task.first_axis, plan.axes.end(), is_computed) ||
	       std::any_of(plan.measures.begin() + task.first_measure, plan.measures.end(),
	                   is_computed);
}

/* Does a row's bucket depend only on where its code or key of one column lies among some edges? */
bool
is_by_edges(const Plan &plan, const Axis &axis)
{
	if (axis.column.terms.count < 2)
		return axis.column.terms.count == 0 && axis.has_edges;

	const Term *terms = &plan.terms[axis.column.terms.first];
	auto reads_column = [](const Term &term) { return term.op == GBM_TERM_CODE; };

	return reads_column(terms[0]) && terms[0].constant == 0 && terms[1].op == GBM_TERM_BUCKET &&
	       std::none_of(terms + 2, terms + axis.column.terms.count, reads_column);
}

/* For the task whose axes were added last.  False if an axis has edges. */
bool
add_planes(Plan &plan, Task &task)
{
	task.first_plane = uint32_t(plan.planes.size());
	for (size_t a = plan.axes.size(); a-- > task.first_axis;)
	{
		const Slices &column = plan.axes[a].column.slices;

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

size_t
cell_bytes(const Task &task, uint32_t nmeasures)
{
	return task.ncells * (sizeof(uint32_t) + nmeasures * sizeof(GbmSummary));
}

/*
 * A round over the tile decodes the axes again, but that costs far less than all blocks contending
 * for a few cells in global memory.  popcount_cells() adds once a warp, and so has no need of
 * rounds or copies.  Returns the shared memory.
 */
size_t
share_cells(Task &task)
{
	bool by_rows = task.sink != Sink::POPCOUNT;

	task.round_measures = task.nmeasures;
	if (cell_bytes(task, by_rows ? std::min(task.nmeasures, 1u) : task.nmeasures) >
	    MAX_SHARED_CELL_BYTES)
		return 0;
	while (cell_bytes(task, task.round_measures) > MAX_SHARED_CELL_BYTES)
		task.round_measures = divide_up(task.round_measures, 2);

	size_t nbytes = cell_bytes(task, task.round_measures);

	task.ncopies = 1;
	while (by_rows && task.ncopies < WARP_THREADS &&
	       2 * task.ncopies * nbytes <= MAX_COPIED_CELL_BYTES)
		task.ncopies *= 2;
	return task.ncopies * nbytes;
}

/* Chooses the cheapest kernel that can fill the task's cells.  Returns its shared memory. */
size_t
plan_cells(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	bool needs_keys = add_measures(source, given, plan, task);
	bool computes = computes_columns(plan, task);
	bool by_planes = !needs_keys && !computes && add_planes(plan, task);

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
	if (by_planes && task.nplanes <= MAX_POPCOUNT_PLANES)
		task.sink = Sink::POPCOUNT;
	else
		task.sink = computes ? Sink::COMPUTED_CELLS : Sink::CELLS;
	task.tries_whole_quads = task.nmeasures == 0 &&
	                         std::all_of(plan.axes.begin() + task.first_axis, plan.axes.end(),
	                                     [&](const Axis &axis) { return is_by_edges(plan, axis); });
	return share_cells(task);
}

/* The task's one cell stands for its count in every group's record. */
void
plan_tally(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	add_measures(source, given, plan, task);
	task.sink = computes_columns(plan, task) ? Sink::COMPUTED_TALLY : Sink::TALLY;
	task.first_cell = given.first_cell;
	task.first_summary = given.first_summary;
	task.ncells = 1;
}

} // namespace

void
add_axes(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	task.first_axis = uint32_t(plan.axes.size());
	task.naxes = given.naxes;
	for (uint32_t a = 0; a < given.naxes; a++)
	{
		const GbmAxis &axis = source.request.axes[given.first_axis + a];

		plan.axes.push_back({compile_column(source, axis.column, plan),
		                     source.place_of_edge(axis.first_edge), axis.nbuckets,
		                     given.first_axis + a, axis.first_edge != GBM_NONE});
	}
}

void
plan_output(const Source &source, const GbmTask &given, Plan &plan, Task &task)
{
	size_t shared_bytes = 0;

	add_axes(source, given, plan, task);
	if (source.request.header.output == GBM_OUTPUT_CELLS)
		shared_bytes = plan_cells(source, given, plan, task);
	else if (source.request.header.output == GBM_OUTPUT_GROUPS)
		plan_tally(source, given, plan, task);
	else
	{
		task.sink = Sink::ROWS;
		task.ncells = 1;
	}
	plan.sinks[uint32_t(task.sink)].add(shared_bytes);
	if (task.tries_whole_quads)
		plan.whole_quads.add(shared_bytes);
	plan.stores_matches = plan.stores_matches || task.sink != Sink::COUNT;
}

} // namespace gbm
