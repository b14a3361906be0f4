/*
 * document.c
 *	  Walks through a jsonb document, and spells its properties.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "segment/document.h"

#define INTO_OBJECT 'o'
#define END_OF_KEY '\0'

static void
append(GbmProperties *properties, const char *bytes, size_t nbytes)
{
	nbytes = Min(nbytes, GBM_MAX_PROPERTY_BYTES - properties->nbytes);
	memcpy(properties->property.bytes + VARHDRSZ + properties->nbytes, bytes, nbytes);
	properties->nbytes += nbytes;
}

static void
append_byte(GbmProperties *properties, char byte)
{
	append(properties, &byte, 1);
}

static void
append_scalar(GbmProperties *properties, const JsonbValue *value)
{
	if (value->type == jbvString)
	{
		append_byte(properties, 's');
		append(properties, value->val.string.val, value->val.string.len);
	}
	else if (value->type == jbvNumeric)
	{
		char *digits = numeric_normalize(value->val.numeric);

		append_byte(properties, 'n');
		append(properties, digits, strlen(digits));
		pfree(digits);
	}
	else if (value->type == jbvBool)
		append_byte(properties, value->val.boolean ? 't' : 'f');
	else
		append_byte(properties, 'z');
}

static uint16 *
open_path_bytes(GbmProperties *properties)
{
	return &properties->path_bytes[Min(properties->depth, GBM_MAX_PROPERTY_BYTES)];
}

/*
 * Returns whether the container is empty.
 * jsonb keeps a lone scalar in an array, which is no step.
 */
static bool
enter(GbmProperties *properties, const JsonbValue *container)
{
	bool is_array = container->type == jbvArray;
	int nchildren = is_array ? container->val.array.nElems : container->val.object.nPairs;

	if (!is_array || !container->val.array.rawScalar)
		append_byte(properties, is_array ? GBM_INTO_ARRAY : INTO_OBJECT);
	properties->shares_element |= properties->array_depth > 0 && nchildren > 1;
	properties->depth++;
	if (is_array && properties->array_depth == 0)
		properties->array_depth = properties->depth;
	*open_path_bytes(properties) = properties->nbytes;
	return nchildren == 0;
}

static void
leave(GbmProperties *properties)
{
	if (properties->array_depth == properties->depth)
		properties->array_depth = 0;
	properties->depth--;
	properties->nbytes = *open_path_bytes(properties);
}

void
gbm_properties_begin(GbmProperties *properties, Datum document)
{
	properties->shares_element = false;
	properties->iterator = JsonbIteratorInit(&DatumGetJsonbP(document)->root);
	properties->depth = 0;
	properties->array_depth = 0;
	properties->path_bytes[0] = 0;
}

const bytea *
gbm_properties_next(GbmProperties *properties)
{
	properties->nbytes = *open_path_bytes(properties);
	for (bool is_whole = false; !is_whole;)
	{
		JsonbValue value;

		CHECK_FOR_INTERRUPTS();
		switch (JsonbIteratorNext(&properties->iterator, &value, false))
		{
			case WJB_DONE:
				return NULL;
			case WJB_BEGIN_ARRAY:
			case WJB_BEGIN_OBJECT:
				is_whole = properties->is_container = enter(properties, &value);
				break;
			case WJB_END_ARRAY:
			case WJB_END_OBJECT:
				leave(properties);
				break;
			case WJB_KEY:
				append(properties, value.val.string.val, value.val.string.len);
				append_byte(properties, END_OF_KEY);
				break;
			case WJB_VALUE:
			case WJB_ELEM:
				append_scalar(properties, &value);
				properties->is_container = false;
				is_whole = true;
				break;
		}
	}
	SET_VARSIZE(&properties->property, VARHDRSZ + properties->nbytes);
	return (const bytea *) &properties->property;
}
