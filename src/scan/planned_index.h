/*
 * planned_index.h
 *	  The gpubitmap indexes that a query may use on one table, with what the planner reads of them.
 */
#ifndef GBM_PLANNED_INDEX_H
#define GBM_PLANNED_INDEX_H

#include "nodes/pathnodes.h"
#include "query/match/scope.h"
#include "segment/column/outliers.h"
#include "segment/view.h"

/* Made once for each IndexOptInfo, and lasts as long. */
typedef struct GbmPlannedIndex
{
	IndexOptInfo *info;
	GbmIndex *index; /* its relation is set only between "open" and "close" */
	GbmView *view;   /* read on first use; for sizes only */
	MemoryContextCallback on_reset;

	/* Belongs to clustering.c. */
	uint32 known_correlations; /* a bit for each column */
	float4 correlations[INDEX_MAX_KEYS];

	/* Belongs to unsettled.c, in the first of a table's indexes. */
	bool has_sampled_pages;
	double nchanged_pages;
} GbmPlannedIndex;

/*
 * Makes a hypothetical index known, for a plan that will not be run.  Its view is estimated, and
 * its relation has no OID and no pages.
 */
extern void gbm_planned_index_suppose(GbmPlannedIndex *index);

/* Is it a gpubitmap index that exists, or one that has been supposed? */
extern bool gbm_index_is_ours(const IndexOptInfo *info);

/* Do two partitions' indexes hold the same columns and expressions, by the same classes? */
extern bool gbm_same_definition(const IndexOptInfo *a, const IndexOptInfo *b);

/* Is that so for all their gpubitmap indexes, in order? */
extern bool gbm_same_indexes(const RelOptInfo *a, const RelOptInfo *b);

/* Are two partitions' expressions equal, column numbers included, but for the table? */
extern bool gbm_same_expressions(Node *a, Index a_varno, Node *b, Index b_varno);

/* Those of the table's indexes that hold every row the query can want. */
extern List *gbm_planned_indexes_open(RelOptInfo *rel);
extern void gbm_planned_indexes_close(List *indexes);

/* The first of the table's indexes that has been opened so far, or NULL. */
extern GbmPlannedIndex *gbm_first_planned_index(const RelOptInfo *rel);

extern GbmPlannedIndex *gbm_planned_index_open(IndexOptInfo *info);
extern const GbmView *gbm_planned_index_view(GbmPlannedIndex *index);

/* A column's keys, for an estimate.  Those between the ends can be read only from a dictionary. */
extern GbmSortedKeys gbm_planned_keys(Relation index, const GbmSegmentColumn *column);

#endif
