/*
 * follower.h
 *	  Reads the WAL on behalf of all tables, and unsettles the pages that it touches.
 *
 * Any process may follow, and none waits for another.  gbm_tables_attach() has succeeded.
 */
#ifndef GBM_FOLLOWER_H
#define GBM_FOLLOWER_H

#include "verdicts/horizon.h"

/* Under the arena's exclusive lock: forgets all verdicts, and follows from the present on. */
extern void gbm_follower_restart(void);

/* Under the arena's lock: the bytes of WAL before the position that have yet to be followed. */
extern uint64 gbm_follower_lag(GbmWalPosition position);

/*
 * Follows up to max_bytes of the WAL towards a readable position, and returns true if all before it
 * has then been followed.  It restarts, which ends every epoch, if the WAL cannot be read or the
 * timeline has changed.  It also does so if reading would take longer than judging all settled
 * pages again, by more than the time to read patience_bytes.
 */
extern bool gbm_follow(GbmWalPosition target, uint64 max_bytes, uint64 patience_bytes);

#endif
