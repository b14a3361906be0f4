/*
 * axis.c
 *	  Takes a grouped expression apart, and puts its value together again for a cell.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "aggregate/accumulator.h"
#include "aggregate/axis.h"
#include "query/bind/constants.h"
#include "query/bind/lookup.h"

typedef struct Splitter
{
	const GbmScope *driver;
	GbmAxisSource *source;
	bool has_failed;
} Splitter;

typedef struct Replacement
{
	const Node *old;
	Node *new;
} Replacement;

GbmScope
gbm_driver_scope(const GbmScope *scope)
{
	return (GbmScope){.varno = scope->varno,
	                  .nindexes = 1,
	                  .indexes = {scope->indexes[0]},
	                  .njoined = scope->njoined,
	                  .joined = scope->joined};
}

/* What the part's buckets give values of.  A bin is computed anew from a value of its column. */
static Node *
value_expr(const GbmAxisPart *part)
{
	return part->bin != NULL ? part->bin->column : part->expr;
}

static Node *
replace(Node *node, void *argument)
{
	const Replacement *replacement = argument;

	return node == replacement->old ? replacement->new
	                                : expression_tree_mutator(node, replace, argument);
}

static Node *
refer_to_part(Splitter *splitter, GbmAxisPart *part)
{
	GbmAxisSource *source = splitter->source;
	Node *value = value_expr(part);
	int place = 0;

	while (place < source->nparts && !equal(source->parts[place]->expr, part->expr))
		place++;
	if (place == GBM_MAX_PARTS)
		splitter->has_failed = true;
	else if (place == source->nparts)
		source->parts[source->nparts++] = part;

	Var *column = makeVar(INDEX_VAR, (AttrNumber) (place + 1), exprType(value), exprTypmod(value),
	                      exprCollation(value), 0);

	return replace(part->expr, &(Replacement){value, (Node *) column});
}

static Node *
split(Node *node, void *argument)
{
	Splitter *splitter = argument;

	if (node == NULL)
		return NULL;

	GbmAxisPart *part = gbm_axis_part_match(splitter->driver, node);

	if (part != NULL)
		return refer_to_part(splitter, part);
	splitter->has_failed |= IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, SubPlan);
	return expression_tree_mutator(node, split, splitter);
}

static bool
match_axis(const GbmScope *driver, Node *expr, GbmAxisSource *source)
{
	Splitter splitter = {driver, source};

	*source = (GbmAxisSource){.is_grouped = true, .whole = expr};
	expr = split(expr, &splitter);
	source->expr = IsA(expr, Var) ? NULL : expr;
	return !splitter.has_failed;
}

static bool
match_elements(const GbmScope *driver, const GbmAggregation *aggregation, Node *array,
               GbmAxisSource *source)
{
	bool minds_repeats = false;

	for (int i = 0; i < aggregation->naccumulators; i++)
		minds_repeats |= aggregation->accumulators[i].kind != GBM_ACCUMULATE_FIRST &&
		                 aggregation->accumulators[i].kind != GBM_ACCUMULATE_DISTINCT;
	*source =
		(GbmAxisSource){.is_grouped = true,
	                    .nparts = 1,
	                    .parts = {gbm_axis_part_match_elements(driver, array, minds_repeats)}};
	return source->parts[0] != NULL;
}

/* Is it a column of 64-bit keys in the order of its type, or a cast that keeps those apart? */
static bool
can_have_focus(const GbmScope *driver, const GbmAxisSource *source)
{
	if (source->nparts != 1 || source->parts[0]->kind != GBM_AXIS_COLUMN)
		return false;

	const GbmKeyType *type = gbm_scope_type(driver, source->parts[0]->ref);
	const FuncExpr *cast = (const FuncExpr *) source->expr;

	if (!gbm_key_is_fixed(type) || type->type != getBaseType(exprType(source->parts[0]->expr)) ||
	    type->compare.fn_oid != lookup_type_cache(type->type, TYPECACHE_CMP_PROC)->cmp_proc)
		return false;
	return cast == NULL || (IsA(cast, FuncExpr) && IsA(linitial(cast->args), Var) &&
	                        (cast->funcid == F_FLOAT8_INT2 || cast->funcid == F_FLOAT8_INT4 ||
	                         cast->funcid == F_FLOAT8_FLOAT4));
}

/* An input has one axis.  So a guard stays if anything else groups by the very same CASE. */
static bool
can_drop_guard(const GbmAggregation *aggregation, int input)
{
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *other = &aggregation->accumulators[i];

		if (other->argument.input == input && !other->is_guarded)
			return false;
	}
	return true;
}

static bool
is_joined_column(const GbmAxisSource *source)
{
	return source->nparts == 1 && source->expr == NULL && source->parts[0]->joined != NULL;
}

Node *
gbm_axes_match(const GbmScope *driver, const GbmAggregation *aggregation, List *inputs,
               GbmAxisSource *sources)
{
	memset(sources, 0, list_length(inputs) * sizeof(GbmAxisSource));
	for (int key = 0; key < aggregation->nkeys; key++)
	{
		int input = aggregation->keys[key].input;
		Node *expr = list_nth(inputs, input);

		if (key == aggregation->element_key
		        ? !match_elements(driver, aggregation, expr, &sources[input])
		        : !match_axis(driver, expr, &sources[input]))
			return expr;
	}
	for (int key = 0; key < aggregation->nkeys; key++)
	{
		GbmAxisSource *source = &sources[aggregation->keys[key].input];
		int leader = aggregation->leaders[key];

		if (leader >= 0 && is_joined_column(source) &&
		    is_joined_column(&sources[aggregation->keys[leader].input]))
			source->leader = &sources[aggregation->keys[leader].input];
	}
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		const GbmAccumulator *accumulator = &aggregation->accumulators[i];
		int input = accumulator->argument.input;

		if (!gbm_asks(accumulator, GBM_ASKS_AXIS) || sources[input].is_grouped)
			continue;

		Node *expr = list_nth(inputs, input);

		if (can_drop_guard(aggregation, input))
			expr = gbm_unguarded_argument(accumulator, expr);
		if (!match_axis(driver, expr, &sources[input]))
			return expr;
		if (can_have_focus(driver, &sources[input]))
			sources[input].npercentiles = gbm_count_percentiles(aggregation, input);
	}
	return NULL;
}

void
gbm_axis_bind(GbmAxisSource *source, const GbmScope *driver, ExprContext *econtext)
{
	List *values = NIL;

	for (int i = 0; i < source->nparts; i++)
	{
		gbm_axis_part_bind(source->parts[i], driver, econtext);
		values = lappend(values, value_expr(source->parts[i]));
	}
	if (source->expr == NULL)
		return;
	source->state = gbm_prepare_expression(source->expr, econtext);
	source->econtext = econtext;
	source->values = MakeSingleTupleTableSlot(ExecTypeFromExprList(values), &TTSOpsVirtual);
	get_typlenbyval(exprType(source->expr), &source->typlen, &source->typbyval);
}

/* The columns of a dimension that has several are each chained to its classes, in their order. */
void
gbm_axis_follow(GbmAxisSource *source)
{
	if (source->leader == NULL)
		return;

	const GbmJoinedColumn *own = source->parts[0]->joined;
	const GbmLookup *leading = source->leader->parts[0]->joined->codes;
	NullableDatum *values = palloc((leading->ncodes + 1) * sizeof(NullableDatum));

	Assert(leading->kind == GBM_LOOKUP_CHAINED && leading->nentries == own->codes->nentries);
	if (leading->ncodes != leading->nentries)
		return;
	for (uint32 i = 0; i < leading->nentries; i++)
		values[leading->entries[i].code] = own->values[own->codes->entries[i].code];
	values[leading->ncodes] = (NullableDatum){.isnull = true};
	source->by_leader = values;
	source->nparts = 0;
}

void
gbm_axis_forget_segments(GbmAxisSource *source)
{
	for (int i = 0; i < source->nparts; i++)
	{
		source->parts[i]->times.recent.count = 0;
		source->parts[i]->recent_folding = NULL;
		source->parts[i]->recent_dictionary = NULL;
		source->parts[i]->recent_buckets = NULL;
	}
}

bool
gbm_axis_prepare(GbmAxisSource *source, GbmReader *reader, int segment, const GbmFilter *filter,
                 uint32 max_buckets, GbmSegmentAxis *axis)
{
	*axis = (GbmSegmentAxis){source, 1, palloc(source->nparts * sizeof(GbmSegmentPart))};
	for (int i = 0; i < source->nparts; i++)
	{
		if (!gbm_axis_part_prepare(source->parts[i], reader, segment, filter, max_buckets,
		                           &axis->parts[i]))
			return false;
		axis->nbuckets *= axis->parts[i].nbuckets;
		if (axis->nbuckets > max_buckets)
			return false;
	}
	return true;
}

int
gbm_axis_append(const GbmSegmentAxis *axis, GbmRequestParts *parts)
{
	for (int i = 0; i < axis->source->nparts; i++)
		gbm_axis_part_append(&axis->parts[i], parts);
	return axis->source->nparts;
}

void
gbm_axis_read_ahead(GbmSegmentAxis *axis, GbmReader *reader)
{
	Size nbytes = axis->source->nparts * sizeof(GbmSegmentPart);

	axis->parts = memcpy(palloc(nbytes), axis->parts, nbytes);
	for (int i = 0; i < axis->source->nparts; i++)
		gbm_axis_part_read_ahead(&axis->parts[i], reader);
}

bool
gbm_axes_agree(const GbmReader *reader, const GbmSegmentAxis *a, const GbmSegmentAxis *b)
{
	for (int i = 0; i < a->source->nparts; i++)
	{
		if (!gbm_axis_parts_agree(reader, &a->parts[i], &b->parts[i]))
			return false;
	}
	return true;
}

/* The result is copied, because it may lie in what the expression's next evaluation overwrites. */
static Datum
evaluate(const GbmAxisSource *source, bool *isnull)
{
	TupleTableSlot *scan_tuple = source->econtext->ecxt_scantuple;

	source->econtext->ecxt_scantuple = ExecStoreVirtualTuple(source->values);

	Datum value = ExecEvalExpr(source->state, source->econtext, isnull);

	source->econtext->ecxt_scantuple = scan_tuple;
	return *isnull ? 0 : datumCopy(value, source->typbyval, source->typlen);
}

Datum
gbm_axis_value(const GbmSegmentAxis *axis, GbmReader *reader, uint64 bucket, bool *isnull)
{
	const GbmAxisSource *source = axis->source;

	if (source->expr == NULL)
	{
		NullableDatum value = gbm_axis_part_value(axis->parts, reader, bucket);

		*isnull = value.isnull;
		return value.value;
	}
	ExecClearTuple(source->values);
	for (int i = source->nparts - 1; i >= 0; i--)
	{
		NullableDatum value =
			gbm_axis_part_value(&axis->parts[i], reader, bucket % axis->parts[i].nbuckets);

		source->values->tts_values[i] = value.value;
		source->values->tts_isnull[i] = value.isnull;
		bucket /= axis->parts[i].nbuckets;
	}
	*isnull = true;
	return reader->expired != NULL ? 0 : evaluate(source, isnull);
}
