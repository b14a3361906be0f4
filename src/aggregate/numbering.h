/*
 * numbering.h
 *	  Numbers the 64-bit keys that a round counts, alike for all segments and partitions.
 *
 * A group's rows can then be counted in an array by number, in place of an entry for each value.
 */
#ifndef GBM_NUMBERING_H
#define GBM_NUMBERING_H

/*
 * All of a round's keys, or those of the buckets of one axis.  All zeros is the empty numbering.
 * A key keeps its number, and a new key gets the next.
 */
typedef struct GbmNumbering
{
	uint32 count;
	uint64 *keys;    /* ascending */
	uint32 *numbers; /* of those keys */
} GbmNumbering;

/*
 * Buckets for at least these ascending keys, in CurrentMemoryContext.  They are the recent ones, or
 * include those, if that takes only a few more, so that segments come to share cells.  The
 * numbering grows in the given context.
 */
extern const GbmNumbering *gbm_number_keys(GbmNumbering *numbering, MemoryContext context,
                                           const GbmNumbering *recent, const uint64 *keys,
                                           uint32 count);

extern void gbm_numbering_reset(GbmNumbering *numbering);

#endif
