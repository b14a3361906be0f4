/*
 * main.c
 *	  Writes any range of rows of a benchmark table, as CSV or in COPY's binary format.
 *
 * Usage: generate TABLE csv|binary FIRST COUNT TOTAL
 *
 * TOTAL is the number of rows in the workload's largest table.  The range is cut off where a
 * smaller table ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tables.h"

static const Table *
find_table(const char *name)
{
	const Table *const lists[] = {set_query_tables, star_tables, visits_tables, shops_tables,
	                              market_tables};

	for (size_t i = 0; i < lengthof(lists); i++)
	{
		for (const Table *table = lists[i]; table->name != NULL; table++)
		{
			if (strcmp(table->name, name) == 0)
				return table;
		}
	}
	return NULL;
}

int
main(int argc, char **argv)
{
	const Table *table = argc == 6 ? find_table(argv[1]) : NULL;

	if (table == NULL)
	{
		fprintf(stderr, "usage: %s TABLE csv|binary FIRST COUNT TOTAL\n", argv[0]);
		return 2;
	}

	uint64_t first = strtoull(argv[3], NULL, 10);
	uint64_t end = first + strtoull(argv[4], NULL, 10);
	uint64_t total = strtoull(argv[5], NULL, 10);

	if (table->count_rows != NULL && end > table->count_rows(total))
		end = table->count_rows(total);
	begin_output(strcmp(argv[2], "binary") == 0);
	for (uint64_t row = first; row < end; row++)
	{
		begin_row(table->nfields);
		table->put_fields(row, total);
		end_row();
	}
	end_output();
	return 0;
}
