/*
 * caller.h
 *	  What a backend provides for a call to an engine, and what it learns of how the call ran.
 */
#ifndef GBM_CALLER_H
#define GBM_CALLER_H

#include "engine/engine.h"
#include "utils/relcache.h"

/* Where calls ran.  A card on the CPU engine, as tests run it, counts as simulated. */
#define GBM_RAN_ON_CPU 1u
#define GBM_RAN_ON_GPU 2u
#define GBM_RAN_SIMULATED 4u

/* Why a service did not serve a call that was large enough for it.  In the view's order. */
typedef enum GbmSetback
{
	GBM_SETBACK_NONE,
	GBM_SETBACK_NOT_READY,
	GBM_SETBACK_NOT_RESIDENT,
	GBM_SETBACK_TOO_LARGE,
	GBM_SETBACK_NO_MEMORY,
	GBM_SETBACK_FAILED,
	GBM_SETBACKS
} GbmSetback;

/* What EXPLAIN ANALYZE shows.  Calls add to it.  It holds no pointer, so it can be shared. */
typedef struct GbmUsage
{
	uint32 ran_on;                      /* GBM_RAN_* */
	char cpu_reason[GBM_MESSAGE_BYTES]; /* why the latest call on the CPU ran there */
	uint32 nthreads;            /* the most of a service's CPU threads that worked on one call */
	GbmSetback threads_setback; /* why the latest call that was meant for them ran in the backend */
	uint64 ncalls;
	uint64 uploaded_bytes;
	double engine_ms;
} GbmUsage;

static inline void
gbm_usage_add(GbmUsage *sum, const GbmUsage *part)
{
	if (part->ran_on & GBM_RAN_ON_CPU)
		memcpy(sum->cpu_reason, part->cpu_reason, sizeof(sum->cpu_reason));
	if (part->threads_setback != GBM_SETBACK_NONE)
		sum->threads_setback = part->threads_setback;
	sum->nthreads = Max(sum->nthreads, part->nthreads);
	sum->ran_on |= part->ran_on;
	sum->ncalls += part->ncalls;
	sum->uploaded_bytes += part->uploaded_bytes;
	sum->engine_ms += part->engine_ms;
}

typedef enum GbmFallback
{
	GBM_FALLBACK_AS_SET, /* under gpubitmap.device = gpu, wait for the service or raise an error */
	GBM_FALLBACK_ALWAYS  /* maintenance: treat gpu as auto, and so never fail for want of a GPU */
} GbmFallback;

/* Whose call it is, and where its bytes come from and go to.  Callbacks may raise errors. */
typedef struct GbmCaller GbmCaller;
struct GbmCaller
{
	Relation index; /* for errors to name */

	/* The call reads other tables' indexes too, so damage fails it without blaming this one. */
	bool has_other_tables;

	GbmFallback fallback;
	GbmUsage *usage; /* or NULL */

	/*
	 * As GbmHost's.  False means that the blob's pages have been reused.  In a call to encode, blob
	 * 0 is the narrow codes, and each try reads them in order.
	 */
	bool (*read)(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination);

	/* Takes encoded bytes.  No byte comes twice, even if the service dies halfway. */
	void (*write)(GbmCaller *caller, const void *bytes, size_t nbytes);
};

#endif
