/*
 * request.h
 *	  What an engine is asked to evaluate, and the shape of its answer.
 *
 * A request is a list of tasks, each over one segment.  The segments may belong to any indexes and
 * tables.  A task's matches are the positions that lie in its window, are neither dead nor hidden,
 * and satisfy its program.  They go into the result, or stay in the engine for other tasks to read.
 *
 * The parts of a request are flat arrays of structs without pointers or padding, linked by index,
 * so the same bytes serve in a backend, on the wire and on the GPU.
 */
#ifndef GBM_REQUEST_H
#define GBM_REQUEST_H

#include <stdbool.h>

#include "engine/automaton.h"
#include "engine/format.h"
#include "engine/tally.h"
#include "engine/term.h"

#define GBM_NONE UINT32_MAX /* in place of an index */

#define GBM_MAX_PROGRAM_DEPTH 32u /* a lone leaf has depth 1 */
#define GBM_MAX_PROGRAM_NODES 4096u
#define GBM_MAX_MASKS 64u /* of one window */
#define GBM_MAX_AXES 5u
#define GBM_MAX_MEASURES 1024u /* of one task */
#define GBM_MAX_CELLS (1u << 22)
#define GBM_MAX_SUMMARIES (1u << 27)
#define GBM_MAX_ROW_CODES 64u
#define GBM_MAX_MAP_KEYS (1u << 30)
#define GBM_MAX_MAP_BYTES (1u << 30) /* gbm_map_bytes() of all of a request's maps together */
#define GBM_MAX_RESULT_ROWS (1u << 22)

/*
 * A range of one table's heap blocks, with what its tasks share in heap space: a set of blocks, and
 * masks.  A mask is a set of TIDs, through which a segment reads the matches of another index.
 */
typedef struct GbmHeapWindow
{
	uint32_t first_block;
	uint32_t end_block; /* exclusive */

	/* Bit i of the set's word w is block first_set_block + 64 w + i.  The set has no others. */
	uint32_t first_set_block;
	uint32_t first_block_word; /* in block_words[] */
	uint32_t nblock_words;

	/* Every task that fills one of the masks lies in this stretch of tasks[]. */
	uint32_t nmasks;
	uint32_t first_mask_task;
	uint32_t nmask_tasks;
} GbmHeapWindow;

/*
 * One column of one segment.  It is stored, or it is computed by a value program (term.h) from
 * stored columns of the segment.  A computed column serves wherever a sliced one does.  Its code is
 * the program's value, read as unsigned, and it is NULL where that is NULL or not below ncodes.
 */
typedef struct GbmColumn
{
	uint64_t ncodes;  /* codes are below this; 0 if no row has one */
	uint32_t bitmaps; /* in blobs[]; that entry gives the encoding */

	/*
	 * In blobs[]: its dictionary, or GBM_NONE.  GBM_MEASURE_SUM and GBM_TERM_KEY go through one of
	 * 64-bit keys, and may not be used on a column that has one of strings.
	 */
	uint32_t keys;

	/* A stored column has no terms.  A computed one has GBM_NONE for its bitmaps and keys. */
	uint32_t first_term; /* in terms[] */
	uint32_t nterms;
} GbmColumn;

/* A search finds the strings of a dictionary that an automaton accepts. */
typedef struct GbmSearch
{
	uint32_t strings;   /* in blobs[] */
	uint32_t automaton; /* in automata[] */

	/*
	 * GBM_NONE, or in the result's counts[]: string 64 c + i, if found, sets bit i of the c'th cell
	 * from here.  Only searches of the same map may add to those cells, and only one task read it.
	 */
	uint32_t first_cell;
} GbmSearch;

static inline uint32_t
gbm_search_cell_count(uint32_t nstrings)
{
	return (nstrings + 63) / 64;
}

/*
 * A map holds some of the keys from 0 to nkeys - 1, each with a code or NULL.  It belongs to no
 * segment.  It has the entries that are sent with it, and one for each match of the tasks that fill
 * it.  A task that fills a mask or a map may read only maps whose ntasks is 0.
 *
 * A key that is entered more than once gets any one of its codes.  If a task of the result reads
 * such a map, itself or through its source, the engine makes counts[repeat_cell] other than zero.
 * It leaves that cell alone if no key repeats.
 */
typedef struct GbmMap
{
	uint64_t ncodes;      /* codes are below this; 0 for a plain set, whose codes are all NULL */
	uint32_t nkeys;       /* up to GBM_MAX_MAP_KEYS */
	uint32_t repeat_cell; /* in the result's counts[]; or GBM_NONE, as it must be for rows */
	uint32_t first_entry; /* in entries[], in any order */
	uint32_t nentries;

	/* Every task that fills the map lies in this stretch of tasks[]. */
	uint32_t first_task;
	uint32_t ntasks;

	/*
	 * A plain set without tasks or a repeat_cell may have searches, of dictionaries of nkeys
	 * strings.  It then holds the number of each string that any of them finds.
	 */
	uint32_t first_search; /* in searches[] */
	uint32_t nsearches;
} GbmMap;

typedef struct GbmMapEntry
{
	uint64_t key;  /* below the map's nkeys */
	uint64_t code; /* below its ncodes, or GBM_NULL_CODE */
} GbmMapEntry;

/* The most memory that an engine takes for a map, beyond a few words. */
static inline uint64_t
gbm_map_bytes(const GbmMap *map)
{
	return map->nkeys / 8 + (map->ncodes > 0 ? map->nkeys * (uint64_t) sizeof(uint64_t) : 0);
}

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
	GBM_OP_BLOCKS, /* the row's heap block is in the window's block set */
	GBM_OP_MASK,   /* the row's TID is in one of the window's masks */

	/*
	 * A map holds the row's code as a key.  False for a NULL row.  The column is not
	 * GBM_ENCODING_ELEMENTS.  This is quickest for a stored column, or one computed by a lone
	 * GBM_TERM_CODE.  Under an AND, put the leaf that drops most rows first.
	 */
	GBM_OP_MAPPED
} GbmOp;

/* Nodes stand in prefix order: a node's children follow it, each with its own subtree. */
typedef struct GbmNode
{
	uint32_t op;          /* GbmOp */
	uint32_t size;        /* nodes in this subtree, itself included */
	uint32_t operand;     /* CODES, NULLS and MAPPED: in columns[].  MASK: the mask's number */
	uint32_t first_range; /* CODES: in ranges[].  MAPPED: in maps[] */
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
	uint32_t nbuckets;   /* like the edges, used only for cells */

	/* For a tally. */
	uint32_t key; /* in tally_keys[] */
	uint64_t base;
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

/* Where a task's matches go.  Only a task for the result has measures and cells. */
typedef enum GbmSink
{
	GBM_SINK_RESULT = 0,
	GBM_SINK_MASK, /* into a mask of its window; its own program reads no mask */
	GBM_SINK_KEPT, /* to the tasks that name it as their source */

	/*
	 * Into a map.  The column of its first axis gives each match's key, and a match is skipped if
	 * that is NULL or not below nkeys.  The column of its second axis, which it has unless the map
	 * is a plain set, gives the code, and has no more codes than the map.
	 */
	GBM_SINK_MAP,

	GBM_SINK_NONE /* the task is left out, and its blobs need not be at hand */
} GbmSink;

/*
 * One program over one segment.  What a task leaves in a mask or map, or keeps, lasts until the end
 * of the request.  An engine runs such a task before those that read it, and may run it more than
 * once.
 */
typedef struct GbmTask
{
	uint32_t nrows;
	uint32_t first_block; /* the lowest and highest heap block in the row map */
	uint32_t last_block;  /* inclusive */
	uint32_t max_offset;  /* no TID in the row map has a higher offset */
	uint32_t row_map;     /* in blobs[]; may be GBM_NONE if gbm_task_needs_row_map() denies it */
	uint32_t dead;        /* in blobs[], or GBM_NONE */
	uint32_t window;      /* in windows[] */
	uint32_t program;     /* its root, in nodes[] */

	/*
	 * GBM_NONE, or for a task of the result: an earlier task over the same segment, which keeps its
	 * matches.  Only those rows can then match.  The CPU engine keeps one task's matches at a time,
	 * so tasks with the same source should stand together.
	 */
	uint32_t source;

	uint32_t sink;          /* GbmSink */
	uint32_t mask;          /* GBM_SINK_MASK: its number in the window.  GBM_SINK_MAP: in maps[] */
	uint32_t first_axis;    /* in axes[] */
	uint32_t naxes;         /* up to GBM_MAX_AXES for cells; row_codes for rows */
	uint32_t first_measure; /* in measures[] */
	uint32_t nmeasures;     /* up to GBM_MAX_MEASURES for cells; 0 for rows */
	uint32_t first_cell;    /* in the result's counts[]; tasks may share cells */
	uint32_t first_summary; /* in its summaries[]: nmeasures for each cell in turn */

	/* The rows that the snapshot does not see: those of a bitmap, and a few more. */
	uint32_t hidden;       /* in blobs[]: a set of one bitmap; or GBM_NONE */
	uint32_t first_hidden; /* in positions[]: strictly ascending, and below nrows */
	uint32_t nhidden;
} GbmTask;

typedef enum GbmOutput
{
	/* Each match's TID, and its code in the column of each axis. */
	GBM_OUTPUT_ROWS = 1,

	/*
	 * Counts and measures.  A task has one cell for each combination of buckets, the last axis
	 * varying fastest, and a single cell if there is no axis.
	 */
	GBM_OUTPUT_CELLS = 2,

	/* A row for each group of a tally (tally.h), in any order. */
	GBM_OUTPUT_GROUPS = 3
} GbmOutput;

/*
 * The arrays of a request, as X(name, type of an item, check).  The header's counts, the request's
 * pointers, the backend's buffers, the wire format, the checks and the fuzzers all come from this
 * list, and the service's parts share every array but the tasks.  So a new array is one line here.
 *
 * The check is a function of request_check.c that is given each item.  It may rely on the arrays
 * above it.  Items that mean something only to the task that names them, or to a tally, are checked
 * with that.
 */
#define GBM_REQUEST_ARRAYS(X)                                                                      \
	X(blobs, GbmBlobInfo, check_blob)                                                              \
	X(windows, GbmHeapWindow, check_window)                                                        \
	X(entries, GbmMapEntry, checked_with_task)                                                     \
	X(automata, GbmAutomaton, checked_with_task)                                                   \
	X(searches, GbmSearch, check_search)                                                           \
	X(maps, GbmMap, check_map)                                                                     \
	X(terms, GbmTerm, checked_with_task)                                                           \
	X(columns, GbmColumn, check_column)                                                            \
	X(nodes, GbmNode, checked_with_task)                                                           \
	X(ranges, GbmCodeRange, checked_with_task)                                                     \
	X(axes, GbmAxis, checked_with_task)                                                            \
	X(edges, uint64_t, checked_with_task)                                                          \
	X(measures, GbmMeasure, checked_with_task)                                                     \
	X(block_words, uint64_t, checked_with_task)                                                    \
	X(positions, uint32_t, checked_with_task)                                                      \
	X(tally_keys, GbmTallyKey, checked_with_task)                                                  \
	X(seeds, GbmSeedValue, checked_with_task)                                                      \
	X(seed_strings, uint8_t, checked_with_task)                                                    \
	X(addends, GbmAddend, checked_with_task)                                                       \
	X(scores, GbmScore, checked_with_task)                                                         \
	X(tasks, GbmTask, check_task)

#define GBM_ARRAY_LENGTH(name, type, check) uint32_t n##name;
#define GBM_ARRAY_POINTER(name, type, check) const type *name;
#define GBM_ARRAY_NUMBER(name, type, check) GBM_ARRAY_OF_##name,

enum
{
	GBM_REQUEST_ARRAYS(GBM_ARRAY_NUMBER) GBM_REQUEST_ARRAY_COUNT
};

/* The fixed part of a request: the shape of its result, and then nblobs, nwindows and so on. */
typedef struct GbmRequestHeader
{
	uint32_t output;   /* GbmOutput */
	uint32_t capacity; /* the result's rows, or its cells */
	uint32_t
		row_codes; /* with each row: up to GBM_MAX_ROW_CODES, or a group's words; 0 for cells */
	uint32_t nsummaries; /* of all cells together; else 0 */
	GbmTally tally;      /* for groups */
	GBM_REQUEST_ARRAYS(GBM_ARRAY_LENGTH)
} GbmRequestHeader;

typedef struct GbmRequest
{
	GbmRequestHeader header;
	GBM_REQUEST_ARRAYS(GBM_ARRAY_POINTER)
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
 * engine adds to what is there, so any request but a tally may be evaluated a few tasks at a time.
 * After a failure the contents are undefined.
 */
typedef struct GbmResult
{
	/* GBM_OUTPUT_ROWS, by task and by position within a task; and GBM_OUTPUT_GROUPS. */
	uint32_t nrows;
	bool overflowed; /* they exceed the capacity, or a tally its memory; they are then undefined */
	union
	{
		GbmTid *tids;    /* [capacity] */
		uint64_t *nulls; /* the same for groups: a bit for each key that is NULL */
	};
	uint64_t *codes; /* [capacity][row_codes], with GBM_NULL_CODE for NULL */

	/* GBM_OUTPUT_CELLS */
	uint64_t *counts;      /* [capacity] */
	GbmSummary *summaries; /* [nsummaries] */
} GbmResult;

static inline bool
gbm_column_has_strings(const GbmRequest *request, const GbmColumn *column)
{
	return column->keys != GBM_NONE && request->blobs[column->keys].kind == GBM_BLOB_STRINGS;
}

/* Does the task fill one of a window's masks, which are given as a bit for each? */
static inline bool
gbm_task_fills_masks(const GbmTask *task, uint32_t window, uint64_t masks)
{
	return task->sink == GBM_SINK_MASK && task->window == window &&
	       ((masks >> task->mask) & 1) != 0;
}

#ifdef __cplusplus
extern "C"
{
#endif

	/*
	 * Does the task need its row map?  It does if it yields rows, fills a mask, reads blocks or a
	 * mask, or reaches outside its window.
	 */
	extern bool gbm_task_needs_row_map(const GbmRequest *request, const GbmTask *task);

	/* A bit for each mask that the task's program reads. */
	extern uint64_t gbm_task_masks_read(const GbmRequest *request, const GbmTask *task);

	/* Takes a place in one of the request's arrays. */
	typedef void (*GbmVisitor)(uint32_t place, void *argument);

	/* Visits the blobs that the task itself reads, some of them more than once. */
	extern void gbm_task_visit_blobs(const GbmRequest *request, const GbmTask *task,
	                                 GbmVisitor visit, void *argument);

	/* Visits the maps that the task itself reads, some of them more than once. */
	extern void gbm_task_visit_maps(const GbmRequest *request, const GbmTask *task,
	                                GbmVisitor visit, void *argument);

	/*
	 * Visits the tasks whose matches it reads:
	 * its source, and those that fill its masks and maps.
	 */
	extern void gbm_task_visit_inputs(const GbmRequest *request, const GbmTask *task,
	                                  GbmVisitor visit, void *argument);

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
