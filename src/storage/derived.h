/*
 * derived.h
 *	  Derived blobs: bytes that are computed from other data, and live only in memory.
 *
 * A derived blob's id is made from the ids of its inputs, so whoever finds one need not ask whether
 * it is stale.  Engines take it as they take a stored blob, and the service caches it by that id.
 * Backends share derived blobs within gpubitmap.derived_memory, as they share stored ones within
 * shared_buffers.  Any that is not in use may be evicted, and is then computed again.
 */
#ifndef GBM_DERIVED_H
#define GBM_DERIVED_H

#include "engine/format.h"

/* One for each way of computing a blob, so that two ways never give the same id. */
typedef enum GbmDerivation
{
	GBM_DERIVE_HIDDEN_ROWS = 1,
	GBM_DERIVE_RESIDENCY,
	GBM_DERIVE_LEDGER,
	GBM_DERIVE_ELEMENT_CENSUS,
	GBM_DERIVE_PENDING_COLUMNS
} GbmDerivation;

typedef struct GbmDerived
{
	GbmBlobId id;
	uint64 nbytes;
	const void *bytes; /* MAXALIGNed, and never changed */
} GbmDerived;

/* The inputs are all that the blob's bytes depend on, and hold no uninitialised padding. */
extern GbmBlobId gbm_derived_id(GbmDerivation derivation, const void *inputs, size_t nbytes);

/* NULL if no such blob is shared.  It stays until CurrentMemoryContext is reset. */
extern const GbmDerived *gbm_derived_find(GbmBlobId id);

/* A private blob over the caller's bytes, in CurrentMemoryContext. */
extern const GbmDerived *gbm_derived_wrap(GbmBlobId id, const void *bytes, uint64 nbytes);

/*
 * Shares a copy of a blob.  predecessor is what gbm_derived_find() gave for its id: NULL, but for a
 * blob that is brought up to date under one id, and that no engine may therefore be given.  False
 * if there is no room, or if another process has shared a blob with that id since.  Raises an error
 * if the system refuses shared memory.
 */
extern bool gbm_derived_share(const GbmDerived *blob, const GbmDerived *predecessor);

/* The same, but as an attempt (attempt.h), so that the caller can do without. */
extern void gbm_derived_offer(const GbmDerived *blob, const GbmDerived *predecessor);

/* False if such an offer of so many bytes is sure to fail. */
extern bool gbm_derived_may_offer(uint64 nbytes);

/* Frees a shared blob that nobody will ask for again, once those who have found it are done. */
extern void gbm_derived_forget(GbmBlobId id);

typedef struct GbmDerivedStatus
{
	uint64 nbytes; /* of the blobs that can be found */
	uint64 limit_bytes;
	uint64 nevictions; /* since the server started */
	uint64 nrefusals;  /* likewise: blobs that found no room */
} GbmDerivedStatus;

extern GbmDerivedStatus gbm_derived_status(void);

/* Defines the setting.  For _PG_init(). */
extern void gbm_derived_init(void);

#endif
