/*
 * random.h
 *	  Seeded random numbers (SplitMix64), the same on every platform.
 */
#ifndef GBM_TEST_RANDOM_H
#define GBM_TEST_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#define LENGTH_OF(array) ((uint32_t) (sizeof(array) / sizeof((array)[0])))
#define RANDOM_PICK(random, array) ((array)[random_below(random, LENGTH_OF(array))])

typedef struct Random
{
	uint64_t state;
} Random;

static inline uint64_t
random_next(Random *random)
{
	uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
	return bits ^ (bits >> 31);
}

static inline uint64_t
random_below64(Random *random, uint64_t limit)
{
	return limit == 0 ? 0 : random_next(random) % limit;
}

static inline uint32_t
random_below(Random *random, uint32_t limit)
{
	return (uint32_t) (((random_next(random) >> 32) * limit) >> 32);
}

static inline bool
random_one_in(Random *random, uint32_t n)
{
	return random_below(random, n) == 0;
}

/* Below the limit, with small numbers about as likely as large ones. */
static inline uint64_t
random_magnitude(Random *random, uint64_t limit)
{
	uint32_t nbits = 64 - (uint32_t) __builtin_clzll(limit | 1);

	return random_below64(random, limit >> random_below(random, nbits));
}

#endif
