/*
 * operator.c
 *	  Matches comparisons, network operators, array operators and containment of jsonb.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "query/match/operator.h"
#include "segment/document.h"

/* The properties that an @> may test: if its pattern is not known when planning, and at most. */
#define UNKNOWN_PATTERN_TESTS 20
#define MAX_PATTERN_TESTS 80

/* An operator with the side that varies on its left. */
typedef struct Operation
{
	GbmPredicateKind kind; /* COMPARE, COMPARE_ANY or NOT_DISTINCT */
	Oid opno;
	Oid collation;
	Node *operand;
	Node *argument;
} Operation;

/* Built-in equality is by bytes under every deterministic collation. */
static bool
collation_serves(Oid index_collation, Oid collation, bool is_builtin_equality)
{
	if (!OidIsValid(index_collation) || index_collation == collation)
		return true;
	return is_builtin_equality && OidIsValid(collation) &&
	       get_collation_isdeterministic(collation) &&
	       get_collation_isdeterministic(index_collation);
}

int
gbm_operator_strategy(const GbmScope *scope, GbmColumnRef ref, Oid opno, Oid collation)
{
	Relation index = scope->indexes[ref.index]->relation;
	int strategy = get_op_opfamily_strategy(opno, index->rd_opfamily[ref.column]);
	bool is_builtin_equality = strategy == BTEqualStrategyNumber && opno < FirstGenbkiObjectId;
	Oid left;
	Oid right;

	if (strategy == 0 ||
	    !collation_serves(index->rd_indcollation[ref.column], collation, is_builtin_equality))
		return 0;
	op_input_types(opno, &left, &right);
	return left == index->rd_opcintype[ref.column] ? strategy : 0;
}

static int
time_type_width(Oid type)
{
	return type == DATEOID ? 1 : type == TIMESTAMPOID ? 2 : type == TIMESTAMPTZOID ? 3 : 0;
}

/*
 * Completes a comparison leaf from the functions of the operator's family.  A comparison that casts
 * the column to a wider time type may not keep its order, so there the cast becomes a bucket step.
 */
static GbmPredicate *
finish_comparison(const GbmScope *scope, const Operation *operation, Oid family, GbmPredicate *leaf)
{
	Oid left;
	Oid right;

	op_input_types(operation->opno, &left, &right);
	if (time_type_width(left) > 0 && time_type_width(left) < time_type_width(right))
	{
		leaf->bucket = gbm_bucket_match(scope, operation->operand);
		if (leaf->bucket == NULL || !gbm_bucket_widen(leaf->bucket, right))
			return NULL;
		leaf->ref = leaf->bucket->ref;
		left = right;
	}

	/* Local times, once cast, need not be in the order in which a list of them sorts. */
	if (leaf->kind == GBM_PREDICATE_COMPARE_ANY && left == TIMESTAMPTZOID && right == TIMESTAMPOID)
		return NULL;

	StaticAssertStmt(GBM_COMPARE_PROC == BTORDER_PROC, "both kinds of family are used here");
	leaf->argument_type = right;
	leaf->compare_function = get_opfamily_proc(family, left, right, GBM_COMPARE_PROC);
	leaf->sort_function = left == right ? leaf->compare_function
	                                    : get_opfamily_proc(family, right, right, GBM_COMPARE_PROC);
	return OidIsValid(leaf->compare_function) && OidIsValid(leaf->sort_function) ? leaf : NULL;
}

static GbmPredicate *
match_ordering(const GbmScope *scope, const Operation *operation)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(scope, operation->operand, &ref))
	{
		Relation index = scope->indexes[ref.index]->relation;
		int strategy = gbm_operator_strategy(scope, ref, operation->opno, operation->collation);

		if (strategy == 0 || strategy > BTMaxStrategyNumber)
			continue;

		GbmPredicate *leaf = gbm_predicate_leaf(operation->kind, ref, operation->argument);

		leaf->strategy = strategy;
		leaf->collation = index->rd_indcollation[ref.column];
		return finish_comparison(scope, operation, index->rd_opfamily[ref.column], leaf);
	}

	GbmBucket *bucket = gbm_bucket_match(scope, operation->operand);

	if (bucket == NULL || operation->opno >= FirstGenbkiObjectId)
		return NULL;

	Oid family = lookup_type_cache(bucket->result_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	GbmPredicate *leaf = gbm_predicate_leaf(operation->kind, bucket->ref, operation->argument);

	leaf->bucket = bucket;
	leaf->strategy = get_op_opfamily_strategy(operation->opno, family);
	return leaf->strategy != 0 ? finish_comparison(scope, operation, family, leaf) : NULL;
}

/* Where a zone has skipped a whole day, two dates begin at one instant. */
static bool
list_may_collapse(const Operation *operation)
{
	Oid left;
	Oid right;

	op_input_types(operation->opno, &left, &right);
	return operation->kind == GBM_PREDICATE_COMPARE_ANY && left == TIMESTAMPTZOID &&
	       right == DATEOID;
}

/* No family lists <>, which is known as the negator of its equality. */
static GbmPredicate *
match_comparison(const GbmScope *scope, Operation operation)
{
	GbmPredicate *leaf = match_ordering(scope, &operation);

	if (leaf != NULL)
		return leaf;
	operation.opno = get_negator(operation.opno);
	leaf = OidIsValid(operation.opno) ? match_ordering(scope, &operation) : NULL;
	if (leaf == NULL || leaf->strategy != BTEqualStrategyNumber)
		return NULL;

	/* Binding relies on every value differing from one of any two distinct elements. */
	if (list_may_collapse(&operation))
		return NULL;
	leaf->strategy = GBM_NOT_EQUAL_STRATEGY;
	return leaf;
}

static int
network_strategy(Oid function)
{
	switch (function)
	{
		case F_NETWORK_SUB:
			return RTSubStrategyNumber;
		case F_NETWORK_SUBEQ:
			return RTSubEqualStrategyNumber;
		case F_NETWORK_SUP:
			return RTSuperStrategyNumber;
		case F_NETWORK_SUPEQ:
			return RTSuperEqualStrategyNumber;
		case F_NETWORK_OVERLAP:
			return RTOverlapStrategyNumber;
		default:
			return 0;
	}
}

static int
count_pattern_tests(const Node *argument)
{
	const Const *pattern = (const Const *) argument;
	GbmProperties properties;
	int count = 0;

	if (!IsA(argument, Const) || pattern->constisnull)
		return UNKNOWN_PATTERN_TESTS;
	gbm_properties_begin(&properties, pattern->constvalue);
	while (count < MAX_PATTERN_TESTS && gbm_properties_next(&properties) != NULL)
		count++;
	return count;
}

static GbmPredicate *
match_document(const GbmScope *scope, const Operation *operation)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;
	bool is_list = operation->kind == GBM_PREDICATE_COMPARE_ANY;

	while (gbm_scope_next_column(scope, operation->operand, &ref))
	{
		if (!gbm_scope_type(scope, ref)->is_document ||
		    gbm_operator_strategy(scope, ref, operation->opno, InvalidOid) != GBM_CONTAINS_STRATEGY)
			continue;

		GbmPredicate *leaf =
			gbm_predicate_leaf(is_list ? GBM_PREDICATE_ANY_DOCUMENT : GBM_PREDICATE_DOCUMENT, ref,
		                       operation->argument);

		leaf->max_tests = is_list ? MAX_PATTERN_TESTS : count_pattern_tests(operation->argument);
		return leaf;
	}
	return NULL;
}

static GbmPredicate *
match_containment(const GbmScope *scope, const Operation *operation)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(scope, operation->operand, &ref))
	{
		const GbmKeyType *type = gbm_scope_type(scope, ref);
		int strategy;

		if (type->is_array)
		{
			strategy = gbm_operator_strategy(scope, ref, operation->opno, operation->collation);
			if (strategy == GBM_CONTAINS_STRATEGY || strategy == GBM_OVERLAPS_STRATEGY)
				return gbm_predicate_leaf(strategy == GBM_CONTAINS_STRATEGY
				                              ? GBM_PREDICATE_CONTAINS
				                              : GBM_PREDICATE_OVERLAPS,
				                          ref, operation->argument);
		}
		else if (type->compare.fn_oid == F_NETWORK_CMP &&
		         (strategy = network_strategy(get_opcode(operation->opno))) != 0)
		{
			GbmPredicate *leaf =
				gbm_predicate_leaf(GBM_PREDICATE_NETWORK, ref, operation->argument);

			leaf->strategy = strategy;
			return leaf;
		}
	}
	return NULL;
}

/*
 * An array's operators compare elements by their own type's equality, so a cast of the array
 * column, even one that changes no bytes, must leave that equality as the index has it.
 */
static bool
keeps_element_equality(Node *array)
{
	Oid cast_to = get_base_element_type(exprType(array));
	Oid stored = get_base_element_type(exprType(gbm_strip_relabels(array)));

	return cast_to == stored || lookup_type_cache(cast_to, TYPECACHE_EQ_OPR)->eq_opr ==
	                                lookup_type_cache(stored, TYPECACHE_EQ_OPR)->eq_opr;
}

static GbmPredicate *
match_binary(const GbmScope *scope, const OpExpr *op, GbmPredicateKind kind)
{
	if (list_length(op->args) != 2)
		return NULL;

	Operation operation = {kind, op->opno, op->inputcollid, linitial(op->args), lsecond(op->args)};

	if (!gbm_scope_is_constant(scope, operation.argument))
	{
		operation.opno = get_commutator(op->opno);
		operation.operand = lsecond(op->args);
		operation.argument = linitial(op->args);
		if (!OidIsValid(operation.opno) || !gbm_scope_is_constant(scope, operation.argument))
			return NULL;
	}

	GbmPredicate *leaf = match_comparison(scope, operation);

	if (kind == GBM_PREDICATE_NOT_DISTINCT)
		return leaf != NULL && leaf->strategy == BTEqualStrategyNumber ? leaf : NULL;
	if (leaf == NULL)
		leaf = match_document(scope, &operation);
	if (leaf == NULL && keeps_element_equality(operation.operand))
		leaf = match_containment(scope, &operation);
	return leaf;
}

/* constant = ANY (array column) */
static GbmPredicate *
match_element(const GbmScope *scope, Oid opno, Oid collation, Node *element, Node *array)
{
	GbmColumnRef ref = GBM_BEFORE_FIRST_COLUMN;

	while (gbm_scope_next_column(scope, array, &ref))
	{
		const GbmKeyType *type = gbm_scope_type(scope, ref);

		if (!type->is_array ||
		    !collation_serves(type->collation, collation, opno < FirstGenbkiObjectId))
			continue;

		TypeCacheEntry *entry = lookup_type_cache(type->type, TYPECACHE_BTREE_OPFAMILY);
		Oid left;
		Oid right;

		op_input_types(opno, &left, &right);
		if (get_op_opfamily_strategy(opno, entry->btree_opf) != BTEqualStrategyNumber ||
		    right != entry->btree_opintype || time_type_width(right) < time_type_width(left))
			continue;

		GbmPredicate *leaf = gbm_predicate_leaf(GBM_PREDICATE_HAS_ELEMENT, ref, element);

		leaf->strategy = BTEqualStrategyNumber;
		leaf->argument_type = left;
		leaf->compare_function = get_opfamily_proc(entry->btree_opf, right, left, BTORDER_PROC);
		leaf->collation = type->collation;
		if (OidIsValid(leaf->compare_function))
			return leaf;
	}
	return NULL;
}

/* x op ALL (list) is NOT (x negator ANY (list)), NULLs included. */
static GbmPredicate *
match_quantified(const GbmScope *scope, const ScalarArrayOpExpr *op)
{
	Oid opno = op->useOr ? op->opno : get_negator(op->opno);
	Node *scalar = linitial(op->args);
	Node *array = lsecond(op->args);
	GbmPredicate *leaf = NULL;

	if (!OidIsValid(opno))
		return NULL;
	if (gbm_scope_is_constant(scope, array))
	{
		Operation operation = {GBM_PREDICATE_COMPARE_ANY, opno, op->inputcollid, scalar, array};

		leaf = match_comparison(scope, operation);
		if (leaf == NULL)
			leaf = match_document(scope, &operation);
	}
	else if (gbm_scope_is_constant(scope, scalar))
		leaf = match_element(scope, opno, op->inputcollid, scalar, array);
	return op->useOr ? leaf : gbm_predicate_not(leaf);
}

GbmPredicate *
gbm_operator_match(const GbmScope *scope, Node *clause)
{
	switch (nodeTag(clause))
	{
		case T_OpExpr:
			return match_binary(scope, (OpExpr *) clause, GBM_PREDICATE_COMPARE);
		case T_DistinctExpr:
			return gbm_predicate_not(
				match_binary(scope, (OpExpr *) clause, GBM_PREDICATE_NOT_DISTINCT));
		case T_ScalarArrayOpExpr:
			return match_quantified(scope, (ScalarArrayOpExpr *) clause);
		default:
			return NULL;
	}
}
