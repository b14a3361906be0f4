/*
 * needle.c
 *	  Finds the longest literal run of a pattern.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "query/match/needle.h"

#define CASE_BIT 0x20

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
	if (runs->ignores_case && IS_HIGHBIT_SET(*at))
		end_run(runs);
	else
		appendBinaryStringInfo(&runs->current, at, nbytes);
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

const char *
gbm_needle_of(const char *pattern, bool is_regex, bool ignores_case)
{
	Runs runs = {.ignores_case = ignores_case};

	initStringInfo(&runs.current);
	initStringInfo(&runs.longest);
	if (!(is_regex ? read_regex : read_like)(&runs, pattern))
		return NULL;
	end_run(&runs);
	return runs.longest.len > 0 ? pnstrdup(runs.longest.data, runs.longest.len) : NULL;
}
