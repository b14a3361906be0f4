/*
 * demand.h
 *	  Decides whether absent blobs are worth uploading, for a backend that could do without the GPU.
 */
#ifndef GBM_DEMAND_H
#define GBM_DEMAND_H

#include "engine/engine.h"

typedef struct GbmDemand
{
	uint64_t absent_bytes;
	double credit_bytes; /* what earlier requests for the absent blobs have cost on the CPU */
} GbmDemand;

/* Weighs in one absent blob of a request. */
extern void gbm_demand_add(GbmDemand *demand, const GbmBlobInfo *blob);

/* Credit counts only if the blobs can stay, since only then do later requests gain. */
extern bool gbm_demand_pays(const GbmDemand *demand, uint64_t cpu_bytes, bool can_stay);

/* Remembers the verdict for one of the absent blobs. */
extern void gbm_demand_settle(const GbmDemand *demand, const GbmBlobInfo *blob, uint64_t cpu_bytes,
                              bool uploading);

#endif
