/*
 * node.h
 *	  Custom Scan (GpuBitmapScan): the rows of one table that a tree of conditions selects.
 */
#ifndef GBM_SCAN_NODE_H
#define GBM_SCAN_NODE_H

#include "nodes/extensible.h"
#include "query/request/bands.h"
#include "query/request/cursor.h"

#define GBM_SCAN_NAME "GpuBitmapScan"

typedef struct GbmScanPlan
{
	List *index_oids;      /* the scope, driver first */
	List *pushed;          /* clauses that the indexes answer */
	List *implied;         /* clauses that hold for every row of a partial driver */
	double rows_per_block; /* expected to satisfy them */
	bool may_stop_early;
	bool is_index_only; /* it was priced as decoding its rows from the driver */
} GbmScanPlan;

extern const CustomScanMethods gbm_scan_methods;

/* Fills in custom_exprs and custom_private. */
extern void gbm_scan_plan_store(const GbmScanPlan *plan, CustomScan *scan);

/* A number as a node of a path or a plan.  A Float node would have to print and parse it. */
static inline Node *
gbm_store_estimate(double estimate)
{
	return (Node *) makeInteger(DatumGetInt32(Float4GetDatum((float) estimate)));
}

static inline double
gbm_load_estimate(Node *stored)
{
	return DatumGetFloat4(Int32GetDatum(intVal(stored)));
}

/*
 * A node above a scan, such as an aggregate, that answers for some of its rows from the index.
 *
 * The scan passes each range of heap blocks that it claims to take_range(), with the cursor that
 * holds its reader and its filter.  The consumer calls gbm_cursor_seek() to say which rows of the
 * range the scan must still fetch and return.  The cursor, and its memory context, last until the
 * scan has returned its last row or is rescanned.
 *
 * Outside a parallel plan, take_range() may put off the seek and return false.  The scan then seems
 * to the nodes above it to have ended.  After the seek, the consumer runs it again for its rows.
 */
typedef struct GbmScanConsumer GbmScanConsumer;
struct GbmScanConsumer
{
	bool (*take_range)(GbmScanConsumer *consumer, GbmCursor *cursor, GbmWindow range);
};

/* For a consumer that reads a scan's indexes by itself: their OIDs, and what EXPLAIN will show. */
extern List *gbm_scan_index_oids(const CustomScan *scan);
extern GbmReadCounts *gbm_scan_read_counts(PlanState *node);

extern bool gbm_is_scan(const PlanState *node);

/* Is the node a GpuBitmapScan whose rows are exactly those that its cursor's filter accepts? */
extern bool gbm_scan_takes_consumer(PlanState *node);

/* For such a node, before its first row.  The node then decodes no row by itself. */
extern void gbm_scan_set_consumer(PlanState *node, GbmScanConsumer *consumer);

/*
 * A join above a scan may narrow it.  At the start of each run, the scan asks for a further filter,
 * in memory that lasts as long as the run.  It never rechecks that filter, so it may return rows
 * that the filter rejects.
 */
typedef GbmFilter *(*GbmScanNarrower)(void *argument, GbmScope *scope);

extern void gbm_scan_set_narrower(PlanState *node, GbmScanNarrower narrow, void *argument);
extern void *gbm_scan_narrower_argument(PlanState *node);

/*
 * A node above a scan may instead have it read one band after another (query/request/bands.h).
 *
 * The first call starts a run.  It binds the scan's filter in CurrentMemoryContext, and lends out
 * the scan's reader, in which the codes of that filter are kept until the next rescan.  After each
 * gbm_scan_seek_band() the scan returns that band's rows, and ends.  It never rechecks the band's
 * bounds, so it may also return some rows of other bands.
 */
extern GbmReader *gbm_scan_begin_bands(PlanState *state, const GbmFilter **filter);
extern void gbm_scan_seek_band(PlanState *state, const GbmBand *band);

/* The visible rows of the latest band so far, with those that the scan's Filter has removed. */
extern uint64 gbm_scan_band_rows(const PlanState *state);

/*
 * A further reader of the scan's indexes, and the scan's own filter bound anew.  Both live in
 * CurrentMemoryContext, whatever becomes of the scan's runs.
 */
extern GbmReader *gbm_scan_open_reader(PlanState *state, const GbmFilter **filter);

#endif
