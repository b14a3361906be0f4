/*
 * bin.h
 *	  Bins of a number: expressions such as floor(x / 500.0) and width_bucket(x, 0, 100, 20).
 *
 * A bin keeps the order of its column's values.  So if two values fall into the same bin, then so
 * do all between them, and its edges can be found by bisection.
 */
#ifndef GBM_BIN_H
#define GBM_BIN_H

#include "query/match/scope.h"

typedef struct GbmBin
{
	GbmColumnRef ref;
	Node *column; /* as the expression has it */
	Oid type;     /* of the column: an integer, a float or numeric */

	double per_unit; /* bins, for each 1 that the column's value grows by */
	double max_bins;

	/* Of the constants, for gbm_bin_is_safe() */
	double shift;
	double factor;
	int scale;
} GbmBin;

/* NULL unless this is a bin of an index column. */
extern GbmBin *gbm_bin_match(const GbmScope *scope, Node *expr);

/* A value of the column as a double. */
extern double gbm_bin_number(const GbmBin *bin, Datum value);

/*
 * Can the bin not fail on this number, and does it keep order among those with up to so many
 * decimals?  A quotient of numerics is rounded to 16 digits, which could carry a longer one over an
 * edge.  The safe numbers of one sign form a single range.
 */
extern bool gbm_bin_is_safe(const GbmBin *bin, double number, int scale);

#endif
