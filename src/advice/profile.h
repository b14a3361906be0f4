/*
 * profile.h
 *	  What a table's statistics tell of the keys that an index column would have.
 */
#ifndef GBM_PROFILE_H
#define GBM_PROFILE_H

#include "advice/skew.h"
#include "nodes/primnodes.h"
#include "segment/key.h"

/* For an array or a document, the values are its elements or properties. */
typedef struct GbmProfile
{
	double null_share;
	double per_row;     /* values, on average over all rows */
	double ndistinct;   /* values in the table */
	double value_bytes; /* of a distinct value, on average */
	double correlation; /* with the order of the heap */

	int ncommon;
	float4 *common; /* the share of the rows that has each of the commonest values */
	GbmSkew skew;

	/* Where there are 64-bit keys.  Those of a numeric are its integers at this scale. */
	bool has_keys;
	int scale;
	uint64 min_key;
	uint64 max_key;
} GbmProfile;

/* Reads no row.  The expression is over the table, as its varno 1. */
extern GbmProfile gbm_profile(Oid table, Node *expr, const GbmKeyType *type, double nrows);

#endif
