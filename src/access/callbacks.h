/*
 * callbacks.h
 *	  The access method's callbacks that write, estimate or validate.  scan.h has those that read.
 */
#ifndef GBM_CALLBACKS_H
#define GBM_CALLBACKS_H

#include "access/amapi.h"

/* build.c */
extern IndexBuildResult *gbm_build(Relation heap, Relation index, struct IndexInfo *info);
extern void gbm_build_empty(Relation index);

/* cost.c */
extern void gbm_cost_estimate(struct PlannerInfo *root, struct IndexPath *path, double loop_count,
                              Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
                              double *correlation, double *pages);

/* insert.c */
extern bool gbm_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation heap,
                       IndexUniqueCheck check_unique, bool unchanged, struct IndexInfo *info);
extern void gbm_insert_cleanup(Relation index, struct IndexInfo *info);

/* vacuum.c */
extern IndexBulkDeleteResult *gbm_vacuum_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
                                                IndexBulkDeleteCallback is_dead, void *argument);
extern IndexBulkDeleteResult *gbm_vacuum_cleanup(IndexVacuumInfo *info,
                                                 IndexBulkDeleteResult *stats);

/* validate.c */
extern bool gbm_validate(Oid class_oid);

#endif
