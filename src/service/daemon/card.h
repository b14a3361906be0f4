/*
 * card.h
 *	  The cards that gpubitmap.gpus lists, each with its cache, its engines and its share of memory.
 *
 * The host's memory and CPU threads are a card too.  It is the only one of the CPU service.
 */
#ifndef GBM_CARD_H
#define GBM_CARD_H

#include <stdatomic.h>

#include "service/daemon/cache.h"
#include "service/daemon/lane.h"
#include "service/protocol/control.h"

typedef struct GbmCard
{
	bool is_host;
	uint32_t ordinal;
	GbmDevice *device; /* NULL if it could not be opened */
	GbmCache *cache;

	/* Builds have engines of their own, so that queries never queue behind them. */
	GbmLane queries;
	GbmLane builds;

	/* One tally takes all of a card, and much memory.  So they take turns, beside other queries. */
	GbmLane tallies;
	GbmScratch scratch;

	_Atomic uint64_t limit_bytes;
	_Atomic uint64_t nrequests;
	_Atomic uint64_t nbuilds;

	/* Why it could not be opened, or why its latest work failed.  See gbm_card_note(). */
	_Atomic bool troubled;
	char trouble[GBM_MESSAGE_BYTES];
} GbmCard;

/* Opens every card that it can.  If that is none, reports why and exits. */
extern void gbm_cards_open(const GbmServiceSettings *settings);

/* Enters no device, and may precede the opening. */
extern void gbm_cards_set_limits(const GbmServiceSettings *settings);

/* Gives back memory over the limit, and the scratch of builds that have ended. */
extern void gbm_cards_tidy(void);

extern void gbm_cards_pin(void *memory, size_t nbytes);
extern bool gbm_cards_are_simulated(void);

/* Fills statuses[GBM_MAX_STATUSES] for the listed cards and the host, and returns their number. */
extern uint32_t gbm_cards_status(GbmCardStatus *statuses);

/* The usable cards, of which there is at least one. */
extern uint32_t gbm_card_count(void);
extern GbmCard *gbm_card(uint32_t number);

/* The highest number.  In the GPU service the host follows the usable cards, and is not one. */
extern uint32_t gbm_host_number(void);

/* Which usable card a blob belongs on.  Blobs that were written together get the same one. */
extern uint32_t gbm_card_number_for(GbmBlobId id);

/* The most that a tally's tables may take there. */
extern uint64_t gbm_card_tally_bytes(const GbmCard *card);

/* Takes the cards in turn. */
extern GbmCard *gbm_card_for_build(void);

/* The card is full, whatever the limit says: frees idle scratch, and half the cache or all. */
extern void gbm_card_relieve(GbmCard *card, bool everything);

/* Records why work failed, or with NULL that it succeeded, for gpubitmap_gpus to show. */
extern void gbm_card_note(GbmCard *card, const char *trouble);

#endif
