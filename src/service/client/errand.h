/*
 * errand.h
 *	  One piece of engine work, in a form that can be tried on the service and then in the backend.
 */
#ifndef GBM_GPU_ERRAND_H
#define GBM_GPU_ERRAND_H

#include "service/client/dispatch.h"
#include "service/protocol/protocol.h"

typedef struct GbmErrand
{
	GbmCallType type;
	GbmJob *job; /* NULL for STATUS */

	const GbmValues *values; /* RANK */
	GbmRanking *ranking;

	const GbmCodes *codes;  /* ENCODE */
	uint64 produced_bytes;  /* by this try */
	uint64 delivered_bytes; /* to the job, by all tries */

	const GbmRequest *request; /* EVALUATE; for PREWARM, only its blobs */
	GbmResult *result;
	uint64 cpu_bytes;

	GbmCardStatus *cards; /* STATUS: [GBM_MAX_CARDS] */
	uint32 ncards;

	char message[GBM_MESSAGE_BYTES]; /* why the latest try failed */
} GbmErrand;

/* Passes on encoded bytes.  Engines agree on them, so a later try skips what the job has had. */
static inline void
gbm_errand_deliver(GbmErrand *errand, const void *bytes, size_t nbytes)
{
	size_t known_bytes = Min(errand->delivered_bytes - errand->produced_bytes, nbytes);

	errand->produced_bytes += nbytes;
	errand->delivered_bytes += nbytes - known_bytes;
	if (known_bytes < nbytes)
		errand->job->write(errand->job, (const uint8 *) bytes + known_bytes, nbytes - known_bytes);
}

/*
 * Each makes one try, adds to the job's usage, and returns GBM_OUTCOME_ABANDONED if job->read()
 * failed.  An error from a callback or an interrupt leaves nothing behind.
 */
extern GbmOutcome gbm_errand_run_here(GbmErrand *errand);

/* The service counts as lost at end_ns of the monotonic clock. */
extern GbmOutcome gbm_errand_run_on_service(GbmErrand *errand, uint32 generation, uint64 end_ns);

#endif
