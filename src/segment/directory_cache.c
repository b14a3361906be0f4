/*
 * directory_cache.c
 *	  Keeps each index's latest directory, and older ones for as long as they are borrowed.
 *
 * Directories that nobody has borrowed are idle.  They share a fixed allowance, and the one that
 * has been idle longest goes first.  That is also how those of dropped indexes go.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "segment/directory_cache.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* The allowance is work_mem, up to this. */
#define MAX_IDLE_KB (32 * 1024)

/* With blocks this small, all but tiny allocations get exactly the memory that they ask for. */
#define BLOCK_BYTES 1024

typedef struct Cached
{
	MemoryContext context; /* holds this struct and the directory */
	size_t nbytes;
	Oid index;
	GbmBlobId id;
	GbmDirectory directory;
	uint64 nloans;
	bool is_latest;       /* the hash table points to it */
	dlist_node idle_link; /* while it has no loans */
} Cached;

typedef struct Latest
{
	Oid index; /* the key */
	Cached *cached;
} Latest;

static MemoryContext cache_context;
static HTAB *latest_by_index;
static dlist_head idle_list = DLIST_STATIC_INIT(idle_list); /* the longest idle comes first */
static size_t idle_bytes;

static void
create_cache(void)
{
	if (cache_context == NULL)
		cache_context = AllocSetContextCreate(TopMemoryContext, "gpubitmap directory cache",
		                                      ALLOCSET_SMALL_SIZES);

	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Latest), .hcxt = cache_context};

	latest_by_index = hash_create("gpubitmap latest directories", 16, &control,
	                              HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
end_idleness(Cached *cached)
{
	dlist_delete(&cached->idle_link);
	idle_bytes -= cached->nbytes;
}

/* Takes a directory out of the hash table.  If it is borrowed, its last return frees it. */
static void
forget(Cached *cached)
{
	hash_search(latest_by_index, &cached->index, HASH_REMOVE, NULL);
	cached->is_latest = false;
	if (cached->nloans > 0)
		return;
	end_idleness(cached);
	MemoryContextDelete(cached->context);
}

/* This runs when a borrower's memory goes, also after an error, so it must not fail. */
static void
end_loan(void *argument)
{
	Cached *cached = argument;

	if (--cached->nloans > 0)
		return;
	if (!cached->is_latest)
	{
		MemoryContextDelete(cached->context);
		return;
	}
	dlist_push_tail(&idle_list, &cached->idle_link);
	idle_bytes += cached->nbytes;
	while (idle_bytes > (size_t) Min(work_mem, MAX_IDLE_KB) * 1024)
		forget(dlist_head_element(Cached, idle_link, &idle_list));
}

/* The new context is under the caller's until nothing more can fail, so an error leaks nothing. */
static Cached *
load(Relation index, const GbmMeta *meta)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap directory", 0,
	                                              BLOCK_BYTES, BLOCK_BYTES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Cached *cached = palloc0(sizeof(Cached));
	bool found = gbm_directory_read(index, meta, &cached->directory);

	MemoryContextSwitchTo(caller);
	if (!found)
	{
		MemoryContextDelete(context);
		return NULL;
	}
	cached->context = context;
	cached->nbytes = MemoryContextMemAllocated(context, false);
	cached->index = RelationGetRelid(index);
	cached->id = meta->directory_id;
	cached->is_latest = true;
	((Latest *) hash_search(latest_by_index, &cached->index, HASH_ENTER, NULL))->cached = cached;
	MemoryContextSetParent(context, cache_context);
	return cached;
}

/* Returns the index's directory, off the idle list, if it has this id.  Forgets any other. */
static Cached *
find(Oid index, GbmBlobId id)
{
	const Latest *latest = hash_search(latest_by_index, &index, HASH_FIND, NULL);

	if (latest == NULL)
		return NULL;
	if (!gbm_same_id(latest->cached->id, id))
	{
		forget(latest->cached);
		return NULL;
	}
	if (latest->cached->nloans == 0)
		end_idleness(latest->cached);
	return latest->cached;
}

const GbmDirectory *
gbm_directory_borrow(Relation index, const GbmMeta *meta)
{
	if (latest_by_index == NULL)
		create_cache();

	MemoryContextCallback *loan = palloc(sizeof(MemoryContextCallback));
	Cached *cached = find(RelationGetRelid(index), meta->directory_id);

	if (cached == NULL)
		cached = load(index, meta);
	if (cached == NULL)
		return NULL;
	cached->nloans++;
	*loan = (MemoryContextCallback){.func = end_loan, .arg = cached};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, loan);
	return &cached->directory;
}
