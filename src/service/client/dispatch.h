/*
 * dispatch.h
 *	  Makes calls to an engine, on a service or in the backend, as gpubitmap.device says.
 *
 * All waits here can be cancelled.  Engine memory comes from a child of CurrentMemoryContext that
 * is gone on return.  Failures are raised as errors that name the index.
 */
#ifndef GBM_DISPATCH_H
#define GBM_DISPATCH_H

#include "service/client/caller.h"

extern void gbm_dispatch_rank(GbmCaller *caller, const GbmValues *values, GbmRanking *ranking);

/*
 * The codes come from caller->read(), so they need not fit in this backend's memory.  False if it
 * must encode them itself.  It may have had the first bytes by then.
 */
extern bool gbm_dispatch_encode_on_gpu(GbmCaller *caller, const GbmCodes *codes);
extern void gbm_dispatch_encode_here(GbmCaller *caller, const GbmCodes *codes);

/*
 * Zeroes *result and evaluates into it.  cpu_bytes estimates what the CPU engine would have to
 * read, which "auto" weighs against a round trip and any upload.  False if caller->read()
 * failed, or if a caller with other tables met damage.
 */
extern bool gbm_dispatch_evaluate(GbmCaller *caller, const GbmRequest *request, uint64 cpu_bytes,
                                  GbmResult *result);

/*
 * Makes blobs resident on the GPU, if there is one, and in the CPU service if this session's
 * queries would go there.  Waits for the services.  False if caller->read() failed.
 */
extern bool gbm_dispatch_prewarm(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs);

/*
 * For upkeep of the cache, whatever gpubitmap.device says.  These make one try on a service that is
 * ready, and wait a fraction of a second for it at most.  They return false in place of an error.
 */
extern bool gbm_dispatch_is_served(void);
extern bool gbm_dispatch_survey(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs,
                                bool *absent);
extern bool gbm_dispatch_offer(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs);
extern bool gbm_dispatch_discard(GbmCaller *caller, const GbmBlobInfo *blobs, uint32 nblobs);

/*
 * Starts the service unless the setting is cpu, without waiting.  Call it before launching parallel
 * workers, which could otherwise take every worker slot.
 */
extern void gbm_dispatch_prepare(void);

/* For costing: is a large call likely to run on a GPU?  Cheap, and never waits. */
extern bool gbm_dispatch_expects_gpu(void);

/* Likewise: on how many of the CPU service's threads, if not on a GPU?  This may start it. */
extern int gbm_dispatch_expected_threads(double cpu_bytes, double resident_bytes);

/* Likewise: how much memory will the tables of a large tally have? */
extern uint64 gbm_dispatch_tally_bytes(void);

/* What they have in the backend itself. */
extern uint64 gbm_local_tally_bytes(void);

/* A setback of the CPU service, as a phrase. */
extern const char *gbm_dispatch_threads_reason(GbmSetback setback);

/* Why this backend's latest call ran on the CPU.  Empty if it did not. */
extern const char *gbm_dispatch_cpu_reason(void);

#endif
