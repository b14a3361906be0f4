/*
 * narrow.h
 *	  64-bit numbers, held as their differences from a base in 1, 2, 4 or 8 bytes each.
 */
#ifndef GBM_NARROW_H
#define GBM_NARROW_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes that each takes, if no difference is greater than this. */
static inline uint32_t
gbm_narrow_width(uint64_t greatest)
{
	return 1u << ((greatest > UINT8_MAX) + (greatest > UINT16_MAX) + (greatest > UINT32_MAX));
}

#ifdef __cplusplus
extern "C"
{
#endif

	/* The differences are aligned to their width, and wrap around. */
	extern void gbm_narrow(const uint64_t *numbers, uint32_t count, uint64_t base, uint32_t width,
	                       void *differences);
	extern void gbm_widen(const void *differences, uint32_t count, uint64_t base, uint32_t width,
	                      uint64_t *numbers);

	extern bool gbm_narrow_exceeds(const void *differences, uint32_t count, uint32_t width,
	                               uint64_t limit);

#ifdef __cplusplus
}
#endif

#endif
