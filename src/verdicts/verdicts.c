/*
 * verdicts.c
 *	  Brings a table's verdicts up to a query's snapshot, with a bounded amount of work.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/bufmgr.h"

#include "service/protocol/clock.h"
#include "storage/attempt.h"
#include "storage/test_point.h"
#include "verdicts/follower.h"
#include "verdicts/history.h"
#include "verdicts/launcher.h"
#include "verdicts/pages.h"
#include "verdicts/round.h"
#include "verdicts/settings.h"
#include "verdicts/verdicts.h"

/* The WAL that a query reads at most: more, the more pages it would otherwise have to read. */
#define MIN_WAL_BYTES (UINT64CONST(1) << 20)
#define MAX_WAL_BYTES (UINT64CONST(16) << 20)
#define WAL_BYTES_PER_SETTLED_PAGE 256

/* With no worker, a query runs rounds until it reaches one of these. */
#define MAX_PAGES_JUDGED 4096
#define MAX_ROUNDS 1024

/* A page's share of the arena, if it holds up to 64 rows. */
#define BYTES_PER_PAGE 16

typedef struct Judging
{
	const GbmVerdicts *verdicts;
	Relation heap;
	Snapshot snapshot;
} Judging;

/* Does the WAL tell of every change to the table, and mean for its rows what we take it to? */
static bool
can_have_verdicts(Relation heap)
{
	return gbm_enable_verdicts && heap->rd_tableam == GetHeapamTableAmRoutine() &&
	       RelationNeedsWAL(heap) && !gbm_snapshots_can_expire();
}

/*
 * A snapshot may have been taken before a promotion.  One that a standby has exported loses its
 * list of running transactions if they had too many subtransactions.
 */
static bool
can_use_verdicts(Snapshot snapshot)
{
	return snapshot->snapshot_type == SNAPSHOT_MVCC &&
	       snapshot->takenDuringRecovery == RecoveryInProgress() &&
	       !(snapshot->takenDuringRecovery && snapshot->suboverflowed && snapshot->subxcnt == 0);
}

static GbmTable *
find_table(Relation heap)
{
	GbmTable *table = gbm_tables_find(gbm_relation_locator(heap));

	return table != NULL && table->relation == RelationGetRelid(heap) ? table : NULL;
}

/* Has the table followed from now on, and gives a handle on its epoch.  False without a slot. */
static bool
enrol(GbmVerdicts *verdicts, Relation heap, bool wants_worker)
{
	gbm_arena_lock(LW_SHARED);

	GbmTable *table = find_table(heap);

	if (table == NULL || (wants_worker && !table->wants_worker))
	{
		gbm_arena_unlock();
		gbm_arena_lock(LW_EXCLUSIVE);
		if (gbm_tables_next(NULL) == NULL)
			gbm_follower_restart();
		table = find_table(heap);
		if (table == NULL)
			table = gbm_tables_add(gbm_relation_locator(heap), RelationGetRelid(heap));
		if (table != NULL)
			table->wants_worker |= wants_worker;
	}
	if (table != NULL)
	{
		pg_atomic_write_u64(&table->used_ns, gbm_clock_ns());
		*verdicts = gbm_table_handle(table);
	}
	gbm_arena_unlock();
	return table != NULL;
}

/*
 * Follows the WAL to the horizon, unless that is too far.  A long way is left to a worker.  With no
 * worker, a query goes part of the way, or has all start afresh if that is cheaper.
 */
static bool
follow(const GbmVerdicts *verdicts, GbmWalPosition horizon)
{
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return false;

	uint64 lag = gbm_follower_lag(horizon);
	uint64 nsettled = table->epoch.counts[GBM_PAGE_SETTLED];
	uint64 max_bytes = Min(MIN_WAL_BYTES + nsettled * WAL_BYTES_PER_SETTLED_PAGE, MAX_WAL_BYTES);

	gbm_arena_unlock();
	if (gbm_launcher_worker_pid() != 0)
		return lag <= max_bytes && gbm_follow(horizon, max_bytes, max_bytes);
	return gbm_follow(horizon, MAX_WAL_BYTES, MIN_WAL_BYTES);
}

static void
run_rounds(void *argument)
{
	const Judging *judging = argument;
	GbmRoundResult result = {.has_more = true};

	for (uint32 i = 0, nread = 0; result.has_more && i < MAX_ROUNDS && nread < MAX_PAGES_JUDGED;
	     i++)
	{
		result = gbm_round_run(judging->verdicts, judging->heap, judging->snapshot);
		nread += result.nread;
	}
}

/* A snapshot does not list its own transaction, whose changes would pass for decided. */
static void
judge_some_pages(const GbmVerdicts *verdicts, Relation heap, Snapshot snapshot)
{
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()) && !gbm_test_point("only_readers_judge"))
		return;

	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return;

	bool is_due = gbm_round_is_due(table);

	gbm_arena_unlock();
	if (is_due)
		(void) gbm_attempt(run_rounds, &(Judging){verdicts, heap, snapshot});
}

static bool
find_covered_round(GbmVerdicts *verdicts, const GbmEnded *ended)
{
	bool ignores_coverage = gbm_test_point("only_covered_rounds");
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return false;
	verdicts->round =
		ignores_coverage ? table->epoch.newest_round : gbm_history_covered(table, ended);
	gbm_arena_unlock();
	return true;
}

bool
gbm_verdicts_open(GbmVerdicts *verdicts, Relation heap, Snapshot snapshot)
{
	if (!can_have_verdicts(heap) || !can_use_verdicts(snapshot))
		return false;

	bool wants_worker =
		gbm_verdict_worker_timeout_ms > 0 &&
		RelationGetNumberOfBlocks(heap) >= (BlockNumber) gbm_verdict_worker_threshold_pages;

	if (!gbm_tables_attach(true))
	{
		/* Before 17 a parallel query cannot make the arena, but the worker does. */
		if (wants_worker && !gbm_subtransaction_may_start())
			(void) gbm_launcher_ask();
		return false;
	}
	if (!enrol(verdicts, heap, wants_worker))
		return false;

	bool has_worker = wants_worker && gbm_launcher_ask();
	GbmEnded *ended = gbm_ended_for(snapshot);
	bool is_open =
		gbm_test_point("follow_to_horizon") || follow(verdicts, gbm_horizon_of_snapshot(ended));

	/*
	 * Following may have ended the epoch.  The next serves as well: it has been followed as far, or
	 * it began after all that the snapshot sees had been done.
	 */
	is_open = is_open && enrol(verdicts, heap, wants_worker);
	if (is_open && !has_worker)
		judge_some_pages(verdicts, heap, snapshot);
	is_open = is_open && find_covered_round(verdicts, ended);
	pfree(ended);
	return is_open;
}

GbmRound
gbm_verdicts_newest_round(const GbmVerdicts *verdicts)
{
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return 0;

	GbmRound round = table->epoch.newest_round;

	gbm_arena_unlock();
	return round;
}

bool
gbm_verdicts_copy_settled(const GbmVerdicts *verdicts, GbmRound through, BlockNumber first,
                          uint32 nwords, uint64 *words)
{
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return false;
	gbm_pages_copy_settled(table, through, first, nwords, words);
	gbm_arena_unlock();
	return true;
}

bool
gbm_verdicts_list(const GbmVerdicts *verdicts, GbmRound after, GbmRound through, GbmWindow *blocks,
                  GbmSettledPage *pages, uint32 *npages)
{
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return false;
	*npages = gbm_pages_list(table, after, through, blocks, pages, *npages);
	gbm_arena_unlock();
	return true;
}

bool
gbm_verdicts_look_up(const GbmVerdicts *verdicts, BlockNumber block, GbmSettledPage *page)
{
	const GbmTable *table = gbm_table_lock(verdicts, LW_SHARED);

	if (table == NULL)
		return false;

	bool is_settled = gbm_pages_look_up(table, block, page);

	gbm_arena_unlock();
	return is_settled;
}

bool
gbm_verdicts_follow_to_end(const GbmVerdicts *verdicts)
{
	if (!gbm_follow(gbm_horizon_of_present(), MAX_WAL_BYTES, PG_UINT64_MAX) ||
	    gbm_table_lock(verdicts, LW_SHARED) == NULL)
		return false;
	gbm_arena_unlock();
	return true;
}

GbmUnsettled
gbm_verdicts_expect_unsettled(Relation heap, double nchanged)
{
	if (nchanged == 0 || !can_have_verdicts(heap))
		return (GbmUnsettled){nchanged, nchanged};

	double nunsettled = nchanged;
	double nlasting = nchanged - (double) gbm_arena_limit_bytes() / BYTES_PER_PAGE;

	if (gbm_tables_attach(false))
	{
		gbm_arena_lock(LW_SHARED);

		const GbmTable *table = find_table(heap);
		const GbmTableEpoch *epoch = table != NULL ? &table->epoch : NULL;

		if (epoch != NULL && epoch->full_until_ns != 0)
			nunsettled = nlasting = nchanged - epoch->counts[GBM_PAGE_SETTLED];
		else if (epoch != NULL && epoch->npages > 0)
			nunsettled = (double) epoch->counts[GBM_PAGE_TOUCHED] + epoch->counts[GBM_PAGE_WAITING];
		gbm_arena_unlock();
	}
	nlasting = Max(nlasting, 0);
	return (GbmUnsettled){Max(nlasting, Min(nunsettled, nchanged)), nlasting};
}
