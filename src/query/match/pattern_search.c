/*
 * pattern_search.c
 *	  Chooses automata for a condition: exact ones for LIKE, and otherwise ones for its needles.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "query/match/automaton.h"
#include "query/match/harmless.h"
#include "query/match/needle.h"
#include "query/match/pattern.h"
#include "query/match/pattern_search.h"

/* Each takes a pass over the dictionary. */
#define MAX_PATTERNS 32

/* How the string that is matched differs from the column's. */
typedef struct Subject
{
	GbmFolding folding; /* the last that is done */
	bool is_plain;      /* an ASCII string differs by no more than that */
} Subject;

/* Not so in Turkish, where I and i are different letters. */
static bool
folds_as_ascii(GbmFolding folding, Oid collation)
{
	char ascii[HIGHBIT];
	size_t length = sizeof(ascii) - 1;
	bool is_upper = folding == GBM_FOLD_UPPER;

	for (size_t i = 0; i < length; i++)
		ascii[i] = (char) (i + 1);
	return strcmp((is_upper ? str_toupper : str_tolower)(ascii, length, collation),
	              (is_upper ? asc_toupper : asc_tolower)(ascii, length)) == 0;
}

/* Steps are added from the outside in. */
static void
add_folding(Subject *subject, GbmFolding folding, Oid collation)
{
	if (subject->folding == GBM_FOLD_NONE)
		subject->folding = folding;
	subject->is_plain &= OidIsValid(collation) && folds_as_ascii(folding, collation);
}

/* Looks through what only changes a string's case, or drops its trailing blanks. */
static Node *
find_column(const GbmScope *scope, Node *string, Subject *subject)
{
	GbmColumnRef ref;

	while (!IsA(string, CoerceToDomainValue) && !gbm_scope_find_scalar(scope, string, &ref))
	{
		const FuncExpr *call = (FuncExpr *) string;
		Oid function = IsA(string, FuncExpr) ? call->funcid : InvalidOid;

		if (function == F_LOWER_TEXT || function == F_UPPER_TEXT)
			add_folding(subject, function == F_LOWER_TEXT ? GBM_FOLD_LOWER : GBM_FOLD_UPPER,
			            call->inputcollid);
		else if (function == F_TEXT_BPCHAR)
			subject->is_plain = false;
		else if (!IsA(string, RelabelType))
			return NULL;
		string = OidIsValid(function) ? linitial(call->args) : ((RelabelType *) string)->arg;
	}
	return get_typlen(exprType(string)) == -1 ? string : NULL;
}

/* The patterns as C strings.  NIL if there are too many, or if one is NULL. */
static List *
list_patterns(const Const *constant, bool is_array)
{
	List *patterns = NIL;
	Datum pattern;
	bool isnull;

	if (!is_array)
		return list_make1(TextDatumGetCString(constant->constvalue));

	ArrayIterator iterator =
		array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);

	while (array_iterate(iterator, &pattern, &isnull))
	{
		if (isnull || list_length(patterns) == MAX_PATTERNS)
			return NIL;
		patterns = lappend(patterns, TextDatumGetCString(pattern));
	}
	return patterns;
}

static bool
add_pattern(GbmPatternSearch *search, const char *pattern, bool is_regex, const Subject *subject)
{
	bool ignores_case = subject->folding != GBM_FOLD_NONE;
	GbmAutomaton *exact =
		!is_regex && subject->is_plain ? gbm_automaton_for_like(pattern, subject->folding) : NULL;
	const char *needle = exact == NULL ? gbm_needle_of(pattern, is_regex, ignores_case) : NULL;

	if (exact != NULL)
		search->deciding = lappend(search->deciding, exact);
	if (needle != NULL)
		search->doubting =
			lappend(search->doubting, gbm_automaton_for_needle(needle, ignores_case));
	return exact != NULL || needle != NULL;
}

const GbmPatternSearch *
gbm_pattern_search_of(const GbmScope *scope, Node *condition)
{
	bool is_array = IsA(condition, ScalarArrayOpExpr);
	GbmCallExpr call;
	const GbmPatternFunction *function =
		(IsA(condition, OpExpr) || IsA(condition, FuncExpr) || is_array) &&
				gbm_as_call(condition, &call)
			? gbm_pattern_function(call.function)
			: NULL;

	if (function == NULL || !IsA(llast(call.args), Const) ||
	    llast_node(Const, call.args)->constisnull)
		return NULL;

	GbmPatternSearch search = {.result_of_match = call.function == function->function};
	List *patterns = list_patterns(llast_node(Const, call.args), is_array);
	Subject subject = {.is_plain = true};
	ListCell *cell;

	/* LIKE ANY and NOT LIKE ALL ask whether some pattern matches.  The other two do not. */
	if (is_array && ((ScalarArrayOpExpr *) condition)->useOr != search.result_of_match)
		return NULL;
	if (function->ignores_case)
		add_folding(&subject, GBM_FOLD_BOTH, call.collation);
	search.column = find_column(scope, linitial(call.args), &subject);
	if (search.column == NULL || patterns == NIL)
		return NULL;
	foreach (cell, patterns)
	{
		if (!add_pattern(&search, lfirst(cell), function->is_regex, &subject))
			return NULL;
	}
	if (subject.folding != GBM_FOLD_NONE)
		search.doubting = lappend(search.doubting, gbm_automaton_for_other_scripts());
	return memcpy(palloc(sizeof(search)), &search, sizeof(search));
}
