/*
 * ledger.h
 *	  The hidden rows of all an index's segments, shared between processes and kept up to date.
 *
 * A ledger holds every row that the verdicts of one epoch hide, up to some round.  Whoever finds it
 * behind adds the later rounds and shares the result, so each verdict is looked at about once.
 * Nobody waits for anybody: if two processes do the same work, the first one's is kept.
 */
#ifndef GBM_LEDGER_H
#define GBM_LEDGER_H

#include "segment/view.h"
#include "visibility/hidden_rows.h"

typedef enum GbmLedgerOutcome
{
	GBM_LEDGER_READ,
	GBM_LEDGER_UNAVAILABLE, /* the verdicts cannot be used after all */
	GBM_LEDGER_VIEW_EXPIRED
} GbmLedgerOutcome;

/*
 * Fills in rows[], which starts zeroed, for each of the view's segments that reaches into the
 * range.  They hold every row hidden by a verdict that is still standing afterwards, and whose
 * round the snapshot covers.  Only a base may rest on later rounds.  All that stays until
 * CurrentMemoryContext is reset.
 */
extern GbmLedgerOutcome gbm_ledger_read(const GbmVerdicts *verdicts, const GbmView *view,
                                        GbmWindow range, GbmHiddenRows *rows);

/*
 * For the worker: brings the ledgers of the table's indexes up to date, and with them what the GPU
 * holds, unless it is catching up and will replace those bases again at once.  It skips an index
 * that it cannot lock at once, and holds no lock on one afterwards.  False if it has left some new
 * segments for a later call, so as not to hold the table's lock for long.
 */
extern bool gbm_ledgers_refresh(Relation heap, const GbmVerdicts *verdicts, bool is_catching_up);

#endif
