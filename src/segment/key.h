/*
 * key.h
 *	  How an index column's values become keys, which order as its operator class does.
 *
 * A key keeps the value's exact image.  Values that compare equal but differ in bytes, such as the
 * two zeros of a float, have different keys, which sort side by side.  So equality is a range of
 * keys, and whatever is computed from a key is what the heap's value would give.
 */
#ifndef GBM_KEY_H
#define GBM_KEY_H

#include "fmgr.h"
#include "utils/relcache.h"

/* Strategies 1 to 5 are btree's.  Arrays have these two, and documents the first. */
#define GBM_CONTAINS_STRATEGY 6
#define GBM_OVERLAPS_STRATEGY 7
#define GBM_NSTRATEGIES 7

/* The one support function: btree's comparison, with cross-type variants in the family. */
#define GBM_COMPARE_PROC 1

/* The longest value, or array, after detoasting. */
#define GBM_MAX_KEY_BYTES (1024 * 1024)

/* The operator class decides this, by its comparison function and the column's collation. */
typedef enum GbmKeyKind
{
	GBM_KEY_INTEGER = 1, /* a 64-bit key, linear in the value: integers, dates, times, bool */
	GBM_KEY_FLOAT,       /* a 64-bit key, one for each bit pattern, with every NaN on top */
	GBM_KEY_BYTES,       /* a string that orders by its bytes */
	GBM_KEY_COMPARED     /* ordered by the comparison function, then by bytes */
} GbmKeyKind;

/*
 * For an array column this describes the elements.  A column of jsonb_path_ops counts as an array
 * of its documents' properties (document.h).
 */
typedef struct GbmKeyType
{
	GbmKeyKind kind;
	bool is_array;
	bool is_document;
	bool is_scalable; /* numeric, which each segment may give 64-bit keys of its own (scaling.h) */
	Oid type;         /* of the values as stored: never polymorphic, and a domain's base type */
	int16 typlen;
	bool typbyval;
	char typalign;
	Oid collation;
	FmgrInfo compare;

	/* 64-bit keys only: each key from min_key to max_key is some bit pattern of the type. */
	uint64 min_key;
	uint64 max_key;
	uint64 zero_key;     /* GBM_KEY_INTEGER: a value is its key minus this */
	uint64 keys_per_day; /* of a date or a timestamp; else 0 */
} GbmKeyType;

/* Is this column's class jsonb_path_ops?  That has @>, and no comparison function. */
extern bool gbm_key_is_document(Relation index, int column);

/* One for each column of the index, in CurrentMemoryContext. */
extern GbmKeyType *gbm_key_types(Relation index);

/*
 * Raises an error for a column of a composite type with a field that has no order.  Once such rows
 * were pending, every flush would fail.
 */
extern void gbm_key_check_comparable(Relation index);

extern bool gbm_collation_orders_by_bytes(Oid collation);

static inline bool
gbm_key_is_fixed(const GbmKeyType *type)
{
	return type->kind == GBM_KEY_INTEGER || type->kind == GBM_KEY_FLOAT;
}

/* Not so for an oid, which a query may yet cast to a signed integer without calling a function. */
static inline bool
gbm_key_is_signed(const GbmKeyType *type)
{
	return type->kind == GBM_KEY_INTEGER && type->zero_key != 0;
}

/* For 64-bit keys only, whose types are all passed by value. */
extern Datum gbm_key_to_datum(const GbmKeyType *type, uint64 key);
extern uint64 gbm_key_from_float(const GbmKeyType *type, Datum value);

static inline uint64
gbm_key_from_integer(const GbmKeyType *type, Datum value)
{
	/* The mask drops whatever the Datum holds beyond the type's width. */
	uint64 above_min = (uint64) value + type->zero_key - type->min_key;

	return type->min_key + (above_min & (type->max_key - type->min_key));
}

static inline uint64
gbm_key_from_datum(const GbmKeyType *type, Datum value)
{
	return type->kind == GBM_KEY_FLOAT ? gbm_key_from_float(type, value)
	                                   : gbm_key_from_integer(type, value);
}

#endif
