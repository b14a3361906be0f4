/*
 * follower.c
 *	  Turns WAL records into events, and applies them to the tables.
 *
 * A process reads a batch of records with no lock held.  Under the lock it then applies those that
 * nobody has applied meanwhile, and advances the shared position in the same instant.
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "catalog/pg_control.h"
#include "commands/dbcommands_xlog.h"
#include "miscadmin.h"

#include "storage/test_point.h"
#include "verdicts/follower.h"
#include "verdicts/pages.h"
#include "verdicts/wal_reader.h"

#define MAX_EVENTS 1024
#define MAX_RECORDS 4096

/* Reading this much WAL takes about as long as judging a page. */
#define WAL_BYTES_PER_PAGE 4096

typedef enum EventKind
{
	EVENT_PAGE,         /* a page has changed */
	EVENT_FILE,         /* a relation's file has been made or truncated */
	EVENT_NEW_DATABASE, /* a database's files have been made or moved */
	EVENT_DROPPED_DATABASE
} EventKind;

typedef struct Event
{
	XLogRecPtr lsn; /* where its record begins */
	EventKind kind;
	GbmLocator locator;
	BlockNumber block;
} Event;

typedef struct Batch
{
	GbmFollowed end;
	bool is_unreadable; /* what comes after the end */
	uint32 nevents;
	Event events[MAX_EVENTS];
} Batch;

void
gbm_follower_restart(void)
{
	GbmWalPosition start = gbm_wal_logged_end();

	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
	{
		if (!gbm_test_point("forget_at_restart"))
			gbm_table_forget(table);
	}
	*gbm_tables_followed() = (GbmFollowed){start.timeline, start.lsn, start.lsn};
}

uint64
gbm_follower_lag(GbmWalPosition position)
{
	XLogRecPtr followed = gbm_tables_followed()->lsn;

	return position.lsn > followed ? position.lsn - followed : 0;
}

static Event *
add_event(Batch *batch, const XLogReaderState *record, EventKind kind)
{
	Event *event = &batch->events[batch->nevents++];

	*event = (Event){.lsn = record->ReadRecPtr, .kind = kind};
	return event;
}

static void
add_page_events(Batch *batch, XLogReaderState *record)
{
	for (int id = 0; id <= XLogRecMaxBlockId(record); id++)
	{
		GbmLocator locator;
		ForkNumber fork;
		BlockNumber block;

		if (XLogRecGetBlockTagExtended(record, id, &locator, &fork, &block, NULL) &&
		    fork == MAIN_FORKNUM)
		{
			Event *event = add_event(batch, record, EVENT_PAGE);

			event->locator = locator;
			event->block = block;
		}
	}
}

StaticAssertDecl(offsetof(xl_dbase_create_file_copy_rec, db_id) == 0 &&
                     offsetof(xl_dbase_create_wal_log_rec, db_id) == 0 &&
                     offsetof(xl_dbase_drop_rec, db_id) == 0,
                 "every record about a database begins with its OID");

static void
add_events(Batch *batch, XLogReaderState *record)
{
	RmgrId manager = XLogRecGetRmid(record);
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	const void *data = XLogRecGetData(record);

	if (manager == RM_SMGR_ID)
		add_event(batch, record, EVENT_FILE)->locator =
			type == XLOG_SMGR_CREATE ? gbm_record_locator((const xl_smgr_create *) data)
									 : gbm_record_locator((const xl_smgr_truncate *) data);
	else if (manager == RM_DBASE_ID)
	{
		EventKind kind = type == XLOG_DBASE_DROP ? EVENT_DROPPED_DATABASE : EVENT_NEW_DATABASE;

		gbm_locator_database(add_event(batch, record, kind)->locator) = *(const Oid *) data;
	}

	/* A hint bit changes no verdict, and judging a page sets some. */
	else if (manager != RM_XLOG_ID || type != XLOG_FPI_FOR_HINT)
		add_page_events(batch, record);
}

static void
read_batch(Batch *batch, GbmWalReader *reader, GbmFollowed start)
{
	GbmWalOutcome outcome = GBM_WAL_RECORD;

	batch->end = start;
	batch->nevents = 0;
	gbm_wal_reader_seek(reader, start.next_record);
	for (int i = 0; i < MAX_RECORDS && batch->nevents + XLR_MAX_BLOCK_ID < MAX_EVENTS; i++)
	{
		outcome = gbm_wal_reader_next(reader);
		if (outcome != GBM_WAL_RECORD)
			break;
		add_events(batch, reader->record);
		batch->end.lsn = batch->end.next_record = reader->record->EndRecPtr;
	}
	if (outcome == GBM_WAL_AT_LIMIT)
		batch->end.lsn = Max(batch->end.lsn, reader->limit.lsn);
	batch->is_unreadable = outcome == GBM_WAL_UNREADABLE;
}

/* A table may have been enrolled while the record of its database's creation was still unread. */
static void
forget_database(Oid database, bool is_dropped)
{
	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
	{
		if (gbm_locator_database(table->locator) != database || gbm_test_point("forget_database"))
			continue;
		if (is_dropped)
			gbm_tables_remove(table);
		else
			gbm_table_forget(table);
	}
}

static void
apply_event(const Event *event)
{
	if (event->kind == EVENT_NEW_DATABASE || event->kind == EVENT_DROPPED_DATABASE)
	{
		forget_database(gbm_locator_database(event->locator),
		                event->kind == EVENT_DROPPED_DATABASE);
		return;
	}

	GbmTable *table = gbm_tables_find(event->locator);

	if (table != NULL && event->kind == EVENT_PAGE)
		gbm_pages_touch(table, event->block);
	else if (table != NULL)
		gbm_table_forget(table);
}

/* The shared position never goes back, so the batch began at or before it.  Returns it. */
static GbmFollowed
apply_batch(const Batch *batch)
{
	gbm_arena_lock(LW_EXCLUSIVE);

	GbmFollowed *followed = gbm_tables_followed();

	if (followed->timeline == batch->end.timeline &&
	    followed->next_record <= batch->end.next_record)
	{
		for (uint32 i = 0; i < batch->nevents; i++)
		{
			if (batch->events[i].lsn >= followed->next_record)
				apply_event(&batch->events[i]);
		}
		followed->next_record = batch->end.next_record;
		followed->lsn = Max(followed->lsn, batch->end.lsn);
		if (batch->is_unreadable)
			gbm_follower_restart();
	}

	GbmFollowed result = *followed;

	gbm_arena_unlock();
	return result;
}

static bool
is_short_of(GbmFollowed followed, GbmWalPosition position)
{
	return followed.timeline == position.timeline && followed.lsn < position.lsn;
}

static GbmFollowed
read_up_to(GbmFollowed followed, GbmWalPosition limit)
{
	GbmWalReader reader;

	if (!is_short_of(followed, limit) || !gbm_wal_reader_open(&reader, limit))
		return followed;

	Batch *batch = palloc(sizeof(Batch));

	while (is_short_of(followed, limit))
	{
		CHECK_FOR_INTERRUPTS();
		read_batch(batch, &reader, followed);
		followed = apply_batch(batch);
	}
	pfree(batch);
	gbm_wal_reader_close(&reader);
	return followed;
}

/* Under the lock. */
static bool
must_restart(GbmWalPosition target, uint64 patience_bytes)
{
	uint64 lag = gbm_follower_lag(target);
	uint64 nsettled = 0;

	/* It may be the target that is out of date. */
	if (gbm_tables_followed()->timeline != target.timeline)
		return gbm_tables_followed()->timeline != gbm_wal_readable_end().timeline;
	if (lag <= patience_bytes)
		return false;
	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
		nsettled += table->epoch.counts[GBM_PAGE_SETTLED];
	return lag - patience_bytes > nsettled * WAL_BYTES_PER_PAGE;
}

bool
gbm_follow(GbmWalPosition target, uint64 max_bytes, uint64 patience_bytes)
{
	gbm_arena_lock(LW_SHARED);
	if (must_restart(target, patience_bytes))
	{
		gbm_arena_unlock();
		gbm_arena_lock(LW_EXCLUSIVE);
		if (must_restart(target, patience_bytes))
			gbm_follower_restart();
	}

	GbmFollowed followed = *gbm_tables_followed();

	gbm_arena_unlock();
	followed = read_up_to(
		followed, (GbmWalPosition){target.timeline, Min(target.lsn, followed.lsn + max_bytes)});
	return followed.timeline == target.timeline && followed.lsn >= target.lsn;
}
