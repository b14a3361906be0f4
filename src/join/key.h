/*
 * key.h
 *	  How the keys of one join are hashed and compared.
 *
 * Integers, dates and timestamps are widened to 64 bits and compared as such.  For all other types
 * the join's operator and its hash functions decide, as in PostgreSQL's own hash join.
 */
#ifndef GBM_JOIN_KEY_H
#define GBM_JOIN_KEY_H

#include "fmgr.h"
#include "nodes/primnodes.h"

typedef enum GbmJoinSide
{
	GBM_SIDE_FACT,
	GBM_SIDE_DIMENSION
} GbmJoinSide;

typedef struct GbmJoinKey
{
	bool is_integer;
	Oid types[2];       /* by side, as the operator takes them */
	FmgrInfo hash[2];   /* by side */
	FmgrInfo equals[2]; /* a key of that side, and one of the dimension */
	Oid collation;
	int16 typlen; /* of a dimension's key, once it is normalised */
	bool typbyval;
	struct GbmJoinKey *halves; /* the two of a pair (pair.h); else NULL */
} GbmJoinKey;

/* Does this equality compare the integers that the index stores? */
extern bool gbm_operator_joins_integers(Oid opno);

/* The operator, which can be hashed, has the fact table's key on its left. */
extern void gbm_join_key_init(GbmJoinKey *key, Oid opno, Oid collation, Oid dimension_type);

/* The functions after this one take keys that have been through it. */
extern Datum gbm_join_key_normalise(const GbmJoinKey *key, GbmJoinSide side, Datum value);

/* Has 31 bits, so that it sorts alike as a signed integer. */
extern uint32 gbm_join_key_hash(GbmJoinKey *key, GbmJoinSide side, Datum value);

static inline bool
gbm_join_key_equals(GbmJoinKey *key, GbmJoinSide side, Datum value, Datum of_dimension)
{
	if (key->is_integer)
		return value == of_dimension;
	return DatumGetBool(FunctionCall2Coll(&key->equals[side], key->collation, value, of_dimension));
}

#endif
