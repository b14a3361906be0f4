/*
 * verdicts_view.c
 *	  The rows of the view gpubitmap_verdicts.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "verdicts/follower.h"
#include "verdicts/launcher.h"
#include "verdicts/tables.h"

typedef enum Column
{
	COLUMN_RELATION,
	COLUMN_SETTLED_PAGES,
	COLUMN_UNSETTLED_PAGES,
	COLUMN_MEMORY_BYTES,
	COLUMN_MEMORY_FULL,
	COLUMN_LAG_BYTES,
	COLUMN_ROUNDS,
	COLUMN_WORKER_PID,
	COLUMN_COUNT
} Column;

typedef struct Row
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Row;

static Row
describe_table(const GbmTable *table, GbmWalPosition wal_end, int worker_pid)
{
	const GbmTableEpoch *epoch = &table->epoch;
	int64 nunsettled = (int64) epoch->counts[GBM_PAGE_TOUCHED] + epoch->counts[GBM_PAGE_WAITING];

	return (Row){.values = {[COLUMN_RELATION] = ObjectIdGetDatum(table->relation),
	                        [COLUMN_SETTLED_PAGES] = Int64GetDatum(epoch->counts[GBM_PAGE_SETTLED]),
	                        [COLUMN_UNSETTLED_PAGES] = Int64GetDatum(nunsettled),
	                        [COLUMN_MEMORY_BYTES] = Int64GetDatum((int64) table->account.nbytes),
	                        [COLUMN_MEMORY_FULL] = BoolGetDatum(epoch->full_until_ns != 0),
	                        [COLUMN_LAG_BYTES] = Int64GetDatum((int64) gbm_follower_lag(wal_end)),
	                        [COLUMN_ROUNDS] = Int64GetDatum(epoch->newest_round),
	                        [COLUMN_WORKER_PID] = Int32GetDatum(worker_pid)},
	             .nulls = {[COLUMN_WORKER_PID] = worker_pid == 0 || !table->wants_worker}};
}

static int
describe_tables(Row *rows)
{
	GbmWalPosition wal_end = gbm_wal_readable_end();
	int worker_pid = gbm_launcher_worker_pid();
	int nrows = 0;

	gbm_arena_lock(LW_SHARED);
	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
	{
		if (gbm_locator_database(table->locator) == MyDatabaseId)
			rows[nrows++] = describe_table(table, wal_end, worker_pid);
	}
	gbm_arena_unlock();
	return nrows;
}

PG_FUNCTION_INFO_V1(gpubitmap_verdict_status);

Datum
gpubitmap_verdict_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	if (set->setDesc->natts != COLUMN_COUNT)
		elog(ERROR, "gpubitmap_verdict_status has the wrong number of output columns");
	if (!gbm_tables_attach(false))
		return (Datum) 0;

	Row *rows = palloc(GBM_MAX_TABLES * sizeof(Row));
	int nrows = describe_tables(rows);

	/* A dropped table keeps its slot until a worker notices, or the room is needed. */
	for (int i = 0; i < nrows; i++)
	{
		if (SearchSysCacheExists1(RELOID, rows[i].values[COLUMN_RELATION]))
			tuplestore_putvalues(set->setResult, set->setDesc, rows[i].values, rows[i].nulls);
	}
	return (Datum) 0;
}
