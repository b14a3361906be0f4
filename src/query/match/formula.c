/*
 * formula.c
 *	  Recognises arithmetic, casts, COALESCE, NULLIF, CASE and comparisons over index columns.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "query/match/formula.h"
#include "query/match/harmless.h"
#include "query/match/joined.h"
#include "query/match/number_type.h"

#define MAX_FUNCTIONS 36 /* of one kind */

#define OF_INTEGERS(op)                                                                            \
	F_INT2##op, F_INT4##op, F_INT8##op, F_INT24##op, F_INT42##op, F_INT28##op, F_INT82##op,        \
		F_INT48##op, F_INT84##op
#define OF_FLOATS(op) F_FLOAT4##op, F_FLOAT8##op, F_FLOAT48##op, F_FLOAT84##op
#define TO_INTEGERS(type) F_INT2_##type, F_INT4_##type, F_INT8_##type
#define FROM_INTEGERS(type) F_##type##_INT2, F_##type##_INT4, F_##type##_INT8

/* The functions for each kind of node.  query/value/translate.c must know all their types. */
static const Oid functions[][MAX_FUNCTIONS] = {
	[GBM_FORMULA_CAST] = {F_INT2_INT4,
                          F_INT2_INT8,
                          F_INT4_INT2,
                          F_INT4_INT8,
                          F_INT4_BOOL,
                          F_INT8_INT2,
                          F_INT8_INT4,
                          TO_INTEGERS(NUMERIC),
                          TO_INTEGERS(FLOAT4),
                          TO_INTEGERS(FLOAT8),
                          FROM_INTEGERS(NUMERIC),
                          FROM_INTEGERS(FLOAT4),
                          FROM_INTEGERS(FLOAT8),
                          F_NUMERIC_MONEY,
                          F_MONEY_INT4,
                          F_MONEY_INT8,
                          F_MONEY_NUMERIC,
                          F_FLOAT8_FLOAT4,
                          F_FLOAT8_NUMERIC,
                          F_FLOAT4_FLOAT8,
                          F_TIMESTAMP_DATE},
	[GBM_FORMULA_EPOCH] = {F_EXTRACT_TEXT_INTERVAL},
	[GBM_FORMULA_NEGATE] = {F_INT2UM, F_INT4UM, F_INT8UM, F_NUMERIC_UMINUS, F_FLOAT4UM, F_FLOAT8UM,
                            F_INTERVAL_UM},
	[GBM_FORMULA_ABS] = {F_ABS_INT2, F_ABS_INT4, F_ABS_INT8, F_ABS_NUMERIC, F_ABS_FLOAT4,
                         F_ABS_FLOAT8},
	[GBM_FORMULA_ADD] = {OF_INTEGERS(PL), OF_FLOATS(PL), F_NUMERIC_ADD, F_CASH_PL, F_INTERVAL_PL,
                         F_DATE_PLI, F_DATE_PL_INTERVAL, F_TIMESTAMP_PL_INTERVAL,
                         F_TIMESTAMPTZ_PL_INTERVAL},
	[GBM_FORMULA_SUBTRACT] = {OF_INTEGERS(MI), OF_FLOATS(MI), F_NUMERIC_SUB, F_CASH_MI,
                              F_INTERVAL_MI, F_DATE_MI, F_DATE_MII, F_TIMESTAMP_MI,
                              F_TIMESTAMPTZ_MI, F_DATE_MI_INTERVAL, F_TIMESTAMP_MI_INTERVAL,
                              F_TIMESTAMPTZ_MI_INTERVAL},
	[GBM_FORMULA_MULTIPLY] = {OF_INTEGERS(MUL), OF_FLOATS(MUL), F_NUMERIC_MUL, F_CASH_MUL_INT2,
                              F_CASH_MUL_INT4, F_CASH_MUL_INT8, F_INT2_MUL_CASH, F_INT4_MUL_CASH,
                              F_INT8_MUL_CASH, F_CASH_MUL_FLT8, F_FLT8_MUL_CASH},
	[GBM_FORMULA_DIVIDE] = {OF_INTEGERS(DIV), OF_FLOATS(DIV), F_NUMERIC_DIV, F_CASH_DIV_INT2,
                            F_CASH_DIV_INT4, F_CASH_DIV_INT8, F_CASH_DIV_FLT8},
	[GBM_FORMULA_REMAINDER] = {F_INT2MOD, F_INT4MOD, F_INT8MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4,
                               F_MOD_INT8_INT8},
	[GBM_FORMULA_ROUND] = {F_ROUND_NUMERIC, F_ROUND_NUMERIC_INT4},
	[GBM_FORMULA_TRUNCATE] = {F_TRUNC_NUMERIC, F_TRUNC_NUMERIC_INT4},
	[GBM_FORMULA_FIT] = {F_NUMERIC_NUMERIC_INT4},
};

typedef struct Matcher
{
	const GbmScope *scope;
	int index; /* whose columns it may read */
	GbmTestMatcher match_test;
	bool is_summed;
	int nnodes;
	GbmPredicateSize tests;
} Matcher;

static GbmFormula *match(Matcher *matcher, Node *expr);

static Oid
base_type_of(const Node *expr)
{
	Oid type = exprType(expr);

	return type < FirstGenbkiObjectId ? type : getBaseType(type);
}

static GbmFormula *
make_formula(GbmFormulaKind kind, Oid type, GbmFormula *first, GbmFormula *second)
{
	GbmFormula *formula = palloc(sizeof(GbmFormula));

	*formula = (GbmFormula){.kind = kind, .type = type, .args = {first, second}};
	return formula;
}

/* NULL if either argument is. */
static GbmFormula *
make_binary(GbmFormulaKind kind, Oid type, GbmFormula *first, GbmFormula *second)
{
	return first != NULL && second != NULL ? make_formula(kind, type, first, second) : NULL;
}

/* An operator class of the user's own may store a column's values in another order. */
static bool
is_stored_as_usual(const GbmKeyType *key, Oid type)
{
	return !key->is_array && key->type == type &&
	       key->compare.fn_oid == lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc;
}

static GbmFormula *
match_column(const Matcher *matcher, Node *expr, Oid type)
{
	GbmColumnRef ref = {matcher->index, -1};

	while (gbm_scope_next_column(matcher->scope, expr, &ref) && ref.index == matcher->index)
	{
		if (is_stored_as_usual(gbm_scope_type(matcher->scope, ref), type))
		{
			GbmFormula *column = make_formula(GBM_FORMULA_COLUMN, type, NULL, NULL);

			column->ref = ref;
			return column;
		}
	}
	return NULL;
}

static GbmFormula *
make_joined(GbmJoinedColumn *column, Oid type)
{
	GbmFormula *formula = make_formula(GBM_FORMULA_JOINED, type, NULL, NULL);

	formula->ref = (GbmColumnRef){0, column->key};
	formula->joined = column;
	return formula;
}

/* Rules out what no segment could compute.  A constant that has no value yet is hoped to suit. */
static bool
suits_second_argument(const GbmFormula *call)
{
	const GbmFormula *second = call->args[1];
	bool is_shift = second->type == INTERVALOID && call->type != INTERVALOID;

	if (call->kind < GBM_FORMULA_DIVIDE && !is_shift)
		return true;
	if (second->kind != GBM_FORMULA_CONSTANT)
		return false;
	if (!IsA(second->expr, Const) || ((Const *) second->expr)->constisnull)
		return true;

	Datum value = ((Const *) second->expr)->constvalue;
	GbmDecimal divisor;

	if (is_shift)
		return gbm_shift_is_fixed(call->type, DatumGetIntervalP(value));
	return call->kind != GBM_FORMULA_DIVIDE || call->type != NUMERICOID ||
	       (gbm_decimal_of(value, &divisor) &&
	        (call->may_round || gbm_reciprocal_digits(divisor.mantissa) >= 0));
}

/* The kind of node for a function, or -1. */
static int
kind_of(Oid function)
{
	for (int kind = 0; kind < (int) lengthof(functions); kind++)
	{
		for (int i = 0; i < MAX_FUNCTIONS && OidIsValid(functions[kind][i]); i++)
		{
			if (functions[kind][i] == function)
				return kind;
		}
	}
	return -1;
}

/* Of the fields that extract() takes from an interval, only this one is served. */
static bool
names_epoch(const Const *field)
{
	return IsA(field, Const) && !field->constisnull &&
	       pg_strcasecmp(TextDatumGetCString(field->constvalue), "epoch") == 0;
}

static GbmFormula *
match_call(Matcher *matcher, const GbmCallExpr *call, Oid type)
{
	bool is_root = matcher->nnodes == 1;
	int kind = kind_of(call->function);
	List *args = call->args;

	if (kind < 0 || (kind == GBM_FORMULA_EPOCH && !names_epoch(linitial(args))))
		return NULL;
	if (kind == GBM_FORMULA_EPOCH)
		args = list_copy_tail(args, 1);

	GbmFormula *first = match(matcher, linitial(args));

	if (first == NULL)
		return NULL;
	if (list_length(args) == 1)
		return make_formula(kind, type, first, NULL);

	GbmFormula *formula = make_binary(kind, type, first, match(matcher, lsecond(args)));

	if (formula == NULL)
		return NULL;
	formula->may_round = is_root && matcher->is_summed;
	return suits_second_argument(formula) ? formula : NULL;
}

/* The strategy of a built-in comparison between these types, or -1. */
static int
strategy_of(Oid opno, Oid left, Oid right)
{
	if (opno >= FirstGenbkiObjectId || !gbm_types_compare(left, right))
		return -1;

	Oid family = lookup_type_cache(left, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(opno, family);

	if (strategy != InvalidStrategy)
		return strategy;
	return get_op_opfamily_strategy(get_negator(opno), family) == BTEqualStrategyNumber
	           ? GBM_NOT_EQUAL_STRATEGY
	           : -1;
}

static GbmFormula *
match_comparison(Matcher *matcher, const OpExpr *op, GbmFormulaKind kind, Oid type)
{
	if (list_length(op->args) != 2)
		return NULL;

	GbmFormula *left = match(matcher, linitial(op->args));
	GbmFormula *formula =
		left != NULL ? make_binary(kind, type, left, match(matcher, lsecond(op->args))) : NULL;

	if (formula == NULL)
		return NULL;
	formula->strategy = strategy_of(op->opno, left->type, formula->args[1]->type);
	return formula->strategy >= 0 ? formula : NULL;
}

static GbmFormula *
match_coalesce(Matcher *matcher, List *args, int first, Oid type)
{
	GbmFormula *formula = match(matcher, list_nth(args, first));

	if (formula == NULL || first == list_length(args) - 1)
		return formula;
	return make_binary(GBM_FORMULA_COALESCE, type, formula,
	                   match_coalesce(matcher, args, first + 1, type));
}

/* An engine tests the condition of a choice row by row, which it cannot do for an array. */
static bool
reads_array(const GbmScope *scope, const GbmPredicate *test)
{
	ListCell *cell;

	foreach (cell, test->children)
	{
		if (reads_array(scope, lfirst(cell)))
			return true;
	}
	return test->kind > GBM_PREDICATE_CONSTANT && test->kind != GBM_PREDICATE_FORMULA &&
	       gbm_scope_type(scope, test->ref)->is_array;
}

/* NULL if the test or either value is. */
static GbmFormula *
make_choice(Matcher *matcher, GbmPredicate *test, GbmFormula *chosen, GbmFormula *otherwise)
{
	if (test == NULL || chosen == NULL || otherwise == NULL ||
	    !gbm_predicate_fits(test, &matcher->tests) ||
	    matcher->tests.nleaves > GBM_MAX_FORMULA_TESTS || reads_array(matcher->scope, test))
		return NULL;

	GbmFormula *choice = make_formula(GBM_FORMULA_CHOICE, chosen->type, chosen, otherwise);

	choice->test = test;
	return choice;
}

/* A condition as a value, as in sum((status = 'paid')::int). */
static GbmFormula *
match_truth(Matcher *matcher, Node *condition)
{
	GbmPredicate *test = matcher->match_test(matcher->scope, condition);
	GbmFormula *if_not_true =
		make_choice(matcher, gbm_predicate_not(test), match(matcher, makeBoolConst(false, false)),
	                match(matcher, makeBoolConst(false, true)));

	return make_choice(matcher, test, match(matcher, makeBoolConst(true, false)), if_not_true);
}

static GbmFormula *
match_arms(Matcher *matcher, const CaseExpr *choice, int first)
{
	if (first == list_length(choice->args))
		return match(matcher, (Node *) choice->defresult);

	const CaseWhen *when = list_nth(choice->args, first);
	GbmFormula *result = match(matcher, (Node *) when->result);

	if (result == NULL)
		return NULL;
	return make_choice(matcher, matcher->match_test(matcher->scope, gbm_case_test(choice, when)),
	                   result, match_arms(matcher, choice, first + 1));
}

static GbmFormula *
match(Matcher *matcher, Node *expr)
{
	Oid type = base_type_of(expr);
	GbmFormula *formula;
	GbmCallExpr call;

	if (++matcher->nnodes > GBM_MAX_FORMULA_NODES || gbm_number_class(type) == GBM_NOT_A_NUMBER)
		return NULL;
	if (gbm_scope_is_constant(matcher->scope, expr))
	{
		formula = make_formula(GBM_FORMULA_CONSTANT, type, NULL, NULL);
		formula->expr = expr;
		return formula;
	}
	if ((formula = match_column(matcher, expr, type)) != NULL)
		return formula;

	expr = gbm_strip_relabels(expr);
	if (base_type_of(expr) != type)
		return NULL;
	if (matcher->index == 0 && gbm_joined_column(matcher->scope, expr) != NULL)
		return make_joined(gbm_joined_column(matcher->scope, expr), type);
	if (type == BOOLOID && matcher->match_test != NULL)
		return match_truth(matcher, expr);
	if (IsA(expr, CoalesceExpr))
		return match_coalesce(matcher, ((CoalesceExpr *) expr)->args, 0, type);
	if (IsA(expr, CaseExpr) && matcher->match_test != NULL)
		return match_arms(matcher, (CaseExpr *) expr, 0);
	if (IsA(expr, NullIfExpr))
	{
		formula = match_comparison(matcher, (OpExpr *) expr, GBM_FORMULA_NULL_IF, type);
		return formula != NULL && formula->strategy == BTEqualStrategyNumber ? formula : NULL;
	}
	if ((IsA(expr, FuncExpr) || IsA(expr, OpExpr)) && gbm_as_call(expr, &call))
		return match_call(matcher, &call, type);
	return NULL;
}

GbmFormula *
gbm_formula_match(const GbmScope *scope, Node *expr, GbmTestMatcher match_test, bool is_summed)
{
	return match(&(Matcher){.scope = scope, .match_test = match_test, .is_summed = is_summed},
	             expr);
}

static GbmPredicate *
make_leaf(const Matcher *matcher, GbmFormula *formula, Node *clause)
{
	GbmPredicate *leaf =
		gbm_predicate_leaf(GBM_PREDICATE_FORMULA, (GbmColumnRef){matcher->index, 0}, NULL);

	leaf->formula = formula;
	leaf->clause = clause;
	return leaf;
}

static GbmPredicate *
make_null_test(const Matcher *matcher, GbmFormula *value, Node *clause)
{
	return make_leaf(matcher, make_formula(GBM_FORMULA_IS_NULL, BOOLOID, value, NULL), clause);
}

/* Two values are not distinct if they are equal, or both NULL. */
static GbmPredicate *
make_distinct_test(const Matcher *matcher, GbmFormula *equality, Node *clause)
{
	GbmPredicate *are_equal =
		gbm_predicate_node(GBM_PREDICATE_IS_TRUE, list_make1(make_leaf(matcher, equality, clause)));
	GbmPredicate *are_null = gbm_predicate_node(
		GBM_PREDICATE_AND, list_make2(make_null_test(matcher, equality->args[0], clause),
	                                  make_null_test(matcher, equality->args[1], clause)));

	return gbm_predicate_not(gbm_predicate_node(GBM_PREDICATE_OR, list_make2(are_equal, are_null)));
}

/* A short list that is known when planning is compared element by element. */
static GbmPredicate *
match_list(Matcher *matcher, const ScalarArrayOpExpr *op)
{
	const Const *list = lsecond(op->args);
	List *leaves = NIL;

	if (!IsA(list, Const) || list->constisnull)
		return NULL;

	ArrayType *array = DatumGetArrayTypeP(list->constvalue);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Const element = *makeNullConst(ARR_ELEMTYPE(array), -1, InvalidOid);

	while (array_iterate(iterator, &element.constvalue, &element.constisnull))
	{
		OpExpr single = {.opno = op->opno,
		                 .args = list_make2(linitial(op->args), copyObjectImpl(&element))};
		GbmFormula *formula = match_comparison(matcher, &single, GBM_FORMULA_COMPARE, BOOLOID);

		if (formula == NULL)
			return NULL;
		leaves = lappend(leaves, make_leaf(matcher, formula, (Node *) op));
	}
	return leaves != NIL
	           ? gbm_predicate_node(op->useOr ? GBM_PREDICATE_OR : GBM_PREDICATE_AND, leaves)
	           : NULL;
}

static GbmPredicate *
match_condition(Matcher *matcher, Node *clause)
{
	if (IsA(clause, NullTest))
	{
		const NullTest *test = (NullTest *) clause;
		GbmFormula *value = match(matcher, (Node *) test->arg);
		GbmPredicate *leaf = value != NULL ? make_null_test(matcher, value, clause) : NULL;

		return test->nulltesttype == IS_NULL ? leaf : gbm_predicate_not(leaf);
	}
	if (IsA(clause, ScalarArrayOpExpr))
		return match_list(matcher, (ScalarArrayOpExpr *) clause);
	if (!IsA(clause, OpExpr) && !IsA(clause, DistinctExpr))
		return NULL;

	GbmFormula *formula =
		match_comparison(matcher, (OpExpr *) clause, GBM_FORMULA_COMPARE, BOOLOID);

	if (formula == NULL)
		return NULL;
	return IsA(clause, OpExpr) ? make_leaf(matcher, formula, clause)
	                           : make_distinct_test(matcher, formula, clause);
}

GbmPredicate *
gbm_formula_match_condition(const GbmScope *scope, Node *clause)
{
	GbmPredicate *predicate = NULL;

	for (int index = 0; index < scope->nindexes && predicate == NULL; index++)
		predicate = match_condition(&(Matcher){.scope = scope, .index = index}, clause);
	return predicate;
}

/* Any node that stands for a function is assumed to be able to fail. */
static bool
may_overflow(const GbmFormula *formula)
{
	return formula != NULL && (OidIsValid(functions[formula->kind][0]) ||
	                           may_overflow(formula->args[0]) || may_overflow(formula->args[1]));
}

bool
gbm_predicate_may_overflow(const GbmPredicate *predicate)
{
	ListCell *cell;

	foreach (cell, predicate->children)
	{
		if (gbm_predicate_may_overflow(lfirst(cell)))
			return true;
	}
	return may_overflow(predicate->formula);
}

uint32
gbm_formula_columns(const GbmFormula *formula)
{
	if (formula == NULL)
		return 0;
	if (formula->kind == GBM_FORMULA_COLUMN)
		return 1u << formula->ref.column;
	return gbm_formula_columns(formula->args[0]) | gbm_formula_columns(formula->args[1]);
}
