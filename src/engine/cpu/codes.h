/*
 * codes.h
 *	  Listing the codes that a tile's rows have in a column, whether it is stored or computed.
 */
#ifndef GBM_CPU_CODES_H
#define GBM_CPU_CODES_H

#include "engine/cpu/decoder.h"

/* As gbm_decoder_begin() and gbm_decoder_next(), for any column. */
extern void gbm_codes_begin(GbmEvaluation *ev, GbmDecoder *decoder, GbmColumnReader *reader,
                            GbmTile rows);
extern bool gbm_codes_next(GbmEvaluation *ev, GbmDecoder *decoder);

#endif
