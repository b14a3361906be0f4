/*
 * dimension_path.h
 *	  Chooses how each dimension of a star is read: by its cheapest plan, or from its index.
 */
#ifndef GBM_DIMENSION_PATH_H
#define GBM_DIMENSION_PATH_H

#include "join/layout.h"

/*
 * Gives the layout's dimensions their paths, whose costs include that of taking in their rows.  If
 * the join is to be counted, no key may be expected to repeat.  False, with a reason recorded, if
 * one does or if a dimension would not fit in memory.
 */
extern bool gbm_plan_dimensions(GbmJoinLayout *layout, bool is_counted);

#endif
