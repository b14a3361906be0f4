/*
 * split.c
 *	  Splitting a tile's rows into buckets of codes, by operations on whole bitmaps.
 *
 * A sliced column is descended from its top slice.  Each slice halves the interval of codes, and a
 * branch ends as soon as its interval holds no edge or it has no rows.  Lower slices are read only
 * if some branch gets to them.
 */
#include "engine/cpu/split.h"

/* Rows whose codes agree with "base" above the lowest nslices bits. */
typedef struct Branch
{
	GbmTile rows;
	uint64_t base;
	uint32_t nslices;
	uint32_t low_bucket;
	uint32_t high_bucket;
} Branch;

/* The bitmaps of one bucket of an equality column, ORed together. */
typedef struct Gathering
{
	const GbmSplit *split;
	GbmTile rows;
	GbmTile buffer;
	uint32_t bucket; /* GBM_NONE while the buffer holds nothing */
} Gathering;

static inline uint64_t
edge_at(const GbmEdges *edges, uint32_t i)
{
	if (edges->codes != NULL)
		return edges->codes[i];

	/* The ends of a range lie side by side, and indexing them spares an unpredictable branch. */
	uint64_t end;

	memcpy(&end, (const char *) edges->ranges + i * sizeof(end), sizeof(end));
	return end + i % 2;
}

/* The bucket of a code that is known to be between the buckets low and high. */
static uint32_t
bucket_between(const GbmEdges *edges, uint64_t code, uint32_t low, uint32_t high)
{
	if (edges->codes == NULL && edges->ranges == NULL)
		return (uint32_t) GBM_MIN(code, high);

	for (uint32_t count = high - low + 1; count > 1; count -= count / 2)
		low += (count / 2) & -(uint32_t) (edge_at(edges, low + count / 2 - 1) <= code);
	return low;
}

uint32_t
gbm_bucket_of(const GbmEdges *edges, uint64_t code)
{
	return bucket_between(edges, code, 0, edges->count);
}

/*
 * Searches for all codes in step, so that no search waits for its own last load, and only among
 * the edges that lie between them, which are few if the column is clustered.
 */
void
gbm_buckets_of(const GbmEdges *edges, const uint64_t *codes, uint32_t ncodes, uint32_t *buckets)
{
	const GbmEdges fixed = *edges;
	uint64_t least = GBM_NULL_CODE;
	uint64_t end = 1;

	for (uint32_t i = 0; i < ncodes; i++)
	{
		least = GBM_MIN(least, codes[i]);
		end = GBM_MAX(end, codes[i] + 1);
	}

	uint32_t high = bucket_between(&fixed, end - 1, 0, fixed.count);
	uint32_t low = bucket_between(&fixed, least, 0, high);

	for (uint32_t i = 0; i < ncodes; i++)
		buckets[i] = low;
	for (uint32_t count = high - low + 1; count > 1; count -= count / 2)
	{
		uint32_t half = count / 2;

		for (uint32_t i = 0; i < ncodes; i++)
			buckets[i] += half & -(uint32_t) (edge_at(&fixed, buckets[i] + half - 1) <= codes[i]);
	}
}

static bool
is_dropped(const GbmSplit *split, const Branch *branch)
{
	return split->edges.ranges != NULL && branch->low_bucket == branch->high_bucket &&
	       branch->low_bucket % 2 == 0;
}

/* The half of a branch where its top slice is set, or clear. */
static Branch
half_of(const GbmSplit *split, Branch branch, bool set)
{
	uint64_t middle = branch.base + (UINT64_C(1) << --branch.nslices);

	if (set)
	{
		branch.base = middle;
		branch.low_bucket =
			bucket_between(&split->edges, middle, branch.low_bucket, branch.high_bucket);
	}
	else
		branch.high_bucket =
			bucket_between(&split->edges, middle - 1, branch.low_bucket, branch.high_bucket);
	return branch;
}

/* Overwrites the branch's rows.  It recurses at most once for each slice. */
static void
descend(GbmEvaluation *ev, const GbmSplit *split, GbmSlices *slices, Branch branch)
{
	while (!is_dropped(split, &branch))
	{
		GbmTile rows = branch.rows = gbm_tile_trim(ev, branch.rows);

		if (rows.ngroups == 0)
			return;
		if (branch.low_bucket == branch.high_bucket)
		{
			split->visit(ev, branch.low_bucket, rows, split->argument);
			return;
		}

		Branch clear = half_of(split, branch, false);
		Branch set = half_of(split, branch, true);
		const uint32_t *slice =
			gbm_slices_get(ev, slices, GBM_FIRST_CODE_BITMAP + set.nslices, rows);

		if (slice == gbm_tile_zeros || slice == gbm_tile_ones)
			branch = slice == gbm_tile_ones ? set : clear;
		else if (is_dropped(split, &clear) || is_dropped(split, &set))
		{
			gbm_tile_keep(ev, rows, slice, is_dropped(split, &clear));
			branch = is_dropped(split, &clear) ? set : clear;
		}
		else
		{
			clear.rows = gbm_tile_take(ev, rows);
			ev->simd->split(rows.groups, slice, clear.rows.groups, rows.ngroups);
			descend(ev, split, slices, clear);
			gbm_tile_give(ev, clear.rows);
			branch = set;
		}
	}
}

/* Overwrites the rows. */
static void
visit_if_any(GbmEvaluation *ev, const GbmSplit *split, uint32_t bucket, GbmTile rows)
{
	rows = gbm_tile_trim(ev, rows);
	if (rows.ngroups > 0)
		split->visit(ev, bucket, rows, split->argument);
}

static void
split_sliced(GbmEvaluation *ev, const GbmSplit *split, GbmTile rows)
{
	const GbmEdges *edges = &split->edges;
	GbmSlices slices;

	gbm_slices_begin(ev, &slices, split->reader, rows);

	/* Edges past the last code are ignored, which lets a range that is open above end early. */
	Branch root = {
		.rows = gbm_tile_copy(ev, rows),
		.nslices = slices.nslices,
		.low_bucket = bucket_between(edges, 0, 0, edges->count),
		.high_bucket = bucket_between(edges, GBM_MAX(split->ncodes, 1) - 1, 0, edges->count),
	};
	const uint32_t *nulls = gbm_slices_get(ev, &slices, GBM_NULL_BITMAP, rows);

	if (nulls != gbm_tile_zeros && split->null_bucket != GBM_NONE)
	{
		GbmTile null_rows = gbm_tile_take(ev, rows);

		ev->simd->intersect(null_rows.groups, rows.groups, nulls, rows.ngroups);
		visit_if_any(ev, split, split->null_bucket, null_rows);
		gbm_tile_give(ev, null_rows);
	}
	gbm_tile_keep(ev, root.rows, nulls, false);
	descend(ev, split, &slices, root);

	gbm_tile_give(ev, root.rows);
	gbm_slices_end(ev, &slices);
}

static void
finish_bucket(GbmEvaluation *ev, Gathering *gathering)
{
	if (gathering->bucket == GBM_NONE)
		return;
	gbm_tile_keep(ev, gathering->buffer, gathering->rows.groups, true);
	visit_if_any(ev, gathering->split, gathering->bucket, gathering->buffer);
}

static void
gather_bitmap(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, uint32_t bitmap,
              void *argument)
{
	Gathering *gathering = argument;
	const GbmEdges *edges = &gathering->split->edges;
	GbmTile buffer = gathering->buffer;
	uint32_t bucket = gathering->split->null_bucket;

	if (!gbm_wah_cursor_reaches(ev, blob, cursor, buffer))
		return;
	if (bitmap != GBM_NULL_BITMAP)
		bucket = bucket_between(edges, bitmap - GBM_FIRST_CODE_BITMAP, 0, edges->count);
	if (bucket == GBM_NONE)
		return;

	if (bucket == gathering->bucket)
	{
		gbm_wah_cursor_paint(ev, blob, cursor, buffer);
		return;
	}
	finish_bucket(ev, gathering);
	gathering->bucket = bucket;

	const uint32_t *groups = gbm_wah_cursor_expand(ev, blob, cursor, buffer);

	if (groups != buffer.groups)
		memcpy(buffer.groups, groups, buffer.ngroups * sizeof(uint32_t));
}

void
gbm_split(GbmEvaluation *ev, const GbmSplit *split, GbmTile rows)
{
	if (gbm_set_reader_is_sliced(ev, split->reader))
	{
		split_sliced(ev, split, rows);
		return;
	}

	Gathering gathering = {split, rows, gbm_tile_take(ev, rows), GBM_NONE};

	gbm_set_reader_sweep(ev, split->reader, gather_bitmap, &gathering);
	finish_bucket(ev, &gathering);
	gbm_tile_give(ev, gathering.buffer);
}
