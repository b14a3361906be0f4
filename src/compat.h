/*
 * compat.h
 *	  The differences between PostgreSQL 15, 16, 17 and 18.  No other file tests the version.
 *
 * Include it right after postgres.h.
 */
#ifndef GBM_COMPAT_H
#define GBM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "gpubitmap needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Storage and maintenance */

/* Processes and shared memory */

#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif

/* Finds or makes a little shared memory, whether or not the library was preloaded. */
static inline void *
gbm_attach_shared_memory(const char *name, size_t nbytes, void (*initialize)(void *memory))
{
	bool found;

#if PG_VERSION_NUM >= 170000
	return GetNamedDSMSegment(name, nbytes, initialize, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	void *memory = ShmemInitStruct(name, nbytes, &found);

	if (!found)
		initialize(memory);
	LWLockRelease(AddinShmemInitLock);
	return memory;
#endif
}

/* Before 17, all waits of extensions go by the name "Extension". */
static inline uint32
gbm_named_wait_event(const char *name)
{
#if PG_VERSION_NUM >= 170000
	return WaitEventExtensionNew(name);
#else
	(void) name;
	return PG_WAIT_EXTENSION;
#endif
}

/* A set that outlasts the transaction. */
#if PG_VERSION_NUM >= 170000
#define gbm_create_lasting_wait_set(nevents) CreateWaitEventSet(NULL, nevents)
#else
#define gbm_create_lasting_wait_set(nevents) CreateWaitEventSet(TopMemoryContext, nevents)
#endif

/* Planner and executor */

#endif
