/*
 * pending_row.h
 *	  The bytes of one row in the pending list.
 */
#ifndef GBM_PENDING_ROW_H
#define GBM_PENDING_ROW_H

#include "access/genam.h"
#include "engine/format.h"
#include "lib/stringinfo.h"
#include "utils/relcache.h"

/* Replaces the contents of *row.  Detoasts in CurrentMemoryContext, and enforces the size limit. */
extern void gbm_pending_row_encode(Relation index, GbmTid tid, const Datum *values,
                                   const bool *isnull, StringInfo row);

extern uint32 gbm_pending_row_bytes(const char *row);

/* As gbm_view_next_pending(), over any MAXALIGNed rows. */
extern bool gbm_pending_row_decode(Relation index, const char *rows, uint64 nbytes, uint64 *cursor,
                                   GbmTid *tid, Datum *values, bool *isnull);

/* How many such a decoding would give. */
extern uint64 gbm_pending_rows_count(Relation index, const char *rows, uint64 nbytes);

/*
 * Marks dead rows where they lie, which needs no space, and returns their number.  Decoding skips
 * them from then on.  Hold the maintenance lock.
 */
extern uint64 gbm_pending_rows_delete(Relation index, IndexBulkDeleteCallback is_dead,
                                      void *argument);

#endif
