/*
 * visibility.c
 *	  Classifies the rows of a range of heap blocks, in the order that makes the result exact.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/test_point.h"
#include "visibility/visibility.h"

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
gbm_visibility_create(Relation heap, Snapshot snapshot)
{
	GbmVisibility *visibility = palloc0(sizeof(GbmVisibility));

	visibility->heap = heap;
	visibility->snapshot = snapshot;
	visibility->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap visibility", ALLOCSET_DEFAULT_SIZES);
	return visibility;
}

static void
begin_range(GbmVisibility *visibility, GbmWindow range)
{
	MemoryContextReset(visibility->context);
	visibility->heap_blocks = (GbmBlockSet){.context = visibility->context};
	gbm_block_set_reset(&visibility->heap_blocks, range);
	visibility->nheap_tids = 0;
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

/*
 * A page's all-visible bit says something of a view's TIDs only if no bulk delete finished between
 * fixing the view and reading the bit.  Otherwise the view may hold a TID that VACUUM has removed.
 */
bool
gbm_visibility_fix(GbmVisibility *visibility, GbmView *const *views, int nviews, GbmWindow range)
{
	begin_range(visibility, range);
	gbm_block_set_add_not_all_visible(&visibility->heap_blocks, visibility->heap);
	gbm_test_point("map_copied");
	if (!gbm_test_point("counter_check") && saw_vacuum(views, nviews))
	{
		gbm_visibility_leave_blocks(visibility, range);
		return false;
	}
	gbm_test_point("counter_checked");
	return true;
}

void
gbm_visibility_leave_blocks(GbmVisibility *visibility, GbmWindow blocks)
{
	gbm_block_set_add(&visibility->heap_blocks, blocks);
}

void
gbm_visibility_leave_rows(GbmVisibility *visibility, const GbmTid *tids, uint32 ntids,
                          bool may_be_in_segments)
{
	GbmTid *kept = MemoryContextAlloc(visibility->context, ntids * sizeof(GbmTid));

	for (uint32 i = 0; i < ntids; i++)
	{
		BlockNumber block = GBM_TID_BLOCK(tids[i]);

		if (may_be_in_segments)
			gbm_visibility_leave_blocks(visibility, (GbmWindow){block, block + 1});
		else if (gbm_visibility_answers_for(visibility, block))
			kept[visibility->nheap_tids++] = tids[i];
	}
	visibility->heap_tids = kept;
}

/* Every page that is answered for is all-visible. */
bool
gbm_visibility_sees(GbmVisibility *visibility, GbmTid tid)
{
	return gbm_visibility_answers_for(visibility, GBM_TID_BLOCK(tid));
}
