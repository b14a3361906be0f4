/*
 * naive.h
 *	  The formats, written out in the plainest way, for comparison with what engines write.
 */
#ifndef GBM_TEST_NAIVE_H
#define GBM_TEST_NAIVE_H

#include "host.h"

/* A set of one bitmap, from a flag for each row. */
extern Bytes naive_bitmap(const bool *rows, uint32_t nrows);

extern Bytes naive_encode(const GbmCodes *codes);
extern Bytes naive_row_map(const GbmTid *tids, uint32_t nrows);

#endif
