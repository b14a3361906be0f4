/*
 * sort.c
 *	  Sorts the numbers of values by the values, and finds the equal ones.
 *
 * The items form runs, at first a single one.  Refining a run takes from each of its values the
 * leading 32 bits in which they may differ, its digit, sorts by that, and cuts the run where the
 * digit changes.  Runs are marked in the items themselves, so no input needs a stack.
 */
#include "engine/cpu/sort.h"

#include <string.h>

#include "engine/prefetch.h"

/* On the first item of a run whose values are known to be equal. */
#define SETTLED 0x40000000u

#define INSERTION_SORT_ITEMS 48u

/* A run this long no longer fits the cache, so it is first cut by its leading bits. */
#define CACHED_ITEMS (1u << 15)

/* A string's digit is its next three bytes, and then how many bytes were left, up to four. */
#define DIGIT_BYTES 3u

#define PREFIX_STEP_BYTES 64u

#define ITEMS_AHEAD 12u

static GbmSort
part_of(const GbmSort *sort, uint32_t first, uint32_t count)
{
	return (GbmSort){sort->values,
	                 count,
	                 sort->items + first,
	                 sort->digits + first,
	                 sort->spare_items + first,
	                 sort->spare_digits + first};
}

static void
insertion_sort(const GbmSort *run)
{
	for (uint32_t i = 1; i < run->count; i++)
	{
		uint32_t digit = run->digits[i];
		uint32_t item = run->items[i];
		uint32_t hole = i;

		for (; hole > 0 && run->digits[hole - 1] > digit; hole--)
		{
			run->digits[hole] = run->digits[hole - 1];
			run->items[hole] = run->items[hole - 1];
		}
		run->digits[hole] = digit;
		run->items[hole] = item;
	}
}

/* Moves the run to its spare arrays, ordered by 8 bits, and makes those the main ones. */
static void
distribute(GbmCpuCall *call, GbmSort *run, uint32_t shift, uint32_t *ends)
{
	const GbmSort from = *run;
	uint32_t total = 0;

	memset(ends, 0, 256 * sizeof(uint32_t));
	for (uint32_t i = 0; i < from.count; i++)
		ends[(from.digits[i] >> shift) & 0xFF]++;
	for (uint32_t i = 0; i < 256; i++)
	{
		uint32_t count = ends[i];

		ends[i] = total;
		total += count;
	}
	for (uint32_t i = 0; i < from.count; i++)
	{
		uint32_t digit = from.digits[i];
		uint32_t to = ends[(digit >> shift) & 0xFF]++;

		from.spare_digits[to] = digit;
		from.spare_items[to] = from.items[i];
		gbm_cpu_step(call, i);
	}
	*run = (GbmSort){from.values,       from.count, from.spare_items,
	                 from.spare_digits, from.items, from.digits};
}

/* Recurses at most four deep, since each level settles 8 bits of the digit. */
static void
radix_sort(GbmCpuCall *call, const GbmSort *run)
{
	GbmSort moved = *run;
	uint32_t differing = 0;
	uint32_t ends[256];

	gbm_cpu_work(call, run->count);
	if (run->count <= INSERTION_SORT_ITEMS)
	{
		insertion_sort(run);
		return;
	}
	for (uint32_t i = 1; i < run->count; i++)
		differing |= run->digits[i] ^ run->digits[0];

	if (run->count > CACHED_ITEMS && differing > 0xFF)
	{
		distribute(call, &moved, 24 - (uint32_t) __builtin_clz(differing), ends);
		for (uint32_t i = 0, first = 0; i < 256; first = ends[i++])
		{
			GbmSort part = part_of(&moved, first, ends[i] - first);

			radix_sort(call, &part);
		}
	}
	else
	{
		for (uint32_t shift = 0; shift < 32; shift += 8)
		{
			if ((differing >> shift) & 0xFF)
				distribute(call, &moved, shift, ends);
		}
	}
	if (moved.items != run->items)
	{
		memcpy(run->items, moved.items, run->count * sizeof(uint32_t));
		memcpy(run->digits, moved.digits, run->count * sizeof(uint32_t));
	}
}

/* Returns whether equal digits mean equal keys. */
static bool
take_key_digits(GbmCpuCall *call, const GbmSort *run)
{
	const uint64_t *keys = run->values->keys;
	uint64_t least = UINT64_MAX;
	uint64_t greatest = 0;
	uint32_t shift = 0;

	for (uint32_t i = 0; i < run->count; i++)
	{
		least = GBM_MIN(least, keys[run->items[i]]);
		greatest = GBM_MAX(greatest, keys[run->items[i]]);
		gbm_cpu_step(call, i);
	}
	if (greatest - least > UINT32_MAX)
		shift = 32 - (uint32_t) __builtin_clzll(greatest - least);
	for (uint32_t i = 0; i < run->count; i++)
	{
		run->digits[i] = (uint32_t) ((keys[run->items[i]] - least) >> shift);
		gbm_cpu_step(call, i);
	}
	return shift == 0;
}

/* For a loop that is at item i: starts to fetch what it will need shortly. */
static inline void
prefetch_string(const GbmSort *run, uint32_t i, uint32_t depth)
{
	const uint32_t *starts = run->values->starts;

	if (i + 2 * ITEMS_AHEAD >= run->count)
		return;

	uint32_t item = run->items[i + ITEMS_AHEAD];

	gbm_prefetch(&starts[run->items[i + 2 * ITEMS_AHEAD]]);
	gbm_prefetch(run->values->bytes + starts[item] + depth);
	gbm_prefetch(run->values->bytes + starts[item + 1]);
}

/*
 * The length of the run's common prefix, which is at least depth.  Going in steps bounds the work
 * that is wasted when only the last string differs.
 */
static uint32_t
common_prefix(GbmCpuCall *call, const GbmSort *run, uint32_t depth)
{
	const uint8_t *bytes = run->values->bytes;
	const uint32_t *starts = run->values->starts;
	uint32_t shared = PREFIX_STEP_BYTES;

	for (; shared == PREFIX_STEP_BYTES; depth += shared)
	{
		uint32_t model = starts[run->items[0]] + depth;

		for (uint32_t i = 0; i < run->count && shared > 0; i++)
		{
			uint32_t first = starts[run->items[i]] + depth;
			uint32_t limit = GBM_MIN(shared, starts[run->items[i] + 1] - first);

			prefetch_string(run, i, depth);
			if (limit > 0 && memcmp(bytes + first, bytes + model, limit) != 0)
			{
				for (shared = 0; bytes[first + shared] == bytes[model + shared];)
					shared++;
			}
			else
				shared = limit;
			gbm_cpu_work(call, 4);
		}
	}
	return depth;
}

static void
take_string_digits(GbmCpuCall *call, const GbmSort *run, uint32_t depth)
{
	const uint32_t *starts = run->values->starts;

	for (uint32_t i = 0; i < run->count; i++)
	{
		uint32_t first = starts[run->items[i]] + depth;
		uint32_t nleft = starts[run->items[i] + 1] - first;
		uint32_t digit = GBM_MIN(nleft, DIGIT_BYTES + 1);

		prefetch_string(run, i, depth);
		for (uint32_t j = 0; j < GBM_MIN(nleft, DIGIT_BYTES); j++)
			digit |= (uint32_t) run->values->bytes[first + j] << (24 - 8 * j);
		run->digits[i] = digit;
		gbm_cpu_step(call, i);
	}
}

/* Between refinements, the first digit of a run of strings holds how many bytes they share. */
static void
refine(GbmCpuCall *call, const GbmSort *run)
{
	bool strings = run->values->keys == NULL;
	bool exact = false;
	uint32_t depth = 0;
	uint32_t previous = 0;

	run->items[0] &= GBM_SORT_NUMBER_MASK;
	if (strings)
	{
		depth = common_prefix(call, run, run->digits[0]);
		take_string_digits(call, run, depth);
	}
	else
		exact = take_key_digits(call, run);

	radix_sort(call, run);

	for (uint32_t i = 0; i < run->count; i++)
	{
		uint32_t digit = run->digits[i];

		if (i > 0 && digit == previous)
			continue;
		run->items[i] |= GBM_SORT_FIRST_OF_VALUE;
		if (strings ? (digit & 0xFF) <= DIGIT_BYTES : exact)
			run->items[i] |= SETTLED;
		run->digits[i] = depth + DIGIT_BYTES;
		previous = digit;
	}
}

void
gbm_sort(GbmCpuCall *call, const GbmSort *sort)
{
	sort->items[0] |= GBM_SORT_FIRST_OF_VALUE;
	sort->digits[0] = 0;

	for (uint32_t first = 0; first < sort->count;)
	{
		uint32_t end = first + 1;

		while (end < sort->count && !(sort->items[end] & GBM_SORT_FIRST_OF_VALUE))
			end++;
		gbm_cpu_work(call, end - first);

		if (end - first == 1 || (sort->items[first] & SETTLED))
			first = end;
		else
		{
			GbmSort run = part_of(sort, first, end - first);

			refine(call, &run);
		}
	}
}
