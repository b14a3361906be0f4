/*
 * ladder.c
 *	  Makes the first rungs of a segment or of the pending rows, and reads the values of ranks.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/request/candidates.h"
#include "query/request/codes.h"
#include "query/request/ladder.h"
#include "query/request/parts.h"

/* An engine has to decode each row that it counts, so it starts with this part of the ranks. */
#define FIRST_RUNG_PARTS 32

static const GbmRanks no_ranks = {1, 0};

GbmRanks
gbm_value_ranks(const GbmLadder *ladder)
{
	uint64 first = ladder->key->sort.ssup_nulls_first ? 1 : 0;

	return ladder->nvalues > 0 ? (GbmRanks){first, first + ladder->nvalues - 1} : no_ranks;
}

GbmCodeRange
gbm_codes_of_ranks(const GbmLadder *ladder, GbmRanks ranks)
{
	GbmRanks all = gbm_value_ranks(ladder);

	return ladder->key->sort.ssup_reverse
	           ? (GbmCodeRange){all.last - ranks.last, all.last - ranks.first}
	           : (GbmCodeRange){ranks.first - all.first, ranks.last - all.first};
}

static GbmRanks
ranks_of(const GbmLadder *ladder, const GbmRanges *codes)
{
	if (codes->count == 0)
		return no_ranks;

	GbmRanks all = gbm_value_ranks(ladder);
	uint64 first = codes->items[0].first;
	uint64 last = codes->items[codes->count - 1].last;

	return ladder->key->sort.ssup_reverse ? (GbmRanks){all.last - last, all.last - first}
	                                      : (GbmRanks){all.first + first, all.first + last};
}

static GbmRanks
hull(GbmRanks a, GbmRanks b)
{
	if (a.first > a.last || b.first > b.last)
		return a.first > a.last ? b : a;
	return (GbmRanks){Min(a.first, b.first), Max(a.last, b.last)};
}

/* The ranks outside which the filter accepts no row, to judge by its comparisons of the key. */
static GbmRanks
accepted_ranks(const GbmLadder *ladder, const GbmFilter *filter)
{
	GbmRanks nulls = {gbm_null_rank(ladder), gbm_null_rank(ladder)};
	GbmRanks ranks = filter->kind == GBM_FILTER_OR || gbm_filter_is(filter, GBM_NO)
	                     ? no_ranks
	                     : (GbmRanks){0, ladder->nvalues};
	ListCell *cell;

	foreach (cell, filter->children)
		ranks = filter->kind == GBM_FILTER_OR
		            ? hull(ranks, accepted_ranks(ladder, lfirst(cell)))
		            : gbm_ranks_overlap(ranks, accepted_ranks(ladder, lfirst(cell)));
	if (filter->ref.index != 0 || filter->ref.column != ladder->key->column)
		return ranks;
	if (filter->kind == GBM_FILTER_NULLS)
		return filter->negated ? gbm_value_ranks(ladder) : nulls;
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
add_rung(GbmLadder *ladder, GbmRanks ranks, double rows_per_rank)
{
	if (ranks.first <= ranks.last && rows_per_rank > 0)
		ladder->rungs[ladder->nrungs++] = (GbmRung){
			ranks.first, ranks.last, rows_per_rank * ((double) (ranks.last - ranks.first) + 1),
			ladder->segment < 0};
}

static void
add_first_rungs(GbmLadder *ladder, GbmRanks ranks, double rows_per_value, double nnulls)
{
	GbmRanks nulls =
		gbm_ranks_overlap(ranks, (GbmRanks){gbm_null_rank(ladder), gbm_null_rank(ladder)});
	GbmRanks values = gbm_ranks_overlap(ranks, gbm_value_ranks(ladder));

	if (ladder->key->sort.ssup_nulls_first)
		add_rung(ladder, nulls, nnulls);
	if (values.first <= values.last)
	{
		uint64 middle = values.first + (values.last - values.first) / FIRST_RUNG_PARTS;

		add_rung(ladder, (GbmRanks){values.first, middle}, rows_per_value);
		if (middle < values.last)
			add_rung(ladder, (GbmRanks){middle + 1, values.last}, rows_per_value);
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
	add_first_rungs(ladder, (GbmRanks){0, ladder->nvalues}, 1, nnulls);
}

NullableDatum
gbm_ladder_value(const GbmLadder *ladder, uint64 rank)
{
	if (rank == gbm_null_rank(ladder))
		return (NullableDatum){.isnull = true};

	uint64 code = gbm_codes_of_ranks(ladder, (GbmRanks){rank, rank}).first;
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
