/*
 * measure.h
 *	  Adding rows to the summaries of one measure.
 */
#ifndef GBM_CPU_MEASURE_H
#define GBM_CPU_MEASURE_H

#include "engine/cpu/column.h"

typedef struct GbmMeasurer
{
	uint32_t flags;
	bool sums_keys;
	GbmColumnReader reader; /* with no flags, it reads a stored column's NULL bitmap alone */
	GbmSummary *summaries;  /* the measure's, in the task's first cell */
} GbmMeasurer;

/* For the current task's measure of this number. */
extern void gbm_measurer_init(GbmEvaluation *ev, GbmMeasurer *measurer, uint32_t number);

/* Can gbm_measure_by_slices() serve it? */
extern bool gbm_measurer_takes_slices(const GbmEvaluation *ev, const GbmMeasurer *measurer);

/* Each adds rows that all belong to one cell.  The second may choose any method. */
extern void gbm_measure_by_slices(GbmEvaluation *ev, const GbmMeasurer *measurer, GbmSlices *slices,
                                  GbmTile rows, uint32_t nrows, uint32_t cell);
extern void gbm_measure_single_cell(GbmEvaluation *ev, GbmMeasurer *measurer, GbmTile rows,
                                    uint32_t nrows);

/* Adds the tile's row number i to cells[i], or to the first cell if cells is NULL. */
extern void gbm_measure_by_rows(GbmEvaluation *ev, GbmMeasurer *measurer, GbmTile rows,
                                const uint32_t *cells);

#endif
