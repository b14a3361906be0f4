/*
 * report.c
 *	  Keeps what has been found, beyond the subtransaction that found it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "advice/column.h"
#include "advice/report.h"

void
gbm_report_row(GbmReport *report, Oid relation, const char *finding, const char *statement,
               int64 bytes)
{
	ListCell *cell;

	foreach (cell, statement != NULL ? report->rows : NIL)
	{
		const GbmReportRow *earlier = lfirst(cell);

		if (earlier->statement != NULL && strcmp(earlier->statement, statement) == 0)
			return;
	}

	MemoryContext caller = MemoryContextSwitchTo(report->context);
	GbmReportRow *row = palloc(sizeof(GbmReportRow));

	*row = (GbmReportRow){relation, pstrdup(finding), statement ? pstrdup(statement) : NULL, bytes};
	report->rows = lappend(report->rows, row);
	MemoryContextSwitchTo(caller);
}

void
gbm_report_need(GbmReport *report, Oid target, List *columns, const char *query)
{
	MemoryContext caller = MemoryContextSwitchTo(report->context);
	GbmNeed *need = palloc(sizeof(GbmNeed));
	ListCell *cell;

	*need = (GbmNeed){target, NIL, pstrdup(query)};
	foreach (cell, columns)
		need->columns = lappend(need->columns, gbm_column_copy(lfirst(cell)));
	report->needs = lappend(report->needs, need);
	MemoryContextSwitchTo(caller);
}

char *
gbm_guard(void (*function)(void *argument), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(CurTransactionContext);
	PG_TRY();
	{
		/* The subtransaction's end restores this. */
		XactReadOnly = true;
		function(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error == NULL)
		return NULL;

	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK)
		ReThrowError(error);
	return error->message;
}
