/*
 * horizon.h
 *	  Positions in the WAL: how far it can be read, and how far a snapshot needs it read.
 */
#ifndef GBM_HORIZON_H
#define GBM_HORIZON_H

#include "access/xlogdefs.h"

#include "verdicts/ended.h"

typedef struct GbmWalPosition
{
	TimeLineID timeline;
	XLogRecPtr lsn;
} GbmWalPosition;

/* How far the WAL has been flushed, which may be inside a record; on a standby, replayed. */
extern GbmWalPosition gbm_wal_readable_end(void);

/* The end of the last record that has been inserted; on a standby, replayed. */
extern GbmWalPosition gbm_wal_logged_end(void);

/*
 * A readable position that lies after every record of every transaction that has ended for the
 * snapshot, and of the current transaction.  It flushes the WAL if any of them is not yet on disk.
 */
extern GbmWalPosition gbm_horizon_of_snapshot(const GbmEnded *ended);

/* A readable position that lies after every record so far.  It flushes the WAL. */
extern GbmWalPosition gbm_horizon_of_present(void);

#endif
