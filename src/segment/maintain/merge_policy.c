/*
 * merge_policy.c
 *	  Size tiers.
 *
 * A merge must make each of its rows' segments larger by some factor.  That bounds both how often a
 * row is rewritten and how many segments there are, each by a logarithm.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "segment/maintain/merge_policy.h"

#define INSERT_GROWTH 3
#define VACUUM_GROWTH 2

/* VACUUM merges this many rows regardless of growth, since it costs next to nothing. */
#define VACUUM_TRIVIAL_ROWS 16384

/* A merge of young segments holds up other merges, and perhaps an INSERT, so it stays short. */
#define YOUNG_MERGE_ROWS (1u << 21)
#define YOUNG_MERGE_BYTES (UINT64CONST(96) << 20)

/*
 * A merge needs room for its output before its inputs are free, and an inserter cannot tell how
 * many of those rows are dead.  So it merges only a share of the index, unless that is very little.
 */
#define INSERT_MERGE_SHARE 4
#define INSERT_MERGE_MIN_BYTES (UINT64CONST(1) << 20)

/*
 * A bulk load will soon flush more.  So it puts off a merge of fewer than this many segments, as
 * long as one that is so many times larger would be allowed too.
 */
#define BULK_MERGE_SEGMENTS 16
#define BULK_MERGE_HEADROOM 4

static bool
is_for_inserter(GbmMergePolicy policy)
{
	return policy == GBM_MERGE_ON_INSERT || policy == GBM_MERGE_ON_BULK_LOAD;
}

static bool
may_touch(const GbmSegment *segment, GbmMergePolicy policy)
{
	return gbm_segment_is_young(segment) == (policy != GBM_MERGE_VACUUM_OLD);
}

/*
 * Orders segments by size, rounded down to a power of two, and then by their place in the heap.
 * Merging neighbours keeps values clustered, which compresses better.
 */
static int
compare_tiers(const ListCell *cell_a, const ListCell *cell_b)
{
	const GbmSegment *a = lfirst(cell_a);
	const GbmSegment *b = lfirst(cell_b);
	int tier_a = pg_leftmost_one_pos32(gbm_segment_live_rows(a));
	int tier_b = pg_leftmost_one_pos32(gbm_segment_live_rows(b));

	if (tier_a != tier_b)
		return tier_a - tier_b;
	return (a->first_block > b->first_block) - (a->first_block < b->first_block);
}

static List *
candidates_by_size(const GbmDirectory *directory, GbmMergePolicy policy)
{
	List *candidates = NIL;

	for (int i = 0; i < directory->nsegments; i++)
	{
		GbmSegment *segment = &directory->segments[i];

		/* Merging the segments of a large build would amount to building the index again. */
		if (may_touch(segment, policy) && (policy != GBM_MERGE_VACUUM_OLD || !segment->from_build))
			candidates = lappend(candidates, segment);
	}
	list_sort(candidates, compare_tiers);
	return candidates;
}

static bool
is_worthwhile(GbmMergePolicy policy, uint64 nrows, uint64 largest)
{
	if (is_for_inserter(policy))
		return nrows > INSERT_GROWTH * largest;
	return nrows <= VACUUM_TRIVIAL_ROWS || nrows >= VACUUM_GROWTH * largest;
}

static uint64
max_input_bytes(const GbmDirectory *directory, GbmMergePolicy policy)
{
	uint64 index_bytes = 0;

	if (!is_for_inserter(policy))
		return policy == GBM_MERGE_VACUUM_OLD ? PG_UINT64_MAX : YOUNG_MERGE_BYTES;
	for (int i = 0; i < directory->nsegments; i++)
		index_bytes += directory->segments[i].row_map.bundle->nbytes;
	return Min(Max(index_bytes / INSERT_MERGE_SHARE, INSERT_MERGE_MIN_BYTES), YOUNG_MERGE_BYTES);
}

/*
 * Takes as many of the smallest segments as fit, if the result is enough larger than each of them.
 */
static List *
choose_by_size(const GbmMerger *merger, const GbmDirectory *directory, GbmMergePolicy policy)
{
	List *candidates = candidates_by_size(directory, policy);
	uint64 max_bytes = max_input_bytes(directory, policy);
	GbmMergeSize size = {0};
	uint32 largest = 0;
	int nchosen = 0;

	for (int i = 0; i < list_length(candidates); i++)
	{
		const GbmSegment *segment = list_nth(candidates, i);

		if (!gbm_merge_size_add(merger, &size, segment) || size.stored_bytes > max_bytes ||
		    (policy != GBM_MERGE_VACUUM_OLD && size.nrows > YOUNG_MERGE_ROWS))
			break;
		largest = Max(largest, gbm_segment_live_rows(segment));
		if (i > 0 && is_worthwhile(policy, size.nrows, largest))
			nchosen = i + 1;
	}
	return list_truncate(candidates, nchosen);
}

static bool
can_wait(const GbmMerger *merger, const GbmDirectory *directory, const List *chosen)
{
	GbmMergeSize size = {0};
	bool fits = list_length(chosen) < BULK_MERGE_SEGMENTS;

	for (int i = 0; fits && i < BULK_MERGE_HEADROOM * list_length(chosen); i++)
		fits = gbm_merge_size_add(merger, &size, list_nth(chosen, i / BULK_MERGE_HEADROOM));
	return fits && size.nrows <= YOUNG_MERGE_ROWS &&
	       size.stored_bytes <= max_input_bytes(directory, GBM_MERGE_ON_BULK_LOAD);
}

static List *
choose_mostly_dead(const GbmMerger *merger, const GbmDirectory *directory, GbmMergePolicy policy)
{
	for (int i = 0; i < directory->nsegments; i++)
	{
		GbmSegment *segment = &directory->segments[i];
		GbmMergeSize size = {0};

		if (may_touch(segment, policy) && segment->ndead >= gbm_segment_live_rows(segment) &&
		    gbm_merge_size_add(merger, &size, segment))
			return list_make1(segment);
	}
	return NIL;
}

/*
 * Takes the first stretch of neighbours that fits in one segment.  A segment on its own is taken
 * only if it has dead rows.
 */
static List *
choose_for_compaction(const GbmMerger *merger, const GbmDirectory *directory)
{
	for (int first = 0; first < directory->nsegments; first++)
	{
		GbmMergeSize size = {0};
		List *chosen = NIL;

		for (int i = first;
		     i < directory->nsegments && gbm_merge_size_add(merger, &size, &directory->segments[i]);
		     i++)
			chosen = lappend(chosen, &directory->segments[i]);
		if (list_length(chosen) > 1 || (chosen != NIL && directory->segments[first].ndead > 0))
			return chosen;
	}
	return NIL;
}

List *
gbm_merge_choose(const GbmMerger *merger, const GbmDirectory *directory, GbmMergePolicy policy)
{
	if (policy == GBM_MERGE_COMPACT)
		return choose_for_compaction(merger, directory);

	List *chosen = choose_by_size(merger, directory, policy);

	if (policy == GBM_MERGE_ON_BULK_LOAD && can_wait(merger, directory, chosen))
		return NIL;
	if (chosen == NIL && !is_for_inserter(policy))
		return choose_mostly_dead(merger, directory, policy);
	return chosen;
}
