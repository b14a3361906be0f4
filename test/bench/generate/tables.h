/*
 * tables.h
 *	  The tables that can be generated.
 *
 * A row depends only on its number, counted from 0, and on the total: the number of rows in its
 * workload's largest table.  So ranges of rows can be made in parallel.
 */
#ifndef GENERATE_TABLES_H
#define GENERATE_TABLES_H

#include <math.h>

#include "output.h"

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Table
{
	const char *name;
	int nfields;
	void (*put_fields)(uint64_t row, uint64_t total);
	uint64_t (*count_rows)(uint64_t total); /* NULL if rows may go on past the total */
} Table;

/* Each list ends with a table that has no name. */
extern const Table set_query_tables[];
extern const Table star_tables[];
extern const Table visits_tables[];
extern const Table shops_tables[];
extern const Table market_tables[];

/* Random bits that depend only on the arguments.  Each use has a salt of its own. */
static inline uint64_t
hash(uint64_t x, uint64_t salt)
{
	x = (x + salt * 0x632BE59BD9B4E019) * 0x9E3779B97F4A7C15;
	x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
	x = (x ^ x >> 27) * 0x94D049BB133111EB;
	return x ^ x >> 31;
}

static inline uint64_t
uniform(uint64_t x, uint64_t salt, uint64_t limit)
{
	return hash(x, salt) % limit;
}

/* A number below limit; k comes about as often as 1 / (k + 1), as in Zipf's law. */
static inline uint64_t
skewed(uint64_t x, uint64_t salt, uint64_t limit)
{
	return (uint64_t) pow((double) limit + 1, (double) (hash(x, salt) >> 11) * 0x1p-53) - 1;
}

/* One of 32 words, chosen by the lowest five bits. */
extern const char *word(uint64_t bits);

#endif
