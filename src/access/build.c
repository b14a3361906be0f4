/*
 * build.c
 *	  CREATE INDEX: what it refuses, whether it runs in parallel, and the publishing of its result.
 */
#include "postgres.h"

#include "access/amvalidate.h"
#include "access/build_parallel.h"
#include "access/callbacks.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "segment/build/budget.h"
#include "segment/directory.h"
#include "segment/key.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

/* The segments of a build of this many rows are old from the start, and VACUUM merges none. */
#define LARGE_BUILD_ROWS (1u << 16)

#define CORE_SHARE_BYTES ((size_t) 32 << 20)

static void
check_table(Relation heap, Relation index)
{
	if (heap->rd_rel->relam != HEAP_TABLE_AM_OID)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("gpubitmap index \"%s\" cannot be built on \"%s\", which is not a heap table",
		           RelationGetRelationName(index), RelationGetRelationName(heap)),
			errhint("Use the heap access method for the table."));
}

/*
 * PostgreSQL does not check an operator class when it is created.  With a comparison function of
 * the wrong kind the index would be out of order, so the build checks.
 */
static void
check_classes(Relation index)
{
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		Oid type = index->rd_opcintype[column];
		Oid function = index_getprocid(index, column + 1, GBM_COMPARE_PROC);

		if (type != ANYARRAYOID && !gbm_key_is_document(index, column) &&
		    (!OidIsValid(function) ||
		     !check_amproc_signature(function, INT4OID, true, 2, 2, type, type)))
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			        errmsg("operator class of column %d of index \"%s\" has no comparison function",
			               column + 1, RelationGetRelationName(index)),
			        errhint("Give the class the support function 1 of a btree class."));
	}
}

static const char *
column_name(Relation index, int column)
{
	return NameStr(TupleDescAttr(RelationGetDescr(index), column)->attname);
}

/* Advice names the table, since the index has a temporary name during REINDEX CONCURRENTLY. */
static const char *
table_name(Relation index)
{
	return get_rel_name(index->rd_index->indrelid);
}

/*
 * A type that has no gpubitmap operator class is given that of a type that it casts to, as citext
 * is given text's.  The index then does not serve the type's own operators.
 */
static void
advise_on_class(Relation index, int column, Oid type)
{
	TypeCacheEntry *own = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid class_type = index->rd_opcintype[column];

	if (class_type == type || !OidIsValid(own->btree_opf) || class_type == own->btree_opintype)
		return;

	Oid default_class = GetDefaultOpClass(type, index->rd_rel->relam);

	/* If the class is not the default one, the user has chosen it and needs no advice. */
	if (OidIsValid(default_class) && get_opclass_input_type(default_class) == class_type)
		ereport(NOTICE,
		        errmsg("the index on \"%s\" compares column \"%s\" as %s, and cannot serve the "
		               "operators of %s",
		               table_name(index), column_name(index, column), format_type_be(class_type),
		               format_type_be_qualified(type)),
		        errhint("Call gpubitmap_add_opclass(%s), then drop the index and create it again.",
		                quote_literal_cstr(format_type_be_qualified(type))));
}

static void
advise_on_jsonb(Relation index, int column, Oid type)
{
	const char *name = column_name(index, column);

	if (type == JSONBOID && index->rd_index->indkey.values[column] != InvalidAttrNumber)
		ereport(NOTICE,
		        errmsg("the index on \"%s\" can serve column \"%s\" only in comparisons of whole "
		               "jsonb documents",
		               table_name(index), name),
		        errhint("For @>, write (%s jsonb_path_ops). Or index the fields that queries "
		                "filter on, with an expression such as (%s->>'variant').",
		                quote_identifier(name), quote_identifier(name)));
}

static void
advise_on_columns(Relation index, const IndexInfo *info)
{
	const GbmKeyType *types = gbm_key_types(index);

	/*
	 * REINDEX does not repeat the advice.  REINDEX CONCURRENTLY does, since it cannot be told from
	 * a first build.
	 */
	if (index->rd_createSubid == InvalidSubTransactionId && !info->ii_Concurrent)
		return;

	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		if (types[column].is_array)
			continue;
		advise_on_class(index, column, types[column].type);
		advise_on_jsonb(index, column, types[column].type);
	}
}

/*
 * Before version 17, core plans workers for btree alone.  It leaves each process 32 MB, so with the
 * default memory it plans only one.  An index that makes full segments in half of that gets more.
 */
static int
plan_workers(Relation heap, Relation index)
{
	if (!ActiveSnapshotSet() || IsInParallelMode())
		return 0;

	int settings = NewGUCNestLevel();

	if (gbm_budget_is_ample(index, CORE_SHARE_BYTES / 2))
		(void) set_config_option("maintenance_work_mem",
		                         psprintf("%d", Min(maintenance_work_mem, MAX_KILOBYTES / 2) * 2),
		                         PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	int nworkers = plan_create_index_workers(RelationGetRelid(heap), RelationGetRelid(index));

	AtEOXact_GUC(true, settings);
	return nworkers;
}

static GbmBuildOutput
build_segments(Relation heap, Relation index, IndexInfo *info)
{
	GbmBuildPlan plan;
	int nworkers = plan_workers(heap, index);

	if (nworkers > 0 && RelationGetNumberOfBlocks(heap) > 1)
		return gbm_build_in_parallel(heap, index, info, nworkers);

	gbm_build_plan(heap, index, 1, &plan);

	GbmBuildOutput output = gbm_build_scan(heap, index, info, &plan);

	gbm_build_report(&plan, GBM_PHASE_PUBLISHING);
	return output;
}

IndexBuildResult *
gbm_build(Relation heap, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc0(sizeof(IndexBuildResult));
	ListCell *cell;

	check_table(heap, index);
	check_classes(index);
	gbm_key_check_comparable(index);
	advise_on_columns(index, info);
	gbm_meta_create(index, MAIN_FORKNUM);

	GbmBuildOutput output = build_segments(heap, index, info);

	result->heap_tuples = output.heap_rows;
	foreach (cell, output.segments)
		result->index_tuples += ((GbmSegment *) lfirst(cell))->nrows;
	foreach (cell, output.segments)
		((GbmSegment *) lfirst(cell))->from_build = result->index_tuples >= LARGE_BUILD_ROWS;
	gbm_directory_publish(index, &(GbmChange){.added = output.segments});
	gbm_directory_reclaim(index);
	return result;
}

void
gbm_build_empty(Relation index)
{
	gbm_meta_create(index, INIT_FORKNUM);
}
