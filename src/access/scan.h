/*
 * scan.h
 *	  The access method's scan callbacks, which serve PostgreSQL's own Bitmap Index Scan.
 */
#ifndef GBM_ACCESS_SCAN_H
#define GBM_ACCESS_SCAN_H

#include "access/genam.h"

extern IndexScanDesc gbm_begin_scan(Relation index, int nkeys, int norderbys);
extern void gbm_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys,
                       int norderbys);
extern int64 gbm_get_bitmap(IndexScanDesc scan, TIDBitmap *bitmap);
extern void gbm_end_scan(IndexScanDesc scan);

#endif
