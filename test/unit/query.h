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
} Query;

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

/* Nodes go in prefix order.  Close an operator after its children. */
extern uint32_t query_add_node(Query *query, GbmOp op, uint32_t operand);
extern void query_close_node(Query *query, uint32_t node);
extern void query_add_range(Query *query, uint32_t column, uint64_t first, uint64_t last);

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

/*
 * Rows get room for every row of every task.  A chained query has several windows, tasks that keep
 * their matches, and tasks of unlike shapes that start from those.  So has one random query in
 * four.
 */
extern Query random_query(const Sample *sample, Random *random);
extern Query random_chained_query(const Sample *sample, Random *random);

/* Changes an array of a query. */
#define QUERY_EDIT(query, type, array) ((type *) (query)->request.array)

/* A zeroed result of the request's capacity. */
extern GbmResult result_allocate(const GbmRequestHeader *header);
extern void result_free(GbmResult *result);

#endif
