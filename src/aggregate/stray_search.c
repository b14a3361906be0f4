/*
 * stray_search.c
 *	  Has the engine list the matching rows that it cannot compute with: for all segments in one
 *	  request, or if those rows are many, segment by segment.
 */
#include "postgres.h"

#include "aggregate/stray_search.h"
#include "query/value/quantity.h"

/* With more than this in one segment, few of its pages are without one. */
#define MAX_LISTED_STRAYS 65536

typedef struct Suspect
{
	int segment;
	const GbmFilter *condition;
	const GbmFilter *stray;
} Suspect;

static bool
are_equal(const GbmFilter *a, const GbmFilter *b)
{
	return a->kind == GBM_FILTER_QUANTITY && b->kind == GBM_FILTER_QUANTITY &&
	       a->quantity->low == b->quantity->low && gbm_quantities_equal(a->quantity, b->quantity) &&
	       a->codes.count == b->codes.count &&
	       memcmp(a->codes.items, b->codes.items, a->codes.count * sizeof(GbmCodeRange)) == 0;
}

/* Several aggregates of one column have the same strays. */
static bool
is_covered(const GbmStraySearch *search, const Suspect *suspect)
{
	for (int i = list_length(search->suspects) - 1; i >= 0; i--)
	{
		const Suspect *other = list_nth(search->suspects, i);

		if (other->segment != suspect->segment)
			break;
		if ((other->condition == NULL || other->condition == suspect->condition) &&
		    are_equal(other->stray, suspect->stray))
			return true;
	}
	return false;
}

bool
gbm_stray_search_add(GbmStraySearch *search, int segment, const GbmFilter *condition, List *strays)
{
	ListCell *cell;

	foreach (cell, strays)
	{
		Suspect suspect = {segment, condition, lfirst(cell)};

		if (gbm_filter_is(suspect.stray, GBM_NO) || is_covered(search, &suspect))
			continue;
		if (suspect.stray->kind == GBM_FILTER_CONSTANT && condition == NULL)
			return false;
		search->suspects =
			lappend(search->suspects, memcpy(palloc(sizeof(Suspect)), &suspect, sizeof(Suspect)));
	}
	return true;
}

void
gbm_stray_search_forget(GbmStraySearch *search, int segment)
{
	while (search->suspects != NIL && ((Suspect *) llast(search->suspects))->segment == segment)
		search->suspects = list_delete_last(search->suspects);
}

static void
add_task(GbmStraySearch *search, GbmRequestParts *parts, const Suspect *suspect)
{
	GbmSelection selection = search->selection;
	List *filters = list_make2((void *) suspect->stray, (void *) selection.filter);

	if (suspect->condition != NULL)
		filters = lappend(filters, (void *) suspect->condition);
	selection.filter = gbm_filter_join(GBM_FILTER_AND, filters);

	GbmBatch *batch = gbm_batch_begin(parts, search->reader, &selection);

	gbm_batch_add(batch, suspect->segment, GBM_NONE);
	gbm_batch_finish(batch);
}

/* For the suspects from first up to end.  False if they or their rows exceed one request. */
static bool
leave_pages(GbmStraySearch *search, int first, int end)
{
	GbmRequestParts *parts = gbm_parts_begin(GBM_OUTPUT_ROWS);
	GbmResult result = {.tids = palloc(MAX_LISTED_STRAYS * sizeof(GbmTid))};

	parts->header.capacity = MAX_LISTED_STRAYS;
	for (; first < end && !gbm_parts_are_full(parts); first++)
		add_task(search, parts, list_nth(search->suspects, first));

	bool fits = first == end && (!gbm_parts_evaluate(parts, &result) || !result.overflowed);

	for (uint32 i = 0; fits && search->reader->expired == NULL && i < result.nrows; i++)
	{
		BlockNumber block = GBM_TID_BLOCK(result.tids[i]);

		gbm_visibility_leave_blocks(search->visibility, (GbmWindow){block, block + 1});
	}
	gbm_parts_end(parts);
	return fits;
}

static int
segment_of(const GbmStraySearch *search, int suspect)
{
	return ((const Suspect *) list_nth(search->suspects, suspect))->segment;
}

void
gbm_stray_search_run(GbmStraySearch *search)
{
	int count = list_length(search->suspects);

	if (count == 0 || leave_pages(search, 0, count))
		return;
	for (int first = 0, end = 0; first < count; first = end)
	{
		int segment = segment_of(search, first);

		while (end < count && segment_of(search, end) == segment)
			end++;
		if (end - first == count || !leave_pages(search, first, end))
			gbm_visibility_leave_blocks(
				search->visibility,
				gbm_segment_blocks(&search->reader->views[0]->segments[segment]));
	}
}
