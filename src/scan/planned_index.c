/*
 * planned_index.c
 *	  Finds a table's gpubitmap indexes, and remembers them from one planner hook to the next.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "scan/planned_index.h"
#include "segment/options.h"

typedef struct KnownIndex
{
	IndexOptInfo *info; /* the key */
	GbmPlannedIndex *index;
} KnownIndex;

/* Each entry removes itself when the planner's memory goes. */
static HTAB *known_indexes;

static void
forget_index(void *argument)
{
	hash_search(known_indexes, &((GbmPlannedIndex *) argument)->info, HASH_REMOVE, NULL);
}

static GbmPlannedIndex *
find_known(IndexOptInfo *info)
{
	if (known_indexes == NULL)
		known_indexes = hash_create(
			"gpubitmap planned indexes", 16,
			&(HASHCTL){.keysize = sizeof(IndexOptInfo *), .entrysize = sizeof(KnownIndex)},
			HASH_ELEM | HASH_BLOBS);

	KnownIndex *known = hash_search(known_indexes, &info, HASH_FIND, NULL);

	return known != NULL ? known->index : NULL;
}

static void
remember(GbmPlannedIndex *index)
{
	index->on_reset = (MemoryContextCallback){.func = forget_index, .arg = index};
	MemoryContextRegisterResetCallback(GetMemoryChunkContext(index), &index->on_reset);
	((KnownIndex *) hash_search(known_indexes, &index->info, HASH_ENTER, NULL))->index = index;
}

void
gbm_planned_index_suppose(GbmPlannedIndex *index)
{
	if (find_known(index->info) == NULL)
		remember(index);
}

GbmPlannedIndex *
gbm_first_planned_index(const RelOptInfo *rel)
{
	GbmPlannedIndex *index = NULL;

	for (int i = 0; i < list_length(rel->indexlist) && index == NULL; i++)
		index = find_known(list_nth(rel->indexlist, i));
	return index;
}

GbmPlannedIndex *
gbm_planned_index_open(IndexOptInfo *info)
{
	if (info->hypothetical)
		return find_known(info);

	/* The planner has locked it. */
	Relation relation = index_open(info->indexoid, NoLock);
	GbmPlannedIndex *known = find_known(info);

	if (known != NULL)
	{
		known->index->relation = relation;
		return known;
	}

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(info));
	GbmPlannedIndex *index = palloc0(sizeof(GbmPlannedIndex));

	index->info = info;
	index->index = gbm_index_describe(relation, (int) info->rel->relid);
	remember(index);
	MemoryContextSwitchTo(caller);
	return index;
}

const GbmView *
gbm_planned_index_view(GbmPlannedIndex *index)
{
	if (index->view == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(index));

		index->view = gbm_view_fix(index->index->relation, false);
		MemoryContextSwitchTo(caller);
	}
	return index->view;
}

bool
gbm_index_is_ours(const IndexOptInfo *info)
{
	if (info->hypothetical)
		return find_known((IndexOptInfo *) info) != NULL;
	if (info->relam < FirstNormalObjectId)
		return false;

	/* The access method's OID differs between databases, so it is known by a callback. */
	Relation index = index_open(info->indexoid, NoLock);
	bool is_ours = index->rd_indam->amoptions == gbm_options_parse;

	index_close(index, NoLock);
	return is_ours;
}

/* Unlike copyObject(), this does not copy the values of constants, which can be long lists. */
static Node *
renumber(Node *node, void *argument)
{
	const Index *varnos = argument;

	node = expression_tree_mutator(node, renumber, argument);
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == (int) varnos[0])
		((Var *) node)->varno = (int) varnos[1];
	return node;
}

bool
gbm_same_expressions(Node *a, Index a_varno, Node *b, Index b_varno)
{
	return equal(renumber(a, (Index[]){a_varno, b_varno}), b);
}

bool
gbm_same_definition(const IndexOptInfo *a, const IndexOptInfo *b)
{
	Size nbytes = a->nkeycolumns * sizeof(Oid);

	return a->nkeycolumns == b->nkeycolumns && a->predOK == b->predOK &&
	       memcmp(a->indexkeys, b->indexkeys, a->nkeycolumns * sizeof(int)) == 0 &&
	       memcmp(a->opfamily, b->opfamily, nbytes) == 0 &&
	       memcmp(a->opcintype, b->opcintype, nbytes) == 0 &&
	       memcmp(a->indexcollations, b->indexcollations, nbytes) == 0 &&
	       gbm_same_expressions((Node *) a->indexprs, a->rel->relid, (Node *) b->indexprs,
	                            b->rel->relid) &&
	       gbm_same_expressions((Node *) a->indpred, a->rel->relid, (Node *) b->indpred,
	                            b->rel->relid);
}

/* Advances *place beyond the table's next gpubitmap index, and returns that or NULL. */
static const IndexOptInfo *
next_of_ours(const RelOptInfo *rel, int *place)
{
	while (*place < list_length(rel->indexlist))
	{
		const IndexOptInfo *info = list_nth(rel->indexlist, (*place)++);

		if (gbm_index_is_ours(info))
			return info;
	}
	return NULL;
}

bool
gbm_same_indexes(const RelOptInfo *a, const RelOptInfo *b)
{
	for (int a_place = 0, b_place = 0;;)
	{
		const IndexOptInfo *of_a = next_of_ours(a, &a_place);
		const IndexOptInfo *of_b = next_of_ours(b, &b_place);

		if (of_a == NULL || of_b == NULL)
			return of_a == of_b;
		if (!gbm_same_definition(of_a, of_b))
			return false;
	}
}

List *
gbm_planned_indexes_open(RelOptInfo *rel)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		IndexOptInfo *info = lfirst(cell);

		if (gbm_index_is_ours(info) && (info->indpred == NIL || info->predOK))
			indexes = lappend(indexes, gbm_planned_index_open(info));
	}
	return indexes;
}

void
gbm_planned_indexes_close(List *indexes)
{
	ListCell *cell;

	foreach (cell, indexes)
	{
		GbmPlannedIndex *index = lfirst(cell);

		if (index->info->hypothetical)
			continue;
		index_close(index->index->relation, NoLock);
		index->index->relation = NULL;
	}
}

typedef struct StoredKeys
{
	Relation index;
	const GbmSegmentColumn *column;
} StoredKeys;

/* An estimate can do with any key where maintenance has reused the page, or there is no page. */
static uint64
stored_key(void *argument, uint64 code)
{
	const StoredKeys *stored = argument;
	uint64 key;

	if (!OidIsValid(RelationGetRelid(stored->index)))
		return stored->column->min_key;
	return gbm_blob_read(stored->index, &stored->column->dictionary, code * sizeof(uint64),
	                     sizeof(uint64), &key)
	           ? key
	           : stored->column->min_key;
}

GbmSortedKeys
gbm_planned_keys(Relation index, const GbmSegmentColumn *column)
{
	StoredKeys *stored = palloc(sizeof(StoredKeys));

	*stored = (StoredKeys){index, column};
	return (GbmSortedKeys){.at = stored_key,
	                       .argument = stored,
	                       .last_rank = column->ncodes - 1,
	                       .first_key = column->min_key,
	                       .last_key = column->max_key};
}
