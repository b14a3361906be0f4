/*
 * wal_pages.c
 *	  Steps over the headers of WAL pages, and names WAL files.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "internals/wal_pages.h"

StaticAssertDecl(SizeOfXLogShortPHD == MAXALIGN(SizeOfXLogShortPHD) &&
                     SizeOfXLogLongPHD == MAXALIGN(SizeOfXLogLongPHD),
                 "a record can begin right after a page's header");

static size_t
header_bytes(XLogRecPtr page)
{
	return XLogSegmentOffset(page, wal_segment_size) == 0 ? SizeOfXLogLongPHD : SizeOfXLogShortPHD;
}

XLogRecPtr
gbm_wal_last_record_end(void)
{
	XLogRecPtr next_record = GetXLogInsertRecPtr();
	XLogRecPtr page = next_record - next_record % XLOG_BLCKSZ;

	return next_record == page + header_bytes(page) ? page : next_record;
}

XLogRecPtr
gbm_wal_next_record(XLogRecPtr record_end)
{
	return record_end % XLOG_BLCKSZ == 0 ? record_end + header_bytes(record_end) : record_end;
}

/* The decoder takes a page with nothing but a header for a broken one. */
size_t
gbm_wal_least_page_bytes(size_t nneeded)
{
	return Max(nneeded, SizeOfXLogShortPHD + 1);
}

void
gbm_wal_file_path(char path[MAXPGPATH], TimeLineID timeline, XLogSegNo segment)
{
	XLogFilePath(path, timeline, segment, wal_segment_size);
}
