/*
 * refine.c
 *	  Divides rungs, and has an engine count the parts by an axis with edges.
 */
#include "postgres.h"

#include "query/request/batch.h"
#include "query/request/refine.h"
#include "query/value/quantity.h"

/*
 * A rung is at most this part of its distance from the start of the span, since the rows that are
 * wanted are usually the first.  It is also at most an even part of the span, in case they are not.
 */
#define DISTANCE_PARTS 4
#define MIN_EVEN_PARTS 32
#define EVEN_PARTS_OF_CALL 1024

/* The rungs that take the place of a span. */
typedef struct Refinement
{
	GbmRungSpan span;
	GbmRung *rungs;
	uint32 nrungs;
	uint32 first_cell;
} Refinement;

static GbmRanks
ranks_in(GbmRungSpan span)
{
	return (GbmRanks){span.ladder->rungs[span.first].first, span.ladder->rungs[span.end - 1].last};
}

static Refinement
divide(GbmRungSpan span, uint32 nparts)
{
	GbmRanks ranks = ranks_in(span);
	GbmRanks values = gbm_ranks_overlap(ranks, gbm_value_ranks(span.ladder));
	StringInfoData rungs;

	initStringInfo(&rungs);
	for (GbmRung rung = {.first = ranks.first, .is_counted = true};; rung.first = rung.last + 1)
	{
		rung.last = rung.first;
		if (rung.first != gbm_null_rank(span.ladder))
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
filter_of_ranks(const GbmLadder *ladder, const GbmFilter *filter, GbmRanks ranks)
{
	GbmRanks values = gbm_ranks_overlap(ranks, gbm_value_ranks(ladder));
	GbmFilter *both = palloc(sizeof(GbmFilter));
	List *parts = NIL;

	if (values.first <= values.last)
	{
		GbmQuantity *code = palloc0(sizeof(GbmQuantity));
		GbmCodeRange range = gbm_codes_of_ranks(ladder, values);
		GbmRanges codes = {0};

		code->term = (GbmTerm){.op = GBM_TERM_CODE, .operand = ladder->key->column};
		gbm_ranges_add(&codes, range.first, range.last);
		parts = lappend(parts, gbm_filter_quantity(code, codes));
	}
	if (ranks.first <= gbm_null_rank(ladder) && gbm_null_rank(ladder) <= ranks.last)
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
	uint32 first = refinement->rungs[0].first == gbm_null_rank(ladder) ? 1 : 0;
	uint32 end =
		refinement->nrungs -
		(first == 0 && refinement->rungs[refinement->nrungs - 1].first == gbm_null_rank(ladder));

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

		if (rung->first == gbm_null_rank(ladder))
			break;

		uint64 edge = gbm_codes_of_ranks(ladder, (GbmRanks){rung->first, rung->last}).first;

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
