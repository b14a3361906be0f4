/*
 * replaced.h
 *	  Tells when another extension supplies a table's rows in place of its heap.
 *
 * Such an extension may keep rows elsewhere, as TimescaleDB does for a compressed chunk.  The
 * catalogs do not show that, but the table's paths do: the extension has to replace them, or the
 * planner could choose one that misses rows.
 */
#ifndef GBM_REPLACED_H
#define GBM_REPLACED_H

#include "nodes/pathnodes.h"

/*
 * Is any path of the table more than a plain scan of its heap, or for a parent, more than its
 * partitions' paths put together?  Each partition that has rows is to be asked about by itself.
 *
 * The order of the hooks does not matter.  An extension that ran earlier has left its paths for us
 * to see.  One that runs later finds our scans among the others, and treats them alike.  If the
 * answer is yes, that is recorded as a reason.
 */
extern bool gbm_paths_are_replaced(PlannerInfo *root, const RelOptInfo *table);

/* Has TimescaleDB an Append for the table that passes over chunks by the values at run time? */
extern bool gbm_chunks_are_excluded_late(const RelOptInfo *table);

#endif
