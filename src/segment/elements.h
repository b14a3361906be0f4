/*
 * elements.h
 *	  Going through the elements of an array, or the properties of a document, one at a time.
 *
 * A list of them all could take 72 times the value's own size, since a NULL is a single bit.
 */
#ifndef GBM_ELEMENTS_H
#define GBM_ELEMENTS_H

#include "segment/document.h"
#include "segment/key.h"
#include "utils/array.h"

typedef struct GbmElements
{
	ArrayIterator array; /* NULL for a document */
	GbmProperties properties;
} GbmElements;

/* For a type with is_array set.  Leaks into CurrentMemoryContext. */
extern void gbm_elements_begin(GbmElements *elements, const GbmKeyType *type, Datum whole);

/* False at the end.  The value lasts until the next call. */
extern bool gbm_elements_next(GbmElements *elements, Datum *value, bool *isnull);

#endif
