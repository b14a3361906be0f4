/*
 * entries.h
 *	  One column of one segment in memory, on its way to or from bitmaps.
 *
 * A plain column has one entry for each row.  An array column has one for each element, one for
 * each NULL array, and none for an empty array.
 */
#ifndef GBM_ENTRIES_H
#define GBM_ENTRIES_H

#include "engine/format.h"
#include "engine/prefetch.h"
#include "segment/key.h"

typedef enum GbmMark
{
	GBM_MARK_VALUE = 0,
	GBM_MARK_NULL_ROW,
	GBM_MARK_NULL_ELEMENT
} GbmMark;

typedef struct GbmEntries
{
	MemoryContext context; /* of slots and marks, which serve one column after another */
	uint32 capacity;
	uint32 count;

	/* A 64-bit key, or an image's number; in the end, a code.  A group's worth fits before them. */
	uint64 *slots;
	uint8 *marks; /* GbmMark */
	uint32 *rows; /* for arrays only: each entry's row */

	/* Unless keys are 64-bit: image i is bytes[starts[i] .. starts[i + 1]).  Images may repeat. */
	uint32 nimages;
	uint32 *starts;
	uint8 *bytes;
} GbmEntries;

/* Upper bounds on what a column holds. */
typedef struct GbmColumnSize
{
	uint64 nentries;
	uint64 nimages;
	uint64 image_bytes;
} GbmColumnSize;

/* For an array that will be filled, where page faults could cost more than the filling. */
extern void *gbm_allocate_array(MemoryContext context, size_t nbytes);

/* Makes it empty, with that much room.  Rows and images go in CurrentMemoryContext. */
extern void gbm_entries_prepare(GbmEntries *entries, const GbmKeyType *type, GbmColumnSize size);

/* Adds an image, and returns where its bytes must be put. */
static inline uint8 *
gbm_entries_add_image(GbmEntries *entries, uint32 nbytes)
{
	uint32 start = entries->starts[entries->nimages++];

	entries->starts[entries->nimages] = start + nbytes;
	return entries->bytes + start;
}

static inline uint32
gbm_entries_image_bytes(const GbmEntries *entries, uint32 image)
{
	return entries->starts[image + 1] - entries->starts[image];
}

/* For a loop that is at images[i]: starts to fetch what it will need shortly. */
static inline void
gbm_entries_prefetch(const GbmEntries *entries, const uint32 *images, uint32 i, uint32 count)
{
	const uint32 distance = 16;

	if (i + 2 * distance >= count)
		return;

	const uint32 *start = &entries->starts[images[i + distance]];

	gbm_prefetch(&entries->starts[images[i + 2 * distance]]);
	gbm_prefetch(entries->bytes + start[0]);
	gbm_prefetch(entries->bytes + start[1]);
}

/* For when the slots have been given 64-bit keys instead. */
extern void gbm_entries_free_images(GbmEntries *entries);

/* Puts the entries in the order of their rows' positions.  NULL means that row i is position i. */
extern void gbm_entries_arrange(GbmEntries *entries, uint32 nrows, const uint32 *positions);

#endif
