/*
 * attempt.c
 *	  Wraps work in a subtransaction, whose rollback frees its locks and pins.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "verdicts/attempt.h"

/* Is the error a cancel, a timeout or a conflict with recovery? */
static bool
ends_statement(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_OPERATOR_INTERVENTION ||
	       ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_TRANSACTION_ROLLBACK ||
	       sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Returns the error that stopped the work, if any. */
static ErrorData *
run_in_subtransaction(void (*work)(void *argument), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	MemoryContext context =
		AllocSetContextCreate(caller, "gpubitmap verdicts", ALLOCSET_DEFAULT_SIZES);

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

	/*
	 * The work changes nothing that a rollback would undo.  A commit advances the command counter,
	 * which a parallel query forbids.
	 */
	if (error != NULL || IsInParallelMode())
		RollbackAndReleaseCurrentSubTransaction();
	else
		ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(context);
	return error;
}

bool
gbm_attempt(void (*work)(void *argument), void *argument)
{
	if (!gbm_subtransaction_may_start())
		return false;

	ErrorData *error = run_in_subtransaction(work, argument);

	if (error == NULL)
		return true;
	if (ends_statement(error->sqlerrcode))
		ReThrowError(error);
	ereport(LOG, errcode(error->sqlerrcode),
	        errmsg("gpubitmap could not keep verdicts on changed pages: %s", error->message),
	        errdetail("Queries read those pages from the table instead."));
	FreeErrorData(error);
	return false;
}
