/*
 * leaf.h
 *	  The leaves that test a column: GBM_OP_CODES, GBM_OP_NULLS and GBM_OP_MAPPED.
 */
#ifndef GBM_CPU_LEAF_H
#define GBM_CPU_LEAF_H

#include "engine/cpu/ranges.h"

typedef enum GbmLeafMethod
{
	GBM_LEAF_UNCHOSEN = 0,
	GBM_LEAF_RANGES,
	GBM_LEAF_RANGES_OR_NULL,
	GBM_LEAF_PROBE,  /* a stored column's codes are looked up among a map's bits */
	GBM_LEAF_LOOK_UP /* the same for any column, and slower */
} GbmLeafMethod;

/* What a leaf keeps between tiles.  It starts zeroed. */
typedef struct GbmLeaf
{
	GbmLeafMethod method;
	GbmRangeTest test; /* every method uses its reader */
	union
	{
		GbmSetReader nulls; /* GBM_LEAF_RANGES_OR_NULL */
		GbmBitTable keys;   /* GBM_LEAF_PROBE */
	};
} GbmLeaf;

extern void gbm_leaf_filter(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, GbmTile rows);

#endif
