/*
 * worker.c
 *	  The background worker that follows the WAL and judges a database's pages between queries.
 *
 * Nothing depends on it but speed.  It waits for no lock, and holds a table's only for one round.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "service/client/waits.h"
#include "service/protocol/clock.h"
#include "storage/attempt.h"
#include "verdicts/follower.h"
#include "verdicts/launcher.h"
#include "verdicts/round.h"
#include "verdicts/settings.h"
#include "verdicts/verdicts.h"
#include "visibility/ledger.h"

/* The nap doubles, up to the longest, while no WAL is written. */
#define SHORTEST_NAP_MS 4
#define LONGEST_NAP_MS 32

/* How often asynchronous commits are flushed, so that they can be followed. */
#define FLUSH_INTERVAL_NS (10 * GBM_NS_PER_MS)

/* How often even the tables with nothing to judge are opened, to find those that are gone. */
#define CENSUS_INTERVAL_NS GBM_NS_PER_S

#define WAL_STEP_BYTES (UINT64CONST(8) << 20)
#define WAL_PATIENCE_BYTES (UINT64CONST(64) << 20)

typedef struct Chore
{
	GbmVerdicts verdicts;
	Oid relation;
	GbmLocator locator;
	Relation heap; /* while it is open */
	GbmRoundResult result;
	bool has_failed; /* by an error, or by running out of time */
} Chore;

/*
 * By slot, the tables whose ledgers wait for the next census.  Otherwise a damaged index, or bases
 * that find no room, would have the worker fail or start afresh after every round.
 */
static bool is_resting[GBM_MAX_TABLES];

PGDLLEXPORT void gbm_verdict_worker_main(Datum database);

static uint64
timeout_ns(void)
{
	return gbm_verdict_worker_timeout_ms * GBM_NS_PER_MS;
}

/*
 * Takes a snapshot that, like VACUUM's, keeps no dead row from being removed and no CREATE INDEX
 * CONCURRENTLY waiting.  It needs no such protection: a tuple is removed or frozen only when every
 * query agrees about it.  The catalogs do need it, so read none until the transaction ends.
 */
static Snapshot
take_snapshot(void)
{
	InvalidateCatalogSnapshot();
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	return RegisterSnapshot(GetTransactionSnapshot());
}

/* DROP, ALTER and CREATE DATABASE take this lock, and then wait for its sessions to end. */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* DROP DATABASE ... WITH (FORCE) is refused if the owner may not end one of the processes. */
static void
answer_to_database_owner(void)
{
	StartTransactionCommand();

	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

	if (HeapTupleIsValid(tuple))
	{
		MyProc->roleId = ((Form_pg_database) GETSTRUCT(tuple))->datdba;
		ReleaseSysCache(tuple);
	}
	CommitTransactionCommand();
}

static void
flush_commits(void)
{
	StartTransactionCommand();

	Snapshot snapshot = take_snapshot();

	(void) gbm_horizon_of_snapshot(gbm_ended_for(snapshot));
	UnregisterSnapshot(snapshot);
	CommitTransactionCommand();
}

/* Opens the table unless its lock is wanted.  One that was dropped or rewritten is removed. */
static bool
open_heap(Chore *chore)
{
	if (!ConditionalLockRelationOid(chore->relation, AccessShareLock))
		return false;
	chore->heap = try_relation_open(chore->relation, NoLock);
	if (chore->heap != NULL &&
	    gbm_locators_equal(gbm_relation_locator(chore->heap), chore->locator))
		return true;
	if (chore->heap != NULL)
		relation_close(chore->heap, NoLock);

	GbmTable *table = gbm_table_lock(&chore->verdicts, LW_EXCLUSIVE);

	if (table != NULL)
	{
		gbm_tables_remove(table);
		gbm_arena_unlock();
	}
	return false;
}

static void
run_round(void *argument)
{
	Chore *chore = argument;

	if (!open_heap(chore))
		return;

	Snapshot snapshot = take_snapshot();

	chore->result = gbm_round_run(&chore->verdicts, chore->heap, snapshot);
	UnregisterSnapshot(snapshot);
	relation_close(chore->heap, NoLock);
}

static void
refresh_ledgers(void *argument)
{
	Chore *chore = argument;

	chore->verdicts.round = gbm_verdicts_newest_round(&chore->verdicts);
	if (chore->verdicts.round == 0 || !open_heap(chore))
		return;
	chore->has_failed = !gbm_ledgers_refresh(chore->heap, &chore->verdicts, chore->result.has_more);
	relation_close(chore->heap, NoLock);
}

static void
run_in_transaction(void (*work)(void *argument), Chore *chore)
{
	StartTransactionCommand();
	if (!gbm_attempt(work, chore))
		chore->has_failed = true;
	CommitTransactionCommand();
}

/* Ledgers need the catalogs, and so a transaction other than the round's. */
static void
tend_table(Chore *chore, bool takes_census)
{
	bool *rests = &is_resting[chore->verdicts.slot];

	run_in_transaction(run_round, chore);
	if (takes_census || (chore->result.published && !*rests))
	{
		run_in_transaction(refresh_ledgers, chore);
		*rests = chore->has_failed;
	}
}

/* Lists the tables that queries have lately asked about: all, or those with pages to judge. */
static int
list_chores(Chore *chores, bool all)
{
	uint64 now_ns = gbm_clock_ns();
	int nchores = 0;

	gbm_arena_lock(LW_SHARED);
	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
	{
		if (gbm_locator_database(table->locator) == MyDatabaseId && table->wants_worker &&
		    pg_atomic_read_u64(&table->used_ns) + timeout_ns() > now_ns &&
		    (all || gbm_round_is_due(table)))
			chores[nchores++] = (Chore){.verdicts = gbm_table_handle(table),
			                            .relation = table->relation,
			                            .locator = table->locator};
	}
	gbm_arena_unlock();
	return nchores;
}

static bool
should_leave(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	return gbm_launcher_idle_ns() >= timeout_ns() || database_is_wanted();
}

/* Is it time for something that is done at intervals?  If so, sets the next time. */
static bool
is_time_for(uint64 *next_ns, uint64 interval_ns)
{
	uint64 now_ns = gbm_clock_ns();

	if (now_ns < *next_ns)
		return false;
	*next_ns = now_ns + interval_ns;
	return true;
}

/* Follows the WAL, and gives each table a round.  True if there is more to do at once. */
static bool
work_once(Chore *chores)
{
	static uint64 next_flush_ns;
	static uint64 next_census_ns;
	bool takes_census = is_time_for(&next_census_ns, CENSUS_INTERVAL_NS);

	if (takes_census)
	{
		answer_to_database_owner();
		pgstat_report_stat(false);
	}
	if (gbm_wal_readable_end().lsn < gbm_wal_logged_end().lsn &&
	    is_time_for(&next_flush_ns, FLUSH_INTERVAL_NS))
		flush_commits();

	/* A verdict that is published while the follower lags is soon unsettled by an old record. */
	if (!gbm_follow(gbm_wal_readable_end(), WAL_STEP_BYTES, WAL_PATIENCE_BYTES))
		return true;

	int nchores = list_chores(chores, takes_census);
	bool has_more = false;

	for (int i = 0; i < nchores && (i == 0 || !should_leave()); i++)
	{
		tend_table(&chores[i], takes_census);
		has_more |= chores[i].result.has_more;
	}
	return has_more;
}

static bool
set_up(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);

	/* Under SERIALIZABLE, taking a snapshot could wait or fail. */
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	answer_to_database_owner();

	StartTransactionCommand();

	bool is_attached = gbm_tables_attach(true);

	CommitTransactionCommand();
	return is_attached && gbm_launcher_take_post();
}

void
gbm_verdict_worker_main(Datum database)
{
	if (!set_up(DatumGetObjectId(database)))
		proc_exit(0);

	Chore *chores = MemoryContextAlloc(TopMemoryContext, GBM_MAX_TABLES * sizeof(Chore));
	XLogRecPtr last_lsn = InvalidXLogRecPtr;
	long nap_ms = SHORTEST_NAP_MS;

	while (!should_leave())
	{
		XLogRecPtr lsn = gbm_wal_logged_end().lsn;

		nap_ms = lsn == last_lsn ? Min(2 * nap_ms, LONGEST_NAP_MS) : SHORTEST_NAP_MS;
		last_lsn = lsn;
		gbm_wait_briefly(GBM_WAIT_VERDICT_WORKER_MAIN, work_once(chores) ? 0 : nap_ms);
	}
	proc_exit(0);
}
