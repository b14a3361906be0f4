/*
 * bulk.h
 *	  Answers the service's WANT with a call's blobs, values or codes.
 */
#ifndef GBM_GPU_BULK_H
#define GBM_GPU_BULK_H

#include "service/client/call.h"

/* Bulk data moves in pieces of this size, between which interrupts are handled. */
#define GBM_BULK_PIECE_BYTES (256 * 1024)

/*
 * Reads the rest of the WANT and sends the data.  *lease is then the mapped lease, or NULL.
 * Returns OK, or else LOST or ABANDONED with the link in mid-message.
 */
extern GbmOutcome gbm_bulk_supply(GbmCall *call, const GbmReply *want, uint8 **lease);

/*
 * While the call's service is starting, reads its blobs into shared buffers, since a new service
 * will want them all.  False if caller->read() failed.
 */
extern bool gbm_bulk_read_ahead(const GbmCall *call);

/* A buffer of one piece, which lasts as long as the process. */
extern uint8 *gbm_bulk_buffer(void);

#endif
