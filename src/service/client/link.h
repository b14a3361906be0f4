/*
 * link.h
 *	  This backend's one connection to a service, which it keeps between calls.
 *
 * Every wait handles interrupts, so any of these may raise an error, after which the link must be
 * closed.  False means that the service is lost, and the same applies.
 */
#ifndef GBM_GPU_LINK_H
#define GBM_GPU_LINK_H

#include "service/protocol/protocol.h"

/*
 * Connects, unless already connected to this generation of the service.  Later waits give up when
 * that service is no longer ready, or at end_ns of the monotonic clock.  Failure sets errno.
 */
extern bool gbm_link_open(GbmService service, uint32 generation, uint64 end_ns);

/* The service then abandons the call in progress, and frees all that it held for it. */
extern void gbm_link_close(void);

/* Overwrites the list of pieces. */
extern bool gbm_link_send(struct iovec *pieces, int npieces);
extern bool gbm_link_receive(void *destination, size_t nbytes);

/* Maps the lease that the reply just received grants, or returns NULL. */
extern uint8 *gbm_link_map(const GbmReply *want);

/* Does nothing if no lease is mapped. */
extern void gbm_link_unmap(void);

/* Between calls: whether the pages of one lease stay mapped for the next.  It must be undone. */
extern void gbm_link_keep_pool(bool keeps);

#endif
