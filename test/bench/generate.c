/*
 * generate.c
 *	  Writes any range of rows of a benchmark table, as CSV or in COPY's binary format.
 *
 * Usage: generate bench|events csv|binary FIRST COUNT TOTAL
 *
 * A row depends only on its number, counted from 0, and on TOTAL, so ranges can be made in
 * parallel.
 */
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MODULUS 2147483647u
#define MULTIPLIER 16807u
#define DRAWS_PER_ROW 12

#define SECONDS_PER_DAY 86400
#define POSTGRES_EPOCH_S 946684800
#define YEAR_START_S 1735689600 /* 2025-01-01 */
#define TEXT_OID 25
#define MAX_TAGS 4

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

static bool binary;
static uint64_t state = 1;
static char buffer[1 << 16];
static size_t used;

static uint32_t
draw(void)
{
	state = state * MULTIPLIER % MODULUS;
	return (uint32_t) state;
}

static void
skip_draws(uint64_t count)
{
	for (uint64_t power = MULTIPLIER; count > 0; count /= 2, power = power * power % MODULUS)
		if (count % 2)
			state = state * power % MODULUS;
}

/* A number below limit; k comes about as often as 1 / (k + 1), as in Zipf's law. */
static uint32_t
draw_skewed(uint32_t limit)
{
	return (uint32_t) pow(limit + 1.0, (double) draw() / MODULUS) - 1;
}

static void
flush(void)
{
	if (fwrite(buffer, 1, used, stdout) != used || fflush(stdout) != 0)
	{
		perror("generate");
		exit(1);
	}
	used = 0;
}

static void
put_bytes(const char *bytes, size_t nbytes)
{
	memcpy(buffer + used, bytes, nbytes);
	used += nbytes;
}

static void
put_big_endian(uint64_t value, int nbytes)
{
	while (nbytes-- > 0)
		buffer[used++] = (char) (value >> (8 * nbytes));
}

static void
put_decimal(uint32_t value)
{
	if (value >= 10)
		put_decimal(value / 10);
	buffer[used++] = (char) ('0' + value % 10);
}

static void
put_int(uint32_t value)
{
	if (binary)
		put_big_endian(UINT64_C(4) << 32 | value, 8);
	else
	{
		put_decimal(value);
		put_bytes(",", 1);
	}
}

/* NULL stands for SQL's. */
static void
put_text(const char *text)
{
	if (binary)
		put_big_endian(text ? strlen(text) : UINT32_MAX, 4);
	if (text)
		put_bytes(text, strlen(text));
	if (!binary)
		put_bytes(",", 1);
}

static void
put_timestamp(time_t seconds)
{
	struct tm fields;

	if (binary)
	{
		put_big_endian(8, 4);
		put_big_endian((uint64_t) (seconds - POSTGRES_EPOCH_S) * 1000000, 8);
	}
	else
		used += strftime(buffer + used, 32, "%F %T,", gmtime_r(&seconds, &fields));
}

/* Spells a number below 676 in two letters. */
static void
spell(char *letters, uint32_t number, char a)
{
	letters[0] = (char) (a + number / 26);
	letters[1] = (char) (a + number % 26);
}

/* Always takes MAX_TAGS draws.  In CSV the array is spelt as DuckDB reads it. */
static void
put_tags(uint32_t ntags)
{
	char tag[] = "tag-??";

	if (binary)
	{
		put_big_endian(20 + ntags * (4 + strlen(tag)), 4);
		put_big_endian(UINT64_C(1) << 32, 8); /* one dimension, no NULL */
		put_big_endian(TEXT_OID, 4);
		put_big_endian((uint64_t) ntags << 32 | 1, 8); /* length, lower bound */
	}
	else
		put_bytes("\"[", 2);
	for (uint32_t i = 0; i < ntags; i++)
	{
		spell(tag + 4, draw_skewed(300), 'a');
		put_text(tag);
	}
	skip_draws(MAX_TAGS - ntags);
	if (!binary)
	{
		used -= ntags > 0;
		put_bytes("]\",", 3);
	}
}

/* The Set Query Benchmark: a row number, and twelve uniform columns. */
static void
put_bench_row(uint64_t row)
{
	static const uint32_t cardinalities[DRAWS_PER_ROW] = {
		500000, 250000, 100000, 40000, 10000, 1000, 100, 25, 10, 5, 4, 2};

	if (binary)
		put_big_endian(13, 2);
	put_int((uint32_t) row + 1);
	for (int column = 0; column < DRAWS_PER_ROW; column++)
		put_int(draw() % cardinalities[column] + 1);
}

/* A year of web events, which arrive up to a minute late. */
static void
put_events_row(uint64_t row, uint64_t total)
{
	static const char *const browsers[] = {"Chrome",  "Mobile Safari", "Chrome Mobile", "Safari",
	                                       "Firefox", "Edge",          "Samsung",       "Opera"};
	static const char *const channels[] = {NULL, "search", "social", "email", "referral", "ads"};
	static const uint32_t errors[] = {404, 301, 403, 500, 429, 503};
	char country[] = "??";
	uint32_t luck;

	if (binary)
		put_big_endian(8, 2);
	put_timestamp((time_t) (YEAR_START_S + row * 365 * SECONDS_PER_DAY / total - draw() % 60));
	put_int(draw_skewed(5000000) + 1);
	spell(country, draw_skewed(200), 'A');
	put_text(country);
	put_text(browsers[draw_skewed(lengthof(browsers))]);
	put_text(channels[draw_skewed(lengthof(channels))]);
	luck = draw() % 1000;
	put_int(luck < 940 ? 200 : errors[(luck - 940) * (luck - 940) / 600]);
	put_int(draw_skewed(20000));
	put_tags(draw() % (MAX_TAGS + 1));
}

int
main(int argc, char **argv)
{
	if (argc != 6)
	{
		fprintf(stderr, "usage: %s bench|events csv|binary FIRST COUNT TOTAL\n", argv[0]);
		return 2;
	}

	bool events = strcmp(argv[1], "events") == 0;
	uint64_t first = strtoull(argv[3], NULL, 10);
	uint64_t end = first + strtoull(argv[4], NULL, 10);
	uint64_t total = strtoull(argv[5], NULL, 10);

	binary = strcmp(argv[2], "binary") == 0;
	skip_draws(first * DRAWS_PER_ROW);
	if (binary)
		put_bytes("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);
	for (uint64_t row = first; row < end; row++)
	{
		if (events)
			put_events_row(row, total);
		else
			put_bench_row(row);
		if (!binary)
			buffer[used - 1] = '\n';
		if (used > sizeof(buffer) - 1024)
			flush();
	}
	if (binary)
		put_big_endian(UINT16_MAX, 2);
	flush();
	return 0;
}
