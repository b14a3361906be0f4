/*
 * leaf.h
 *	  The leaves that test a column: GBM_OP_CODES, GBM_OP_NULLS and GBM_OP_MAPPED.
 */
#ifndef GBM_CPU_LEAF_H
#define GBM_CPU_LEAF_H

#include "engine/cpu/column.h"

/* What a leaf keeps between tiles.  It starts zeroed. */
typedef struct GbmLeaf
{
	GbmColumnReader reader; /* with only some of the set's bitmaps, if those are enough */

	/* Equality: the OR of very many bitmaps, made for many tiles at once. */
	GbmTile span;
	uint32_t span_capacity;

	/* Sliced: a bit for each 2^sieve_shift codes from the first range, set if one may match. */
	uint32_t sieve_shift;
	uint32_t *sieve;
} GbmLeaf;

extern void gbm_leaf_filter(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, GbmTile rows);

#endif
