/*
 * terms.cu
 *	  Compiles value programs, and the conditions of their choices, into the interpreter's terms.
 */
#include "query/plan.cuh"

namespace gbm
{
namespace
{

class TermCompiler
{
public:
	TermCompiler(const Source &source, Plan &plan)
		: source(source), request(source.request), plan(plan), first(uint32_t(plan.terms.size()))
	{
	}

	void push_column(uint32_t number);
	void push_truth(const GbmNode *node);

	TermSpan span() const
	{
		return {first, uint32_t(plan.terms.size()) - first};
	}

private:
	Term &add(TermKind kind, uint32_t op, uint64_t constant = 0);
	void add_given(const GbmTerm &given);
	void add_binary(uint32_t op);
	void add_ranges_test(const GbmNode &node);

	const Source &source;
	const GbmRequest &request;
	Plan &plan;
	uint32_t first;
};

StoredColumn
stored_column(const Source &source, const GbmTerm &term)
{
	const GbmColumn &column = source.request.columns[term.operand];
	const uint64_t *keys = nullptr;

	if (term.op == GBM_TERM_KEY)
		keys = at<uint64_t>(source.blob(column.keys).memory, 0);
	return {source.blob(column.bitmaps).slices, keys, column.ncodes};
}

/* The map, for keys that are the codes of a column. */
MapReader
reader_below(const Plan &plan, uint32_t map, uint64_t ncodes)
{
	MapReader reader = plan.maps[plan.map_places[map]].reader;

	reader.limit = uint32_t(std::min<uint64_t>(reader.nkeys, ncodes));
	return reader;
}

Term &
TermCompiler::add(TermKind kind, uint32_t op, uint64_t constant)
{
	Term &term = plan.terms.emplace_back();

	term.kind = kind;
	term.op = op;
	term.constant = constant;
	return term;
}

/* Arithmetic with a constant, which most programs end with, needs no room on the stack. */
void
TermCompiler::add_binary(uint32_t op)
{
	bool is_affine = op == GBM_TERM_ADD || op == GBM_TERM_SUBTRACT || op == GBM_TERM_MULTIPLY;

	if (!is_affine || plan.terms.back().op != GBM_TERM_CONSTANT)
	{
		add(TermKind::BINARY, op);
		return;
	}

	uint64_t constant = plan.terms.back().constant;

	plan.terms.pop_back();
	if (op == GBM_TERM_MULTIPLY)
		add(TermKind::UNARY, TERM_AFFINE).factor = constant;
	else
		add(TermKind::UNARY, TERM_AFFINE, op == GBM_TERM_ADD ? constant : 0 - constant).factor = 1;
}

void
TermCompiler::add_given(const GbmTerm &given)
{
	switch (given.op)
	{
		case GBM_TERM_CODE:
		case GBM_TERM_KEY:
			add(TermKind::OPERAND, GBM_TERM_CODE, given.constant).stored =
				stored_column(source, given);
			break;
		case GBM_TERM_CONSTANT:
		case GBM_TERM_NULL:
			add(TermKind::OPERAND, given.op, given.constant);
			break;
		case GBM_TERM_BUCKET:
		case GBM_TERM_FIND:
			add(TermKind::UNARY, given.op).edges = {source.place_of_edge(given.operand),
			                                        uint32_t(given.constant)};
			break;
		case GBM_TERM_LOOK_UP:
			/* A plain set has no codes to read, so its keys all count as absent. */
			add(TermKind::UNARY, given.op).map = reader_below(
				plan, given.operand, request.maps[given.operand].ncodes > 0 ? UINT64_MAX : 0);
			break;
		case GBM_TERM_CHOOSE:
			push_truth(request.nodes + given.operand);
			add(TermKind::CHOICE, given.op);
			break;
		default:
			if (gbm_term_arity(given.op) == 2)
				add_binary(given.op);
			else
				add(TermKind::UNARY, given.op, given.constant).width = uint8_t(given.operand);
	}
}

/* What takes the value must see to it that it counts as NULL unless it is below ncodes. */
void
TermCompiler::push_column(uint32_t number)
{
	const GbmColumn &column = request.columns[number];

	if (column.nterms == 0)
		add_given({GBM_TERM_CODE, number, 0});
	for (uint32_t t = 0; t < column.nterms; t++)
		add_given(request.terms[column.first_term + t]);
}

void
TermCompiler::add_ranges_test(const GbmNode &node)
{
	const GbmCodeRange *ranges = request.ranges + node.first_range;

	add(TermKind::TEST, TERM_IN_RANGES).edges = {plan.tables.size(), 2 * node.nranges};
	for (uint32_t r = 0; r < node.nranges; r++)
		plan.tables.insert(plan.tables.end(), {ranges[r].first, ranges[r].last + 1});
}

void
TermCompiler::push_truth(const GbmNode *node)
{
	for (const GbmNode *child = node + 1; child < node + node->size; child += child->size)
	{
		push_truth(child);
		if (node->op == GBM_OP_NOT)
			add(TermKind::LOGIC, TERM_NOT);
		else if (child > node + 1)
			add(TermKind::LOGIC, node->op == GBM_OP_AND ? TERM_AND : TERM_OR);
	}
	if (node->size > 1)
		return;
	if (node->op == GBM_OP_TRUE || node->op == GBM_OP_FALSE)
	{
		add(TermKind::OPERAND, node->op == GBM_OP_TRUE ? GBM_TERM_NULL : GBM_TERM_CONSTANT);
		add(TermKind::TEST, TERM_IS_NULL, 1);
		return;
	}

	uint64_t ncodes = request.columns[node->operand].ncodes;

	push_column(node->operand);
	if (node->op == GBM_OP_NULLS)
		add(TermKind::TEST, TERM_IS_NULL, ncodes);
	else if (node->op == GBM_OP_MAPPED)
		add(TermKind::TEST, TERM_IS_MAPPED).map = reader_below(plan, node->first_range, ncodes);
	else
		add_ranges_test(*node);
}

} // namespace

Column
compile_column(const Source &source, uint32_t number, Plan &plan)
{
	const GbmColumn &column = source.request.columns[number];
	TermCompiler compiler(source, plan);

	if (column.nterms == 0)
		return {source.bitmaps_of(number).slices, {}, column.ncodes};
	compiler.push_column(number);
	return {{}, compiler.span(), column.ncodes};
}

TermSpan
compile_condition(const Source &source, const GbmNode &leaf, Plan &plan)
{
	TermCompiler compiler(source, plan);

	compiler.push_truth(&leaf);
	return compiler.span();
}

bool
compile_map_test(const Source &source, const GbmNode &leaf, Plan &plan)
{
	const GbmColumn &column = source.request.columns[leaf.operand];
	GbmTerm key = column.nterms > 0 ? source.request.terms[column.first_term]
	                                : GbmTerm{GBM_TERM_CODE, leaf.operand, 0};

	if (column.nterms > 1 || (key.op != GBM_TERM_CODE && key.op != GBM_TERM_KEY))
		return false;

	StoredColumn stored = stored_column(source, key);

	if (stored.slices.count >= WORD_ROWS ||
	    (stored.keys == nullptr && int64_t(key.constant) != int32_t(key.constant)))
		return false;
	plan.map_tests.push_back(
		{stored, key.constant, reader_below(plan, leaf.first_range, column.ncodes)});
	return true;
}

} // namespace gbm
