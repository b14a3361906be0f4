/*
 * call.h
 *	  One call to an engine, in a form that can be tried on the service and then in the backend.
 */
#ifndef GBM_CLIENT_CALL_H
#define GBM_CLIENT_CALL_H

#include "service/client/caller.h"
#include "service/protocol/protocol.h"

typedef struct GbmCall
{
	GbmCallType type;
	GbmService service;
	GbmCaller *caller; /* NULL for STATUS */

	const GbmValues *values; /* RANK */
	GbmRanking *ranking;

	const GbmCodes *codes;  /* ENCODE */
	bool is_for_gpu_only;   /* the caller has its own way to do without */
	uint64 produced_bytes;  /* by this try */
	uint64 delivered_bytes; /* to the caller, by all tries */

	const GbmRequest *request; /* EVALUATE; for a call that lists blobs, only those */
	GbmResult *result;
	uint64 cpu_bytes;
	uint32 nthreads;
	bool has_spilled; /* the GPU service answered with the help of CPU threads */

	bool *absent; /* SURVEY */

	GbmCardStatus *cards; /* STATUS: [GBM_MAX_STATUSES] */
	uint32 ncards;

	char message[GBM_MESSAGE_BYTES]; /* why the latest try failed */
} GbmCall;

/* Passes on encoded bytes.  Engines agree on them, so a later try skips what the caller has had. */
static inline void
gbm_call_deliver(GbmCall *call, const void *bytes, size_t nbytes)
{
	size_t known_bytes = Min(call->delivered_bytes - call->produced_bytes, nbytes);

	call->produced_bytes += nbytes;
	call->delivered_bytes += nbytes - known_bytes;
	if (known_bytes < nbytes)
		call->caller->write(call->caller, (const uint8 *) bytes + known_bytes,
		                    nbytes - known_bytes);
}

/*
 * Each makes one try, adds to the caller's usage, and returns GBM_OUTCOME_ABANDONED if
 * caller->read() failed.  An error from a callback or an interrupt leaves nothing behind.
 */
extern GbmOutcome gbm_call_run_here(GbmCall *call);

/* The service counts as lost at end_ns of the monotonic clock. */
extern GbmOutcome gbm_call_run_on_service(GbmCall *call, uint32 generation, uint64 end_ns);

#endif
