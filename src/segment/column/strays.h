/*
 * strays.h
 *	  The strays (scaling.h) of a column that is being written: collecting them, giving them keys,
 *	  and storing them.
 *
 * A stray is named by the number of any of a piece's images that holds it.
 */
#ifndef GBM_STRAYS_H
#define GBM_STRAYS_H

#include "segment/column/entries.h"
#include "segment/scaling.h"
#include "storage/bundle.h"

typedef struct GbmStrays GbmStrays;

/* An empty set.  All of these functions leak into CurrentMemoryContext. */
extern GbmStrays *gbm_strays_create(const GbmKeyType *type, size_t max_bytes);

/* False if that would make more than GBM_MAX_STRAYS, or their images more than max_bytes. */
extern bool gbm_strays_add(GbmStrays *strays, const GbmEntries *entries, uint32 image);

/*
 * Puts the strays in their places among the usual values, and sets scaling->nstrays and tag_bits.
 * The rest of the scaling must be set.  Whether the keys then fit is for the caller to check.
 */
extern void gbm_strays_place(GbmStrays *strays, GbmScaling *scaling);

/* For a stray that was added, once they are placed. */
extern uint64 gbm_strays_key(const GbmStrays *strays, const GbmEntries *entries, uint32 image);

/* Writes nothing if there are none. */
extern void gbm_strays_write(const GbmStrays *strays, GbmBundleWriter *writer);

#endif
