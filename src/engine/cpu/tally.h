/*
 * tally.h
 *	  Making a tally (engine/tally.h) on the CPU.
 */
#ifndef GBM_CPU_TALLY_H
#define GBM_CPU_TALLY_H

#include "engine/cpu/evaluation.h"

/* Has run_tasks() evaluate the request, perhaps twice, and then fills in the result. */
extern void gbm_tally_evaluate(GbmEvaluation *ev, void (*run_tasks)(GbmEvaluation *ev));

#endif
