/*
 * tallies.h
 *	  One attempt to have engines merge an aggregation's groups, with a tally for each grouping set.
 *
 * Distinct counts and the best groups do not add up from parts.  So the tables are gathered while
 * the plan runs, and the rows that reach the backend meanwhile are noted as seeds.  The engine is
 * called last.  An attempt that fails leaves the groups incomplete, and the plan must be run again.
 */
#ifndef GBM_TALLIES_H
#define GBM_TALLIES_H

#include "aggregate/tally_request.h"

typedef struct GbmTallies
{
	MemoryContext context; /* for all that must last to the end, such as readers and counters */
	const char *failure;   /* once the attempt has failed: why, as a phrase */

	/* The rest is private. */
	GbmGroups *groups;
	GbmBoundShortlist shortlist;
	int ninputs;
	GbmTallyValues **values; /* by input */
	GbmTallyRequest *requests[GBM_MAX_SETS];
	List *readers;
	MemoryContext seed_context;
	List *seeds; /* of GbmGroupKey */
	Size held_bytes;
} GbmTallies;

/* Becomes groups->tallies.  The groups are empty. */
extern void gbm_tallies_begin(GbmGroups *groups, List *passes, const GbmBoundShortlist *shortlist);

/* For the bound sources of each table, by input, in the attempt's memory. */
extern void gbm_tallies_admit(GbmTallies *tallies, const GbmScope *driver, GbmAxisSource *sources,
                              ExprContext *econtext);

/* Takes over the attempt of the table's reader. */
extern void gbm_tallies_add(GbmTallies *tallies, const GbmCountedTable *table);

/* The attempt counts the context's memory as its own. */
extern void gbm_tallies_hold_memory(GbmTallies *tallies, MemoryContext context);

typedef enum GbmTallyOutcome
{
	GBM_TALLY_DONE,
	GBM_TALLY_EXPIRED, /* a view has, so another attempt may succeed */
	GBM_TALLY_FAILED
} GbmTallyOutcome;

/* Completes the groups, unless the attempt has failed, and ends it. */
extern GbmTallyOutcome gbm_tallies_end(GbmTallies *tallies, GbmTallyCounts *counts);

/* The most that an attempt may hold for its tables, and again for its seeds. */
extern Size gbm_tallies_memory_limit(void);

#endif
