/*
 * pieces.h
 *	  One column of a segment that is being written, of which only a piece is in memory at a time.
 *
 * A piece is some consecutive positions.  Each step of coding goes through all the pieces.  If
 * there is only one, it is read once, and no step uses the spool.  A step that changes nothing can
 * peek at a piece, which unpacks only a few entries at a time.
 */
#ifndef GBM_PIECES_H
#define GBM_PIECES_H

#include "segment/column/packing.h"

/* A segment is planned to have up to the first, but a rewrite may have to divide some pieces. */
#define GBM_MAX_PLANNED_PIECES 32
#define GBM_MAX_COLUMN_PIECES (3 * GBM_MAX_PLANNED_PIECES)

typedef struct GbmPiece
{
	bool is_counted; /* from its first load on, and then these are set: */
	uint32 nentries;
	uint32 nvalues;
	uint32 nnulls;

	GbmPacks packs; /* with no stream, unless it has been kept or adopted */
	uint64 filler;  /* the slot of each entry there that is not a value */
	bool is_adopted;
} GbmPiece;

/* Some consecutive entries: from 1 to GBM_PACK_ENTRIES. */
typedef struct GbmStretch
{
	uint32 count;
	const uint64 *slots;
	const uint8 *marks; /* may be NULL if all are values */
} GbmStretch;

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
	GbmUnpacker unpacker;
	int peeked; /* the piece that the unpacker is open for */
	GbmPiece each[GBM_MAX_COLUMN_PIECES];
};

/* Allocates in CurrentMemoryContext, and leaves read() to the caller. */
extern void gbm_pieces_begin(GbmPieces *pieces, int count, size_t memory_bytes);
extern void gbm_pieces_end(GbmPieces *pieces);

/* Forgets the column.  Call it before each. */
extern void gbm_pieces_reset(GbmPieces *pieces);

/*
 * Takes a piece's 64-bit keys from packs, so that read() is never called for it.  Its NULLs get the
 * key of its first value.
 */
extern void gbm_pieces_adopt(GbmPieces *pieces, int piece, const GbmPacks *packs);

/* A piece's entries from one on, which last until the next call.  Going back is slow. */
extern GbmStretch gbm_pieces_peek(GbmPieces *pieces, int piece, uint32 entry);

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
