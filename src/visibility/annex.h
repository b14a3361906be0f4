/*
 * annex.h
 *	  Shared memory for what is derived from a table's verdicts, and is freed when their epoch ends.
 *
 * It counts against gpubitmap.verdict_memory.  One lock guards it and all verdicts, so hold that
 * for microseconds, and call nothing of verdicts.h meanwhile.
 */
#ifndef GBM_ANNEX_H
#define GBM_ANNEX_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "visibility/verdict.h"

/*
 * Takes the lock and returns the table's root pointer, which starts as InvalidDsaPointer and is the
 * caller's to use.  Returns NULL, without the lock, if the epoch has ended.
 */
extern dsa_pointer *gbm_annex_lock(const GbmVerdicts *verdicts, LWLockMode mode);
extern void gbm_annex_unlock(void);

/* Under the lock.  The address is good until the lock is released. */
extern void *gbm_annex_address(dsa_pointer pointer);

/*
 * Under the exclusive lock.  The memory is not zeroed.  Returns InvalidDsaPointer if the setting
 * leaves no room, even after evicting idle tables.  It raises an error if the system refuses memory,
 * so call it within gbm_attempt(), and before changing anything that others read.
 */
extern dsa_pointer gbm_annex_allocate(const GbmVerdicts *verdicts, size_t nbytes);
extern void gbm_annex_free(const GbmVerdicts *verdicts, dsa_pointer pointer);

#endif
