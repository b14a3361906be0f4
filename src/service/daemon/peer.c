/*
 * peer.c
 *	  Blocking reads and writes on a backend's connection.
 */
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "service/daemon/peer.h"

/* Each stall of a call doubles the allowance, so that a backend on a slow disk gets through. */
#define FIRST_STALL_MS 500
#define MAX_STALL_DOUBLINGS 6

/* One thread may poll for every so many cores, rounded up, but none on a single core. */
#define CORES_PER_POLLER 8

static _Atomic int npolling;

static int
max_polling(void)
{
	static _Thread_local int ncores;
	cpu_set_t cores;

	if (ncores == 0)
		ncores = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
	return ncores > 1 ? (ncores + CORES_PER_POLLER - 1) / CORES_PER_POLLER : 0;
}

GbmOutcome
gbm_peer_fail(GbmPeer *peer, GbmOutcome outcome, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(peer->message, sizeof(peer->message), format, arguments);
	va_end(arguments);
	return outcome;
}

/* Returns how many bytes came, or 0 if none ever will. */
static size_t
receive_some(GbmPeer *peer, void *destination, size_t nbytes)
{
	struct pollfd readable = {peer->socket, POLLIN, 0};
	ssize_t received;

	if (peer->on_stall != NULL && poll(&readable, 1, FIRST_STALL_MS << peer->nstalls) == 0)
	{
		if (peer->nstalls < MAX_STALL_DOUBLINGS)
			peer->nstalls++;
		peer->on_stall(peer->stall_argument);
		peer->on_stall = NULL;
	}
	do
		received = recv(peer->socket, destination, nbytes, 0);
	while (received < 0 && errno == EINTR);
	return received < 0 ? 0 : (size_t) received;
}

GbmOutcome
gbm_peer_receive(GbmPeer *peer, void *destination, size_t nbytes)
{
	for (uint8_t *next = destination; nbytes > 0;)
	{
		size_t taken;

		if (peer->inbox_next == peer->inbox_end && nbytes >= GBM_INBOX_BYTES)
			taken = receive_some(peer, next, nbytes);
		else
		{
			if (peer->inbox_next == peer->inbox_end)
			{
				peer->inbox_next = 0;
				peer->inbox_end = receive_some(peer, peer->inbox, GBM_INBOX_BYTES);
			}
			taken = peer->inbox_end - peer->inbox_next;
			if (taken > nbytes)
				taken = nbytes;
			memcpy(next, peer->inbox + peer->inbox_next, taken);
			peer->inbox_next += taken;
		}
		if (taken == 0)
			return GBM_OUTCOME_ABANDONED;
		next += taken;
		nbytes -= taken;
	}
	return GBM_OUTCOME_OK;
}

static void
poll_for_call(GbmPeer *peer)
{
	ssize_t received = -1;

	if (npolling++ < max_polling())
	{
		while (received < 0 && gbm_polling_continue(&peer->polling))
			received = recv(peer->socket, peer->inbox, GBM_INBOX_BYTES, MSG_DONTWAIT);
	}
	npolling--;
	peer->inbox_next = 0;
	peer->inbox_end = received > 0 ? (size_t) received : 0;
}

GbmOutcome
gbm_peer_await_call(GbmPeer *peer, GbmCallHeader *header)
{
	gbm_polling_begin(&peer->polling);
	if (peer->inbox_next == peer->inbox_end)
		poll_for_call(peer);

	GbmOutcome outcome = gbm_peer_receive(peer, header, sizeof(*header));

	gbm_polling_end(&peer->polling);
	return outcome;
}

GbmOutcome
gbm_peer_send(GbmPeer *peer, GbmReply *reply, const struct iovec *arrays, int narrays,
              int descriptor)
{
	struct iovec pieces[3] = {{reply, sizeof(*reply)}};
	struct iovec *next = pieces;
	int npieces = 1;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct msghdr message = {0};

	reply->nbytes = 0;
	for (int i = 0; i < narrays; i++)
	{
		pieces[npieces++] = arrays[i];
		reply->nbytes += arrays[i].iov_len;
	}
	if (descriptor >= 0)
	{
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr){
			.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &descriptor, sizeof(int));
	}
	while (npieces > 0)
	{
		message.msg_iov = next;
		message.msg_iovlen = (size_t) npieces;

		ssize_t sent = sendmsg(peer->socket, &message, MSG_NOSIGNAL);

		if (sent < 0 && errno == EINTR)
			continue;
		if (sent < 0)
			return GBM_OUTCOME_ABANDONED;
		message = (struct msghdr){0};
		gbm_pieces_advance(&next, &npieces, (size_t) sent);
	}
	return GBM_OUTCOME_OK;
}

GbmOutcome
gbm_peer_expect(GbmPeer *peer, GbmCallType type, uint64_t nbytes)
{
	GbmCallHeader header;
	GbmOutcome outcome = gbm_peer_receive(peer, &header, sizeof(header));

	if (outcome == GBM_OUTCOME_OK &&
	    (header.magic != GBM_PROTOCOL_MAGIC || header.type != type || header.nbytes != nbytes))
		return gbm_peer_fail(peer, GBM_OUTCOME_REJECTED, "the message is not the one expected");
	return outcome;
}

GbmOutcome
gbm_peer_send_failure(GbmPeer *peer, GbmOutcome outcome)
{
	struct iovec phrase = {peer->message, strlen(peer->message)};

	peer->done.outcome = (uint16_t) outcome;
	peer->done.lease_bytes = 0;
	return gbm_peer_send(peer, &peer->done, &phrase, 1, -1);
}

bool
gbm_peer_has_left(const GbmPeer *peer)
{
	struct pollfd hung_up = {peer->socket, 0, 0};

	return poll(&hung_up, 1, 0) > 0;
}
