/*
 * cut.c
 *	  Writes the rows between two cuts as ranges of each key's values.
 */
#include "postgres.h"

#include "query/bind/cut.h"

/* One end of a range of a key's values, which may be NULL. */
typedef struct End
{
	GbmBoundKind kind;
	NullableDatum value;
} End;

bool
gbm_cut_follows(GbmRowOrder *order, const GbmCut *cut, const NullableDatum *row)
{
	for (int i = 0; i < cut->nvalues; i++)
	{
		int comparison = gbm_order_compare(&order->keys[i], row[i], cut->values[i]);

		if (comparison != 0)
			return comparison < 0;
	}
	return cut->is_after;
}

static bool
is_null(End end)
{
	return end.kind != GBM_UNBOUNDED && end.value.isnull;
}

static GbmBound
bound_at(End end)
{
	return (GbmBound){is_null(end) ? GBM_UNBOUNDED : end.kind, end.value.value};
}

static GbmFilter *
values_between(const GbmOrderKey *key, End first, End last)
{
	GbmValueRanges ranges = {.count = 1,
	                         .items = palloc(sizeof(GbmValueRange)),
	                         .bound_type = key->type->type,
	                         .collation = key->type->collation};

	ranges.items->low = bound_at(key->sort.ssup_reverse ? last : first);
	ranges.items->high = bound_at(key->sort.ssup_reverse ? first : last);
	fmgr_info_copy(&ranges.compare, unconstify(FmgrInfo *, &key->type->compare),
	               CurrentMemoryContext);
	return gbm_filter_set((GbmColumnRef){0, key->column},
	                      gbm_value_set_of_ranges(key->type, &ranges));
}

/* NULL is one more value.  The outer end of the range is the one on its side. */
static GbmFilter *
key_between(const GbmOrderKey *key, End first, End last)
{
	End outer = key->sort.ssup_nulls_first ? first : last;
	End inner = key->sort.ssup_nulls_first ? last : first;
	List *parts = NIL;

	if (!is_null(inner))
		parts = lappend(parts, values_between(key, first, last));
	if ((outer.kind == GBM_UNBOUNDED || (is_null(outer) && outer.kind == GBM_INCLUSIVE)) &&
	    !(is_null(inner) && inner.kind == GBM_EXCLUSIVE))
		parts = lappend(parts, gbm_filter_nulls((GbmColumnRef){0, key->column}));
	return gbm_filter_join(GBM_FILTER_OR, parts);
}

/* Does the cut fall among the rows that have one value for this key? */
static bool
divides_value(const GbmCut *cut, int key)
{
	return cut->nvalues > key + 1;
}

/* Where the cut ends the values of a key that lie wholly after it, or wholly before it. */
static End
end_at(const GbmCut *cut, int key, bool starts_range)
{
	if (cut->nvalues <= key)
		return (End){.kind = GBM_UNBOUNDED};
	return (End){!divides_value(cut, key) && cut->is_after != starts_range ? GBM_INCLUSIVE
	                                                                       : GBM_EXCLUSIVE,
	             cut->values[key]};
}

static GbmFilter *between(GbmRowOrder *order, int key, const GbmCut *from, const GbmCut *to);

static GbmFilter *
within_value(GbmRowOrder *order, int key, NullableDatum value, const GbmCut *from, const GbmCut *to)
{
	End end = {GBM_INCLUSIVE, value};

	return gbm_filter_join(GBM_FILTER_AND, list_make2(key_between(&order->keys[key], end, end),
	                                                  between(order, key + 1, from, to)));
}

/* Among rows that tie in the earlier keys.  A cut with no value for this key is beyond them all. */
static GbmFilter *
between(GbmRowOrder *order, int key, const GbmCut *from, const GbmCut *to)
{
	static const GbmCut beyond = {0};

	if (from->nvalues <= key && to->nvalues <= key)
		return gbm_filter_constant(GBM_YES);
	if (from->nvalues > key && to->nvalues > key &&
	    gbm_order_compare(&order->keys[key], from->values[key], to->values[key]) == 0)
		return within_value(order, key, from->values[key], from, to);

	List *parts =
		list_make1(key_between(&order->keys[key], end_at(from, key, true), end_at(to, key, false)));

	if (divides_value(from, key))
		parts = lappend(parts, within_value(order, key, from->values[key], from, &beyond));
	if (divides_value(to, key))
		parts = lappend(parts, within_value(order, key, to->values[key], &beyond, to));
	return gbm_filter_join(GBM_FILTER_OR, parts);
}

GbmFilter *
gbm_filter_between(GbmRowOrder *order, const GbmCut *from, const GbmCut *to)
{
	return between(order, 0, from, to);
}
