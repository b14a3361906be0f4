/*
 * cursor.h
 *	  Reading one compressed bitmap forwards, a tile at a time.
 *
 * A cursor has no buffer of its own, so a task can keep very many.  Each tile that it is given must
 * start at or after the end of the one before.
 */
#ifndef GBM_CPU_CURSOR_H
#define GBM_CPU_CURSOR_H

#include "engine/cpu/tile.h"

typedef struct GbmWahCursor
{
	uint32_t word; /* the next one, counted in the blob */
	uint32_t end_word;
	uint32_t group : 31;  /* where that word starts */
	uint32_t in_ones : 1; /* the word before it is a fill of ones */
} GbmWahCursor;

/* The start of a bitmap.  The caller will go on to the bitmaps up to last_bitmap. */
extern GbmWahCursor gbm_wah_cursor_open(GbmEvaluation *ev, uint32_t blob, uint32_t bitmap,
                                        uint32_t last_bitmap);

/* Moves to the tile's start.  False if the bitmap is now known to have no bit in the tile. */
extern bool gbm_wah_cursor_reaches(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                   GbmTile tile);

/*
 * For a resident blob: overwrites only the tile's groups at some ascending places, and moves no
 * further than the tile's start.  False, with none written, if expanding the tile is quicker.
 */
extern bool gbm_wah_cursor_pick(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                GbmTile tile, const uint32_t *places, uint32_t count);

/* ORs the bitmap into the tile, which may be larger than a tile buffer. */
extern void gbm_wah_cursor_paint(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                 GbmTile tile);

/* Returns the tile's groups, overwritten by the bitmap, or gbm_tile_zeros or gbm_tile_ones. */
extern const uint32_t *gbm_wah_cursor_expand(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                             GbmTile tile);

/* For each of the rows that is in the bitmap, sets labels[32 * its group in the tile + its bit]. */
extern void gbm_wah_cursor_label(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor,
                                 GbmTile rows, uint32_t label, uint32_t *labels);

#endif
