/*
 * encoder.h
 *	  Having an engine encode a column's codes, and making one bitmap set of those of its pieces.
 */
#ifndef GBM_ENCODER_H
#define GBM_ENCODER_H

#include "segment/column/pieces.h"
#include "service/client/dispatch.h"
#include "storage/bundle.h"

typedef struct GbmEncoder GbmEncoder;

/* Of the codes, only encoding, nrows and ncodes are set.  Leaks into CurrentMemoryContext. */
extern GbmEncoder *gbm_encoder_begin(const GbmCaller *caller, const GbmPieces *pieces,
                                     GbmCodes column, GbmBundleWriter *bundle);

/* Takes each piece in turn, with codes in its slots.  The last one completes the bitmap set. */
extern void gbm_encoder_add(GbmEncoder *encoder, GbmEntries *entries);

#endif
