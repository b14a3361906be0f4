/*
 * wal_pages.h
 *	  Where records lie in the WAL's pages and files, which is private to xlog.c.
 *
 * Each page starts with a header, and the first of a file with a longer one.  So if a record fills
 * its page, the position where it ends is not the one where the next record begins.
 */
#ifndef GBM_WAL_PAGES_H
#define GBM_WAL_PAGES_H

#include "access/xlogdefs.h"

/* The end of the last record inserted so far, which unlike the insert position can be flushed. */
extern XLogRecPtr gbm_wal_last_record_end(void);

/* Where the record begins that follows the end of another. */
extern XLogRecPtr gbm_wal_next_record(XLogRecPtr record_end);

/* The fewest bytes of a page that the decoder of records accepts, if it needs this many. */
extern size_t gbm_wal_least_page_bytes(size_t nneeded);

/* The file that holds the wal_segment_size bytes of a segment, from the data directory. */
extern void gbm_wal_file_path(char path[MAXPGPATH], TimeLineID timeline, XLogSegNo segment);

#endif
