/*
 * wal_reader.c
 *	  Feeds PostgreSQL's decoder of WAL records from pg_wal.
 *
 * The server's own callbacks wait for more WAL, and raise an error if a file is gone.  A file that
 * has been recycled meanwhile fails the decoder's checks of page addresses and checksums.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include "internals/wal_pages.h"
#include "verdicts/wal_reader.h"

static void
close_file(GbmWalReader *reader)
{
	if (reader->file >= 0)
		CloseTransientFile(reader->file);
	reader->file = -1;
}

static bool
open_file(GbmWalReader *reader, XLogSegNo segment)
{
	char path[MAXPGPATH];

	if (reader->file >= 0 && reader->segment == segment)
		return true;
	close_file(reader);
	gbm_wal_file_path(path, reader->limit.timeline, segment);
	reader->file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	reader->segment = segment;
	return reader->file >= 0;
}

/* Returns how many of the page's bytes it has read, or -1. */
static int
read_page(XLogReaderState *state, XLogRecPtr page, int nneeded,
          XLogRecPtr record pg_attribute_unused(), char *buffer)
{
	GbmWalReader *reader = state->private_data;

	if (page + gbm_wal_least_page_bytes(nneeded) > reader->limit.lsn)
	{
		reader->met_limit = true;
		return -1;
	}
	if (!open_file(reader, page / wal_segment_size))
		return -1;

	int nbytes = (int) Min(reader->limit.lsn - page, XLOG_BLCKSZ);

	pgstat_report_wait_start(WAIT_EVENT_WAL_READ);

	ssize_t nread = pread(reader->file, buffer, nbytes, (off_t) (page % wal_segment_size));

	pgstat_report_wait_end();
	return nread == nbytes ? nbytes : -1;
}

bool
gbm_wal_reader_open(GbmWalReader *reader, GbmWalPosition limit)
{
	*reader = (GbmWalReader){.limit = limit, .file = -1};
	reader->record =
		XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), reader);
	return reader->record != NULL;
}

void
gbm_wal_reader_close(GbmWalReader *reader)
{
	close_file(reader);
	XLogReaderFree(reader->record);
}

void
gbm_wal_reader_seek(GbmWalReader *reader, XLogRecPtr record_end)
{
	XLogBeginRead(reader->record, gbm_wal_next_record(record_end));
}

GbmWalOutcome
gbm_wal_reader_next(GbmWalReader *reader)
{
	char *message;

	reader->met_limit = false;
	if (XLogReadRecord(reader->record, &message) != NULL)
		return GBM_WAL_RECORD;
	return reader->met_limit ? GBM_WAL_AT_LIMIT : GBM_WAL_UNREADABLE;
}
