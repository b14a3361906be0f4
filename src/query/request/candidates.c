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

static bool
is_set_of_keys(const GbmFilter *filter, int index)
{
	const GbmValueSet *set = filter->set;

	return filter->kind == GBM_FILTER_SET && filter->ref.index == index && !filter->negated &&
	       set->kind == GBM_SET_KEYS && !set->inverted && !set->type->is_array &&
	       set->keys.count > 0 && set->undecided_keys.count == 0;
}

/* The loop does not branch on the outcome, which no processor could predict. */
static void
keep_within_bounds(GbmPendingScan *scan, const GbmFilter *leaf)
{
	const GbmPendingColumns columns = scan->view->columns;
	const GbmKeyType type = *leaf->set->type;
	const GbmRanges *keys = &leaf->set->keys;
	uint64 first = keys->items[0].first;
	uint64 span = keys->items[keys->count - 1].last - first;
	int column = leaf->ref.column;
	uint32 nkept = 0;

	for (uint32 i = 0, count = scan->nkept; i < count; i++)
	{
		uint32 row = scan->kept[i];
		uint64 key = gbm_key_from_datum(&type, gbm_pending_columns_value(&columns, row, column));

		scan->kept[nkept] = row;
		nkept += (key - first <= span) & !gbm_pending_columns_is_null(&columns, row, column);
	}
	scan->nkept = nkept;
}

void
gbm_pending_scan_begin(GbmPendingScan *scan, const GbmReader *reader, int index,
                       const GbmFilter *filter)
{
	const GbmView *view = reader->views[index];
	uint32 nrows = view->columns.nrows;
	ListCell *cell;

	*scan = (GbmPendingScan){.view = view,
	                         .nrows = nrows,
	                         .kept = palloc_extended(nrows * sizeof(uint32), MCXT_ALLOC_HUGE),
	                         .nkept = nrows,
	                         .is_thorough = true,
	                         .next_place = nrows,
	                         .row.index = index};
	for (uint32 row = 0; row < nrows; row++)
		scan->kept[row] = row;
	foreach (cell, filter->kind == GBM_FILTER_AND ? filter->children : list_make1((void *) filter))
	{
		const GbmFilter *part = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (is_set_of_keys(part, index))
		{
			keep_within_bounds(scan, part);
			scan->is_thorough &= part->set->keys.count == 1;
		}
		else
			scan->is_thorough &= part->kind == GBM_FILTER_LOOKUP || gbm_filter_is(part, GBM_YES);
	}
}

bool
gbm_pending_scan_next(GbmPendingScan *scan)
{
	bool is_kept = scan->next_kept < scan->nkept;
	uint64 cursor = scan->place = is_kept ? scan->kept[scan->next_kept++] : scan->next_place;

	if (!gbm_view_next_pending(scan->view, &cursor, &scan->tid, scan->row.values, scan->row.isnull))
		return false;
	if (!is_kept)
	{
		scan->next_place = cursor;
		scan->nrows++;
	}
	return true;
}

/* Appends the TIDs of one index's candidates, and returns how many rows are pending there. */
static uint64
collect(GbmReader *reader, int index, const GbmFilter *filter, StringInfo tids, bool *need_recheck)
{
	GbmPendingScan scan;

	if (reader->views[index]->pending_bytes == 0)
		return 0;
	gbm_pending_scan_begin(&scan, reader, index, filter);

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap pending row", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (gbm_pending_scan_next(&scan))
	{
		GbmAnswer answer = gbm_pending_row_judge(filter, &scan.row);

		if (answer != GBM_NO)
		{
			appendBinaryStringInfoNT(tids, (const char *) &scan.tid, sizeof(GbmTid));

			/* Another index's row may be one that a partial driver leaves out. */
			*need_recheck |= answer == GBM_MAYBE || index != 0;
		}
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	pfree(scan.kept);
	return scan.nrows;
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
