/*
 * dispatch.h
 *	  Runs engine work on the GPU service or in the backend, as gpubitmap.device says.
 *
 * All waits here can be cancelled.  Engine memory comes from a child of CurrentMemoryContext that
 * is gone on return.  Failures are raised as errors that name the index.
 */
#ifndef GBM_DISPATCH_H
#define GBM_DISPATCH_H

#include "engine/engine.h"
#include "utils/relcache.h"

/* Where work ran.  The service on its CPU engine, as tests run it, counts as simulated. */
#define GBM_RAN_ON_CPU 1u
#define GBM_RAN_ON_GPU 2u
#define GBM_RAN_SIMULATED 4u

/* What EXPLAIN ANALYZE shows.  Calls add to it.  It holds no pointer, so it can be shared. */
typedef struct GbmUsage
{
	uint32 ran_on;                      /* GBM_RAN_* */
	char cpu_reason[GBM_MESSAGE_BYTES]; /* why the latest work in the backend ran there */
	uint64 uploaded_bytes;
	double engine_ms;
} GbmUsage;

typedef enum GbmFallback
{
	GBM_FALLBACK_AS_SET, /* under gpubitmap.device = gpu, wait for the service or raise an error */
	GBM_FALLBACK_ALWAYS  /* maintenance: treat gpu as auto, and so never fail for want of a GPU */
} GbmFallback;

/* Whose work it is, and where its bytes come from and go to.  Callbacks may raise errors. */
typedef struct GbmJob GbmJob;
struct GbmJob
{
	Relation index;
	GbmFallback fallback;
	GbmUsage *usage; /* or NULL */

	/* As GbmHost's.  False means that the blob's pages have been reused. */
	bool (*read)(GbmJob *job, uint32 blob, uint64 offset, size_t nbytes, void *destination);

	/* Takes encoded bytes.  No byte comes twice, even if the service dies halfway. */
	void (*write)(GbmJob *job, const void *bytes, size_t nbytes);
};

extern void gbm_dispatch_rank(GbmJob *job, const GbmValues *values, GbmRanking *ranking);
extern void gbm_dispatch_encode(GbmJob *job, const GbmCodes *codes);

/*
 * Zeroes *result and evaluates into it.  cpu_bytes estimates what the CPU engine would have to
 * read, which "auto" weighs against a round trip and any upload.  False if job->read() failed.
 */
extern bool gbm_dispatch_evaluate(GbmJob *job, const GbmRequest *request, uint64 cpu_bytes,
                                  GbmResult *result);

/* Makes blobs resident, waiting for the service.  False if job->read() failed. */
extern bool gbm_dispatch_prewarm(GbmJob *job, const GbmBlobInfo *blobs, uint32 nblobs);

/*
 * Starts the service unless the setting is cpu, without waiting.  Call it before launching parallel
 * workers, which could otherwise take every worker slot.
 */
extern void gbm_dispatch_prepare(void);

/* For costing: is large work likely to run on the service?  Cheap, and never waits. */
extern bool gbm_dispatch_expects_gpu(void);

/* Why this backend did its latest work itself.  Empty if it did not. */
extern const char *gbm_dispatch_cpu_reason(void);

/* Defines this folder's settings.  For _PG_init(). */
extern void gbm_gpu_init(void);

#endif
