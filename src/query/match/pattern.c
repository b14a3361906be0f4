/*
 * pattern.c
 *	  Refuses the patterns whose errors, or whose running time, depend too much on the string.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/match/pattern.h"

/* LIKE recurses once for each % that it has matched, so many of them could exhaust the stack. */
#define MAX_WILDCARDS 100

#define MAX_REGEX_BYTES 8192

static const GbmPatternFunction functions[] = {
	{F_TEXTLIKE, F_TEXTNLIKE},
	{F_TEXTICLIKE, F_TEXTICNLIKE, .ignores_case = true},
	{F_TEXTREGEXEQ, F_TEXTREGEXNE, .is_regex = true},
	{F_TEXTICREGEXEQ, F_TEXTICREGEXNE, .is_regex = true, .ignores_case = true},
	{F_BPCHARLIKE, F_BPCHARNLIKE},
	{F_BPCHARICLIKE, F_BPCHARICNLIKE, .ignores_case = true},
	{F_BPCHARREGEXEQ, F_BPCHARREGEXNE, .is_regex = true},
	{F_BPCHARICREGEXEQ, F_BPCHARICREGEXNE, .is_regex = true, .ignores_case = true},
	{F_NAMELIKE, F_NAMENLIKE},
	{F_NAMEICLIKE, F_NAMEICNLIKE, .ignores_case = true},
	{F_NAMEREGEXEQ, F_NAMEREGEXNE, .is_regex = true},
	{F_NAMEICREGEXEQ, F_NAMEICREGEXNE, .is_regex = true, .ignores_case = true},
};

typedef struct Regex
{
	int flags;
	Oid collation;
	int nbytes;
	char bytes[MAX_REGEX_BYTES];
} Regex;

const GbmPatternFunction *
gbm_pattern_function(Oid function)
{
	for (size_t i = 0; i < lengthof(functions); i++)
	{
		if (functions[i].function == function || functions[i].negator == function)
			return &functions[i];
	}
	return NULL;
}

/*
 * LIKE fails on reaching an escape character that ends the pattern, or on recursing too deeply.
 * Whether it gets that far depends on the value.
 */
static bool
like_is_safe(const char *bytes, size_t length)
{
	size_t nescapes = 0;
	size_t nwildcards = 0;

	for (size_t i = 0; i < length; i++)
		nwildcards += bytes[i] == '%';
	while (nescapes < length && bytes[length - 1 - nescapes] == '\\')
		nescapes++;
	return nescapes % 2 == 0 && nwildcards <= MAX_WILDCARDS;
}

/*
 * Without back-references and lookaround, a test for a match is one pass of an automaton over the
 * string.  It does not recurse, and its memory depends on the pattern alone.
 */
static bool
compiles_to_automaton(const Regex *regex)
{
	pg_wchar *wide = palloc((regex->nbytes + 1) * sizeof(pg_wchar));
	int length = pg_mb2wchar_with_len(regex->bytes, wide, regex->nbytes);
	regex_t compiled;

	if (pg_regcomp(&compiled, wide, length, regex->flags, regex->collation) != REG_OKAY)
	{
		CHECK_FOR_INTERRUPTS();
		return false;
	}

	bool is_plain = (compiled.re_info & (REG_UBACKREF | REG_ULOOKAROUND)) == 0;

	pg_regfree(&compiled);
	return is_plain;
}

/* The latest safe one is remembered, since it is asked about again for each partition. */
static bool
regex_is_safe(const char *bytes, size_t length, bool ignores_case, Oid collation)
{
	static Regex latest;
	Regex regex = {REG_ADVANCED | REG_NOSUB | (ignores_case ? REG_ICASE : 0), collation,
	               (int) length};

	if (length > MAX_REGEX_BYTES)
		return false;
	memcpy(regex.bytes, bytes, length);
	if (memcmp(&regex, &latest, sizeof(Regex)) != 0 && !compiles_to_automaton(&regex))
		return false;
	latest = regex;
	return true;
}

static bool
is_safe(const GbmPatternFunction *function, Datum pattern, Oid collation)
{
	const text *string = DatumGetTextPP(pattern);
	const char *bytes = VARDATA_ANY(string);
	size_t length = VARSIZE_ANY_EXHDR(string);

	CHECK_FOR_INTERRUPTS();
	return function->is_regex ? regex_is_safe(bytes, length, function->ignores_case, collation)
	                          : like_is_safe(bytes, length);
}

bool
gbm_patterns_are_safe(const GbmPatternFunction *function, const Const *patterns, Oid collation)
{
	if (patterns->constisnull)
		return true;

	/* Under any other collation, even compiling a regular expression raises an error. */
	if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
		return false;
	if (!type_is_array_domain(patterns->consttype))
		return is_safe(function, patterns->constvalue, collation);

	ArrayIterator iterator =
		array_create_iterator(DatumGetArrayTypeP(patterns->constvalue), 0, NULL);
	Datum pattern;
	bool isnull;

	while (array_iterate(iterator, &pattern, &isnull))
	{
		if (!isnull && !is_safe(function, pattern, collation))
			return false;
	}
	return true;
}
