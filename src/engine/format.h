/*
 * format.h
 *	  The bytes that engines read and write: WAH words, bitmap sets and row maps.
 *
 * These layouts are stored in index pages, in the machine's byte order.  The header is shared by C
 * and CUDA, so it holds only constants and plain structs.
 */
#ifndef GBM_FORMAT_H
#define GBM_FORMAT_H

#include <stdint.h>

/* A segment's rows are numbered by position, from 0, in TID order. */
#define GBM_MAX_SEGMENT_ROWS (1u << 24)

/*
 * WAH words.  A group is 31 consecutive positions.  A literal holds one group, position 31 g + i in
 * bit i.  A fill holds a count of groups that are all zeros or all ones.
 *
 * The canonical form, which engines write and checkers demand:
 * - a group of 31 zeros or 31 ones is always a fill, even when it stands alone;
 * - a fill counts at least one group, and neighbouring fills differ in value;
 * - bits at or past the segment's row count are zero, so a last partial group is never a 1-fill;
 * - trailing zeros are left out, so an empty bitmap has no words.
 */
#define GBM_GROUP_BITS 31u
#define GBM_LITERAL_MASK 0x7FFFFFFFu
#define GBM_FILL_FLAG 0x80000000u
#define GBM_FILL_ONES 0x40000000u
#define GBM_FILL_COUNT_MASK 0x3FFFFFFFu
#define GBM_GROUP_COUNT(nrows) (((nrows) + GBM_GROUP_BITS - 1) / GBM_GROUP_BITS)

/*
 * A bitmap set is the blob
 *
 *		uint32 words[starts[nbitmaps]];
 *		uint32 starts[nbitmaps + 1];	  bitmap i is words[starts[i] .. starts[i + 1])
 *
 * The table comes last so that an encoder can stream the words.  A dead bitmap is a set of one.  In
 * a column's set, bitmap 0 marks the NULL rows, and bitmap 1 + i is code i or slice i.  A NULL row
 * is clear in all of those.
 */
#define GBM_NULL_BITMAP 0u
#define GBM_FIRST_CODE_BITMAP 1u
#define GBM_MAX_EQUALITY_CODES (1u << 24)
#define GBM_MAX_SLICES 64u

typedef enum GbmEncoding
{
	GBM_ENCODING_EQUALITY = 1, /* a bitmap for each code; a row has one code or is NULL */
	GBM_ENCODING_SLICED = 2,   /* a bitmap for each bit of ncodes - 1, least significant first */
	GBM_ENCODING_ELEMENTS = 3  /* a bitmap for each code; a row has any number of codes */
} GbmEncoding;

/* Stands for NULL where codes are listed by row.  No column has this many codes. */
#define GBM_NULL_CODE UINT64_MAX

/* A TID as one number, which sorts as TIDs do.  Offsets count from 1. */
typedef uint64_t GbmTid;
#define GBM_TID(block, offset) (((GbmTid) (block) << 16) | (GbmTid) (offset))
#define GBM_TID_BLOCK(tid) ((uint32_t) ((tid) >> 16))
#define GBM_TID_OFFSET(tid) ((uint16_t) ((tid) &0xFFFFu))

/* No heap page, of any block size, has a higher offset. */
#define GBM_MAX_OFFSET 2048u

/*
 * A row map says which TID each position stands for.  It is the blob
 *
 *		GbmRowMapHeader header;
 *		GbmRowMapBlock blocks[nblocks + 1];	  by ascending block, each with at least one row
 *		uint16 offsets[noffsets];
 *
 * The extra last entry has first_position = the segment's row count, and UINT32_MAX elsewhere.
 */
typedef struct GbmRowMapHeader
{
	uint32_t nblocks;
	uint32_t noffsets;
} GbmRowMapHeader;

/* The block's rows have the offsets 1, 2, 3 and so on, and none is listed. */
#define GBM_OFFSETS_CONSECUTIVE UINT32_MAX

typedef struct GbmRowMapBlock
{
	uint32_t block;
	uint32_t first_position;
	uint32_t first_offset; /* index into offsets[], or GBM_OFFSETS_CONSECUTIVE */
} GbmRowMapBlock;

/* Names bytes that never change, so a cache keyed by it needs no invalidation. */
typedef struct GbmBlobId
{
	uint64_t high;
	uint64_t low;
} GbmBlobId;

typedef enum GbmBlobKind
{
	GBM_BLOB_BITMAPS = 1, /* a bitmap set */
	GBM_BLOB_ROW_MAP = 2,
	GBM_BLOB_KEYS = 3, /* a dictionary of 64-bit keys: uint64 keys[ncodes], ascending */

	/*
	 * A dictionary of byte strings, in an order that engines do not know:
	 *
	 *		uint32 starts[ncodes + 1];		from 0, never descending
	 *		uint8 bytes[starts[ncodes]];	string i is bytes[starts[i] .. starts[i + 1])
	 */
	GBM_BLOB_STRINGS = 4
} GbmBlobKind;

/* All that is needed to interpret a blob's bytes. */
typedef struct GbmBlobInfo
{
	GbmBlobId id;
	uint64_t nbytes;   /* never 0 */
	uint32_t kind;     /* GbmBlobKind */
	uint32_t nrows;    /* of its segment; never 0 */
	uint32_t nbitmaps; /* of a bitmap set; for GBM_BLOB_STRINGS, its strings; else 0 */
	uint32_t encoding; /* GbmEncoding of a column's bitmap set, else 0 */
} GbmBlobInfo;

static inline uint32_t
gbm_string_count(const GbmBlobInfo *info)
{
	return info->nbitmaps;
}

/* Where the bytes begin in a dictionary of strings. */
static inline uint64_t
gbm_string_bytes_offset(const GbmBlobInfo *info)
{
	return ((uint64_t) gbm_string_count(info) + 1) * sizeof(uint32_t);
}

#endif
