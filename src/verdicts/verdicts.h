/*
 * verdicts.h
 *	  What a query may know, without reading them, of heap pages that are not all-visible.
 *
 * A page's verdict is the set of its root offsets that lead to a visible row.  A page is settled
 * while it has a verdict and no WAL record is known to have touched it since.  Verdicts are
 * published in rounds, which each table numbers from 1.  An epoch is the time from a table's first
 * round until its verdicts are forgotten, which may happen at any moment.
 *
 * After gbm_verdicts_open(), whenever a call here finds a page settled by a round up to
 * verdicts->round, its verdict lists exactly the rows that the snapshot sees.  A page may be
 * settled at one call and not at the next, and what was read earlier stays true for the snapshot.
 * docs/visibility.md argues why.
 *
 * Each call takes a shared lock briefly, and those that return bool return false, with their
 * output undefined, if the epoch has ended.
 */
#ifndef GBM_VERDICTS_H
#define GBM_VERDICTS_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "verdicts/verdict.h"

/*
 * Reads the WAL as far as the snapshot needs, and sees to it that the table's changed pages get
 * judged: by a worker, or if none is running, a bounded number of them here.  False if verdicts
 * cannot be used.  Call it only for a table that has pages which are not all-visible, since it
 * starts a worker.  The caller holds a lock on the heap and no buffer lock, and has made sure that
 * its isolation level lets it skip the heap.  Raises no error but a cancel.
 */
extern bool gbm_verdicts_open(GbmVerdicts *verdicts, Relation heap, Snapshot snapshot);

/* The newest round published so far, covered or not.  0 if there is none or the epoch has ended. */
extern GbmRound gbm_verdicts_newest_round(const GbmVerdicts *verdicts);

/*
 * Sets bit 2 i of words[w] if page first + 32 w + i is settled by a round up to through, and clears
 * all other bits.  That is the visibility map's layout, on a little-endian machine.  first is a
 * multiple of 32, and pages beyond the table's end may be asked for.
 */
extern bool gbm_verdicts_copy_settled(const GbmVerdicts *verdicts, GbmRound through,
                                      BlockNumber first, uint32 nwords, uint64 *words);

/*
 * Lists, in ascending order, up to *npages pages of *blocks that are settled by a round later than
 * after and up to through.  Sets *npages to their number, and advances blocks->first past them: the
 * listing is complete when the window is empty.  The cost follows the pages of rounds after after.
 */
extern bool gbm_verdicts_list(const GbmVerdicts *verdicts, GbmRound after, GbmRound through,
                              GbmWindow *blocks, GbmSettledPage *pages, uint32 *npages);

/* Is the page settled, by any round?  The caller compares page->round with what it covers. */
extern bool gbm_verdicts_look_up(const GbmVerdicts *verdicts, BlockNumber block,
                                 GbmSettledPage *page);

/*
 * Flushes and follows all WAL written so far, or on a standby all that has been replayed.  After
 * that, no settled page has a verdict older than any change made before the call.  False if that
 * is more WAL than a query should read, or if the epoch has ended.
 */
extern bool gbm_verdicts_follow_to_end(const GbmVerdicts *verdicts);

typedef struct GbmUnsettled
{
	double npages;
	double nlasting; /* of those, how many will stay so even after a query has asked for them */
} GbmUnsettled;

/*
 * For the planner: of the table's nchanged pages that are not all-visible, how many is a query
 * likely to find unsettled?  Takes no more than a shared lock, and starts nothing.
 */
extern GbmUnsettled gbm_verdicts_expect_unsettled(Relation heap, double nchanged);

#endif
