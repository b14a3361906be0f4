/*
 * cut.h
 *	  An order of rows by some of the driver's columns, places in it, and the rows between two.
 */
#ifndef GBM_CUT_H
#define GBM_CUT_H

#include "query/bind/filter.h"
#include "utils/sortsupport.h"

/* Each key deepens the program of a filter by two levels. */
#define GBM_MAX_ORDER_KEYS 8

typedef struct GbmOrderKey
{
	int column; /* of the driver, whose codes ascend or descend in this order */
	const GbmKeyType *type;
	SortSupportData sort; /* has the direction, and the place of NULL */
} GbmOrderKey;

typedef struct GbmRowOrder
{
	int nkeys;
	GbmOrderKey keys[GBM_MAX_ORDER_KEYS];
} GbmRowOrder;

/*
 * The place just before, or just after, all rows that have these values for the first keys.
 * Without a value, that is the start or the end of the whole order.
 */
typedef struct GbmCut
{
	int nvalues;
	NullableDatum values[GBM_MAX_ORDER_KEYS];
	bool is_after;
} GbmCut;

static inline int
gbm_order_compare(GbmOrderKey *key, NullableDatum a, NullableDatum b)
{
	return ApplySortComparator(a.value, a.isnull, b.value, b.isnull, &key->sort);
}

/* Does a row with these values for all the keys come before the cut? */
extern bool gbm_cut_follows(GbmRowOrder *order, const GbmCut *cut, const NullableDatum *row);

/* The rows from one cut to a later one.  The filter is exact, and points at the cuts' values. */
extern GbmFilter *gbm_filter_between(GbmRowOrder *order, const GbmCut *from, const GbmCut *to);

#endif
