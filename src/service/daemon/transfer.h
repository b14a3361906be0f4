/*
 * transfer.h
 *	  Bulk data from a backend, and room for an answer to it.
 *
 * The data goes through a lease on the staging pool.  When it is small, or the pool has no room, it
 * goes through the socket instead, so backends that sit on leases slow others but never stop them.
 */
#ifndef GBM_TRANSFER_H
#define GBM_TRANSFER_H

#include "service/daemon/peer.h"
#include "service/daemon/staging.h"

typedef struct GbmTransfer
{
	/* Set by the caller. */
	uint64_t input_bytes;
	uint64_t output_bytes;
	uint32_t patience_ms; /* for a lease */

	uint8_t *input;
	uint8_t *output;
	bool leased;
	GbmLease lease;
} GbmTransfer;

/* Asks for the input, naming the blobs if there are any.  No other reply may precede the wait. */
extern GbmOutcome gbm_transfer_ask(GbmPeer *peer, GbmTransfer *transfer, const uint32_t *blobs,
                                   uint32_t nblobs);
extern GbmOutcome gbm_transfer_await(GbmPeer *peer, GbmTransfer *transfer);

/* Both, for a build. */
extern GbmOutcome gbm_transfer_receive(GbmPeer *peer, GbmTransfer *transfer);

/* Sends the last reply with the first nbytes of the output, and waits until they have been read. */
extern GbmOutcome gbm_transfer_answer(GbmPeer *peer, GbmTransfer *transfer, uint64_t nbytes);

/* Follows the asking, whatever its outcome. */
extern void gbm_transfer_end(GbmTransfer *transfer);

#endif
