/*
 * codes.c
 *	  Listing the codes that a tile's rows have in a column, whether it is stored or computed.
 */
#include "engine/cpu/codes.h"

#include "engine/cpu/value.h"

void
gbm_codes_begin(GbmEvaluation *ev, GbmDecoder *decoder, GbmColumnReader *reader, GbmTile rows)
{
	if (!gbm_is_computed(reader->column))
	{
		gbm_decoder_begin(ev, decoder, reader, rows);
		return;
	}
	decoder->batch = decoder->piece = (GbmTile){rows.groups, rows.first, 0};
	decoder->first = decoder->piece_first = 0;
	decoder->count = 0;
	decoder->reader = reader;
	decoder->rows = rows;
	decoder->piece_codes = NULL;
}

/* False if no rows are left. */
static bool
compute_next_piece(GbmEvaluation *ev, GbmDecoder *decoder)
{
	GbmTile rest = gbm_tile_after(decoder->rows, decoder->piece);
	uint32_t nrows;

	if (decoder->piece_codes != NULL)
		gbm_values_give(ev, decoder->piece_codes);
	decoder->piece = gbm_tile_front(ev, rest, gbm_piece_rows(ev), &nrows);
	if (nrows == 0)
		return false;
	decoder->piece_codes = gbm_values_compute(ev, decoder->reader, decoder->piece, nrows);
	decoder->piece_first = decoder->first;
	return true;
}

bool
gbm_codes_next(GbmEvaluation *ev, GbmDecoder *decoder)
{
	if (!gbm_is_computed(decoder->reader->column))
		return gbm_decoder_next(ev, decoder);

	GbmTile rest = gbm_tile_after(decoder->piece, decoder->batch);

	decoder->first += decoder->count;
	decoder->batch = gbm_tile_front(ev, rest, GBM_DECODED_ROWS, &decoder->count);
	if (decoder->count == 0)
	{
		if (!compute_next_piece(ev, decoder))
			return false;
		decoder->batch = gbm_tile_front(ev, decoder->piece, GBM_DECODED_ROWS, &decoder->count);
	}
	decoder->codes = decoder->piece_codes + (decoder->first - decoder->piece_first);
	return true;
}
