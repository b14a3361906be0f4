/*
 * demand.c
 *	  Rent or buy: a blob is uploaded once declining it has cost as much as the upload would.
 *
 * The cost so far is kept as a share of each blob's price, in a table where a collision overwrites.
 * Threads race on it freely, since a lost update only shifts an upload by a request.
 */
#include <stdatomic.h>

#include "service/daemon/cache_entry.h"
#include "service/daemon/demand.h"

/* Reading, checking and loading a byte, in terms of a byte that the CPU engine evaluates. */
#define UPLOAD_COST 2.5

#define FULL_PRICE 0xFFFFu
#define TAG_MASK (~(uint64_t) FULL_PRICE)

/* However little of a blob queries read, it is uploaded after this many. */
#define MAX_REFUSALS 8

#define LEDGER_SLOTS 65536u

static _Atomic uint64_t ledger[LEDGER_SLOTS];

static _Atomic uint64_t *
slot_of(GbmBlobId id)
{
	return &ledger[gbm_blob_id_hash(id) % LEDGER_SLOTS];
}

static uint64_t
tag_of(GbmBlobId id)
{
	return (id.high + (id.low << 16)) & TAG_MASK;
}

static uint64_t
share_paid(GbmBlobId id)
{
	uint64_t slot = *slot_of(id);

	return (slot & TAG_MASK) == tag_of(id) ? slot & FULL_PRICE : 0;
}

void
gbm_demand_add(GbmDemand *demand, const GbmBlobInfo *blob)
{
	demand->absent_bytes += blob->nbytes;
	demand->credit_bytes +=
		UPLOAD_COST * (double) blob->nbytes * (double) share_paid(blob->id) / FULL_PRICE;
}

bool
gbm_demand_pays(const GbmDemand *demand, uint64_t cpu_bytes, bool can_stay)
{
	return (double) cpu_bytes + (can_stay ? demand->credit_bytes : 0) >=
	       UPLOAD_COST * (double) demand->absent_bytes;
}

void
gbm_demand_settle(const GbmDemand *demand, const GbmBlobInfo *blob, uint64_t cpu_bytes,
                  bool uploading)
{
	double share = (double) cpu_bytes / (UPLOAD_COST * (double) demand->absent_bytes);

	if (share < 1.0 / MAX_REFUSALS)
		share = 1.0 / MAX_REFUSALS;

	double paid = uploading ? 0 : (double) share_paid(blob->id) + share * FULL_PRICE + 1;

	*slot_of(blob->id) = tag_of(blob->id) | (paid < FULL_PRICE ? (uint64_t) paid : FULL_PRICE);
}
