/*
 * pair.c
 *	  Puts two keys into a record, and takes them out again.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "join/pair.h"
#include "scan/privileges.h"

Oid
gbm_pair_operator(Node *half)
{
	return lookup_type_cache(exprType(half), TYPECACHE_EQ_OPR)->eq_opr;
}

bool
gbm_pair_can_hold(Oid opno, Oid collation, Node *fact_key, Node *own_key)
{
	return exprType(fact_key) == exprType(own_key) && gbm_pair_operator(fact_key) == opno &&
	       OidIsValid(lookup_type_cache(exprType(fact_key), TYPECACHE_HASH_PROC)->hash_proc) &&
	       exprCollation(fact_key) == collation && exprCollation(own_key) == collation;
}

Node *
gbm_pair_make(Node *first, Node *second)
{
	RowExpr *row = makeNode(RowExpr);

	row->args = list_make2(first, second);
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	return (Node *) row;
}

/* PostgreSQL does not hash records of no declared type, so no query's own key looks like this. */
List *
gbm_pair_halves(Node *key, Oid opno)
{
	return opno == RECORD_EQ_OP && IsA(key, RowExpr) && exprType(key) == RECORDOID
	           ? ((RowExpr *) key)->args
	           : NIL;
}

void
gbm_pair_init(GbmJoinKey *key, List *halves)
{
	ListCell *cell;

	key->halves = halves != NIL ? palloc(2 * sizeof(GbmJoinKey)) : NULL;
	foreach (cell, halves)
	{
		Node *half = lfirst(cell);
		Oid opno = gbm_pair_operator(half);

		gbm_check_execute_in((Node *) make_opclause(opno, BOOLOID, false, (Expr *) half,
		                                            (Expr *) half, InvalidOid, InvalidOid));
		gbm_join_key_init(&key->halves[foreach_current_index(cell)], opno, exprCollation(half),
		                  exprType(half));
	}
}

Datum
gbm_pair_half(const GbmJoinKey *key, Datum pair, int half)
{
	bool isnull;
	Datum value =
		GetAttributeByNum(DatumGetHeapTupleHeader(pair), (AttrNumber) (half + 1), &isnull);

	Assert(!isnull);
	return gbm_join_key_normalise(&key->halves[half], GBM_SIDE_DIMENSION, value);
}
