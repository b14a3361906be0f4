/*
 * ladder.h
 *	  The values of one sort key in one segment, or in the pending list, as ranks in the key's
 *	  order.
 *
 * A rank is a code, counted from whichever end comes first, and NULL has a rank of its own.  The
 * ranks that may have a match are divided into rungs, whose matches an engine counts.  A ladder
 * belongs to one view, and all these functions run within an attempt of the reader.
 */
#ifndef GBM_LADDER_H
#define GBM_LADDER_H

#include "query/bind/cut.h"
#include "query/read/reader.h"

typedef struct GbmRanks
{
	uint64 first;
	uint64 last; /* inclusive, and below the first if there is none */
} GbmRanks;

typedef struct GbmRung
{
	uint64 first; /* ranks, inclusive */
	uint64 last;
	double nrows; /* its matches if it is counted, and otherwise a guess at all its rows */
	bool is_counted;
} GbmRung;

typedef struct GbmLadder
{
	GbmReader *reader;
	GbmOrderKey *key;
	int segment;    /* of the driver, or -1 for its pending rows */
	uint64 nvalues; /* the ranks are 0 to this */
	Datum *pending; /* the values of the matches among those, ascending */

	/* In order.  Counted rungs come before the others, and each has a match. */
	GbmRung *rungs;
	uint32 nrungs;
	MemoryContext context;
} GbmLadder;

/* Both start a ladder in CurrentMemoryContext, without the help of an engine. */
extern void gbm_ladder_of_segment(GbmLadder *ladder, GbmReader *reader, GbmOrderKey *key,
                                  const GbmFilter *filter, int segment);
extern void gbm_ladder_of_pending_rows(GbmLadder *ladder, GbmReader *reader, GbmOrderKey *key,
                                       const GbmFilter *filter);

/* In CurrentMemoryContext, or in the view.  NULL if the view has expired. */
extern NullableDatum gbm_ladder_value(const GbmLadder *ladder, uint64 rank);

/* Takes away the first rungs. */
extern void gbm_ladder_drop(GbmLadder *ladder, uint32 nrungs);

static inline uint64
gbm_null_rank(const GbmLadder *ladder)
{
	return ladder->key->sort.ssup_nulls_first ? 0 : ladder->nvalues;
}

/* All ranks but that one, and the codes of some of those. */
extern GbmRanks gbm_value_ranks(const GbmLadder *ladder);
extern GbmCodeRange gbm_codes_of_ranks(const GbmLadder *ladder, GbmRanks ranks);

static inline GbmRanks
gbm_ranks_overlap(GbmRanks a, GbmRanks b)
{
	return (GbmRanks){Max(a.first, b.first), Min(a.last, b.last)};
}

#endif
