/*
 * wording.c
 *	  Names a finding's subject, and looks in it for something that has a served spelling.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "advice/candidates.h"
#include "advice/tables.h"
#include "advice/wording.h"
#include "aggregate/top_list.h"
#include "query/match/harmless.h"
#include "scan/unsettled.h"
#include "visibility/visibility.h"

#define MAX_FUNCTIONS 8
#define MANY_CHANGED_PAGES 0.25

typedef struct Spelling
{
	Oid functions[MAX_FUNCTIONS];
	const char *remedy;
} Spelling;

static const Spelling spellings[] = {
	{{F_TIMESTAMPTZ_PL_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL},
     "write the interval in hours, such as '72 hours' for '3 days', or move it to the constant's "
     "side"},
	{{F_FLOOR_NUMERIC, F_FLOOR_FLOAT8, F_CEIL_NUMERIC, F_CEIL_FLOAT8,
      F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4, F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4},
     "in a condition, write a range of the column, such as c >= 1000 AND c < 1500"},
	{{F_ARRAYCONTAINED, F_ARRAY_EQ, F_ARRAY_POSITION_ANYCOMPATIBLEARRAY_ANYCOMPATIBLE,
      F_ARRAY_TO_STRING_ANYARRAY_TEXT},
     "an array is served by @>, && and = ANY"},
	{{F_JSONB_EXISTS, F_JSONB_EXISTS_ANY, F_JSONB_EXISTS_ALL, F_JSONB_PATH_EXISTS_OPR,
      F_JSONB_PATH_MATCH_OPR},
     "a document is served by @>, and by a comparison of a field such as c ->> 'key'"},
	{{F_AGE_TIMESTAMPTZ, F_AGE_TIMESTAMP, F_AGE_TIMESTAMPTZ_TIMESTAMPTZ, F_AGE_TIMESTAMP_TIMESTAMP},
     "subtract the times, or compare the column with now() - interval '...'"},
	{{F_REGEXP_LIKE_TEXT_TEXT, F_REGEXP_LIKE_TEXT_TEXT_TEXT}, "write ~ or ~*"},
	{{F_TO_CHAR_TIMESTAMPTZ_TEXT, F_TO_CHAR_TIMESTAMP_TEXT},
     "to_char is served with a literal format that shows no seconds"},
	{{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, F_DATE_TRUNC_TEXT_TIMESTAMP,
      F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, F_TIMEZONE_TEXT_TIMESTAMPTZ, F_TIMEZONE_TEXT_TIMESTAMP},
     "a bucket is served with a literal unit from 'second' to 'decade', and a zone's full name "
     "such as 'Europe/Paris'"},
};

static const char *
spelling_of_call(const GbmCallExpr *call)
{
	for (int i = 0; i < (int) lengthof(spellings); i++)
	{
		for (int j = 0; j < MAX_FUNCTIONS; j++)
		{
			if (spellings[i].functions[j] == call->function)
				return spellings[i].remedy;
		}
	}
	if (call->function >= FirstNormalObjectId && list_length(call->args) == 2 &&
	    exprType(linitial(call->args)) == INT4ARRAYOID)
		return "an extension's operator hides the built-in one, so write OPERATOR(pg_catalog.@>) "
			   "or = ANY";
	return NULL;
}

static const char *
remedy_for_type(Node *var)
{
	const GbmIndexColumn *column = gbm_column_make(var, false);
	Oid type = column != NULL ? gbm_column_lacking_type(column) : InvalidOid;

	if (!OidIsValid(type))
		return NULL;
	return psprintf("call gpubitmap_add_opclass(%s), and create the index again",
	                quote_literal_cstr(format_type_be(type)));
}

static bool
find_spelling(Node *node, void *remedy)
{
	GbmCallExpr call;

	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) && ((SubPlan *) node)->subLinkType == ANY_SUBLINK)
		*(const char **) remedy = "write c = ANY (ARRAY(SELECT ...)) for c IN (SELECT ...)";
	else if (IsA(node, Var))
		*(const char **) remedy = remedy_for_type(node);
	else if (gbm_as_call(node, &call) && call.function == F_CLOCK_TIMESTAMP)
		*(const char **) remedy = "write now() or statement_timestamp()";
	else if (gbm_as_call(node, &call) && contain_var_clause(node))
		*(const char **) remedy = spelling_of_call(&call);
	return *(const char **) remedy != NULL || expression_tree_walker(node, find_spelling, remedy);
}

static const char *
remedy_for_expression(const GbmReason *reason)
{
	const char *remedy = NULL;

	if (find_spelling(reason->subject, &remedy))
		return remedy;

	Node *part = gbm_indexable_part(reason->subject, reason->varno);

	if (part == NULL || IsA(part, Var))
		return NULL;
	return psprintf("index the expression %s itself%s", gbm_describe_expression(part, reason),
	                gbm_never_fails(part) ? "" : ", if it can fail on no row");
}

static const char *
remedy_for_column(Node *column)
{
	Oid type = exprType(column);

	if (type == JSONOID)
		return "index each field as the query spells it";
	if (type == JSONBOID)
		return "index each field as the query spells it, or for @> the column with jsonb_path_ops";
	if (IsA(column, Var) && ((Var *) column)->varattno <= 0)
		return "a system column or a whole row cannot be indexed";
	if (gbm_column_make(column, false) == NULL)
		return psprintf("its type %s has no order, so index an expression of it that has one",
		                format_type_be(type));
	return NULL;
}

/* The first partition stands for the table. */
static const char *
remedy_for_cost(const GbmReason *reason)
{
	List *leaves = gbm_leaves(reason->root, (RelOptInfo *) reason->rel);
	const RelOptInfo *leaf = leaves != NIL ? linitial(leaves) : NULL;

	if (!gbm_can_skip_heap())
		return "under SERIALIZABLE or old_snapshot_threshold, each match is read from the heap";
	if (leaf != NULL && leaf->indexlist != NIL &&
	    gbm_unsettled_share(reason->root, leaf).now > MANY_CHANGED_PAGES)
		return "many of its pages have changed, so VACUUM would help";
	return NULL;
}

static const char *
remedy_for_limit(PlannerInfo *root)
{
	const Query *query = root->parse;

	if (query->limitCount == NULL && gbm_find_limit(root) == NULL)
		return "put ORDER BY and LIMIT into the subquery that groups";
	if (query->hasWindowFuncs || query->hasTargetSRFs ||
	    (query->distinctClause != NIL && (query->hasAggs || query->groupClause != NIL)))
		return "pick them in a subquery that has no window, DISTINCT or set-returning function";
	if (query->groupingSets != NIL)
		return "give each grouping set a query of its own";
	return "sort first by a column of integers or times, or by a bare count, sum, avg, min or max "
		   "of numbers or times, and in HAVING compare only such aggregates with constants";
}

static const char *
remedy_for(const GbmFinding *finding)
{
	const GbmReason *reason = &finding->reason;

	switch (reason->code)
	{
		case GBM_REASON_COLUMN_NOT_INDEXED:
			return remedy_for_column(reason->subject);
		case GBM_REASON_NOT_CHEAPER:
			return finding->work == GBM_WORK_AGGREGATE ? remedy_for_cost(reason) : NULL;
		case GBM_REASON_SPLIT_COLUMNS:
			return "put those that are grouped, aggregated or joined by into one";
		case GBM_REASON_OLD_FORMAT:
			return psprintf("REINDEX %s", gbm_name_to_read(reason->index));
		case GBM_REASON_NOT_COMPUTABLE:
			return "round the stored values to at most 18 digits";
		case GBM_REASON_TOO_MANY_GROUPS:
			return "raise work_mem, or ask for fewer of them";
		case GBM_REASON_LISTED_VALUES:
			return "compute it in a query of its own, for the groups that matter";
		case GBM_REASON_ALL_GROUPS:
			return remedy_for_limit(reason->root);
		case GBM_REASON_REPEATED_ELEMENTS:
			return "store them without repeats, and have their cardinality() in the index too";
		case GBM_REASON_NOT_GROUPED:
			return "name it in GROUP BY too";
		case GBM_REASON_LARGE_DIMENSION:
			return "raise work_mem, or give the dimension a gpubitmap index";
		case GBM_REASON_NOT_A_STAR:
		case GBM_REASON_REPEATED_KEY:
			return finding->work == GBM_WORK_AGGREGATE
			           ? "aggregate the table by its keys in a subquery, and join that"
			           : NULL;
		case GBM_REASON_OVER_SUBQUERY:
			return "aggregate inside the subquery";
		case GBM_REASON_OVER_UNION:
			return finding->work == GBM_WORK_JOIN ? "join in each branch"
			                                      : "aggregate in each branch";
		case GBM_REASON_UNTALLIED_KEY:
		case GBM_REASON_SEVERAL_COLUMNS:
		case GBM_REASON_UNSERVED_OPERATION:
		case GBM_REASON_LONG_SWEEP:
		case GBM_REASON_NOT_STABLE:
			return reason->subject != NULL ? remedy_for_expression(reason) : NULL;
		default:
			return NULL;
	}
}

static const char *
phrase_for(const GbmFinding *finding)
{
	const GbmReason *reason = &finding->reason;

	if (reason->code == GBM_REASON_COLUMN_NOT_INDEXED)
		return psprintf("the column %s is in no gpubitmap index", finding->subject_text);
	if (reason->code == GBM_REASON_NOT_GROUPED && finding->subject_text != NULL)
		return psprintf("the column %s is neither grouped nor aggregated", finding->subject_text);
	if (reason->code == GBM_REASON_SPLIT_COLUMNS && OidIsValid(reason->index) &&
	    OidIsValid(finding->other_index))
		return psprintf("%s, as %s is in %s and not in %s", gbm_reason_phrase(reason->code),
		                finding->subject_text, gbm_name_to_read(finding->other_index),
		                gbm_name_to_read(reason->index));
	if (reason->table != finding->target &&
	    (reason->code == GBM_REASON_NO_INDEX || reason->code == GBM_REASON_OTHER_EXTENSION))
		return psprintf("for its partition %s, %s", gbm_name_to_read(reason->table),
		                gbm_reason_phrase(reason->code));
	return gbm_reason_phrase(reason->code);
}

static const char *
name_subject(const GbmFinding *finding)
{
	static const char *const works[] = {[GBM_WORK_SCAN] = "the scan",
	                                    [GBM_WORK_JOIN] = "the join",
	                                    [GBM_WORK_AGGREGATE] = "the aggregate",
	                                    [GBM_WORK_ORDER] = "the order"};
	GbmReasonCode code = finding->reason.code;

	if (code == GBM_REASON_ALL_GROUPS)
		return "the LIMIT";
	if (finding->subject_text == NULL || code == GBM_REASON_SPLIT_COLUMNS ||
	    code == GBM_REASON_COLUMN_NOT_INDEXED || code == GBM_REASON_NOT_GROUPED)
		return works[finding->work];
	if (code == GBM_REASON_REPEATED_KEY || code == GBM_REASON_LARGE_DIMENSION)
		return psprintf("the join by %s", finding->subject_text);
	return finding->subject_text;
}

char *
gbm_word_finding(const GbmFinding *finding)
{
	const char *remedy = remedy_for(finding);

	return psprintf("%s on %s is not served: %s%s%s", name_subject(finding),
	                gbm_name_to_read(finding->target), phrase_for(finding), remedy ? "; " : "",
	                remedy ? remedy : "");
}
