/*
 * numeric_layout.h
 *	  Converting between short numerics and integers, by a layout that is private to numeric.c.
 *
 * An image is a numeric without its varlena header, and need not be aligned.  PostgreSQL stores
 * these bytes in tables, so no release that pg_upgrade can reach may change their meaning.
 */
#ifndef GBM_NUMERIC_LAYOUT_H
#define GBM_NUMERIC_LAYOUT_H

/* The most digits, before and after the point together, and the highest display scale. */
#define GBM_DECIMAL_DIGITS 18
#define GBM_DECIMAL_MAX_DISPLAY 63

/* A header and six groups of four digits. */
#define GBM_DECIMAL_IMAGE_BYTES 14

/* The value mantissa / 10^decimals, with no more decimals than it needs. */
typedef struct GbmDecimal
{
	int64 mantissa;
	uint8 decimals;
	uint8 whole_digits; /* before the point, not counting leading zeros */
	uint8 display;      /* the decimals that are shown */
} GbmDecimal;

extern const int64 gbm_powers_of_ten[GBM_DECIMAL_DIGITS + 1];

/* False unless the value is within the limits, and gbm_decimal_write() gives back these bytes. */
extern bool gbm_decimal_read(const uint8 *image, uint32 nbytes, GbmDecimal *decimal);

/*
 * Writes the image of integer / 10^scale, and returns its length.  The display scale is raised if
 * it would hide a digit.  The arguments must be within the limits above.
 */
extern uint32 gbm_decimal_write(int64 integer, int scale, int display,
                                uint8 image[GBM_DECIMAL_IMAGE_BYTES]);

#endif
