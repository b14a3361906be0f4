/*
 * focus.h
 *	  Finds percentiles of a column with many values, by a histogram that each round refines.
 *
 * The column's keys are cut into pieces, and a row counts as if it had the first key of its piece.
 * That keeps the rows' order, so a percentile comes out in the piece that has the true one.  The
 * next round of the aggregation cuts up only those pieces, which are the focus.  Once a segment has
 * few values in the focus, each is counted as itself.
 *
 * A round is exact if no value in the focus stood for others, and all percentiles fell there.  That
 * is checked, so nothing depends on two rounds seeing the same rows.
 */
#ifndef GBM_FOCUS_H
#define GBM_FOCUS_H

#include "aggregate/numbering.h"
#include "query/request/time_pieces.h"

/* A segment's values in the focus are few up to this many, or a few for each percentile. */
#define GBM_FEW_FOCUSED_VALUES 1024

typedef struct GbmFocus GbmFocus;

/* How many pieces a round makes in all, of the pieces that are in its focus. */
static inline double
gbm_focus_piece_count(double nfocused)
{
	return Max(256, 16 * nfocused);
}

/* Lives in CurrentMemoryContext.  The argument is the column, or a cast of it to float8. */
extern GbmFocus *gbm_focus_create(Oid argument_type);

/* How a round counts one segment's values of such a column. */
typedef struct GbmFocusCut
{
	const GbmNumbering *buckets; /* with the key that each counts as; NULL if none is numbered */
	const uint64 *starts;        /* the first code of each; NULL if each code is a bucket */
} GbmFocusCut;

/*
 * Lives in CurrentMemoryContext, as must any recent buckets: those of another segment in this
 * round.  The buckets of all groups together should not exceed max_cells.
 */
extern GbmFocusCut gbm_focus_cut(GbmFocus *focus, const GbmKeyType *type,
                                 GbmKeyDictionary *dictionary, const GbmNumbering *recent,
                                 uint32 max_cells);

/* The keys of all this round's buckets so far, and the argument that one of them stands for. */
extern const GbmNumbering *gbm_focus_numbering(const GbmFocus *focus);
extern Datum gbm_focus_argument(const GbmFocus *focus, uint64 key);

/* What a single row's argument may count as, so that fewer values have to be sorted. */
extern Datum gbm_focus_blur(const GbmFocus *focus, Datum value);

/* Has anything been counted as another value?  Then all percentiles must be found, and noted. */
extern bool gbm_focus_is_in_use(const GbmFocus *focus);
extern void gbm_focus_note(GbmFocus *focus, Datum percentile);

/* After that: true if the round was exact.  Otherwise it prepares the next. */
extern bool gbm_focus_settle(GbmFocus *focus);

/* Returns to the first round. */
extern void gbm_focus_reset(GbmFocus *focus);

#endif
