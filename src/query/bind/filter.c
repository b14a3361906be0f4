/*
 * filter.c
 *	  Constructors of filters, which keep them flat and free of needless constants.
 */
#include "postgres.h"

#include "query/bind/filter.h"

static GbmFilter *
make_filter(GbmFilterKind kind, GbmColumnRef ref)
{
	GbmFilter *filter = palloc0(sizeof(GbmFilter));

	filter->kind = kind;
	filter->ref = ref;
	return filter;
}

GbmFilter *
gbm_filter_constant(GbmAnswer answer)
{
	GbmFilter *filter = make_filter(GBM_FILTER_CONSTANT, (GbmColumnRef){0, 0});

	filter->answer = answer;
	return filter;
}

GbmFilter *
gbm_filter_set(GbmColumnRef ref, GbmValueSet *set)
{
	GbmFilter *filter = make_filter(GBM_FILTER_SET, ref);

	filter->set = set;
	return filter;
}

GbmFilter *
gbm_filter_nulls(GbmColumnRef ref)
{
	return make_filter(GBM_FILTER_NULLS, ref);
}

GbmFilter *
gbm_filter_lookup(int column, struct GbmLookup *lookup)
{
	GbmFilter *filter = make_filter(GBM_FILTER_LOOKUP, (GbmColumnRef){0, column});

	filter->lookup = lookup;
	return filter;
}

GbmFilter *
gbm_filter_formula(int index, const struct GbmFormula *bound, bool wanted)
{
	GbmFilter *filter = make_filter(GBM_FILTER_FORMULA, (GbmColumnRef){index, 0});

	filter->formula = bound;
	filter->wanted = wanted;
	return filter;
}

GbmFilter *
gbm_filter_quantity(const struct GbmQuantity *quantity, GbmRanges codes)
{
	GbmFilter *filter = make_filter(GBM_FILTER_QUANTITY, (GbmColumnRef){0, 0});

	filter->quantity = quantity;
	filter->codes = codes;
	return filter;
}

GbmFilter *
gbm_filter_not(const GbmFilter *filter)
{
	GbmFilter *result = palloc(sizeof(GbmFilter));
	ListCell *cell;

	*result = *filter;
	if (filter->kind == GBM_FILTER_CONSTANT)
		result->answer = gbm_answer_not(filter->answer);
	else if (filter->children == NIL)
		result->negated = !filter->negated;
	else
	{
		result->kind = filter->kind == GBM_FILTER_AND ? GBM_FILTER_OR : GBM_FILTER_AND;
		result->children = NIL;
		foreach (cell, filter->children)
			result->children = lappend(result->children, gbm_filter_not(lfirst(cell)));
	}
	return result;
}

GbmFilter *
gbm_filter_join(GbmFilterKind kind, List *children)
{
	GbmAnswer neutral = gbm_answer_not(gbm_filter_decisive(kind));
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, children)
	{
		GbmFilter *child = lfirst(cell);

		if (gbm_filter_is(child, gbm_filter_decisive(kind)))
			return child;
		if (child->kind == kind)
			kept = list_concat(kept, child->children);
		else if (!gbm_filter_is(child, neutral))
			kept = lappend(kept, child);
	}
	if (list_length(kept) <= 1)
		return kept == NIL ? gbm_filter_constant(neutral) : linitial(kept);

	GbmFilter *filter = make_filter(kind, ((GbmFilter *) linitial(kept))->ref);

	filter->children = kept;
	foreach (cell, kept)
	{
		if (((GbmFilter *) lfirst(cell))->ref.index != filter->ref.index)
			filter->ref.index = GBM_SEVERAL_INDEXES;
	}
	return filter;
}

void
gbm_filter_key_bounds(const GbmFilter *filter, GbmColumnRef ref, uint64 *first, uint64 *last)
{
	ListCell *cell;

	if (filter->kind == GBM_FILTER_AND)
	{
		foreach (cell, filter->children)
			gbm_filter_key_bounds(lfirst(cell), ref, first, last);
	}
	if (filter->kind != GBM_FILTER_SET || filter->negated || filter->ref.index != ref.index ||
	    filter->ref.column != ref.column)
		return;

	const GbmValueSet *set = filter->set;

	if (set->kind == GBM_SET_KEYS && !set->inverted && set->keys.count > 0)
	{
		*first = Max(*first, set->keys.items[0].first);
		*last = Min(*last, set->keys.items[set->keys.count - 1].last);
	}
}
