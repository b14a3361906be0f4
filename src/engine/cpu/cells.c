/*
 * cells.c
 *	  GBM_OUTPUT_CELLS: adding the current task's matches to counts and summaries.
 *
 * Each tile takes the cheaper of two ways.  With few cells and many rows, the rows are split into a
 * bitmap for each bucket, and a cell's count is the population of an AND.  Otherwise each row's
 * codes are decoded.
 */
#include "engine/cpu/cells.h"

#include "engine/cpu/codes.h"
#include "engine/cpu/measure.h"
#include "engine/cpu/split.h"

/* The most buckets and slices of measures that are kept expanded at once. */
#define MAX_HELD_TILES 64u

typedef struct Axis
{
	GbmColumnReader reader;
	GbmEdges edges;
	uint32_t nbuckets;
	uint32_t stride;  /* in cells */
	GbmTile *buckets; /* while the axis is held: each one's rows, or no groups */
	GbmTile extent;
} Axis;

struct GbmCells
{
	uint64_t *counts; /* from the task's first cell */
	uint32_t naxes;
	uint32_t nmeasures;

	/* The first has the most buckets.  Those are streamed, and the other axes' are held. */
	Axis axes[GBM_MAX_AXES];

	uint64_t npasses;  /* what splitting would take, or 0 if it cannot be done */
	GbmSlices *slices; /* [nmeasures], for splitting */
	GbmMeasurer measurers[];
};

/*
 * About how many of an axis's buckets have rows in one tile.  Clustered columns have fewer, and
 * give themselves away by how well they compress.
 */
static uint64_t
buckets_per_tile(const GbmEvaluation *ev, const Axis *axis)
{
	const GbmBlobInfo *set = &ev->request->blobs[axis->reader.set.blob];
	uint64_t nwords = set->nbytes / sizeof(uint32_t);

	if (set->encoding == GBM_ENCODING_SLICED)
	{
		uint64_t ndense = GBM_MIN(nwords / ev->ngroups + 1, set->nbitmaps);

		return 1 + ((uint64_t) axis->nbuckets >> GBM_MIN(set->nbitmaps - ndense, 32));
	}
	if (nwords > 8 * (uint64_t) set->nbitmaps || ev->ngroups <= ev->tile_groups)
		return axis->nbuckets;
	return 2 + (uint64_t) axis->nbuckets * ev->tile_groups / ev->ngroups;
}

static uint64_t
estimate_passes(const GbmEvaluation *ev, const GbmCells *cells)
{
	uint64_t npasses = 0;
	uint64_t npieces = 1;
	uint64_t passes_per_piece = 1;
	uint64_t nheld = 0;

	for (uint32_t i = 0; i < cells->nmeasures; i++)
	{
		if (!gbm_measurer_takes_slices(ev, &cells->measurers[i]))
			return 0;

		uint32_t nbitmaps = 1 + gbm_set_reader_slice_count(ev, &cells->measurers[i].reader.set);

		nheld += nbitmaps;
		passes_per_piece += nbitmaps;
	}
	for (uint32_t i = 0; i < cells->naxes; i++)
	{
		const Axis *axis = &cells->axes[i];

		if (gbm_is_computed(axis->reader.column))
			return 0;

		uint64_t nbuckets = buckets_per_tile(ev, axis);
		uint64_t pieces_per_bucket = 1;

		/* Below the slices that tell the buckets apart, an edge sheds a piece at every slice. */
		if (axis->edges.codes != NULL && gbm_set_reader_is_sliced(ev, &axis->reader.set))
			pieces_per_bucket +=
				axis->reader.set.nbitmaps -
				GBM_MIN(gbm_slice_count(axis->nbuckets), axis->reader.set.nbitmaps);
		npasses += 3 * nbuckets * pieces_per_bucket;
		npieces *= i == 0 ? nbuckets * pieces_per_bucket : nbuckets;
		nheld += i == 0 ? 0 : axis->nbuckets;
	}
	return nheld > MAX_HELD_TILES ? 0 : npasses + npieces * passes_per_piece;
}

static void
prepare_axes(GbmEvaluation *ev, GbmCells *cells)
{
	const GbmRequest *request = ev->request;
	uint32_t stride = 1;
	uint32_t largest = 0;

	for (uint32_t i = cells->naxes; i-- > 0;)
	{
		const GbmAxis *given = &request->axes[ev->task->first_axis + i];

		cells->axes[i] = (Axis){
			.reader = gbm_column_reader(ev, given->column),
			.edges = {.count = GBM_MAX(given->nbuckets, 2) - 2},
			.nbuckets = given->nbuckets,
			.stride = stride,
		};
		if (given->first_edge != GBM_NONE)
			cells->axes[i].edges =
				gbm_edges_of_request(request, given->first_edge, given->nbuckets - 2);
		stride *= given->nbuckets;
	}
	for (uint32_t i = 1; i < cells->naxes; i++)
	{
		if (cells->axes[i].nbuckets > cells->axes[largest].nbuckets)
			largest = i;
	}

	Axis first = cells->axes[largest];

	cells->axes[largest] = cells->axes[0];
	cells->axes[0] = first;
}

GbmCells *
gbm_cells_prepare(GbmEvaluation *ev)
{
	GbmCells *cells = gbm_cpu_allocate(
		&ev->call, GBM_FOR_PHASE, sizeof(GbmCells) + ev->task->nmeasures * sizeof(GbmMeasurer));

	cells->counts = ev->result->counts + ev->task->first_cell;
	cells->naxes = ev->task->naxes;
	cells->nmeasures = ev->task->nmeasures;
	cells->slices = NULL;
	for (uint32_t i = 0; i < cells->nmeasures; i++)
		gbm_measurer_init(ev, &cells->measurers[i], i);
	if (cells->naxes > 0)
	{
		prepare_axes(ev, cells);
		cells->npasses = estimate_passes(ev, cells);
	}
	return cells;
}

static void
split_by_axis(GbmEvaluation *ev, Axis *axis, GbmTile rows, GbmBucketVisitor visit, void *argument)
{
	GbmSplit split = {
		&axis->reader.set, axis->reader.column->ncodes, axis->edges, axis->nbuckets - 1, visit,
		argument};

	gbm_split(ev, &split, rows);
}

static void
hold_bucket(GbmEvaluation *ev, uint32_t bucket, GbmTile rows, void *argument)
{
	Axis *axis = argument;
	GbmTile *held = &axis->buckets[bucket];

	if (held->ngroups == 0)
	{
		*held = gbm_tile_take(ev, axis->extent);
		gbm_tile_clear(*held);
	}

	uint32_t *groups = gbm_tile_at(*held, rows);

	ev->simd->unite(groups, groups, rows.groups, rows.ngroups);
}

static void
add_to_cell(GbmEvaluation *ev, GbmCells *cells, GbmTile rows, uint32_t cell)
{
	uint32_t nrows = ev->simd->count(rows.groups, rows.ngroups);

	cells->counts[cell] += nrows;
	for (uint32_t i = 0; i < cells->nmeasures; i++)
		gbm_measure_by_slices(ev, &cells->measurers[i], &cells->slices[i], rows, nrows, cell);
}

/* Crosses rows, whose buckets on the earlier axes make up "cell", with the remaining axes. */
static void
cross(GbmEvaluation *ev, GbmCells *cells, uint32_t next_axis, GbmTile rows, uint32_t cell)
{
	if (next_axis == cells->naxes)
	{
		add_to_cell(ev, cells, rows, cell);
		return;
	}

	const Axis *axis = &cells->axes[next_axis];
	bool only_counts = next_axis + 1 == cells->naxes && cells->nmeasures == 0;
	GbmTile buffer = gbm_tile_take(ev, rows);

	for (uint32_t bucket = 0; bucket < axis->nbuckets; bucket++, cell += axis->stride)
	{
		if (axis->buckets[bucket].ngroups == 0)
			continue;

		const uint32_t *groups = gbm_tile_at(axis->buckets[bucket], rows);

		if (only_counts)
		{
			cells->counts[cell] += ev->simd->count_both(rows.groups, groups, rows.ngroups);
			gbm_cpu_work(&ev->call, rows.ngroups / GBM_VECTOR_GROUPS);
			continue;
		}
		ev->simd->intersect(buffer.groups, rows.groups, groups, rows.ngroups);

		GbmTile both = gbm_tile_trim(ev, buffer);

		if (both.ngroups > 0)
			cross(ev, cells, next_axis + 1, both, cell);
	}
	gbm_tile_give(ev, buffer);
}

static void
stream_bucket(GbmEvaluation *ev, uint32_t bucket, GbmTile rows, void *argument)
{
	GbmCells *cells = argument;

	cross(ev, cells, 1, rows, bucket * cells->axes[0].stride);
}

static void
add_by_splitting(GbmEvaluation *ev, GbmCells *cells, GbmTile rows)
{
	GbmTile held[MAX_HELD_TILES] = {{0}};
	uint32_t nheld = 0;

	if (cells->slices == NULL)
		cells->slices =
			gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, cells->nmeasures * sizeof(GbmSlices));
	for (uint32_t i = 1; i < cells->naxes; i++)
	{
		Axis *axis = &cells->axes[i];

		axis->buckets = held + nheld;
		axis->extent = rows;
		nheld += axis->nbuckets;
		split_by_axis(ev, axis, rows, hold_bucket, axis);
	}
	for (uint32_t i = 0; i < cells->nmeasures; i++)
		gbm_slices_begin(ev, &cells->slices[i], &cells->measurers[i].reader.set, rows);

	split_by_axis(ev, &cells->axes[0], rows, stream_bucket, cells);

	for (uint32_t i = 0; i < cells->nmeasures; i++)
		gbm_slices_end(ev, &cells->slices[i]);
	for (uint32_t i = 0; i < nheld; i++)
	{
		if (held[i].ngroups > 0)
			gbm_tile_give(ev, held[i]);
	}
}

/* Adds one axis's share to the cell number of each row. */
static void
decode_axis(GbmEvaluation *ev, Axis *axis, GbmTile rows, uint32_t *row_cells)
{
	uint32_t null_bucket = axis->nbuckets - 1;
	uint32_t stride = axis->stride;
	uint32_t buckets[GBM_DECODED_ROWS];
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, &axis->reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		uint32_t *out = row_cells + decoder.first;
		uint32_t count = decoder.count;

		if (axis->edges.codes == NULL)
		{
			ev->simd->add_buckets(out, decoder.codes, null_bucket, stride, count);
			continue;
		}
		gbm_buckets_of(&axis->edges, decoder.codes, count, buckets);
		for (uint32_t i = 0; i < count; i++)
			out[i] += (decoder.codes[i] == GBM_NULL_CODE ? null_bucket : buckets[i]) * stride;
	}
}

static void
add_by_decoding(GbmEvaluation *ev, GbmCells *cells, GbmTile rows, uint32_t nrows)
{
	uint32_t *row_cells = memset(gbm_row_array(ev, GBM_ROW_CELLS), 0, nrows * sizeof(uint32_t));
	uint64_t *counts = cells->counts;

	for (uint32_t i = 0; i < cells->naxes; i++)
		decode_axis(ev, &cells->axes[i], rows, row_cells);
	for (uint32_t row = 0; row < nrows; row++)
		counts[row_cells[row]]++;
	for (uint32_t i = 0; i < cells->nmeasures; i++)
		gbm_measure_by_rows(ev, &cells->measurers[i], rows, row_cells);
}

void
gbm_cells_add(GbmEvaluation *ev, GbmCells *cells, GbmTile rows)
{
	uint32_t nrows = ev->simd->count(rows.groups, rows.ngroups);
	uint64_t decoding_groups = (uint64_t) ev->simd->groups_per_decoded_row *
	                           (nrows + rows.ngroups) * (cells->naxes + cells->nmeasures);

	if (cells->naxes == 0)
	{
		cells->counts[0] += nrows;
		for (uint32_t i = 0; i < cells->nmeasures; i++)
			gbm_measure_single_cell(ev, &cells->measurers[i], rows, nrows);
	}
	else if (cells->npasses > 0 && cells->npasses * rows.ngroups <= decoding_groups)
		add_by_splitting(ev, cells, rows);
	else
		add_by_decoding(ev, cells, rows, nrows);
}
