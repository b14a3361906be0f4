/*
 * formula.h
 *	  Arithmetic over the columns of one index, in the forms that an engine can compute.
 *
 * A formula keeps SQL's types.  query/value restates it for each segment in 64-bit integers.
 */
#ifndef GBM_FORMULA_H
#define GBM_FORMULA_H

#include "query/match/predicate.h"

#define GBM_MAX_FORMULA_NODES 64
#define GBM_MAX_FORMULA_TESTS 64 /* leaves, in the tests of all its CASEs */

typedef enum GbmFormulaKind
{
	GBM_FORMULA_COLUMN,
	GBM_FORMULA_JOINED,
	GBM_FORMULA_CONSTANT,

	/* Of one argument */
	GBM_FORMULA_CAST,
	GBM_FORMULA_NEGATE,
	GBM_FORMULA_ABS,
	GBM_FORMULA_EPOCH, /* an interval's seconds, as a numeric */
	GBM_FORMULA_IS_NULL,

	/* Of two.  The last five take a constant as their second, which ROUND and TRUNCATE may lack. */
	GBM_FORMULA_COMPARE,
	GBM_FORMULA_COALESCE,
	GBM_FORMULA_NULL_IF,
	GBM_FORMULA_CHOICE, /* the first where the test is true, and else the second */
	GBM_FORMULA_ADD,
	GBM_FORMULA_SUBTRACT,
	GBM_FORMULA_MULTIPLY,
	GBM_FORMULA_DIVIDE,
	GBM_FORMULA_REMAINDER,
	GBM_FORMULA_ROUND,
	GBM_FORMULA_TRUNCATE,
	GBM_FORMULA_FIT /* a numeric to a declared precision and scale */
} GbmFormulaKind;

typedef struct GbmFormula
{
	GbmFormulaKind kind;
	Oid type; /* of its value; never a domain */
	struct GbmFormula *args[2];
	GbmColumnRef ref;   /* of a column */
	Node *expr;         /* of a constant; a Const once the formula is bound */
	int strategy;       /* of a comparison, as in GbmPredicate */
	bool may_round;     /* a quotient of numerics that is only to be summed */
	GbmPredicate *test; /* of a choice */

	struct GbmJoinedColumn *joined; /* ref is then the column of its key */

	/* The test, once the formula is bound */
	const struct GbmFilter *condition;
} GbmFormula;

typedef GbmPredicate *(*GbmTestMatcher)(const GbmScope *scope, Node *test);

/*
 * Matches a value over the columns of a scope that has one index.  The callback matches the tests
 * of a CASE.  A value that is only to be summed may be a quotient whose decimals never end.  NULL
 * if some part is not served.
 */
extern GbmFormula *gbm_formula_match(const GbmScope *scope, Node *expr, GbmTestMatcher match_test,
                                     bool is_summed);

/*
 * Matches a comparison of two values, or a test of one for NULL, over the columns of any one index.
 * The values have no CASE.  NULL if the clause is anything else.
 */
extern GbmPredicate *gbm_formula_match_condition(const GbmScope *scope, Node *clause);

/* Could PostgreSQL raise an error when it computes one of the predicate's formulas for a row? */
extern bool gbm_predicate_may_overflow(const GbmPredicate *predicate);

/* A bit for each column that the formula reads, outside the tests of its CASEs. */
extern uint32 gbm_formula_columns(const GbmFormula *formula);

#endif
