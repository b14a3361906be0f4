/*
 * elements.c
 *	  Gives arrays and documents one interface.
 */
#include "postgres.h"

#include "segment/elements.h"

void
gbm_elements_begin(GbmElements *elements, const GbmKeyType *type, Datum whole)
{
	if (type->is_document)
	{
		elements->array = NULL;
		gbm_properties_begin(&elements->properties, whole);
		return;
	}

	ArrayType *flat = DatumGetArrayTypeP(whole);
	ArrayMetaState element = {.element_type = ARR_ELEMTYPE(flat),
	                          .typlen = type->typlen,
	                          .typbyval = type->typbyval,
	                          .typalign = type->typalign};

	elements->array = array_create_iterator(flat, 0, &element);
}

bool
gbm_elements_next(GbmElements *elements, Datum *value, bool *isnull)
{
	if (elements->array)
		return array_iterate(elements->array, value, isnull);

	const bytea *property = gbm_properties_next(&elements->properties);

	*value = PointerGetDatum(property);
	*isnull = false;
	return property != NULL;
}
