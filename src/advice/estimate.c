/*
 * estimate.c
 *	  Divides a table into segments, and sizes each column under the coding that would be chosen.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/paths.h"
#include "utils/rel.h"

#include "advice/column.h"
#include "advice/estimate.h"
#include "advice/profile.h"
#include "query/match/scope.h"
#include "segment/build/budget.h"

#define ROW_MAP_BYTES_PER_PAGE 12

/* The least memory for each process of a parallel build */
#define WORKER_BYTES ((size_t) 32 << 20)

/* As in segment/column/coding.c */
#define MANY_VALUES 65536
#define EQUALITY_MAX_VALUES 4096
#define EQUALITY_BYTES_PER_ROW 1

/* Has an id that no stored blob has, and no pages. */
static const GbmBundle no_bundle;

/* One column of one segment */
typedef struct Part
{
	const GbmProfile *profile;
	double nrows;
	double nvalues;    /* distinct ones */
	double sortedness; /* from 0 to 1 */
} Part;

/* Rows out of order by a little break the runs of a bitmap, so only a very high correlation counts.
 */
static double
sortedness_of(const GbmProfile *profile)
{
	return pow(profile->correlation, 16);
}

/* A bitmap with this share of the rows, at random: a literal for each group that has one, and
 * fills. */
static double
scattered_bytes(double nrows, double share)
{
	double empty = pow(1 - share, GBM_GROUP_BITS);
	double full = pow(share, GBM_GROUP_BITS);

	return sizeof(uint32) * (1 + nrows / GBM_GROUP_BITS * (1 - empty * empty - full * full));
}

/* The share of the rows that has one of the other values than the commonest. */
static double
rare_share(const GbmProfile *profile)
{
	double share = profile->per_row;

	for (int i = 0; i < profile->ncommon; i++)
		share -= profile->common[i];
	return Max(0, share);
}

static double
equality_bytes(const Part *part)
{
	const GbmProfile *profile = part->profile;
	double nrare = Max(1, part->nvalues - profile->ncommon);
	double scattered = nrare * scattered_bytes(part->nrows, Min(1, rare_share(profile) / nrare));
	double sorted = part->nvalues * 5 * sizeof(uint32);

	for (int i = 0; i < profile->ncommon; i++)
		scattered += scattered_bytes(part->nrows, profile->common[i]);
	return scattered + part->sortedness * Min(0, sorted - scattered);
}

/* In a sorted column each slice is runs, which are twice as long as those of the one below it. */
static double
sliced_bytes(const Part *part, double ncodes)
{
	double scattered = scattered_bytes(part->nrows, part->profile->per_row / 2);
	double nbytes = 0;

	for (int slice = 0; ldexp(1, slice) < ncodes; slice++)
	{
		double nruns = Min(ldexp(ncodes, -slice), part->nvalues);

		nbytes += scattered + part->sortedness * Min(0, nruns * 2 * sizeof(uint32) - scattered);
	}
	return nbytes;
}

/* The distinct values in a share of the table's rows. */
static double
values_in_share(const GbmProfile *profile, double table_rows, double share, bool is_hopeful)
{
	double nrare = Max(0, profile->ndistinct - profile->ncommon);
	double repeats = Max(1, rare_share(profile) * table_rows / Max(1, nrare));
	double scattered = profile->ncommon + nrare * (1 - pow(1 - share, repeats));

	if (profile->skew.power > 0)
	{
		double skewed = Max(scattered, gbm_skew_values(&profile->skew, table_rows * share));

		scattered = is_hopeful ? sqrt(scattered * skewed) : skewed;
	}
	return ceil(
		Max(1, scattered + sortedness_of(profile) * (profile->ndistinct * share - scattered)));
}

static void
choose_coding(GbmSegmentColumn *column, const GbmKeyType *type, const Part *part)
{
	const GbmProfile *profile = part->profile;
	double span = (double) (column->max_key - column->min_key) + 1;
	double equality = equality_bytes(part);
	double bitmaps = sliced_bytes(part, part->nvalues);
	double dictionary = part->nvalues * (profile->has_keys ? (double) sizeof(uint64)
	                                                       : profile->value_bytes + sizeof(uint32));
	bool has_offsets = type->kind == GBM_KEY_INTEGER || gbm_column_is_scaled(column);

	column->encoding = GBM_ENCODING_SLICED;
	if (type->is_array || (part->nvalues <= EQUALITY_MAX_VALUES &&
	                       equality <= Max(bitmaps, part->nrows * EQUALITY_BYTES_PER_ROW)))
	{
		column->encoding = type->is_array ? GBM_ENCODING_ELEMENTS : GBM_ENCODING_EQUALITY;
		bitmaps = equality;
		has_offsets &= !type->is_array && span <= 3 * part->nvalues;
	}
	else
	{
		Part scattered = {profile, part->nrows, part->nvalues, 0};

		has_offsets &=
			span < (double) PG_INT64_MAX &&
			sliced_bytes(&scattered, span) <=
				dictionary + sliced_bytes(&scattered, part->nvalues) &&
			(!type->is_scalable || span <= part->nvalues * (part->nvalues > MANY_VALUES ? 64 : 8));
		bitmaps = has_offsets ? sliced_bytes(part, span) : bitmaps;
	}
	column->ncodes = (uint64) (has_offsets ? span : part->nvalues) + type->is_array;
	column->bitmaps.nbytes = (uint64) (bitmaps + scattered_bytes(part->nrows, profile->null_share));
	column->dictionary.nbytes = has_offsets ? 0 : (uint64) dictionary;
}

static GbmSegmentColumn
estimate_column(const GbmProfile *profile, const GbmKeyType *type, double table_rows, int segment,
                int nsegments, bool is_hopeful)
{
	Part part = {profile, table_rows / nsegments,
	             values_in_share(profile, table_rows, 1.0 / nsegments, is_hopeful),
	             sortedness_of(profile)};
	GbmSegmentColumn column = {.dictionary.bundle = &no_bundle,
	                           .bitmaps.bundle = &no_bundle,
	                           .nnulls = (uint32) (part.nrows * profile->null_share),
	                           .min_key = profile->min_key,
	                           .max_key = profile->max_key,
	                           .ndistinct = (uint32) part.nvalues,
	                           .nentries = (uint32) (part.nrows * Max(1, profile->per_row))};

	if (part.sortedness > 0.5)
	{
		uint64 width = (profile->max_key - profile->min_key) / nsegments;

		column.min_key += width * segment;
		column.max_key = column.min_key + width;
	}
	if (type->is_scalable)
		column.scaling =
			(GbmScaling){.state = profile->has_keys ? GBM_SCALING_USED : GBM_SCALING_DECLINED,
		                 .scale = (uint8) profile->scale,
		                 .min_integer = (int64) (column.min_key - GBM_SCALED_ZERO_KEY),
		                 .max_integer = (int64) (column.max_key - GBM_SCALED_ZERO_KEY)};
	choose_coding(&column, type, &part);
	return column;
}

/* A segment ends when one of its columns has filled its last piece.  Each process makes as many. */
static int
count_segments(Relation index, const GbmKeyType *types, const GbmProfile *profiles, double nrows,
               BlockNumber npages)
{
	size_t nworkers =
		npages < (BlockNumber) min_parallel_table_scan_size ? 0 : max_parallel_maintenance_workers;
	size_t nprocesses = Max(1, Min(1 + nworkers, gbm_maintenance_bytes() / WORKER_BYTES));
	GbmBudget budget = gbm_budget(index, types, gbm_maintenance_bytes() / nprocesses);
	double nsegments = nrows / budget.max_rows;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		double nentries = nrows * profiles[i].per_row;
		double image_bytes = gbm_key_is_fixed(&types[i]) ? 0 : nentries * profiles[i].value_bytes;

		nsegments = Max(nsegments, (double) gbm_column_cost(&types[i], (uint64) nentries,
		                                                    (uint64) image_bytes) /
		                               (double) budget.piece_bytes / budget.max_pieces);
	}
	return (int) (ceil(nsegments / (double) nprocesses) * (double) nprocesses);
}

GbmView *
gbm_estimate_view(Relation index, Relation heap, double nrows, BlockNumber npages, bool is_hopeful)
{
	const GbmIndex *columns = gbm_index_describe(index, 1);
	GbmProfile profiles[INDEX_MAX_KEYS] = {0};
	Oid table = RelationGetRelid(heap);

	for (int i = 0; i < columns->ncolumns; i++)
		profiles[i] = gbm_profile(table, gbm_restate(columns->exprs[i], table, table),
		                          &columns->types[i], nrows);

	int nsegments = count_segments(index, columns->types, profiles, nrows, npages);
	GbmSegment *segments = palloc(nsegments * sizeof(GbmSegment));
	GbmView *view = palloc(sizeof(GbmView));

	for (int i = 0; i < nsegments; i++)
	{
		segments[i] = (GbmSegment){
			.nrows = (uint32) ceil(nrows / nsegments),
			.first_block = (BlockNumber) ((uint64) npages * i / nsegments),
			.last_block = (BlockNumber) ((uint64) npages * (i + 1) / nsegments),
			.max_offset = (uint32) ceil(nrows / Max(1, npages)),
			.row_map = {&no_bundle, 0, (uint64) npages * ROW_MAP_BYTES_PER_PAGE / nsegments},
			.columns = palloc(columns->ncolumns * sizeof(GbmSegmentColumn))};
		for (int j = 0; j < columns->ncolumns; j++)
			segments[i].columns[j] =
				estimate_column(&profiles[j], &columns->types[j], nrows, i, nsegments, is_hopeful);
	}
	*view = (GbmView){.index = index, .nsegments = nsegments, .segments = segments};
	return view;
}
