/*
 * on_insert.c
 *	  Makes inserters flush and merge, wait when they outrun that, and back off after a failure.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/build/budget.h"
#include "segment/maintain/flush.h"
#include "segment/maintain/maintenance.h"
#include "segment/maintain/merge_policy.h"
#include "segment/maintain/on_insert.h"
#include "segment/maintain/optional_work.h"
#include "segment/options.h"
#include "segment/pending_row.h"
#include "service/client/waits.h"
#include "storage/maintenance_lock.h"
#include "storage/proc.h"
#include "storage/test_point.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

/* A statement that has added this much is taken for a bulk load, which merges less often. */
#define BULK_BYTES (UINT64CONST(4) << 20)

/* After a failure the list must double, or grow by this much, before the next try. */
#define MAX_BACKOFF_PAGES (16 * 1024 * 1024 / BLCKSZ)

/* Inserters wait for a flush once the list is longer than this, and than twice its limit. */
#define MIN_OVERLONG_PAGES (1024 * 1024 / BLCKSZ)

/* An inserter waits for at most this many times deadlock_timeout. */
#define PATIENCE 5
#define MAX_NAP_MS 8

/* An index's rd_amcache, once this backend has waited for a flush in vain. */
typedef struct Stall
{
	uint32 head_ordinal; /* of the pending list at the time */
} Stall;

typedef struct Round
{
	Relation index;
	GbmMergePolicy policy;

	/* For a round that writes rows. */
	GbmInsertState *state;
	StringInfo rows;
} Round;

static uint32
flush_threshold(Relation index, const GbmMeta *meta)
{
	return Max(gbm_option_pending_pages(index), meta->retry_pages);
}

static bool
flush_is_due(Relation index, const GbmMeta *meta)
{
	return meta->pending_pages > flush_threshold(index, meta);
}

static uint32
backed_off(uint32 npages)
{
	return npages + Min(npages, MAX_BACKOFF_PAGES);
}

/* Is the list too long to add to, if somebody is at work on it? */
static bool
should_wait(Relation index, const GbmMeta *meta)
{
	const Stall *stall = index->rd_amcache;

	return meta->pending_pages > Max(2 * gbm_option_pending_pages(index), MIN_OVERLONG_PAGES) &&
	       (stall == NULL || stall->head_ordinal != meta->pending_ordinal);
}

static void
remember_stall(Relation index, uint32 head_ordinal)
{
	if (index->rd_amcache == NULL)
		index->rd_amcache = MemoryContextAlloc(index->rd_indexcxt, sizeof(Stall));
	((Stall *) index->rd_amcache)->head_ordinal = head_ordinal;
}

/*
 * Takes the maintenance lock if it is free.  If it is not and the list is overlong, waits until the
 * lock is free or its holder has flushed some pages.  True if this backend got the lock.
 *
 * This polls, and stays out of the lock's queue.  There an INSERT could fail by lock_timeout or in
 * a deadlock, and would cancel an autovacuum that held the lock.  If the holder is stuck, perhaps
 * behind this very transaction, the wait runs out, and is not repeated until the list has moved.
 */
static bool
lock_or_wait(Relation index)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64) PATIENCE * DeadlockTimeout);
	GbmMeta meta;

	gbm_meta_read(index, &meta);

	uint32 head_ordinal = meta.pending_ordinal;

	for (long nap_ms = 1; !gbm_try_lock(index, GBM_MAINTENANCE_LOCK);
	     nap_ms = Min(2 * nap_ms, MAX_NAP_MS))
	{
		gbm_meta_read(index, &meta);
		if (meta.pending_ordinal != head_ordinal || !should_wait(index, &meta))
			return false;
		if (GetCurrentTimestamp() >= deadline)
		{
			remember_stall(index, head_ordinal);
			return false;
		}
		gbm_wait_briefly(GBM_WAIT_FLUSH, nap_ms);
	}
	return true;
}

/* Needs the merge and maintenance locks.  If VACUUM has the rewrite lock, it reclaims instead. */
static void
try_to_reclaim(Relation index)
{
	if (!gbm_try_lock(index, GBM_REWRITE_LOCK))
		return;
	gbm_directory_reclaim(index);
	gbm_unlock(index, GBM_REWRITE_LOCK, ExclusiveLock);
}

/* Frees orphans, without waiting.  On a full disk they are the only room for a new page. */
static void
reclaim(Relation index)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	if (!meta.may_have_orphans || !gbm_try_lock(index, GBM_MAINTENANCE_LOCK))
		return;
	if (gbm_try_lock(index, GBM_MERGE_LOCK))
	{
		try_to_reclaim(index);
		gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
	}
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

/* To publish, an inserter may wait for another's flush.  That must not fail the INSERT. */
static int
suspend_lock_timeout(void)
{
	int settings = NewGUCNestLevel();

	(void) set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
	                         0, false);
	return settings;
}

/* One merge for each flush is enough to keep up.  Any backlog is left to later inserters. */
static void
merge_once(Relation index, GbmMergePolicy policy, uint32 retry_pages_on_failure)
{
	GbmMerger merger = gbm_merger(index);
	GbmDirectory directory = gbm_directory_current(index);
	List *inputs = gbm_merge_choose(&merger, &directory, policy);

	if (inputs == NIL)
		return;

	int settings = suspend_lock_timeout();

	gbm_set_retry_pages(index, retry_pages_on_failure);
	(void) gbm_replace_by_merge(&merger, inputs);
	AtEOXact_GUC(true, settings);
}

/* Needs the merge and maintenance locks, and keeps the second. */
static void
merge_and_unlock(Relation index, GbmMergePolicy policy, const GbmMeta *before)
{
	merge_once(index, policy, backed_off(flush_threshold(index, before)));
	gbm_set_retry_pages(index, 0);
	try_to_reclaim(index);
	gbm_unlock(index, GBM_MERGE_LOCK, ExclusiveLock);
}

/*
 * Each step records beforehand when to try again, and success takes that back.  This covers every
 * way of failing, a cancel and a crash included.
 */
static void
flush_and_merge(Relation index, GbmMergePolicy policy, const GbmMeta *before)
{
	gbm_set_retry_pages(index, backed_off(before->pending_pages));
	gbm_flush(index);
	if (!gbm_try_lock(index, GBM_MERGE_LOCK))
	{
		/* Somebody is merging, and may yet fail.  Put back what they have recorded. */
		gbm_set_retry_pages(index, before->retry_pages);
		return;
	}
	merge_and_unlock(index, policy, before);
}

static void
run_round(void *argument)
{
	const Round *round = argument;
	Relation index = round->index;
	GbmMeta meta;

	if (!lock_or_wait(index))
		return;
	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta))
		flush_and_merge(index, round->policy, &meta);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

static GbmMergePolicy
policy_for(uint64 added_bytes)
{
	return added_bytes > BULK_BYTES ? GBM_MERGE_ON_BULK_LOAD : GBM_MERGE_ON_INSERT;
}

static void
maintain(Relation index, const GbmInsertState *state)
{
	Round round = {.index = index, .policy = policy_for(state->added_bytes)};
	GbmMeta meta;

	gbm_meta_read(index, &meta);
	if (flush_is_due(index, &meta) || should_wait(index, &meta))
		(void) gbm_try_optional_work(index, run_round, &round);
}

void
gbm_insert_pending_rows(Relation index, GbmInsertState *state, StringInfo rows)
{
	while (rows->cursor < rows->len)
	{
		const char *row = rows->data + rows->cursor;
		uint32 nbytes = gbm_pending_row_bytes(row);
		bool has_new_page = false;

		CHECK_FOR_INTERRUPTS();
		if (!gbm_pending_try_tail(index, &state->tail, row, nbytes))
		{
			reclaim(index);
			has_new_page = gbm_pending_append(index, row, nbytes);
		}
		rows->cursor += (int) nbytes;
		state->added_bytes += nbytes;
		if (has_new_page)
			maintain(index, state);
	}
}

/* Polls as lock_or_wait() does, but gives up sooner, since the pending list will take the rows. */
static bool
await_merge_lock(Relation index, const GbmInsertState *state)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), DeadlockTimeout);

	for (long nap_ms = 1; !gbm_try_lock(index, GBM_MERGE_LOCK);
	     nap_ms = Min(2 * nap_ms, MAX_NAP_MS))
	{
		if (state->has_waited_in_vain || GetCurrentTimestamp() >= deadline)
			return false;
		gbm_wait_briefly(GBM_WAIT_FLUSH, nap_ms);
	}
	return true;
}

/* Like a merge, it writes under the merge lock alone, so that flushes go on. */
static void
run_writing_round(void *argument)
{
	const Round *round = argument;
	Relation index = round->index;
	StringInfo rows = round->rows;
	GbmMeta meta;

	round->state->has_waited_in_vain = !await_merge_lock(index, round->state);
	if (round->state->has_waited_in_vain)
		return;

	List *added = gbm_flush_write(index, rows->data + rows->cursor, rows->len - rows->cursor,
	                              gbm_maintenance_bytes());
	int settings = suspend_lock_timeout();

	gbm_test_point("rows_written");
	gbm_lock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
	gbm_directory_publish(index, &(GbmChange){.added = added});
	rows->cursor = rows->len;
	AtEOXact_GUC(true, settings);
	gbm_meta_read(index, &meta);
	merge_and_unlock(index, round->policy, &meta);
	gbm_unlock(index, GBM_MAINTENANCE_LOCK, ExclusiveLock);
}

void
gbm_insert_many_rows(Relation index, GbmInsertState *state, StringInfo rows)
{
	uint64 nbytes = rows->len - rows->cursor;
	Round round = {index, policy_for(state->added_bytes + nbytes), state, rows};
	GbmMeta meta;

	/* After a failure, this backs off along with flushes. */
	gbm_meta_read(index, &meta);
	if (nbytes > (uint64) flush_threshold(index, &meta) * GBM_PAYLOAD_BYTES)
	{
		reclaim(index);
		(void) gbm_try_optional_work(index, run_writing_round, &round);
		state->added_bytes += nbytes - (rows->len - rows->cursor);
	}
	gbm_insert_pending_rows(index, state, rows);
}
