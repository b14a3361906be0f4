/*
 * ranges.c
 *	  Sets of 64-bit numbers as ascending ranges.
 */
#include "postgres.h"

#include "query/bind/ranges.h"

void
gbm_ranges_add(GbmRanges *ranges, uint64 first, uint64 last)
{
	if (ranges->count > 0)
	{
		GbmCodeRange *tail = &ranges->items[ranges->count - 1];

		Assert(first >= tail->first);
		if (first <= tail->last || first - 1 == tail->last)
		{
			tail->last = Max(tail->last, last);
			return;
		}
	}
	if (ranges->count == ranges->capacity)
	{
		ranges->capacity = Max(2, ranges->capacity * 2);

		Size nbytes = ranges->capacity * sizeof(GbmCodeRange);

		ranges->items = ranges->items ? repalloc(ranges->items, nbytes) : palloc(nbytes);
	}
	ranges->items[ranges->count++] = (GbmCodeRange){first, last};
}

uint32
gbm_ranges_seek(const GbmRanges *ranges, uint64 number)
{
	uint32 low = 0;
	uint32 high = ranges->count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (ranges->items[middle].last < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
gbm_ranges_contain(const GbmRanges *ranges, uint64 number)
{
	uint32 place = gbm_ranges_seek(ranges, number);

	return place < ranges->count && ranges->items[place].first <= number;
}

GbmRanges
gbm_ranges_union(const GbmRanges *a, const GbmRanges *b)
{
	GbmRanges result = {0};
	uint32 i = 0;
	uint32 j = 0;

	while (i < a->count || j < b->count)
	{
		bool from_a = j == b->count || (i < a->count && a->items[i].first <= b->items[j].first);
		GbmCodeRange next = from_a ? a->items[i++] : b->items[j++];

		gbm_ranges_add(&result, next.first, next.last);
	}
	return result;
}

GbmRanges
gbm_ranges_intersection(const GbmRanges *a, const GbmRanges *b)
{
	GbmRanges result = {0};
	uint32 i = 0;
	uint32 j = 0;

	while (i < a->count && j < b->count)
	{
		uint64 first = Max(a->items[i].first, b->items[j].first);
		uint64 last = Min(a->items[i].last, b->items[j].last);

		if (first <= last)
			gbm_ranges_add(&result, first, last);
		if (a->items[i].last == last)
			i++;
		else
			j++;
	}
	return result;
}

GbmRanges
gbm_ranges_complement(const GbmRanges *ranges, uint64 first, uint64 last)
{
	GbmRanges result = {0};

	for (uint32 i = 0; i < ranges->count; i++)
	{
		if (ranges->items[i].first > first)
			gbm_ranges_add(&result, first, ranges->items[i].first - 1);
		if (ranges->items[i].last == last)
			return result;
		first = ranges->items[i].last + 1;
	}
	gbm_ranges_add(&result, first, last);
	return result;
}
