/*
 * pending.h
 *	  The pending list: a chain of pages that holds the rows which no segment has yet.
 *
 * A row is opaque here.  It goes into the tail page if it fits, and otherwise starts a fresh page,
 * or several.  Only the tail is open: no other page gains a byte, and no row ever moves.
 */
#ifndef GBM_PENDING_H
#define GBM_PENDING_H

#include "storage/free_space.h"

/* Whole rows from the front of the list, in CurrentMemoryContext. */
typedef struct GbmPendingRows
{
	char *bytes;
	uint64 nbytes;
	uint32 first_ordinal;
	uint32 npages;
	BlockNumber last_block;
	BlockNumber next_block; /* where the list went on */
	GbmRuns blocks;
} GbmPendingRows;

/* Where an inserter last found the tail.  It starts zeroed, and is checked at each use. */
typedef struct GbmTail
{
	GbmBlobId owner;
	uint32 ordinal;
	BlockNumber block;
	Buffer buffer; /* not pinned; InvalidBuffer if the tail is not known */
} GbmTail;

/* Appends a row of a MAXALIGNed size if the tail has room, which is the cheap and usual case. */
extern bool gbm_pending_try_tail(Relation index, GbmTail *tail, const char *row, size_t nbytes);

/* Appends it in any case.  True if the list gained a page. */
extern bool gbm_pending_append(Relation index, const char *row, size_t nbytes);

/* Returns the pages up to and with the tail, a number that lasts under the maintenance lock. */
extern uint32 gbm_pending_close_tail(Relation index);

/*
 * Copies the list that the metapage described: max_pages of it, and more only to finish a row.
 * False if a page has another owner by now.
 */
extern bool gbm_pending_read(Relation index, const GbmMeta *meta, uint32 max_pages,
                             GbmPendingRows *rows);

/*
 * Shows a copy of each page's payload in turn, and stores it if the callback returns true.  Hold
 * the maintenance lock.  Rows that are added meanwhile may be left out.
 */
typedef bool (*GbmPendingEditor)(char *payload, size_t nbytes, void *argument);
extern void gbm_pending_edit(Relation index, GbmPendingEditor editor, void *argument);

/* Unlinks the rows of closed pages from the front.  Their blocks are the caller's to free. */
extern void gbm_pending_consume(GbmMetaEdit *edit, const GbmPendingRows *rows);

/*
 * Adds the blocks of the list's first npages, and makes the caller's copy of the metapage describe
 * the rest of the list.  False if a page has another owner by now.
 */
extern bool gbm_pending_skip(Relation index, GbmMeta *meta, uint32 npages, GbmRuns *blocks);

#endif
