/*
 * tally_request.h
 *	  The request that tallies one grouping set, over all tables, and the groups that come back.
 */
#ifndef GBM_TALLY_REQUEST_H
#define GBM_TALLY_REQUEST_H

#include "aggregate/scores.h"
#include "aggregate/tally_values.h"

typedef struct GbmTallyRequest GbmTallyRequest;

/* What EXPLAIN ANALYZE shows. */
typedef struct GbmTallyCounts
{
	uint64 nseeds;
	uint64 nportions;
	uint64 ngroups; /* that the engine returned */
	uint64 nabandoned;
	const char *latest_failure; /* why an attempt was given up, as a phrase; or NULL */
} GbmTallyCounts;

/*
 * Takes the set's passes out of all.  The values are by input, and may serve several requests.
 * Lives in CurrentMemoryContext.
 */
extern GbmTallyRequest *gbm_tally_request_create(GbmGroups *groups, int set, List *passes,
                                                 GbmTallyValues *const *values);

/*
 * The table must last as long as the request.  False if an engine would refuse so much, or if the
 * request's memory context now has over max_bytes.
 */
extern bool gbm_tally_request_add(GbmTallyRequest *request, const GbmCountedTable *table,
                                  Size max_bytes);

/* For a group, or a group's value, that the backend has.  It follows the last table. */
extern void gbm_tally_request_seed(GbmTallyRequest *request, const GbmGroupKey *key);

/*
 * Has an engine make the tally, in portions if need be, and adds what it returns to the groups.
 * Returns NULL, or why that failed part of the way.  Check the readers afterwards.
 */
extern const char *gbm_tally_request_finish(GbmTallyRequest *request,
                                            const GbmBoundShortlist *shortlist,
                                            GbmTallyCounts *counts);

/* The most portions that a tally may have. */
extern uint32 gbm_tally_max_portion_bits(bool on_gpu);

/* The groups that one call may return, if each has so many words. */
extern uint32 gbm_tally_capacity(uint32 row_words);

#endif
