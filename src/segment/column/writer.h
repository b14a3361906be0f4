/*
 * writer.h
 *	  Turning a column's entries into its dictionary and its bitmaps.
 */
#ifndef GBM_COLUMN_WRITER_H
#define GBM_COLUMN_WRITER_H

#include "segment/column/entries.h"
#include "segment/segment.h"
#include "service/client/dispatch.h"
#include "storage/bundle.h"

/* Engine work whose output goes into a bundle. */
typedef struct GbmColumnWriter
{
	GbmCaller caller;
	GbmBundleWriter *bundle;
} GbmColumnWriter;

/* The entries are in order of position, and are used up.  Leaks into CurrentMemoryContext. */
extern GbmSegmentColumn gbm_column_write(GbmColumnWriter *writer, GbmKeyType *type,
                                         GbmEntries *entries, uint32 nrows);

#endif
