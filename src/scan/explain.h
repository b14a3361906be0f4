/*
 * explain.h
 *	  What EXPLAIN says of a GpuBitmapScan.
 */
#ifndef GBM_EXPLAIN_SCAN_H
#define GBM_EXPLAIN_SCAN_H

#include "nodes/execnodes.h"
#include "query/read/reader.h"

struct ExplainState;

/* Holds no pointer, so it can be shared. */
typedef struct GbmScanCounts
{
	GbmReadCounts read;
	uint64 nheap_fetches;
	uint64 nremoved_by_recheck;
} GbmScanCounts;

/* Adds one participant's counts to another's.  Quick enough to run under a spinlock. */
extern void gbm_scan_counts_add(GbmScanCounts *sum, const GbmScanCounts *part);

extern void gbm_explain_scan(PlanState *state, List *index_oids, List *pushed, bool is_index_only,
                             const GbmScanCounts *counts, List *ancestors, struct ExplainState *es);

/* For a count that is often zero, which the text format then leaves out. */
extern void gbm_explain_rare_count(const char *label, uint64 count, struct ExplainState *es);

/* An expression of the node's plan, as SQL. */
extern char *gbm_explain_expression(PlanState *state, Node *expr, List *ancestors,
                                    struct ExplainState *es);

/* Does the index store a numeric column in the format that REINDEX would improve on? */
extern bool gbm_has_format_1_numerics(Oid index_oid);

#endif
