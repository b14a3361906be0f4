/*
 * on_insert.h
 *	  Adding rows, with the share of maintenance that keeps the pending list short.
 */
#ifndef GBM_ON_INSERT_H
#define GBM_ON_INSERT_H

#include "lib/stringinfo.h"
#include "storage/pending.h"

/* What a statement has learnt of an index.  It starts zeroed. */
typedef struct GbmInsertState
{
	GbmTail tail;
	uint64 added_bytes;
	bool has_waited_in_vain; /* for the merge lock, and has not had it since */
} GbmInsertState;

/*
 * Appends the rows from the cursor on to the pending list.  Even after an error, the cursor stands
 * behind the last that went in.
 *
 * It flushes and merges when that is due.  If another backend is doing so and has fallen behind, it
 * waits for a bounded time.  That is optional work, as optional_work.h defines it.
 */
extern void gbm_insert_pending_rows(Relation index, GbmInsertState *state, StringInfo rows);

/* The same, but rows that would call for a flush become segments at once, if they can. */
extern void gbm_insert_many_rows(Relation index, GbmInsertState *state, StringInfo rows);

#endif
