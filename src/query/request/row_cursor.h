/*
 * row_cursor.h
 *	  The visible rows that a filter accepts, with values from the driver, one window at a time.
 *
 * It works together with a cursor of TIDs.  After each window, that cursor stands at the window's
 * rows for which the index cannot answer, and the caller fetches those from the heap.
 *
 * Each window finds out what is visible, and copies its values, within one attempt of the reader.
 * So nothing that VACUUM or maintenance does between two windows matters.
 */
#ifndef GBM_ROW_CURSOR_H
#define GBM_ROW_CURSOR_H

#include "query/request/cursor.h"
#include "query/request/decode.h"

/* A set of the driver's columns, with a bit for each. */
typedef uint32 GbmColumnSet;

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "a set of columns is one word");

typedef struct GbmWantedColumns
{
	GbmColumnSet always;
	GbmColumnSet for_recheck;
	bool can_recheck; /* if not, a window whose rows need a recheck is left to the heap */
} GbmWantedColumns;

typedef struct GbmRowCursor
{
	/* The latest window's rows, in no particular order.  Row i's values start at i * stride. */
	uint32 nrows;
	int ncolumns;
	int columns[INDEX_MAX_KEYS]; /* of the driver, for each value of a row */
	Size stride;
	GbmTid *tids; /* of the roots of their HOT chains */
	uint64 *values;
	bool *isnull;
	bool need_recheck;

	/* The rest is private. */
	GbmCursor *cursor;
	GbmWantedColumns wanted;
	GbmVisibility *visibility;
	GbmWindow remaining;
	GbmPace pace;
	GbmValueSpace space;
	Size allocated_rows;
	Size allocated_values;
	bool overflowed;
	bool needs_heap; /* for the whole window */
} GbmRowCursor;

/* What a window takes for each row, besides the values that are passed by reference. */
extern Size gbm_decoded_row_bytes(GbmColumnSet columns);

/* Lives in the cursor's memory context, which must be current.  Needs gbm_can_skip_heap(). */
extern GbmRowCursor *gbm_row_cursor_create(GbmCursor *cursor, Relation heap,
                                           GbmWantedColumns wanted, GbmPace pace);

/* Sets the blocks to read next. */
extern void gbm_row_cursor_seek(GbmRowCursor *rows, GbmWindow range);

/* Moves to the next window, which may have no row.  False at the end of the range. */
extern bool gbm_row_cursor_next(GbmRowCursor *rows);

#endif
