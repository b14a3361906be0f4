/*
 * key.c
 *	  Finds the hash and equality functions of a join's operator.  Integer keys need neither.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/hashfn.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "join/key.h"
#include "query/match/number_type.h"

bool
gbm_operator_joins_integers(Oid opno)
{
	switch (get_opcode(opno))
	{
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_INT24EQ:
		case F_INT42EQ:
		case F_INT28EQ:
		case F_INT82EQ:
		case F_INT48EQ:
		case F_INT84EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
			return opno < FirstGenbkiObjectId;
		default:
			return false;
	}
}

void
gbm_join_key_init(GbmJoinKey *key, Oid opno, Oid collation, Oid dimension_type)
{
	RegProcedure hash[2];
	Oid own_opno;

	*key = (GbmJoinKey){.is_integer = gbm_operator_joins_integers(opno),
	                    .collation = collation,
	                    .typlen = sizeof(int64),
	                    .typbyval = true};
	op_input_types(opno, &key->types[GBM_SIDE_FACT], &key->types[GBM_SIDE_DIMENSION]);
	if (key->is_integer)
		return;
	if (!get_op_hash_functions(opno, &hash[GBM_SIDE_FACT], &hash[GBM_SIDE_DIMENSION]) ||
	    !get_compatible_hash_operators(opno, NULL, &own_opno))
		elog(ERROR, "could not find hash functions for operator %u", opno);
	fmgr_info(hash[GBM_SIDE_FACT], &key->hash[GBM_SIDE_FACT]);
	fmgr_info(hash[GBM_SIDE_DIMENSION], &key->hash[GBM_SIDE_DIMENSION]);
	fmgr_info(get_opcode(opno), &key->equals[GBM_SIDE_FACT]);
	fmgr_info(get_opcode(own_opno), &key->equals[GBM_SIDE_DIMENSION]);
	get_typlenbyval(dimension_type, &key->typlen, &key->typbyval);
}

Datum
gbm_join_key_normalise(const GbmJoinKey *key, GbmJoinSide side, Datum value)
{
	return key->is_integer ? Int64GetDatum(gbm_integer_of(key->types[side], value)) : value;
}

uint32
gbm_join_key_hash(GbmJoinKey *key, GbmJoinSide side, Datum value)
{
	if (!key->is_integer)
		return DatumGetUInt32(FunctionCall1Coll(&key->hash[side], key->collation, value)) >> 1;

	uint64 bits = (uint64) DatumGetInt64(value);

	return murmurhash32((uint32) bits ^ murmurhash32((uint32) (bits >> 32))) >> 1;
}
