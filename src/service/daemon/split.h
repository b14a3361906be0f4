/*
 * split.h
 *	  Cuts a request into parts that each fit one card, and whose results add up to the whole.
 *
 * A part is a request of its own.  It has some of the output tasks, and the tasks that scatter into
 * masks over their blocks, and it names only the blobs that these use.
 */
#ifndef GBM_SPLIT_H
#define GBM_SPLIT_H

#include "service/daemon/card.h"

typedef struct GbmPart
{
	GbmRequest request;
	uint32_t card;           /* its number */
	const uint32_t *origins; /* each blob's index in the whole request */
	uint64_t bound_bytes;    /* the most that its blobs take on the card */
} GbmPart;

typedef struct GbmSplitter GbmSplitter;

/* The request has passed gbm_request_check().  NULL if out of memory. */
extern GbmSplitter *gbm_splitter_create(const GbmRequest *request);
extern void gbm_splitter_free(GbmSplitter *splitter);

/* Starts over, with parts within budget_bytes[card] unless a single output task needs more. */
extern void gbm_splitter_restart(GbmSplitter *splitter, const uint64_t *budget_bytes);

/* The next part, which lasts until the next call, or NULL.  Rows come in the order of the whole. */
extern const GbmPart *gbm_splitter_next(GbmSplitter *splitter);

#endif
