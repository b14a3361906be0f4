/*
 * arena.h
 *	  The shared memory of verdicts, and the one lock that guards all of it.
 *
 * It is a dynamic shared area, so the library needs no preloading and takes memory only as it is
 * needed.  Each allocation belongs to an account, through which all of a table's are freed at once.
 */
#ifndef GBM_ARENA_H
#define GBM_ARENA_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

/* Starts zeroed, and lies in the arena. */
typedef struct GbmAccount
{
	dsa_pointer first;
	uint64 nbytes;
} GbmAccount;

/*
 * Attaches this process, and returns the root: a zeroed allocation of root_bytes that is made with
 * the arena and never freed.  Returns NULL if there is no arena and none may or can be made. Raises
 * no error if the system refuses memory.  The rest may be called only once this has succeeded.
 */
extern void *gbm_arena_attach(size_t root_bytes, bool may_create);

extern void gbm_arena_lock(LWLockMode mode);
extern void gbm_arena_unlock(void);

/* Under the lock. */
extern void *gbm_arena_address(dsa_pointer pointer);

/* The most that the arena may hold.  It needs no attaching. */
extern uint64 gbm_arena_limit_bytes(void);

/*
 * Under the exclusive lock.  Returns InvalidDsaPointer at the limit, and raises an error if the
 * system refuses memory below it.  The memory is not zeroed.
 */
extern dsa_pointer gbm_arena_allocate(GbmAccount *account, size_t nbytes);

/* Under the exclusive lock.  Freeing InvalidDsaPointer does nothing. */
extern void gbm_arena_free(GbmAccount *account, dsa_pointer pointer);
extern void gbm_arena_free_all(GbmAccount *account);

/* Under the lock: the sum of all accounts. */
extern uint64 gbm_arena_used_bytes(void);

#endif
