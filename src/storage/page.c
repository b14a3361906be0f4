/*
 * page.c
 *	  Reads, checks and writes single index pages, and lengthens the file.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xloginsert.h"
#include "common/hashfn.h"
#include "executor/instrument.h"
#include "internals/generic_record.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/page.h"
#include "storage/test_point.h"
#include "utils/rel.h"

/*
 * Testing a page's checksum at every read would double the cost of reading.  So for each buffer, a
 * backend remembers a tag: a hash of the identity of the page that last passed the test there.  A
 * page that comes from disk again is tested again, since either it is in another buffer, or
 * gbm_page_lock() has cleared the tag.
 */
#define CHECKED_SLOTS (1u << 19)
#define NOT_CHECKED 0

static uint32 checked_tags[CHECKED_SLOTS];
static uint32 check_generation;

static uint32 *
checked_tag_of(Buffer buffer)
{
	return &checked_tags[(uint32) buffer % CHECKED_SLOTS];
}

/* The lowest bit is set, so that no tag equals NOT_CHECKED. */
static uint32
tag_for(Buffer buffer, GbmBlobId owner, uint32 ordinal)
{
	uint32 page = murmurhash32((uint32) owner.low + ordinal);

	return murmurhash32(murmurhash32(page + (uint32) buffer) + check_generation) | 1;
}

static int64
blocks_read(void)
{
	return pgBufferUsage.shared_blks_read + pgBufferUsage.local_blks_read;
}

GbmBlobId
gbm_random_id(void)
{
	GbmBlobId id;

	if (!pg_strong_random(&id, sizeof(id)))
		elog(ERROR, "could not generate a random identifier");
	return id;
}

static int
hint_at_reindex(void)
{
	return errhint("Rebuild the index with REINDEX.");
}

void
gbm_corrupted(Relation index, const char *format, ...)
{
	char detail[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
	        errmsg("index \"%s\" is corrupted", RelationGetRelationName(index)),
	        errdetail_internal("%s", detail), hint_at_reindex());
	pg_unreachable();
}

/* The buffer manager reports a bad header or a short file by file name alone. */
static void
name_index_in_error(void *argument)
{
	Relation index = argument;

	if (geterrcode() == ERRCODE_DATA_CORRUPTED)
		hint_at_reindex();
	errcontext("while reading index \"%s\"", RelationGetRelationName(index));
}

Buffer
gbm_page_lock(Relation index, BlockNumber block, int mode)
{
	ErrorContextCallback context = {error_context_stack, name_index_in_error, index};

	/* To the buffer manager, this number would mean a new page. */
	if (block == InvalidBlockNumber)
		gbm_corrupted(index, "A list of pages ends early.");

	int64 nread_before = blocks_read();

	error_context_stack = &context;
	Buffer buffer = ReadBuffer(index, block);
	error_context_stack = context.previous;

	if (blocks_read() != nread_before)
		*checked_tag_of(buffer) = NOT_CHECKED;
	LockBuffer(buffer, mode);
	return buffer;
}

bool
gbm_page_is_well_formed(Page page)
{
	PageHeader header = (PageHeader) page;

	return header->pd_special == GBM_PAYLOAD_START + GBM_PAYLOAD_BYTES &&
	       header->pd_upper == header->pd_special && header->pd_lower >= GBM_PAYLOAD_START &&
	       header->pd_lower <= header->pd_upper && gbm_page_trailer(page)->page_id == GBM_PAGE_ID;
}

static pg_crc32c
payload_crc(Page page)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, PageGetContents(page), gbm_page_payload_bytes(page));
	return crc;
}

static void
check_payload(Relation index, Buffer buffer)
{
	Page page = BufferGetPage(buffer);

	if (!EQ_CRC32C(payload_crc(page), gbm_page_trailer(page)->crc))
		gbm_corrupted(index, "Block %u fails its checksum.", BufferGetBlockNumber(buffer));
}

bool
gbm_page_check(Relation index, Buffer buffer, GbmBlobId owner, uint32 ordinal)
{
	Page page = BufferGetPage(buffer);
	const GbmPageTrailer *trailer = gbm_page_trailer(page);

	if (!gbm_page_is_well_formed(page) || !gbm_same_id(trailer->owner, owner) ||
	    trailer->ordinal != ordinal)
		return false;

	uint32 tag = tag_for(buffer, owner, ordinal);

	if (*checked_tag_of(buffer) != tag)
		check_payload(index, buffer);
	*checked_tag_of(buffer) = tag;
	return true;
}

void
gbm_page_forget_checks(void)
{
	check_generation++;
}

void
gbm_page_init(Page page, const GbmPageTrailer *trailer)
{
	GbmPageTrailer *stored = gbm_page_trailer(page);

	PageInit(page, BLCKSZ, sizeof(GbmPageTrailer));
	*stored = *trailer;
	stored->page_id = GBM_PAGE_ID;
	INIT_CRC32C(stored->crc);
}

void
gbm_page_append(Page page, const void *bytes, size_t nbytes)
{
	PageHeader header = (PageHeader) page;

	Assert(header->pd_lower + nbytes <= header->pd_upper);
	memcpy(page + header->pd_lower, bytes, nbytes);
	header->pd_lower += nbytes;
	COMP_CRC32C(gbm_page_trailer(page)->crc, bytes, nbytes);
}

void
gbm_page_append_logged(Relation index, Buffer buffer, const void *bytes, size_t nbytes)
{
	Page page = BufferGetPage(buffer);
	GbmFragment changed[] = {
		{offsetof(PageHeaderData, pd_lower), sizeof(LocationIndex)},
		{((PageHeader) page)->pd_lower, nbytes},
		{(char *) &gbm_page_trailer(page)->crc - page, sizeof(pg_crc32c)},
	};

	START_CRIT_SECTION();
	gbm_page_append(page, bytes, nbytes);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		gbm_log_fragments(buffer, changed, lengthof(changed));
	END_CRIT_SECTION();
}

void
gbm_page_reseal(Relation index, Buffer original, Page copy)
{
	check_payload(index, original);
	gbm_page_trailer(copy)->crc = payload_crc(copy);
}

void
gbm_page_write(Relation index, BlockNumber block, const GbmPageTrailer *trailer, const void *bytes,
               size_t nbytes)
{
	Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, NULL);

	START_CRIT_SECTION();
	gbm_page_init(BufferGetPage(buffer), trailer);
	gbm_page_append(BufferGetPage(buffer), bytes, nbytes);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

void
gbm_file_extend(Relation index, BlockNumber nblocks)
{
	if (RelationGetNumberOfBlocks(index) >= nblocks)
		return;

	gbm_test_point("file_extending");
	LockRelationForExtension(index, ExclusiveLock);
	BlockNumber length = RelationGetNumberOfBlocks(index);
	if (length < nblocks)
		gbm_zero_extend(RelationGetSmgr(index), length, nblocks - length);
	UnlockRelationForExtension(index, ExclusiveLock);
}
