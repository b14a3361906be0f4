/*
 * budget.h
 *	  How a writer of segments divides its memory, and so how large a segment it can make.
 */
#ifndef GBM_BUDGET_H
#define GBM_BUDGET_H

#include "segment/key.h"

#define GBM_TARGET_SEGMENT_ROWS (1u << 22)

/* A build ends a segment when the images of one column take this much, repeats included. */
#define GBM_MAX_COLUMN_BYTES ((size_t) 384 << 20)

typedef struct GbmBudget
{
	size_t piece_bytes;  /* to encode one piece of one column */
	size_t spool_bytes;  /* for rows that wait, beyond which they go to a temporary file */
	size_t buffer_bytes; /* for pages that wait to be written */
	uint32 piece_rows;
	int max_pieces;
	uint32 max_rows; /* of a segment */
} GbmBudget;

/* maintenance_work_mem, or autovacuum_work_mem where that applies, less what is set aside. */
extern size_t gbm_maintenance_bytes(void);

/* Says how much of it holds rows that are not in their indexes yet. */
extern void gbm_maintenance_set_aside(size_t nbytes);

extern GbmBudget gbm_budget(Relation index, const GbmKeyType *types, size_t total_bytes);

/* Does so much memory make full segments, whatever the values? */
extern bool gbm_budget_is_ample(Relation index, size_t total_bytes);

/* The memory that encoding a piece of a column takes at its peak. */
extern uint64 gbm_column_cost(const GbmKeyType *type, uint64 nentries, uint64 image_bytes);

#endif
