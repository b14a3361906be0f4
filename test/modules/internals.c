/*
 * internals.c
 *	  Compares what src/internals makes of PostgreSQL's private layouts with what the server does.
 *
 * Each function raises an error at the first difference, and returns a count that shows how much it
 * has compared.  Nothing else may write WAL or use the table meanwhile.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "internals/generic_record.h"
#include "internals/visibility_map.h"
#include "internals/wal_pages.h"
#include "internals/warm.h"

PG_MODULE_MAGIC;

#define EXPECT(condition)                                                                          \
	do                                                                                             \
	{                                                                                              \
		if (!(condition))                                                                          \
			elog(ERROR, "not true: %s", #condition);                                               \
	} while (0)

PG_FUNCTION_INFO_V1(check_visibility_map);

/* Returns how many of the table's blocks are all-visible. */
Datum
check_visibility_map(PG_FUNCTION_ARGS)
{
	Relation heap = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer buffer = InvalidBuffer;
	int nvisible = 0;

	for (BlockNumber block = 0; block < RelationGetNumberOfBlocks(heap); block++)
	{
		const uint64 *words = gbm_map_page_words(heap, block, &buffer);
		uint64 word = words[block % GBM_BLOCKS_PER_MAP_PAGE / GBM_BLOCKS_PER_MAP_WORD];
		uint64 bits = gbm_map_word_in_order(word) & GBM_ALL_VISIBLE_WORD;
		bool is_visible = bits >> 2 * (block % GBM_BLOCKS_PER_MAP_WORD) & 1;

		EXPECT(is_visible == VM_ALL_VISIBLE(heap, block, &buffer));
		nvisible += is_visible;
	}
	EXPECT(gbm_map_page_words(heap, GBM_BLOCKS_PER_MAP_PAGE - 1, &buffer) != NULL);
	EXPECT(gbm_map_page_words(heap, GBM_BLOCKS_PER_MAP_PAGE, &buffer) == NULL);
	EXPECT(!BufferIsValid(buffer));
	relation_close(heap, AccessShareLock);
	PG_RETURN_INT32(nvisible);
}

PG_FUNCTION_INFO_V1(check_buffer_table);

/* Returns how many pages were found.  The last block asked for is beyond the table's end. */
Datum
check_buffer_table(PG_FUNCTION_ARGS)
{
	Relation heap = relation_open(PG_GETARG_OID(0), AccessShareLock);
	BlockNumber blocks[GBM_WARM_PAGES];
	Buffer buffers[GBM_WARM_PAGES];
	Page pages[GBM_WARM_PAGES];
	int last = GBM_WARM_PAGES - 1;
	int nfound = 0;

	for (int i = 0; i < last; i++)
	{
		blocks[i] = 2 * i;
		buffers[i] = ReadBuffer(heap, blocks[i]);
	}
	blocks[last] = RelationGetNumberOfBlocks(heap);
	gbm_warm_blocks(heap, blocks, GBM_WARM_PAGES, pages);
	for (int i = 0; i < last; i++)
	{
		EXPECT(pages[i] == NULL || pages[i] == BufferGetPage(buffers[i]));
		nfound += pages[i] != NULL;
		ReleaseBuffer(buffers[i]);
	}
	EXPECT(pages[last] == NULL);
	relation_close(heap, AccessShareLock);
	PG_RETURN_INT32(nfound);
}

/* Returns where the record ends. */
static XLogRecPtr
log_and_compare(int nbytes)
{
	static char filler[64];
	XLogRecPtr expected_start = gbm_wal_next_record(gbm_wal_last_record_end());

	XLogBeginInsert();
	XLogRegisterData(filler, nbytes);

	XLogRecPtr end = XLogInsert(RM_XLOG_ID, XLOG_NOOP);

	EXPECT(ProcLastRecPtr == expected_start);
	EXPECT(gbm_wal_last_record_end() == end);
	return end;
}

PG_FUNCTION_INFO_V1(check_wal_pages);

/* Returns how many of its records ended with a page.  The first one begins a file. */
Datum
check_wal_pages(PG_FUNCTION_ARGS)
{
	char path[MAXPGPATH];
	int nfilled = 0;

	(void) log_and_compare(1);
	(void) RequestXLogSwitch(false);
	EXPECT(gbm_wal_last_record_end() % wal_segment_size == 0);
	for (int i = 0; i < 20000; i++)
		nfilled += log_and_compare(1 + i % 61) % XLOG_BLCKSZ == 0;

	gbm_wal_file_path(path, GetWALInsertionTimeLine(), ProcLastRecPtr / wal_segment_size);
	XLogFlush(gbm_wal_last_record_end());
	EXPECT(access(path, R_OK) == 0);
	PG_RETURN_INT32(nfilled);
}

PG_FUNCTION_INFO_V1(overwrite_fragments);

/* Turns each "old" on the table's first page into "new", and returns how many it found. */
Datum
overwrite_fragments(PG_FUNCTION_ARGS)
{
	Relation heap = relation_open(PG_GETARG_OID(0), RowExclusiveLock);
	Buffer buffer = ReadBuffer(heap, 0);
	Page page = BufferGetPage(buffer);
	GbmFragment fragments[8];
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	for (OffsetNumber at = ((PageHeader) page)->pd_upper; at + 3 <= BLCKSZ && count < 8; at++)
	{
		if (memcmp(page + at, "old", 3) != 0)
			continue;
		fragments[count++] = (GbmFragment){at, 3};
		for (int i = 0; i < 3; i++)
			page[at + i] = "new"[i];
	}
	MarkBufferDirty(buffer);
	gbm_log_fragments(buffer, fragments, count);
	END_CRIT_SECTION();
	XLogFlush(PageGetLSN(page));
	UnlockReleaseBuffer(buffer);
	relation_close(heap, RowExclusiveLock);
	PG_RETURN_INT32(count);
}
