/*
 * parts.h
 *	  The growing arrays of a request, and the stored blobs that it names.
 */
#ifndef GBM_REQUEST_PARTS_H
#define GBM_REQUEST_PARTS_H

#include "lib/stringinfo.h"
#include "query/read/reader.h"

typedef struct GbmRequestParts
{
	GbmCaller caller; /* first, so that its callback can find the rest */
	GbmReader *reader;
	GbmRequestHeader header;
	double cpu_bytes;

	/* Arrays of the structs in request.h */
	StringInfoData blobs;
	StringInfoData tasks;
	StringInfoData columns;
	StringInfoData nodes;
	StringInfoData ranges;
	StringInfoData axes;
	StringInfoData edges;
	StringInfoData measures;
	const uint64 *block_words;

	StringInfoData sources; /* where each of the blobs is stored */

	/* The segment that is being added, and what the request already holds of it */
	int index;
	int segment_number;
	const GbmSegment *segment;
	double share; /* of its blocks that are in the window */
	uint32 segment_columns[INDEX_MAX_KEYS];
	uint32 row_map;
	uint32 dead;
} GbmRequestParts;

#define GBM_PART_COUNT(part, type) ((uint32) ((part).len / sizeof(type)))
#define GBM_PART_ITEM(part, type, place) (&((type *) (part).data)[place])

/* Appends items to one of the arrays, and returns the place of the first. */
extern uint32 gbm_part_append(StringInfo part, const void *items, size_t item_bytes, uint32 count);

extern void gbm_parts_init(GbmRequestParts *parts, GbmReader *reader);

/* Makes a segment the current one. */
extern void gbm_parts_enter(GbmRequestParts *parts, int index, int segment, double share);

/*
 * The place in columns[] of a column of the current segment, of whose bitmaps the CPU engine would
 * read the given fraction.
 */
extern uint32 gbm_parts_column(GbmRequestParts *parts, int column, double fraction);

/* Gives that column its dictionary of keys, if it has one. */
extern void gbm_parts_add_keys(GbmRequestParts *parts, int column);

/* Appends a task over the current segment.  The pointer lasts until the next is appended. */
extern GbmTask *gbm_parts_task(GbmRequestParts *parts, uint32 program, uint32 mask,
                               bool needs_row_map);

/* Evaluates the request, whose first nlast_tasks tasks are moved to the end. */
extern void gbm_parts_evaluate(GbmRequestParts *parts, uint32 nlast_tasks, GbmResult *result);

#endif
