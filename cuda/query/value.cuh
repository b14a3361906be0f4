/*
 * value.cuh
 *	  The interpreter of value programs.
 *
 * A thread runs a program for N rows at once: those at position + BYTE_ROWS * i, which must share a
 * word.  All threads of a block run the same terms, so the dispatch never diverges.  The top of the
 * stack stays in registers, and a program that reads one column never touches the rest.
 */
#ifndef GBM_VALUE_CUH
#define GBM_VALUE_CUH

#include "base/search.cuh"
#include "query/map.cuh"
#include "resident/slices.cuh"

namespace gbm
{

/* A choice's condition runs its own value programs on top of the values to choose from. */
constexpr uint32_t MAX_STACK_DEPTH = 2 * GBM_MAX_VALUE_DEPTH;

/* One value for each of the rows.  Bit i of a mask is for row i. */
template <uint32_t N>
struct Values
{
	static constexpr uint32_t ALL = (1u << N) - 1;

	uint64_t bits[N];
	uint32_t nulls; /* a mask; the bits of those rows mean nothing */

	/* Sets bits[i] = compute(i). */
	template <typename Compute>
	__device__ void assign(Compute compute)
	{
#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			bits[i] = compute(i);
	}

	template <typename Test>
	__device__ static uint32_t mask_of(Test test)
	{
		uint32_t mask = 0;

#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			mask |= uint32_t(test(i)) << i;
		return mask;
	}

	/* The rows that would be NULL in a column of so many codes. */
	__device__ uint32_t lacking_code(uint64_t ncodes) const
	{
		return nulls | mask_of([&](uint32_t i) { return bits[i] >= ncodes; });
	}
};

template <uint32_t N>
__device__ Values<N>
read_operand(const Term &term, uint32_t position)
{
	Values<N> x = {};
	uint64_t constant = term.constant;

	if (term.op == GBM_TERM_NULL)
		x.nulls = x.ALL;
	else if (term.op == GBM_TERM_CODE)
	{
		const uint64_t *keys = term.stored.keys;

		read_codes(term.stored.slices, position, x.bits);
		x.nulls = x.lacking_code(term.stored.ncodes);
		if (keys != nullptr)
			x.assign([&](uint32_t i) { return __ldg(keys + (x.nulls >> i & 1 ? 0 : x.bits[i])); });
	}
	x.assign([&](uint32_t i) { return x.bits[i] + constant; });
	return x;
}

template <uint32_t N>
__device__ void
search_edges(const Batch &batch, const Term &term, Values<N> &x)
{
	const uint64_t *edges = batch.tables + term.edges.first;
	uint32_t counts[N] = {};

	count_edges(edges, term.edges.count, x.bits, counts);
	if (term.op == GBM_TERM_FIND)
		x.nulls |=
			x.mask_of([&](uint32_t i)
		              { return counts[i] == 0 || __ldg(edges + counts[i] - 1) != x.bits[i]; });
	x.assign([&](uint32_t i) { return counts[i] - (term.op == GBM_TERM_FIND ? 1 : 0); });
}

template <uint32_t N>
__device__ void
look_up(const Batch &batch, MapReader map, Values<N> &x)
{
	x.assign([&](uint32_t i) { return code_in_map(batch, map, x.bits[i]); });
	x.nulls = x.lacking_code(GBM_NULL_CODE);
}

template <uint32_t N>
__device__ void
apply_unary(const Batch &batch, const Term &term, Values<N> &x)
{
	uint32_t op = term.op;
	uint32_t width = term.width;
	uint64_t constant = term.constant;

	switch (op)
	{
		case TERM_AFFINE:
			return x.assign([&](uint32_t i) { return x.bits[i] * term.factor + constant; });
		case GBM_TERM_DIVIDE:
			return x.assign([&](uint32_t i) { return gbm_term_divide(x.bits[i], constant); });
		case GBM_TERM_BITS:
			return x.assign([&](uint32_t i)
			                { return gbm_term_bits(x.bits[i], uint32_t(constant), width); });
		case GBM_TERM_FIXED_DOUBLE:
			return x.assign([&](uint32_t i)
			                { return gbm_term_fixed(x.bits[i], true, int32_t(constant), width); });
		case GBM_TERM_FIXED_SINGLE:
			return x.assign([&](uint32_t i)
			                { return gbm_term_fixed(x.bits[i], false, int32_t(constant), width); });
		case GBM_TERM_BUCKET:
		case GBM_TERM_FIND:
			return search_edges(batch, term, x);
		case GBM_TERM_LOOK_UP:
			return look_up(batch, term.map, x);
		default:
			return x.assign([&](uint32_t i) { return gbm_term_convert(op, x.bits[i]); });
	}
}

/* Replaces b with a, but for the rows of the mask. */
template <uint32_t N>
__device__ void
choose(uint32_t mask, const Values<N> &a, Values<N> &b)
{
	b.assign([&](uint32_t i) { return mask >> i & 1 ? b.bits[i] : a.bits[i]; });
	b.nulls = (b.nulls & mask) | (a.nulls & ~mask);
}

/* Replaces b. */
template <uint32_t N>
__device__ void
apply_binary(uint32_t op, const Values<N> &a, Values<N> &b)
{
	if (op == GBM_TERM_COALESCE)
		return choose(a.nulls, a, b);
	if (op == GBM_TERM_NULL_IF)
	{
		uint32_t equal = ~b.nulls & b.mask_of([&](uint32_t i) { return a.bits[i] == b.bits[i]; });

		b = a;
		b.nulls |= equal;
		return;
	}
	b.nulls |= a.nulls;
	switch (op)
	{
		case GBM_TERM_ADD:
			return b.assign([&](uint32_t i) { return a.bits[i] + b.bits[i]; });
		case GBM_TERM_SUBTRACT:
			return b.assign([&](uint32_t i) { return a.bits[i] - b.bits[i]; });
		case GBM_TERM_MULTIPLY:
			return b.assign([&](uint32_t i) { return a.bits[i] * b.bits[i]; });
		case GBM_TERM_COMPARE:
			return b.assign([&](uint32_t i) { return gbm_term_compare(a.bits[i], b.bits[i]); });
		default:
			return b.assign([&](uint32_t i) { return gbm_term_float(op, a.bits[i], b.bits[i]); });
	}
}

/* Returns the mask of the rows that pass. */
template <uint32_t N>
__device__ uint32_t
apply_test(const Batch &batch, const Term &term, const Values<N> &x)
{
	if (term.op == TERM_IS_NULL)
		return x.lacking_code(term.constant);
	if (term.op == TERM_IS_MAPPED)
	{
		MapReader map = term.map;

		return ~x.nulls & x.mask_of([&](uint32_t i) { return is_in_map(batch, map, x.bits[i]); });
	}

	uint32_t counts[N] = {};

	count_edges(batch.tables + term.edges.first, term.edges.count, x.bits, counts);
	return ~x.nulls & x.mask_of([&](uint32_t i) { return counts[i] % 2 != 0; });
}

/* The stack of truths is a number, with a mask for each of its levels. */
template <uint32_t N>
__device__ Quad
apply_logic(uint32_t op, Quad truths)
{
	static_assert(GBM_MAX_PROGRAM_DEPTH * N <= QUAD_ROWS, "a condition's levels fit");

	uint32_t top = uint32_t(truths) & Values<N>::ALL;

	if (op == TERM_NOT)
		return truths ^ Values<N>::ALL;
	return op == TERM_OR ? truths >> N | top : truths >> N & ~Quad(top ^ Values<N>::ALL);
}

/* Leaves a value program's result in top.  Returns a condition's result, as a mask. */
template <uint32_t N>
__device__ uint32_t
run_terms(const Batch &batch, TermSpan program, uint32_t position, Values<N> &top)
{
	static_assert(MAX_STACK_DEPTH * N <= 64, "the masks of the stack's NULLs fit one number");

	uint64_t below[MAX_STACK_DEPTH - 1][N];
	uint64_t nulls_below = 0;
	uint32_t depth = 0;
	Quad truths = 0;
	auto save_top = [&]
	{
#pragma unroll
		for (uint32_t i = 0; i < N; i++)
			below[depth - 1][i] = top.bits[i];
		nulls_below = nulls_below << N | top.nulls;
	};
	auto pop = [&]
	{
		Values<N> under = {};

		if (--depth > 0)
			under.assign([&](uint32_t i) { return below[depth - 1][i]; });
		under.nulls = uint32_t(nulls_below) & under.ALL;
		nulls_below >>= N;
		return under;
	};

	for (uint32_t t = program.first; t < program.first + program.count; t++)
	{
		const Term &term = batch.terms[t];

		switch (term.kind)
		{
			case TermKind::OPERAND:
				if (depth > 0)
					save_top();
				depth++;
				top = read_operand<N>(term, position);
				break;
			case TermKind::UNARY:
				apply_unary(batch, term, top);
				break;
			case TermKind::BINARY:
				apply_binary(term.op, pop(), top);
				break;
			case TermKind::TEST:
				truths = truths << N | apply_test(batch, term, top);
				top = pop();
				break;
			case TermKind::LOGIC:
				truths = apply_logic<N>(term.op, truths);
				break;
			case TermKind::CHOICE:
				choose(uint32_t(truths) & top.ALL, pop(), top);
				truths >>= N;
				break;
		}
	}
	return uint32_t(truths) & top.ALL;
}

/* Like read_codes(), for any column.  A kernel that meets only stored ones leaves COMPUTES off. */
template <bool COMPUTES, uint32_t N>
__device__ void
read_column(const Batch &batch, const Column &column, uint32_t position, uint64_t (&codes)[N])
{
	if (!COMPUTES || column.terms.count == 0)
		return read_codes(column.slices, position, codes);

	Values<N> x = {};

	run_terms(batch, column.terms, position, x);

	uint32_t nulls = x.lacking_code(column.ncodes);

#pragma unroll
	for (uint32_t i = 0; i < N; i++)
		codes[i] = nulls >> i & 1 ? GBM_NULL_CODE : x.bits[i];
}

} // namespace gbm

#endif
