/*
 * plan.cuh
 *	  The host's translation of a request into the arrays of a Batch.
 */
#ifndef GBM_PLAN_CUH
#define GBM_PLAN_CUH

#include "query/batch.cuh"

namespace gbm
{

/* A request with what load() made of its blobs. */
struct Source
{
	const GbmRequest &request;
	void *const *resident;

	const Resident &blob(uint32_t index) const;

	const Resident &bitmaps_of(uint32_t column) const
	{
		return blob(request.columns[column].bitmaps);
	}

	/* In tables[], where the request's edges follow its block sets. */
	uint64_t place_of_edge(uint32_t edge) const
	{
		return uint64_t(request.header.nblock_words) + edge;
	}
};

/* An engine keeps one, so that its vectors keep their room from one request to the next. */
struct Plan
{
	std::vector<uint32_t> tile_tasks;
	std::vector<Task> tasks;
	std::vector<Step> steps;
	std::vector<Union> unions;
	std::vector<Mask> masks;
	std::vector<Map> maps;
	std::vector<MapEntry> entries;
	std::vector<Search> searches;
	std::vector<GbmAutomaton> automata;
	std::vector<MapTest> map_tests;
	std::vector<Term> terms;
	std::vector<Axis> axes;
	std::vector<Measure> measures;
	std::vector<const Quad *> planes;
	std::vector<uint64_t> tables;

	/* These three stay on the host. */
	std::vector<uint32_t> first_masks; /* in masks[], by the request's window */
	std::vector<uint32_t> map_places;  /* in maps[], by the request's map; GBM_NONE if unused */
	std::vector<uint64_t> kept_words;  /* in the canvas, by the request's task */

	uint32_t nunion_warps = 0;
	uint32_t nsearch_blocks = 0;
	uint32_t first_map_tile = 0;
	uint32_t first_kept_tile = 0;
	uint32_t first_output_tile = 0;
	uint64_t canvas_words = 0;
	uint64_t nmap_codes = 0;

	/* The batch has only these cells and summaries of the result, and numbers them from 0.  With no
	 * cell, it has nothing to answer. */
	uint32_t first_cell = 0;
	uint32_t ncells = 0;
	uint32_t first_summary = 0;
	uint32_t nsummaries = 0;
	bool stores_matches = false; /* some task's go from filter() to another kernel */
	bool tests_by_value = false; /* some step is Op::MAPPED or Op::CONDITION */

	struct SinkUse
	{
		bool is_used;
		size_t shared_bytes; /* the most that one of its blocks needs */

		void add(size_t nbytes)
		{
			*this = {true, std::max(shared_bytes, nbytes)};
		}
	};
	SinkUse sinks[SINK_COUNT] = {};
	SinkUse whole_quads = {};

	const SinkUse &use_of(Sink sink) const
	{
		return sinks[uint32_t(sink)];
	}

	/* Calls visit(vector, the batch's pointer to it) for each array. */
	template <typename Visit>
	void for_each_array(Batch &batch, Visit visit)
	{
		visit(tile_tasks, batch.tile_tasks);
		visit(tasks, batch.tasks);
		visit(steps, batch.steps);
		visit(unions, batch.unions);
		visit(masks, batch.masks);
		visit(maps, batch.maps);
		visit(entries, batch.entries);
		visit(searches, batch.searches);
		visit(automata, batch.automata);
		visit(map_tests, batch.map_tests);
		visit(terms, batch.terms);
		visit(axes, batch.axes);
		visit(measures, batch.measures);
		visit(planes, batch.planes);
		visit(tables, batch.tables);
	}
};

/* Replaces what the plan held.  Tasks with no row in their window are left out. */
void make_plan(const Source &source, Plan &plan);

/* Appends the steps that keep a task's live matches. */
void compile_program(const Source &source, const GbmTask &task, Plan &plan);

/* Appends a result's axes and measures, and chooses the kernel that serves them. */
void plan_output(const Source &source, const GbmTask &given, Plan &plan, Task &task);
void add_axes(const Source &source, const GbmTask &given, Plan &plan, Task &task);

/* These append terms.  The maps that those read must be in the plan. */
Column compile_column(const Source &source, uint32_t column, Plan &plan);
TermSpan compile_condition(const Source &source, const GbmNode &leaf, Plan &plan);

/* Appends the test of a GBM_OP_MAPPED leaf.  False if its key needs the interpreter. */
bool compile_map_test(const Source &source, const GbmNode &leaf, Plan &plan);

} // namespace gbm

#endif
