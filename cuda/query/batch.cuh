/*
 * batch.cuh
 *	  A request as the kernels see it, and the kernels that serve it.
 *
 * The positions that each task has in the window are cut into tiles.  The kernels that filter and
 * those that make output run a block for each tile and a thread for each quad, so one launch serves
 * all segments.
 */
#ifndef GBM_BATCH_CUH
#define GBM_BATCH_CUH

#include "query/term.cuh"

namespace gbm
{

constexpr uint32_t TILE_QUADS = BLOCK_THREADS;
constexpr uint32_t TILE_WORDS = TILE_QUADS * QUAD_WORDS;
constexpr uint32_t TILE_ROWS = TILE_QUADS * QUAD_ROWS;

/*
 * A program is a list of steps, each of which narrows a set of candidate rows.  So AND is a
 * sequence, and "a OR b" is: SAVE, keep the rows without a, keep those without b, EXCEPT.
 */
enum class Op : uint8_t
{
	SAVE,   /* push the candidates */
	EXCEPT, /* pop, and keep the popped rows that are no longer candidates */

	/* Tests.  They keep the rows that pass, or with negate those that fail. */
	ANY,      /* is in one of some consecutive dense bitmaps */
	PROBE,    /* is in one sparse bitmap */
	CANVAS,   /* is in a bitmap that unite() made, or that an earlier task kept */
	RANGE,    /* has a code in a range */
	CODE_SET, /* has a code whose bit is set in a table */
	BOUNDS,   /* has a code in one of a table's ranges, each a first and a last code */
	LISTED,   /* has one of a table's ascending positions */
	BLOCKS,   /* is on a heap block in the window's set */
	MASK,     /* has a TID that is in a mask */
	MAPPED,   /* has a key that is in a map */
	CONDITION /* is true by a list of terms */
};

/* Each level of the tree saves at most once. */
constexpr uint32_t MAX_SAVES = GBM_MAX_PROGRAM_DEPTH;

struct DenseRun
{
	const Quad *bitmaps; /* [count][stride] */
	uint32_t count;
	uint32_t stride;
};

struct RangeTest
{
	Slices column;
	uint64_t first;
	uint64_t last;
};

struct TableTest
{
	Slices column;
	uint64_t first; /* in tables[] */
	uint32_t count; /* CODE_SET: of words.  BOUNDS: of ranges.  LISTED: of positions */
};

/* Bit i of the set's word w is block first_block + 64 w + i. */
struct BlockSet
{
	uint32_t first_block;
	uint32_t first_word; /* in tables[] */
	uint32_t nwords;
};

/* The key is the column's code or key, plus the constant.  The column has up to 31 slices.  Without
 * keys the constant fits 32 signed bits, so that a sum cut to 32 bits is in the map's range only if
 * the whole sum is. */
struct MapTest
{
	StoredColumn stored;
	uint64_t constant;
	MapReader map;
};

struct Step
{
	Op op;
	bool negate;
	float share; /* for the host: an estimate of the candidates that the step keeps */
	union
	{
		DenseRun any;
		SparseSpan probe;
		uint64_t canvas_word;
		RangeTest range;
		TableTest table;
		BlockSet blocks;
		uint32_t mask;     /* in masks[] */
		uint32_t map_test; /* in map_tests[] */
		TermSpan condition;
	};
};

/* Sparse bitmaps to OR into a dense one.  A warp takes this many of their pieces. */
constexpr uint32_t UNION_WARP_PIECES = 8;

struct Union
{
	SparseSpan span;
	uint64_t first_word; /* of the result, in canvas[] */
	uint32_t nwords;
	uint32_t first_warp; /* in the launch */
};

/* The strings that a block takes. */
constexpr uint32_t SEARCH_BLOCK_STRINGS = 8 * BLOCK_THREADS;

struct Search
{
	Strings strings;
	uint64_t first_word;  /* of its map, in canvas[] */
	uint32_t automaton;   /* in automata[] */
	uint32_t first_cell;  /* or GBM_NONE */
	uint32_t first_block; /* in the launch */
};

/* TIDs as bits, block after block.  Offset o is bit o of its block's words. */
struct Mask
{
	uint64_t first_word; /* in canvas[] */
	uint32_t first_block;
	uint32_t nblocks;
	uint32_t block_words;
};

struct Axis
{
	Column column;
	uint64_t first_edge; /* in tables[] */
	uint32_t nbuckets;
	uint32_t origin; /* in the request's axes[] */
	bool has_edges;
};

struct Measure
{
	Column column;
	const uint64_t *keys; /* that sums go through, or null */
	uint32_t flags;
};

/* What becomes of a task's matches.  filter() does the first three itself. */
enum class Sink : uint8_t
{
	MASK,
	KEPT, /* also for a map, which enter_matches() then fills */
	COUNT,
	ROWS,
	POPCOUNT,
	HISTOGRAM,
	CELLS,
	COMPUTED_CELLS,
	TALLY,
	COMPUTED_TALLY
};

constexpr uint32_t SINK_COUNT = uint32_t(Sink::COMPUTED_TALLY) + 1;

/*
 * The planes of a task are the bitmaps that decide a row's cell, when no axis has edges: for each
 * axis from the last to the first, its slices and then any NULL bitmap.
 */
constexpr uint32_t MAX_POPCOUNT_PLANES = 4;
constexpr uint32_t MAX_HISTOGRAM_PLANES = 13;

/* A block keeps its cells in shared memory if they fit in this. */
constexpr uint32_t MAX_SHARED_CELL_BYTES = 30 * 1024;

/* While they fit in this, it keeps several copies of them, so that its lanes seldom contend. */
constexpr uint32_t MAX_COPIED_CELL_BYTES = 12 * 1024;

struct Task
{
	uint32_t begin; /* the positions in the window */
	uint32_t end;
	uint32_t first_tile; /* it starts at the multiple of WARP_ROWS at or below begin */
	uint32_t first_step;
	uint32_t end_step;
	Sink sink;
	bool tries_whole_quads; /* count_whole_quads() sees its matches before its sink does */
	uint32_t target;        /* in masks[], or in maps[] */
	uint32_t first_axis;
	uint32_t naxes;
	uint32_t first_measure;
	uint32_t nmeasures;
	uint32_t first_plane;
	uint32_t nplanes;
	uint32_t first_cell;
	uint32_t ncells;
	uint32_t first_summary;
	uint32_t ncopies;        /* of the cells in shared memory: a power of two, or 0 */
	uint32_t round_measures; /* how many measures a block takes in one round over its tile */
	uint64_t kept_word;      /* in canvas[]: where Sink::KEPT puts a dense bitmap of the segment */
	RowMap row_map;
};

__host__ __device__ inline void
add_summary(GbmSummary &total, const GbmSummary &part)
{
	total.count += part.count;
	total.sum_low += part.sum_low;
	total.sum_high += part.sum_high;
	if (part.min_complement > total.min_complement)
		total.min_complement = part.min_complement;
	if (part.max > total.max)
		total.max = part.max;
}

/* All pointers are to device memory. */
struct Batch
{
	const uint32_t *tile_tasks;
	const Task *tasks;
	const Step *steps;
	const Union *unions;
	const Mask *masks;
	const Map *maps;
	const MapEntry *entries;
	const Search *searches;
	const GbmAutomaton *automata;
	const MapTest *map_tests;
	const Term *terms;
	const Axis *axes;
	const Measure *measures;
	const Quad *const *planes;
	const uint64_t *tables; /* the block sets come first */

	uint32_t nunions;
	uint32_t nunion_warps;
	uint32_t nentries;
	uint32_t nsearches;
	uint32_t nsearch_blocks;

	/* Tiles stand in this order: those for masks, for maps, for kept matches, for the output. */
	uint32_t first_map_tile;
	uint32_t first_kept_tile;
	uint32_t first_output_tile;
	uint32_t ntiles;

	/* These start as zeros.  For rows, counts[0] is their number. */
	uint64_t *counts;
	GbmSummary *summaries;
	uint32_t *canvas;

	uint64_t *map_codes;

	/* What filter() leaves for later kernels, for each output tile. */
	uint32_t *tile_counts;
	Quad *matches; /* [][TILE_QUADS]; not written where the count is 0 */

	__host__ __device__ uint32_t output_tiles() const
	{
		return ntiles - first_output_tile;
	}

	__device__ uint32_t first_quad(const Task &task, uint32_t tile) const
	{
		return task.begin / WARP_ROWS * WARP_THREADS + (tile - task.first_tile) * TILE_QUADS;
	}
};

void unite(const Stream &stream, const Batch &batch);
void enter_sent(const Stream &stream, const Batch &batch);
void search_strings(const Stream &stream, const Batch &batch);
void enter_matches(const Stream &stream, const Batch &batch);

/* For the tiles [first_tile, end_tile).  by_value: some step may be Op::MAPPED or Op::CONDITION. */
void filter(const Stream &stream, const Batch &batch, uint32_t first_tile, uint32_t end_tile,
            bool by_value);

void count_whole_quads(const Stream &stream, const Batch &batch, size_t shared_bytes);

/* These each serve the tasks of one sink. */
void popcount_cells(const Stream &stream, const Batch &batch, size_t shared_bytes);
void histogram_cells(const Stream &stream, const Batch &batch, size_t shared_bytes);
void gather_cells(const Stream &stream, const Batch &batch, size_t shared_bytes);
void compute_cells(const Stream &stream, const Batch &batch, size_t shared_bytes);
void gather_rows(const Stream &stream, const Batch &batch, const uint32_t *tile_starts,
                 GbmTid *tids, uint64_t *codes);

} // namespace gbm

#endif
