/*
 * index_reading.h
 *	  A dimension that goes from its gpubitmap index into a map, without leaving the engine.
 *
 * A first call counts the dimension's rows by the columns that the query needs.  That numbers its
 * classes, and shows whether a key repeats.  Each request that reads the map then has tasks that
 * fill it.  Only the rows that the index cannot answer for come from the heap, and are sent.
 */
#ifndef GBM_INDEX_READING_H
#define GBM_INDEX_READING_H

#include "join/key_map.h"
#include "nodes/execnodes.h"

typedef struct GbmIndexReading GbmIndexReading;

/* What a reading has found out. */
typedef struct GbmIndexedRows
{
	GbmLookup *lookup;   /* a plain set, until gbm_index_reading_add_codes() */
	GbmRowTable *listed; /* the rows from the heap; but with the classes of all rows */
	uint64 nrows;
} GbmIndexedRows;

/* The most cells that the first call may have. */
extern double gbm_index_reading_max_cells(void);

/*
 * For a plan that returns the shape's rows; NULL unless it is a scan that may be read this way.
 * Becomes its consumer, but lets it return all of its rows whenever the caller runs it.
 */
extern GbmIndexReading *gbm_index_reading_create(PlanState *plan, GbmRowShape *shape,
                                                 uint32 max_keys);

/*
 * Reads the dimension, into CurrentMemoryContext.  False if a key repeats, the keys lie too far
 * apart, or too many rows must come from the heap.  Either way the scan may have been run.
 */
extern bool gbm_index_reading_run(GbmIndexReading *reading, GbmIndexedRows *rows);

/* Has the lookup give each key's class.  No class may be added afterwards. */
extern void gbm_index_reading_add_codes(GbmIndexReading *reading);

/* Until it is called again with NULL, has the scan skip most rows whose keys are not in a set. */
extern void gbm_index_reading_want(GbmIndexReading *reading, GbmLookup *keys);

#endif
