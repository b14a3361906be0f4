/*
 * verdict.h
 *	  One heap page's verdict, and the handle through which a table's verdicts are reached.
 */
#ifndef GBM_VERDICT_H
#define GBM_VERDICT_H

#include "access/htup_details.h"

#include "segment/window.h"

#define GBM_VERDICT_WORDS ((MaxHeapTuplesPerPage + 63) / 64)

/* Bit offset - 1 is set if the HOT chain that starts at that offset has a visible tuple. */
typedef struct GbmVerdict
{
	uint64 words[GBM_VERDICT_WORDS];
} GbmVerdict;

static inline bool
gbm_verdict_has(const GbmVerdict *verdict, OffsetNumber offset)
{
	uint32 bit = (uint32) offset - 1;

	return bit < MaxHeapTuplesPerPage && (verdict->words[bit / 64] >> bit % 64 & 1) != 0;
}

/* A round gets its number in the instant in which its verdicts appear.  0 stands for none. */
typedef uint32 GbmRound;

typedef struct GbmSettledPage
{
	BlockNumber block;
	GbmRound round;
	GbmVerdict verdict;
} GbmSettledPage;

/* A plain value: it holds no lock or pin, and needs no closing. */
typedef struct GbmVerdicts
{
	uint64 epoch;   /* never 0, and never used again, for any table, while the server runs */
	GbmRound round; /* the newest that the snapshot covers; for the worker, the newest of all */
	uint32 slot;    /* where the table is in shared memory */
} GbmVerdicts;

#endif
