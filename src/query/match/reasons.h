/*
 * reasons.h
 *	  Why the planner did not use the bitmaps for a table, a clause, a key or an aggregate.
 *
 * Whatever declines something records that here.  The planner tries each index alone and with
 * others, so what one attempt has declined, another may serve.
 */
#ifndef GBM_REASONS_H
#define GBM_REASONS_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "query/match/scope.h"

/* Each with a phrase that completes "... is not served: ". */
#define GBM_REASON_CODES(X)                                                                        \
	X(GBM_REASON_SWITCHED_OFF, "a setting gpubitmap.enable_* is off")                              \
	X(GBM_REASON_SPLIT_COLUMNS, "its columns are split between indexes")                           \
	X(GBM_REASON_OLD_FORMAT, "the index stores a numeric column in an old format")                 \
	X(GBM_REASON_OVER_SUBQUERY, "its rows come through a subquery that is planned apart")          \
	X(GBM_REASON_OVER_UNION, "its rows come through a UNION ALL")                                  \
	X(GBM_REASON_UNSERVED_FORM, "the query's form is not one that the index serves")               \
	X(GBM_REASON_LOCKS_ROWS, "the statement locks or changes rows")                                \
	X(GBM_REASON_WIDE_JOIN, "no dimension drops enough rows to make that cheaper")                 \
	X(GBM_REASON_NO_LIMIT, "no LIMIT or cursor asks for the first rows only")                      \
	X(GBM_REASON_REPEATED_ELEMENTS,                                                                \
	  "its arrays may repeat an element, which bitmaps cannot count")                              \
	X(GBM_REASON_OTHER_EXTENSION, "another extension supplies its rows")                           \
	X(GBM_REASON_NOT_CHEAPER, "another plan is estimated to be cheaper")                           \
	X(GBM_REASON_COLUMN_NOT_INDEXED, "the column is not in the index")                             \
	X(GBM_REASON_SEVERAL_COLUMNS, "it combines several columns")                                   \
	X(GBM_REASON_UNSERVED_OPERATION,                                                               \
	  "its operator, function or collation is not one that the index serves")                      \
	X(GBM_REASON_TOO_LARGE, "it is past a limit on size")                                          \
	X(GBM_REASON_NOT_STABLE,                                                                       \
	  "it is volatile, returns a set or has a subquery that depends on the row")                   \
	X(GBM_REASON_MAY_FAIL, "a part that only some rows reach could fail")                          \
	X(GBM_REASON_NOT_LEAKPROOF, "it is not leakproof, and row security applies")                   \
	X(GBM_REASON_LONG_SWEEP, "it would be evaluated on too many distinct values")                  \
	X(GBM_REASON_UNSERVED_AGGREGATE, "the aggregate is not served in this form")                   \
	X(GBM_REASON_NOT_COMPUTABLE,                                                                   \
	  "most segments store a column of it in a form that cannot be computed with")                 \
	X(GBM_REASON_UNSERVED_KEY,                                                                     \
	  "the key cannot be sorted, or grouping sets repeat it or have it constant")                  \
	X(GBM_REASON_NOT_GROUPED, "the column is neither grouped nor aggregated")                      \
	X(GBM_REASON_UNSORTED_SETS, "this version of PostgreSQL would not sort the grouping sets")     \
	X(GBM_REASON_NO_INDEX, "it has no gpubitmap index that holds all of its rows")                 \
	X(GBM_REASON_NOT_A_STAR,                                                                       \
	  "a join is not on one or two equal keys, or keeps another table's unmatched rows")           \
	X(GBM_REASON_REPEATED_KEY, "its dimension has several rows with one key")                      \
	X(GBM_REASON_LARGE_DIMENSION, "its dimension would not fit in work_mem")                       \
	X(GBM_REASON_TOO_MANY_GROUPS, "the groups would not fit in work_mem")                          \
	X(GBM_REASON_UNTALLIED_KEY, "an engine cannot merge many groups by such a key")                \
	X(GBM_REASON_LISTED_VALUES,                                                                    \
	  "a percentile, mode or sum with DISTINCT would list the many values of its groups")          \
	X(GBM_REASON_ALL_GROUPS, "the engine cannot pick the best of its many groups")

#define GBM_REASON_NAME(name, phrase) name,

typedef enum GbmReasonCode
{
	GBM_REASON_NONE,
	GBM_REASON_CODES(GBM_REASON_NAME)
} GbmReasonCode;

typedef struct GbmReason
{
	GbmReasonCode code;
	PlannerInfo *root;
	const RelOptInfo *rel;
	Oid table;
	int varno;     /* of the table, in the subject */
	Oid index;     /* the driver that was tried, or InvalidOid */
	Node *subject; /* the expression at fault, or NULL for the whole scan or aggregation */
	bool
		is_of_aggregate; /* it arose in planning an aggregate, and not a scan or a join below one */
	bool is_open; /* a path was still in the running, so this holds only if the plan lacks it */
} GbmReason;

/* Records a reason.  The scope may be NULL.  The subject must last as long as the planning. */
extern void gbm_decline(PlannerInfo *root, const RelOptInfo *table, const GbmScope *scope,
                        GbmReasonCode code, Node *subject);

/* Likewise for an expression that matches nothing in the scope.  Finds the part at fault. */
extern void gbm_decline_unmatched(PlannerInfo *root, const RelOptInfo *table, const GbmScope *scope,
                                  Node *expr);

/* After paths with these methods were offered for a relation: records that they may have lost. */
extern void gbm_decline_if_outbid(PlannerInfo *root, const RelOptInfo *table, const RelOptInfo *rel,
                                  const struct CustomPathMethods *methods);

/* The GbmReasons recorded so far in planning this statement, with repeats. */
extern List *gbm_reasons_of(PlannerInfo *root);

/* Lets gbm_root_of_plan() find the top level of a statement that is being planned. */
extern void gbm_keep_root(PlannerInfo *root);

/* NULL if the root was not kept, if the planner's memory is gone, or if the plan is a copy. */
extern PlannerInfo *gbm_root_of_plan(const PlannedStmt *plan);

extern const char *gbm_reason_phrase(GbmReasonCode code);

#endif
