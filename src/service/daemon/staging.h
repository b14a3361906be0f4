/*
 * staging.h
 *	  The one bounded pool of pinned, shareable memory through which bulk data travels.
 */
#ifndef GBM_STAGING_H
#define GBM_STAGING_H

#include <stdint.h>

#include "service/daemon/list.h"

typedef struct GbmLease
{
	GbmList link;
	uint8_t *memory;
	uint64_t offset; /* in the pool's file; it and the length are whole pages */
	uint64_t nbytes;
} GbmLease;

/* Takes no memory yet.  If the system refuses, there is no pool and no lease is ever granted. */
extern void gbm_staging_init(void);

/* The pool's file, for a backend to map its lease. */
extern int gbm_staging_descriptor(void);

/* False if no room came within patience_ms.  *lease must stay in place until it is released. */
extern bool gbm_staging_lease(GbmLease *lease, uint64_t nbytes, uint32_t patience_ms);

/* Would a lease be granted just now, without the pool having to grow? */
extern bool gbm_staging_has_room(uint64_t nbytes);

/* Gives back all but the first nbytes. */
extern void gbm_staging_shorten(GbmLease *lease, uint64_t nbytes);
extern void gbm_staging_release(GbmLease *lease);

extern uint64_t gbm_staging_leased_bytes(void);

#endif
