/*
 * quantity.h
 *	  A 64-bit integer that an engine computes for each row of one segment, with its bounds.
 *
 * A quantity is a tree of the engine's terms.  The constructors fold what the bounds decide, so a
 * tree over constants alone is a constant.  Nodes never change once made, and may be shared.
 *
 * The bounds hold for all rows but the *strays*: those on which a step might overflow, or that have
 * a value which no quantity can stand for.  Whoever uses a quantity must leave its strays to the
 * heap, where PostgreSQL computes the expression itself and raises any error.
 */
#ifndef GBM_QUANTITY_H
#define GBM_QUANTITY_H

#include "query/bind/filter.h"

/* No bound is further from zero, so an engine's codes can number the values of a quantity. */
#define GBM_MAX_QUANTITY PG_INT64_MAX

typedef struct GbmQuantity GbmQuantity;

struct GbmQuantity
{
	GbmTerm term; /* the operand of GBM_TERM_CODE and GBM_TERM_KEY is a column of the index */
	const GbmQuantity *args[2];
	const GbmFilter *condition; /* of GBM_TERM_CHOOSE */
	const uint64 *edges;        /* of GBM_TERM_BUCKET */
	const int64 *table;         /* of GBM_TERM_LOOK_UP: a value for each code of its argument */
	struct GbmLookup *lookup;   /* of one without an argument, whose operand is then a column */

	int64 low;
	int64 high;
	bool may_be_null;

	uint32 nterms; /* in its program; stops counting beyond what an engine takes */
	uint32 depth;  /* of that program's stack */
	uint32 hash;   /* the same for equal quantities */
};

extern const GbmQuantity *gbm_quantity_null(void);
extern const GbmQuantity *gbm_quantity_constant(int64 value);

static inline bool
gbm_quantity_is_null(const GbmQuantity *quantity)
{
	return quantity->term.op == GBM_TERM_NULL;
}

static inline bool
gbm_quantity_is_constant(const GbmQuantity *quantity)
{
	return quantity->term.op == GBM_TERM_CONSTANT;
}

static inline int64
gbm_quantity_magnitude(const GbmQuantity *quantity)
{
	return Max(quantity->high, -quantity->low);
}

/* Any term, with bounds that the caller vouches for.  It is NULL if an argument is. */
extern const GbmQuantity *gbm_quantity_term(GbmTerm term, const GbmQuantity *a,
                                            const GbmQuantity *b, int64 low, int64 high);

/* A stored column's code or key, plus a constant. */
extern const GbmQuantity *gbm_quantity_column(GbmTerm term, int64 low, int64 high, bool has_nulls);

/* How many of the ascending edges are at or below x, which is not negative. */
extern const GbmQuantity *gbm_quantity_bucket(const GbmQuantity *x, const uint64 *edges,
                                              int nedges);

/*
 * table[code], where the code is not negative.  The table starts at 0, whatever the low bound is.
 * It must outlast the request, and be used with no other code.
 */
extern const GbmQuantity *gbm_quantity_table(const GbmQuantity *code, const int64 *table);

/* The code that a lookup gives a stored column.  Chains may be three lookups long. */
extern const GbmQuantity *gbm_quantity_look_up(struct GbmLookup *lookup, int column, int64 high);

/* x + addend, which may wrap.  The caller vouches for the bounds. */
extern const GbmQuantity *gbm_quantity_offset(const GbmQuantity *x, uint64 addend, int64 low,
                                              int64 high);

/* The same values, which the caller knows to lie within these bounds too. */
extern const GbmQuantity *gbm_quantity_bounded(const GbmQuantity *x, int64 low, int64 high);

/* The value where the model is not NULL, and else NULL. */
extern const GbmQuantity *gbm_quantity_masked(const GbmQuantity *value, const GbmQuantity *model);

/* 0, 1 or 2 as a is less than, equal to or greater than b. */
extern const GbmQuantity *gbm_quantity_compare(const GbmQuantity *a, const GbmQuantity *b);

/* Toward zero, by a positive divisor. */
extern const GbmQuantity *gbm_quantity_divide(const GbmQuantity *x, int64 divisor);

extern const GbmQuantity *gbm_quantity_coalesce(const GbmQuantity *a, const GbmQuantity *b);
extern const GbmQuantity *gbm_quantity_null_if(const GbmQuantity *a, const GbmQuantity *b);
extern const GbmQuantity *gbm_quantity_choose(const GbmFilter *condition, const GbmQuantity *chosen,
                                              const GbmQuantity *otherwise);

/* Is it small enough for an engine? */
extern bool gbm_quantity_fits(const GbmQuantity *quantity);

/* For quantities that fit.  False may also mean that it is not known. */
extern bool gbm_quantities_equal(const GbmQuantity *a, const GbmQuantity *b);

#endif
