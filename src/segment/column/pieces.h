/*
 * pieces.h
 *	  One column of a segment that is being written, of which only a piece is in memory at a time.
 *
 * A piece is some consecutive positions.  Each step of coding goes through all the pieces.  If
 *there is only one, it is read once, and no step uses the spool.
 */
#ifndef GBM_PIECES_H
#define GBM_PIECES_H

#include "segment/column/entries.h"
#include "segment/column/spool.h"

/* A segment is planned to have up to the first, but a rewrite may have to divide some pieces. */
#define GBM_MAX_PLANNED_PIECES 32
#define GBM_MAX_COLUMN_PIECES (3 * GBM_MAX_PLANNED_PIECES)

typedef struct GbmPiece
{
	bool is_counted; /* from its first load on, and then these are set: */
	uint32 nentries;
	uint32 nvalues;
	uint32 nnulls;

	bool is_kept;
	uint64 kept_offset;
	uint64 filler; /* the slot of each entry that is not a value */
} GbmPiece;

typedef struct GbmPieces GbmPieces;
struct GbmPieces
{
	int count;           /* 1 for an array column */
	size_t memory_bytes; /* for a piece and all work on it */
	GbmSpool *spool;     /* for streams that last until the next column */

	/* Prepares and fills the entries, in order of position.  It may leak. */
	void (*read)(GbmPieces *pieces, int piece);

	MemoryContext read_context;
	GbmEntries entries;
	int loaded;
	GbmStream *kept;
	GbmPiece each[GBM_MAX_COLUMN_PIECES];
};

/* Allocates in CurrentMemoryContext, and leaves read() to the caller. */
extern void gbm_pieces_begin(GbmPieces *pieces, int count, size_t memory_bytes);
extern void gbm_pieces_end(GbmPieces *pieces);

/* Forgets the column.  Call it before each. */
extern void gbm_pieces_reset(GbmPieces *pieces);

/* The entries last until another piece is loaded. */
extern GbmEntries *gbm_pieces_load(GbmPieces *pieces, int piece);

/*
 * Makes the changes to the loaded piece's slots last.  Its images do not.  The entries that are not
 * values must all have the same slot.
 */
extern void gbm_pieces_keep(GbmPieces *pieces);

/* The counts of the whole column, once each piece has been loaded. */
extern GbmPiece gbm_pieces_total(const GbmPieces *pieces);

#endif
