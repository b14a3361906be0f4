/*
 * market.c
 *	  Items of purchases, in a normalised schema with large and chained dimensions, as TPC-H has.
 */
#include <stddef.h>

#include "tables.h"

#define LANDS 25
#define ITEMS_PER_PURCHASE 4
#define FIRST_DAY_S 1577836800 /* 2020-01-01 */
#define DAYS 2000

static uint64_t
count_lands(uint64_t total)
{
	return LANDS;
}

static uint64_t
count_makers(uint64_t total)
{
	return total / 600 + 1;
}

static uint64_t
count_goods(uint64_t total)
{
	return total / 30 + 1;
}

static uint64_t
count_buyers(uint64_t total)
{
	return total / 40 + 1;
}

static uint64_t
count_purchases(uint64_t total)
{
	return total / ITEMS_PER_PURCHASE + 1;
}

static time_t
day_placed(uint64_t purchase)
{
	return (time_t) (FIRST_DAY_S + uniform(purchase, 60, DAYS) * SECONDS_PER_DAY);
}

static void
put_land(uint64_t row, uint64_t total)
{
	put_int(row);
	put_int(row / 5);
	put_text(word(row));
}

static void
put_maker(uint64_t row, uint64_t total)
{
	put_int(row);
	put_int(uniform(row, 61, LANDS));
}

static void
put_good(uint64_t row, uint64_t total)
{
	put_int(row);
	put_int(uniform(row, 62, 25));
	put_int(1 + uniform(row, 63, 50));
	put_formatted("%s %s", word(hash(row, 64)), word(hash(row, 65)));
}

static void
put_buyer(uint64_t row, uint64_t total)
{
	put_int(row);
	put_int(uniform(row, 66, LANDS));
	put_int(uniform(row, 67, 5));
	put_formatted("Buyer %09d", (int) row);
}

static void
put_purchase(uint64_t row, uint64_t total)
{
	put_bigint(row);
	put_int(uniform(row, 68, count_buyers(total)));
	put_timestamp(day_placed(row));
	put_int(1 + uniform(row, 69, 5));
}

static void
put_item(uint64_t row, uint64_t total)
{
	uint64_t purchase = row / ITEMS_PER_PURCHASE;
	uint64_t quantity = 1 + uniform(row, 70, 50);

	put_bigint(purchase);
	put_int(uniform(row, 71, count_goods(total)));
	put_int(uniform(row, 72, count_makers(total)));
	put_int(quantity);
	put_money(quantity * (90000 + uniform(row, 73, 100000)));
	put_money(uniform(row, 74, 11));
	put_timestamp(day_placed(purchase) + (time_t) (uniform(row, 75, 120) * SECONDS_PER_DAY));
	put_text(word(uniform(row, 76, 7)));
}

const Table market_tables[] = {{"lands", 3, put_land, count_lands},
                               {"makers", 2, put_maker, count_makers},
                               {"goods", 4, put_good, count_goods},
                               {"buyers", 4, put_buyer, count_buyers},
                               {"purchases", 4, put_purchase, count_purchases},
                               {"items", 8, put_item},
                               {NULL}};
