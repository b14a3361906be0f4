/*
 * generic_record.c
 *	  Knows the layout of a generic WAL record, which is private to generic_xlog.c.
 *
 * The record has no main data.  Each block's data is a list of fragments without padding: an
 * offset, a length, and that many bytes.
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "access/xloginsert.h"
#include "internals/generic_record.h"
#include "storage/bufmgr.h"

StaticAssertDecl(sizeof(GbmFragment) == 2 * sizeof(OffsetNumber) &&
                     offsetof(GbmFragment, offset) == 0,
                 "a GbmFragment is logged as it is, as a fragment's header");
StaticAssertDecl(BLCKSZ <= (OffsetNumber) -1, "a fragment can reach every byte of a page");

/* Each fragment takes two of the pieces that a record may have without XLogEnsureRecordSpace(). */
#define MAX_FRAGMENTS 8
StaticAssertDecl(2 * MAX_FRAGMENTS <= XLR_NORMAL_RDATAS, "the fragments fit an ordinary record");

void
gbm_log_fragments(Buffer buffer, const GbmFragment *fragments, int count)
{
	Page page = BufferGetPage(buffer);

	Assert(count <= MAX_FRAGMENTS);
	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	for (int i = 0; i < count; i++)
	{
		XLogRegisterBufData(0, (char *) &fragments[i], sizeof(GbmFragment));
		XLogRegisterBufData(0, page + fragments[i].offset, fragments[i].length);
	}

	XLogRecPtr end = XLogInsert(RM_GENERIC_ID, 0);

	PageSetLSN(page, end);
}
