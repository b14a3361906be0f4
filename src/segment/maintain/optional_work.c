/*
 * optional_work.c
 *	  Wraps maintenance in a subtransaction, whose rollback frees its locks, pins and files.
 *
 * Maintenance writes no heap row, so the subtransaction never gets a transaction id.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xact.h"
#include "segment/maintain/optional_work.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

/* A cancel, a deadlock or a lock timeout is meant to end the statement.  So is corruption. */
static bool
must_be_raised(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_OPERATOR_INTERVENTION ||
	       ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_TRANSACTION_ROLLBACK ||
	       sqlstate == ERRCODE_LOCK_NOT_AVAILABLE || sqlstate == ERRCODE_DATA_CORRUPTED ||
	       sqlstate == ERRCODE_INDEX_CORRUPTED;
}

/* Returns the error that stopped the work, if any. */
static ErrorData *
run_in_subtransaction(Relation index, void (*work)(Relation index))
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	MemoryContext context =
		AllocSetContextCreate(caller, "gpubitmap maintenance", ALLOCSET_DEFAULT_SIZES);

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(index);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(context);
	return error;
}

bool
gbm_try_optional_work(Relation index, void (*work)(Relation index))
{
	if (!gbm_subtransaction_may_start())
		return false;

	ErrorData *error = run_in_subtransaction(index, work);

	if (error == NULL)
		return true;
	if (must_be_raised(error->sqlerrcode))
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
	        errmsg("could not flush or merge index \"%s\": %s", RelationGetRelationName(index),
	               error->message),
	        errdetail("The index is complete, but queries slow down as new rows gather in it."),
	        errhint("Remove the cause, and then VACUUM the table."));
	FreeErrorData(error);
	return false;
}
