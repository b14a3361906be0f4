/*
 * visits.c
 *	  A month of a web log, with skewed users, pages and search phrases that have millions of
 *	  values.
 */
#include <inttypes.h>
#include <stddef.h>

#include "tables.h"

#define MONTH_START_S 1748736000 /* 2025-06-01 */
#define SITES 6500

const char *
word(uint64_t bits)
{
	static const char *const words[32] = {
		"garden", "winter", "camera", "recipe", "travel", "guitar", "school", "market",
		"cinema", "bridge", "coffee", "rocket", "island", "museum", "puzzle", "tennis",
		"butter", "forest", "laptop", "wallet", "pillow", "engine", "violin", "carpet",
		"jacket", "planet", "lemon",  "river",  "chess",  "train",  "glass",  "honey"};

	return words[bits % lengthof(words)];
}

static void
put_url(uint64_t page)
{
	uint64_t bits = hash(page, 22);

	put_formatted("https://site%" PRIu64 ".example/%s/%s-%s/%" PRIu64 "%s", skewed(page, 23, SITES),
	              word(bits), word(bits >> 5), word(bits >> 10), page,
	              bits % 5000 == 0 ? "?from=newsletter" : "");
}

static void
put_phrase(uint64_t phrase)
{
	uint64_t bits = hash(phrase, 28);

	put_formatted("%s %s %" PRIu64, word(bits), word(bits >> 5), phrase);
}

static void
put_visit(uint64_t row, uint64_t total)
{
	uint64_t user = skewed(row, 20, total);
	uint64_t page = skewed(row, 21, total);

	put_bigint(row + 1);
	put_timestamp((time_t) (MONTH_START_S + row * 30 * SECONDS_PER_DAY / total));
	put_int(skewed(page, 23, SITES));
	put_bigint(hash(user, 24) >> 1);
	put_int(skewed(user, 25, 9000));
	put_url(page);
	if (uniform(row, 26, 100) < 13)
		put_phrase(skewed(row, 27, total));
	else
		put_null();
	put_formatted("model %" PRIu64, skewed(user, 29, 160));
	put_smallint(320 + 16 * skewed(user, 30, 150));
	put_boolean(uniform(row, 31, 10) == 0);
	if (uniform(row, 32, 20) == 0)
		put_money(99 + skewed(row, 33, 100000));
	else
		put_null();
	put_double((double) (50 + skewed(row, 34, 20000)) / 1000);
}

const Table visits_tables[] = {{"visits", 12, put_visit}, {NULL}};
