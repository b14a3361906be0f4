/*
 * numeric_layout.c
 *	  Reads and writes the short form of a numeric.
 *
 * That is a 16-bit header, and then 16-bit groups of four decimal digits, the most significant
 * first.  The first group is worth 10000^weight.  Neither it nor the last is zero, so zero itself
 * has no groups.
 */
#include "postgres.h"

#include "internals/numeric_layout.h"

#define FORM_MASK 0xC000
#define SHORT_FORM 0x8000
#define NEGATIVE 0x2000
#define DISPLAY_MASK 0x1F80
#define DISPLAY_SHIFT 7
#define WEIGHT_SIGN 0x0040
#define WEIGHT_MASK 0x003F

#define GROUP_DIGITS 4
#define GROUP_BASE 10000
#define MAX_GROUPS (GBM_DECIMAL_IMAGE_BYTES / (int) sizeof(uint16) - 1)

const int64 gbm_powers_of_ten[GBM_DECIMAL_DIGITS + 1] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
};

static inline uint16
word_at(const uint8 *image, int number)
{
	uint16 word;

	memcpy(&word, image + number * sizeof(word), sizeof(word));
	return word;
}

static inline int
count_digits(uint32 group)
{
	return 1 + (group >= 10) + (group >= 100) + (group >= 1000);
}

/* Of a group that is not zero. */
static inline int
count_trailing_zeros(uint32 group)
{
	return (group % 10 == 0) + (group % 100 == 0) + (group % 1000 == 0);
}

static bool
read_groups(const uint8 *image, int ngroups, int weight, GbmDecimal *decimal)
{
	uint32 first = word_at(image, 1);
	uint32 last = word_at(image, ngroups);

	if (first == 0 || last == 0 || last >= GROUP_BASE)
		return false;

	int exponent = GROUP_DIGITS * (weight - ngroups + 1);
	int nzeros = exponent < 0 ? count_trailing_zeros(last) : 0;
	int decimals = Max(-exponent - nzeros, 0);
	int whole_digits = weight < 0 ? 0 : GROUP_DIGITS * weight + count_digits(first);
	int64 leading = 0;

	if (whole_digits + decimals > GBM_DECIMAL_DIGITS || decimals > decimal->display)
		return false;
	for (int i = 1; i < ngroups; i++)
	{
		if (word_at(image, i) >= GROUP_BASE)
			return false;
		leading = leading * GROUP_BASE + word_at(image, i);
	}
	decimal->mantissa = (leading * gbm_powers_of_ten[GROUP_DIGITS - nzeros] +
	                     last / (uint32) gbm_powers_of_ten[nzeros]) *
	                    gbm_powers_of_ten[Max(exponent, 0)];
	decimal->decimals = decimals;
	decimal->whole_digits = whole_digits;
	return true;
}

bool
gbm_decimal_read(const uint8 *image, uint32 nbytes, GbmDecimal *decimal)
{
	if (nbytes < sizeof(uint16) || nbytes > GBM_DECIMAL_IMAGE_BYTES || nbytes % sizeof(uint16) != 0)
		return false;

	uint16 header = word_at(image, 0);
	int ngroups = (int) (nbytes / sizeof(uint16)) - 1;
	int weight = (header & WEIGHT_MASK) - (header & WEIGHT_SIGN);

	*decimal = (GbmDecimal){.display = (header & DISPLAY_MASK) >> DISPLAY_SHIFT};
	if (ngroups == 0)
		return (header & ~DISPLAY_MASK) == SHORT_FORM;
	if ((header & FORM_MASK) != SHORT_FORM || !read_groups(image, ngroups, weight, decimal))
		return false;
	if (header & NEGATIVE)
		decimal->mantissa = -decimal->mantissa;
	return true;
}

uint32
gbm_decimal_write(int64 integer, int scale, int display, uint8 image[GBM_DECIMAL_IMAGE_BYTES])
{
	uint64 rest = integer < 0 ? -(uint64) integer : (uint64) integer;
	uint16 words[1 + MAX_GROUPS];
	int first = lengthof(words);
	int end = lengthof(words);

	/* The lowest group is padded on the right, so that the point falls between two groups. */
	int weight = -(scale / GROUP_DIGITS) - 1;
	int odd_digits = scale % GROUP_DIGITS;

	words[--first] =
		rest % gbm_powers_of_ten[odd_digits] * gbm_powers_of_ten[GROUP_DIGITS - odd_digits];
	for (rest /= gbm_powers_of_ten[odd_digits]; rest > 0; rest /= GROUP_BASE, weight++)
		words[--first] = rest % GROUP_BASE;
	while (end > first && words[end - 1] == 0)
		end--;

	if (end == first)
		weight = 0;
	else
	{
		int exponent = GROUP_DIGITS * (weight - (end - first) + 1);

		display = Max(display, -exponent - count_trailing_zeros(words[end - 1]));
	}
	words[--first] = SHORT_FORM | (integer < 0 ? NEGATIVE : 0) | display << DISPLAY_SHIFT |
	                 (weight & (WEIGHT_SIGN | WEIGHT_MASK));
	memcpy(image, words + first, (end - first) * sizeof(uint16));
	return (end - first) * sizeof(uint16);
}
