/*
 * constants.c
 *	  Keeps each running query's prepared expressions and shared lists.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "query/bind/constants.h"

/*
 * The struct is in the query's own context and the rest in a child of it.  At the end of the query
 * the children go in any order, and the users must still be able to count themselves out.
 */
typedef struct SharedList
{
	int nusers;
	MemoryContext context;
	ArrayType *list;
	void *key;
	Size key_bytes;
	void *result;
} SharedList;

typedef struct QueryConstants
{
	dlist_node link;
	MemoryContext context; /* the query's, by which it is known */
	MemoryContextCallback on_reset;
	List *prepared; /* ExprState */
	List *lists;    /* SharedList */
} QueryConstants;

static dlist_head running_queries = DLIST_STATIC_INIT(running_queries);

static void
forget_query(void *query)
{
	dlist_delete(&((QueryConstants *) query)->link);
}

static QueryConstants *
constants_of(const ExprContext *econtext)
{
	MemoryContext context = econtext->ecxt_per_query_memory;
	QueryConstants *query;
	dlist_iter each;

	dlist_foreach (each, &running_queries)
	{
		query = dlist_container(QueryConstants, link, each.cur);
		if (query->context == context)
			return query;
	}
	query = MemoryContextAllocZero(context, sizeof(QueryConstants));
	query->context = context;
	query->on_reset = (MemoryContextCallback){.func = forget_query, .arg = query};
	MemoryContextRegisterResetCallback(context, &query->on_reset);
	dlist_push_head(&running_queries, &query->link);
	return query;
}

/* A running expression may allocate in the query's memory, so preparing it anew would leak. */
ExprState *
gbm_prepare_expression(Node *expr, ExprContext *econtext)
{
	QueryConstants *query = constants_of(econtext);
	ListCell *cell;

	foreach (cell, query->prepared)
	{
		if (equal(lfirst_node(ExprState, cell)->expr, expr))
			return lfirst(cell);
	}

	MemoryContext caller = MemoryContextSwitchTo(query->context);
	ExprState *state = ExecInitExprWithParams(copyObjectImpl(expr), econtext->ecxt_param_list_info);

	query->prepared = lappend(query->prepared, state);
	MemoryContextSwitchTo(caller);
	return state;
}

Const *
gbm_evaluate_constant(Node *expr, ExprContext *econtext)
{
	if (IsA(expr, Const))
		return (Const *) expr;

	ExprState *state = gbm_prepare_expression(expr, econtext);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap constant", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Oid type = exprType(expr);
	bool isnull;
	Datum value = ExecEvalExpr(state, econtext, &isnull);
	int16 typlen;
	bool typbyval;

	MemoryContextSwitchTo(caller);
	get_typlenbyval(type, &typlen, &typbyval);
	if (!isnull && typlen == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	else if (!isnull)
		value = datumCopy(value, typbyval, typlen);
	MemoryContextDelete(scratch);
	return makeConst(type, exprTypmod(expr), exprCollation(expr), typlen, value, isnull, typbyval);
}

static SharedList *
find_list(const QueryConstants *query, const ArrayType *list, const void *key, Size key_bytes)
{
	ListCell *cell;

	foreach (cell, query->lists)
	{
		SharedList *shared = lfirst(cell);

		if (shared->key_bytes == key_bytes && memcmp(shared->key, key, key_bytes) == 0 &&
		    ARR_SIZE(shared->list) == ARR_SIZE(list) &&
		    memcmp(shared->list, list, ARR_SIZE(list)) == 0)
			return shared;
	}
	return NULL;
}

/* A list without users waits for the next partition or rescan, until another list is wanted. */
static void
drop_unused_lists(QueryConstants *query)
{
	ListCell *cell;

	foreach (cell, query->lists)
	{
		SharedList *shared = lfirst(cell);

		if (shared->nusers > 0)
			continue;
		MemoryContextDelete(shared->context);
		pfree(shared);
		query->lists = foreach_delete_current(query->lists, cell);
	}
}

static void
stop_using(void *shared)
{
	((SharedList *) shared)->nusers--;
}

const void *
gbm_share_list(ExprContext *econtext, const ArrayType *list, const void *key, Size key_bytes,
               GbmListBuilder build, const void *argument)
{
	QueryConstants *query = constants_of(econtext);
	SharedList *shared = find_list(query, list, key, key_bytes);
	MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));

	if (shared == NULL)
	{
		drop_unused_lists(query);
		shared = MemoryContextAllocZero(query->context, sizeof(SharedList));
		shared->context =
			AllocSetContextCreate(query->context, "gpubitmap list", ALLOCSET_DEFAULT_SIZES);

		MemoryContext caller = MemoryContextSwitchTo(shared->context);

		shared->list = memcpy(palloc(ARR_SIZE(list)), list, ARR_SIZE(list));
		shared->key = memcpy(palloc(key_bytes), key, key_bytes);
		shared->key_bytes = key_bytes;
		shared->result = build(shared->list, argument);
		MemoryContextSwitchTo(query->context);
		query->lists = lappend(query->lists, shared);
		MemoryContextSwitchTo(caller);
	}
	shared->nusers++;
	*on_reset = (MemoryContextCallback){.func = stop_using, .arg = shared};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
	return shared->result;
}
