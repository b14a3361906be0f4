/*
 * writer.h
 *	  Turning a column's entries into its dictionary and its bitmaps.
 */
#ifndef GBM_COLUMN_WRITER_H
#define GBM_COLUMN_WRITER_H

#include "service/client/dispatch.h"
#include "segment/column/entries.h"
#include "segment/segment.h"
#include "storage/bundle.h"

/* Engine work whose output goes into a bundle. */
typedef struct GbmWriteJob
{
	GbmJob job;
	GbmBundleWriter *bundle;
} GbmWriteJob;

/* The entries are in order of position, and are used up.  Leaks into CurrentMemoryContext. */
extern GbmSegmentColumn gbm_column_write(GbmWriteJob *job, GbmKeyType *type, GbmEntries *entries,
                                         uint32 nrows);

#endif
