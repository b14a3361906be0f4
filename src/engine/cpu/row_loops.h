/*
 * row_loops.h
 *	  The loops of GbmSimd that go between groups and lists with an item for each row.
 *
 * simd_loops.h includes this once for each level.
 */
#ifdef LEVEL

#define ALWAYS_INLINE static inline __attribute__((always_inline)) TARGET

/* One group at a time, and one slice at a time.  It suits few groups with rows, or few slices. */
static inline TARGET uint32_t
LEVEL(transpose_groups)(const uint32_t *rows, const uint32_t *const *slices, uint32_t nslices,
                        size_t offset, uint32_t groups, uint32_t *numbers)
{
	uint32_t count = 0;

	for (; groups != 0; groups &= groups - 1)
	{
		size_t group = (size_t) __builtin_ctz(groups);
		Vector sums[32 / LANES] = {{0}};

		for (uint32_t slice = nslices; slice-- > 0;)
		{
			uint32_t word = slices[slice][offset + group];

			/* A comparison gives -1 in the lanes where it holds. */
#pragma GCC unroll 8
			for (size_t i = 0; i < 32 / LANES; i++)
			{
				Vector bits = AT(row_bits + i * LANES);

				sums[i] += sums[i] - (Vector) ((word & bits) == bits);
			}
		}
#pragma GCC unroll 8
		for (size_t i = 0; i < 32 / LANES; i++)
			count += LEVEL(compress)(numbers + count, sums[i],
			                         (rows[group] >> (i * LANES)) & ((1u << LANES) - 1));
	}
	return count;
}

/*
 * Transposes the squares of "width" bits that each lane has across "width" vectors, by swapping
 * ever smaller blocks of them.  So vector r gets the numbers of row r, and of row r + width in the
 * upper halves of its lanes if the width is 16.
 */
ALWAYS_INLINE void
LEVEL(transpose_bits)(Vector *matrix, uint32_t width)
{
#pragma GCC unroll 5
	for (uint32_t level = (uint32_t) __builtin_ctz(width); level > 0; level--)
	{
		uint32_t step = 1u << (level - 1);
		uint32_t low_blocks = UINT32_MAX / ((1u << step) + 1);

#pragma GCC unroll 16
		for (uint32_t pair = 0; pair < width / 2; pair++)
		{
			uint32_t i = pair / step * 2 * step + pair % step;
			Vector differing = ((matrix[i] >> step) ^ matrix[i + step]) & low_blocks;

			matrix[i + step] ^= differing;
			matrix[i] ^= differing << step;
		}
	}
}

/* Transposes the lanes of LANES vectors. */
ALWAYS_INLINE void
LEVEL(transpose_lanes)(Vector *square)
{
#pragma GCC unroll 4
	for (uint32_t round = 0; round < (uint32_t) __builtin_ctz(LANES); round++)
	{
		Vector zipped[LANES];

#pragma GCC unroll 8
		for (size_t i = 0; i < LANES / 2; i++)
			LEVEL(zip)(square[i], square[i + LANES / 2], &zipped[2 * i]);
#pragma GCC unroll 16
		for (size_t i = 0; i < LANES; i++)
			square[i] = zipped[i];
	}
}

/* Lists the rows' numbers from such a matrix, a vector at a time. */
ALWAYS_INLINE uint32_t
LEVEL(list_by_vectors)(const uint32_t *rows, Vector *matrix, uint32_t width, uint32_t *numbers)
{
	uint32_t *next = numbers;

#pragma GCC unroll 8
	for (size_t first = 0; first < width; first += LANES)
		LEVEL(transpose_lanes)(matrix + first);

	for (size_t group = 0; group < LANES; group++)
	{
		uint32_t bits = rows[group];

#pragma GCC unroll 8
		for (size_t row = 0; row < 32; row += LANES)
		{
			Vector v = matrix[row % width + group];

			if (width == 16)
				v = (v >> (row / 16 * 16)) & 0xFFFFu;
			next += LEVEL(compress)(next, v, (bits >> row) & ((1u << LANES) - 1));
		}
	}
	return (uint32_t) (next - numbers);
}

/* The same a row at a time, which is quicker if narrow vectors lack some of their rows. */
ALWAYS_INLINE uint32_t
LEVEL(list_by_rows)(const uint32_t *rows, const Vector *matrix, uint32_t width, uint32_t *numbers)
{
	uint32_t *next = numbers;

	for (size_t group = 0; group < LANES; group++)
	{
		for (uint32_t rest = rows[group]; rest != 0; rest &= rest - 1)
		{
			uint32_t row = (uint32_t) __builtin_ctz(rest);
			uint32_t number = matrix[row % width][group];

			*next++ = width == 16 ? (number >> (row & 16)) & 0xFFFFu : number;
		}
	}
	return (uint32_t) (next - numbers);
}

/* All of LANES groups at once, with up to "width" slices.  */
ALWAYS_INLINE uint32_t
LEVEL(transpose_vector)(const uint32_t *rows, const uint32_t *const *slices, uint32_t nslices,
                        size_t offset, uint32_t width, uint32_t *numbers)
{
	Vector matrix[32];

#pragma GCC unroll 32
	for (size_t i = 0; i < width; i++)
		matrix[i] = i < nslices ? AT(slices[i] + offset) : (Vector){0};
	LEVEL(transpose_bits)(matrix, width);
	return LANES < 8 && LEVEL(any)(AT(rows) ^ GBM_LITERAL_MASK)
	           ? LEVEL(list_by_rows)(rows, matrix, width, numbers)
	           : LEVEL(list_by_vectors)(rows, matrix, width, numbers);
}

static TARGET uint32_t
LEVEL(transpose)(const uint32_t *rows, uint32_t ngroups, const uint32_t *const *slices,
                 uint32_t nslices, uint32_t offset, uint32_t *numbers)
{
	uint32_t count = 0;

	for (size_t first = 0; first < ngroups; first += LANES)
	{
		uint32_t groups = LEVEL(true_lanes)((Vector) (AT(rows + first) != 0));
		uint32_t *out = numbers + count;
		size_t at = offset + first;

		if (LEVEL(count_word)(groups) * nslices <= LANES * (nslices > 16 ? 4 : 3))
			count += LEVEL(transpose_groups)(rows + first, slices, nslices, at, groups, out);
		else if (nslices <= 16)
			count += LEVEL(transpose_vector)(rows + first, slices, nslices, at, 16, out);
		else
			count += LEVEL(transpose_vector)(rows + first, slices, nslices, at, 32, out);
	}
	return count;
}

static TARGET uint32_t
LEVEL(widen)(const uint32_t *restrict numbers, uint32_t count, uint64_t *restrict codes)
{
	uint32_t greatest = 0;

	for (size_t i = 0; i < count; i++)
	{
		codes[i] = numbers[i];
		greatest = numbers[i] > greatest ? numbers[i] : greatest;
	}
	return greatest;
}

static TARGET void
LEVEL(probe)(const GbmBitTable *table, const uint32_t *numbers, uint32_t count, uint32_t *flags)
{
	const GbmBitTable fixed = *table;

	for (size_t first = 0; first < count; first += 32)
	{
		uint32_t found = 0;

#pragma GCC unroll 8
		for (size_t i = 0; i < 32; i += LANES)
		{
			Vector distances = AT(numbers + first + i) - fixed.least;
			Vector within = (Vector) (distances <= fixed.width);
			Vector bits = (distances & within) + fixed.first_bit;
			Vector words = LEVEL(gather)(fixed.words, bits >> 5);

			found |= LEVEL(true_lanes)(words << (~bits & 31) & within) << i;
		}
		flags[first / 32] = found;
	}
}

static TARGET void
LEVEL(keep_flagged)(uint32_t *rows, uint32_t ngroups, const uint32_t *flags)
{
	size_t place = 0;

	for (size_t group = 0; group < ngroups; group++)
	{
		uint64_t pair = flags[place / 32] | (uint64_t) flags[place / 32 + 1] << 32;
		uint32_t bits = rows[group];

		rows[group] = LEVEL(deposit)((uint32_t) (pair >> (place % 32)), bits);
		place += LEVEL(count_word)(bits);
	}
}

#undef ALWAYS_INLINE
#endif
