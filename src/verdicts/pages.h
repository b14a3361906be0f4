/*
 * pages.h
 *	  The state, the round and the verdict of each page of a table.
 *
 * The caller holds the arena's lock, exclusively unless the table is const.  Whatever allocates
 * returns false if there is no room, and leaves the table sound even if it raises an error.
 */
#ifndef GBM_PAGES_H
#define GBM_PAGES_H

#include "utils/snapshot.h"

#include "verdicts/tables.h"

/* Adds touched pages until there are so many. */
extern bool gbm_pages_extend(GbmTable *table, BlockNumber npages);

extern GbmPageState gbm_pages_state(const GbmTable *table, BlockNumber block);

/* Any block may be given.  A settled page loses its verdict. */
extern void gbm_pages_touch(GbmTable *table, BlockNumber block);
extern void gbm_pages_touch_all_passed(GbmTable *table);

/*
 * Finds up to max_blocks pages that are touched, or wait for a transaction that has ended for the
 * snapshot, and makes them passed.  Successive calls go round the table.  Without has_room,
 * it leaves those for whose verdicts no memory has been allocated.
 */
extern uint32 gbm_pages_claim(GbmTable *table, Snapshot snapshot, bool has_room,
                              BlockNumber *blocks, uint32 max_blocks);

extern bool gbm_pages_settle(GbmTable *table, const GbmSettledPage *page);
extern bool gbm_pages_make_wait(GbmTable *table, BlockNumber block, TransactionId xid);

/* These do the work of their namesakes in verdicts.h. */
extern void gbm_pages_copy_settled(const GbmTable *table, GbmRound through, BlockNumber first,
                                   uint32 nwords, uint64 *words);
extern uint32 gbm_pages_list(const GbmTable *table, GbmRound after, GbmRound through,
                             GbmWindow *blocks, GbmSettledPage *listed, uint32 max_pages);
extern bool gbm_pages_look_up(const GbmTable *table, BlockNumber block, GbmSettledPage *page);

#endif
