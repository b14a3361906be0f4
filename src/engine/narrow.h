/*
 * narrow.h
 *	  64-bit numbers, held as their differences from a base in 1, 2, 4 or 8 bytes each.
 */
#ifndef GBM_NARROW_H
#define GBM_NARROW_H

#include <stddef.h>
#include <stdint.h>

/* The bytes that each takes, if no difference is greater than this. */
static inline uint32_t
gbm_narrow_width(uint64_t greatest)
{
	return 1u << ((greatest > UINT8_MAX) + (greatest > UINT16_MAX) + (greatest > UINT32_MAX));
}

/*
 * Runs the statement for each i below "count", with Narrow as the type of that "width".  Each width
 * gets a loop of its own, which the compiler can vectorise.
 */
#define GBM_FOR_NARROW_AS(type, statement)                                                         \
	for (size_t i = 0; i < count; i++)                                                             \
	{                                                                                              \
		typedef type Narrow;                                                                       \
		statement;                                                                                 \
	}
#define GBM_FOR_NARROW(statement)                                                                  \
	do                                                                                             \
	{                                                                                              \
		if (width == 1)                                                                            \
			GBM_FOR_NARROW_AS(uint8_t, statement)                                                  \
		else if (width == 2)                                                                       \
			GBM_FOR_NARROW_AS(uint16_t, statement)                                                 \
		else if (width == 4)                                                                       \
			GBM_FOR_NARROW_AS(uint32_t, statement)                                                 \
		else                                                                                       \
			GBM_FOR_NARROW_AS(uint64_t, statement)                                                 \
	} while (0)

#endif
