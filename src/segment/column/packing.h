/*
 * packing.h
 *	  Entries in a stream, in about as many bytes as their numbers differ by.
 */
#ifndef GBM_PACKING_H
#define GBM_PACKING_H

#include "segment/column/entries.h"
#include "segment/column/spool.h"

#define GBM_PACK_ENTRIES 256

/* Gathers the entries of one pack.  It is never left full. */
typedef struct GbmPacker
{
	GbmStream *stream;
	uint32 count;
	uint32 nvalues;
	uint8 marks[GBM_PACK_ENTRIES];
	uint64 numbers[GBM_PACK_ENTRIES]; /* of the entries that are values */
} GbmPacker;

static inline void
gbm_packer_begin(GbmPacker *packer, GbmStream *stream)
{
	packer->stream = stream;
	packer->count = 0;
	packer->nvalues = 0;
}

/* Writes what has been gathered.  Unpacking can start and stop where this was called. */
extern void gbm_packer_flush(GbmPacker *packer);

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
extern void gbm_unpack(const GbmStream *stream, uint64 offset, uint32 count, uint8 *marks,
                       uint64 *numbers, uint64 filler);

#endif
