/*
 * narrow_loops.h
 *	  The loops of GbmSimd that hold numbers in fewer bytes, for the compiler to vectorise.
 *
 * simd_loops.h includes this once for each level.
 */
#ifdef LEVEL

static TARGET GbmCodeRange
LEVEL(extremes)(const uint64_t *numbers, uint32_t count)
{
	uint64_t least = UINT64_MAX;
	uint64_t greatest = 0;

	for (size_t i = 0; i < count; i++)
	{
		least = numbers[i] < least ? numbers[i] : least;
		greatest = numbers[i] > greatest ? numbers[i] : greatest;
	}
	return (GbmCodeRange){least, greatest};
}

static TARGET void
LEVEL(narrow)(const uint64_t *restrict numbers, uint32_t count, uint64_t base, uint32_t width,
              void *restrict differences)
{
	GBM_FOR_NARROW(((Narrow *) differences)[i] = (Narrow) (numbers[i] - base));
}

static TARGET void
LEVEL(unnarrow)(const void *restrict differences, uint32_t count, uint64_t base, uint32_t width,
                uint64_t *restrict numbers)
{
	GBM_FOR_NARROW(numbers[i] = base + ((const Narrow *) differences)[i]);
}

#endif
