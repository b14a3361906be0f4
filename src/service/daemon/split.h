/*
 * split.h
 *	  Cuts a request into parts that each fit one card, and whose results add up to the whole.
 *
 * A part is the whole request with most tasks left out.  It keeps some tasks of the result, and all
 * whose matches those read.  Such an input runs again in every part that needs it, so nothing has
 * to pass from one part, or one card, to the next.
 */
#ifndef GBM_SPLIT_H
#define GBM_SPLIT_H

#include "service/daemon/card.h"

typedef struct GbmPart
{
	GbmRequest request;
	uint32_t card; /* its number */

	/* The blobs that its tasks read. */
	uint32_t nblobs;
	const GbmBlobInfo *blobs;
	const uint32_t *origins; /* each one's place in request.blobs[] */
	uint64_t bound_bytes;    /* the most that they take on the card */

	void **resident; /* room for GbmHost's array of that name, by place in request.blobs[] */
} GbmPart;

typedef struct GbmSplitter GbmSplitter;

/*
 * The request has passed gbm_request_check().  cards[], which must last, has the card of each task
 * of its result.  NULL if out of memory.
 */
extern GbmSplitter *gbm_splitter_create(const GbmRequest *request, const uint32_t *cards);
extern void gbm_splitter_free(GbmSplitter *splitter);

/* Starts over, with parts within budget_bytes[card] unless one task of the result needs more. */
extern void gbm_splitter_restart(GbmSplitter *splitter, const uint64_t *budget_bytes);

/* The next part, which lasts until the next call, or NULL.  Rows come in the order of the whole. */
extern const GbmPart *gbm_splitter_next(GbmSplitter *splitter);

/* Instead: one part with all of a card's tasks, whatever their size. */
extern const GbmPart *gbm_splitter_all_for(GbmSplitter *splitter, uint32_t card);

#endif
