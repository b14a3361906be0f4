/*
 * trial.h
 *	  Plans a query as if its tables had other gpubitmap indexes.  Such a plan is never run.
 */
#ifndef GBM_TRIAL_H
#define GBM_TRIAL_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

typedef struct GbmTrial
{
	PlannedStmt *plan;
	PlannerInfo *root; /* NULL if another extension has replaced the plan */
} GbmTrial;

/*
 * In CurrentMemoryContext, leaving the query as it is.  Each table in the list of GbmTableColumns
 * has indexes on its columns, as many to each as fit, in place of its own gpubitmap indexes.
 */
extern GbmTrial gbm_trial(const Query *query, const char *text, List *tables);

extern bool gbm_is_trial(const PlannerInfo *root);

extern void gbm_trial_init(void);

#endif
