/*
 * document.h
 *	  The properties of a jsonb document: the elements by which jsonb_path_ops indexes it.
 *
 * A document has a property for each scalar and for each empty container.  It is a bytea that
 * spells the path from the root, and then the scalar:
 *
 *		'o' key '\0'	into an object, at this key
 *		'a'				into an array, at any place
 *		's' bytes		a string
 *		'n' digits		a number, with no trailing zeros after the point
 *		't', 'f', 'z'	true, false and null
 *
 * An empty container ends with its 'o' or 'a'.  So its property is a prefix of all the properties
 * within a container of that kind at that path, and of no others.  This is part of format 2.
 */
#ifndef GBM_DOCUMENT_H
#define GBM_DOCUMENT_H

#include "utils/jsonb.h"

/* A property is cut off at this length.  A shorter one is whole. */
#define GBM_MAX_PROPERTY_BYTES 256

#define GBM_INTO_ARRAY 'a'

typedef struct GbmProperties
{
	/* Is the last property that of an empty container? */
	bool is_container;

	/*
	 * Has an element of an array been seen to hold more than one property?  Another document may
	 * then have all the same properties, but in different elements.
	 */
	bool shares_element;

	JsonbIterator *iterator;
	uint32 depth;
	uint32 array_depth; /* of the outermost array that is open, or 0 */
	uint32 nbytes;
	uint16 path_bytes[GBM_MAX_PROPERTY_BYTES + 1]; /* by depth; each level adds a byte or more */
	union
	{
		int32 header;
		char bytes[VARHDRSZ + GBM_MAX_PROPERTY_BYTES];
	} property;
} GbmProperties;

/* Detoasts the document into CurrentMemoryContext. */
extern void gbm_properties_begin(GbmProperties *properties, Datum document);

/* The next property, which lasts until the next call, or NULL.  Properties may repeat. */
extern const bytea *gbm_properties_next(GbmProperties *properties);

#endif
