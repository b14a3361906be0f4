/*
 * estimate.h
 *	  The directory that CREATE INDEX would write, as far as a table's statistics foretell it.
 */
#ifndef GBM_ESTIMATE_H
#define GBM_ESTIMATE_H

#include "segment/view.h"

/*
 * Its blobs have sizes, but cannot be read.  A hopeful estimate leans to fewer distinct values
 * where their number is in doubt, so that an index which the planner would use is not passed over.
 */
extern GbmView *gbm_estimate_view(Relation index, Relation heap, double nrows, BlockNumber npages,
                                  bool is_hopeful);

#endif
