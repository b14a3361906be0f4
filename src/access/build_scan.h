/*
 * build_scan.h
 *	  One process's part in a build: claim ranges of heap blocks, and make segments of their rows.
 */
#ifndef GBM_BUILD_SCAN_H
#define GBM_BUILD_SCAN_H

#include "nodes/execnodes.h"
#include "port/atomics.h"

/* As pg_stat_progress_create_index shows them.  The first is core's. */
typedef enum GbmBuildPhase
{
	GBM_PHASE_INITIALIZING = 1,
	GBM_PHASE_SCANNING,
	GBM_PHASE_ENCODING,
	GBM_PHASE_WAITING,
	GBM_PHASE_PUBLISHING
} GbmBuildPhase;

/* What the participants have in common.  It holds no pointer. */
typedef struct GbmBuildPlan
{
	BlockNumber nblocks;
	uint32 nranges;
	size_t memory_bytes; /* for each participant */
	pg_atomic_uint32 next_range;
	pg_atomic_uint64 blocks_done;
	pg_atomic_uint64 rows_done;
} GbmBuildPlan;

typedef struct GbmBuildOutput
{
	List *segments; /* GbmSegments, not yet published */
	double heap_rows;
} GbmBuildOutput;

extern void gbm_build_plan(Relation heap, Relation index, int nparticipants, GbmBuildPlan *plan);
extern GbmBuildOutput gbm_build_scan(Relation heap, Relation index, IndexInfo *info,
                                     GbmBuildPlan *plan);

/* Reports the phase, and the counts of all participants.  Does nothing in a worker. */
extern void gbm_build_report(GbmBuildPlan *plan, GbmBuildPhase phase);

/* ambuildphasename */
extern char *gbm_build_phase_name(int64 phase);

#endif
