/*
 * supposed_index.c
 *	  Makes the parts of a relation cache entry, and of an IndexOptInfo, that our planning reads.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/plancat.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "advice/column.h"
#include "advice/estimate.h"
#include "advice/supposed_index.h"
#include "advice/tables.h"
#include "scan/planned_index.h"
#include "segment/column/dictionary.h"

/* The metapage and the directory */
#define FIXED_PAGES 2

static void
describe_column(Relation index, int place, Node *expr, const GbmIndexColumn *column)
{
	Oid family = get_opclass_family(column->opclass);
	Oid type = get_opclass_input_type(column->opclass);

	TupleDescInitEntry(index->rd_att, (AttrNumber) (place + 1), NULL, exprType(expr),
	                   exprTypmod(expr), 0);
	if (IsA(expr, Var))
		index->rd_index->indkey.values[place] = ((Var *) expr)->varattno;
	else
		index->rd_indexprs = lappend(index->rd_indexprs, expr);
	index->rd_opfamily[place] = family;
	index->rd_opcintype[place] = type;
	index->rd_indcollation[place] = column->collation;
	index->rd_support[place] = get_opfamily_proc(family, type, type, GBM_COMPARE_PROC);
	if (OidIsValid(index->rd_support[place]))
		fmgr_info(index->rd_support[place], &index->rd_supportinfo[place]);
}

static Relation
make_relation(Relation heap, Oid target, List *columns)
{
	int ncolumns = list_length(columns);
	Relation index = palloc0(sizeof(RelationData));

	index->rd_rel = palloc0(sizeof(FormData_pg_class));
	index->rd_rel->relkind = RELKIND_INDEX;
	index->rd_rel->relam = get_index_am_oid("gpubitmap", false);
	namestrcpy(&index->rd_rel->relname, "supposed");
	index->rd_indam = GetIndexAmRoutineByAmId(index->rd_rel->relam, false);
	index->rd_index = palloc0(sizeof(FormData_pg_index) + ncolumns * sizeof(int16));
	index->rd_index->indrelid = RelationGetRelid(heap);
	index->rd_index->indnatts = index->rd_index->indnkeyatts = (int16) ncolumns;
	index->rd_att = CreateTemplateTupleDesc(ncolumns);
	index->rd_opfamily = palloc(ncolumns * sizeof(Oid));
	index->rd_opcintype = palloc(ncolumns * sizeof(Oid));
	index->rd_indcollation = palloc(ncolumns * sizeof(Oid));
	index->rd_support = palloc(ncolumns * sizeof(RegProcedure));
	index->rd_supportinfo = palloc0(ncolumns * sizeof(FmgrInfo));
	for (int i = 0; i < ncolumns; i++)
	{
		const GbmIndexColumn *column = list_nth(columns, i);

		describe_column(index, i, gbm_restate(column->expr, target, RelationGetRelid(heap)),
		                column);
	}
	return index;
}

static GbmIndexSize
size_of_view(const GbmView *view)
{
	const GbmKeyType *types = gbm_key_types(view->index);
	GbmIndexSize size = {FIXED_PAGES * BLCKSZ, 0};

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegment *segment = &view->segments[i];

		size.bytes += BLCKSZ / 2.0 + (double) segment->row_map.nbytes;
		size.gpu_bytes += (double) segment->row_map.nbytes;
		for (int j = 0; j < IndexRelationGetNumberOfKeyAttributes(view->index); j++)
		{
			const GbmSegmentColumn *column = &segment->columns[j];
			uint64 keys_bytes =
				gbm_column_has_keys(&types[j], column) ? column->dictionary.nbytes : 0;

			size.bytes += (double) (column->bitmaps.nbytes + column->dictionary.nbytes);
			size.gpu_bytes += (double) (column->bitmaps.nbytes + keys_bytes);
		}
	}
	return size;
}

static void
add_view(GbmIndexSize *sum, const GbmView *view)
{
	GbmIndexSize size = size_of_view(view);

	sum->bytes += size.bytes;
	sum->gpu_bytes += size.gpu_bytes;
}

IndexOptInfo *
gbm_suppose_index(RelOptInfo *rel, Relation heap, Oid target, List *columns)
{
	Relation relation = make_relation(heap, target, columns);
	GbmPlannedIndex *index = palloc0(sizeof(GbmPlannedIndex));
	IndexOptInfo *info = index->info = makeNode(IndexOptInfo);

	index->index = gbm_index_describe(relation, (int) rel->relid);
	index->view = gbm_estimate_view(relation, heap, rel->tuples, rel->pages, true);
	info->hypothetical = true;
	info->rel = rel;
	info->relam = relation->rd_rel->relam;
	info->pages = (BlockNumber) (size_of_view(index->view).bytes / BLCKSZ);
	info->tuples = rel->tuples;
	info->ncolumns = info->nkeycolumns = list_length(columns);
	info->indexkeys = palloc(info->ncolumns * sizeof(int));
	for (int i = 0; i < info->ncolumns; i++)
	{
		Node *expr = gbm_restate(((GbmIndexColumn *) list_nth(columns, i))->expr, target,
		                         RelationGetRelid(heap));

		ChangeVarNodes(expr, 1, (int) rel->relid, 0);
		info->indexkeys[i] = relation->rd_index->indkey.values[i];
		info->indextlist = lappend(
			info->indextlist, makeTargetEntry((Expr *) expr, (AttrNumber) (i + 1), NULL, false));
		if (!IsA(expr, Var))
			info->indexprs = lappend(info->indexprs, expr);
	}
	info->indexcollations = relation->rd_indcollation;
	info->opfamily = relation->rd_opfamily;
	info->opcintype = relation->rd_opcintype;
	info->canreturn = palloc0(info->ncolumns * sizeof(bool));

	info->indrestrictinfo = rel->baserestrictinfo;
	gbm_planned_index_suppose(index);
	return info;
}

GbmIndexSize
gbm_supposed_size(Oid target, List *columns)
{
	List *heaps = gbm_heaps_of_target(target);
	GbmIndexSize size = {0};
	ListCell *cell;

	foreach (cell, heaps)
	{
		Relation heap = table_open(lfirst_oid(cell), NoLock);
		BlockNumber npages;
		double nrows;
		double visible_share;

		CHECK_FOR_INTERRUPTS();
		estimate_rel_size(heap, NULL, &npages, &nrows, &visible_share);
		add_view(&size, gbm_estimate_view(make_relation(heap, target, columns), heap, nrows, npages,
		                                  false));
		table_close(heap, NoLock);
	}
	return size;
}

GbmIndexSize
gbm_existing_size(Oid index)
{
	List *family = find_all_inheritors(index, AccessShareLock, NULL);
	GbmIndexSize size = {0};
	ListCell *cell;

	foreach (cell, family)
	{
		Relation relation = index_open(lfirst_oid(cell), AccessShareLock);

		if (relation->rd_rel->relkind == RELKIND_INDEX)
			add_view(&size, gbm_view_fix(relation, false));
		index_close(relation, NoLock);
	}
	return size;
}
