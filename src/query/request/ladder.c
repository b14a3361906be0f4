/*
 * ladder.c
 *	  Makes a segment's rungs, and has an engine count them by an axis with edges.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/request/candidates.h"
#include "query/request/codes.h"
#include "query/request/ladder.h"
#include "query/value/quantity.h"

/* An engine has to decode each row that it counts, so it starts with this part of the ranks. */
#define FIRST_RUNG_PARTS 32

/*
 * A rung is at most this part of its distance from the start of the span, since the rows that are
 * wanted are usually the first.  It is also at most an even part of the span, in case they are not.
 */
#define DISTANCE_PARTS 4
#define MIN_EVEN_PARTS 32
#define EVEN_PARTS_OF_CALL 1024

typedef struct Ranks
{
	uint64 first;
	uint64 last; /* below the first if there is none */
} Ranks;

/* The rungs that take the place of a span. */
typedef struct Refinement
{
	GbmRungSpan span;
	GbmRung *rungs;
	uint32 nrungs;
	uint32 first_cell;
} Refinement;

static const Ranks no_ranks = {1, 0};

static uint64
null_rank(const GbmLadder *ladder)
{
	return ladder->key->sort.ssup_nulls_first ? 0 : ladder->nvalues;
}

/* All ranks but that of NULL. */
static Ranks
value_ranks(const GbmLadder *ladder)
{
	uint64 first = ladder->key->sort.ssup_nulls_first ? 1 : 0;

	return ladder->nvalues > 0 ? (Ranks){first, first + ladder->nvalues - 1} : no_ranks;
}

static GbmCodeRange
codes_of(const GbmLadder *ladder, Ranks ranks)
{
	Ranks all = value_ranks(ladder);

	return ladder->key->sort.ssup_reverse
	           ? (GbmCodeRange){all.last - ranks.last, all.last - ranks.first}
	           : (GbmCodeRange){ranks.first - all.first, ranks.last - all.first};
}

static Ranks
ranks_of(const GbmLadder *ladder, const GbmRanges *codes)
{
	if (codes->count == 0)
		return no_ranks;

	Ranks all = value_ranks(ladder);
	uint64 first = codes->items[0].first;
	uint64 last = codes->items[codes->count - 1].last;

	return ladder->key->sort.ssup_reverse ? (Ranks){all.last - last, all.last - first}
	                                      : (Ranks){all.first + first, all.first + last};
}

static Ranks
overlap(Ranks a, Ranks b)
{
	return (Ranks){Max(a.first, b.first), Min(a.last, b.last)};
}

static Ranks
hull(Ranks a, Ranks b)
{
	if (a.first > a.last || b.first > b.last)
		return a.first > a.last ? b : a;
	return (Ranks){Min(a.first, b.first), Max(a.last, b.last)};
}

/* The ranks outside which the filter accepts no row, to judge by its comparisons of the key. */
static Ranks
accepted_ranks(const GbmLadder *ladder, const GbmFilter *filter)
{
	Ranks nulls = {null_rank(ladder), null_rank(ladder)};
	Ranks ranks = filter->kind == GBM_FILTER_OR || gbm_filter_is(filter, GBM_NO)
	                  ? no_ranks
	                  : (Ranks){0, ladder->nvalues};
	ListCell *cell;

	foreach (cell, filter->children)
		ranks = filter->kind == GBM_FILTER_OR
		            ? hull(ranks, accepted_ranks(ladder, lfirst(cell)))
		            : overlap(ranks, accepted_ranks(ladder, lfirst(cell)));
	if (filter->ref.index != 0 || filter->ref.column != ladder->key->column)
		return ranks;
	if (filter->kind == GBM_FILTER_NULLS)
		return filter->negated ? value_ranks(ladder) : nulls;
	if (filter->kind != GBM_FILTER_SET || filter->negated || filter->set->kind == GBM_SET_FUNCTION)
		return ranks;

	const GbmSetCodes *codes =
		gbm_codes_of_set(ladder->reader, filter->ref, ladder->segment, filter->set);

	return hull(ranks_of(ladder, &codes->sure), ranks_of(ladder, &codes->undecided));
}

static void
begin_ladder(GbmLadder *ladder, GbmReader *reader, GbmOrderKey *key, int segment)
{
	*ladder = (GbmLadder){.reader = reader,
	                      .key = key,
	                      .segment = segment,
	                      .rungs = palloc(3 * sizeof(GbmRung)),
	                      .context = CurrentMemoryContext};
}

static void
add_rung(GbmLadder *ladder, Ranks ranks, double rows_per_rank)
{
	if (ranks.first <= ranks.last && rows_per_rank > 0)
		ladder->rungs[ladder->nrungs++] = (GbmRung){
			ranks.first, ranks.last, rows_per_rank * ((double) (ranks.last - ranks.first) + 1),
			ladder->segment < 0};
}

static void
add_first_rungs(GbmLadder *ladder, Ranks ranks, double rows_per_value, double nnulls)
{
	Ranks nulls = overlap(ranks, (Ranks){null_rank(ladder), null_rank(ladder)});
	Ranks values = overlap(ranks, value_ranks(ladder));

	if (ladder->key->sort.ssup_nulls_first)
		add_rung(ladder, nulls, nnulls);
	if (values.first <= values.last)
	{
		uint64 middle = values.first + (values.last - values.first) / FIRST_RUNG_PARTS;

		add_rung(ladder, (Ranks){values.first, middle}, rows_per_value);
		if (middle < values.last)
			add_rung(ladder, (Ranks){middle + 1, values.last}, rows_per_value);
	}
	if (!ladder->key->sort.ssup_nulls_first)
		add_rung(ladder, nulls, nnulls);
}

void
gbm_ladder_of_segment(GbmLadder *ladder, GbmReader *reader, GbmOrderKey *key,
                      const GbmFilter *filter, int segment)
{
	const GbmSegment *stored = &reader->views[0]->segments[segment];
	const GbmSegmentColumn *column = &stored->columns[key->column];

	begin_ladder(ladder, reader, key, segment);
	ladder->nvalues = column->ncodes;
	add_first_rungs(ladder, accepted_ranks(ladder, filter),
	                (double) (stored->nrows - column->nnulls) / (double) Max(1, column->ncodes),
	                column->nnulls);
}

static int
compare_ascending(const void *a, const void *b, void *argument)
{
	SortSupport sort = argument;

	CHECK_FOR_INTERRUPTS();
	return sort->comparator(*(const Datum *) a, *(const Datum *) b, sort);
}

/* Each match has a rank of its own, so these rungs need no engine. */
void
gbm_ladder_of_pending_rows(GbmLadder *ladder, GbmReader *reader, GbmOrderKey *key,
                           const GbmFilter *filter)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap pending row", ALLOCSET_SMALL_SIZES);
	GbmPendingRow row = {.index = 0};
	StringInfoData values;
	double nnulls = 0;
	uint64 cursor = 0;
	GbmTid tid;

	begin_ladder(ladder, reader, key, -1);
	initStringInfo(&values);
	MemoryContextSwitchTo(scratch);
	while (gbm_view_next_pending(reader->views[0], &cursor, &tid, row.values, row.isnull))
	{
		bool may_match = gbm_pending_row_judge(filter, &row) != GBM_NO;

		if (may_match && row.isnull[key->column])
			nnulls++;
		else if (may_match)
			gbm_part_append(&values, &row.values[key->column], sizeof(Datum), 1);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	ladder->pending = (Datum *) values.data;
	ladder->nvalues = GBM_PART_COUNT(values, Datum);
	qsort_arg(ladder->pending, ladder->nvalues, sizeof(Datum), compare_ascending, &key->sort);
	MemoryContextSwitchTo(ladder->context);
	MemoryContextDelete(scratch);
	add_first_rungs(ladder, (Ranks){0, ladder->nvalues}, 1, nnulls);
}

NullableDatum
gbm_ladder_value(const GbmLadder *ladder, uint64 rank)
{
	if (rank == null_rank(ladder))
		return (NullableDatum){.isnull = true};

	uint64 code = codes_of(ladder, (Ranks){rank, rank}).first;
	const GbmView *view = ladder->reader->views[0];
	Datum value = 0;

	if (ladder->segment < 0)
		return (NullableDatum){.value = ladder->pending[code]};

	bool is_read = gbm_dictionary_values(
		view->index, ladder->key->type,
		&view->segments[ladder->segment].columns[ladder->key->column], code, 1, &value);

	return (NullableDatum){value, !gbm_reader_check(ladder->reader, view, is_read)};
}

void
gbm_ladder_drop(GbmLadder *ladder, uint32 nrungs)
{
	ladder->nrungs -= nrungs;
	memmove(ladder->rungs, ladder->rungs + nrungs, ladder->nrungs * sizeof(GbmRung));
}

static Ranks
ranks_in(GbmRungSpan span)
{
	return (Ranks){span.ladder->rungs[span.first].first, span.ladder->rungs[span.end - 1].last};
}

static Refinement
divide(GbmRungSpan span, uint32 nparts)
{
	Ranks ranks = ranks_in(span);
	Ranks values = overlap(ranks, value_ranks(span.ladder));
	StringInfoData rungs;

	initStringInfo(&rungs);
	for (GbmRung rung = {.first = ranks.first, .is_counted = true};; rung.first = rung.last + 1)
	{
		rung.last = rung.first;
		if (rung.first != null_rank(span.ladder))
			rung.last += Min(Min((rung.first - values.first) / DISTANCE_PARTS,
			                     (values.last - values.first) / nparts),
			                 values.last - rung.first);
		gbm_part_append(&rungs, &rung, sizeof(rung), 1);
		if (rung.last == ranks.last)
			return (Refinement){span, (GbmRung *) rungs.data, GBM_PART_COUNT(rungs, GbmRung), 0};
	}
}

/* The batch's filter, for the rows of these ranks alone.  Other indexes' parts stay together. */
static GbmFilter *
filter_of_ranks(const GbmLadder *ladder, const GbmFilter *filter, Ranks ranks)
{
	Ranks values = overlap(ranks, value_ranks(ladder));
	GbmFilter *both = palloc(sizeof(GbmFilter));
	List *parts = NIL;

	if (values.first <= values.last)
	{
		GbmQuantity *code = palloc0(sizeof(GbmQuantity));
		GbmCodeRange range = codes_of(ladder, values);
		GbmRanges codes = {0};

		code->term = (GbmTerm){.op = GBM_TERM_CODE, .operand = ladder->key->column};
		gbm_ranges_add(&codes, range.first, range.last);
		parts = lappend(parts, gbm_filter_quantity(code, codes));
	}
	if (ranks.first <= null_rank(ladder) && null_rank(ladder) <= ranks.last)
		parts = lappend(parts, gbm_filter_nulls((GbmColumnRef){0, ladder->key->column}));
	*both =
		(GbmFilter){.kind = GBM_FILTER_AND,
	                .ref.index = filter->ref.index == 0 ? 0 : GBM_SEVERAL_INDEXES,
	                .children = list_make2(gbm_filter_join(GBM_FILTER_OR, parts), (void *) filter)};
	return both;
}

/* Buckets ascend by code, with NULL last.  This gives the rung of each. */
static GbmRung *
rung_of_bucket(const Refinement *refinement, uint32 bucket)
{
	const GbmLadder *ladder = refinement->span.ladder;
	uint32 first = refinement->rungs[0].first == null_rank(ladder) ? 1 : 0;
	uint32 end =
		refinement->nrungs -
		(first == 0 && refinement->rungs[refinement->nrungs - 1].first == null_rank(ladder));

	if (bucket == end - first)
		return &refinement->rungs[first == 1 ? 0 : end];
	return &refinement->rungs[ladder->key->sort.ssup_reverse ? end - 1 - bucket : first + bucket];
}

static void
add_axis(GbmRequestParts *parts, const Refinement *refinement)
{
	const GbmLadder *ladder = refinement->span.ladder;
	GbmAxis axis = {.column = gbm_parts_column(parts, ladder->key->column, 1),
	                .first_edge = GBM_PART_COUNT(parts->edges, uint64),
	                .nbuckets = 2};

	for (uint32 bucket = 1; bucket < refinement->nrungs; bucket++)
	{
		const GbmRung *rung = rung_of_bucket(refinement, bucket);

		if (rung->first == null_rank(ladder))
			break;

		uint64 edge = codes_of(ladder, (Ranks){rung->first, rung->last}).first;

		gbm_part_append(&parts->edges, &edge, sizeof(edge), 1);
		axis.nbuckets++;
	}
	gbm_part_append(&parts->axes, &axis, sizeof(axis), 1);
}

static void
add_task(GbmBatch *batch, const Refinement *refinement)
{
	const GbmLadder *ladder = refinement->span.ladder;
	const GbmFilter *whole = batch->selection.filter;

	batch->selection.filter = filter_of_ranks(ladder, whole, ranks_in(refinement->span));

	GbmTask *task = gbm_batch_add(batch, ladder->segment, GBM_NONE);

	batch->selection.filter = whole;
	if (task == NULL)
		return;
	task->first_cell = refinement->first_cell;
	if (refinement->nrungs > 1)
	{
		task->naxes = 1;
		add_axis(batch->parts, refinement);
	}
}

/* Counts as many as one request can take, and returns their number. */
static int
count_some(Refinement *refinements, int count, GbmSelection selection)
{
	GbmReader *reader = refinements->span.ladder->reader;
	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	GbmBatch *batches[2] = {gbm_batch_begin(parts, reader, &selection)};
	int nbatches = 1;
	int done = 0;

	/* What is visible on the pages that are left to the heap is not known, so all of it counts. */
	selection.wants_heap_blocks = true;
	if (selection.visibility != NULL)
		batches[nbatches++] = gbm_batch_begin(parts, reader, &selection);
	for (; done < count && !gbm_parts_are_full(parts) && parts->header.capacity < GBM_MAX_CELLS / 2;
	     done++)
	{
		refinements[done].first_cell = parts->header.capacity;
		parts->header.capacity += refinements[done].nrungs + 1;
		for (int i = 0; i < nbatches; i++)
			add_task(batches[i], &refinements[done]);
	}
	for (int i = 0; i < nbatches; i++)
		gbm_batch_finish(batches[i]);

	GbmResult result = {.counts = palloc0(parts->header.capacity * sizeof(uint64))};

	(void) gbm_parts_evaluate(parts, &result);
	for (const Refinement *one = refinements; one < refinements + done; one++)
	{
		for (uint32 bucket = 0; bucket < one->nrungs; bucket++)
			rung_of_bucket(one, bucket)->nrows = (double) result.counts[one->first_cell + bucket];
	}
	gbm_parts_end(parts);
	return done;
}

static void
replace_span(const Refinement *refinement)
{
	GbmRungSpan span = refinement->span;
	GbmLadder *ladder = span.ladder;
	uint32 nlater = ladder->nrungs - span.end;
	uint32 count = span.first;
	GbmRung *rungs = MemoryContextAlloc(ladder->context,
	                                    (count + refinement->nrungs + nlater) * sizeof(GbmRung));

	memcpy(rungs, ladder->rungs, count * sizeof(GbmRung));
	for (uint32 i = 0; i < refinement->nrungs; i++)
	{
		if (refinement->rungs[i].nrows > 0)
			rungs[count++] = refinement->rungs[i];
	}
	memcpy(rungs + count, ladder->rungs + span.end, nlater * sizeof(GbmRung));
	pfree(ladder->rungs);
	ladder->rungs = rungs;
	ladder->nrungs = count + nlater;
}

void
gbm_ladders_refine(const GbmRungSpan *spans, int nspans, const GbmFilter *filter,
                   const GbmVisibility *visibility)
{
	GbmSelection selection = {filter, {0, InvalidBlockNumber}, visibility, false};
	Refinement *stored = palloc(nspans * sizeof(Refinement));
	int nstored = 0;

	if (visibility != NULL)
		selection.window = visibility->heap_blocks.range;
	for (int i = 0; i < nspans; i++)
	{
		Refinement refinement = divide(spans[i], Max(MIN_EVEN_PARTS, EVEN_PARTS_OF_CALL / nspans));

		if (spans[i].ladder->segment >= 0)
		{
			stored[nstored++] = refinement;
			continue;
		}
		for (GbmRung *rung = refinement.rungs; rung < refinement.rungs + refinement.nrungs; rung++)
			rung->nrows = (double) (rung->last - rung->first + 1);
		replace_span(&refinement);
	}
	for (int done = 0; done < nstored && spans->ladder->reader->expired == NULL;)
		done += count_some(stored + done, nstored - done, selection);
	for (int i = 0; i < nstored; i++)
		replace_span(&stored[i]);
}
