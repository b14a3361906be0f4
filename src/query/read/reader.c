/*
 * reader.c
 *	  Fixes a query's views, and replaces them when maintenance has reused their pages.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat.h"
#include "query/read/reader.h"
#include "storage/test_point.h"

/* After this many VACUUMs have got in the way, every page is left to the heap. */
#define VISIBILITY_TRIES 4

static uint64 latest_codes_generation;

GbmReader *
gbm_reader_create_brief(const GbmScope *scope, Snapshot snapshot, GbmReadCounts *counts)
{
	GbmReader *reader = palloc(sizeof(GbmReader));

	*reader = (GbmReader){.scope = scope,
	                      .snapshot = snapshot,
	                      .counts = counts,
	                      .is_brief = true,
	                      .view_context = CurrentMemoryContext,
	                      .codes_context = CurrentMemoryContext};
	return reader;
}

GbmReader *
gbm_reader_create(const GbmScope *scope, Snapshot snapshot, GbmReadCounts *counts)
{
	GbmReader *reader = gbm_reader_create_brief(scope, snapshot, counts);

	reader->is_brief = false;
	reader->view_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap views", ALLOCSET_DEFAULT_SIZES);
	reader->codes_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap codes", ALLOCSET_DEFAULT_SIZES);
	return reader;
}

void
gbm_reader_forget_codes(GbmReader *reader)
{
	if (!reader->is_brief)
		MemoryContextReset(reader->codes_context);
	reader->codes_generation = ++latest_codes_generation;
	reader->interval_tables = NULL;
}

static void
renew_views(GbmReader *reader)
{
	uint64 nsegments = 0;

	reader->has_views = false;
	reader->expired = NULL;
	reader->view_generation++;
	gbm_reader_forget_codes(reader);
	if (!reader->is_brief)
		MemoryContextReset(reader->view_context);

	MemoryContext caller = MemoryContextSwitchTo(reader->view_context);

	for (int i = 0; i < reader->scope->nindexes; i++)
	{
		Relation index = reader->scope->indexes[i]->relation;

		reader->views[i] = gbm_view_fix(index, true);
		gbm_check_snapshot_age(reader->snapshot, index, 0);
		nsegments += reader->views[i]->nsegments;
	}
	MemoryContextSwitchTo(caller);
	reader->has_views = true;
	reader->counts->nsegments = Max(reader->counts->nsegments, nsegments);
	gbm_test_point("view_fixed");
}

void
gbm_reader_fix_visibility(GbmReader *reader, GbmVisibility *visibility, GbmWindow range)
{
	for (int tries = 1;; tries++)
	{
		GbmVisibilityOutcome outcome =
			gbm_visibility_fix(visibility, reader->views, reader->scope->nindexes, range);

		gbm_reader_check(reader, reader->views[0], outcome != GBM_VISIBILITY_VIEW_EXPIRED);
		if (outcome != GBM_VISIBILITY_SAW_VACUUM || tries == VISIBILITY_TRIES)
			return;
		renew_views(reader);
	}
}

static void
for_each_index(const GbmReader *reader, void (*action)(Relation index))
{
	for (int i = 0; i < reader->scope->nindexes; i++)
		action(reader->scope->indexes[i]->relation);
}

void
gbm_reader_begin_attempt(GbmReader *reader)
{
	CHECK_FOR_INTERRUPTS();
	if (MemoryContextMemAllocated(reader->codes_context, false) > (Size) work_mem * 1024 / 4)
		gbm_reader_forget_codes(reader);
	if (!reader->has_views)
		renew_views(reader);
}

bool
gbm_reader_end_attempt(GbmReader *reader)
{
	if (reader->expired == NULL)
		return true;
	gbm_view_expired(reader->expired);
	reader->has_views = false;
	reader->counts->nrestarts++;
	return false;
}

void
gbm_reader_run(GbmReader *reader, void (*attempt)(void *argument), void *argument)
{
	bool succeeded = false;

	for (int tries = 1; !succeeded; tries++)
	{
		bool is_last_resort = tries > GBM_VIEW_TRIES;
		MemoryContext scratch =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap window", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (is_last_resort)
			for_each_index(reader, gbm_view_hold_maintenance);
		gbm_reader_begin_attempt(reader);
		attempt(argument);
		succeeded = gbm_reader_end_attempt(reader);
		if (is_last_resort)
			for_each_index(reader, gbm_view_release_maintenance);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
}
