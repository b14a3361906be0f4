/*
 * proposals.h
 *	  From the needs of all the queries to the statements that meet them.
 */
#ifndef GBM_PROPOSALS_H
#define GBM_PROPOSALS_H

#include "advice/report.h"

/* Adds the rows, in the order in which their statements must be run. */
extern void gbm_propose_indexes(GbmReport *report, Oid extension_schema);

#endif
