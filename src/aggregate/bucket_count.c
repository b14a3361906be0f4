/*
 * bucket_count.c
 *	  Lays the spans of time that the segments cover on one line, and measures it in buckets.
 *	  Other parts of a key are counted from the directory alone.
 */
#include "postgres.h"

#include <math.h>

#include "aggregate/bucket_count.h"
#include "aggregate/element_census.h"
#include "aggregate/element_tasks.h"
#include "query/bind/bucket_edges.h"
#include "query/match/reasons.h"
#include "scan/clustering.h"
#include "scan/planned_index.h"

/* So few buckets cost little whether or not they are empty, and no dictionary is read to see. */
#define FEW_BUCKETS 256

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

/* Fills in each segment's count, and returns the table's.  Only a share of the span is wanted. */
static double
count_times(Relation index, const GbmView *view, GbmBucket *bucket, double share,
            double *by_segment)
{
	Timeline line = {bucket->type, gbm_bucket_width(bucket) / Max(share, 1e-9), NIL};

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bucket->ref.column];
		GbmSortedKeys keys = gbm_planned_keys(index, column);

		if (column->ncodes > 0)
			by_segment[i] =
				column->dictionary.nbytes > 0 ? add_clusters(&line, keys) : add_span(&line, &keys);
	}

	double nfilled = buckets_filled(&line);

	list_free_deep(line.boundaries);
	return Max(nfilled, 1);
}

/* How far apart a segment's least and greatest numbers are. */
static double
number_span(const GbmBin *bin, const GbmKeyType *type, const GbmSegmentColumn *column)
{
	const GbmScaling *scaling = &column->scaling;

	if (gbm_key_is_fixed(type))
		return gbm_bin_number(bin, gbm_key_to_datum(type, column->max_key)) -
		       gbm_bin_number(bin, gbm_key_to_datum(type, column->min_key));
	return (double) (scaling->max_integer - scaling->min_integer) / pow(10, scaling->scale);
}

static double
count_bins(const GbmBin *bin, const GbmKeyType *type, const GbmView *view, double *by_segment)
{
	double most = 1;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *column = &view->segments[i].columns[bin->ref.column];

		by_segment[i] = (double) column->ncodes;
		if (column->ncodes > 0 && gbm_column_has_keys(type, column))
		{
			double spanned = number_span(bin, type, column) * bin->per_unit + 1;

			by_segment[i] =
				Min(by_segment[i], Min(bin->max_bins, isfinite(spanned) ? spanned : FEW_BUCKETS));
		}
		most = Max(most, by_segment[i]);
	}
	return most;
}

static double
count_codes(int column, const GbmView *view, double *by_segment)
{
	double most = 1;

	for (int i = 0; i < view->nsegments; i++)
	{
		by_segment[i] = (double) view->segments[i].columns[column].ncodes;
		most = Max(most, view->segments[i].columns[column].ndistinct);
	}
	return most;
}

static double
count_part(const GbmPushdown *pushdown, const GbmView *view, const GbmAxisPart *part,
           double *by_segment)
{
	if (part->kind == GBM_AXIS_COLUMN || part->kind == GBM_AXIS_ELEMENTS)
		return count_codes(part->ref.column, view, by_segment);
	if (part->kind == GBM_AXIS_JOINED)
	{
		for (int i = 0; i < view->nsegments; i++)
			by_segment[i] = part->joined->most_distinct;
		return part->joined->ndistinct;
	}
	if (part->kind == GBM_AXIS_BIN)
		return count_bins(part->bin, gbm_scope_type(&pushdown->scope, part->ref), view, by_segment);

	double in_table = count_times(pushdown->scope.indexes[0]->relation, view, part->times.bucket,
	                              gbm_column_selectivity(pushdown, part->ref), by_segment);

	return part->kind == GBM_AXIS_TIME_FIELD ? Min(in_table, part->nfield_values) : in_table;
}

/* Each element's task goes through a bit for every row. */
static void
add_element_tasks(const GbmPushdown *pushdown, const GbmView *view, const GbmAxisPart *part,
                  GbmBucketCounts *counts)
{
	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegment *segment = &view->segments[i];
		uint64 ncodes = segment->columns[part->ref.column].ncodes;
		bool may_repeat = part->minds_repeats &&
		                  !gbm_may_be_free_of_repeats(&pushdown->scope, segment, part->ref.column);

		if (may_repeat)
			gbm_decline(pushdown->root, pushdown->rel, &pushdown->scope,
			            GBM_REASON_REPEATED_ELEMENTS, NULL);
		if (ncodes > GBM_MAX_FACET_ELEMENTS + 1 || may_repeat)
			counts->by_segment[i].nall = INFINITY;
		else
			counts->extra_bytes += (double) ncodes * segment->nrows / BITS_PER_BYTE;
	}
}

GbmBucketCounts
gbm_count_buckets(const GbmPushdown *pushdown, const GbmView *view, const GbmAxisSource *axis)
{
	GbmBucketCounts counts = {.by_segment = palloc(view->nsegments * sizeof(GbmSegmentBuckets))};
	double in_table = 1;
	bool is_coarse = axis->nparts == 0 || axis->leader != NULL;

	for (int i = 0; i < view->nsegments; i++)
		counts.by_segment[i] = (GbmSegmentBuckets){1, 1};
	for (int p = 0; p < axis->nparts && axis->leader == NULL; p++)
	{
		const GbmAxisPart *part = axis->parts[p];
		double *by_segment = palloc0(view->nsegments * sizeof(double));

		in_table *= count_part(pushdown, view, part, by_segment);
		is_coarse |= part->kind != GBM_AXIS_COLUMN;
		for (int i = 0; i < view->nsegments; i++)
		{
			double nall = by_segment[i];

			counts.nsought +=
				part->kind == GBM_AXIS_TIME_FIELD || part->kind == GBM_AXIS_BIN ? nall : 0;
			if (part->kind == GBM_AXIS_TIME_FIELD && nall <= GBM_MAX_PIECES)
				nall = Min(nall, part->nfield_values);
			counts.by_segment[i].nall *= nall + 1;
			counts.by_segment[i].nfilled *=
				part->joined != NULL
					? part->joined->ndistinct
					: Min(nall, view->segments[i].columns[part->ref.column].ndistinct) + 1;
		}
		if (part->kind == GBM_AXIS_ELEMENTS)
			add_element_tasks(pushdown, view, part, &counts);
		pfree(by_segment);
	}
	counts.in_table = is_coarse ? in_table : 0;
	return counts;
}
