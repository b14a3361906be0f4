/*
 * attempt.c
 *	  Wraps work in a subtransaction, whose rollback frees its locks and pins.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "storage/attempt.h"

/* Is the error a cancel, a timeout, a deadlock or a conflict with recovery? */
static bool
ends_statement(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_OPERATOR_INTERVENTION ||
	       ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_TRANSACTION_ROLLBACK ||
	       sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

ErrorData *
gbm_run_in_subtransaction(void (*work)(void *argument), void *argument, bool may_commit)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	MemoryContext context =
		AllocSetContextCreate(caller, "gpubitmap attempt", ALLOCSET_DEFAULT_SIZES);

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (error != NULL || !may_commit)
		RollbackAndReleaseCurrentSubTransaction();
	else
		ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(context);
	if (error != NULL && ends_statement(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

bool
gbm_attempt(void (*work)(void *argument), void *argument)
{
	if (!gbm_subtransaction_may_start())
		return false;

	/* A commit advances the command counter, which a parallel query forbids. */
	ErrorData *error = gbm_run_in_subtransaction(work, argument, !IsInParallelMode());

	if (error == NULL)
		return true;
	ereport(LOG, errcode(error->sqlerrcode),
	        errmsg("gpubitmap could not keep verdicts or derived data: %s", error->message),
	        errdetail("Queries read the table and the index instead."));
	FreeErrorData(error);
	return false;
}
