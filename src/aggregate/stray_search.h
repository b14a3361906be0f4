/*
 * stray_search.h
 *	  Finds the matching rows that an engine cannot compute with, and leaves their pages to the
 *	  heap.
 *
 * The engine then counts and sums the other pages, so what it makes of a stray does not matter.
 * Looking costs one more call, and is skipped if the segments' bounds prove that there is no stray.
 */
#ifndef GBM_STRAY_SEARCH_H
#define GBM_STRAY_SEARCH_H

#include "query/request/batch.h"

/* Start it with the first three fields set, and the rest zero. */
typedef struct GbmStraySearch
{
	GbmReader *reader;
	GbmSelection selection; /* by the WHERE clause, without a visibility */
	GbmVisibility *visibility;

	List *suspects;
} GbmStraySearch;

/*
 * Notes a segment's strays (proof.h), which matter only where the condition holds, if there is one.
 * The calls for one segment must follow each other.  False if every row of the segment is a stray.
 */
extern bool gbm_stray_search_add(GbmStraySearch *search, int segment, const GbmFilter *condition,
                                 List *strays);

/* Forgets those of the segment that was noted last, if it is this one. */
extern void gbm_stray_search_forget(GbmStraySearch *search, int segment);

/* Within the reader's attempt.  Check the reader afterwards. */
extern void gbm_stray_search_run(GbmStraySearch *search);

#endif
