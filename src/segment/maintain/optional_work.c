/*
 * optional_work.c
 *	  Runs maintenance in a subtransaction, and decides what to say of its failure.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xact.h"
#include "segment/maintain/optional_work.h"
#include "storage/attempt.h"
#include "utils/rel.h"

bool
gbm_try_optional_work(Relation index, void (*work)(void *argument), void *argument)
{
	if (!gbm_subtransaction_may_start())
		return false;

	ErrorData *error = gbm_run_in_subtransaction(work, argument, true);

	if (error == NULL)
		return true;
	if (error->sqlerrcode == ERRCODE_DATA_CORRUPTED || error->sqlerrcode == ERRCODE_INDEX_CORRUPTED)
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
	        errmsg("could not flush or merge index \"%s\": %s", RelationGetRelationName(index),
	               error->message),
	        errdetail("The index is complete, but queries slow down as new rows gather in it."),
	        errhint("Remove the cause, and then VACUUM the table."));
	FreeErrorData(error);
	return false;
}
