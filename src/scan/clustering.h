/*
 * clustering.h
 *	  How close together a scan's matches lie, as they do for a span of time in a table that grows.
 */
#ifndef GBM_CLUSTERING_H
#define GBM_CLUSTERING_H

#include "scan/pushdown.h"

/* All zeros stands for matches that are scattered over the whole table. */
typedef struct GbmClustering
{
	double share;  /* of the heap, that would hold the matches if it were in perfect order */
	double weight; /* from 0 to 1: how near it is to that order */
} GbmClustering;

/* Of the column whose comparisons confine the matches most. */
extern GbmClustering gbm_clustering(const GbmPushdown *pushdown);

/* The share of the heap that matches lie in, and that of an index's segments. */
extern double gbm_clustered_heap_share(const GbmClustering *clustering);
extern double gbm_clustered_segment_share(const GbmClustering *clustering, const GbmView *view);

/* Between the order of a column's values and that of its rows; 0 if it is not known. */
extern double gbm_column_correlation(const GbmPushdown *pushdown, GbmColumnRef ref);

/* The share of the rows that pass the scan's comparisons of one column. */
extern Selectivity gbm_column_selectivity(const GbmPushdown *pushdown, GbmColumnRef ref);

#endif
