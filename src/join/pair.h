/*
 * pair.h
 *	  A key of two columns.
 *
 * The backend joins by ROW(a, b) on each side, with the equality of records, and so needs to know
 * little of pairs.  That equality takes two NULLs to match, so a dimension drops rows that have
 * one.
 */
#ifndef GBM_JOIN_PAIR_H
#define GBM_JOIN_PAIR_H

#include "join/key.h"

/* Would records compare these two keys as the operator does under that collation? */
extern bool gbm_pair_can_hold(Oid opno, Oid collation, Node *fact_key, Node *own_key);

extern Node *gbm_pair_make(Node *first, Node *second);

/* The halves of one side's key; NIL if it is no pair. */
extern List *gbm_pair_halves(Node *key, Oid opno);

/* The equality of one of those. */
extern Oid gbm_pair_operator(Node *half);

/* Gives an initialised key its halves, unless those are NIL.  Checks EXECUTE on their equality. */
extern void gbm_pair_init(GbmJoinKey *key, List *halves);

/* One half of a dimension's pair, normalised.  It may lie in CurrentMemoryContext. */
extern Datum gbm_pair_half(const GbmJoinKey *key, Datum pair, int half);

#endif
