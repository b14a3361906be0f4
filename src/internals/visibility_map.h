/*
 * visibility_map.h
 *	  Reading the visibility map a word at a time, by a layout that is private to visibilitymap.c.
 *
 * After its header, a page of the map has two bits for each heap block, starting from the low bits
 * of each byte.  The lower of the two says that the block is all-visible.
 */
#ifndef GBM_VISIBILITY_MAP_H
#define GBM_VISIBILITY_MAP_H

#include "access/visibilitymap.h"
#include "port/pg_bswap.h"
#include "storage/bufmgr.h"

#define GBM_BLOCKS_PER_MAP_WORD 32u
#define GBM_WORDS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) / sizeof(uint64))
#define GBM_BLOCKS_PER_MAP_PAGE (GBM_WORDS_PER_MAP_PAGE * GBM_BLOCKS_PER_MAP_WORD)

/* The all-visible bits of a word, in either byte order. */
#define GBM_ALL_VISIBLE_WORD UINT64CONST(0x5555555555555555)

StaticAssertDecl(BITS_PER_HEAPBLOCK == 2 && VISIBILITYMAP_ALL_VISIBLE == 1,
                 "a block has two bits, and the lower says that it is all-visible");
StaticAssertDecl(MAXALIGN(SizeOfPageHeaderData) % sizeof(uint64) == 0,
                 "a page of the map is a whole number of aligned words");

/* Puts a word of the map in the order in which bit 2 i stands for its block i. */
static inline uint64
gbm_map_word_in_order(uint64 word)
{
#ifdef WORDS_BIGENDIAN
	return pg_bswap64(word);
#else
	return word;
#endif
}

/*
 * The words of the map's page that covers a heap block, or NULL if the map does not reach so far.
 * *buffer is InvalidBuffer or the result of an earlier call, and the caller releases it in the end.
 * The page is pinned but not locked, as for an index-only scan, so its bits may change at any time.
 */
static inline const uint64 *
gbm_map_page_words(Relation heap, BlockNumber block, Buffer *buffer)
{
	(void) visibilitymap_get_status(heap, block, buffer);
	return BufferIsValid(*buffer) ? (const uint64 *) PageGetContents(BufferGetPage(*buffer)) : NULL;
}

#endif
