/*
 * needle.c
 *	  Finds the longest literal run of a pattern, and seeks it in many strings at once.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "query/match/harmless.h"
#include "query/match/needle.h"
#include "query/match/pattern.h"

/* Setting this bit of each byte joins the cases of ASCII letters, and harmlessly some signs too. */
#define CASE_BIT 0x20
#define IN_EACH_BYTE(bits) (UINT64CONST(0x0101010101010101) * (bits))

/* The escapes of one letter, in a regular expression, that stand for a class or a place */
#define CLASS_ESCAPES "dDsSwWAZmMyY"

typedef struct Runs
{
	bool ignores_case;
	StringInfoData current;
	int last_character; /* where it begins, in the current run */
	StringInfoData longest;
} Runs;

static void
end_run(Runs *runs)
{
	if (runs->current.len > runs->longest.len)
	{
		StringInfoData shorter = runs->longest;

		runs->longest = runs->current;
		runs->current = shorter;
	}
	runs->current.len = runs->last_character = 0;
}

/* Returns the next character. */
static const char *
add_character(Runs *runs, const char *at)
{
	int nbytes = pg_encoding_mblen_bounded(GetDatabaseEncoding(), at);

	runs->last_character = runs->current.len;
	if (!runs->ignores_case)
		appendBinaryStringInfo(&runs->current, at, nbytes);
	else if (IS_HIGHBIT_SET(*at))
		end_run(runs);
	else
		appendStringInfoChar(&runs->current, (char) (*at | CASE_BIT));
	return at + nbytes;
}

static bool
read_like(Runs *runs, const char *at)
{
	while (*at != '\0')
	{
		if (*at == '%' || *at == '_')
		{
			end_run(runs);
			at++;
		}
		else
			at = add_character(runs, at + (*at == '\\' && at[1] != '\0'));
	}
	return true;
}

/* Returns what follows a bracket expression, or NULL if it is not a simple one. */
static const char *
skip_brackets(const char *at)
{
	at += at[1] == '^' ? 2 : 1;
	at += *at == ']';
	at += strcspn(at, "[\\]");
	return *at == ']' ? at + 1 : NULL;
}

static bool
is_ascii_sign(char c)
{
	return c >= ' ' && c <= '~' && !(c >= '0' && c <= '9') &&
	       !((c | CASE_BIT) >= 'a' && (c | CASE_BIT) <= 'z');
}

/*
 * Returns what follows an item that is no literal character, or NULL if it is not understood.
 * Options, comments and escapes with digits could change the meaning of what comes after them.
 */
static const char *
skip_regex_item(const char *at, int *depth)
{
	switch (*at)
	{
		case '(':
			++*depth;
			return at[1] != '?' ? at + 1 : at[2] == ':' ? at + 3 : NULL;
		case ')':
			--*depth;
			return at + 1;
		case '|':
			return *depth > 0 ? at + 1 : NULL;
		case '[':
			return skip_brackets(at);
		case '{':
			at += 1 + strspn(at + 1, "0123456789,");
			return *at == '}' ? at + 1 : NULL;
		case '\\':
			return at[1] != '\0' && (is_ascii_sign(at[1]) || strchr(CLASS_ESCAPES, at[1]) != NULL)
			           ? at + 2
			           : NULL;
		default:
			return at + 1;
	}
}

/* Only the characters outside all parentheses are sure to be in a match. */
static bool
read_regex(Runs *runs, const char *at)
{
	int depth = 0;

	if (*at == '*')
		return false; /* a director, such as ***= */
	while (at != NULL && *at != '\0')
	{
		bool is_escaped = *at == '\\' && is_ascii_sign(at[1]);

		if (depth == 0 && (is_escaped || strchr("()|[{\\.^$*+?", *at) == NULL))
		{
			at = add_character(runs, at + is_escaped);
			continue;
		}
		if (strchr("*?{", *at) != NULL)
			runs->current.len = runs->last_character;
		end_run(runs);
		at = skip_regex_item(at, &depth);
	}
	return at != NULL;
}

/* Looks through what only changes a string's case, or drops its trailing blanks. */
static Node *
find_column(const GbmScope *scope, Node *string, bool *ignores_case)
{
	GbmColumnRef ref;

	while (!IsA(string, CoerceToDomainValue) && !gbm_scope_find_scalar(scope, string, &ref))
	{
		Oid function = IsA(string, FuncExpr) ? ((FuncExpr *) string)->funcid : InvalidOid;

		if (IsA(string, RelabelType))
			string = (Node *) ((RelabelType *) string)->arg;
		else if (function == F_LOWER_TEXT || function == F_UPPER_TEXT || function == F_TEXT_BPCHAR)
			string = linitial(((FuncExpr *) string)->args);
		else
			return NULL;
		*ignores_case |= function == F_LOWER_TEXT || function == F_UPPER_TEXT;
	}
	return get_typlen(exprType(string)) == -1 ? string : NULL;
}

const GbmNeedle *
gbm_needle_of(const GbmScope *scope, Node *condition)
{
	GbmCallExpr call;
	const GbmPatternFunction *function =
		(IsA(condition, OpExpr) || IsA(condition, FuncExpr)) && gbm_as_call(condition, &call)
			? gbm_pattern_function(call.function)
			: NULL;

	if (function == NULL || !IsA(llast(call.args), Const) ||
	    llast_node(Const, call.args)->constisnull)
		return NULL;

	Runs runs = {.ignores_case = function->ignores_case};
	Node *column = find_column(scope, linitial(call.args), &runs.ignores_case);
	const char *pattern = TextDatumGetCString(llast_node(Const, call.args)->constvalue);

	initStringInfo(&runs.current);
	initStringInfo(&runs.longest);
	if (column == NULL || !(function->is_regex ? read_regex : read_like)(&runs, pattern))
		return NULL;
	end_run(&runs);

	GbmNeedle needle = {runs.longest.data, runs.longest.len, runs.ignores_case,
	                    call.function == function->negator, column};

	return needle.nbytes > 0 ? memcpy(palloc(sizeof(needle)), &needle, sizeof(needle)) : NULL;
}

/* The string, from the given one on, that holds the byte at this place. */
static uint32
string_at(const uint32 *starts, uint32 string, size_t place)
{
	while (starts[string + 1] - starts[0] <= place)
		string++;
	return string;
}

/* Returns the strings in one case, and keeps those that are not ASCII from being ruled out. */
static char *
fold_case(const char *bytes, const uint32 *starts, uint32 count, bool *may_match)
{
	size_t nbytes = starts[count] - starts[0];
	size_t nwords = nbytes / sizeof(uint64) + 1;
	uint64 *words = palloc_extended(nwords * sizeof(uint64), MCXT_ALLOC_HUGE);
	uint32 string = 0;

	words[nwords - 1] = 0;
	memcpy(words, bytes, nbytes);
	for (size_t i = 0; i < nwords; i++)
	{
		for (size_t place = i * sizeof(uint64); (words[i] & IN_EACH_BYTE(HIGHBIT)) != 0 &&
		                                        place < Min(nbytes, (i + 1) * sizeof(uint64));
		     place = starts[string + 1] - starts[0])
		{
			string = string_at(starts, string, place);
			may_match[string] = true;
		}
		words[i] |= IN_EACH_BYTE(CASE_BIT);
	}
	return (char *) words;
}

/* A find that reaches into the next string keeps the first one, which does no harm. */
void
gbm_needle_search(const GbmNeedle *needle, const char *bytes, const uint32 *starts, uint32 count,
                  bool *may_match)
{
	size_t nbytes = starts[count] - starts[0];
	uint32 string = 0;

	memset(may_match, false, count);

	char *folded = needle->ignores_case ? fold_case(bytes, starts, count, may_match) : NULL;
	const char *haystack = folded != NULL ? folded : bytes;

	for (size_t place = 0; place < nbytes; place = starts[string + 1] - starts[0])
	{
		const char *found = memmem(haystack + place, nbytes - place, needle->bytes, needle->nbytes);

		if (found == NULL)
			break;
		string = string_at(starts, string, found - haystack);
		may_match[string] = true;
	}
	if (folded != NULL)
		pfree(folded);
}
