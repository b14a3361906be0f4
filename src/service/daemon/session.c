/*
 * session.c
 *	  The request loop: reads a call, checks it, has it served, and reports its failure.
 */
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/daemon/card.h"
#include "service/daemon/session.h"
#include "service/daemon/staging.h"
#include "service/daemon/watchdog.h"

static _Atomic uint32_t nsessions;

static GbmOutcome
serve_status(GbmPeer *peer)
{
	GbmCardStatus cards[GBM_MAX_STATUSES];
	uint32_t ncards = gbm_cards_status(cards);
	struct iovec answer = {cards, ncards * sizeof(GbmCardStatus)};

	for (uint32_t i = 0; i < ncards; i++)
	{
		cards[i].clients = nsessions;
		cards[i].leased_bytes = gbm_staging_leased_bytes();
	}
	peer->done.count = ncards;
	return gbm_peer_send(peer, &peer->done, &answer, 1, -1);
}

static GbmOutcome
receive_call(GbmPeer *peer)
{
	GbmCallHeader header;

	if (gbm_peer_await_call(peer, &header) != GBM_OUTCOME_OK)
		return GBM_OUTCOME_ABANDONED;

	const char *fault = gbm_call_header_check(&header);

	if (fault != NULL)
		return gbm_peer_fail(peer, GBM_OUTCOME_REJECTED, "%s", fault);

	size_t nbytes = sizeof(header) + header.nbytes;
	uint8_t *bytes = gbm_buffer_reserve(&peer->call_bytes, nbytes);

	/* The backend is still writing, and can only be told by closing the connection. */
	if (bytes == NULL)
		return GBM_OUTCOME_ABANDONED;
	memcpy(bytes, &header, sizeof(header));
	if (gbm_peer_receive(peer, bytes + sizeof(header), header.nbytes) != GBM_OUTCOME_OK)
		return GBM_OUTCOME_ABANDONED;

	fault = gbm_call_parse(bytes, nbytes, &peer->call);
	return fault == NULL ? GBM_OUTCOME_OK : gbm_peer_fail(peer, GBM_OUTCOME_REJECTED, "%s", fault);
}

static GbmOutcome
serve_call(GbmPeer *peer)
{
	switch (peer->call.header.type)
	{
		case GBM_CALL_EVALUATE:
			return gbm_serve_evaluate(peer);
		case GBM_CALL_PREWARM:
			return gbm_serve_prewarm(peer);
		case GBM_CALL_SURVEY:
			return gbm_serve_survey(peer);
		case GBM_CALL_DISCARD:
			return gbm_serve_discard(peer);
		case GBM_CALL_RANK:
			return gbm_serve_rank(peer);
		case GBM_CALL_ENCODE:
			return gbm_serve_encode(peer);
		default:
			return serve_status(peer);
	}
}

/* False once the connection is of no more use. */
static bool
take_turn(GbmPeer *peer)
{
	peer->nstalls = 0;
	peer->ninjected_faults = 0;
	peer->done = (GbmReply){.type = GBM_REPLY_DONE,
	                        .flags = GBM_REPLY_NO_CARD |
	                                 (gbm_cards_are_simulated() ? GBM_REPLY_SIMULATED : 0)};

	GbmOutcome outcome = receive_call(peer);

	if (outcome == GBM_OUTCOME_OK)
		outcome = serve_call(peer);
	gbm_buffer_retire(&peer->call_bytes, peer->call_bytes.nbytes);

	if (outcome == GBM_OUTCOME_OK || outcome == GBM_OUTCOME_ABANDONED)
		return outcome == GBM_OUTCOME_OK;

	bool sent = gbm_peer_send_failure(peer, outcome) == GBM_OUTCOME_OK;

	if (outcome == GBM_OUTCOME_LOST)
		gbm_report_and_exit(GBM_REPORT_FAILED, peer->message, NULL);
	return sent && outcome != GBM_OUTCOME_REJECTED;
}

static void *
run_session(void *argument)
{
	GbmPeer *peer = argument;

	nsessions++;
	gbm_watch_enrol();
	while (take_turn(peer))
		;
	gbm_watch_resign();
	close(peer->socket);
	gbm_buffer_free(&peer->call_bytes);
	gbm_buffer_free(&peer->pin_arrays);
	gbm_buffer_free(&peer->result_arrays);
	free(peer);
	nsessions--;
	return NULL;
}

bool
gbm_session_start(int connection)
{
	GbmPeer *peer = calloc(1, sizeof(GbmPeer));
	int buffer_bytes = GBM_SOCKET_BUFFER_BYTES;
	pthread_t thread;

	if (peer == NULL)
		return false;
	peer->socket = connection;
	peer->mutex = (pthread_mutex_t) PTHREAD_MUTEX_INITIALIZER;
	(void) setsockopt(connection, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
	if (pthread_create(&thread, NULL, run_session, peer) != 0)
	{
		free(peer);
		return false;
	}
	pthread_detach(thread);
	return true;
}
