/*
 * index_reading.h
 *	  A dimension that goes from its gpubitmap index into a map, without leaving the engine.
 *
 * A survey numbers the dimension's classes.  Each request that reads the map then has tasks that
 * fill it.  Only the rows that the index cannot answer for come from the heap, and are sent.
 */
#ifndef GBM_INDEX_READING_H
#define GBM_INDEX_READING_H

#include "join/key_map.h"
#include "join/survey.h"
#include "nodes/execnodes.h"

typedef struct GbmIndexReading GbmIndexReading;

/* What a reading has found out. */
typedef struct GbmIndexedRows
{
	GbmLookup *lookup;   /* a plain set, until gbm_index_reading_add_codes() */
	GbmRowTable *listed; /* the rows from the heap; but with the classes of all rows */
	uint64 nrows;
} GbmIndexedRows;

/*
 * For a plan that returns the shape's rows; NULL unless it is a scan that may be read this way.
 * Becomes its consumer, but lets it return all of its rows whenever the caller runs it.
 */
extern GbmIndexReading *gbm_index_reading_create(PlanState *plan, GbmRowShape *shape,
                                                 uint32 max_keys);

/*
 * Begins to read the dimension, into CurrentMemoryContext, and returns a survey for the caller to
 * run.  NULL if the keys lie too far apart, or too many rows must come from the heap.  Either way
 * the scan may have been run.
 */
extern GbmSurvey *gbm_index_reading_begin(GbmIndexReading *reading);

/* After the survey.  False if a key repeats, or a read has failed. */
extern bool gbm_index_reading_finish(GbmIndexReading *reading, GbmIndexedRows *rows);

/* Has the lookup give each key's class.  No class may be added afterwards. */
extern void gbm_index_reading_add_codes(GbmIndexReading *reading);

/* Until it is called again with NULL, has the scan skip most rows whose keys are not in a set. */
extern void gbm_index_reading_want(GbmIndexReading *reading, GbmLookup *keys);

#endif
