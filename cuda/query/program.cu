/*
 * program.cu
 *	  Compiles a task's predicate tree into steps, choosing how each leaf reads its column.
 */
#include "query/plan.cuh"

namespace gbm
{
namespace
{

/* Up to this many ranges each take a pass over the slices.  More are looked up row by row. */
constexpr uint32_t MAX_RANGE_PASSES = 12;

/* Probing a sparse bitmap takes about as long as reading this many dense ones. */
constexpr uint32_t PROBE_COST = 3;

/* Up to this many elements of an array column are probed.  More are united first. */
constexpr uint32_t MAX_PROBES = 4;

/* A table with a bit for each code is used if it takes at most this many words for each range. */
constexpr uint64_t CODE_SET_WORDS_PER_RANGE = 64;

/* Heap-space tests walk the row map, so they are best left with the fewest candidates. */
constexpr float RUNS_LAST = 2;

/*
 * Tests by value decode rows, so they come after those on bitmaps.  Only the backend knows how many
 * rows they drop, so they stay in its order: each ranks a little later than the one before.
 */
constexpr float PROBES_RUN = 1.25f;
constexpr float CONDITIONS_RUN = 1.5f;
constexpr float ORDER_STEP = 0.25f / GBM_MAX_PROGRAM_NODES;

class Compiler
{
public:
	Compiler(const Source &source, uint32_t window, Plan &plan)
		: source(source), window(source.request.windows[window]),
		  first_mask(plan.first_masks[window]), plan(plan)
	{
	}

	void keep(const GbmNode *node, bool negate);
	void keep_bitmap(const Quad *bitmap, bool negate);
	void keep_unlisted(const uint32_t *positions, uint32_t count);
	void keep_canvas(uint64_t first_word);

private:
	/* A GBM_OP_CODES node. */
	struct Leaf
	{
		const Resident &set;
		uint64_t ncodes;
		const GbmCodeRange *begin;
		const GbmCodeRange *end;

		float share_of(uint64_t count) const
		{
			return float(count) / float(ncodes);
		}
	};

	Step &add(Op op, float share = 1);
	void keep_children(const GbmNode *node, bool negate);
	void keep_codes(const GbmNode &node, bool negate);
	void keep_by_value(const GbmNode &leaf, bool negate);
	void join_tests(size_t first_step, bool negate);
	void test_slices(const Leaf &leaf);
	void test_range(const Leaf &leaf, GbmCodeRange range);
	void test_table(const Leaf &leaf);
	void test_dense(const Leaf &leaf);
	void test_probes(const Leaf &leaf);
	void test_union(const Leaf &leaf);

	const Source &source;
	const GbmHeapWindow &window;
	uint32_t first_mask;
	Plan &plan;
	uint32_t nvalue_tests = 0;
};

/* The codes in a range whose bitmaps are dense, as the first one's place and their number. */
std::pair<uint32_t, uint32_t>
dense_within(const Resident &set, GbmCodeRange range)
{
	auto first = std::lower_bound(set.dense_codes.begin(), set.dense_codes.end(), range.first);
	auto end = std::upper_bound(first, set.dense_codes.end(), range.last);

	return {uint32_t(first - set.dense_codes.begin()), uint32_t(end - first)};
}

void
negate_test(Step &step, bool negate)
{
	step.negate = negate;
	if (negate && step.share <= 1)
		step.share = 1 - step.share;
}

Step &
Compiler::add(Op op, float share)
{
	Step &step = plan.steps.emplace_back();

	step.op = op;
	step.share = share;
	return step;
}

/* A null pointer is the empty bitmap. */
void
Compiler::keep_bitmap(const Quad *bitmap, bool negate)
{
	if (bitmap == nullptr && negate)
		return;

	Step &step = add(Op::ANY, 0);

	step.any = {bitmap, bitmap != nullptr ? 1u : 0u, 0};
	negate_test(step, negate);
}

void
Compiler::keep_canvas(uint64_t first_word)
{
	add(Op::CANVAS, 0).canvas_word = first_word;
}

void
Compiler::keep_unlisted(const uint32_t *positions, uint32_t count)
{
	Step &step = add(Op::LISTED, RUNS_LAST);

	step.table = {Slices{}, plan.tables.size(), count};
	step.negate = true;
	plan.tables.insert(plan.tables.end(), positions, positions + count);
}

void
Compiler::test_range(const Leaf &leaf, GbmCodeRange range)
{
	Step &step = add(Op::RANGE, leaf.share_of(range.last - range.first + 1));
	Slices column = leaf.set.slices;

	/* No row has a higher code, and a bound that ends in ones may spare some slices. */
	if (range.last == leaf.ncodes - 1 && range.first < range.last)
		range.last = UINT64_MAX >> (64 - column.count);
	while (column.count > 0 && range.first % 2 == 0 && range.last % 2 == 1)
	{
		column.bitmaps += column.stride;
		column.count--;
		range = {range.first / 2, range.last / 2};
	}
	step.range = {column, range.first, range.last};
}

void
Compiler::test_table(const Leaf &leaf)
{
	std::vector<uint64_t> &tables = plan.tables;
	uint64_t nranges = leaf.end - leaf.begin;
	uint64_t nwords = leaf.end[-1].last / 64 + 1;
	size_t first = tables.size();

	if (nwords > std::min<uint64_t>(nranges * CODE_SET_WORDS_PER_RANGE, UINT32_MAX))
	{
		add(Op::BOUNDS, RUNS_LAST).table = {leaf.set.slices, first, uint32_t(nranges)};
		for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
			tables.insert(tables.end(), {range->first, range->last});
		return;
	}

	add(Op::CODE_SET, RUNS_LAST).table = {leaf.set.slices, first, uint32_t(nwords)};
	tables.resize(first + nwords);
	for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
		for (uint64_t code = range->first; code <= range->last; code = (code | 63) + 1)
		{
			uint64_t last = std::min(range->last, code | 63);

			tables[first + code / 64] |= UINT64_MAX << code % 64 & UINT64_MAX >> (63 - last % 64);
		}
}

void
Compiler::test_slices(const Leaf &leaf)
{
	if (leaf.end - leaf.begin > MAX_RANGE_PASSES)
		test_table(leaf);
	else
		for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
			test_range(leaf, *range);
}

void
Compiler::test_dense(const Leaf &leaf)
{
	uint32_t stride = leaf.set.slices.stride;

	for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
	{
		auto [place, count] = dense_within(leaf.set, *range);

		if (count > 0)
			add(Op::ANY, leaf.share_of(count)).any = {leaf.set.dense + size_t(place) * stride,
			                                          count, stride};
	}
}

void
Compiler::test_probes(const Leaf &leaf)
{
	const Resident &set = leaf.set;

	for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
		for (uint64_t code = range->first; code <= range->last; code++)
			if (set.sparse_starts[code] < set.sparse_starts[code + 1])
				add(Op::PROBE, leaf.share_of(1)).probe = {set.sparse.words, set.sparse.checkpoints,
				                                          set.sparse_starts[code],
				                                          set.sparse_starts[code + 1]};
}

void
Compiler::test_union(const Leaf &leaf)
{
	const Resident &set = leaf.set;
	Union operand{set.sparse, plan.canvas_words, set.slices.stride * QUAD_WORDS, 0};

	for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
	{
		operand.span.begin = set.sparse_starts[range->first];
		operand.span.end = set.sparse_starts[range->last + 1];
		operand.first_warp = plan.nunion_warps;
		if (operand.span.begin == operand.span.end)
			continue;
		plan.unions.push_back(operand);
		plan.nunion_warps +=
			divide_up(operand.span.end_piece() - operand.span.first_piece(), UNION_WARP_PIECES);
	}
	keep_canvas(operand.first_word);
	plan.canvas_words += operand.nwords;
}

/* Makes the tests from first_step on keep the rows that pass any of them or, with negate, none. */
void
Compiler::join_tests(size_t first_step, bool negate)
{
	size_t count = plan.steps.size() - first_step;

	for (size_t s = first_step; s < plan.steps.size(); s++)
		negate_test(plan.steps[s], negate || count > 1);
	if (count == 0)
		keep_bitmap(nullptr, negate);
	else if (count > 1 && !negate)
	{
		add(Op::SAVE);
		std::swap(plan.steps[first_step], plan.steps.back());
		add(Op::EXCEPT);
	}
}

void
Compiler::keep_codes(const GbmNode &node, bool negate)
{
	const GbmCodeRange *ranges = source.request.ranges + node.first_range;
	Leaf leaf{source.bitmaps_of(node.operand), source.request.columns[node.operand].ncodes, ranges,
	          ranges + node.nranges};
	uint32_t encoding = leaf.set.info.encoding;
	size_t first_step = plan.steps.size();
	uint64_t ndense = 0;
	uint64_t nsparse = 0;

	if (encoding != GBM_ENCODING_SLICED)
		for (const GbmCodeRange *range = leaf.begin; range < leaf.end; range++)
		{
			uint32_t count = dense_within(leaf.set, *range).second;

			ndense += count;
			nsparse += range->last - range->first + 1 - count;
		}

	uint64_t slices_cost =
		std::max(leaf.set.slices.count, 1u) * std::min(node.nranges, MAX_RANGE_PASSES);

	if (encoding == GBM_ENCODING_SLICED ||
	    (encoding == GBM_ENCODING_EQUALITY && ndense + nsparse * PROBE_COST > slices_cost))
		test_slices(leaf);
	else
	{
		test_dense(leaf);
		if (encoding == GBM_ENCODING_ELEMENTS && nsparse > MAX_PROBES)
			test_union(leaf);
		else
			test_probes(leaf);
	}
	join_tests(first_step, negate);
}

void
Compiler::keep_by_value(const GbmNode &leaf, bool negate)
{
	float delay = ORDER_STEP * float(nvalue_tests++);

	if (leaf.op == GBM_OP_MAPPED && compile_map_test(source, leaf, plan))
		add(Op::MAPPED, PROBES_RUN + delay).map_test = uint32_t(plan.map_tests.size() - 1);
	else
		add(Op::CONDITION, CONDITIONS_RUN + delay).condition =
			compile_condition(source, leaf, plan);
	plan.steps.back().negate = negate;
	plan.tests_by_value = true;
}

void
Compiler::keep_children(const GbmNode *node, bool negate)
{
	/* Negation moves down to the leaves by De Morgan's laws. */
	bool needs_all = (node->op == GBM_OP_AND) != negate;

	if (!needs_all)
		add(Op::SAVE);
	for (const GbmNode *child = node + 1; child < node + node->size; child += child->size)
		keep(child, needs_all ? negate : !negate);
	if (!needs_all)
		add(Op::EXCEPT);
}

/* Adds steps that keep the candidates for which the node is true or, with negate, false. */
void
Compiler::keep(const GbmNode *node, bool negate)
{
	switch (node->op)
	{
		case GBM_OP_TRUE:
		case GBM_OP_FALSE:
			keep_bitmap(nullptr, (node->op == GBM_OP_TRUE) != negate);
			break;
		case GBM_OP_AND:
		case GBM_OP_OR:
			keep_children(node, negate);
			break;
		case GBM_OP_NOT:
			keep(node + 1, !negate);
			break;
		case GBM_OP_CODES:
		case GBM_OP_NULLS:
		case GBM_OP_MAPPED:
			if (node->op == GBM_OP_MAPPED || source.request.columns[node->operand].nterms > 0)
				keep_by_value(*node, negate);
			else if (node->op == GBM_OP_CODES)
				keep_codes(*node, negate);
			else
				keep_bitmap(source.bitmaps_of(node->operand).slices.nulls, negate);
			break;
		case GBM_OP_BLOCKS:
			add(Op::BLOCKS, RUNS_LAST).blocks = {window.first_set_block, window.first_block_word,
			                                     window.nblock_words};
			plan.steps.back().negate = negate;
			break;
		case GBM_OP_MASK:
			add(Op::MASK, RUNS_LAST).mask = first_mask + node->operand;
			plan.steps.back().negate = negate;
			break;
		default:
			throw Failure{GBM_CORRUPT, "evaluate", "the program has an unknown operation"};
	}
}

/* Neighbouring tests commute.  The most selective goes first, so that the others read less. */
void
order_tests(std::vector<Step> &steps, size_t first_step)
{
	auto is_barrier = [](const Step &step) { return step.op == Op::SAVE || step.op == Op::EXCEPT; };

	for (auto begin = steps.begin() + first_step; begin != steps.end();)
	{
		auto end = std::find_if(begin, steps.end(), is_barrier);

		std::sort(begin, end, [](const Step &a, const Step &b) { return a.share < b.share; });
		begin = std::find_if_not(end, steps.end(), is_barrier);
	}
}

} // namespace

void
compile_program(const Source &source, const GbmTask &task, Plan &plan)
{
	Compiler compiler(source, task.window, plan);
	size_t first_step = plan.steps.size();

	if (task.source != GBM_NONE)
		compiler.keep_canvas(plan.kept_words[task.source]);
	compiler.keep(source.request.nodes + task.program, false);
	if (task.dead != GBM_NONE)
		compiler.keep_bitmap(source.blob(task.dead).slices.nulls, true);
	if (task.hidden != GBM_NONE)
		compiler.keep_bitmap(source.blob(task.hidden).slices.nulls, true);
	if (task.nhidden > 0)
		compiler.keep_unlisted(source.request.positions + task.first_hidden, task.nhidden);
	order_tests(plan.steps, first_step);
}

} // namespace gbm
