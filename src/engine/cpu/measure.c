/*
 * measure.c
 *	  Adding rows to the summaries of one measure.
 */
#include "engine/cpu/measure.h"

#include "engine/cpu/codes.h"
#include "engine/cpu/keys.h"
#include "engine/cpu/split.h"

void
gbm_measurer_init(GbmEvaluation *ev, GbmMeasurer *measurer, uint32_t number)
{
	const GbmRequest *request = ev->request;
	const GbmMeasure *measure = &request->measures[ev->task->first_measure + number];
	const GbmColumn *column = &request->columns[measure->column];
	size_t first_summary = ev->task->first_summary;

	measurer->flags = measure->flags;
	measurer->sums_keys = (measure->flags & GBM_MEASURE_SUM) && column->keys != GBM_NONE;
	measurer->reader = gbm_column_reader(ev, measure->column);
	if (measure->flags == 0)
		measurer->reader.set.nbitmaps = GBM_NULL_BITMAP + 1;
	measurer->summaries = &ev->result->summaries[first_summary + number];
}

bool
gbm_measurer_takes_slices(const GbmEvaluation *ev, const GbmMeasurer *measurer)
{
	return !gbm_is_computed(measurer->reader.column) &&
	       gbm_set_reader_has_slices(ev, &measurer->reader.set) && !measurer->sums_keys;
}

static inline GbmSummary *
summary_of(const GbmEvaluation *ev, const GbmMeasurer *measurer, uint32_t cell)
{
	return &measurer->summaries[(size_t) cell * ev->task->nmeasures];
}

static inline void
add_to_sum(GbmSummary *summary, uint64_t value, uint64_t times)
{
	summary->sum_low += (value & UINT32_MAX) * times;
	summary->sum_high += (value >> 32) * times;
}

static inline void
add_to_extremes(GbmSummary *summary, uint32_t flags, uint64_t code)
{
	if (flags & GBM_MEASURE_MIN)
		summary->min_complement = GBM_MAX(summary->min_complement, ~code);
	if (flags & GBM_MEASURE_MAX)
		summary->max = GBM_MAX(summary->max, code);
}

/*
 * Raises *best to the greatest code of the rows that are not NULL, or to the greatest complement of
 * one.  Stops at the first slice which shows that the rows cannot beat it.
 */
static void
raise_extreme(GbmEvaluation *ev, GbmSlices *slices, uint64_t ncodes, GbmTile all_rows,
              bool complement, uint64_t *best)
{
	GbmTile buffer = gbm_tile_copy(ev, all_rows);
	GbmTile rows = buffer;
	uint64_t bound = UINT64_MAX;

	if (!complement && slices->nslices < 64)
		bound = (UINT64_C(1) << slices->nslices) - 1;
	gbm_tile_keep(ev, rows, gbm_slices_get(ev, slices, GBM_NULL_BITMAP, rows), false);

	for (uint32_t i = slices->nslices; i-- > 0 && bound > *best;)
	{
		rows = gbm_tile_trim(ev, rows);

		const uint32_t *slice = gbm_slices_get(ev, slices, GBM_FIRST_CODE_BITMAP + i, rows);
		uint32_t nset = ev->simd->count_both(rows.groups, slice, rows.ngroups);

		if (nset != (complement ? ev->simd->count(rows.groups, rows.ngroups) : 0))
			gbm_tile_keep(ev, rows, slice, !complement);
		else
			bound &= ~(UINT64_C(1) << i);
	}
	if (bound > *best)
	{
		if ((complement ? ~bound : bound) >= ncodes)
			gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a row has no valid code");
		*best = bound;
	}
	gbm_tile_give(ev, buffer);
}

static uint32_t
count_in(GbmEvaluation *ev, GbmSlices *slices, uint32_t bitmap, GbmTile rows, uint32_t nrows)
{
	const uint32_t *groups = gbm_slices_get(ev, slices, bitmap, rows);

	if (groups == gbm_tile_zeros || groups == gbm_tile_ones)
		return groups == gbm_tile_ones ? nrows : 0;
	gbm_cpu_work(&ev->call, rows.ngroups / GBM_VECTOR_GROUPS);
	return ev->simd->count_both(rows.groups, groups, rows.ngroups);
}

void
gbm_measure_by_slices(GbmEvaluation *ev, const GbmMeasurer *measurer, GbmSlices *slices,
                      GbmTile rows, uint32_t nrows, uint32_t cell)
{
	GbmSummary *summary = summary_of(ev, measurer, cell);
	uint32_t nnulls = count_in(ev, slices, GBM_NULL_BITMAP, rows, nrows);

	if (nnulls == nrows)
		return;
	summary->count += nrows - nnulls;
	for (uint32_t i = 0; i < slices->nslices && (measurer->flags & GBM_MEASURE_SUM); i++)
		add_to_sum(summary, UINT64_C(1) << i,
		           count_in(ev, slices, GBM_FIRST_CODE_BITMAP + i, rows, nrows));
	if (measurer->flags & GBM_MEASURE_MIN)
		raise_extreme(ev, slices, measurer->reader.column->ncodes, rows, true,
		              &summary->min_complement);
	if (measurer->flags & GBM_MEASURE_MAX)
		raise_extreme(ev, slices, measurer->reader.column->ncodes, rows, false, &summary->max);
}

static void
measure_code(GbmEvaluation *ev, uint32_t code, GbmTile rows, void *argument)
{
	const GbmMeasurer *measurer = argument;
	uint32_t nrows = ev->simd->count(rows.groups, rows.ngroups);
	uint64_t value = code;

	if (measurer->sums_keys)
		gbm_evaluation_read(ev, measurer->reader.column->keys, code * sizeof(value), sizeof(value),
		                    &value);
	measurer->summaries->count += nrows;
	if (measurer->flags & GBM_MEASURE_SUM)
		add_to_sum(measurer->summaries, value, nrows);
	add_to_extremes(measurer->summaries, measurer->flags, code);
}

void
gbm_measure_single_cell(GbmEvaluation *ev, GbmMeasurer *measurer, GbmTile rows, uint32_t nrows)
{
	const uint64_t passes_per_code = 4;
	uint64_t ncodes = measurer->reader.column->ncodes;

	if (gbm_measurer_takes_slices(ev, measurer))
	{
		GbmSlices slices;

		gbm_slices_begin(ev, &slices, &measurer->reader.set, rows);
		gbm_measure_by_slices(ev, measurer, &slices, rows, nrows, 0);
		gbm_slices_end(ev, &slices);
	}
	else if (!gbm_is_computed(measurer->reader.column) && ncodes > 0 &&
	         ncodes * passes_per_code * rows.ngroups <=
	             (uint64_t) ev->simd->groups_per_decoded_row * (nrows + rows.ngroups))
	{
		GbmSplit split = {
			.reader = &measurer->reader.set,
			.ncodes = ncodes,
			.edges = {.count = (uint32_t) ncodes - 1},
			.null_bucket = GBM_NONE,
			.visit = measure_code,
			.argument = measurer,
		};

		gbm_split(ev, &split, rows);
	}
	else
		gbm_measure_by_rows(ev, measurer, rows, NULL);
}

static void
sum_keys(GbmEvaluation *ev, const GbmMeasurer *measurer, const uint32_t *codes, uint32_t nrows,
         const uint32_t *cells)
{
	if (ev->row_keys == NULL)
		ev->row_keys =
			gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, sizeof(uint64_t) * 32 * ev->tile_groups);
	gbm_keys_read(ev, measurer->reader.column, codes, nrows, 0, ev->row_keys);

	const uint64_t *keys = ev->row_keys;
	GbmSummary total = {0};

	for (uint32_t row = 0; row < nrows && cells != NULL; row++)
		add_to_sum(summary_of(ev, measurer, cells[row]), keys[row], 1);
	for (uint32_t row = 0; row < nrows && cells == NULL; row++)
		add_to_sum(&total, keys[row], 1);
	measurer->summaries->sum_low += total.sum_low;
	measurer->summaries->sum_high += total.sum_high;
}

/* A count needs no codes. */
static void
count_by_rows(GbmEvaluation *ev, GbmMeasurer *measurer, GbmTile rows, const uint32_t *cells)
{
	GbmTile buffer = gbm_tile_take(ev, rows);
	const uint32_t *nulls =
		gbm_set_reader_expand(ev, &measurer->reader.set, GBM_NULL_BITMAP, buffer);
	GbmRowWalk walk = {.tile = rows};

	while (gbm_walk_next(&walk))
		summary_of(ev, measurer, cells ? *cells++ : 0)->count +=
			(~nulls[walk.group] >> walk.bit) & 1;
	gbm_tile_give(ev, buffer);
}

static void
add_to_first_cell(GbmEvaluation *ev, const GbmMeasurer *measurer, const GbmDecoder *decoder,
                  uint32_t flags)
{
	GbmSummary batch = ev->simd->summarize(decoder->codes, decoder->count);
	GbmSummary *summary = measurer->summaries;

	if (batch.count == 0)
		return;
	summary->count += batch.count;
	if (flags & GBM_MEASURE_SUM)
	{
		summary->sum_low += batch.sum_low;
		summary->sum_high += batch.sum_high;
	}
	add_to_extremes(summary, flags, ~batch.min_complement);
	add_to_extremes(summary, flags, batch.max);
}

/* It is inlined, so that the usual flags get a loop that does not test them. */
static inline __attribute__((always_inline)) void
add_to_cells(GbmEvaluation *ev, const GbmMeasurer *measurer, const GbmDecoder *decoder,
             uint32_t flags, const uint32_t *cells)
{
	GbmSummary *summaries = measurer->summaries;
	const uint64_t *codes = decoder->codes;
	size_t stride = ev->task->nmeasures;

	for (size_t i = 0, count = decoder->count; i < count; i++)
	{
		GbmSummary *summary = &summaries[cells[i] * stride];
		uint64_t code = codes[i];

		if (code == GBM_NULL_CODE)
			continue;
		summary->count++;
		if (flags & GBM_MEASURE_SUM)
			add_to_sum(summary, code, 1);
		add_to_extremes(summary, flags, code);
	}
}

void
gbm_measure_by_rows(GbmEvaluation *ev, GbmMeasurer *measurer, GbmTile rows, const uint32_t *cells)
{
	if (measurer->flags == 0 && !gbm_is_computed(measurer->reader.column))
	{
		count_by_rows(ev, measurer, rows, cells);
		return;
	}

	uint32_t *codes = measurer->sums_keys ? gbm_row_array(ev, GBM_ROW_CODES) : NULL;
	uint32_t flags = measurer->flags & (measurer->sums_keys ? ~GBM_MEASURE_SUM : ~0u);
	GbmDecoder decoder;

	gbm_codes_begin(ev, &decoder, &measurer->reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		uint32_t first = decoder.first;
		uint32_t count = decoder.count;

		/* The cast turns GBM_NULL_CODE into GBM_NONE. */
		if (codes != NULL)
			GBM_FOR_ROWS(codes + first, (uint32_t) decoder.codes[i]);
		if (cells == NULL)
			add_to_first_cell(ev, measurer, &decoder, flags);
		else if (flags == GBM_MEASURE_SUM)
			add_to_cells(ev, measurer, &decoder, GBM_MEASURE_SUM, cells + first);
		else
			add_to_cells(ev, measurer, &decoder, flags, cells + first);
	}
	if (codes != NULL)
		sum_keys(ev, measurer, codes, decoder.first + decoder.count, cells);
}
