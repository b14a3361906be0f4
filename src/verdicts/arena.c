/*
 * arena.c
 *	  Makes and attaches the dynamic shared area, and keeps accounts of its allocations.
 */
#include "postgres.h"

#include "compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "service/protocol/clock.h"
#include "storage/attempt.h"
#include "storage/shared_limit.h"
#include "verdicts/arena.h"
#include "verdicts/settings.h"

#define ATTACH_RETRY_NS (10 * GBM_NS_PER_S)

/* All that is needed to find the area. */
typedef struct Anchor
{
	LWLock lock;
	dsa_handle handle;
	dsa_pointer root; /* invalid until the area is complete */
	uint64 used_bytes;
} Anchor;

/* Stands before each allocation, and links it into its account. */
typedef struct Header
{
	dsa_pointer previous;
	dsa_pointer next;
	uint64 nbytes;
} Header;

typedef struct Attachment
{
	size_t root_bytes;
	bool may_create;
} Attachment;

static Anchor *anchor;
static dsa_area *area;
static void *root;

static void
initialize_anchor(void *memory)
{
	Anchor *new_anchor = memory;

	memset(new_anchor, 0, sizeof(Anchor));
	LWLockInitialize(&new_anchor->lock, LWLockNewTrancheId());
}

/* If this fails half way, the resource owner or the end of the process frees the area. */
static dsa_area *
create_area(size_t root_bytes)
{
	dsa_area *created = dsa_create(anchor->lock.tranche);
	dsa_pointer new_root = dsa_allocate0(created, root_bytes);

	dsa_pin(created);
	anchor->handle = dsa_get_handle(created);
	anchor->root = new_root;
	return created;
}

static void
attach(void *argument)
{
	const Attachment *attachment = argument;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dsa_area *found = NULL;

	if (anchor == NULL)
	{
		anchor = gbm_attach_shared_memory("gpubitmap verdicts", sizeof(Anchor), initialize_anchor);
		LWLockRegisterTranche(anchor->lock.tranche, "GpuBitmapVerdicts");
	}
	gbm_arena_lock(LW_EXCLUSIVE);
	if (DsaPointerIsValid(anchor->root))
		found = dsa_attach(anchor->handle);
	else if (attachment->may_create)
		found = create_area(attachment->root_bytes);
	if (found != NULL)
	{
		dsa_pin_mapping(found);
		area = found;
		root = dsa_get_address(area, anchor->root);
	}
	gbm_arena_unlock();
	MemoryContextSwitchTo(caller);
}

void *
gbm_arena_attach(size_t root_bytes, bool may_create)
{
	static uint64 retry_ns;

	if (likely(root != NULL))
		return root;
	if (!may_create && anchor != NULL && !DsaPointerIsValid(anchor->root))
		return NULL;

	/* Attaching takes no new memory, so it can do without the guard of a subtransaction. */
	if (!gbm_subtransaction_may_start())
		attach(&(Attachment){root_bytes, false});
	else if (gbm_clock_ns() >= retry_ns &&
	         !gbm_attempt(attach, &(Attachment){root_bytes, may_create}))
		retry_ns = gbm_clock_ns() + ATTACH_RETRY_NS;
	return root;
}

void
gbm_arena_lock(LWLockMode mode)
{
	LWLockAcquire(&anchor->lock, mode);
}

void
gbm_arena_unlock(void)
{
	LWLockRelease(&anchor->lock);
}

void *
gbm_arena_address(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

uint64
gbm_arena_limit_bytes(void)
{
	return gbm_shared_limit_bytes(gbm_verdict_memory_kb);
}

static Header *
header_at(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

dsa_pointer
gbm_arena_allocate(GbmAccount *account, size_t nbytes)
{
	Header *next = header_at(account->first);

	nbytes += sizeof(Header);

	/* The area's own limit only keeps it from growing, and the setting may have been lowered. */
	if (anchor->used_bytes + nbytes > gbm_arena_limit_bytes())
		return InvalidDsaPointer;
	dsa_set_size_limit(area, gbm_arena_limit_bytes());

	dsa_pointer pointer = dsa_allocate_extended(area, nbytes, DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM);

	if (!DsaPointerIsValid(pointer))
		return InvalidDsaPointer;
	*header_at(pointer) = (Header){InvalidDsaPointer, account->first, nbytes};
	if (next != NULL)
		next->previous = pointer;
	account->first = pointer;
	account->nbytes += nbytes;
	anchor->used_bytes += nbytes;
	return pointer + sizeof(Header);
}

/* Finding an address may map a segment and so fail.  All are found before anything is changed. */
void
gbm_arena_free(GbmAccount *account, dsa_pointer pointer)
{
	if (!DsaPointerIsValid(pointer))
		return;
	pointer -= sizeof(Header);

	Header header = *header_at(pointer);
	Header *previous = header_at(header.previous);
	Header *next = header_at(header.next);

	if (previous != NULL)
		previous->next = header.next;
	else
		account->first = header.next;
	if (next != NULL)
		next->previous = header.previous;
	account->nbytes -= header.nbytes;
	anchor->used_bytes -= header.nbytes;
	dsa_free(area, pointer);
}

void
gbm_arena_free_all(GbmAccount *account)
{
	while (DsaPointerIsValid(account->first))
		gbm_arena_free(account, account->first + sizeof(Header));
}

uint64
gbm_arena_used_bytes(void)
{
	return anchor->used_bytes;
}
