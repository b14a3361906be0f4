/*
 * shops.c
 *	  Receipts of a chain of shops, shaped so as to mislead the planner.
 */
#include <stdio.h>

#include "tables.h"

#define CITIES 100
#define SHOPS 2000
#define YEAR_START_S 1735689600 /* 2025-01-01 */
#define RECEIPTS_PER_REVIEW 50
#define REVIEW_WORDS 200

static uint64_t
count_cities(uint64_t total)
{
	return CITIES;
}

static uint64_t
count_shops(uint64_t total)
{
	return SHOPS;
}

static uint64_t
count_reviews(uint64_t total)
{
	return total / RECEIPTS_PER_REVIEW;
}

/* A city's country follows from its state, which the planner does not know. */
static void
put_city(uint64_t row, uint64_t total)
{
	put_int(row);
	put_int(row % 10);
	put_int(row % 5);
}

/* Likewise, a shop's brand and format follow from its city. */
static void
put_shop(uint64_t row, uint64_t total)
{
	put_int(row + 1);
	put_int((row + 1) % CITIES);
	put_int((row + 1) % 20);
	put_int((row + 1) % 10);
}

/* Receipts are in order of time, and few were paid with the same card as another. */
static void
put_receipt(uint64_t row, uint64_t total)
{
	put_timestamp((time_t) (YEAR_START_S + row * 365 * SECONDS_PER_DAY / total));
	put_int(1 + uniform(row, 40, SHOPS));
	put_int(uniform(row, 41, 997));
	put_bigint(hash(uniform(row, 42, total * 10), 43) >> 1);
	put_int(uniform(row, 44, 20));
}

/* No two reviews are alike, and each has over a thousand letters. */
static void
put_review(uint64_t row, uint64_t total)
{
	char text[MAX_ROW_BYTES / 2];
	size_t length = 0;

	for (uint64_t i = 0; i < REVIEW_WORDS; i++)
		length += (size_t) snprintf(text + length, sizeof(text) - length, "%s ",
		                            word(hash(row * REVIEW_WORDS + i, 45)));
	put_int(1 + uniform(row, 46, 5));
	put_text(text);
}

const Table shops_tables[] = {{"cities", 3, put_city, count_cities},
                              {"shops", 4, put_shop, count_shops},
                              {"receipts", 5, put_receipt},
                              {"reviews", 2, put_review, count_reviews},
                              {NULL}};
