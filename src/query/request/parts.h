/*
 * parts.h
 *	  The growing arrays of a request, and the blobs that it names.
 *
 * A request may hold the tasks of several readers, and lives within one attempt of each.
 */
#ifndef GBM_REQUEST_PARTS_H
#define GBM_REQUEST_PARTS_H

#include "lib/stringinfo.h"
#include "query/read/reader.h"
#include "utils/memutils.h"

#define GBM_ARRAY_BUFFER(name, type, check) StringInfoData name;

/* A GBM_TERM_CHOOSE whose condition has yet to be written. */
typedef struct GbmOpenChoice
{
	uint32 term; /* in terms[] */
	const struct GbmFilter *condition;
	const struct GbmOpenChoice *next;
} GbmOpenChoice;

/* A lookup that has a map in the request. */
typedef struct GbmPlacedLookup
{
	struct GbmLookup *lookup;
	const GbmSegmentColumn *swept; /* if the map is for one segment's codes */
	uint32 map;                    /* in maps[] */
	uint32 first_edge;             /* of a sorted or bucketed lookup */
	uint32 nedges;
	struct GbmTimeCutter *cutter; /* of a bucketed one, for all of its segments */
	const struct GbmPlacedLookup *next;
} GbmPlacedLookup;

/* A quantity's table that has a map in the request. */
typedef struct GbmPlacedTable
{
	const int64 *table;
	uint32 map; /* in maps[] */
	const struct GbmPlacedTable *next;
} GbmPlacedTable;

typedef struct GbmPlacedSearch GbmPlacedSearch;

typedef struct GbmRequestParts
{
	GbmCaller caller; /* first, so that its callback can find the rest */
	MemoryContext context;
	GbmRequestHeader header; /* its lengths of arrays are not kept up */
	double cpu_bytes;        /* an estimate of what the CPU engine would read */
	double nrows;            /* of all tasks, within their windows */

	GBM_REQUEST_ARRAYS(GBM_ARRAY_BUFFER)
	StringInfoData sources; /* where each of the blobs is to be read */
	List *readers;          /* whose segments it has */

	const GbmPlacedLookup *lookups;
	const GbmPlacedSearch *placed_searches;
	Size shared_bytes; /* of the arrays, those that another request would need again */
	Size map_bytes;    /* of the maps that only some of the tasks need */

	/* The segment that is being added, and what the request already holds of it */
	GbmReader *reader;
	int index;
	int segment_number;
	const GbmSegment *segment;
	double share; /* of its blocks that are in the window */
	uint32 segment_columns[INDEX_MAX_KEYS];
	uint32 row_map;
	uint32 dead;
	uint32 hidden;
	uint32 first_hidden;
	const GbmOpenChoice *choices;
	const GbmPlacedTable *tables;
} GbmRequestParts;

#define GBM_PART_COUNT(part, type) ((uint32) ((part).len / sizeof(type)))
#define GBM_PART_ITEM(part, type, place) (&((type *) (part).data)[place])

/* Appends items to one of the arrays, and returns the place of the first. */
static inline uint32
gbm_part_append(StringInfo part, const void *items, size_t item_bytes, uint32 count)
{
	size_t nbytes = item_bytes * count;
	uint32 place = (uint32) part->len / item_bytes;

	if (count == 0)
		return place;
	if (unlikely(nbytes >= (size_t) (part->maxlen - part->len)))
		enlargeStringInfo(part, (int) Min(nbytes, MaxAllocSize));
	memcpy(part->data + part->len, items, nbytes);
	part->len += (int) nbytes;
	return place;
}

/* Makes a memory context for the request, which is then the current one. */
extern GbmRequestParts *gbm_parts_begin(GbmOutput output);

/* Deletes that context, and returns to its parent. */
extern void gbm_parts_end(GbmRequestParts *parts);

/* Takes back all that was added since the struct was copied. */
extern void gbm_parts_roll_back(GbmRequestParts *parts, const GbmRequestParts *copy);

/* Is the request large enough to be evaluated before more is added? */
extern bool gbm_parts_are_full(const GbmRequestParts *parts);

/* Makes a segment the current one.  Tasks that follow each other over it share its blobs. */
extern void gbm_parts_enter(GbmRequestParts *parts, GbmReader *reader, int index, int segment,
                            double share);

/*
 * The place in columns[] of a column of the current segment, of whose bitmaps the CPU engine would
 * read the given fraction.
 */
extern uint32 gbm_parts_column(GbmRequestParts *parts, int column, double fraction);

/* Adds to blobs[] the first info.nbytes of a derived blob, which must outlast the request. */
extern uint32 gbm_parts_add_derived(GbmRequestParts *parts, const GbmDerived *blob,
                                    GbmBlobInfo info);

/* Gives that column its dictionary of keys, if it has one. */
extern void gbm_parts_add_keys(GbmRequestParts *parts, int column);

/*
 * Gives it its dictionary of images, unless it has no value.  The column is no array, and
 * gbm_column_has_keys() is false of it.
 */
extern void gbm_parts_add_strings(GbmRequestParts *parts, int column);

/*
 * Appends a task of the result over the current segment.  The caller may change its sink, or else
 * adds its axes and measures.  The pointer lasts until the next task is appended.
 */
extern GbmTask *gbm_parts_task(GbmRequestParts *parts, uint32 window, uint32 program, uint32 source,
                               bool needs_row_map);

/* Has a task subtract the current segment's hidden rows, which are the same for all its tasks. */
extern void gbm_parts_hide(GbmRequestParts *parts, GbmTask *task, const GbmHiddenRows *rows);

/* Appends a task with the same matches as the latest. */
extern GbmTask *gbm_parts_repeat_task(GbmRequestParts *parts);

/*
 * Has an engine evaluate the request, in one call, unless it has no task.  The caller has set the
 * size of the result in the header, and has finished every batch.
 *
 * False if the result is of no use.  A view has then expired, and its reader says so; or the
 * request has several readers, and damage in one of their indexes was left for that reader to
 * report alone.
 */
extern bool gbm_parts_evaluate(GbmRequestParts *parts, GbmResult *result);

#endif
