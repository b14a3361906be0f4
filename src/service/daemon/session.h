/*
 * session.h
 *	  The thread that serves one backend, and the calls that it hands out.
 */
#ifndef GBM_SESSION_H
#define GBM_SESSION_H

#include "service/daemon/peer.h"

/* Serves the connection on a new thread, which closes it.  False if there is no thread. */
extern bool gbm_session_start(int connection);

/* Each serves peer->call.  It sends the last reply only if the outcome is GBM_OUTCOME_OK. */
extern GbmOutcome gbm_serve_evaluate(GbmPeer *peer);
extern GbmOutcome gbm_serve_prewarm(GbmPeer *peer);
extern GbmOutcome gbm_serve_survey(GbmPeer *peer);
extern GbmOutcome gbm_serve_discard(GbmPeer *peer);
extern GbmOutcome gbm_serve_rank(GbmPeer *peer);
extern GbmOutcome gbm_serve_encode(GbmPeer *peer);

#endif
