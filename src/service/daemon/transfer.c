/*
 * transfer.c
 *	  The exchange of WANT, DATA and RELEASE.
 */
#include "service/daemon/transfer.h"

/* Below this, copying through the socket is cheaper than mapping a lease. */
#define MIN_LEASE_BYTES (128u << 10)

/* The input starts where vector loads and DMA like it. */
#define INPUT_ALIGNMENT 256u

GbmOutcome
gbm_transfer_ask(GbmPeer *peer, GbmTransfer *transfer, const uint32_t *blobs, uint32_t nblobs)
{
	struct iovec names = {(void *) blobs, nblobs * sizeof(uint32_t)};
	GbmReply want = {.type = GBM_REPLY_WANT, .count = transfer->input_bytes};

	/* The output comes first, so that the rest can go back to the pool before it is read. */
	want.input_offset = (transfer->output_bytes + INPUT_ALIGNMENT - 1) / INPUT_ALIGNMENT;
	want.input_offset *= INPUT_ALIGNMENT;

	uint64_t nbytes = want.input_offset + transfer->input_bytes;

	transfer->leased = nbytes >= MIN_LEASE_BYTES &&
	                   gbm_staging_lease(&transfer->lease, nbytes, transfer->patience_ms);
	transfer->output = transfer->leased ? transfer->lease.memory : malloc(nbytes);
	if (transfer->output == NULL)
		return gbm_peer_fail(peer, GBM_OUTCOME_NO_MEMORY, GBM_OUT_OF_HOST_MEMORY);
	transfer->input = transfer->output + want.input_offset;
	if (transfer->leased)
	{
		want.lease_offset = transfer->lease.offset;
		want.lease_bytes = transfer->lease.nbytes;
	}

	return gbm_peer_send(peer, &want, &names, 1, transfer->leased ? gbm_staging_descriptor() : -1);
}

GbmOutcome
gbm_transfer_await(GbmPeer *peer, GbmTransfer *transfer)
{
	uint64_t socket_bytes = transfer->leased ? 0 : transfer->input_bytes;
	GbmOutcome outcome = gbm_peer_expect(peer, GBM_CALL_DATA, socket_bytes);

	return outcome == GBM_OUTCOME_OK ? gbm_peer_receive(peer, transfer->input, socket_bytes)
	                                 : outcome;
}

GbmOutcome
gbm_transfer_receive(GbmPeer *peer, GbmTransfer *transfer)
{
	GbmOutcome outcome = gbm_transfer_ask(peer, transfer, NULL, 0);

	return outcome == GBM_OUTCOME_OK ? gbm_transfer_await(peer, transfer) : outcome;
}

GbmOutcome
gbm_transfer_answer(GbmPeer *peer, GbmTransfer *transfer, uint64_t nbytes)
{
	struct iovec answer = {transfer->output, nbytes};

	if (!transfer->leased)
		return gbm_peer_send(peer, &peer->done, &answer, 1, -1);

	gbm_staging_shorten(&transfer->lease, nbytes);
	peer->done.lease_bytes = nbytes;

	GbmOutcome outcome = gbm_peer_send(peer, &peer->done, NULL, 0, -1);

	return outcome == GBM_OUTCOME_OK ? gbm_peer_expect(peer, GBM_CALL_RELEASE, 0) : outcome;
}

void
gbm_transfer_end(GbmTransfer *transfer)
{
	if (transfer->leased)
		gbm_staging_release(&transfer->lease);
	else
		free(transfer->output);
}
