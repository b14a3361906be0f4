/*
 * bucket_count.c
 *	  Lays the spans of time that the segments cover on one line, and measures it in buckets.
 */
#include "postgres.h"

#include "aggregate/bucket_count.h"
#include "query/bind/bucket_edges.h"
#include "segment/column/outliers.h"

/* So few buckets cost little whether or not they are empty, and no dictionary is read to see. */
#define FEW_BUCKETS 256

typedef struct StoredKeys
{
	Relation index;
	const GbmSegmentColumn *column;
} StoredKeys;

/* Where a span begins or ends. */
typedef struct Boundary
{
	double place;       /* in buckets */
	double fill_change; /* in the share of buckets that hold a key */
} Boundary;

typedef struct Timeline
{
	const GbmKeyType *type;
	double width; /* of a bucket, in keys */
	List *boundaries;
} Timeline;

/* An estimate can do with any key where maintenance has reused the page. */
static uint64
stored_key(void *argument, uint64 code)
{
	const StoredKeys *stored = argument;
	uint64 key;

	return gbm_blob_read(stored->index, &stored->column->dictionary, code * sizeof(uint64),
	                     sizeof(uint64), &key)
	           ? key
	           : stored->column->min_key;
}

static double
buckets_spanned(const Timeline *line, const GbmSortedKeys *keys)
{
	return (double) (keys->last_key - keys->first_key) / line->width + 1;
}

static void
add_boundary(Timeline *line, double place, double fill_change)
{
	Boundary *boundary = palloc(sizeof(Boundary));

	*boundary = (Boundary){place, fill_change};
	line->boundaries = lappend(line->boundaries, boundary);
}

/* Takes the keys to be evenly spread, and returns how many buckets they fill. */
static double
add_span(Timeline *line, const GbmSortedKeys *keys)
{
	double start = (double) keys->first_key / line->width;
	double length = buckets_spanned(line, keys);
	double nfilled = Min((double) (keys->last_rank - keys->first_rank + 1), length);

	add_boundary(line, start, nfilled / length);
	add_boundary(line, start + length, -nfilled / length);
	return nfilled;
}

/*
 * The same for a dictionary's keys, leaving out its gaps.  The outliers at either end may be one
 * placeholder, or many old rows with outliers of their own.  Each level has a sixteenth of the
 * keys.
 */
static double
add_clusters(Timeline *line, GbmSortedKeys all)
{
	GbmSortedKeys usual = all;
	double nfilled = 0;

	if (buckets_spanned(line, &all) > FEW_BUCKETS)
		(void) gbm_drop_outliers(line->type, &usual);
	if (usual.first_rank > all.first_rank)
	{
		GbmSortedKeys early = all;

		early.last_rank = usual.first_rank - 1;
		early.last_key = all.at(all.argument, early.last_rank);
		nfilled += add_clusters(line, early);
	}
	if (usual.last_rank < all.last_rank)
	{
		GbmSortedKeys late = all;

		late.first_rank = usual.last_rank + 1;
		late.first_key = all.at(all.argument, late.first_rank);
		nfilled += add_clusters(line, late);
	}
	return nfilled + add_span(line, &usual);
}

static int
compare_boundaries(const ListCell *a, const ListCell *b)
{
	double place_a = ((const Boundary *) lfirst(a))->place;
	double place_b = ((const Boundary *) lfirst(b))->place;

	return (place_a > place_b) - (place_a < place_b);
}

/* Where spans overlap they fill more of the same buckets, until all are full. */
static double
buckets_filled(Timeline *line)
{
	double nfilled = 0;
	double place = 0;
	double fill = 0;
	ListCell *cell;

	list_sort(line->boundaries, compare_boundaries);
	foreach (cell, line->boundaries)
	{
		const Boundary *boundary = lfirst(cell);

		nfilled += (boundary->place - place) * Max(0, Min(fill, 1));
		place = boundary->place;
		fill += boundary->fill_change;
	}
	return nfilled;
}

GbmBucketCounts
gbm_count_buckets(Relation index, const GbmView *view, GbmBucket *bucket, double share)
{
	Timeline line = {bucket->type, gbm_bucket_width(bucket) / Max(share, 1e-9), NIL};
	GbmBucketCounts counts = {.by_segment = palloc0(view->nsegments * sizeof(double))};

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bucket->ref.column];
		GbmSortedKeys keys = {.at = stored_key,
		                      .argument = &(StoredKeys){index, column},
		                      .last_rank = column->ncodes - 1,
		                      .first_key = column->min_key,
		                      .last_key = column->max_key};

		if (column->ncodes > 0)
			counts.by_segment[i] =
				column->dictionary.nbytes > 0 ? add_clusters(&line, keys) : add_span(&line, &keys);
	}
	counts.in_table = buckets_filled(&line);
	counts.in_table = Max(counts.in_table, 1);
	list_free_deep(line.boundaries);
	return counts;
}
