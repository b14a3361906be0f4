/*
 * quiet_tables.c
 *	  Keeps findings in a table by their directories, where a later one displaces an earlier.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/rel.h"

#include "visibility/quiet_tables.h"

#define MAX_FINDINGS 4096

/*
 * The WAL's position is under a lock that writers need.  So once it has moved, it is not asked for
 * this many small ranges, such as those of a query's further partitions.
 */
#define UNASKED_RANGES 64
#define SMALL_RANGE_BLOCKS 4096

typedef struct Finding
{
	XLogRecPtr position;
	GbmBlobId directory_id;
	Oid index;
	GbmWindow range;
} Finding;

static Finding findings[MAX_FINDINGS];

XLogRecPtr
gbm_quiet_position(Relation heap, const GbmView *view, GbmWindow range)
{
	static XLogRecPtr latest;
	static int nunasked;

	if (view->pending_bytes > 0 || gbm_window_is_empty(range) || !RelationNeedsWAL(heap) ||
	    RecoveryInProgress())
		return InvalidXLogRecPtr;
	if (nunasked > 0 && range.end - range.first < SMALL_RANGE_BLOCKS)
	{
		nunasked--;
		return InvalidXLogRecPtr;
	}

	XLogRecPtr position = GetXLogInsertRecPtr();

	nunasked = position != latest && !XLogRecPtrIsInvalid(latest) ? UNASKED_RANGES : 0;
	return latest = position;
}

/* A directory's id is random. */
static Finding *
finding_of(const GbmView *view)
{
	return &findings[view->directory_id.high % MAX_FINDINGS];
}

void
gbm_note_quiet_range(const GbmView *view, GbmWindow range, XLogRecPtr position)
{
	if (!XLogRecPtrIsInvalid(position))
		*finding_of(view) =
			(Finding){position, view->directory_id, RelationGetRelid(view->index), range};
}

bool
gbm_range_is_quiet(const GbmView *view, GbmWindow range, XLogRecPtr position)
{
	const Finding *finding = finding_of(view);

	return !XLogRecPtrIsInvalid(position) && finding->position == position &&
	       gbm_same_id(finding->directory_id, view->directory_id) &&
	       finding->index == RelationGetRelid(view->index) && finding->range.first <= range.first &&
	       finding->range.end >= range.end;
}
