/*
 * value_order.h
 *	  Sorts distinct values by their type's comparison function, and then by their bytes.
 */
#ifndef GBM_VALUE_ORDER_H
#define GBM_VALUE_ORDER_H

#include "segment/key.h"

/* The values are in the order of their bytes.  Returns their places there, in the type's order. */
extern uint32 *gbm_order_values(GbmKeyType *type, const Datum *values, uint32 count);

#endif
