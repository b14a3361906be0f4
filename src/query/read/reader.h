/*
 * reader.h
 *	  A query's views of the indexes in its scope, and starting again when one of them expires.
 *
 * Any view fixed after the snapshot was taken holds each visible row exactly once.  Queries go
 * through the heap's blocks in order, so they can change to a new view between any two blocks.
 */
#ifndef GBM_READER_H
#define GBM_READER_H

#include "query/match/scope.h"
#include "service/client/dispatch.h"
#include "visibility/visibility.h"

/* What EXPLAIN ANALYZE shows.  It holds no pointer, so it can be shared. */
typedef struct GbmReadCounts
{
	GbmUsage usage;
	uint64 nsegments;     /* in the views, at most */
	uint64 npending_rows; /* the same */
	uint64 nrestarts;
	uint64 nsearched_values; /* by engines, in dictionaries */
	GbmVisibilityCounts visibility;
} GbmReadCounts;

typedef struct GbmReader
{
	const GbmScope *scope;
	Snapshot snapshot;
	GbmReadCounts *counts;

	bool is_brief; /* its two contexts are its maker's, and are never reset */
	MemoryContext view_context;
	GbmView *views[GBM_MAX_SCOPE_INDEXES];
	bool has_views;
	uint64 view_generation; /* changes with the views */

	/* A view through which a read has failed.  What was read since then is not to be used. */
	const GbmView *expired;

	/* For what codes.c and operand.c remember of the views' segments. */
	MemoryContext codes_context;
	uint64 codes_generation; /* no other reader has it, so readers may take turns with a filter */
	const struct GbmIntervalTables *interval_tables;
} GbmReader;

/* Lives in CurrentMemoryContext.  Reads nothing yet. */
extern GbmReader *gbm_reader_create(const GbmScope *scope, Snapshot snapshot,
                                    GbmReadCounts *counts);

/* The same for a single attempt.  It makes no memory context, and frees nothing. */
extern GbmReader *gbm_reader_create_brief(const GbmScope *scope, Snapshot snapshot,
                                          GbmReadCounts *counts);

/*
 * Calls attempt() with views fixed, and again with new ones for as long as it leaves one expired.
 * It runs in a memory context that is deleted after each call, and must return no row.
 */
extern void gbm_reader_run(GbmReader *reader, void (*attempt)(void *argument), void *argument);

/*
 * The two ends of a single attempt, for a caller that has several readers attempt something
 * together. The second returns false if a view has expired, and the caller then falls back on
 * gbm_reader_run().
 */
extern void gbm_reader_begin_attempt(GbmReader *reader);
extern bool gbm_reader_end_attempt(GbmReader *reader);

/*
 * Within an attempt, before anything else is read: classifies the rows of a range of blocks.  This
 * replaces the views if VACUUM has overtaken them.
 */
extern void gbm_reader_fix_visibility(GbmReader *reader, GbmVisibility *visibility,
                                      GbmWindow range);

/* Frees the codes that were looked up.  Not for use within an attempt. */
extern void gbm_reader_forget_codes(GbmReader *reader);

/* Passes on the result of a read through a view, and notes a failure. */
static inline bool
gbm_reader_check(GbmReader *reader, const GbmView *view, bool succeeded)
{
	if (!succeeded)
		reader->expired = view;
	return succeeded;
}

#endif
