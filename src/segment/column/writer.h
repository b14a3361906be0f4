/*
 * writer.h
 *	  Turning a column's entries into its dictionary and its bitmaps.
 */
#ifndef GBM_COLUMN_WRITER_H
#define GBM_COLUMN_WRITER_H

#include "segment/column/pieces.h"
#include "segment/segment.h"
#include "service/client/dispatch.h"
#include "storage/bundle.h"

/* Engine work whose output goes into a bundle.  The caller needs no callbacks. */
typedef struct GbmColumnWriter
{
	GbmCaller caller;
	GbmBundleWriter *bundle;
} GbmColumnWriter;

/* The pieces are used up.  Leaks into CurrentMemoryContext. */
extern GbmSegmentColumn gbm_column_write(GbmColumnWriter *writer, GbmKeyType *type,
                                         GbmPieces *pieces, uint32 nrows);

#endif
