/*
 * translate.c
 *	  Walks a formula, and gives each node the meaning that it has for its type.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "utils/cash.h"
#include "utils/fmgrprotos.h"

#include "query/value/decimals.h"
#include "query/value/floats.h"
#include "query/value/joined_number.h"
#include "query/value/translate.h"

/* Each takes a node of the leaf's program, for which GBM_MAX_PREDICATE_LEAVES must leave room. */
#define MAX_LEAF_STRAYS 10

#define FIRST_DATE (DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE)

/* An integer of the type.  Rows on which it would be out of range, or infinite, are strays. */
static GbmNumber
integer_of_type(GbmProof *proof, Oid type, const GbmQuantity *value)
{
	if (type == INT2OID)
		value = gbm_confine(proof, value, PG_INT16_MIN, PG_INT16_MAX);
	else if (type == INT4OID)
		value = gbm_confine(proof, value, PG_INT32_MIN, PG_INT32_MAX);
	else if (type == DATEOID)
		value = gbm_confine(proof, value, FIRST_DATE, DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1);
	else if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		value = gbm_confine(proof, value, MIN_TIMESTAMP, END_TIMESTAMP - 1);
	return (GbmNumber){.type = type, .value = value};
}

static const GbmQuantity *
finite_value(GbmProof *proof, const GbmNumber *x)
{
	return integer_of_type(proof, x->type, x->value).value;
}

static GbmNumber
cast(GbmProof *proof, GbmNumber x, Oid type)
{
	if (gbm_number_class(type) == GBM_NUMBER_FLOAT)
		return gbm_float_cast(proof, x, type);
	if (x.type == DATEOID)
		return integer_of_type(proof, type,
		                       gbm_times(proof, finite_value(proof, &x), USECS_PER_DAY));
	if (x.type == MONEYOID)
	{
		/* The locale decides how many decimals money has. */
		Datum cent = DirectFunctionCall1(cash_numeric, CashGetDatum(1));

		return gbm_decimal_multiply(proof, gbm_decimal_number(x.value, 0, 0),
		                            gbm_number_of_value(proof, NUMERICOID, cent, false));
	}
	if (gbm_number_class(x.type) == GBM_NUMBER_FLOAT)
		return integer_of_type(proof, type, gbm_float_nearest_integer(proof, x));
	if (type == NUMERICOID)
		return gbm_decimal_number(x.value, 0, 0);
	if (type == MONEYOID)
		x.value = gbm_times(proof, x.value,
		                    DatumGetCash(DirectFunctionCall1(int4_cash, Int32GetDatum(1))));
	if (x.type == NUMERICOID)
		x = gbm_decimal_round(proof, x, 0, false);
	return integer_of_type(proof, type, x.value);
}

static GbmNumber
negate(GbmProof *proof, GbmNumber x)
{
	if (gbm_number_class(x.type) == GBM_NUMBER_FLOAT)
		return gbm_float_operate(proof, GBM_TERM_FLOAT_MULTIPLY, x,
		                         gbm_float_constant(proof, x.type, -1), x.type);
	x.value = gbm_times(proof, x.value, -1);
	if (x.type == INTERVALOID)
		return gbm_interval_number(proof, x.value, gbm_times(proof, x.details[GBM_DAYS], -1),
		                           gbm_times(proof, x.details[GBM_MONTHS], -1));
	x.value = finite_value(proof, &x);
	return x;
}

static GbmNumber
absolute(GbmProof *proof, GbmNumber x)
{
	if (gbm_number_class(x.type) == GBM_NUMBER_FLOAT)
	{
		/* The rank of minus zero is negative, so it loses its sign too. */
		GbmNumber sign = {.type = INT4OID, .value = gbm_sign(proof, x.value)};

		return gbm_float_operate(proof, GBM_TERM_FLOAT_MULTIPLY, x,
		                         gbm_float_cast(proof, sign, FLOAT8OID), x.type);
	}
	x.value = gbm_abs(proof, x.value);
	x.value = finite_value(proof, &x);
	return x;
}

/* A length counts a year as twelve months of 30 days, but an epoch as 365.25 days. */
static GbmNumber
epoch_of(GbmProof *proof, GbmNumber interval)
{
	const int64 surplus =
		(int64) ((DAYS_PER_YEAR - MONTHS_PER_YEAR * DAYS_PER_MONTH) * USECS_PER_DAY);
	const GbmQuantity *years = gbm_quantity_divide(interval.details[GBM_MONTHS], MONTHS_PER_YEAR);

	return gbm_decimal_number(gbm_add(proof, interval.value, gbm_times(proof, years, surplus)),
	                          MAX_INTERVAL_PRECISION, MAX_INTERVAL_PRECISION);
}

/* PostgreSQL adds an interval's days first, and checks the range after each step. */
static GbmNumber
shift_time(GbmProof *proof, GbmNumber time, GbmNumber shift, Oid type)
{
	const GbmQuantity *days = gbm_times(proof, shift.details[GBM_DAYS], USECS_PER_DAY);
	Interval fields = {.day = (int32) shift.details[GBM_DAYS]->low,
	                   .month = (int32) shift.details[GBM_MONTHS]->low};

	if (!gbm_shift_is_fixed(type, &fields))
		return integer_of_type(proof, type, gbm_give_up(proof));
	if (time.type == DATEOID)
		time = cast(proof, time, type);
	time = integer_of_type(proof, type, gbm_add(proof, finite_value(proof, &time), days));
	return integer_of_type(proof, type,
	                       gbm_add(proof, time.value, gbm_subtract(proof, shift.value, days)));
}

static GbmNumber
add(GbmProof *proof, GbmNumber a, GbmNumber b, Oid type, bool subtracts)
{
	if (type == NUMERICOID)
		return gbm_decimal_add(proof, a, b, subtracts);
	if (b.type == INTERVALOID)
	{
		if (subtracts)
			b = negate(proof, b);
		if (type != INTERVALOID)
			return shift_time(proof, a, b, type);
		return gbm_interval_number(proof, gbm_add(proof, a.value, b.value),
		                           gbm_add(proof, a.details[GBM_DAYS], b.details[GBM_DAYS]),
		                           gbm_add(proof, a.details[GBM_MONTHS], b.details[GBM_MONTHS]));
	}

	const GbmQuantity *sum = (subtracts ? gbm_subtract : gbm_add)(proof, finite_value(proof, &a),
	                                                              finite_value(proof, &b));

	if (type != INTERVALOID)
		return integer_of_type(proof, type, sum);

	/* The time between two timestamps is told in days of 24 hours. */
	const GbmQuantity *zero = gbm_quantity_constant(0);
	GbmNumber interval = gbm_interval_number(proof, sum, zero, zero);

	interval.details[GBM_DAYS] = gbm_quantity_divide(interval.value, USECS_PER_DAY);
	return interval;
}

static GbmNumber
divide_integer(GbmProof *proof, const GbmFormula *formula, const GbmQuantity *x, int64 divisor)
{
	if (divisor == 0)
		return integer_of_type(proof, formula->type, gbm_give_up(proof));

	int64 magnitude = divisor < 0 ? -divisor : divisor;

	return integer_of_type(
		proof, formula->type,
		formula->kind == GBM_FORMULA_REMAINDER
			? gbm_remainder(proof, x, magnitude)
			: gbm_times(proof, gbm_quantity_divide(x, magnitude), divisor / magnitude));
}

static GbmNumber
operate(GbmProof *proof, const GbmFormula *formula, GbmNumber a, GbmNumber b)
{
	static const GbmTermOp float_ops[] = {[GBM_FORMULA_ADD] = GBM_TERM_FLOAT_ADD,
	                                      [GBM_FORMULA_SUBTRACT] = GBM_TERM_FLOAT_SUBTRACT,
	                                      [GBM_FORMULA_MULTIPLY] = GBM_TERM_FLOAT_MULTIPLY,
	                                      [GBM_FORMULA_DIVIDE] = GBM_TERM_FLOAT_DIVIDE};
	Oid type = formula->type;

	if (gbm_quantity_is_null(a.value) || gbm_quantity_is_null(b.value))
		return gbm_number_of_value(proof, type, 0, true);
	if (gbm_number_class(type) == GBM_NUMBER_FLOAT)
		return gbm_float_operate(proof, float_ops[formula->kind], a, b, type);
	if (a.type == FLOAT8OID || b.type == FLOAT8OID) /* and the other is money */
		return cast(proof,
		            gbm_float_operate(proof, float_ops[formula->kind], cast(proof, a, FLOAT8OID),
		                              cast(proof, b, FLOAT8OID), FLOAT8OID),
		            type);
	switch (formula->kind)
	{
		case GBM_FORMULA_ADD:
		case GBM_FORMULA_SUBTRACT:
			return add(proof, a, b, type, formula->kind == GBM_FORMULA_SUBTRACT);
		case GBM_FORMULA_MULTIPLY:
			return type == NUMERICOID
			           ? gbm_decimal_multiply(proof, a, b)
			           : integer_of_type(proof, type, gbm_multiply(proof, a.value, b.value));
		case GBM_FORMULA_ROUND:
		case GBM_FORMULA_TRUNCATE:
			return gbm_decimal_round(proof, a, b.value->low, formula->kind == GBM_FORMULA_TRUNCATE);
		case GBM_FORMULA_FIT:
			return gbm_decimal_fit(proof, a, (int32) b.value->low);
		default:
			return type == NUMERICOID ? gbm_decimal_divide(proof, a, b, formula->may_round)
			                          : divide_integer(proof, formula, a.value, b.value->low);
	}
}

/* Changes two numbers so that their values compare as they do. */
static void
make_comparable(GbmProof *proof, GbmNumber *a, GbmNumber *b)
{
	gbm_decimal_align(proof, a, b);
	if (gbm_number_class(a->type) == GBM_NUMBER_FLOAT)
	{
		a->value = gbm_float_comparable(proof, a);
		b->value = gbm_float_comparable(proof, b);
	}
	else if (a->type == DATEOID && b->type == TIMESTAMPOID)
		*a = cast(proof, *a, TIMESTAMPOID);
	else if (a->type == TIMESTAMPOID && b->type == DATEOID)
		*b = cast(proof, *b, TIMESTAMPOID);
}

static GbmNumber
null_if(GbmProof *proof, GbmNumber a, GbmNumber b)
{
	GbmNumber left = a;

	make_comparable(proof, &left, &b);

	const GbmQuantity *kept = gbm_quantity_null_if(left.value, b.value);

	a.value = left.value == a.value ? kept : gbm_quantity_masked(a.value, kept);
	return a;
}

/* The first where the condition holds, or without a condition, where it is not NULL. */
static GbmNumber
either(GbmProof *proof, const GbmFilter *condition, GbmNumber a, GbmNumber b)
{
	gbm_decimal_align(proof, &a, &b);

	GbmNumber result = a;

	result.value = condition != NULL ? gbm_quantity_choose(condition, a.value, b.value)
	                                 : gbm_quantity_coalesce(a.value, b.value);
	for (int i = 0; i < GBM_NDETAILS; i++)
	{
		if (a.details[i] == NULL || gbm_quantity_is_null(b.value))
			continue;
		if (gbm_quantity_is_null(a.value))
			result.details[i] = b.details[i];
		else if (condition != NULL)
			result.details[i] = gbm_quantity_choose(condition, a.details[i], b.details[i]);
		else
			result.details[i] =
				gbm_quantity_coalesce(gbm_quantity_masked(a.details[i], a.value), b.details[i]);
	}
	result.unit_exponent = Min(a.unit_exponent, b.unit_exponent);
	result.least_exponent = Min(a.least_exponent, b.least_exponent);
	result.has_negative_zero |= b.has_negative_zero;
	return result;
}

/* SQL computes an arm only for the rows that reach it, so only those can be its strays. */
static GbmNumber
translate_arm(GbmTranslation *translation, const GbmFormula *arm, const GbmFilter *condition,
              bool holds)
{
	int nbefore = list_length(translation->proof.strays);
	GbmNumber number = gbm_translate(translation, arm);
	ListCell *cell;

	for_each_from (cell, translation->proof.strays, nbefore)
		lfirst(cell) = gbm_filter_join(
			GBM_FILTER_AND,
			list_make2(lfirst(cell), holds ? (void *) condition : gbm_filter_not(condition)));
	return number;
}

static GbmNumber
translate_choice(GbmTranslation *translation, const GbmFormula *choice)
{
	GbmNumber chosen = translate_arm(translation, choice->args[0], choice->condition, true);
	GbmNumber otherwise = translate_arm(translation, choice->args[1], choice->condition, false);

	translation->conditions = lappend(translation->conditions, (void *) choice->condition);
	return either(&translation->proof, choice->condition, chosen, otherwise);
}

static GbmNumber
translate_joined(GbmTranslation *translation, const GbmFormula *operand)
{
	const GbmReader *reader = translation->reader;

	if (reader != NULL && gbm_joined_is_served(operand->joined, reader, translation->segment))
		return gbm_joined_number(&translation->proof, operand->joined, operand->type);
	gbm_give_up(&translation->proof);
	return gbm_number_of_value(&translation->proof, operand->type, 0, true);
}

static GbmNumber
translate_operand(GbmTranslation *translation, const GbmFormula *operand)
{
	GbmProof *proof = &translation->proof;
	int column = operand->ref.column;

	if (operand->kind == GBM_FORMULA_CONSTANT)
		return gbm_number_of_value(proof, operand->type, castNode(Const, operand->expr)->constvalue,
		                           castNode(Const, operand->expr)->constisnull);
	if (operand->kind == GBM_FORMULA_JOINED)
		return translate_joined(translation, operand);
	if (translation->values != NULL)
		return gbm_number_of_value(proof, operand->type, translation->values[column],
		                           translation->isnull[column]);
	return gbm_number_of_column(proof, translation->reader, operand->ref, translation->segment);
}

GbmNumber
gbm_translate(GbmTranslation *translation, const GbmFormula *formula)
{
	GbmProof *proof = &translation->proof;

	if (formula->args[0] == NULL)
		return translate_operand(translation, formula);
	if (formula->kind == GBM_FORMULA_CHOICE)
		return translate_choice(translation, formula);

	GbmNumber a = gbm_translate(translation, formula->args[0]);
	GbmNumber b = formula->args[1] != NULL
	                  ? gbm_translate(translation, formula->args[1])
	                  : (GbmNumber){.type = INT4OID, .value = gbm_quantity_constant(0)};

	switch (formula->kind)
	{
		case GBM_FORMULA_CAST:
			return cast(proof, a, formula->type);
		case GBM_FORMULA_NEGATE:
			return negate(proof, a);
		case GBM_FORMULA_ABS:
			return absolute(proof, a);
		case GBM_FORMULA_EPOCH:
			return epoch_of(proof, a);
		case GBM_FORMULA_COALESCE:
			return either(proof, NULL, a, b);
		case GBM_FORMULA_NULL_IF:
			return null_if(proof, a, b);
		default:
			return operate(proof, formula, a, b);
	}
}

static GbmFilter *
filter_not_null(const GbmQuantity *x)
{
	return gbm_filter_within(x, x->low, x->high);
}

static GbmFilter *
translate_comparison(GbmTranslation *translation, const GbmFormula *comparison, bool wanted)
{
	static const int opposites[] = {[GBM_NOT_EQUAL_STRATEGY] = BTEqualStrategyNumber,
	                                [BTLessStrategyNumber] = BTGreaterEqualStrategyNumber,
	                                [BTLessEqualStrategyNumber] = BTGreaterStrategyNumber,
	                                [BTEqualStrategyNumber] = GBM_NOT_EQUAL_STRATEGY,
	                                [BTGreaterEqualStrategyNumber] = BTLessStrategyNumber,
	                                [BTGreaterStrategyNumber] = BTLessEqualStrategyNumber};
	int strategy = wanted ? comparison->strategy : opposites[comparison->strategy];
	GbmNumber a = gbm_translate(translation, comparison->args[0]);
	GbmNumber b = gbm_translate(translation, comparison->args[1]);

	make_comparable(&translation->proof, &a, &b);
	if (!gbm_quantity_is_constant(b.value))
	{
		a.value = gbm_quantity_compare(a.value, b.value);
		b.value = gbm_quantity_constant(1);
	}

	int64 pivot = b.value->low;

	if (strategy == GBM_NOT_EQUAL_STRATEGY)
		return filter_not_null(gbm_quantity_null_if(a.value, b.value));
	if (strategy == BTGreaterStrategyNumber)
		return pivot < GBM_MAX_QUANTITY ? gbm_filter_within(a.value, pivot + 1, GBM_MAX_QUANTITY)
		                                : gbm_filter_constant(GBM_NO);
	return gbm_filter_within(a.value, strategy < BTEqualStrategyNumber ? PG_INT64_MIN : pivot,
	                         strategy > BTEqualStrategyNumber   ? GBM_MAX_QUANTITY
	                         : strategy == BTLessStrategyNumber ? pivot - 1
	                                                            : pivot);
}

const GbmFilter *
gbm_translate_leaf(GbmTranslation *translation, const GbmFilter *leaf)
{
	const GbmFormula *formula = leaf->formula;
	GbmFilter *rows;

	if (formula->kind == GBM_FORMULA_COMPARE)
		rows = translate_comparison(translation, formula, leaf->wanted);
	else
	{
		rows = filter_not_null(gbm_translate(translation, formula->args[0]).value);
		rows = leaf->wanted ? gbm_filter_not(rows) : rows;
	}
	if (gbm_filter_is(rows, GBM_MAYBE) || list_length(translation->proof.strays) > MAX_LEAF_STRAYS)
	{
		translation->proof.strays = NIL;
		gbm_give_up(&translation->proof);
	}
	return rows;
}
