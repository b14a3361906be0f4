/*
 * tally_rows.h
 *	  Adding matches and seeds to the tables of ev->tally.
 */
#ifndef GBM_CPU_TALLY_ROWS_H
#define GBM_CPU_TALLY_ROWS_H

#include "engine/cpu/tile.h"
#include "engine/tally_table.h"

typedef struct GbmTallyTask GbmTallyTask;

struct GbmCpuTally
{
	GbmTallyLayout layout;
	GbmTallyTables tables; /* without words while the matches are being counted */
	uint64_t nrows[GBM_MAX_TALLY_KEYS];
	uint64_t *memos;                  /* by axis */
	struct GbmTallyScratch **scratch; /* by thread */
	uint64_t *of_lanes;               /* the best rank of each */
	uint64_t cut;
};

/* Before any match. */
extern void gbm_tally_plant_seeds(GbmEvaluation *ev);

/* Adds a tile's matches, and overwrites it.  *state starts as NULL for each run of a task. */
extern void gbm_tally_add(GbmEvaluation *ev, GbmTallyTask **state, GbmTile rows);

/* After the last: adds what the threads have kept back. */
extern void gbm_tally_complete_totals(GbmEvaluation *ev);

#endif
