/*
 * narrow.c
 *	  A loop for each width, in a form that the compiler turns into vector instructions.
 */
#include "engine/narrow.h"

#include <stddef.h>

/* Runs the statement for each i below "count", with Narrow as the type of that "width". */
#define FOR_EACH_AS(type, statement)                                                               \
	for (size_t i = 0; i < count; i++)                                                             \
	{                                                                                              \
		typedef type Narrow;                                                                       \
		statement;                                                                                 \
	}
#define FOR_EACH(statement)                                                                        \
	do                                                                                             \
	{                                                                                              \
		if (width == 1)                                                                            \
			FOR_EACH_AS(uint8_t, statement)                                                        \
		else if (width == 2)                                                                       \
			FOR_EACH_AS(uint16_t, statement)                                                       \
		else if (width == 4)                                                                       \
			FOR_EACH_AS(uint32_t, statement)                                                       \
		else                                                                                       \
			FOR_EACH_AS(uint64_t, statement)                                                       \
	} while (0)

void
gbm_narrow(const uint64_t *restrict numbers, uint32_t count, uint64_t base, uint32_t width,
           void *restrict differences)
{
	FOR_EACH(((Narrow *) differences)[i] = (Narrow) (numbers[i] - base));
}

void
gbm_widen(const void *restrict differences, uint32_t count, uint64_t base, uint32_t width,
          uint64_t *restrict numbers)
{
	FOR_EACH(numbers[i] = base + ((const Narrow *) differences)[i]);
}

/* The limit fits the width. */
bool
gbm_narrow_exceeds(const void *differences, uint32_t count, uint32_t width, uint64_t limit)
{
	uint8_t exceeds = 0;

	FOR_EACH(exceeds |= ((const Narrow *) differences)[i] > (Narrow) limit);
	return exceeds;
}
