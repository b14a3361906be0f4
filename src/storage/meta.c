/*
 * meta.c
 *	  Creates, checks and changes the metapage.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/meta.h"
#include "utils/rel.h"

StaticAssertDecl(sizeof(GbmMeta) == offsetof(GbmMeta, crc) + sizeof(pg_crc32c),
                 "the metapage's fields must not be padded");

static GbmMeta *
page_meta(Page page)
{
	return (GbmMeta *) PageGetContents(page);
}

static GbmRun *
page_free_list(Page page)
{
	return (GbmRun *) (page_meta(page) + 1);
}

static pg_crc32c
checksum(const void *bytes, size_t nbytes)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, nbytes);
	FIN_CRC32C(crc);
	return crc;
}

static void
seal(Page page)
{
	GbmMeta *meta = page_meta(page);
	size_t free_bytes = meta->nfree * sizeof(GbmRun);

	meta->free_crc = checksum(page_free_list(page), free_bytes);
	meta->crc = checksum(meta, offsetof(GbmMeta, crc));
	((PageHeader) page)->pd_lower = GBM_PAYLOAD_START + sizeof(GbmMeta) + free_bytes;
}

void
gbm_meta_create(Relation index, ForkNumber fork)
{
	GbmMeta meta = {
		.magic = GBM_MAGIC,
		.version = GBM_FORMAT_VERSION,
		.directory_id = gbm_random_id(),
		.pending_id = gbm_random_id(),
		.pending_head = InvalidBlockNumber,
		.pending_tail = InvalidBlockNumber,
		.end_block = GBM_META_BLOCK + 1,
	};

	if (RelationGetNumberOfBlocksInFork(index, fork) != 0)
		elog(ERROR, "index \"%s\" already contains data", RelationGetRelationName(index));

	Buffer buffer = ReadBufferExtended(index, fork, P_NEW, RBM_ZERO_AND_LOCK, NULL);
	Page page = BufferGetPage(buffer);

	START_CRIT_SECTION();
	gbm_page_init(page, &(GbmPageTrailer){.next = InvalidBlockNumber});
	*page_meta(page) = meta;
	seal(page);
	MarkBufferDirty(buffer);
	if (fork == INIT_FORKNUM || RelationNeedsWAL(index))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

/* The version is tested before anything that a later format might lay out differently. */
static Buffer
lock_checked(Relation index, int mode)
{
	Buffer buffer = gbm_page_lock(index, GBM_META_BLOCK, mode);
	Page page = BufferGetPage(buffer);
	const GbmMeta *meta = page_meta(page);

	if (meta->magic != GBM_MAGIC)
		gbm_corrupted(index, "Block 0 is not a metapage.");
	if (meta->version < GBM_OLDEST_FORMAT_VERSION || meta->version > GBM_FORMAT_VERSION)
		ereport(
			ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("index \"%s\" has format version %u, but this gpubitmap reads versions %u to %u",
		           RelationGetRelationName(index), meta->version, GBM_OLDEST_FORMAT_VERSION,
		           GBM_FORMAT_VERSION),
			errhint("Install the release of gpubitmap that wrote the index, or rebuild the "
		            "index with REINDEX."));
	if (!gbm_page_is_well_formed(page) || meta->nfree > GBM_MAX_FREE_RUNS ||
	    gbm_page_payload_bytes(page) != sizeof(GbmMeta) + meta->nfree * sizeof(GbmRun) ||
	    !EQ_CRC32C(meta->crc, checksum(meta, offsetof(GbmMeta, crc))))
		gbm_corrupted(index, "The metapage fails its checksum.");
	return buffer;
}

static void
check_free_list(Relation index, Page page)
{
	const GbmMeta *meta = page_meta(page);

	if (!EQ_CRC32C(meta->free_crc, checksum(page_free_list(page), meta->nfree * sizeof(GbmRun))))
		gbm_corrupted(index, "The free list fails its checksum.");
}

void
gbm_meta_read(Relation index, GbmMeta *meta)
{
	Buffer buffer = lock_checked(index, BUFFER_LOCK_SHARE);

	*meta = *page_meta(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
}

void
gbm_meta_read_free(Relation index, GbmMeta *meta, GbmRun free[GBM_MAX_FREE_RUNS])
{
	Buffer buffer = lock_checked(index, BUFFER_LOCK_SHARE);
	Page page = BufferGetPage(buffer);

	check_free_list(index, page);
	*meta = *page_meta(page);
	memcpy(free, page_free_list(page), meta->nfree * sizeof(GbmRun));
	UnlockReleaseBuffer(buffer);
}

void
gbm_meta_edit_begin(Relation index, GbmMetaEdit *edit)
{
	edit->index = index;
	edit->record = GenericXLogStart(index);
	edit->buffer = lock_checked(index, BUFFER_LOCK_EXCLUSIVE);
	check_free_list(index, BufferGetPage(edit->buffer));
	edit->page = GenericXLogRegisterBuffer(edit->record, edit->buffer, 0);
	edit->meta = page_meta(edit->page);
	edit->free = page_free_list(edit->page);
}

void
gbm_meta_edit_finish(GbmMetaEdit *edit)
{
	seal(edit->page);
	GenericXLogFinish(edit->record);
	UnlockReleaseBuffer(edit->buffer);
}

void
gbm_meta_edit_abandon(GbmMetaEdit *edit)
{
	GenericXLogAbort(edit->record);
	UnlockReleaseBuffer(edit->buffer);
}
