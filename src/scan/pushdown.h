/*
 * pushdown.h
 *	  Divides a scan's clauses into those that its indexes answer and those left as a filter.
 */
#ifndef GBM_PUSHDOWN_H
#define GBM_PUSHDOWN_H

#include "query/match/clause.h"
#include "scan/planned_index.h"

typedef enum GbmClauseRole
{
	GBM_CLAUSE_FILTER,
	GBM_CLAUSE_PUSHED,
	GBM_CLAUSE_IMPLIED, /* by a partial driver's predicate */
	GBM_CLAUSE_GATING /* tested above the scan: by a join, or once if it is the same for all rows */
} GbmClauseRole;

typedef struct GbmPushdown
{
	PlannerInfo *root;
	RelOptInfo *rel;
	ParamPathInfo *parameters; /* or NULL */
	List *indexes;             /* GbmPlannedIndex, as in the scope */
	GbmScope scope;

	List *clauses;    /* RestrictInfos, as gbm_scan_clauses() lists them */
	List *roles;      /* a GbmClauseRole for each */
	List *predicates; /* for each, its predicate if it is pushed, else NULL */
	List *conditions; /* the predicates of an aggregate's FILTER conditions */
	GbmPredicateSize size;
} GbmPushdown;

extern List *gbm_scan_clauses(RelOptInfo *rel, ParamPathInfo *parameters);

/* Can the expression be evaluated once, and at a time of the index's choosing? */
extern bool gbm_expression_is_pushable(Node *expr);

/*
 * The expression as a scan of the table will evaluate it.  The planner wraps the columns of a view
 * or subquery in placeholders when they are under grouping sets or an outer join.
 */
extern Node *gbm_without_placeholders(PlannerInfo *root, const RelOptInfo *rel, Node *expr);

/*
 * Pushes what it can into the driver and those of the other indexes that help.  An aggregate also
 * passes its FILTER conditions, as expressions, and gets NULL unless all of them are answered.
 */
extern GbmPushdown *gbm_push_down(PlannerInfo *root, ParamPathInfo *parameters,
                                  GbmPlannedIndex *driver, List *others, List *conditions);

/* What a join above a scan adds to it, and takes over from it. */
typedef struct GbmJoinAbove
{
	int njoined; /* as in a scope of the driver */
	struct GbmJoinedColumn *joined;
	List *subplans; /* the plan_id of each NOT IN that the join tests */
} GbmJoinAbove;

/* The subquery of a clause "NOT IN", or NULL. */
extern SubPlan *gbm_negated_subplan(Node *clause);

/* As gbm_push_down(), for conditions that may read joined columns. */
extern GbmPushdown *gbm_push_down_joined(PlannerInfo *root, GbmPlannedIndex *driver, List *others,
                                         List *conditions, const GbmJoinAbove *join);

/* The RestrictInfos that have this role. */
extern List *gbm_pushdown_clauses(const GbmPushdown *pushdown, GbmClauseRole role);

/* The rows that the driver and the pushed clauses let through. */
extern double gbm_pushed_rows(const GbmPushdown *pushdown);

/* A function takes about as long on any value of up to this length. */
#define GBM_SHORT_VALUE_BYTES 32

/* The values in the dictionaries that a predicate's functions would be evaluated on. */
typedef struct GbmSweep
{
	double nvalues;       /* infinite if there are too many */
	double long_bytes;    /* by how much they are longer than short ones, in all */
	bool is_uncomputable; /* a formula would have to leave most rows to the heap */
} GbmSweep;

extern GbmSweep gbm_sweep_of(const GbmPushdown *pushdown, const GbmPredicate *predicate);

#endif
