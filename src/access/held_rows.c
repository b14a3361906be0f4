/*
 * held_rows.c
 *	  Keeps a list of the indexes that rows are held for, and releases those rows in time.
 *
 * Only COPY holds rows.  The tuple of an INSERT ... ON CONFLICT can die at once, and VACUUM could
 * then give its TID to another before the index had heard of it.
 */
#include "postgres.h"

#include "compat.h"

#include "access/genam.h"
#include "access/held_rows.h"
#include "access/xact.h"
#include "commands/copy.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "segment/build/budget.h"
#include "segment/maintain/on_insert.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* The fraction of maintenance_work_mem for the rows of all indexes together. */
#define HELD_SHARE 4

/* Writing this much holds up other merges no longer than a merge of young segments may. */
#define MAX_HELD_BYTES ((size_t) 64 << 20)

/* It lives in TopTransactionContext, which outlasts the COPY's memory in an abort. */
struct GbmHeldRows
{
	Oid index;
	SubTransactionId subtransaction;
	GbmInsertState state;
	StringInfoData rows; /* without data unless it is among the holders */
	dlist_node link;
};

static dlist_head holders = DLIST_STATIC_INIT(holders);
static size_t held_bytes; /* the holders' buffers, used or not */

/* A comparison function may run a query. */
static bool is_releasing;

static ExecutorRun_hook_type next_run_hook;

static void
drop_rows(GbmHeldRows *held)
{
	dlist_delete(&held->link);
	held_bytes -= held->rows.maxlen;
	gbm_maintenance_set_aside(held_bytes);
	pfree(held->rows.data);
	held->rows = (StringInfoData){0};
}

/* A trigger may catch an error from here, and the next release then goes on at the cursor. */
static void
release(GbmHeldRows *held)
{
	Relation index = index_open(held->index, NoLock);
	bool was_releasing = is_releasing;

	is_releasing = true;
	PG_TRY();
	{
		gbm_insert_many_rows(index, &held->state, &held->rows);
	}
	PG_FINALLY();
	{
		is_releasing = was_releasing;
	}
	PG_END_TRY();
	index_close(index, NoLock);
	drop_rows(held);
}

void
gbm_held_rows_release_all(void)
{
	while (!dlist_is_empty(&holders) && !is_releasing)
		release(dlist_head_element(GbmHeldRows, link, &holders));
}

/*
 * COPY has its callback on top while it inserts, and whatever it calls that can run a statement
 * puts another there.  A serializable reader must find the row or be found by it, at once.
 */
GbmHeldRows *
gbm_held_rows_begin(Relation index)
{
	if (!GBM_HAS_INSERT_CLEANUP || IsolationIsSerializable() || error_context_stack == NULL ||
	    error_context_stack->callback != CopyFromErrorCallback)
		return NULL;

	GbmHeldRows *held = MemoryContextAllocZero(TopTransactionContext, sizeof(GbmHeldRows));

	held->index = RelationGetRelid(index);
	held->subtransaction = GetCurrentSubTransactionId();
	return held;
}

static size_t
capacity_for(const StringInfoData *rows, int nbytes)
{
	return pg_nextpower2_size_t((size_t) rows->len + nbytes);
}

static void
make_room(GbmHeldRows *held, int nbytes)
{
	StringInfo rows = &held->rows;

	if (held_bytes - rows->maxlen + capacity_for(rows, nbytes) >
	    Min((size_t) maintenance_work_mem * 1024 / HELD_SHARE, MAX_HELD_BYTES))
		gbm_held_rows_release_all();

	size_t capacity = capacity_for(rows, nbytes);

	if (rows->data != NULL)
		rows->data = repalloc(rows->data, capacity);
	else
	{
		rows->data = MemoryContextAlloc(TopTransactionContext, capacity);
		dlist_push_tail(&holders, &held->link);
	}
	held_bytes += capacity - rows->maxlen;
	gbm_maintenance_set_aside(held_bytes);
	rows->maxlen = (int) capacity;
}

void
gbm_held_rows_add(GbmHeldRows *held, const StringInfoData *row)
{
	StringInfo rows = &held->rows;

	if (row->len > rows->maxlen - rows->len)
		make_room(held, row->len);
	memcpy(rows->data + rows->len, row->data, row->len);
	rows->len += row->len;
}

void
gbm_held_rows_end(GbmHeldRows *held)
{
	if (held->rows.data != NULL)
		release(held);
	pfree(held);
}

/* Later subtransactions have higher ids. */
static void
drop_rows_since(SubTransactionId subtransaction)
{
	dlist_mutable_iter each;

	dlist_foreach_modify (each, &holders)
	{
		GbmHeldRows *held = dlist_container(GbmHeldRows, link, each.cur);

		if (held->subtransaction >= subtransaction)
			drop_rows(held);
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId ended, SubTransactionId parent,
                   void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		drop_rows_since(ended);
}

/* Another extension's COPY could forget to close its indexes. */
static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_ABORT)
		drop_rows_since(TopSubTransactionId);
	else if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
	         !dlist_is_empty(&holders))
		elog(ERROR, "a COPY has ended without closing a gpubitmap index");
}

/* Each FETCH from a cursor comes here, and parallel workers start only afterwards. */
static void
run_executor(GBM_EXECUTOR_RUN_PARAMETERS)
{
	gbm_held_rows_release_all();
	(next_run_hook ? next_run_hook : standard_ExecutorRun)(GBM_EXECUTOR_RUN_ARGUMENTS);
}

void
gbm_held_rows_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}
