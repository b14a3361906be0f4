/*
 * bin_pieces.h
 *	  Cuts one segment's codes of a number column into pieces that each lie in one bin.
 */
#ifndef GBM_BIN_PIECES_H
#define GBM_BIN_PIECES_H

#include "query/match/bin.h"
#include "query/request/time_pieces.h"

/*
 * The function computes the bin.  It is called only on safe values, since they may be those of
 * hidden rows, and each other value is a piece of its own.  The pieces have no values.  False if
 * there would be too many.
 */
extern bool gbm_cut_bins(const GbmBin *bin, GbmFunction *function, Oid result_type,
                         GbmKeyDictionary *dictionary, uint32 max_pieces, GbmCodePieces *pieces);

#endif
