/*
 * key.c
 *	  Decides each column's kind of key, and converts between values and 64-bit keys.
 *
 * No page records the kind, so both are part of the format: to give a type another kind, or a
 * value another key, takes a new format version.
 */
#include "postgres.h"

#include "compat.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "segment/key.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#define SIGN_64 (UINT64CONST(1) << 63)
#define SIGN_32 (UINT64CONST(1) << 31)

/* Where minus infinity lands once a float's bits are made to order as integers. */
#define FLOAT8_LOWEST UINT64CONST(0x000FFFFFFFFFFFFF)
#define FLOAT4_LOWEST UINT64CONST(0x007FFFFF)

static uint64
all_ones(int16 typlen)
{
	return PG_UINT64_MAX >> (64 - 8 * typlen);
}

static void
set_signed(GbmKeyType *type)
{
	type->kind = GBM_KEY_INTEGER;
	type->zero_key = SIGN_64;
	type->max_key = SIGN_64 + all_ones(type->typlen) / 2;
	type->min_key = type->max_key - all_ones(type->typlen);
}

static void
set_unsigned(GbmKeyType *type, GbmKeyKind kind, uint64 max_key)
{
	type->kind = kind;
	type->max_key = max_key;
}

static void
choose_by_value_kind(GbmKeyType *type)
{
	switch (type->compare.fn_oid)
	{
		case F_BTINT2CMP:
		case F_BTINT4CMP:
		case F_BTINT8CMP:
		case F_CASH_CMP:
		case F_TIME_CMP:
			set_signed(type);
			break;
		case F_DATE_CMP:
		case F_TIMESTAMP_CMP:
		case F_TIMESTAMPTZ_CMP:
			set_signed(type);
			type->keys_per_day = type->compare.fn_oid == F_DATE_CMP ? 1 : USECS_PER_DAY;
			break;
		case F_BTBOOLCMP:
			set_unsigned(type, GBM_KEY_INTEGER, 1);
			break;
		case F_BTCHARCMP:
		case F_BTOIDCMP:
		case F_PG_LSN_CMP:
		case F_XID8CMP:
			set_unsigned(type, GBM_KEY_INTEGER, all_ones(type->typlen));
			break;
		case F_BTFLOAT4CMP:
		case F_BTFLOAT8CMP:
			set_unsigned(type, GBM_KEY_FLOAT, all_ones(type->typlen));
			break;
		default:
			break;
	}
}

/*
 * Does this collation sort by bytes, as "C" does?  The direct way to ask needs pg_locale.h, which
 * cannot be included without ICU's headers.
 */
bool
gbm_collation_orders_by_bytes(Oid collation)
{
	SortSupportData given = {.ssup_cxt = CurrentMemoryContext};
	SortSupportData by_bytes = given;

	varstr_sortsupport(&given, TEXTOID, collation);
	varstr_sortsupport(&by_bytes, TEXTOID, C_COLLATION_OID);
	return given.comparator == by_bytes.comparator;
}

static bool
orders_by_bytes(const GbmKeyType *type)
{
	Oid function = type->compare.fn_oid;

	return function == F_BYTEACMP || function == F_UUID_CMP ||
	       (function == F_BTTEXTCMP && OidIsValid(type->collation) &&
	        gbm_collation_orders_by_bytes(type->collation));
}

static _Noreturn void
refuse_type(Relation index, Oid type)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
	        errmsg("index \"%s\" cannot order values of type %s", RelationGetRelationName(index),
	               format_type_be_qualified(type)),
	        type_is_rowtype(type)
	            ? errhint("Drop the attribute that has no order, or index an expression that "
	                      "leaves it out.")
	            : errhint("Index an expression that yields a sortable type, such as a cast to "
	                      "text."));
	pg_unreachable();
}

static void
check_order(Relation index, Oid type)
{
	if (!OidIsValid(lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc))
		refuse_type(index, type);
}

static Oid
element_type(Oid array_type)
{
	return getBaseType(get_element_type(array_type));
}

void
gbm_key_check_comparable(Relation index)
{
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		Oid type = TupleDescAttr(RelationGetDescr(index), column)->atttypid;

		if (index->rd_opcintype[column] == RECORDOID)
			check_order(index, getBaseType(type));
		else if (index->rd_opcintype[column] == ANYARRAYOID)
			check_order(index, element_type(getBaseType(type)));
	}
}

/*
 * The type cache has no function for a composite type that has gained a field without an order.
 * Its operator class's function still serves, as in a btree, until a comparison reaches that field.
 */
static void
describe_elements(Relation index, GbmKeyType *type)
{
	TypeCacheEntry *entry = lookup_type_cache(element_type(type->type), TYPECACHE_CMP_PROC);
	Oid compare = entry->cmp_proc;

	if (!OidIsValid(compare) && OidIsValid(entry->btree_opf))
		compare = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
		                            BTORDER_PROC);
	if (!OidIsValid(compare))
		refuse_type(index, entry->type_id);
	type->type = entry->type_id;
	type->typlen = entry->typlen;
	type->typbyval = entry->typbyval;
	type->typalign = entry->typalign;
	fmgr_info(compare, &type->compare);
}

bool
gbm_key_is_document(Relation index, int column)
{
	return index->rd_opcintype[column] == JSONBOID &&
	       !OidIsValid(index_getprocid(index, column + 1, GBM_COMPARE_PROC)) &&
	       OidIsValid(get_opfamily_member(index->rd_opfamily[column], JSONBOID, JSONBOID,
	                                      GBM_CONTAINS_STRATEGY));
}

static void
describe_properties(GbmKeyType *type)
{
	type->type = BYTEAOID;
	type->typlen = -1;
	type->typalign = TYPALIGN_INT;
	fmgr_info(F_BYTEACMP, &type->compare);
}

static void
describe_column(Relation index, int column, GbmKeyType *type)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(index), column);
	Oid class_type = index->rd_opcintype[column];

	type->type = attribute->atttypid;
	if (type->type != class_type)
		type->type = getBaseType(type->type);
	type->collation = index->rd_indcollation[column];
	type->is_document = gbm_key_is_document(index, column);
	type->is_array = type->is_document || class_type == ANYARRAYOID;
	if (type->is_document)
		describe_properties(type);
	else if (type->is_array)
		describe_elements(index, type);
	else
	{
		type->typlen = attribute->attlen;
		type->typbyval = attribute->attbyval;
		type->typalign = attribute->attalign;
		fmgr_info_copy(&type->compare, index_getprocinfo(index, column + 1, GBM_COMPARE_PROC),
		               CurrentMemoryContext);
	}

	type->kind = orders_by_bytes(type) ? GBM_KEY_BYTES : GBM_KEY_COMPARED;
	type->is_scalable = !type->is_array && type->compare.fn_oid == F_NUMERIC_CMP;
	if (type->typbyval)
		choose_by_value_kind(type);
}

GbmKeyType *
gbm_key_types(Relation index)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	GbmKeyType *types = palloc0(ncolumns * sizeof(GbmKeyType));

	for (int column = 0; column < ncolumns; column++)
		describe_column(index, column, &types[column]);
	return types;
}

/*
 * Flipping a positive float's sign bit, and all of a negative one's bits, makes floats order as
 * integers, with negative NaNs at the bottom.  Subtracting with wraparound moves those to the top.
 */
uint64
gbm_key_from_float(const GbmKeyType *type, Datum value)
{
	bool wide = type->typlen == sizeof(float8);
	uint64 bits = wide ? DatumGetUInt64(value) : DatumGetUInt32(value);
	uint64 sign = wide ? SIGN_64 : SIGN_32;
	uint64 ordered = (bits & sign) ? ~bits : bits | sign;

	return (ordered - (wide ? FLOAT8_LOWEST : FLOAT4_LOWEST)) & type->max_key;
}

static uint64
float_bits(const GbmKeyType *type, uint64 key)
{
	bool wide = type->typlen == sizeof(float8);
	uint64 ordered = key + (wide ? FLOAT8_LOWEST : FLOAT4_LOWEST);
	uint64 sign = wide ? SIGN_64 : SIGN_32;

	return (ordered & sign) ? ordered ^ sign : ~ordered;
}

Datum
gbm_key_to_datum(const GbmKeyType *type, uint64 key)
{
	uint64 bits = type->kind == GBM_KEY_FLOAT ? float_bits(type, key) : key - type->zero_key;

	/* The same extension of the sign as a value fetched from a tuple has. */
	switch (type->typlen)
	{
		case sizeof(char):
			return CharGetDatum((char) bits);
		case sizeof(int16):
			return Int16GetDatum((int16) bits);
		case sizeof(int32):
			return Int32GetDatum((int32) bits);
		default:
			return UInt64GetDatum(bits);
	}
}
