/*
 * logged_append.c
 *	  Writes the generic WAL record of an append directly.
 *
 * GenericXLogFinish() would find the change by copying the page twice and comparing it byte by
 * byte, which costs as much as all the rest of an INSERT.  An append knows what it changed.  The
 * record is an ordinary generic one, which any server replays: a list of fragments, each an offset,
 * a length and that many bytes.  The tests replay it under wal_consistency_checking.
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "internals/generic_record.h"
#include "utils/rel.h"

/* pd_lower, the new bytes, and the checksum. */
#define NFRAGMENTS 3

typedef struct FragmentHeader
{
	OffsetNumber offset;
	OffsetNumber length;
} FragmentHeader;

static void
log_fragments(Buffer buffer, FragmentHeader fragments[NFRAGMENTS])
{
	Page page = BufferGetPage(buffer);

	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	for (int i = 0; i < NFRAGMENTS; i++)
	{
		XLogRegisterBufData(0, (char *) &fragments[i], sizeof(FragmentHeader));
		XLogRegisterBufData(0, page + fragments[i].offset, fragments[i].length);
	}

	XLogRecPtr end = XLogInsert(RM_GENERIC_ID, 0);

	PageSetLSN(page, end);
}

void
gbm_logged_append(Relation index, Buffer buffer, const char *bytes, size_t nbytes)
{
	Page page = BufferGetPage(buffer);
	FragmentHeader fragments[NFRAGMENTS] = {
		{offsetof(PageHeaderData, pd_lower), sizeof(LocationIndex)},
		{((PageHeader) page)->pd_lower, nbytes},
		{(char *) &gbm_page_trailer(page)->crc - page, sizeof(pg_crc32c)},
	};

	START_CRIT_SECTION();
	gbm_page_append(page, bytes, nbytes);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		log_fragments(buffer, fragments);
	END_CRIT_SECTION();
}
