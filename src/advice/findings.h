/*
 * findings.h
 *	  Of all the reasons that planning has recorded, those that explain the plan that was chosen.
 */
#ifndef GBM_FINDINGS_H
#define GBM_FINDINGS_H

#include "query/match/reasons.h"

/* The work that the bitmaps were kept from. */
typedef enum GbmWork
{
	GBM_WORK_SCAN,
	GBM_WORK_JOIN,
	GBM_WORK_AGGREGATE,
	GBM_WORK_ORDER
} GbmWork;

typedef struct GbmFinding
{
	GbmReason reason;
	GbmWork work;
	Oid target;         /* the reason's table, or its parent (tables.h) */
	char *subject_text; /* or NULL */
	Oid other_index;    /* where columns are split: the index that has the subject */
} GbmFinding;

typedef struct GbmDiagnosis
{
	List *findings; /* without repeats */
	List *served;   /* the OIDs of the targets that the plan reads from bitmaps */
	int nwhole;     /* the aggregates and orders that are served */
} GbmDiagnosis;

/* For the tables that have a gpubitmap index.  The root must be that of this plan. */
extern GbmDiagnosis gbm_diagnose(PlannerInfo *top, const PlannedStmt *plan);

#endif
