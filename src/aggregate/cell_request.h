/*
 * cell_request.h
 *	  Gathers all of an aggregation's passes, over any number of tables, into one request.
 *
 * The request is evaluated early, and another begun, only if it becomes full or its cells would
 * exceed the memory settings.  The groups must be tentative from the first table to the end.
 */
#ifndef GBM_CELL_REQUEST_H
#define GBM_CELL_REQUEST_H

#include "aggregate/pass.h"

/* Start it with the first two fields set and the rest zero. */
typedef struct GbmCellRequest
{
	GbmGroups *groups;
	List *passes;

	GbmRequestParts *parts; /* NULL while there is nothing to evaluate */
	List *runs;             /* of GbmCellRun, in its memory */
	bool has_failed;        /* as gbm_parts_evaluate() can; nothing more is then done */
} GbmCellRequest;

/*
 * Adds the passes over one table, which must last until the request is finished.  So must
 * CurrentMemoryContext, which is the same for all tables.
 */
extern void gbm_cell_request_add(GbmCellRequest *request, const GbmCountedTable *table);

/*
 * Evaluates what has been added, and adds its cells to the groups.  Check has_failed and the
 * readers afterwards.
 */
extern void gbm_cell_request_finish(GbmCellRequest *request);

#endif
