/*
 * census.h
 *	  What an index's pages are used for, at one instant.
 */
#ifndef GBM_CENSUS_H
#define GBM_CENSUS_H

#include "storage/block.h"
#include "utils/relcache.h"

typedef struct GbmCensus
{
	int nsegments;
	uint64 segment_rows; /* live ones */

	/* The metapage and these four add up to the pages. */
	BlockNumber pages;
	BlockNumber segment_pages; /* the directory's included */
	BlockNumber pending_pages;
	BlockNumber free_pages;
	BlockNumber orphaned_pages; /* or being written just now */
} GbmCensus;

/* Needs no lock.  Raises index_corrupted if a page has two uses. */
extern GbmCensus gbm_census(Relation index);

#endif
