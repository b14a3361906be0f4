/*
 * image.h
 *	  A value's image: its bytes without any varlena header.  Keys that are not 64-bit are images.
 */
#ifndef GBM_IMAGE_H
#define GBM_IMAGE_H

#include "segment/key.h"

typedef struct GbmImage
{
	const char *bytes;
	uint32 nbytes;
	Datum by_value; /* where bytes points for a type passed by value, so do not copy the struct */
} GbmImage;

/* Detoasts a varlena, which may keep a short header.  Raises the error for a value too long. */
extern Datum gbm_value_detoast(Relation index, int column, Datum value);

/* The value is detoasted, and must outlive the image. */
extern void gbm_image_of(const GbmKeyType *type, Datum value, GbmImage *image);

/* Makes a value in *space, which is MAXALIGNed, and advances it by gbm_image_value_bytes(). */
extern Datum gbm_image_to_value(const GbmKeyType *type, const void *bytes, uint32 nbytes,
                                char **space);

static inline size_t
gbm_image_value_bytes(const GbmKeyType *type, uint32 nbytes)
{
	return type->typbyval ? 0 : MAXALIGN(nbytes + (type->typlen < 0 ? VARHDRSZ : 0));
}

#endif
