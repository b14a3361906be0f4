/*
 * build_parallel.h
 *	  A build in which the leader and some workers each write their own segments.
 */
#ifndef GBM_BUILD_PARALLEL_H
#define GBM_BUILD_PARALLEL_H

#include "access/build_scan.h"
#include "storage/dsm.h"
#include "storage/shm_toc.h"

/* Works with however many of the workers start, even none. */
extern GbmBuildOutput gbm_build_in_parallel(Relation heap, Relation index, IndexInfo *info,
                                            int nworkers);

/* A worker's entry point. */
extern PGDLLEXPORT void gbm_build_worker_main(dsm_segment *memory, shm_toc *toc);

#endif
