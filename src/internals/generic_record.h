/*
 * generic_record.h
 *	  Writing a generic WAL record for a change whose bytes the caller already knows.
 *
 * GenericXLogFinish() finds what has changed by copying the page twice and comparing it byte by
 * byte, which costs as much as all the rest of an INSERT.
 */
#ifndef GBM_GENERIC_RECORD_H
#define GBM_GENERIC_RECORD_H

#include "storage/buf.h"
#include "storage/off.h"

/* Some consecutive bytes of a page. */
typedef struct GbmFragment
{
	OffsetNumber offset;
	OffsetNumber length;
} GbmFragment;

/*
 * Logs what up to eight fragments of a standard page hold now, and sets the page's LSN.  Any server
 * can replay the record.  The caller is in a critical section, holds the buffer's exclusive lock
 * and has marked it dirty.
 */
extern void gbm_log_fragments(Buffer buffer, const GbmFragment *fragments, int count);

#endif
