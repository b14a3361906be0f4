/*
 * meta.h
 *	  The metapage, from which everything else is reached.  One WAL record on it publishes a change.
 *
 * Its buffer lock comes before that of any other page.
 */
#ifndef GBM_META_H
#define GBM_META_H

#include "access/generic_xlog.h"
#include "storage/page.h"

#define GBM_META_BLOCK 0
#define GBM_MAGIC 0x47424D49u
#define GBM_FORMAT_VERSION 2u
#define GBM_OLDEST_FORMAT_VERSION 1u

/* Consecutive blocks. */
typedef struct GbmRun
{
	BlockNumber first_block;
	uint32 npages;
} GbmRun;

/* The free list follows this in the payload: nfree runs, ascending and not touching. */
typedef struct GbmMeta
{
	uint32 magic;
	uint32 version;
	uint64 delete_counter;

	GbmBlobId directory_id; /* new at every change, even to an empty directory */
	uint32 directory_bytes;
	BlockNumber directory_block; /* the directory is one run */

	GbmBlobId pending_id;
	BlockNumber pending_head;
	BlockNumber pending_tail;
	uint32 pending_ordinal; /* of the head; it wraps around */
	uint32 pending_pages;
	uint32 retry_pages; /* after a failure, no inserter flushes a shorter list */

	BlockNumber end_block; /* blocks from here on are free, whatever the file's length */
	uint32 may_have_orphans;
	uint32 nfree;
	pg_crc32c free_crc;
	pg_crc32c crc; /* of the fields above */
} GbmMeta;

#define GBM_MAX_FREE_RUNS ((GBM_PAYLOAD_BYTES - sizeof(GbmMeta)) / sizeof(GbmRun))

/*
 * An edit of the metapage, which stays locked exclusively meanwhile.  It changes a private copy, so
 * an error leaves the page as it was.
 */
typedef struct GbmMetaEdit
{
	Relation index;
	Buffer buffer;
	GenericXLogState *record; /* other pages may join it */
	Page page;
	GbmMeta *meta;
	GbmRun *free;
} GbmMetaEdit;

/* Writes the metapage of an empty index into an empty fork. */
extern void gbm_meta_create(Relation index, ForkNumber fork);

/* Each of these checks the page, its format version included. */
extern void gbm_meta_read(Relation index, GbmMeta *meta);
extern void gbm_meta_read_free(Relation index, GbmMeta *meta, GbmRun free[GBM_MAX_FREE_RUNS]);
extern void gbm_meta_edit_begin(Relation index, GbmMetaEdit *edit);

extern void gbm_meta_edit_finish(GbmMetaEdit *edit);
extern void gbm_meta_edit_abandon(GbmMetaEdit *edit);

#endif
