/*
 * star.c
 *	  The Star Schema Benchmark: lines of orders, and four dimensions with the columns that are
 *	  used.
 */
#include <stddef.h>

#include "tables.h"

#define ROWS_PER_SCALE 6e6
#define FIRST_DAY_S 694224000 /* 1992-01-01 */
#define DAYS 2557
#define ORDER_DAYS 2406

static const char *const regions[] = {"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"};

/* Five to a region */
static const char *const nations[] = {
	"ALGERIA", "ETHIOPIA", "KENYA",         "MOROCCO",     "MOZAMBIQUE", "ARGENTINA",      "BRAZIL",
	"CANADA",  "PERU",     "UNITED STATES", "CHINA",       "INDIA",      "INDONESIA",      "JAPAN",
	"VIETNAM", "FRANCE",   "GERMANY",       "ROMANIA",     "RUSSIA",     "UNITED KINGDOM", "EGYPT",
	"IRAN",    "IRAQ",     "JORDAN",        "SAUDI ARABIA"};

static uint64_t
count_dates(uint64_t total)
{
	return DAYS;
}

static uint64_t
count_customers(uint64_t total)
{
	return (uint64_t) fmax(3000, 30000 * ((double) total / ROWS_PER_SCALE));
}

static uint64_t
count_suppliers(uint64_t total)
{
	return (uint64_t) fmax(2000, 2000 * ((double) total / ROWS_PER_SCALE));
}

static uint64_t
count_parts(uint64_t total)
{
	double scale = (double) total / ROWS_PER_SCALE;

	return (uint64_t) (scale < 1 ? fmax(20000, 200000 * scale) : 200000 * floor(1 + log2(scale)));
}

static struct tm
calendar(uint64_t day)
{
	time_t seconds = (time_t) (FIRST_DAY_S + day * SECONDS_PER_DAY);
	struct tm fields;

	return *gmtime_r(&seconds, &fields);
}

/* The date as the decimal number YYYYMMDD. */
static uint64_t
date_key(uint64_t day)
{
	struct tm date = calendar(day);
	int key = (date.tm_year + 1900) * 10000 + (date.tm_mon + 1) * 100 + date.tm_mday;

	return (uint64_t) key;
}

static void
put_date(uint64_t row, uint64_t total)
{
	struct tm date = calendar(row);
	char month[8];

	(void) strftime(month, sizeof(month), "%b%Y", &date);
	put_int(date_key(row));
	put_int(date_key(row) / 10000);
	put_int(date_key(row) / 100);
	put_text(month);
	put_int(((uint64_t) date.tm_yday + 1) / 7 + 1);
}

static void
put_place(uint64_t row, uint64_t salt)
{
	uint64_t nation = uniform(row, salt, lengthof(nations));

	put_int(row + 1);
	put_formatted("%-9.9s%d", nations[nation], (int) uniform(row, salt + 1, 10));
	put_text(nations[nation]);
	put_text(regions[nation / 5]);
}

static void
put_customer(uint64_t row, uint64_t total)
{
	put_place(row, 1);
}

static void
put_supplier(uint64_t row, uint64_t total)
{
	put_place(row, 3);
}

static void
put_part(uint64_t row, uint64_t total)
{
	int maker = 1 + (int) uniform(row, 5, 5);
	int category = 1 + (int) uniform(row, 6, 5);

	put_int(row + 1);
	put_formatted("MFGR#%d", maker);
	put_formatted("MFGR#%d%d", maker, category);
	put_formatted("MFGR#%d%d%d", maker, category, 1 + (int) uniform(row, 7, 40));
}

static void
put_line(uint64_t row, uint64_t total)
{
	uint64_t order = row / 4;
	uint64_t part = 1 + uniform(row, 10, count_parts(total));
	uint64_t quantity = 1 + uniform(row, 11, 50);
	uint64_t discount = uniform(row, 12, 11);
	uint64_t price_cents = 90000 + part / 10 % 20001 + 100 * (part % 1000);

	put_bigint(order + 1);
	put_int(row % 4 + 1);
	put_int(1 + uniform(order, 13, count_customers(total)));
	put_int(part);
	put_int(1 + uniform(row, 14, count_suppliers(total)));
	put_int(date_key(uniform(order, 15, ORDER_DAYS)));
	put_int(quantity);
	put_money(price_cents * quantity);
	put_int(discount);
	put_money(price_cents * quantity * (100 - discount) / 100);
	put_money(6 * price_cents / 10);
	put_int(uniform(row, 16, 9));
}

const Table star_tables[] = {{"dates", 5, put_date, count_dates},
                             {"customer", 4, put_customer, count_customers},
                             {"supplier", 4, put_supplier, count_suppliers},
                             {"part", 4, put_part, count_parts},
                             {"lineorder", 12, put_line},
                             {NULL}};
