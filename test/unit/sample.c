/*
 * sample.c
 *	  Random columns and segments, kept both row by row and as blobs.
 */
#include "sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "naive.h"

ColumnShape
random_shape(Random *random, uint32_t nrows, uint32_t max_slices)
{
	static const GbmEncoding encodings[] = {GBM_ENCODING_EQUALITY, GBM_ENCODING_EQUALITY,
	                                        GBM_ENCODING_SLICED,   GBM_ENCODING_SLICED,
	                                        GBM_ENCODING_SLICED,   GBM_ENCODING_ELEMENTS};
	static const Nulls nulls[] = {NULLS_NONE,      NULLS_NONE,      NULLS_NONE,
	                              NULLS_SCATTERED, NULLS_SCATTERED, NULLS_RUNS};
	static const uint32_t few[] = {1, 2, 2, 3, 4, 5, 8, 10, 25, 31, 32, 33, 100, 256, 257};
	ColumnShape shape;

	shape.encoding = RANDOM_PICK(random, encodings);
	shape.ncodes = RANDOM_PICK(random, few);
	shape.pattern = random_one_in(random, 4) ? PATTERN_UNIFORM : random_below(random, PATTERNS);
	shape.nulls = RANDOM_PICK(random, nulls);

	if (random_one_in(random, 3))
		shape.ncodes = 1 + random_magnitude(random, nrows + 2000);
	else if (shape.encoding == GBM_ENCODING_SLICED && random_one_in(random, 2))
	{
		uint32_t nslices = max_slices - random_below(random, 2) * random_below(random, max_slices);
		uint64_t top = UINT64_MAX >> (64 - nslices);

		shape.ncodes = top - (random_one_in(random, 2) ? 0 : random_below64(random, top / 2));
		shape.ncodes += shape.ncodes < UINT64_MAX;
	}
	if (random_one_in(random, 25))
	{
		shape.nulls = NULLS_ALL;
		shape.ncodes *= random_below(random, 2);
	}
	return shape;
}

const char *
describe_shape(ColumnShape shape)
{
	static const char *const encodings[] = {"", "equality", "sliced", "elements"};
	static const char *const patterns[] = {"uniform",  "sorted", "runs",        "skewed",
	                                       "constant", "ends",   "almost dense"};
	static const char *const nulls[] = {"no", "scattered", "runs of", "all"};
	static char text[100];

	(void) snprintf(text, sizeof(text), "%s, %" PRIu64 " codes, %s, %s nulls",
	                encodings[shape.encoding], shape.ncodes, patterns[shape.pattern],
	                nulls[shape.nulls]);
	return text;
}

/* Often a whole number of groups, give or take a row. */
static uint32_t
run_length(Random *random, uint32_t count)
{
	uint32_t length = (uint32_t) random_magnitude(random, count / 2 + 2);

	return random_one_in(random, 2) ? length + 1 : length / 31 * 31 + 30 + random_below(random, 3);
}

static void
fill_pattern(Random *random, ColumnShape shape, uint64_t *codes, uint32_t count)
{
	uint64_t code =
		random_one_in(random, 2) ? shape.ncodes - 1 : random_below64(random, shape.ncodes);
	uint32_t run_end = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		if (shape.pattern == PATTERN_SORTED)
			code = (uint64_t) ((unsigned __int128) shape.ncodes * i / count);
		else if (shape.pattern == PATTERN_SKEWED)
			code = random_one_in(random, 50) ? random_magnitude(random, shape.ncodes) : 0;
		else if (shape.pattern == PATTERN_ENDS)
			code = i == 0 || i == count - 1 ? shape.ncodes - 1 : 0;
		else if (shape.pattern != PATTERN_CONSTANT && i >= run_end)
		{
			code = random_below64(random, shape.ncodes);
			if (shape.pattern == PATTERN_RUNS)
				run_end = i + run_length(random, count);
			else if (shape.pattern == PATTERN_ALMOST_DENSE && random_one_in(random, count / 8 + 1))
				run_end = i + 31 + random_below(random, 100);
		}
		codes[i] = code;
	}
}

static bool *
random_flags(Random *random, Nulls kind, uint32_t nrows)
{
	bool *flags = must_allocate(nrows, sizeof(bool));
	uint32_t rarity = 2 + (uint32_t) random_magnitude(random, 300);
	bool flag = kind == NULLS_ALL;

	for (uint32_t row = 0, run_end = 0; row < nrows && kind != NULLS_NONE; row++)
	{
		if (kind == NULLS_SCATTERED)
			flag = random_one_in(random, rarity);
		else if (kind == NULLS_RUNS && row >= run_end)
		{
			flag = random_one_in(random, 3);
			run_end = row + run_length(random, nrows);
		}
		flags[row] = flag;
	}
	return flags;
}

/* Up to three entries a row, which may repeat; or a single one for a NULL row. */
static uint32_t *
random_positions(Random *random, const bool *nulls, uint32_t nrows, uint32_t *nentries)
{
	uint32_t *positions = must_allocate(nrows, 3 * sizeof(uint32_t));
	uint32_t least = random_below(random, 2);
	uint32_t spread = random_one_in(random, 10) ? 1 : 3;

	*nentries = 0;
	for (uint32_t row = 0; row < nrows; row++)
	{
		for (uint32_t n = nulls[row] ? 1 : least + random_below(random, spread); n > 0; n--)
			positions[(*nentries)++] = row;
	}
	return must_resize(positions, *nentries * sizeof(uint32_t));
}

GbmCodes
random_codes(Random *random, ColumnShape shape, uint32_t nrows)
{
	GbmCodes result = {shape.encoding, nrows, nrows, shape.ncodes, NULL, NULL};
	bool *nulls = random_flags(random, shape.nulls, nrows);

	if (shape.encoding == GBM_ENCODING_ELEMENTS)
		result.positions = random_positions(random, nulls, nrows, &result.nentries);

	uint64_t *codes = must_allocate(result.nentries, sizeof(uint64_t));

	fill_pattern(random, shape, codes, result.nentries);
	for (uint32_t i = 0; i < result.nentries; i++)
	{
		if (nulls[result.positions != NULL ? result.positions[i] : i])
			codes[i] = GBM_NULL_CODE;
	}
	free(nulls);
	result.codes = codes;
	return result;
}

void
free_codes(GbmCodes *codes)
{
	free((void *) codes->codes);
	free((void *) codes->positions);
}

GbmTid *
random_tids(Random *random, Layout layout, uint32_t first_block, uint32_t nrows)
{
	static const uint32_t page_rows[LAYOUTS] = {61, 291, 3, GBM_MAX_OFFSET, 40};
	GbmTid *tids = must_allocate(nrows, sizeof(GbmTid));
	uint32_t block = first_block;

	for (uint32_t row = 0; row < nrows; block++)
	{
		bool whole = layout == LAYOUT_FULL_PAGES || random_one_in(random, 3);

		for (uint32_t offset = 1; offset <= page_rows[layout] && row < nrows; offset++)
		{
			if (whole || random_one_in(random, 2))
				tids[row++] = GBM_TID(block, offset);
		}
		if (layout != LAYOUT_FULL_PAGES && random_one_in(random, 8))
			block += random_below(random, 5);
		if (layout == LAYOUT_FAR_APART && random_one_in(random, nrows / 200 + 2))
			block += (uint32_t) random_magnitude(random, (UINT32_MAX - block) / 8);
	}
	return tids;
}

uint32_t
sample_add_blob(Sample *sample, Random *random, Bytes bytes, GbmBlobInfo info)
{
	info.id.high = random_next(random);
	info.id.low = sample->nblobs;
	info.nbytes = bytes.size;
	sample->infos[sample->nblobs] = info;
	sample->blobs[sample->nblobs] = bytes;
	return sample->nblobs++;
}

Segment *
sample_add_segment(Sample *sample, Random *random, Layout layout, uint32_t first_block,
                   uint32_t nrows)
{
	static const Nulls deaths[] = {NULLS_NONE,      NULLS_NONE, NULLS_NONE, NULLS_SCATTERED,
	                               NULLS_SCATTERED, NULLS_RUNS, NULLS_RUNS};
	Segment *segment = &sample->segments[sample->nsegments++];
	GbmTask *task = &segment->task;
	Nulls dead = random_one_in(random, 40) ? NULLS_ALL : RANDOM_PICK(random, deaths);

	segment->tids = random_tids(random, layout, first_block, nrows);
	segment->dead = random_flags(random, dead, nrows);
	*task = (GbmTask){.nrows = nrows, .dead = GBM_NONE, .mask = GBM_NONE, .hidden = GBM_NONE};
	task->first_block = GBM_TID_BLOCK(segment->tids[0]);
	task->last_block = GBM_TID_BLOCK(segment->tids[nrows - 1]);
	for (uint32_t row = 0; row < nrows; row++)
	{
		if (GBM_TID_OFFSET(segment->tids[row]) > task->max_offset)
			task->max_offset = GBM_TID_OFFSET(segment->tids[row]);
	}
	task->row_map = sample_add_blob(sample, random, naive_row_map(segment->tids, nrows),
	                                (GbmBlobInfo){.kind = GBM_BLOB_ROW_MAP, .nrows = nrows});
	if (dead != NULLS_NONE)
		task->dead =
			sample_add_blob(sample, random, naive_bitmap(segment->dead, nrows),
		                    (GbmBlobInfo){.kind = GBM_BLOB_BITMAPS, .nrows = nrows, .nbitmaps = 1});
	segment->hidden = random_flags(random, RANDOM_PICK(random, deaths), nrows);
	segment->hidden_bitmap =
		sample_add_blob(sample, random, naive_bitmap(segment->hidden, nrows),
	                    (GbmBlobInfo){.kind = GBM_BLOB_BITMAPS, .nrows = nrows, .nbitmaps = 1});
	return segment;
}

static Bytes
random_keys(Random *random, uint64_t count)
{
	uint64_t *keys = must_allocate(count, sizeof(uint64_t));
	uint64_t step = UINT64_MAX / count;

	for (uint64_t i = 0; i < count; i++)
		keys[i] = i * step + random_below64(random, step);
	return (Bytes){(uint8_t *) keys, count * sizeof(uint64_t)};
}

void
sample_add_column(Sample *sample, Random *random, ColumnShape shape)
{
	Segment *segment = &sample->segments[sample->nsegments - 1];
	Column *column = &segment->columns[segment->ncolumns++];
	uint32_t nrows = segment->task.nrows;
	GbmBlobInfo set = {.kind = GBM_BLOB_BITMAPS, .nrows = nrows, .encoding = shape.encoding};

	set.nbitmaps = gbm_column_bitmap_count(shape.encoding, shape.ncodes);
	column->shape = shape;
	column->codes = random_codes(random, shape, nrows);
	column->bitmaps = sample_add_blob(sample, random, naive_encode(&column->codes), set);
	column->keys = column->strings = GBM_NONE;
	if (shape.ncodes > 0 && shape.ncodes <= nrows)
		column->keys = sample_add_blob(sample, random, random_keys(random, shape.ncodes),
		                               (GbmBlobInfo){.kind = GBM_BLOB_KEYS, .nrows = nrows});
}

void
sample_fill(Sample *sample, Random *random, uint32_t nrows, uint32_t nsegments)
{
	static const uint32_t first_blocks[] = {0, 0, 1, 63, 1000, 0x7FFFFFF0u, 0xF0000000u};
	uint32_t first_block = RANDOM_PICK(random, first_blocks);
	uint32_t max_slices = random_one_in(random, 3) ? 64 : 32;
	Layout layout = random_below(random, random_one_in(random, 2) ? LAYOUT_FAR_APART : LAYOUTS);

	for (uint32_t i = 0; i < nsegments; i++)
	{
		uint32_t count = i == 0 ? nrows : 1 + (uint32_t) random_magnitude(random, nrows);
		const Segment *first = &sample->segments[0];

		if (i > 0 && layout != LAYOUT_FAR_APART && random_one_in(random, 2))
			first_block = GBM_TID_BLOCK(first->tids[random_below(random, nrows)]);
		sample_add_segment(sample, random, layout, first_block, count);
		for (uint32_t column = 0; column < 5; column++)
		{
			ColumnShape shape = random_shape(random, count, max_slices);

			/* Axes and measures always have a column to take. */
			if (column == 0 && shape.encoding == GBM_ENCODING_ELEMENTS)
				shape.encoding = GBM_ENCODING_EQUALITY;
			sample_add_column(sample, random, shape);
		}
	}
}

void
sample_free(Sample *sample)
{
	for (uint32_t i = 0; i < sample->nsegments; i++)
	{
		Segment *segment = &sample->segments[i];

		for (uint32_t column = 0; column < segment->ncolumns; column++)
			free_codes(&segment->columns[column].codes);
		free(segment->tids);
		free(segment->dead);
		free(segment->hidden);
	}
	for (uint32_t i = 0; i < sample->nblobs; i++)
		free(sample->blobs[i].data);
}
