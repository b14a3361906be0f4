/*
 * leaf.h
 *	  GBM_OP_CODES: keeping the rows that have a code in one of some ranges.
 */
#ifndef GBM_CPU_LEAF_H
#define GBM_CPU_LEAF_H

#include "engine/cpu/column.h"

/* What a leaf keeps between tiles.  It starts zeroed. */
typedef struct GbmLeaf
{
	GbmSetReader reader;

	/* Equality: the OR of very many bitmaps, made for many tiles at once. */
	GbmTile span;
	uint32_t span_capacity;

	/* Sliced: a bit for each 2^sieve_shift codes from the first range, set if one may match. */
	uint32_t sieve_shift;
	uint32_t *sieve;
} GbmLeaf;

extern void gbm_leaf_filter(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, GbmTile rows);

#endif
