/*
 * encoder.h
 *	  Having an engine turn a column's codes into one bitmap set.
 */
#ifndef GBM_ENCODER_H
#define GBM_ENCODER_H

#include "segment/column/pieces.h"
#include "service/client/dispatch.h"
#include "storage/bundle.h"

/*
 * A value's code is its slot minus first_key.  Of the column, only encoding, nrows and ncodes are
 * set.  Uses up the pieces, and leaks into CurrentMemoryContext.
 */
extern void gbm_encode_column(const GbmCaller *caller, GbmPieces *pieces, GbmCodes column,
                              uint64 first_key, GbmBundleWriter *bundle);

#endif
