/*
 * sort.h
 *	  Sorts the numbers of values by the values, and finds the equal ones.
 */
#ifndef GBM_CPU_SORT_H
#define GBM_CPU_SORT_H

#include "engine/cpu/call.h"

#define GBM_SORT_FIRST_OF_VALUE 0x80000000u
#define GBM_SORT_NUMBER_MASK 0x3FFFFFFFu

typedef struct GbmSort
{
	const GbmValues *values;
	uint32_t count;

	/*
	 * [count]: numbers of values.  The sort is stable, and marks the first of each run of equal
	 * values.  Mask an item to get its number back.
	 */
	uint32_t *items;

	/* Scratch, each [count]. */
	uint32_t *digits;
	uint32_t *spare_items;
	uint32_t *spare_digits;
} GbmSort;

extern void gbm_sort(GbmCpuCall *call, const GbmSort *sort);

#endif
