/*
 * report.h
 *	  The rows that gpubitmap_advise() returns, and the guard under which they are found.
 */
#ifndef GBM_REPORT_H
#define GBM_REPORT_H

#include "nodes/pg_list.h"

#define GBM_NO_BYTES (-1)

typedef struct GbmReportRow
{
	Oid relation; /* or InvalidOid */
	char *finding;
	char *statement; /* or NULL */
	int64 bytes;
} GbmReportRow;

/* Columns that one query needs to find in one index */
typedef struct GbmNeed
{
	Oid target;
	List *columns;
	char *query; /* its number */
} GbmNeed;

typedef struct GbmReport
{
	MemoryContext context; /* of all that is in it */
	List *rows;
	List *needs;
} GbmReport;

/* These copy their arguments.  A row is dropped if an earlier one has its statement. */
extern void gbm_report_row(GbmReport *report, Oid relation, const char *finding,
                           const char *statement, int64 bytes);
extern void gbm_report_need(GbmReport *report, Oid target, List *columns, const char *query);

/*
 * Calls a function in a read-only subtransaction, which is then rolled back, so that it leaves
 * neither a change nor a lock nor memory.  Returns the message of its error, or NULL.  A cancel or
 * a deadlock is raised again.
 */
extern char *gbm_guard(void (*function)(void *argument), void *argument);

#endif
