/*
 * request.h
 *	  What an engine is asked to evaluate, and the shape of its answer.
 *
 * A request covers a window of heap blocks, and has one task for each segment that reaches into the
 * window.  A task's matches are the positions that lie in the window, are not dead, and satisfy the
 * task's program.  The parts of a request are flat arrays of structs without pointers or padding,
 * linked by index, so the same bytes serve in a backend, on the wire and on the GPU.
 */
#ifndef GBM_REQUEST_H
#define GBM_REQUEST_H

#include <stdbool.h>

#include "engine/format.h"

#define GBM_NONE UINT32_MAX /* in place of an index */

#define GBM_MAX_PROGRAM_DEPTH 32u /* a lone leaf has depth 1 */
#define GBM_MAX_PROGRAM_NODES 4096u
#define GBM_MAX_MASKS 64u
#define GBM_MAX_AXES 5u
#define GBM_MAX_MEASURES 32u
#define GBM_MAX_CELLS (1u << 22)
#define GBM_MAX_RESULT_ROWS (1u << 22)

/* One column of one segment. */
typedef struct GbmColumn
{
	uint64_t ncodes;  /* codes are below this; 0 if no row has one */
	uint32_t bitmaps; /* in blobs[]; that entry gives the encoding */
	uint32_t keys;    /* in blobs[]: a dictionary for GBM_MEASURE_SUM to go through, or GBM_NONE */
} GbmColumn;

/* Inclusive.  A leaf's ranges ascend, do not overlap, and stay below the column's ncodes. */
typedef struct GbmCodeRange
{
	uint64_t first;
	uint64_t last;
} GbmCodeRange;

/* Programs are two-valued: the backend has already resolved SQL's NULL logic. */
typedef enum GbmOp
{
	GBM_OP_TRUE = 1,
	GBM_OP_FALSE,
	GBM_OP_AND,    /* one or more children */
	GBM_OP_OR,     /* one or more children */
	GBM_OP_NOT,    /* one child */
	GBM_OP_CODES,  /* the row has a code in one of the ranges; false for a NULL row */
	GBM_OP_NULLS,  /* the row is NULL in the column */
	GBM_OP_BLOCKS, /* the row's heap block is in the request's block set */
	GBM_OP_MASK    /* the row's TID is a match of a task that scatters into the mask */
} GbmOp;

/* Nodes stand in prefix order: a node's children follow it, each with its own subtree. */
typedef struct GbmNode
{
	uint32_t op;          /* GbmOp */
	uint32_t size;        /* nodes in this subtree, itself included */
	uint32_t operand;     /* CODES and NULLS: in columns[].  MASK: the mask's number */
	uint32_t first_range; /* CODES: in ranges[] */
	uint32_t nranges;     /* CODES: at least 1 */
} GbmNode;

/*
 * An axis sorts a task's matches into buckets by one column, which is not GBM_ENCODING_ELEMENTS.
 * Without edges, each code is a bucket, and nbuckets is ncodes + 1.  With edges, which are
 * ascending codes, a row's bucket is the number of edges at or below its code, and nbuckets is
 * nedges + 2.  NULL is always the last bucket.
 */
typedef struct GbmAxis
{
	uint32_t column;     /* in columns[] */
	uint32_t first_edge; /* in edges[], or GBM_NONE */
	uint32_t nbuckets;   /* unused by GBM_OUTPUT_ROWS */
} GbmAxis;

/* What a measure must fill in besides its count.  The other fields stay as they were. */
#define GBM_MEASURE_SUM 1u
#define GBM_MEASURE_MIN 2u
#define GBM_MEASURE_MAX 4u

/* A summary, for each cell, of one column, which is not GBM_ENCODING_ELEMENTS. */
typedef struct GbmMeasure
{
	uint32_t column; /* in columns[] */
	uint32_t flags;  /* GBM_MEASURE_* */
} GbmMeasure;

/*
 * One segment's share of a request.  A task either scatters its matches into a mask in heap space,
 * through which segments of another index can read them, or adds them to the output.  Scattering
 * tasks come first in the request, and their programs read no mask.
 */
typedef struct GbmTask
{
	uint32_t nrows;
	uint32_t first_block;   /* the lowest and highest heap block in the row map */
	uint32_t last_block;    /* inclusive */
	uint32_t max_offset;    /* no TID in the row map has a higher offset */
	uint32_t row_map;       /* in blobs[]; may be GBM_NONE if gbm_task_needs_row_map() denies it */
	uint32_t dead;          /* in blobs[], or GBM_NONE */
	uint32_t program;       /* its root, in nodes[] */
	uint32_t mask;          /* the mask to scatter into, or GBM_NONE */
	uint32_t first_axis;    /* in axes[]: the request's task_axes of them */
	uint32_t first_measure; /* in measures[]: the request's task_measures of them */
	uint32_t first_cell;    /* where its cells start in the result; tasks may share cells */
} GbmTask;

typedef enum GbmOutput
{
	/* Each match's TID, and its code in the column of each axis. */
	GBM_OUTPUT_ROWS = 1,

	/*
	 * Counts and measures.  A task has one cell for each combination of buckets, the last axis
	 * varying fastest, and a single cell if there is no axis.
	 */
	GBM_OUTPUT_CELLS = 2
} GbmOutput;

/* The fixed part of a request. */
typedef struct GbmRequestHeader
{
	uint32_t output;      /* GbmOutput */
	uint32_t first_block; /* the window */
	uint32_t end_block;   /* exclusive */
	uint32_t capacity;    /* the result's rows, or its cells */
	uint32_t task_axes; /* up to GBM_MAX_AXES for cells, GBM_MAX_AXES + GBM_MAX_MEASURES for rows */
	uint32_t task_measures; /* 0 for rows */
	uint32_t nmasks;

	/* Bit i of block_words[w] is block first_set_block + 64 w + i.  The set has no others. */
	uint32_t first_set_block;

	uint32_t nblobs;
	uint32_t ntasks;
	uint32_t ncolumns;
	uint32_t nnodes;
	uint32_t nranges;
	uint32_t naxes;
	uint32_t nedges;
	uint32_t nmeasures;
	uint32_t nblock_words;
	uint32_t reserved; /* zero */
} GbmRequestHeader;

typedef struct GbmRequest
{
	GbmRequestHeader header;
	const GbmBlobInfo *blobs;
	const GbmTask *tasks;
	const GbmColumn *columns;
	const GbmNode *nodes;
	const GbmCodeRange *ranges;
	const GbmAxis *axes;
	const uint64_t *edges;
	const GbmMeasure *measures;
	const uint64_t *block_words;
} GbmRequest;

/*
 * One measure of one cell, over the rows that are not NULL in its column.  All zeros is the empty
 * summary.  The sum is of codes, or of their keys if the column names a dictionary.  It equals
 * sum_low + 2^32 sum_high, and engines may divide it differently between the two.
 */
typedef struct GbmSummary
{
	uint64_t count;
	uint64_t sum_low;
	uint64_t sum_high;
	uint64_t min_complement; /* ~(least code), so that it too combines by maximum */
	uint64_t max;            /* greatest code */
} GbmSummary;

/*
 * The caller owns the arrays and starts the result zeroed (tids and codes may hold anything).  An
 * engine adds to what is there, so a request may be evaluated a few tasks at a time.  After a
 * failure the contents are undefined.
 */
typedef struct GbmResult
{
	/* GBM_OUTPUT_ROWS: by task, and by position within a task. */
	uint32_t nrows;
	bool overflowed; /* the matches exceed the capacity; the rows are then undefined */
	GbmTid *tids;    /* [capacity] */
	uint64_t *codes; /* [capacity][task_axes], with GBM_NULL_CODE for NULL */

	/* GBM_OUTPUT_CELLS */
	uint64_t *counts;      /* [capacity] */
	GbmSummary *summaries; /* [capacity][task_measures] */
} GbmResult;

#ifdef __cplusplus
extern "C"
{
#endif

	/*
	 * Does the task need its row map?  It does if it yields rows, scatters, reads blocks or a mask,
	 * or reaches outside the window.
	 */
	extern bool gbm_task_needs_row_map(const GbmRequest *request, const GbmTask *task);

	/* A bit for each mask that the task's program reads. */
	extern uint64_t gbm_task_masks_read(const GbmRequest *request, const GbmTask *task);

	/*
	 * Checks every index, count and rule of this file, for a request whose arrays have the lengths
	 * in its header.  Returns NULL, or a static description of the first fault.  Engines may assume
	 * that a request passes.
	 */
	extern const char *gbm_request_check(const GbmRequest *request);

#ifdef __cplusplus
}
#endif

#endif
