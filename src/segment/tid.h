/*
 * tid.h
 *	  Between PostgreSQL's item pointers and the engines' TIDs.
 */
#ifndef GBM_TID_H
#define GBM_TID_H

#include "engine/format.h"
#include "storage/itemptr.h"

static inline GbmTid
gbm_tid_from_pointer(const ItemPointerData *pointer)
{
	return GBM_TID(ItemPointerGetBlockNumber(pointer), ItemPointerGetOffsetNumber(pointer));
}

static inline void
gbm_tid_to_pointer(GbmTid tid, ItemPointerData *pointer)
{
	ItemPointerSet(pointer, GBM_TID_BLOCK(tid), GBM_TID_OFFSET(tid));
}

#endif
