/*
 * tier.h
 *	  Which blobs keep their place on a card that cannot hold them all: those of low tiers.
 */
#ifndef GBM_TIER_H
#define GBM_TIER_H

#include <stdint.h>

#define GBM_TIERS 1024u

/* Below GBM_TIERS, or all ones for none. */
typedef uint16_t GbmTier;

#endif
