/*
 * tables.h
 *	  The tables of a statement that has been planned, and the names by which advice knows them.
 */
#ifndef GBM_ADVICE_TABLES_H
#define GBM_ADVICE_TABLES_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Keeps the planner's state, once it has all its paths and before it makes a plan of one. */
extern void gbm_keep_planning(PlannerInfo *top);

/* The state that was kept for this plan, or NULL. */
extern PlannerInfo *gbm_kept_planning(const PlannedStmt *plan);

/* The PlannerInfo of the statement and of each of its subqueries. */
extern List *gbm_query_levels(PlannerInfo *top);

/* The RelOptInfos of one level's tables.  A UNION ALL of tables counts as one with partitions. */
extern List *gbm_level_tables(PlannerInfo *root);

/* The RelOptInfos of a table's partitions that may have rows, or the table itself. */
extern List *gbm_leaves(PlannerInfo *root, RelOptInfo *table);

/*
 * The table on which CREATE INDEX would give this one an index: the partitioned table or hypertable
 * that the query names, or else the table itself.
 */
extern Oid gbm_target_of(PlannerInfo *root, const RelOptInfo *rel);

/* An expression over a table of the query, restated for one of its partitions. */
extern Node *gbm_for_partition(PlannerInfo *root, Node *expr, const RelOptInfo *leaf);

/* The OIDs of the heaps that get an index when the target does. */
extern List *gbm_heaps_of_target(Oid target);

/* Quoted for SQL.  A name to read has its schema only if the search path does not find it. */
extern char *gbm_name_to_read(Oid relation);
extern char *gbm_name_to_run(Oid relation);

#endif
