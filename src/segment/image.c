/*
 * image.c
 *	  Converts between values and their images, and enforces the limit on their size.
 */
#include "postgres.h"

#include "compat.h"

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "segment/image.h"
#include "utils/rel.h"

Datum
gbm_value_detoast(Relation index, int column, Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	if (VARATT_IS_SHORT(stored) && !VARATT_IS_EXTERNAL(stored))
		return value;

	size_t nbytes = toast_raw_datum_size(value) - VARHDRSZ;

	if (nbytes > GBM_MAX_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("value of %zu bytes exceeds the maximum of %d for column \"%s\" of index "
		               "\"%s\"",
		               nbytes, GBM_MAX_KEY_BYTES,
		               NameStr(TupleDescAttr(RelationGetDescr(index), column)->attname),
		               RelationGetRelationName(index)),
		        errhint("Index a hash or a prefix of the value, or leave such rows out with a "
		                "partial index."));
	return PointerGetDatum(pg_detoast_datum_packed(stored));
}

void
gbm_image_of(const GbmKeyType *type, Datum value, GbmImage *image)
{
	if (type->typbyval)
	{
		store_att_byval(&image->by_value, value, type->typlen);
		image->bytes = (const char *) &image->by_value;
		image->nbytes = type->typlen;
	}
	else if (type->typlen > 0)
	{
		image->bytes = DatumGetPointer(value);
		image->nbytes = type->typlen;
	}
	else
	{
		image->bytes = VARDATA_ANY(DatumGetPointer(value));
		image->nbytes = VARSIZE_ANY_EXHDR(DatumGetPointer(value));
	}
}

Datum
gbm_image_to_value(const GbmKeyType *type, const void *bytes, uint32 nbytes, char **space)
{
	char *value = *space;

	if (type->typbyval)
	{
		Datum aligned = 0;

		memcpy(&aligned, bytes, type->typlen);
		/* NOLINTNEXTLINE(clang-diagnostic-return-stack-address): only if passed by reference */
		return fetch_att(&aligned, true, type->typlen);
	}

	if (type->typlen > 0)
		memcpy(value, bytes, nbytes);
	else
	{
		SET_VARSIZE(value, nbytes + VARHDRSZ);
		memcpy(VARDATA(value), bytes, nbytes);
	}
	*space += gbm_image_value_bytes(type, nbytes);
	return PointerGetDatum(value);
}
