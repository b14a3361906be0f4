/*
 * dispatch.h
 *	  Makes calls to an engine, on the GPU service or in the backend, as gpubitmap.device says.
 *
 * All waits here can be cancelled.  Engine memory comes from a child of CurrentMemoryContext that
 * is gone on return.  Failures are raised as errors that name the index.
 */
#ifndef GBM_DISPATCH_H
#define GBM_DISPATCH_H

#include "service/client/caller.h"

extern void gbm_dispatch_rank(GbmCaller *caller, const GbmValues *values, GbmRanking *ranking);
extern void gbm_dispatch_encode(GbmCaller *caller, const GbmCodes *codes);

/*
 * Zeroes *result and evaluates into it.  cpu_bytes estimates what the CPU engine would have to
 * read, which "auto" weighs against a round trip and any upload.  False if caller->read()
 * failed, or if a caller with other tables met damage.
 */
extern bool gbm_dispatch_evaluate(GbmCaller *caller, const GbmRequest *request, uint64 cpu_bytes,
                                  GbmResult *result);

/* Makes blobs resident, waiting for the service.  False if caller->read() failed. */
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

/* For costing: is a large call likely to run on the service?  Cheap, and never waits. */
extern bool gbm_dispatch_expects_gpu(void);

/* Why this backend served its latest call itself.  Empty if it did not. */
extern const char *gbm_dispatch_cpu_reason(void);

#endif
