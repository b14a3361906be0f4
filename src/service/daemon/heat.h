/*
 * heat.h
 *	  Which blobs keep their place on a card that cannot hold them all: those that are read most.
 *
 * A CPU's time for a task goes by the bytes that it reads, so each use of a blob on the card saves
 * the same for each byte of room.  A blob's heat is the number of its recent uses.
 */
#ifndef GBM_HEAT_H
#define GBM_HEAT_H

#include "engine/request.h"

/* Heat on a logarithmic scale.  A blob may displace those of lower levels. */
#define GBM_HEAT_LEVELS 256u

/* The heat that a request gives to each blob.  A CPU takes far longer over a tally's bytes. */
static inline float
gbm_heat_of_use(const GbmRequest *request)
{
	return request->header.output == GBM_OUTPUT_GROUPS ? 16 : 1;
}

typedef struct GbmBlobHeat
{
	uint64_t nbytes; /* that it takes in the cache, or would */
	uint32_t level;  /* below the highest, which is left to the caller */
	bool is_present;
} GbmBlobHeat;

typedef struct GbmHeatSurvey
{
	GbmBlobHeat *blobs;                    /* by their numbers in the request */
	uint64_t level_bytes[GBM_HEAT_LEVELS]; /* of all that the cache holds */
	uint64_t capacity_bytes;
} GbmHeatSurvey;

#endif
