/*
 * candidates.c
 *	  Evaluates a filter on the rows of the pending lists.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "query/request/candidates.h"
#include "query/value/translate.h"
#include "segment/elements.h"

#define ST_SORT sort_tids
#define ST_ELEMENT_TYPE GbmTid
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

uint32
gbm_sort_tids(GbmTid *tids, uint32 count)
{
	uint32 ndistinct = 0;

	sort_tids(tids, count);
	for (uint32 i = 0; i < count; i++)
	{
		if (i == 0 || tids[i] != tids[ndistinct - 1])
			tids[ndistinct++] = tids[i];
	}
	return ndistinct;
}

static GbmAnswer
has_element_in(GbmValueSet *set, Datum array_value)
{
	GbmElements elements;
	Datum value;
	bool isnull;

	gbm_elements_begin(&elements, set->type, array_value);
	while (gbm_elements_next(&elements, &value, &isnull))
	{
		if (isnull ? set->has_null_element : gbm_value_set_contains(set, value) == GBM_YES)
			return GBM_YES;
	}
	return GBM_NO;
}

static GbmAnswer
judge_formula(const GbmFilter *leaf, const GbmPendingRow *row)
{
	GbmTranslation translation = {.values = row->values, .isnull = row->isnull};
	const GbmFilter *rows = gbm_translate_leaf(&translation, leaf);

	return translation.proof.strays == NIL && rows->kind == GBM_FILTER_CONSTANT ? rows->answer
	                                                                            : GBM_MAYBE;
}

static GbmAnswer
judge_leaf(const GbmFilter *leaf, const GbmPendingRow *row)
{
	if (leaf->ref.index != row->index || leaf->kind == GBM_FILTER_LOOKUP)
		return GBM_MAYBE;
	if (leaf->kind == GBM_FILTER_FORMULA)
		return judge_formula(leaf, row);

	Datum value = row->values[leaf->ref.column];
	bool isnull = row->isnull[leaf->ref.column];

	if (leaf->kind == GBM_FILTER_NULLS)
		return isnull ? GBM_YES : GBM_NO;
	if (isnull)
		return GBM_NO;
	return leaf->set->type->is_array ? has_element_in(leaf->set, value)
	                                 : gbm_value_set_contains(leaf->set, value);
}

GbmAnswer
gbm_pending_row_judge(const GbmFilter *filter, const GbmPendingRow *row)
{
	if (filter->kind == GBM_FILTER_CONSTANT)
		return filter->answer;
	if (filter->children == NIL)
	{
		GbmAnswer answer = judge_leaf(filter, row);

		return filter->negated ? gbm_answer_not(answer) : answer;
	}

	GbmAnswer decisive = gbm_filter_decisive(filter->kind);
	GbmAnswer answer = gbm_answer_not(decisive);
	ListCell *cell;

	foreach (cell, filter->children)
	{
		GbmAnswer child = gbm_pending_row_judge(lfirst(cell), row);

		if (child == decisive)
			return decisive;
		if (child == GBM_MAYBE)
			answer = GBM_MAYBE;
	}
	return answer;
}

/* Appends the TIDs of one index's candidates, and returns how many rows are pending there. */
static uint64
collect(GbmReader *reader, int index, const GbmFilter *filter, StringInfo tids, bool *need_recheck)
{
	GbmPendingRow row = {.index = index};
	uint64 cursor = 0;
	uint64 nrows = 0;
	GbmTid tid;

	if (reader->views[index]->pending_bytes == 0)
		return 0;

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap pending row", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (gbm_view_next_pending(reader->views[index], &cursor, &tid, row.values, row.isnull))
	{
		GbmAnswer answer = gbm_pending_row_judge(filter, &row);

		if (answer != GBM_NO)
		{
			appendBinaryStringInfoNT(tids, (const char *) &tid, sizeof(tid));

			/* Another index's row may be one that a partial driver leaves out. */
			*need_recheck |= answer == GBM_MAYBE || index != 0;
		}
		nrows++;
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return nrows;
}

void
gbm_candidates_update(GbmCandidates *candidates, GbmReader *reader, const GbmFilter *filter,
                      MemoryContext context)
{
	if (candidates->view_generation == reader->view_generation)
		return;
	if (candidates->tids != NULL)
		pfree(candidates->tids);
	*candidates = (GbmCandidates){0};

	MemoryContext caller = MemoryContextSwitchTo(context);
	StringInfoData tids;
	uint64 nrows = 0;

	initStringInfo(&tids);
	MemoryContextSwitchTo(caller);
	for (int index = 0; index < reader->scope->nindexes; index++)
		nrows += collect(reader, index, filter, &tids, &candidates->need_recheck);

	candidates->tids = (GbmTid *) tids.data;
	candidates->count = gbm_sort_tids(candidates->tids, tids.len / sizeof(GbmTid));
	candidates->view_generation = reader->view_generation;
	reader->counts->npending_rows = Max(reader->counts->npending_rows, nrows);
}
