/*
 * query.h
 *	  Requests over a sample, put together by hand or at random.
 */
#ifndef GBM_TEST_QUERY_H
#define GBM_TEST_QUERY_H

#include "sample.h"

#define MAX_QUERY_TASKS 120

/* The request's arrays, but for its blobs, are malloc'ed at their exact lengths. */
typedef struct Query
{
	const Sample *sample;
	GbmRequest request;
	const Segment *segments[MAX_QUERY_TASKS]; /* of each task */
	const Column **columns;                   /* of each entry of request.columns[] */
	bool computes; /* a random query draws computed columns and maps too */
} Query;

/*
 * The functions below take a column by its number in the latest task's segment, or as it came from
 * query_add_computed(), which marks it with this bit.
 */
#define COMPUTED 0x80000000u

typedef struct Terms
{
	uint32_t count;
	GbmTerm items[GBM_MAX_TERMS];
} Terms;

/* It starts with one window. */
extern Query query_begin(const Sample *sample, GbmOutput output);
extern void query_free(Query *query);

/* The new window holds all of the sample.  Tasks go into the latest one. */
extern GbmHeapWindow *query_add_window(Query *query);
extern GbmHeapWindow *query_latest_window(Query *query);

/*
 * The task fills the mask, or with GBM_NONE adds to the result, unless the caller then changes its
 * sink.  Each of the functions that follow adds to the latest task.
 */
extern GbmTask *query_add_task(Query *query, const Segment *segment, uint32_t mask);
extern GbmTask *query_latest_task(Query *query);
extern const Segment *query_latest_segment(const Query *query);

/* Lists about one position in so many as hidden: alone and in runs, and often the last. */
extern void query_hide_random_positions(Query *query, Random *random, uint32_t rarity);

/* A computed column has a shape, but neither codes nor blobs. */
extern const Column *query_column(const Query *query, uint32_t number);

/* These two return a place in request.columns[], as a term wants it. */
extern uint32_t query_add_column(Query *query, uint32_t number, bool with_keys);
extern uint32_t query_add_entry(Query *query, GbmColumn item, const Column *column);

extern void terms_add(Terms *terms, GbmTermOp op, uint32_t operand, uint64_t constant);
extern uint32_t query_add_computed(Query *query, const Terms *terms, uint64_t ncodes);

/* Entries and tasks go to the latest map. */
extern uint32_t query_add_map(Query *query, uint32_t nkeys, uint64_t ncodes);
extern void query_send_entry(Query *query, uint64_t key, uint64_t code);
extern void query_add_map_task(Query *query, const Segment *segment);

/* Nodes go in prefix order.  Close an operator after its children. */
extern uint32_t query_add_node(Query *query, GbmOp op, uint32_t operand);
extern void query_close_node(Query *query, uint32_t node);
extern void query_add_range(Query *query, uint32_t column, uint64_t first, uint64_t last);
extern void query_add_mapped(Query *query, uint32_t column, uint32_t map);

/* Adds a leaf of at most so many ranges. */
extern void query_add_random_ranges(Query *query, Random *random, uint32_t column,
                                    uint32_t nranges);

/* With GBM_NONE edges each code is a bucket. */
extern void query_add_axis(Query *query, Random *random, uint32_t column, uint32_t nedges);
extern void query_add_measure(Query *query, uint32_t column, uint32_t flags, bool with_keys);

/* Lengthens the latest window's set of blocks, and returns the new words for the caller to fill. */
extern uint64_t *query_add_block_words(Query *query, uint32_t nwords);

/* Gives the tasks their cells, and sizes the result to suit them. */
extern void query_finish(Query *query, bool shared_cells);

/* Its last step: gives a cell to each map whose repeats an engine must report. */
extern void query_ask_for_repeats(Query *query);

/*
 * Rows get room for every row of every task.  A chained query has several windows, tasks that keep
 * their matches, and tasks of unlike shapes that start from those.  So has one random query in
 * four.  A computing query is either kind, with computed columns and maps.
 */
extern Query random_query(const Sample *sample, Random *random);
extern Query random_chained_query(const Sample *sample, Random *random);
extern Query random_computing_query(const Sample *sample, Random *random);

/* Changes an array of a query. */
#define QUERY_EDIT(query, type, array) ((type *) (query)->request.array)

/* Makes room for so many more items, and gives the first of them. */
#define QUERY_EXTEND(query, type, array, count)                                                    \
	((query)->request.array =                                                                      \
	     must_resize(QUERY_EDIT(query, type, array),                                               \
	                 ((query)->request.header.n##array + (count)) * sizeof(type)),                 \
	 (query)->request.header.n##array += (count),                                                  \
	 QUERY_EDIT(query, type, array) + (query)->request.header.n##array - (count))

/* The most that the CPU engine may allocate for the request, besides a tally's tables. */
extern uint64_t evaluation_bytes(const GbmRequest *request);

/* A zeroed result of the request's capacity. */
extern GbmResult result_allocate(const GbmRequestHeader *header);
extern void result_free(GbmResult *result);

#endif
