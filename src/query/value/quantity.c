/*
 * quantity.c
 *	  The constructors of quantities that cannot overflow.  proof.c has the others.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "query/value/quantity.h"

/* A computed column ends by subtracting a bound from its quantity. */
#define FINAL_TERMS 2

/* Ten for a key of two columns, two for a missing one, and one for each lookup of a chain */
#define LOOKUP_TERMS 15

static GbmQuantity *
make(GbmTerm term, const GbmQuantity *a, const GbmQuantity *b, int64 low, int64 high)
{
	GbmQuantity *made = palloc(sizeof(GbmQuantity));
	uint32 hash = (uint32) (term.constant ^ term.constant >> 32) * 31 + term.operand * 32 + term.op;

	*made = (GbmQuantity){
		.term = term, .args = {a, b}, .low = low, .high = high, .nterms = 1, .depth = 1};
	for (uint32 i = 0; i < 2 && made->args[i] != NULL; i++)
	{
		made->may_be_null |= made->args[i]->may_be_null;
		made->nterms = Min(made->nterms + made->args[i]->nterms, GBM_MAX_TERMS);
		made->depth = Max(made->depth, made->args[i]->depth + i);
		hash = hash_combine(hash, made->args[i]->hash);
	}
	made->hash = murmurhash32(hash);
	return made;
}

static GbmQuantity *
copy_of(const GbmQuantity *quantity)
{
	return memcpy(palloc(sizeof(GbmQuantity)), quantity, sizeof(GbmQuantity));
}

const GbmQuantity *
gbm_quantity_null(void)
{
	static const GbmQuantity null = {
		.term = {.op = GBM_TERM_NULL}, .may_be_null = true, .nterms = 1, .depth = 1};

	return &null;
}

const GbmQuantity *
gbm_quantity_constant(int64 value)
{
	return make((GbmTerm){.op = GBM_TERM_CONSTANT, .constant = (uint64) value}, NULL, NULL, value,
	            value);
}

static const GbmQuantity *
folded(const GbmQuantity *quantity)
{
	return quantity->low == quantity->high && !quantity->may_be_null
	           ? gbm_quantity_constant(quantity->low)
	           : quantity;
}

const GbmQuantity *
gbm_quantity_term(GbmTerm term, const GbmQuantity *a, const GbmQuantity *b, int64 low, int64 high)
{
	if (gbm_quantity_is_null(a) || (b != NULL && gbm_quantity_is_null(b)))
		return gbm_quantity_null();
	return folded(make(term, a, b, low, high));
}

const GbmQuantity *
gbm_quantity_column(GbmTerm term, int64 low, int64 high, bool has_nulls)
{
	GbmQuantity *column = make(term, NULL, NULL, low, high);

	column->may_be_null = has_nulls;
	return folded(column);
}

const GbmQuantity *
gbm_quantity_bucket(const GbmQuantity *x, const uint64 *edges, int nedges)
{
	int low = 0;
	int high = 0;

	for (int i = 0; i < nedges; i++)
	{
		low += edges[i] <= (uint64) x->low;
		high += edges[i] <= (uint64) x->high;
	}
	if (low == high)
		return gbm_quantity_masked(gbm_quantity_constant(low), x);

	GbmQuantity *bucket =
		make((GbmTerm){.op = GBM_TERM_BUCKET, .constant = (uint64) nedges}, x, NULL, low, high);

	bucket->edges = memcpy(palloc(nedges * sizeof(uint64)), edges, nedges * sizeof(uint64));
	return bucket;
}

const GbmQuantity *
gbm_quantity_table(const GbmQuantity *code, const int64 *table)
{
	if (gbm_quantity_is_null(code))
		return code;

	int64 low = table[code->low];
	int64 high = low;

	for (int64 i = code->low; i <= code->high; i++)
	{
		low = Min(low, table[i]);
		high = Max(high, table[i]);
	}
	if (low == high)
		return gbm_quantity_masked(gbm_quantity_constant(low), code);

	/* The engine's map holds each value less the term's constant. */
	GbmQuantity *found =
		make((GbmTerm){.op = GBM_TERM_LOOK_UP, .constant = (uint64) low}, code, NULL, low, high);

	found->table = table;
	found->nterms += 2;
	found->depth = Max(found->depth, 2);
	return found;
}

const GbmQuantity *
gbm_quantity_look_up(struct GbmLookup *lookup, int column, int64 high)
{
	GbmQuantity *found =
		make((GbmTerm){.op = GBM_TERM_LOOK_UP, .operand = (uint32) column}, NULL, NULL, 0, high);

	found->lookup = lookup;
	found->may_be_null = true;
	found->nterms = LOOKUP_TERMS;
	found->depth = 2;
	return found;
}

const GbmQuantity *
gbm_quantity_offset(const GbmQuantity *x, uint64 addend, int64 low, int64 high)
{
	GbmTerm term = x->term;

	if (gbm_quantity_is_constant(x))
		return gbm_quantity_constant((int64) (term.constant + addend));
	if (term.op == GBM_TERM_CODE || term.op == GBM_TERM_KEY)
	{
		term.constant += addend;
		return gbm_quantity_column(term, low, high, x->may_be_null);
	}
	if (term.op == GBM_TERM_ADD && gbm_quantity_is_constant(x->args[1]))
	{
		addend += x->args[1]->term.constant;
		x = x->args[0];
	}
	if (addend != 0)
		return gbm_quantity_term((GbmTerm){.op = GBM_TERM_ADD}, x,
		                         gbm_quantity_constant((int64) addend), low, high);
	return gbm_quantity_bounded(x, low, high);
}

const GbmQuantity *
gbm_quantity_bounded(const GbmQuantity *x, int64 low, int64 high)
{
	if (gbm_quantity_is_null(x) || (low <= x->low && high >= x->high))
		return x;

	/* Then only strays have a value. */
	if (low > x->high || high < x->low)
		return gbm_quantity_null();

	GbmQuantity *narrower = copy_of(x);

	narrower->low = Max(low, x->low);
	narrower->high = Min(high, x->high);
	return folded(narrower);
}

const GbmQuantity *
gbm_quantity_masked(const GbmQuantity *value, const GbmQuantity *model)
{
	if (!model->may_be_null)
		return value;

	const GbmQuantity *zero = gbm_quantity_term((GbmTerm){.op = GBM_TERM_MULTIPLY}, model,
	                                            gbm_quantity_constant(0), 0, 0);

	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_ADD}, zero, value, value->low, value->high);
}

const GbmQuantity *
gbm_quantity_compare(const GbmQuantity *a, const GbmQuantity *b)
{
	return gbm_quantity_term((GbmTerm){.op = GBM_TERM_COMPARE}, a, b,
	                         (int64) gbm_term_compare((uint64) a->low, (uint64) b->high),
	                         (int64) gbm_term_compare((uint64) a->high, (uint64) b->low));
}

const GbmQuantity *
gbm_quantity_divide(const GbmQuantity *x, int64 divisor)
{
	GbmTerm term = {.op = GBM_TERM_DIVIDE, .constant = (uint64) divisor};

	if (divisor == 1)
		return x;
	if (x->low >= 0 && (divisor & (divisor - 1)) == 0)
		term = (GbmTerm){GBM_TERM_BITS, 63, pg_leftmost_one_pos64((uint64) divisor)};
	return gbm_quantity_term(term, x, NULL, x->low / divisor, x->high / divisor);
}

/* A term that gives one of its two arguments. */
static GbmQuantity *
make_either(GbmTermOp op, const GbmQuantity *a, const GbmQuantity *b)
{
	const GbmQuantity *first = gbm_quantity_is_null(a) ? b : a;
	const GbmQuantity *second = gbm_quantity_is_null(b) ? a : b;

	return make((GbmTerm){.op = op}, a, b, Min(first->low, second->low),
	            Max(first->high, second->high));
}

const GbmQuantity *
gbm_quantity_coalesce(const GbmQuantity *a, const GbmQuantity *b)
{
	if (!a->may_be_null || gbm_quantity_is_null(b))
		return a;
	if (gbm_quantity_is_null(a))
		return b;

	GbmQuantity *either = make_either(GBM_TERM_COALESCE, a, b);

	either->may_be_null = b->may_be_null;
	return folded(either);
}

const GbmQuantity *
gbm_quantity_null_if(const GbmQuantity *a, const GbmQuantity *b)
{
	if (gbm_quantity_is_null(a) || gbm_quantity_is_null(b) || a->low > b->high || a->high < b->low)
		return a;
	if (a->low == a->high && gbm_quantity_is_constant(b))
		return gbm_quantity_null();

	GbmQuantity *kept = make((GbmTerm){.op = GBM_TERM_NULL_IF}, a, b, a->low, a->high);

	kept->may_be_null = true;
	return kept;
}

const GbmQuantity *
gbm_quantity_choose(const GbmFilter *condition, const GbmQuantity *chosen,
                    const GbmQuantity *otherwise)
{
	if (gbm_quantity_is_null(chosen) && gbm_quantity_is_null(otherwise))
		return chosen;

	GbmQuantity *either = make_either(GBM_TERM_CHOOSE, otherwise, chosen);

	either->condition = condition;
	return folded(either);
}

bool
gbm_quantity_fits(const GbmQuantity *quantity)
{
	return quantity->nterms + FINAL_TERMS <= GBM_MAX_TERMS &&
	       quantity->depth <= GBM_MAX_VALUE_DEPTH;
}

bool
gbm_quantities_equal(const GbmQuantity *a, const GbmQuantity *b)
{
	if (a == b || a == NULL || b == NULL)
		return a == b;
	return a->hash == b->hash && memcmp(&a->term, &b->term, sizeof(GbmTerm)) == 0 &&
	       a->condition == b->condition && a->table == b->table && a->edges == b->edges &&
	       a->lookup == b->lookup && gbm_quantities_equal(a->args[0], b->args[0]) &&
	       gbm_quantities_equal(a->args[1], b->args[1]);
}
