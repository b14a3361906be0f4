/*
 * labels.h
 *	  Numbers values from 0, in the order in which they come.  Equal values get the same number.
 */
#ifndef GBM_LABELS_H
#define GBM_LABELS_H

#include "aggregate/aggregation.h"

typedef struct GbmLabels GbmLabels;

/* InvalidOid if the input's equality cannot hash. */
extern Oid gbm_label_hash_function(const GbmSortedInput *input);

/* Lives in CurrentMemoryContext, with a copy of each value. */
extern GbmLabels *gbm_labels_create(const GbmSortedInput *input);

extern uint32 gbm_label_of(GbmLabels *labels, Datum value);
extern uint32 gbm_label_count(const GbmLabels *labels);

/* The first value that got the label. */
extern Datum gbm_label_value(const GbmLabels *labels, uint32 label);

/* Have two values that differ in their bytes got the same label? */
extern bool gbm_labels_hide_spellings(const GbmLabels *labels);

#endif
