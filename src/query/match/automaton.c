/*
 * automaton.c
 *	  Makes automata: a state for each byte or _ of a pattern, and a loop for each %.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "query/match/automaton.h"

#define CASE_BIT 0x20
#define ANCHOR_BYTES ((int) sizeof(uint64))

/* The bytes that, under the mask, equal the value. */
typedef struct ByteClass
{
	uint8 mask;
	uint8 value;
} ByteClass;

static const ByteClass no_byte = {0, 1};
static const ByteClass high_byte = {HIGHBIT, HIGHBIT};
static const ByteClass utf8_continuation = {0xC0, 0x80};

typedef struct Builder
{
	GbmAutomaton *automaton;             /* its accepting state is the latest one */
	ByteClass run[GBM_AUTOMATON_STATES]; /* the classes since the latest wildcard */
	int run_length;
	int longest_run;
} Builder;

static Builder
begin(void)
{
	Builder builder = {palloc0(sizeof(GbmAutomaton))};

	builder.automaton->initial = builder.automaton->accepting = 1;
	return builder;
}

static bool
is_full(const Builder *builder)
{
	return builder->automaton->accepting >> (GBM_AUTOMATON_STATES - 1) != 0;
}

static bool
holds(ByteClass bytes, uint32 byte)
{
	return (byte & bytes.mask) == bytes.value;
}

/* The end of the longest run is the anchor, since strings tend to share their beginnings. */
static void
choose_anchor(Builder *builder)
{
	int nbytes = Min(builder->run_length, ANCHOR_BYTES);
	GbmAnchor anchor = {0};

	if (builder->run_length <= builder->longest_run)
		return;
	for (int i = 0; i < nbytes; i++)
	{
		((uint8 *) &anchor.mask)[i] = builder->run[builder->run_length - nbytes + i].mask;
		((uint8 *) &anchor.value)[i] = builder->run[builder->run_length - nbytes + i].value;
	}
	builder->longest_run = builder->run_length;
	builder->automaton->anchor = anchor;
}

static void
add_byte(Builder *builder, ByteClass bytes)
{
	uint64 state = builder->automaton->accepting <<= 1;

	for (uint32 byte = 0; byte < GBM_BYTE_VALUES; byte++)
		builder->automaton->moves[byte].advance |= holds(bytes, byte) ? state : 0;
	builder->run[builder->run_length++] = bytes;
	choose_anchor(builder);
}

static void
add_any_string(Builder *builder)
{
	for (uint32 byte = 0; byte < GBM_BYTE_VALUES; byte++)
		builder->automaton->moves[byte].stay |= builder->automaton->accepting;
	builder->run_length = 0;
}

/* Nothing in a pattern begins with a continuation byte, so the new state takes all of those. */
static void
add_any_character(Builder *builder)
{
	ByteClass continuation = GetDatabaseEncoding() == PG_UTF8 ? utf8_continuation : no_byte;
	uint64 state = builder->automaton->accepting <<= 1;

	for (uint32 byte = 0; byte < GBM_BYTE_VALUES; byte++)
	{
		GbmMove *move = &builder->automaton->moves[byte];

		*(holds(continuation, byte) ? &move->stay : &move->advance) |= state;
	}
	builder->run_length = 0;
}

static ByteClass
class_of(uint8 byte, GbmFolding folding)
{
	uint8 lower = byte | CASE_BIT;

	if (folding == GBM_FOLD_NONE || lower < 'a' || lower > 'z')
		return (ByteClass){PG_UINT8_MAX, byte};
	if (folding == (byte == lower ? GBM_FOLD_UPPER : GBM_FOLD_LOWER))
		return no_byte;
	return (ByteClass){PG_UINT8_MAX ^ CASE_BIT, lower ^ CASE_BIT};
}

/* In the other multibyte encodings, equal bytes may lie astride two characters. */
GbmAutomaton *
gbm_automaton_for_like(const char *pattern, GbmFolding folding)
{
	if ((GetDatabaseEncoding() != PG_UTF8 && pg_database_encoding_max_length() > 1) ||
	    (folding != GBM_FOLD_NONE && !pg_is_ascii(pattern)))
		return NULL;

	Builder builder = begin();

	for (const char *at = pattern; *at != '\0'; at++)
	{
		if (*at == '%')
			add_any_string(&builder);
		else if (is_full(&builder) || (*at == '\\' && at[1] == '\0'))
			return NULL;
		else if (*at == '_')
			add_any_character(&builder);
		else
		{
			at += *at == '\\';
			add_byte(&builder, class_of((uint8) *at, folding));
		}
	}
	for (uint32 byte = HIGHBIT; byte < GBM_BYTE_VALUES && folding != GBM_FOLD_NONE; byte++)
		builder.automaton->moves[byte] = (GbmMove){0};
	return builder.automaton;
}

GbmAutomaton *
gbm_automaton_for_needle(const char *needle, bool ignores_case)
{
	Builder builder = begin();

	add_any_string(&builder);
	for (const char *at = needle; *at != '\0' && !is_full(&builder); at++)
		add_byte(&builder, class_of((uint8) *at, ignores_case ? GBM_FOLD_BOTH : GBM_FOLD_NONE));
	add_any_string(&builder);
	return builder.automaton;
}

GbmAutomaton *
gbm_automaton_for_other_scripts(void)
{
	Builder builder = begin();

	add_any_string(&builder);
	add_byte(&builder, high_byte);
	add_any_string(&builder);
	return builder.automaton;
}
