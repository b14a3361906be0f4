/*
 * network.h
 *	  The containment operators of inet, as ranges in inet's own sort order.
 */
#ifndef GBM_NETWORK_H
#define GBM_NETWORK_H

#include "query/bind/value_set.h"

/* The addresses x for which "x operator network" holds.  The operator is an RT* strategy. */
extern GbmValueRanges gbm_network_ranges(int strategy, Datum network);

#endif
