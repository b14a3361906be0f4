/*
 * string_loops.h
 *	  The loop of GbmSimd over the bytes of strings.
 *
 * simd_loops.h includes this once for each level.
 */
#ifdef LEVEL

/* Bit 4 i + shift says whether lane i is true. */
static inline TARGET uint64_t
LEVEL(places_of_lanes)(Vector lanes, uint32_t shift)
{
	uint64_t places = 0;

	for (uint32_t bits = LEVEL(true_lanes)(lanes); bits != 0; bits &= bits - 1)
		places |= UINT64_C(1) << (4 * (uint32_t) __builtin_ctz(bits) + shift);
	return places;
}

static inline TARGET Vector
LEVEL(equal_under_mask)(const uint8_t *bytes, uint32_t mask, uint32_t value)
{
	Vector words;

	memcpy(&words, bytes, sizeof(words));
	return (Vector) ((words & mask) == value);
}

/* Four loads, each a byte further on, have a word for every place. */
static TARGET size_t
LEVEL(find_anchor)(GbmAnchor anchor, const uint8_t *bytes, size_t first, size_t end)
{
	uint32_t masks[2];
	uint32_t values[2];

	memcpy(masks, &anchor.mask, sizeof(masks));
	memcpy(values, &anchor.value, sizeof(values));
	for (size_t at = first; at < end; at += sizeof(Vector))
	{
		Vector found[4];
		uint64_t places = 0;

#pragma GCC unroll 4
		for (uint32_t i = 0; i < 4; i++)
			found[i] = LEVEL(equal_under_mask)(bytes + at + i, masks[0], values[0]);
		if (!LEVEL(any)(found[0] | found[1] | found[2] | found[3]))
			continue;
#pragma GCC unroll 4
		for (uint32_t i = 0; i < 4; i++)
			places |= LEVEL(places_of_lanes)(
				found[i] & LEVEL(equal_under_mask)(bytes + at + i + 4, masks[1], values[1]), i);
		if (places != 0)
			return at + (size_t) __builtin_ctzll(places);
	}
	return end;
}

#endif
