/*
 * target.c
 *	  Opens and closes the index that an SQL function works on.
 */
#include "postgres.h"

#include "compat.h"

#include "access/callbacks.h"
#include "access/relation.h"
#include "access/target.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static _Noreturn void
refuse_relation(Oid relation)
{
	const char *name = get_rel_name(relation);

	if (!name)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relation));
	if (get_rel_relkind(relation) == RELKIND_PARTITIONED_INDEX)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("index \"%s\" is partitioned, and has no pages of its own", name),
		        errhint("Call the function for each leaf that pg_partition_tree() lists."));
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
	        errmsg("\"%s\" is not a gpubitmap index", name));
	pg_unreachable();
}

/* This is checked before any lock is taken, so that a role without rights cannot block VACUUM. */
static void
check_privilege(Oid heap, Oid index, GbmPrivilege privilege)
{
	if (privilege == GBM_NEEDS_MAINTAIN && !gbm_owns_relation(index, GetUserId()) &&
	    !gbm_has_maintain(heap, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_INDEX, get_rel_name(index));
	if (privilege == GBM_NEEDS_SELECT &&
	    pg_class_aclcheck(heap, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(heap)),
		               get_rel_name(heap));
}

static void
check_usable(Relation index)
{
	const char *name = RelationGetRelationName(index);

	if (RELATION_IS_OTHER_TEMP(index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("index \"%s\" belongs to another session's temporary table", name));
	if (index->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("unlogged index \"%s\" cannot be read during recovery", name));
	if (!index->rd_index->indisvalid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("index \"%s\" is not valid", name),
		        errhint("Wait for its concurrent build to finish, or rebuild it with REINDEX."));
}

GbmTarget
gbm_target_open(Oid index, LOCKMODE lock, GbmPrivilege privilege)
{
	GbmTarget target = {.lock = lock};
	Oid heap = IndexGetRelation(index, true);

	if (!OidIsValid(heap) || get_rel_relkind(index) != RELKIND_INDEX)
		refuse_relation(index);
	check_privilege(heap, index, privilege);

	target.heap = try_relation_open(heap, lock);
	target.index = try_relation_open(index, lock);
	if (!target.heap || !target.index || target.index->rd_rel->relkind != RELKIND_INDEX ||
	    target.index->rd_index->indrelid != heap || target.index->rd_indam->ambuild != gbm_build)
		refuse_relation(index);
	check_usable(target.index);

	GetUserIdAndSecContext(&target.saved_user, &target.saved_security);
	SetUserIdAndSecContext(target.heap->rd_rel->relowner,
	                       target.saved_security | SECURITY_RESTRICTED_OPERATION);
	target.saved_settings = NewGUCNestLevel();
	gbm_restrict_search_path();
	return target;
}

void
gbm_target_close(const GbmTarget *target)
{
	AtEOXact_GUC(false, target->saved_settings);
	SetUserIdAndSecContext(target->saved_user, target->saved_security);
	relation_close(target->index, target->lock);
	relation_close(target->heap, target->lock);
}
