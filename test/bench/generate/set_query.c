/*
 * set_query.c
 *	  The tables "bench", "narrow" and "events", which draw from Set Query's random numbers.
 */
#include <stddef.h>

#include "tables.h"

#define MODULUS 2147483647u
#define MULTIPLIER 16807u
#define DRAWS_PER_ROW 12

#define YEAR_START_S 1735689600 /* 2025-01-01 */
#define MAX_TAGS 4

static uint64_t state = 1;
static uint64_t ndrawn;

static uint32_t
draw(void)
{
	ndrawn++;
	state = state * MULTIPLIER % MODULUS;
	return (uint32_t) state;
}

/* Skips ahead to the row's first draw. */
static void
seek_row(uint64_t row)
{
	uint64_t count = row * DRAWS_PER_ROW - ndrawn;

	ndrawn += count;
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

/* Spells a number below 676 in two letters. */
static void
spell(char *letters, uint32_t number, char a)
{
	letters[0] = (char) (a + number / 26);
	letters[1] = (char) (a + number % 26);
}

static void
put_tags(int ntags)
{
	char tags[MAX_TAGS][7] = {"tag-", "tag-", "tag-", "tag-"};
	const char *texts[MAX_TAGS] = {tags[0], tags[1], tags[2], tags[3]};

	for (int i = 0; i < ntags; i++)
		spell(tags[i] + 4, draw_skewed(300), 'a');
	put_text_array(texts, ntags);
}

/* The Set Query Benchmark: a row number, and twelve uniform columns. */
static void
put_bench(uint64_t row, uint64_t total)
{
	static const uint32_t cardinalities[DRAWS_PER_ROW] = {
		500000, 250000, 100000, 40000, 10000, 1000, 100, 25, 10, 5, 4, 2};

	seek_row(row);
	put_int(row + 1);
	for (int column = 0; column < DRAWS_PER_ROW; column++)
		put_int(draw() % cardinalities[column] + 1);
}

/* Its k10k, k100 and k2 alone, of which a billion rows take 36 GB. */
static void
put_narrow(uint64_t row, uint64_t total)
{
	uint32_t draws[DRAWS_PER_ROW];

	seek_row(row);
	for (int column = 0; column < DRAWS_PER_ROW; column++)
		draws[column] = draw();
	put_smallint(draws[4] % 10000 + 1);
	put_smallint(draws[6] % 100 + 1);
	put_smallint(draws[11] % 2 + 1);
}

/* A year of web events, which arrive up to a minute late. */
static void
put_events(uint64_t row, uint64_t total)
{
	static const char *const browsers[] = {"Chrome",  "Mobile Safari", "Chrome Mobile", "Safari",
	                                       "Firefox", "Edge",          "Samsung",       "Opera"};
	static const char *const channels[] = {NULL, "search", "social", "email", "referral", "ads"};
	static const uint32_t errors[] = {404, 301, 403, 500, 429, 503};
	char country[] = "??";
	uint32_t luck;

	seek_row(row);
	put_timestamp((time_t) (YEAR_START_S + row * 365 * SECONDS_PER_DAY / total - draw() % 60));
	put_int(draw_skewed(5000000) + 1);
	spell(country, draw_skewed(200), 'A');
	put_text(country);
	put_text(browsers[draw_skewed(lengthof(browsers))]);
	put_text(channels[draw_skewed(lengthof(channels))]);
	luck = draw() % 1000;
	put_int(luck < 940 ? 200 : errors[(luck - 940) * (luck - 940) / 600]);
	put_int(draw_skewed(20000));
	put_tags((int) (draw() % (MAX_TAGS + 1)));
}

const Table set_query_tables[] = {
	{"bench", 13, put_bench}, {"narrow", 3, put_narrow}, {"events", 8, put_events}, {NULL}};
