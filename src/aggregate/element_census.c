/*
 * element_census.c
 *	  Has the engine count the bits of an array column, and compares that with its elements.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "aggregate/axis_part.h"
#include "aggregate/element_census.h"
#include "aggregate/element_tasks.h"
#include "query/match/harmless.h"
#include "query/request/batch.h"

/* The lengths are counted in a cell each. */
#define MAX_LENGTH_CODES 65536

typedef struct Census
{
	GbmReader *reader;
	int number;
	const GbmSegment *segment;
	GbmRequestParts *parts;
	GbmBatch *batch;
} Census;

/* The driver's column that has the array's cardinality(), if the segment's is of use.  Else -1. */
static int
find_lengths(const GbmScope *driver, const GbmSegment *segment, int column)
{
	for (int i = 0; i < driver->indexes[0]->ncolumns; i++)
	{
		GbmColumnRef ref = {0, column - 1};
		GbmCallExpr call;

		if (gbm_as_call(driver->indexes[0]->exprs[i], &call) && call.function == F_CARDINALITY &&
		    gbm_scope_next_column(driver, linitial(call.args), &ref) && ref.index == 0 &&
		    ref.column == column && segment->columns[i].ncodes <= MAX_LENGTH_CODES)
			return i;
	}
	return -1;
}

/* A segment's other blobs never change unless this one does. */
static GbmBlobId
finding_id(const GbmSegment *segment, int column)
{
	GbmBlobId bitmaps = gbm_segment_bitmaps_info(segment, column).id;

	return gbm_derived_id(GBM_DERIVE_ELEMENT_CENSUS, &bitmaps, sizeof(bitmaps));
}

static GbmAnswer
known_finding(const GbmScope *driver, const GbmSegment *segment, int column)
{
	/* An index that advice only supposes has no blobs, and would come from a build. */
	if (segment->columns[column].bitmaps.bundle == NULL)
		return GBM_MAYBE;
	if (segment->columns[column].nentries == segment->columns[column].nnulls)
		return GBM_YES;
	if (!segment->from_build && find_lengths(driver, segment, column) < 0)
		return GBM_NO;

	const GbmDerived *finding = gbm_derived_find(finding_id(segment, column));

	return finding == NULL ? GBM_MAYBE : *(const bool *) finding->bytes ? GBM_YES : GBM_NO;
}

bool
gbm_may_be_free_of_repeats(const GbmScope *driver, const GbmSegment *segment, int column)
{
	return known_finding(driver, segment, column) != GBM_NO;
}

static void
begin_request(Census *census, uint32 ncells)
{
	GbmSelection all = {gbm_filter_constant(GBM_YES), gbm_segment_blocks(census->segment)};

	census->parts = gbm_parts_begin(GBM_OUTPUT_CELLS);
	census->parts->header.capacity = ncells;
	census->batch = gbm_batch_begin(census->parts, census->reader, &all);
}

static GbmTask *
add_task(Census *census)
{
	GbmTask *task = gbm_batch_add(census->batch, census->number, GBM_NONE);

	task->dead = GBM_NONE;
	return task;
}

static void
finish_request(Census *census, uint64 *counts)
{
	gbm_batch_finish(census->batch);
	gbm_parts_evaluate(census->parts, &(GbmResult){.counts = counts});
	gbm_parts_end(census->parts);
}

/* Of the column's first so many codes. */
static uint64
count_bits(Census *census, int column, uint64 ncodes)
{
	uint64 nbits = 0;

	for (uint64 code = 0; code < ncodes && census->reader->expired == NULL;)
	{
		uint64 count = 0;

		begin_request(census, 1);
		for (; code < ncodes && !gbm_parts_are_full(census->parts); code += GBM_ELEMENTS_AT_ONCE)
		{
			add_task(census);
			gbm_spread_over_elements(census->parts, column, code,
			                         Min(ncodes - code, GBM_ELEMENTS_AT_ONCE), 0);
		}
		finish_request(census, &count);
		nbits += count;
	}
	return nbits;
}

static uint64
sum_lengths(Census *census, int column)
{
	uint32 ncodes = census->segment->columns[column].ncodes;
	uint64 *counts = palloc((ncodes + 1) * sizeof(uint64));
	uint64 sum = 0;
	bool isnull;

	begin_request(census, ncodes + 1);
	add_task(census)->naxes = 1;

	GbmAxis axis = {gbm_parts_column(census->parts, column, 1), GBM_NONE, ncodes + 1};

	gbm_part_append(&census->parts->axes, &axis, sizeof(axis), 1);
	finish_request(census, counts);
	for (uint32 code = 0; code < ncodes && census->reader->expired == NULL; code++)
	{
		if (counts[code] > 0)
			sum += counts[code] * DatumGetInt32(gbm_code_value(census->reader, census->number,
			                                                   column, code, &isnull));
	}
	pfree(counts);
	return sum;
}

/*
 * A build enters a row's NULL elements only once.  So without the lengths their bits are left out,
 * and any NULL element passes for a repeat.
 */
static bool
take_census(Census *census, int column)
{
	const GbmSegmentColumn *stored = &census->segment->columns[column];
	int lengths = find_lengths(census->reader->scope, census->segment, column);

	if (lengths >= 0)
		return count_bits(census, column, stored->ncodes) == sum_lengths(census, lengths);
	return count_bits(census, column, gbm_column_value_count(stored)) ==
	       stored->nentries - stored->nnulls;
}

bool
gbm_is_free_of_repeats(GbmReader *reader, int segment, int column)
{
	Census census = {reader, segment, &reader->views[0]->segments[segment]};
	GbmAnswer known = known_finding(reader->scope, census.segment, column);

	if (known != GBM_MAYBE)
		return known == GBM_YES;

	bool is_free = take_census(&census, column);

	if (reader->expired == NULL)
		gbm_derived_share(
			gbm_derived_wrap(finding_id(census.segment, column), &is_free, sizeof(is_free)), NULL);
	return is_free;
}
