/*
 * hidden_rows.h
 *	  The positions of one segment whose rows are hidden: a base bitmap, and the changes since.
 *
 * A position stands for one HOT chain for good, and a chain that a round has found dead stays dead.
 * So positions are only ever added.  Everything is allocated in CurrentMemoryContext, and nothing
 * that the struct points to is changed in place.
 */
#ifndef GBM_HIDDEN_ROWS_H
#define GBM_HIDDEN_ROWS_H

#include "segment/block_finder.h"
#include "storage/derived.h"
#include "verdicts/verdict.h"

/* A hidden position, and the round that found it so.  Round 0 is the query's own finding. */
typedef struct GbmChange
{
	uint32 position;
	GbmRound round;
} GbmChange;

typedef struct GbmHiddenRows
{
	const GbmDerived *base; /* or NULL */
	uint32 nbase_rows;
	GbmRound base_round; /* the latest that it rests on */

	const GbmChange *changes; /* by ascending position, and none of them in the base */
	uint32 nchanges;
} GbmHiddenRows;

/* Adds the rows of some pages, in ascending order, to a segment's hidden rows. */
typedef struct GbmHider
{
	GbmHiddenRows *rows;
	GbmBlockFinder finder;
	GbmChange *found;
	uint32 nfound;
	uint32 capacity;
} GbmHider;

extern void gbm_hider_begin(GbmHider *hider, GbmHiddenRows *rows, Relation index,
                            const GbmSegment *segment);

/* Hides the segment's rows on the page that its verdict lacks.  False if the view has expired. */
extern bool gbm_hider_add(GbmHider *hider, const GbmSettledPage *page);

/* Puts what has been found into the rows' changes.  More pages may follow. */
extern void gbm_hider_flush(GbmHider *hider);

/* Moves the changes into a new, private base. */
extern void gbm_hidden_rows_fold(GbmHiddenRows *rows, const GbmSegment *segment);

/* Drops the changes that later rounds than this have made. */
extern void gbm_hidden_rows_go_back(GbmHiddenRows *rows, GbmRound round);

/* How an engine sees the base: as a set of one bitmap, at the start of the blob's bytes. */
extern GbmBlobInfo gbm_hidden_base_info(const GbmHiddenRows *rows, const GbmSegment *segment);

#endif
