/*
 * derived.c
 *	  The shared cache of derived blobs: a hash table in dynamic shared memory, with a clock.
 *
 * The table holds one reference to each of its entries, and so does each process that has found
 * one.  Whoever drops the last reference frees the entry, so readers need the lock only to look.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "storage/ipc.h"
#include "utils/dsa.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/attempt.h"
#include "storage/derived.h"
#include "storage/page.h"
#include "storage/shared_limit.h"

#define NBUCKETS 1024
#define DEFAULT_MEMORY_KB (128 * 1024)

/* A blob that would take more than this part of the memory is not shared. */
#define MAX_SHARE_DIVISOR 4

typedef struct Entry
{
	GbmBlobId id;
	dsa_pointer next; /* in its bucket */
	uint64 nbytes;
	pg_atomic_uint32 nreferences;
	pg_atomic_uint32 nuses;
	uint32 nuses_at_sweep; /* when the clock's hand last passed */
} Entry;

#define ENTRY_HEADER_BYTES MAXALIGN(sizeof(Entry))

typedef struct Shared
{
	LWLock lock; /* guards the rest, and the entries' links */
	dsa_handle area;
	bool has_area;
	uint32 hand;
	uint64 nevictions;
	pg_atomic_uint64 nrefusals;
	dsa_pointer buckets[NBUCKETS];
} Shared;

/* This process's reference to an entry. */
typedef struct Pin
{
	GbmDerived blob;
	dsa_pointer entry; /* invalid once released */
	dlist_node link;
	MemoryContextCallback on_reset;
} Pin;

static int memory_kb;
static Shared *shared;
static dsa_area *area;
static dlist_head pins = DLIST_STATIC_INIT(pins);

GbmBlobId
gbm_derived_id(GbmDerivation derivation, const void *inputs, size_t nbytes)
{
	return (GbmBlobId){hash_bytes_extended(inputs, (int) nbytes, 2 * (uint64) derivation),
	                   hash_bytes_extended(inputs, (int) nbytes, 2 * (uint64) derivation + 1)};
}

const GbmDerived *
gbm_derived_wrap(GbmBlobId id, const void *bytes, uint64 nbytes)
{
	GbmDerived *blob = palloc(sizeof(GbmDerived));

	*blob = (GbmDerived){.id = id, .nbytes = nbytes, .bytes = bytes};
	return blob;
}

static Entry *
entry_at(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

static void
drop_reference(dsa_pointer pointer)
{
	if (pg_atomic_sub_fetch_u32(&entry_at(pointer)->nreferences, 1) == 0)
		dsa_free(area, pointer);
}

static void
release_pin(void *argument)
{
	Pin *pin = argument;
	dsa_pointer entry = pin->entry;

	if (!DsaPointerIsValid(entry))
		return;
	pin->entry = InvalidDsaPointer;
	dlist_delete(&pin->link);
	drop_reference(entry);
}

/* A parallel worker that fails exits without resetting its memory contexts. */
static void
release_all_pins(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
	while (!dlist_is_empty(&pins))
		release_pin(dlist_head_element(Pin, link, &pins));
}

static void
initialize_shared(void *memory)
{
	Shared *fresh = memset(memory, 0, sizeof(Shared));

	LWLockInitialize(&fresh->lock, LWLockNewTrancheId());
	pg_atomic_init_u64(&fresh->nrefusals, 0);
}

/* False if there is no area yet, and none is to be made. */
static bool
attach(bool may_create)
{
	if (area != NULL)
		return true;
	if (shared == NULL)
	{
		shared = gbm_attach_shared_memory("gpubitmap derived", sizeof(Shared), initialize_shared);
		LWLockRegisterTranche(shared->lock.tranche, "GpuBitmapDerived");
		before_shmem_exit(release_all_pins, 0);
	}

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dsa_area *found = NULL;

	LWLockAcquire(&shared->lock, may_create ? LW_EXCLUSIVE : LW_SHARED);
	if (shared->has_area)
		found = dsa_attach(shared->area);
	else if (may_create)
	{
		found = dsa_create(shared->lock.tranche);
		dsa_pin(found);
		shared->area = dsa_get_handle(found);
		shared->has_area = true;
	}
	LWLockRelease(&shared->lock);
	MemoryContextSwitchTo(caller);
	if (found != NULL)
		dsa_pin_mapping(found);
	area = found;
	return area != NULL;
}

/* The link that leads to the entry with this id, or the one that ends its bucket. */
static dsa_pointer *
link_to(GbmBlobId id)
{
	dsa_pointer *link = &shared->buckets[id.low % NBUCKETS];

	while (DsaPointerIsValid(*link) && !gbm_same_id(entry_at(*link)->id, id))
		link = &entry_at(*link)->next;
	return link;
}

static void
unlink_entry(dsa_pointer *link)
{
	dsa_pointer entry = *link;

	*link = entry_at(entry)->next;
	drop_reference(entry);
}

const GbmDerived *
gbm_derived_find(GbmBlobId id)
{
	if (!attach(false))
		return NULL;

	Pin *pin = palloc(sizeof(Pin));
	Entry *entry;

	LWLockAcquire(&shared->lock, LW_SHARED);
	pin->entry = *link_to(id);
	entry = entry_at(pin->entry);
	if (entry != NULL)
		pg_atomic_add_fetch_u32(&entry->nreferences, 1);
	LWLockRelease(&shared->lock);
	if (entry == NULL)
		return NULL;

	pin->blob = (GbmDerived){
		.id = id, .nbytes = entry->nbytes, .bytes = (const char *) entry + ENTRY_HEADER_BYTES};
	pg_atomic_add_fetch_u32(&entry->nuses, 1);
	pin->on_reset = (MemoryContextCallback){.func = release_pin, .arg = pin};
	dlist_push_head(&pins, &pin->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pin->on_reset);
	return &pin->blob;
}

/* Evicts the bucket's entries that nobody holds, or has found since the hand last passed. */
static bool
sweep_bucket(dsa_pointer *link)
{
	bool evicted = false;

	while (DsaPointerIsValid(*link))
	{
		Entry *entry = entry_at(*link);
		uint32 nuses = pg_atomic_read_u32(&entry->nuses);

		if (nuses == entry->nuses_at_sweep && pg_atomic_read_u32(&entry->nreferences) == 1)
		{
			unlink_entry(link);
			shared->nevictions++;
			evicted = true;
			continue;
		}
		entry->nuses_at_sweep = nuses;
		link = &entry->next;
	}
	return evicted;
}

/* False if two turns of the clock find nothing to evict. */
static bool
evict(void)
{
	bool evicted = false;

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < 2 * NBUCKETS && !evicted; i++)
		evicted = sweep_bucket(&shared->buckets[shared->hand++ % NBUCKETS]);
	LWLockRelease(&shared->lock);
	return evicted;
}

static dsa_pointer
copy_to_entry(const GbmDerived *blob)
{
	dsa_pointer pointer;

	dsa_set_size_limit(area, gbm_shared_limit_bytes(memory_kb));
	do
		pointer = dsa_allocate_extended(area, ENTRY_HEADER_BYTES + blob->nbytes,
		                                DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM);
	while (!DsaPointerIsValid(pointer) && evict());
	if (!DsaPointerIsValid(pointer))
		return InvalidDsaPointer;

	Entry *entry = entry_at(pointer);

	*entry = (Entry){.id = blob->id, .nbytes = blob->nbytes, .nuses_at_sweep = PG_UINT32_MAX};
	pg_atomic_init_u32(&entry->nreferences, 1);
	pg_atomic_init_u32(&entry->nuses, 0);
	memcpy((char *) entry + ENTRY_HEADER_BYTES, blob->bytes, blob->nbytes);
	return pointer;
}

static bool
is_small_enough(uint64 nbytes)
{
	return nbytes <= gbm_shared_limit_bytes(memory_kb) / MAX_SHARE_DIVISOR;
}

bool
gbm_derived_share(const GbmDerived *blob, const GbmDerived *predecessor)
{
	bool may_fit = is_small_enough(blob->nbytes);
	dsa_pointer pointer = attach(may_fit) && may_fit ? copy_to_entry(blob) : InvalidDsaPointer;

	if (!DsaPointerIsValid(pointer))
	{
		pg_atomic_add_fetch_u64(&shared->nrefusals, 1);
		return false;
	}
	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);

	dsa_pointer *link = link_to(blob->id);

	if (predecessor != NULL && *link == ((const Pin *) predecessor)->entry)
	{
		unlink_entry(link);
		link = link_to(blob->id);
	}

	bool is_first = !DsaPointerIsValid(*link);

	if (is_first)
		*link = pointer;
	LWLockRelease(&shared->lock);
	if (!is_first)
		drop_reference(pointer);
	return is_first;
}

static void
share_offered(void *argument)
{
	const GbmDerived **blobs = argument;

	(void) gbm_derived_share(blobs[0], blobs[1]);
}

void
gbm_derived_offer(const GbmDerived *blob, const GbmDerived *predecessor)
{
	(void) gbm_attempt(share_offered, (const GbmDerived *[]){blob, predecessor});
}

bool
gbm_derived_may_offer(uint64 nbytes)
{
	return is_small_enough(nbytes) && gbm_subtransaction_may_start();
}

void
gbm_derived_forget(GbmBlobId id)
{
	if (!attach(false))
		return;
	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);

	dsa_pointer *link = link_to(id);

	if (DsaPointerIsValid(*link))
		unlink_entry(link);
	LWLockRelease(&shared->lock);
}

GbmDerivedStatus
gbm_derived_status(void)
{
	GbmDerivedStatus status = {.limit_bytes = gbm_shared_limit_bytes(memory_kb)};
	bool has_area = attach(false);

	LWLockAcquire(&shared->lock, LW_SHARED);
	for (int i = 0; i < NBUCKETS && has_area; i++)
	{
		for (dsa_pointer at = shared->buckets[i]; DsaPointerIsValid(at); at = entry_at(at)->next)
			status.nbytes += entry_at(at)->nbytes;
	}
	status.nevictions = shared->nevictions;
	LWLockRelease(&shared->lock);
	status.nrefusals = pg_atomic_read_u64(&shared->nrefusals);
	return status;
}

void
gbm_derived_init(void)
{
	DefineCustomIntVariable("gpubitmap.derived_memory",
	                        "Sets the shared memory for bitmaps that are derived from indexes.",
	                        "With too little, each query derives what it needs for itself.",
	                        &memory_kb, DEFAULT_MEMORY_KB, 0, MAX_KILOBYTES, PGC_SIGHUP,
	                        GUC_UNIT_KB, NULL, NULL, NULL);
}
