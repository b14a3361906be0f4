/*
 * directory.h
 *	  The list of an index's segments, and the one step by which it changes.
 */
#ifndef GBM_DIRECTORY_H
#define GBM_DIRECTORY_H

#include "nodes/pg_list.h"
#include "segment/segment.h"
#include "storage/pending.h"

typedef struct GbmDirectory
{
	int nsegments;
	GbmSegment *segments; /* by ascending first_block */
} GbmDirectory;

/* To give a segment a new dead bitmap, remove it and add a changed copy. */
typedef struct GbmChange
{
	List *removed; /* of GbmSegment pointers */
	List *added;
	const GbmPendingRows *consumed; /* or NULL */
} GbmChange;

/* Reads the directory that the metapage described.  False if its pages have been reused. */
extern bool gbm_directory_read(Relation index, const GbmMeta *meta, GbmDirectory *directory);

/* Reads the current one.  Hold the maintenance lock, or be building the index. */
extern GbmDirectory gbm_directory_current(Relation index);

/*
 * Writes a new directory, and in one WAL record switches to it and frees what only the old one
 * reached.  Hold the maintenance lock, or be building the index.
 */
extern void gbm_directory_publish(Relation index, const GbmChange *change);

/* Adds every block that the directory reaches, its own included. */
extern void gbm_directory_blocks(const GbmMeta *meta, const GbmDirectory *directory,
                                 GbmRuns *blocks);

/* Frees orphaned pages.  Hold all the locks of maintenance_lock.h, or be building the index. */
extern void gbm_directory_reclaim(Relation index);

/* Raises index_corrupted.  For a failed read that the reuse of pages cannot explain. */
extern _Noreturn void gbm_lost_page(Relation index);

#endif
