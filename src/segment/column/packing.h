/*
 * packing.h
 *	  Entries in a stream, in about as many bytes as their numbers differ by.
 */
#ifndef GBM_PACKING_H
#define GBM_PACKING_H

#include "segment/column/entries.h"
#include "segment/column/spool.h"

#define GBM_PACK_ENTRIES 256

/* Some packs that follow each other in a stream. */
typedef struct GbmPacks
{
	GbmStream *stream;
	uint64 offset;
	uint32 nentries;
	uint32 nvalues;

	/* Of the values' numbers, if there are any. */
	uint64 first;
	uint64 least;
	uint64 greatest;
} GbmPacks;

/* Gathers the entries of one pack.  It is never left full. */
typedef struct GbmPacker
{
	GbmPacks written;
	uint32 count;
	uint32 nvalues;
	uint8 marks[GBM_PACK_ENTRIES];
	uint64 numbers[GBM_PACK_ENTRIES]; /* of the entries that are values */
} GbmPacker;

/* Holds one pack at a time.  Entries that are not values get the filler for a number. */
typedef struct GbmUnpacker
{
	GbmStreamCursor cursor;
	uint64 filler;
	uint32 first_entry;
	uint32 count;
	bool all_are_values; /* and then the marks are not set */
	uint8 marks[GBM_PACK_ENTRIES];
	uint64 numbers[GBM_PACK_ENTRIES];
} GbmUnpacker;

extern void gbm_packer_begin(GbmPacker *packer, GbmStream *stream);

/* Writes what has been gathered as one pack. */
extern void gbm_packer_flush(GbmPacker *packer);

/* Flushes, returns all that was packed, and begins again where that ends. */
extern GbmPacks gbm_packer_finish(GbmPacker *packer);

/* The number is kept only for GBM_MARK_VALUE. */
static inline void
gbm_pack(GbmPacker *packer, GbmMark mark, uint64 number)
{
	uint32 count = packer->count;
	uint32 nvalues = packer->nvalues;

	packer->numbers[nvalues] = number;
	packer->marks[count] = mark;
	packer->nvalues = nvalues + (mark == GBM_MARK_VALUE);
	packer->count = count + 1;
	if (unlikely(count + 1 == GBM_PACK_ENTRIES))
		gbm_packer_flush(packer);
}

/* The same for many entries.  NULL for the marks means that all are values. */
extern void gbm_pack_many(GbmPacker *packer, const uint8 *marks, const uint64 *numbers,
                          uint32 count);

/* Entries that are not values get the filler for a number.  marks may be NULL if there are none. */
extern void gbm_unpack(const GbmPacks *packs, uint8 *marks, uint64 *numbers, uint64 filler);

/* The stream must not grow until the unpacker's cursor is closed. */
extern void gbm_unpacker_open(GbmUnpacker *unpacker, const GbmPacks *packs, uint64 filler);

/* Goes on to the pack that holds the entry, unless it is there. */
extern void gbm_unpacker_seek(GbmUnpacker *unpacker, uint32 entry);

#endif
