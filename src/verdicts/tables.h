/*
 * tables.h
 *	  The tables whose changes are being followed, in shared memory.
 *
 * All is guarded by the arena's lock.  Functions that change anything need it exclusively.
 */
#ifndef GBM_VERDICTS_TABLES_H
#define GBM_VERDICTS_TABLES_H

#include "compat.h"

#include "access/xlogdefs.h"
#include "port/atomics.h"

#include "verdicts/arena.h"
#include "verdicts/verdict.h"

#define GBM_MAX_TABLES 2048

/* Two bits for each page. */
typedef enum GbmPageState
{
	GBM_PAGE_PASSED,  /* last seen all-visible, or being judged, or left for lack of room */
	GBM_PAGE_SETTLED, /* it has a verdict */
	GBM_PAGE_TOUCHED, /* it has changed, or has never been looked at */
	GBM_PAGE_WAITING, /* it can be judged once a transaction has ended */
	GBM_NPAGE_STATES
} GbmPageState;

/* What lasts for one epoch.  It starts zeroed. */
typedef struct GbmTableEpoch
{
	uint64 number;

	/* For pages.c */
	BlockNumber npages; /* nothing is known of later ones */
	bool has_grown;     /* a later one has been touched */
	uint32 nchunks;
	dsa_pointer states;
	dsa_pointer chunks;
	uint32 counts[GBM_NPAGE_STATES];
	BlockNumber cursor; /* where the search for pages to judge goes on */

	/* For history.c */
	GbmRound newest_round;
	dsa_pointer history;

	/* For round.c */
	uint64 ticket;        /* counts the rounds begun, of which only the last may publish */
	uint64 busy_until_ns; /* not 0 while that one has not finished */
	uint64 full_until_ns; /* not 0 if it has left pages for lack of room */
} GbmTableEpoch;

typedef struct GbmTable
{
	GbmLocator locator;
	Oid relation;             /* InvalidOid in a free slot */
	uint16 next_slot;         /* in its hash chain, plus one */
	bool wants_worker;        /* it is large enough for one */
	pg_atomic_uint64 used_ns; /* by a query; the shared lock is enough to set it */
	GbmAccount account;
	GbmTableEpoch epoch;
} GbmTable;

/* How far the WAL has been followed, for all tables together. */
typedef struct GbmFollowed
{
	TimeLineID timeline;
	XLogRecPtr lsn;         /* every record that ends here or earlier has been applied */
	XLogRecPtr next_record; /* where the first record that has not been applied begins */
} GbmFollowed;

/* Takes no lock.  The rest may be called only once this has succeeded. */
extern bool gbm_tables_attach(bool may_create);

extern GbmFollowed *gbm_tables_followed(void);

/* For a loop over all tables: the one after the given one, or after NULL the first. */
extern GbmTable *gbm_tables_next(const GbmTable *table);

extern GbmTable *gbm_tables_find(GbmLocator locator);

/* Replaces any table of the same files or OID.  NULL if all slots hold tables that are in use. */
extern GbmTable *gbm_tables_add(GbmLocator locator, Oid relation);
extern void gbm_tables_remove(GbmTable *table);

/* Removes the least recently used tables for as long as more than the limit is in use. */
extern void gbm_tables_trim(void);

/* Drops all that is known of the table, and begins a new epoch. */
extern void gbm_table_forget(GbmTable *table);

/* A handle on the table's epoch, with its newest round. */
extern GbmVerdicts gbm_table_handle(const GbmTable *table);

/* Takes the lock and returns the table.  Returns NULL, without the lock, if the epoch has ended. */
extern GbmTable *gbm_table_lock(const GbmVerdicts *verdicts, LWLockMode mode);

/* As gbm_arena_allocate(), but makes room by removing other tables that are idle. */
extern dsa_pointer gbm_table_allocate(GbmTable *table, size_t nbytes);

#endif
