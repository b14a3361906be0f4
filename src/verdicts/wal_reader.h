/*
 * wal_reader.h
 *	  Reads the server's own WAL files up to a limit, and raises no error if they are missing.
 */
#ifndef GBM_WAL_READER_H
#define GBM_WAL_READER_H

#include "access/xlogreader.h"

#include "verdicts/horizon.h"

typedef enum GbmWalOutcome
{
	GBM_WAL_RECORD,
	GBM_WAL_AT_LIMIT, /* the next record does not end at or before the limit */
	GBM_WAL_UNREADABLE
} GbmWalOutcome;

typedef struct GbmWalReader
{
	XLogReaderState *record; /* the one last read */
	GbmWalPosition limit;
	bool met_limit;
	int file; /* or -1 */
	XLogSegNo segment;
} GbmWalReader;

/* The limit is no later than gbm_wal_readable_end().  False if there is no memory. */
extern bool gbm_wal_reader_open(GbmWalReader *reader, GbmWalPosition limit);
extern void gbm_wal_reader_close(GbmWalReader *reader);

/* Goes to the record that follows the end of another. */
extern void gbm_wal_reader_seek(GbmWalReader *reader, XLogRecPtr record_end);

extern GbmWalOutcome gbm_wal_reader_next(GbmWalReader *reader);

#endif
