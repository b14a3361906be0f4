/*
 * numbering.c
 *	  Merges ascending lists of keys.
 */
#include "postgres.h"

#include "aggregate/numbering.h"

/* A segment takes on buckets for keys that it lacks, up to one for so many of its own. */
#define KEYS_PER_SPARE_BUCKET 4

/* Lists the keys of both, each once.  Returns how many. */
static uint32
unite(const uint64 *a, uint32 na, const uint64 *b, uint32 nb, uint64 *united)
{
	uint32 count = 0;

	for (uint32 i = 0, j = 0; i < na || j < nb; count++)
	{
		united[count] = j == nb || (i < na && a[i] < b[j]) ? a[i] : b[j];
		i += i < na && a[i] == united[count];
		j += j < nb && b[j] == united[count];
	}
	return count;
}

static void
number_buckets(GbmNumbering *numbering, MemoryContext context, GbmNumbering *buckets)
{
	GbmNumbering old = *numbering;
	Size capacity = (Size) old.count + buckets->count;
	GbmNumbering grown = {.keys = MemoryContextAlloc(context, capacity * sizeof(uint64)),
	                      .numbers = MemoryContextAlloc(context, capacity * sizeof(uint32))};
	uint32 next_number = old.count;

	grown.count = unite(old.keys, old.count, buckets->keys, buckets->count, grown.keys);
	for (uint32 place = 0, i = 0, j = 0; place < grown.count; place++)
	{
		bool is_old = i < old.count && old.keys[i] == grown.keys[place];

		grown.numbers[place] = is_old ? old.numbers[i++] : next_number++;
		if (j < buckets->count && buckets->keys[j] == grown.keys[place])
			buckets->numbers[j++] = grown.numbers[place];
	}
	gbm_numbering_reset(numbering);
	*numbering = grown;
}

const GbmNumbering *
gbm_number_keys(GbmNumbering *numbering, MemoryContext context, const GbmNumbering *recent,
                const uint64 *keys, uint32 count)
{
	uint32 nrecent = recent != NULL ? recent->count : 0;

	if (recent != NULL && nrecent == count &&
	    memcmp(recent->keys, keys, count * sizeof(uint64)) == 0)
		return recent;

	uint64 *chosen = palloc(((Size) nrecent + count) * sizeof(uint64));
	uint32 nchosen = unite(recent != NULL ? recent->keys : NULL, nrecent, keys, count, chosen);

	if (nchosen - count > count / KEYS_PER_SPARE_BUCKET)
		nchosen = unite(NULL, 0, keys, count, chosen);
	else if (recent != NULL && nchosen == nrecent)
	{
		pfree(chosen);
		return recent;
	}

	GbmNumbering *buckets = palloc(sizeof(GbmNumbering));

	*buckets = (GbmNumbering){nchosen, chosen, palloc(nchosen * sizeof(uint32))};
	number_buckets(numbering, context, buckets);
	return buckets;
}

void
gbm_numbering_reset(GbmNumbering *numbering)
{
	if (numbering->keys != NULL)
	{
		pfree(numbering->keys);
		pfree(numbering->numbers);
	}
	*numbering = (GbmNumbering){0};
}
