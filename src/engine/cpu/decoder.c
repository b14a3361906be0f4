/*
 * decoder.c
 *	  Turning a stored column's bitmaps back into the codes of a tile's rows.
 */
#include "engine/cpu/decoder.h"

static void
label_rows(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, uint32_t bitmap, void *argument)
{
	GbmDecoder *decoder = argument;

	gbm_wah_cursor_label(ev, blob, cursor, decoder->rows, bitmap, decoder->labels);
}

void
gbm_decoder_begin(GbmEvaluation *ev, GbmDecoder *decoder, GbmColumnReader *reader, GbmTile rows)
{
	GbmSetReader *set = &reader->set;

	decoder->batch = (GbmTile){rows.groups, rows.first, 0};
	decoder->first = 0;
	decoder->count = 0;
	decoder->rows = rows;
	decoder->reader = reader;
	decoder->codes = decoder->buffer;
	decoder->labels = NULL;

	if (gbm_set_reader_has_slices(ev, set))
	{
		gbm_slices_begin(ev, &decoder->slices, set, rows);
		gbm_slices_get_all(ev, &decoder->slices);
		return;
	}

	/* Each row gets the number of its bitmap.  A damaged set may have none for it. */
	decoder->labels = gbm_row_array(ev, GBM_ROW_SCRATCH);
	for (size_t group = 0; group < rows.ngroups; group++)
	{
		if (rows.groups[group] != 0)
			memset(decoder->labels + 32 * group, 0xFF, 32 * sizeof(uint32_t));
	}
	gbm_set_reader_sweep(ev, set, label_rows, decoder);
}

/* These two return whether every code is valid. */
static bool
decode_labels(GbmDecoder *decoder)
{
	const uint32_t *labels =
		decoder->labels + 32 * (size_t) (decoder->batch.first - decoder->rows.first);
	GbmRowWalk walk = {.tile = decoder->batch};
	uint32_t count = 0;
	bool valid = true;

	/* The subtraction wraps GBM_NULL_BITMAP to GBM_NULL_CODE. */
	while (gbm_walk_next(&walk))
	{
		uint32_t bitmap = labels[32 * walk.group + walk.bit];

		valid &= bitmap != GBM_NONE;
		decoder->codes[count++] = (uint64_t) bitmap - GBM_FIRST_CODE_BITMAP;
	}
	decoder->count = count;
	return valid;
}

static uint32_t
transpose_batch(GbmEvaluation *ev, const GbmDecoder *decoder, uint32_t first_bitmap,
                uint32_t nbitmaps, uint32_t *numbers)
{
	return ev->simd->transpose(decoder->batch.groups, decoder->batch.ngroups,
	                           decoder->slices.bitmaps + first_bitmap, nbitmaps,
	                           decoder->batch.first - decoder->rows.first, numbers);
}

static bool
decode_slices(GbmEvaluation *ev, GbmDecoder *decoder)
{
	uint32_t nslices = decoder->slices.nslices;
	uint64_t *codes = decoder->codes;
	uint32_t numbers[GBM_DECODED_ROWS + 32];
	uint32_t count =
		transpose_batch(ev, decoder, GBM_FIRST_CODE_BITMAP, GBM_MIN(nslices, 32), numbers);
	uint32_t too_large = ev->simd->widen(numbers, count, codes) >= decoder->reader->column->ncodes;

	if (nslices > 32)
	{
		transpose_batch(ev, decoder, GBM_FIRST_CODE_BITMAP + 32, nslices - 32, numbers);
		for (uint32_t i = 0; i < count; i++)
			codes[i] |= (uint64_t) numbers[i] << 32;
	}
	if (decoder->slices.bitmaps[GBM_NULL_BITMAP] != gbm_tile_zeros)
	{
		transpose_batch(ev, decoder, GBM_NULL_BITMAP, 1, numbers);
		for (uint32_t i = 0; i < count; i++)
			codes[i] |= -(uint64_t) numbers[i];
	}

	/* The quick test above is right only for codes of 1 to 32 bits. */
	if (nslices == 0 || nslices > 32)
	{
		too_large = 0;
		for (uint32_t i = 0; i < count; i++)
			too_large |= codes[i] + 1 > decoder->reader->column->ncodes;
	}
	decoder->count = count;
	return !too_large;
}

static void
note_decoded(GbmEvaluation *ev, GbmTile batch, uint32_t nrows)
{
	ev->decoded_rows += nrows;
	gbm_cpu_work(&ev->call, batch.ngroups + 2 * nrows);
}

bool
gbm_decoder_next(GbmEvaluation *ev, GbmDecoder *decoder)
{
	decoder->first += decoder->count;
	decoder->batch = gbm_tile_front(ev, gbm_tile_after(decoder->rows, decoder->batch),
	                                GBM_DECODED_ROWS, &decoder->count);
	if (decoder->count == 0)
	{
		if (decoder->labels == NULL)
			gbm_slices_end(ev, &decoder->slices);
		return false;
	}
	if (!(decoder->labels != NULL ? decode_labels(decoder) : decode_slices(ev, decoder)))
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a row has no valid code");
	note_decoded(ev, decoder->batch, decoder->count);
	return true;
}

void
gbm_probe_filter(GbmEvaluation *ev, GbmSetReader *reader, const GbmBitTable *table, GbmTile rows)
{
	uint32_t numbers[GBM_DECODED_ROWS + 32] = {0};
	uint32_t flags[GBM_FLAG_WORDS] = {0};
	GbmTile batch = {rows.groups, rows.first, 0};
	GbmSlices slices;
	uint32_t count;

	gbm_slices_begin(ev, &slices, reader, rows);
	gbm_slices_get_all(ev, &slices);
	gbm_tile_keep(ev, rows, slices.bitmaps[GBM_NULL_BITMAP], false);

	for (;;)
	{
		batch = gbm_tile_front(ev, gbm_tile_after(rows, batch), GBM_DECODED_ROWS, &count);
		if (count == 0)
			break;
		ev->simd->transpose(batch.groups, batch.ngroups, slices.bitmaps + GBM_FIRST_CODE_BITMAP,
		                    slices.nslices, batch.first - rows.first, numbers);
		ev->simd->probe(table, numbers, count, flags);
		ev->simd->keep_flagged(batch.groups, batch.ngroups, flags);
		note_decoded(ev, batch, count);
	}
	gbm_slices_end(ev, &slices);
}
