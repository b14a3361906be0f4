/*
 * peer.h
 *	  The service's end of one backend's connection, and the state of the call in progress.
 *
 * One thread owns a peer, though others may make device calls for it.  It never waits for the
 * backend while it holds an engine or a lock.
 */
#ifndef GBM_PEER_H
#define GBM_PEER_H

#include <pthread.h>

#include "service/daemon/buffer.h"
#include "service/protocol/polling.h"
#include "service/protocol/protocol.h"

#define GBM_INBOX_BYTES 65536
#define GBM_OUT_OF_HOST_MEMORY "the GPU service is out of host memory"

typedef struct GbmPeer GbmPeer;
struct GbmPeer
{
	int socket;
	GbmPolling polling; /* for the next call */

	/* If set, called once a receive has waited long, to give up what others may need. */
	void (*on_stall)(void *argument);
	void *stall_argument;

	GbmParsedCall call;
	int nstalls;
	_Atomic int ninjected_faults;
	pthread_mutex_t mutex; /* covers the next two, while several threads make device calls */
	GbmReply done;         /* the last reply, filled in as the call proceeds */
	char message[GBM_MESSAGE_BYTES]; /* why the call failed */

	GbmBuffer call_bytes;
	GbmBuffer pin_arrays;
	GbmBuffer result_arrays;

	/* Received ahead, so that a header and what follows it take one read. */
	size_t inbox_next;
	size_t inbox_end;
	uint8_t inbox[GBM_INBOX_BYTES];
};

/* Notes why the call failed, and returns the outcome. */
extern GbmOutcome gbm_peer_fail(GbmPeer *peer, GbmOutcome outcome, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* These return GBM_OUTCOME_OK, or GBM_OUTCOME_ABANDONED once the backend has closed its end. */
extern GbmOutcome gbm_peer_receive(GbmPeer *peer, void *destination, size_t nbytes);

/* Receives the header of the next call, which may be long in coming. */
extern GbmOutcome gbm_peer_await_call(GbmPeer *peer, GbmCallHeader *header);

/* Sends a reply, up to two arrays after it, and a descriptor unless that is -1. */
extern GbmOutcome gbm_peer_send(GbmPeer *peer, GbmReply *reply, const struct iovec *arrays,
                                int narrays, int descriptor);

/* Receives the header of a call that must be of this type and length. */
extern GbmOutcome gbm_peer_expect(GbmPeer *peer, GbmCallType type, uint64_t nbytes);

/* Tells the backend why its call failed. */
extern GbmOutcome gbm_peer_send_failure(GbmPeer *peer, GbmOutcome outcome);

/* Has the backend closed its end?  Never waits. */
extern bool gbm_peer_has_left(const GbmPeer *peer);

#endif
