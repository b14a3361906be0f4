/*
 * query_text.c
 *	  Mends normalised text, finds the query in a statement, and keeps users' functions from
 *	  running.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "advice/query_text.h"
#include "query/match/harmless.h"

/* A parameter that is not cast */
#define BARE "\\$\\d+\\M(?!\\s*::)"

typedef struct Guess
{
	const char *pattern;
	const char *replacement;
	bool is_bold;
} Guess;

static const Guess guesses[] = {
	{"\\m(date_trunc|date_part)\\s*\\(\\s*\\$\\d+", "\\1('day'"},
	{"\\m(date_bin|time_bucket)\\s*\\(\\s*\\$\\d+", "\\1('1 hour'"},
	{"\\m(date_bin\\s*\\([^,]*,[^,]*,\\s*)\\$\\d+", "\\1'2000-01-01'"},
	{"\\mextract\\s*\\(\\s*\\$\\d+(\\s+from\\s[^)]*-)", "extract(epoch\\1"},
	{"\\mextract\\s*\\(\\s*\\$\\d+", "extract(day"},
	{"\\m(to_char\\s*\\([^,]*,\\s*)\\$\\d+", "\\1'YYYY-MM'"},
	{"\\m(at\\s+time\\s+zone\\s+|timezone\\s*\\(\\s*)\\$\\d+", "\\1'UTC'"},
	{"\\minterval\\s+\\$\\d+", "interval '1 hour'"},
	{"\\m(date|timestamptz|time(?:stamp)?(?:\\s+with(?:out)?\\s+time\\s+zone)?)\\s+(\\$\\d+)",
     "CAST(\\2 AS \\1)"},
	{"\\mlimit\\s+\\$\\d+", "LIMIT 25"},
	{"\\moffset\\s+\\$\\d+", "OFFSET 0"},
	{"([*/%])\\s*" BARE, "\\1 10"},
	{"(\\m(?:then|else)\\s|[-+])\\s*" BARE, "\\1 1", true},
	{BARE "(\\s*[-+*/])", "1\\1", true},
	{"\\m((?:coalesce|nullif)\\s*\\([^(),]*,\\s*)" BARE, "\\1'0'", true},
};

char *
gbm_guess_literals(const char *query, bool is_bold)
{
	Datum result = CStringGetTextDatum(query);

	for (int i = 0; i < (int) lengthof(guesses) && strchr(query, '$') != NULL; i++)
	{
		if (is_bold || !guesses[i].is_bold)
			result = DirectFunctionCall4Coll(
				textregexreplace, C_COLLATION_OID, result, CStringGetTextDatum(guesses[i].pattern),
				CStringGetTextDatum(guesses[i].replacement), CStringGetTextDatum("gi"));
	}
	return TextDatumGetCString(result);
}

List *
gbm_split_statements(const char *text)
{
	List *statements = raw_parser(text, RAW_PARSE_DEFAULT);
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, statements)
	{
		const RawStmt *statement = lfirst(cell);
		const char *start = text + statement->stmt_location;

		texts = lappend(texts, pnstrdup(start, statement->stmt_len > 0 ? (Size) statement->stmt_len
		                                                               : strlen(start)));
	}
	return texts;
}

/* NULL if there is none. */
static Node *
query_within(Node *statement)
{
	switch (statement != NULL ? nodeTag(statement) : T_Invalid)
	{
		case T_SelectStmt:
		case T_InsertStmt:
		case T_UpdateStmt:
		case T_DeleteStmt:
		case T_MergeStmt:
			return statement;
		case T_ExplainStmt:
			return query_within(((ExplainStmt *) statement)->query);
		case T_PrepareStmt:
			return query_within(((PrepareStmt *) statement)->query);
		case T_DeclareCursorStmt:
			return query_within(((DeclareCursorStmt *) statement)->query);
		case T_CreateTableAsStmt:
			return query_within(((CreateTableAsStmt *) statement)->query);
		case T_CopyStmt:
			return query_within(((CopyStmt *) statement)->query);
		default:
			return NULL;
	}
}

/* Lists a raw expression's nodes from the top, with NULL for each literal or parameter. */
static bool
list_shape(Node *node, void *shape)
{
	if (node == NULL)
		return false;
	*(List **) shape =
		lappend(*(List **) shape, IsA(node, A_Const) || IsA(node, ParamRef) ? NULL : node);
	return raw_expression_tree_walker(node, list_shape, shape);
}

static bool
are_alike(const Node *a, const Node *b)
{
	if (a == NULL || b == NULL || nodeTag(a) != nodeTag(b))
		return a == b;
	if (IsA(a, FuncCall))
		return equal(((const FuncCall *) a)->funcname, ((const FuncCall *) b)->funcname);
	if (IsA(a, A_Expr))
		return equal(((const A_Expr *) a)->name, ((const A_Expr *) b)->name);
	return !(IsA(a, ColumnRef) || IsA(a, TypeName)) || equal(a, b);
}

static bool
differ_in_literals_at_most(Node *a, Node *b)
{
	List *first = NIL;
	List *second = NIL;
	bool alike = true;

	list_shape(a, &first);
	list_shape(b, &second);
	for (int i = 0; i < list_length(first) && i < list_length(second); i++)
		alike &= are_alike(list_nth(first, i), list_nth(second, i));
	return alike && list_length(first) > 1 && list_length(first) == list_length(second);
}

/*
 * pg_stat_statements leaves the literals in a GROUP BY or ORDER BY item that repeats an output, and
 * takes them out of the output.  The two must be equal again, so the output gets them back.
 */
static bool
restore_literals(Node *node, void *unused)
{
	const SelectStmt *select = node != NULL && IsA(node, SelectStmt) ? (SelectStmt *) node : NULL;
	List *keys = select != NULL ? list_concat_copy(select->groupClause, select->sortClause) : NIL;
	ListCell *cell;
	ListCell *each;

	foreach (cell, keys != NIL ? select->targetList : NIL)
	{
		ResTarget *output = lfirst(cell);

		if (list_member(keys, output->val))
			continue;
		foreach (each, keys)
		{
			Node *key = IsA(lfirst(each), SortBy) ? lfirst_node(SortBy, each)->node : lfirst(each);

			if (differ_in_literals_at_most(output->val, key))
			{
				output->val = copyObjectImpl(key);
				break;
			}
		}
	}
	return raw_expression_tree_walker(node, restore_literals, unused);
}

/* A function in SQL or a procedural language may run queries of its own. */
static bool
may_run_queries(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	Form_pg_proc procedure = (Form_pg_proc) GETSTRUCT(tuple);
	bool may = function >= FirstNormalObjectId && procedure->prolang != INTERNALlanguageId &&
	           procedure->prolang != ClanguageId && !procedure->proretset &&
	           procedure->provolatile != PROVOLATILE_VOLATILE;

	ReleaseSysCache(tuple);
	return may;
}

static bool
varies(Node *node, void *unused)
{
	return node != NULL &&
	       (IsA(node, Var) || IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubLink) ||
	        IsA(node, GroupingFunc) || IsA(node, CaseTestExpr) ||
	        (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
	        expression_tree_walker(node, varies, unused));
}

/*
 * The planner would call such a function if its arguments are constant, to fold it or to estimate
 * with its value.  So the call becomes a parameter, numbered beyond any that a client can send.
 */
static Node *
mask_calls(Node *node, void *argument)
{
	List **calls = argument;
	GbmCallExpr call;

	if (node != NULL && IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, mask_calls, calls, 0);
	if (node == NULL || !gbm_as_call(node, &call) || !may_run_queries(call.function) ||
	    varies(node, NULL) || get_typtype(exprType(node)) == TYPTYPE_PSEUDO)
		return expression_tree_mutator(node, mask_calls, calls);

	Param *param = makeNode(Param);
	int place = 0;

	*calls = list_append_unique(*calls, node);
	while (!equal(list_nth(*calls, place), node))
		place++;
	param->paramkind = PARAM_EXTERN;
	param->paramid = PG_UINT16_MAX + 1 + place;
	param->paramtype = exprType(node);
	param->paramtypmod = exprTypmod(node);
	param->paramcollid = exprCollation(node);
	param->location = -1;
	return (Node *) param;
}

/* Unlike PREPARE, this lets a parameter go unused, or without a type. */
List *
gbm_analyze_statement(const char *text, bool has_guesses)
{
	RawStmt *raw = linitial(raw_parser(text, RAW_PARSE_DEFAULT));
	List *type_names = IsA(raw->stmt, PrepareStmt) ? ((PrepareStmt *) raw->stmt)->argtypes : NIL;
	ParseState *parser = make_parsestate(NULL);
	int ntypes = list_length(type_names);
	Oid *types = palloc(ntypes * sizeof(Oid));
	List *calls = NIL;

	if ((raw->stmt = query_within(raw->stmt)) == NULL)
		return NIL;
	if (has_guesses || strchr(text, '$') != NULL)
		restore_literals(raw->stmt, NULL);
	parser->p_sourcetext = text;
	for (int i = 0; i < ntypes; i++)
		types[i] = typenameTypeId(parser, list_nth(type_names, i));
	setup_parse_variable_parameters(parser, &types, &ntypes);

	Query *query = transformTopLevelStmt(parser, raw);

	free_parsestate(parser);
	if (query->commandType == CMD_UTILITY)
		return NIL;
	return (List *) mask_calls((Node *) QueryRewrite(query), &calls);
}
