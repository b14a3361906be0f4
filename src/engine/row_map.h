/*
 * row_map.h
 *	  Making a row map from TIDs.  Engines turn it back into TIDs.
 */
#ifndef GBM_ROW_MAP_H
#define GBM_ROW_MAP_H

#include "engine/engine.h"

/* Sends the row map of nrows > 0 strictly ascending TIDs to host->write(), in small pieces. */
extern GbmStatus gbm_row_map_write(GbmHost *host, const GbmTid *tids, uint32_t nrows);

#endif
