/*
 * scaling.h
 *	  How one segment gives 64-bit keys to a numeric column.  This is part of format 2.
 *
 * A usual value is integer / 10^scale, and is shown with min_display + tag decimals.  Its key is
 *
 *		GBM_SCALED_ZERO_KEY + integer * 2^tag_bits + tag
 *
 * Any other value is a stray: NaN, an infinity, or one with too many digits.  A stray gets a key
 * that no usual value can have, in its place in the order: one just beyond the usual keys, or one
 * with a tag above max_display - min_display.
 */
#ifndef GBM_SCALING_H
#define GBM_SCALING_H

#include "internals/numeric_layout.h"

#define GBM_SCALED_ZERO_KEY (UINT64CONST(1) << 63)

#define GBM_MAX_STRAYS 4096

/* Enough for every display scale, and for all the strays between the same two integers. */
#define GBM_MAX_TAG_BITS 13

typedef enum GbmScalingState
{
	GBM_SCALING_UNTRIED = 0, /* not a numeric column, or one written in format 1 */
	GBM_SCALING_DECLINED,    /* too many values would be strays, so the dictionary holds images */
	GBM_SCALING_USED
} GbmScalingState;

typedef struct GbmScaling
{
	GbmScalingState state;
	uint8 scale;
	uint8 tag_bits;
	uint8 min_display;
	uint8 max_display;
	int64 min_integer; /* of the usual values; both are 0 if every row is NULL */
	int64 max_integer;
	uint32 nstrays;     /* distinct ones, those of dead rows included */
	uint32 image_bytes; /* of the usual values of all rows, which a merge needs room for */
} GbmScaling;

/* Do the integers leave room in a key for the tag, and for the strays beyond them? */
static inline bool
gbm_scaling_fits(const GbmScaling *scaling)
{
	int64 limit = INT64CONST(1) << (62 - scaling->tag_bits);

	return scaling->min_integer > -limit && scaling->max_integer < limit;
}

static inline uint64
gbm_scaled_key(const GbmScaling *scaling, int64 integer, int display)
{
	return GBM_SCALED_ZERO_KEY + ((uint64) integer << scaling->tag_bits) +
	       (display - scaling->min_display);
}

/* No usual value has a key outside these two. */
static inline uint64
gbm_scaled_first_key(const GbmScaling *scaling)
{
	return gbm_scaled_key(scaling, scaling->min_integer, scaling->min_display);
}

static inline uint64
gbm_scaled_last_key(const GbmScaling *scaling)
{
	return gbm_scaled_key(scaling, scaling->max_integer, scaling->max_display);
}

/* For a key between those two. */
static inline int64
gbm_scaled_integer(const GbmScaling *scaling, uint64 key)
{
	return scaling->min_integer +
	       (int64) ((key - gbm_scaled_first_key(scaling)) >> scaling->tag_bits);
}

static inline int
gbm_scaled_display(const GbmScaling *scaling, uint64 key)
{
	return scaling->min_display + (int) (key & ((1u << scaling->tag_bits) - 1));
}

static inline bool
gbm_scaled_key_is_usual(const GbmScaling *scaling, uint64 key)
{
	return key >= gbm_scaled_first_key(scaling) && key <= gbm_scaled_last_key(scaling) &&
	       gbm_scaled_display(scaling, key) <= scaling->max_display;
}

/* The strays are the blob uint64 keys[n], ascending; uint32 starts[n + 1]; and then the images. */
static inline uint64
gbm_strays_images_offset(const GbmScaling *scaling)
{
	return scaling->nstrays * sizeof(uint64) + (scaling->nstrays + UINT64CONST(1)) * sizeof(uint32);
}

#endif
