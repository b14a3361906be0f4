/*
 * page.h
 *	  The layout of an index page, and the checks that every read of one makes.
 */
#ifndef GBM_PAGE_H
#define GBM_PAGE_H

#include "engine/format.h"
#include "port/pg_crc32c.h"
#include "storage/bufmgr.h"
#include "storage/bufpage.h"
#include "utils/relcache.h"

/* The special space of every page.  The payload runs from the page header to pd_lower. */
typedef struct GbmPageTrailer
{
	GbmBlobId owner;  /* a bundle, or the pending list; zero on the metapage */
	uint32 ordinal;   /* the page's place among its owner's */
	BlockNumber next; /* in the pending list */
	pg_crc32c crc;    /* of the payload, not finalised, so that an append can extend it */
	uint16 flags;
	uint16 page_id; /* lets tools tell index types apart */
} GbmPageTrailer;

#define GBM_PAGE_ID 0xFF8B
#define GBM_PAGE_OPEN 1u      /* the pending list's tail, which may still grow */
#define GBM_PAGE_CONTINUED 2u /* its last pending row goes on in the next page */

#define GBM_PAYLOAD_START MAXALIGN(SizeOfPageHeaderData)
#define GBM_PAYLOAD_BYTES (BLCKSZ - GBM_PAYLOAD_START - MAXALIGN(sizeof(GbmPageTrailer)))

static inline GbmPageTrailer *
gbm_page_trailer(Page page)
{
	return (GbmPageTrailer *) (page + GBM_PAYLOAD_START + GBM_PAYLOAD_BYTES);
}

static inline size_t
gbm_page_payload_bytes(Page page)
{
	return ((PageHeader) page)->pd_lower - GBM_PAYLOAD_START;
}

static inline uint64
gbm_pages_for(uint64 nbytes)
{
	return (nbytes + GBM_PAYLOAD_BYTES - 1) / GBM_PAYLOAD_BYTES;
}

static inline bool
gbm_same_id(GbmBlobId a, GbmBlobId b)
{
	return a.high == b.high && a.low == b.low;
}

extern GbmBlobId gbm_random_id(void);

/* Raises index_corrupted.  The format gives the detail, as a sentence. */
extern _Noreturn void gbm_corrupted(Relation index, const char *format, ...)
	pg_attribute_printf(2, 3);

/* Pins a page and locks it in the given BUFFER_LOCK_* mode. */
extern Buffer gbm_page_lock(Relation index, BlockNumber block, int mode);

/* Does the page have this access method's header and trailer? */
extern bool gbm_page_is_well_formed(Page page);

/* Is it this page of this owner?  If so, raises index_corrupted unless its payload is sound. */
extern bool gbm_page_check(Relation index, Buffer buffer, GbmBlobId owner, uint32 ordinal);

/* Makes this backend test every page's checksum again, which it otherwise does only once. */
extern void gbm_page_forget_checks(void);

/* Makes an empty page.  The trailer's crc and page_id are ignored. */
extern void gbm_page_init(Page page, const GbmPageTrailer *trailer);
extern void gbm_page_append(Page page, const void *bytes, size_t nbytes);

/* Appends to a page that is in use and has the room, and logs only what changes.  Lock it first. */
extern void gbm_page_append_logged(Relation index, Buffer buffer, const void *bytes, size_t nbytes);

/*
 * Gives an edited copy of a page a new checksum.  That would hide any damage in the original, so
 * the original's checksum is tested first.
 */
extern void gbm_page_reseal(Relation index, Buffer original, Page copy);

/* Overwrites and logs a block that the caller has allocated, and that the file reaches. */
extern void gbm_page_write(Relation index, BlockNumber block, const GbmPageTrailer *trailer,
                           const void *bytes, size_t nbytes);

/* Makes the file at least this long. */
extern void gbm_file_extend(Relation index, BlockNumber nblocks);

#endif
