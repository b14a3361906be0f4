/*
 * scan.c
 *	  amgetbitmap: turns scan keys back into clauses, and answers them as GpuBitmapScan would.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "access/scan.h"
#include "query/bind/bind.h"
#include "query/request/cursor.h"
#include "segment/tid.h"

#define TIDS_PER_CALL 1024

typedef struct BitmapScan
{
	GbmScope scope;
	GbmReadCounts counts;
} BitmapScan;

IndexScanDesc
gbm_begin_scan(Relation index, int nkeys, int norderbys)
{
	IndexScanDesc scan = RelationGetIndexScan(index, nkeys, norderbys);
	BitmapScan *state = palloc0(sizeof(BitmapScan));
	GbmIndex *described = gbm_index_describe(index, 1);

	/* Here the columns are those of the index itself. */
	for (int i = 0; i < described->ncolumns; i++)
		described->exprs[i] =
			(Node *) makeVar(1, (AttrNumber) (i + 1), index->rd_opcintype[i], -1, InvalidOid, 0);
	state->scope = (GbmScope){.varno = 1, .nindexes = 1, .indexes = {described}};
	scan->opaque = state;
	return scan;
}

void
gbm_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	if (keys != NULL && scan->numberOfKeys > 0)
		memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
}

void
gbm_end_scan(IndexScanDesc scan)
{
	pfree(scan->opaque);
}

static Node *
clause_of_key(const GbmIndex *index, const ScanKeyData *key)
{
	int column = key->sk_attno - 1;
	Expr *operand = (Expr *) index->exprs[column];

	if (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL))
	{
		NullTest *test = makeNode(NullTest);

		test->arg = operand;
		test->nulltesttype = key->sk_flags & SK_SEARCHNULL ? IS_NULL : IS_NOT_NULL;
		return (Node *) test;
	}
	if (key->sk_flags & SK_ISNULL)
		return makeBoolConst(false, true);

	Oid left = index->relation->rd_opcintype[column];
	Oid right = OidIsValid(key->sk_subtype) ? key->sk_subtype : left;
	Oid opno = get_opfamily_member(index->relation->rd_opfamily[column], left, right,
	                               (int16) key->sk_strategy);
	Const *argument =
		makeNullConst(key->sk_flags & SK_SEARCHARRAY ? ANYARRAYOID : right, -1, InvalidOid);

	argument->constvalue = key->sk_argument;
	argument->constisnull = false;
	if (!(key->sk_flags & SK_SEARCHARRAY))
		return (Node *) make_opclause(opno, BOOLOID, false, operand, (Expr *) argument, InvalidOid,
		                              key->sk_collation);

	ScalarArrayOpExpr *any = makeNode(ScalarArrayOpExpr);

	any->opno = opno;
	any->useOr = true;
	any->inputcollid = key->sk_collation;
	any->args = list_make2(operand, argument);
	return (Node *) any;
}

/* A key that cannot be answered, or is one too many, is left to the heap scan's recheck. */
static GbmFilter *
filter_of_keys(IndexScanDesc scan, const GbmScope *scope)
{
	ExprContext *econtext = CreateStandaloneExprContext();
	GbmPredicateSize size = {0};
	List *filters = NIL;

	for (int i = 0; i < scan->numberOfKeys; i++)
	{
		GbmPredicate *predicate =
			gbm_predicate_match(scope, clause_of_key(scope->indexes[0], &scan->keyData[i]));

		filters = lappend(filters, predicate != NULL && gbm_predicate_fits(predicate, &size)
		                               ? gbm_bind(scope, predicate, econtext)
		                               : gbm_filter_constant(GBM_MAYBE));
	}
	return gbm_filter_join(GBM_FILTER_AND, filters);
}

static void
add_window(TIDBitmap *bitmap, const GbmCursor *cursor)
{
	ItemPointerData pointers[TIDS_PER_CALL];

	for (uint32 first = 0; first < cursor->ntids; first += TIDS_PER_CALL)
	{
		int count = Min(TIDS_PER_CALL, cursor->ntids - first);

		for (int i = 0; i < count; i++)
			gbm_tid_to_pointer(cursor->tids[first + i], &pointers[i]);
		tbm_add_tuples(bitmap, pointers, count, cursor->need_recheck);
	}
}

int64
gbm_get_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	BitmapScan *state = scan->opaque;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmReader *reader = gbm_reader_create(&state->scope, scan->xs_snapshot, &state->counts);
	GbmCursor *cursor = gbm_cursor_create(reader, filter_of_keys(scan, &state->scope), 0, 0, false);
	int64 ntids = 0;

	pgstat_count_index_scan(scan->indexRelation);
	gbm_count_index_search(scan);
	gbm_cursor_seek(cursor, (GbmWindow){0, InvalidBlockNumber}, NULL);
	while (gbm_cursor_next(cursor))
	{
		add_window(bitmap, cursor);
		ntids += cursor->ntids;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return ntids;
}
