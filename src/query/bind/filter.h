/*
 * filter.h
 *	  A predicate with values for its constants: the two-valued set of rows on which it is true.
 *
 * NOT stands only on leaves.  So taking a leaf as true where it cannot be decided gives a superset
 * of the rows, and taking it as false where its index has no entry yet gives a subset.
 */
#ifndef GBM_FILTER_H
#define GBM_FILTER_H

#include "query/bind/value_set.h"

typedef enum GbmFilterKind
{
	GBM_FILTER_CONSTANT,
	GBM_FILTER_AND,
	GBM_FILTER_OR,
	GBM_FILTER_SET,     /* the column's value, or an element of it, is in the set */
	GBM_FILTER_NULLS,   /* the column is NULL */
	GBM_FILTER_LOOKUP,  /* a lookup finds the column's value */
	GBM_FILTER_FORMULA, /* a condition on several columns has the wanted outcome */
	GBM_FILTER_QUANTITY /* in one segment: a quantity, less its low bound, is among the codes */
} GbmFilterKind;

#define GBM_SEVERAL_INDEXES (-1)

/* Nodes never change once made, so filters may share them. */
typedef struct GbmFilter
{
	GbmFilterKind kind;
	GbmAnswer answer; /* of a constant */
	List *children;
	GbmColumnRef ref; /* for AND and OR, only the index: of all leaves, or GBM_SEVERAL_INDEXES */
	GbmValueSet *set;
	struct GbmLookup *lookup;
	bool negated;

	/* Of the leaves that compute, for which ref gives only the index */
	const struct GbmFormula *formula;
	bool wanted;
	const struct GbmQuantity *quantity;
	GbmRanges codes;
} GbmFilter;

extern GbmFilter *gbm_filter_constant(GbmAnswer answer);
extern GbmFilter *gbm_filter_set(GbmColumnRef ref, GbmValueSet *set);
extern GbmFilter *gbm_filter_nulls(GbmColumnRef ref);
extern GbmFilter *gbm_filter_lookup(int column, struct GbmLookup *lookup); /* of the driver */
extern GbmFilter *gbm_filter_formula(int index, const struct GbmFormula *bound, bool wanted);
extern GbmFilter *gbm_filter_quantity(const struct GbmQuantity *quantity, GbmRanges codes);
extern GbmFilter *gbm_filter_not(const GbmFilter *filter);

/* AND or OR.  Folds constants, and flattens children of the same kind. */
extern GbmFilter *gbm_filter_join(GbmFilterKind kind, List *children);

static inline bool
gbm_filter_is(const GbmFilter *filter, GbmAnswer answer)
{
	return filter->kind == GBM_FILTER_CONSTANT && filter->answer == answer;
}

/* The answer that settles an AND or an OR, whatever its other children say. */
static inline GbmAnswer
gbm_filter_decisive(GbmFilterKind kind)
{
	return kind == GBM_FILTER_AND ? GBM_NO : GBM_YES;
}

/* Narrows *first..*last to the keys of a column that the filter can accept. */
extern void gbm_filter_key_bounds(const GbmFilter *filter, GbmColumnRef ref, uint64 *first,
                                  uint64 *last);

#endif
