/*
 * visibility.c
 *	  Classifies the rows of a range of heap blocks, in the order that makes the result exact.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/test_point.h"
#include "verdicts/judge.h"
#include "verdicts/verdicts.h"
#include "visibility/changed_pages.h"
#include "visibility/ledger.h"
#include "visibility/quiet_tables.h"
#include "visibility/visibility.h"

#define RECENT_PAGES 128

/* Beyond this many, it is quicker to have empty pages settled than to pass over them. */
#define MAX_EMPTY_PAGES 4096

/* One attempt to classify the pages of a range. */
typedef struct Survey
{
	GbmPageWalk walk; /* first, so that its callback can find the rest */
	GbmVisibility *visibility;
	BlockNumber empty_until; /* the driver has no row from the latest page visited up to here */
	uint32 nempty;
	uint64 nsettled;
	uint64 nunsettled;
	uint32 max_judged;
	BlockNumber *listed; /* the unsettled pages, unless they are more than that */
	uint32 nlisted;
} Survey;

/*
 * A serializable transaction must take a predicate lock on each row, unless its snapshot is safe.
 * PostgreSQL stops tracking a transaction once it knows that, so there is then none to share.  If
 * snapshots can expire, VACUUM may mark a page all-visible although ours misses some of its rows.
 */
bool
gbm_can_skip_heap(void)
{
	return (!IsolationIsSerializable() || ShareSerializableXact() == NULL) &&
	       !gbm_snapshots_can_expire();
}

GbmVisibility *
gbm_visibility_create(Relation heap, Snapshot snapshot, GbmVisibilityCounts *counts)
{
	GbmVisibility *visibility = palloc(sizeof(GbmVisibility));

	*visibility = (GbmVisibility){
		.heap = heap, .snapshot = snapshot, .counts = counts, .context = CurrentMemoryContext};
	return visibility;
}

/* Most have only one range, so a context that can be reset is made only for the second. */
static void
begin_range(GbmVisibility *visibility, const GbmView *driver, GbmWindow range)
{
	bool has_own_context = visibility->driver != NULL;

	if (visibility->has_own_context)
		MemoryContextReset(visibility->context);
	else if (has_own_context)
		visibility->context = AllocSetContextCreate(visibility->context, "gpubitmap visibility",
		                                            ALLOCSET_START_SMALL_SIZES);
	*visibility = (GbmVisibility){.heap = visibility->heap,
	                              .snapshot = visibility->snapshot,
	                              .counts = visibility->counts,
	                              .context = visibility->context,
	                              .heap_blocks = {.context = visibility->context},
	                              .has_own_context = has_own_context,
	                              .driver = driver};
	gbm_block_set_reset(&visibility->heap_blocks, range);
}

static void
allocate_hidden(GbmVisibility *visibility)
{
	visibility->hidden = palloc0(visibility->driver->nsegments * sizeof(GbmHiddenRows));
}

/* Hides what the verdicts of these ascending pages lack.  False if the view has expired. */
static bool
hide_pages(GbmVisibility *visibility, const GbmSettledPage *pages, uint32 npages)
{
	const GbmView *driver = visibility->driver;

	if (visibility->hidden == NULL)
		allocate_hidden(visibility);
	for (int number = 0; number < driver->nsegments && npages > 0; number++)
	{
		const GbmSegment *segment = &driver->segments[number];
		GbmHider hider;

		gbm_hider_begin(&hider, &visibility->hidden[number], driver->index, segment);
		for (uint32 i = 0; i < npages && pages[i].block <= segment->last_block; i++)
		{
			if (!gbm_hider_add(&hider, &pages[i]))
				return false;
		}
		gbm_hider_flush(&hider);
	}
	return true;
}

/* The first block from this one on that may have a row of the view, or InvalidBlockNumber. */
static BlockNumber
next_block_with_rows(const GbmView *view, BlockNumber block)
{
	BlockNumber next = view->pending_bytes > 0 ? block : InvalidBlockNumber;

	for (int i = 0; i < view->nsegments && next > block && view->segments[i].first_block < next;
	     i++)
	{
		GbmBlockFinder finder;

		gbm_block_finder_open(&finder, view->index, &view->segments[i]);
		next = gbm_block_finder_seek(&finder, block) ? Min(next, finder.block) : block;
	}
	return next;
}

/* A bulk load can leave empty pages that are not all-visible.  They are no reason for verdicts. */
static bool
pass_empty_pages(GbmPageWalk *walk, BlockNumber first, uint32 bits)
{
	Survey *survey = (Survey *) walk;

	for (; bits != 0; bits &= bits - 1)
	{
		BlockNumber block = first + pg_rightmost_one_pos32(bits);

		if (survey->empty_until <= block)
			survey->empty_until = next_block_with_rows(survey->visibility->driver, block);
		if (survey->empty_until == block || ++survey->nempty > MAX_EMPTY_PAGES)
			return false;
	}
	return true;
}

/* Lists the pages for judging while they are few, and from then on leaves them all to the heap. */
static bool
note_unsettled(GbmPageWalk *walk, BlockNumber first, uint32 bits)
{
	Survey *survey = (Survey *) walk;
	GbmVisibility *visibility = survey->visibility;

	survey->nunsettled += pg_popcount32(bits);
	if (survey->nunsettled <= survey->max_judged)
	{
		for (; bits != 0; bits &= bits - 1)
			survey->listed[survey->nlisted++] = first + pg_rightmost_one_pos32(bits);
		return true;
	}
	while (survey->nlisted > 0)
		gbm_block_set_add_bits(&visibility->heap_blocks, survey->listed[--survey->nlisted], 1);
	gbm_block_set_add_bits(&visibility->heap_blocks, first, bits);
	return true;
}

/*
 * A base that rests on a round which the snapshot does not cover may hide rows that the snapshot
 * sees.  Their pages are then unsettled for it, and only the heap can answer for those.
 */
static bool
covers_all_bases(const GbmVisibility *visibility)
{
	for (int i = 0; visibility->hidden != NULL && i < visibility->driver->nsegments; i++)
	{
		if (visibility->hidden[i].base_round > visibility->verdicts.round)
			return gbm_test_point("base_cover");
	}
	return true;
}

/* False if the view has expired. */
static bool
take_ledger(Survey *survey)
{
	GbmVisibility *visibility = survey->visibility;

	allocate_hidden(visibility);

	GbmLedgerOutcome outcome = gbm_ledger_read(&visibility->verdicts, visibility->driver,
	                                           survey->walk.range, visibility->hidden);

	if (outcome == GBM_LEDGER_READ)
		survey->walk.verdicts = &visibility->verdicts;
	else
		visibility->hidden = NULL;
	gbm_test_point("ledger_read");
	return outcome != GBM_LEDGER_VIEW_EXPIRED;
}

static bool
judge_listed(const Survey *survey)
{
	GbmVisibility *visibility = survey->visibility;

	visibility->judged = palloc0(survey->nlisted * sizeof(GbmSettledPage));
	visibility->njudged = survey->nlisted;
	for (uint32 i = 0; i < survey->nlisted; i++)
	{
		GbmSettledPage *page = &visibility->judged[i];

		CHECK_FOR_INTERRUPTS();
		page->block = survey->listed[i];
		(void) gbm_judge_page(visibility->heap, page->block, visibility->snapshot, NULL,
		                      &page->verdict);
	}
	return hide_pages(visibility, visibility->judged, visibility->njudged);
}

/*
 * A segment may cover pages that VACUUM has since cut off the heap.  It had first removed their
 * rows from the index, as it has for an empty page that is all-visible.
 */
static bool
are_all_visible(Survey *survey)
{
	GbmWindow *range = &survey->walk.range;

	survey->walk.visit = pass_empty_pages;
	if (gbm_walk_changed_pages(&survey->walk))
		return true;

	BlockNumber nblocks = RelationGetNumberOfBlocks(survey->visibility->heap);

	if (nblocks >= range->end)
		return false;
	range->end = Max(range->first, nblocks);
	survey->empty_until = survey->nempty = 0;
	return gbm_walk_changed_pages(&survey->walk);
}

/*
 * The ledger is read before the map and the settled pages are.  So if it hides a row that the
 * snapshot sees, the change that made it do so shows in both.  False if the view has expired.
 */
static bool
classify_pages(Survey *survey)
{
	GbmVisibility *visibility = survey->visibility;
	GbmWindow range = survey->walk.range;
	XLogRecPtr position = gbm_quiet_position(visibility->heap, visibility->driver, range);

	if (gbm_range_is_quiet(visibility->driver, range, position))
		return true;
	if (are_all_visible(survey))
	{
		gbm_note_quiet_range(visibility->driver, range, position);
		return true;
	}

	visibility->has_verdicts =
		gbm_verdicts_open(&visibility->verdicts, visibility->heap, visibility->snapshot);
	if (visibility->has_verdicts && visibility->verdicts.round > 0 && !take_ledger(survey))
		return false;
	if (visibility->has_verdicts && covers_all_bases(visibility))
		survey->max_judged = GBM_MAX_JUDGED_PAGES;

	survey->walk.visit = note_unsettled;
	gbm_walk_changed_pages(&survey->walk);
	return survey->nlisted == 0 || judge_listed(survey);
}

/* Has a bulk delete finished on any index since its view was fixed? */
static bool
saw_vacuum(GbmView *const *views, int nviews)
{
	for (int i = 0; i < nviews; i++)
	{
		if (gbm_view_current_delete_counter(views[i]->index) != views[i]->delete_counter)
			return true;
	}
	return false;
}

static void
add_counts(const Survey *survey)
{
	const GbmVisibility *visibility = survey->visibility;
	GbmVisibilityCounts *counts = visibility->counts;
	uint64 nhidden = 0;

	for (int i = 0; visibility->hidden != NULL && i < visibility->driver->nsegments; i++)
		nhidden += visibility->hidden[i].nbase_rows + visibility->hidden[i].nchanges;
	counts->nhidden_rows = Max(counts->nhidden_rows, nhidden);
	counts->nsettled_pages += survey->nsettled;
	counts->njudged_pages += survey->nlisted;
	counts->nunsettled_pages += survey->nunsettled - survey->nlisted;
}

/*
 * A page's all-visible bit says something of a view's TIDs only if no bulk delete finished between
 * fixing the view and reading the bit.  Otherwise the view may hold a TID that VACUUM has removed.
 */
GbmVisibilityOutcome
gbm_visibility_fix(GbmVisibility *visibility, GbmView *const *views, int nviews, GbmWindow range)
{
	BlockNumber listed[GBM_MAX_JUDGED_PAGES];
	Survey survey = {.walk = {.heap = visibility->heap, .range = range},
	                 .visibility = visibility,
	                 .listed = listed};

	if (visibility->counts->are_wanted)
		survey.walk.nsettled = &survey.nsettled;
	begin_range(visibility, views[0], range);

	MemoryContext caller = MemoryContextSwitchTo(visibility->context);
	bool is_classified = classify_pages(&survey);

	MemoryContextSwitchTo(caller);
	gbm_test_point("map_copied");
	if (!is_classified || (!gbm_test_point("counter_check") && saw_vacuum(views, nviews)))
	{
		gbm_visibility_leave_blocks(visibility, range);
		return is_classified ? GBM_VISIBILITY_SAW_VACUUM : GBM_VISIBILITY_VIEW_EXPIRED;
	}
	gbm_test_point("counter_checked");
	add_counts(&survey);
	return GBM_VISIBILITY_FIXED;
}

void
gbm_visibility_leave_blocks(GbmVisibility *visibility, GbmWindow blocks)
{
	gbm_block_set_add(&visibility->heap_blocks, blocks);
}

/* Keeps the engine from counting rows that the heap will yield.  False if the view has expired. */
static bool
hide_heap_tids(GbmVisibility *visibility)
{
	GbmSettledPage *pages = palloc(visibility->nheap_tids * sizeof(GbmSettledPage));
	uint32 npages = 0;

	for (uint32 i = 0; i < visibility->nheap_tids; i++)
	{
		GbmTid tid = visibility->heap_tids[i];
		uint32 bit = GBM_TID_OFFSET(tid) - 1;

		if (npages == 0 || pages[npages - 1].block != GBM_TID_BLOCK(tid))
		{
			pages[npages] = (GbmSettledPage){.block = GBM_TID_BLOCK(tid)};
			memset(&pages[npages++].verdict, 0xFF, sizeof(GbmVerdict));
		}
		if (bit < MaxHeapTuplesPerPage)
			pages[npages - 1].verdict.words[bit / 64] &= ~(UINT64CONST(1) << bit % 64);
	}

	bool is_hidden = hide_pages(visibility, pages, npages);

	pfree(pages);
	return is_hidden;
}

void
gbm_visibility_leave_rows(GbmVisibility *visibility, const GbmTid *tids, uint32 ntids,
                          bool may_be_in_segments)
{
	if (ntids == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(visibility->context);
	GbmTid *kept = palloc(ntids * sizeof(GbmTid));

	for (uint32 i = 0; i < ntids; i++)
	{
		if (gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(tids[i])))
			kept[visibility->nheap_tids++] = tids[i];
	}
	visibility->heap_tids = kept;
	if (may_be_in_segments && !hide_heap_tids(visibility))
	{
		/* Any later view can find the rows of their pages. */
		while (visibility->nheap_tids > 0)
			gbm_block_set_add_bits(&visibility->heap_blocks,
			                       GBM_TID_BLOCK(kept[--visibility->nheap_tids]), 1);
	}
	MemoryContextSwitchTo(caller);
}

static int
compare_blocks(const void *a, const void *b)
{
	BlockNumber first = ((const GbmSettledPage *) a)->block;
	BlockNumber second = ((const GbmSettledPage *) b)->block;

	return (first > second) - (first < second);
}

/* A page that was all-visible, or that has lost its verdict since the survey, is simply read. */
static void
find_verdict(const GbmVisibility *visibility, BlockNumber block, GbmSettledPage *page)
{
	const GbmSettledPage *judged = NULL;

	page->block = block;
	if (visibility->njudged > 0)
		judged =
			bsearch(page, visibility->judged, visibility->njudged, sizeof(*page), compare_blocks);
	if (judged != NULL)
		*page = *judged;
	else if (!gbm_verdicts_look_up(&visibility->verdicts, block, page) ||
	         page->round > visibility->verdicts.round)
	{
		(void) gbm_judge_page(visibility->heap, block, visibility->snapshot, NULL, &page->verdict);
		visibility->counts->njudged_pages++;
	}
	page->block = block;
}

bool
gbm_visibility_sees(GbmVisibility *visibility, GbmTid tid)
{
	BlockNumber block = GBM_TID_BLOCK(tid);

	/* Without verdicts, only all-visible pages are answered for. */
	if (!visibility->has_verdicts)
		return true;
	if (visibility->recent == NULL)
	{
		visibility->recent =
			MemoryContextAlloc(visibility->context, RECENT_PAGES * sizeof(GbmSettledPage));
		for (int i = 0; i < RECENT_PAGES; i++)
			visibility->recent[i].block = InvalidBlockNumber;
	}

	GbmSettledPage *page = &visibility->recent[block % RECENT_PAGES];

	if (page->block != block)
		find_verdict(visibility, block, page);
	return gbm_verdict_has(&page->verdict, GBM_TID_OFFSET(tid));
}
