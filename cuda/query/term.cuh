/*
 * term.cuh
 *	  Columns, value programs and maps, as the kernels see them.
 */
#ifndef GBM_TERM_CUH
#define GBM_TERM_CUH

#include "resident/resident.cuh"

namespace gbm
{

/* A map has a bit for each key and one more, which stays clear, and perhaps a code for each key. */
struct MapReader
{
	uint64_t first_word; /* in canvas[] */
	uint64_t first_code; /* in map_codes[]; a key's code means nothing unless its bit is set */
	uint32_t nkeys;
	uint32_t limit; /* keys from this one on count as absent; at most nkeys */
};

struct Map
{
	MapReader reader;
	uint32_t repeat_cell; /* or GBM_NONE */
	bool has_codes;
};

/* An entry that was sent. */
struct MapEntry
{
	uint32_t map; /* in maps[] */
	uint32_t key;
	uint64_t code;
};

/*
 * The interpreter's operations are the request's and these.  A condition becomes terms too, which
 * keep their truths on a stack of their own.  GBM_TERM_KEY becomes a GBM_TERM_CODE that has keys.
 */
enum : uint32_t
{
	TERM_AFFINE = GBM_TERM_CHOOSE + 1, /* x times the factor, plus the constant */
	TERM_IS_NULL,                      /* or is not below the constant */
	TERM_IN_RANGES,                    /* has an odd number of edges at or below it */
	TERM_IS_MAPPED,
	TERM_AND,
	TERM_OR,
	TERM_NOT
};

/* What a term does to the stacks. */
enum class TermKind : uint8_t
{
	OPERAND, /* pushes a value */
	UNARY,   /* replaces a value */
	BINARY,  /* replaces two values with one */
	TEST,    /* takes a value, and pushes a truth */
	LOGIC,   /* replaces one or two truths with one */
	CHOICE   /* takes a truth, and replaces two values with one */
};

struct StoredColumn
{
	Slices slices;
	const uint64_t *keys; /* to read in place of the codes, or null */
	uint64_t ncodes;      /* at least 1, if there are keys */
};

struct Edges
{
	uint64_t first; /* in tables[] */
	uint32_t count;
};

struct Term
{
	TermKind kind;
	uint8_t width; /* in bits, for GBM_TERM_BITS and the fixed parts of floats */
	uint32_t op;
	uint64_t constant;
	union
	{
		StoredColumn stored;
		Edges edges;
		MapReader map;
		uint64_t factor;
	};
};

struct TermSpan
{
	uint32_t first; /* in terms[] */
	uint32_t count;
};

/* A column is computed if it has terms.  Otherwise it is read from its slices. */
struct Column
{
	Slices slices;
	TermSpan terms;
	uint64_t ncodes;
};

} // namespace gbm

#endif
