/*
 * decoder.h
 *	  Turning a stored column's bitmaps back into the codes of a tile's rows.
 */
#ifndef GBM_CPU_DECODER_H
#define GBM_CPU_DECODER_H

#include "engine/cpu/column.h"

#define GBM_DECODED_ROWS 1024u

/* Room for a flag for each row of a batch. */
#define GBM_FLAG_WORDS (GBM_DECODED_ROWS / 32 + 2)

/* Gives the codes a batch at a time, in the order of the rows. */
typedef struct GbmDecoder
{
	GbmTile batch;  /* the caller may clear its rows, and overwrite the codes */
	uint32_t first; /* how many rows the earlier batches had */
	uint32_t count;
	uint64_t *codes; /* each below the column's ncodes, or GBM_NULL_CODE */

	GbmColumnReader *reader;
	GbmTile rows;

	uint32_t *labels; /* GBM_ROW_SCRATCH, unless the column has slices */
	GbmSlices slices;
	uint64_t buffer[GBM_DECODED_ROWS];

	/* For codes.c: the computed codes of a piece of the tile, which starts with row piece_first. */
	GbmTile piece;
	uint32_t piece_first;
	uint64_t *piece_codes;
} GbmDecoder;

extern void gbm_decoder_begin(GbmEvaluation *ev, GbmDecoder *decoder, GbmColumnReader *reader,
                              GbmTile rows);

/* Call this until it returns false, which ends the decoding. */
extern bool gbm_decoder_next(GbmEvaluation *ev, GbmDecoder *decoder);

static inline bool
gbm_can_probe(const GbmEvaluation *ev, const GbmSetReader *reader)
{
	return gbm_set_reader_has_slices(ev, reader) && gbm_set_reader_slice_count(ev, reader) <= 32;
}

/* Keeps the rows whose codes are in the table, for a reader that passes gbm_can_probe(). */
extern void gbm_probe_filter(GbmEvaluation *ev, GbmSetReader *reader, const GbmBitTable *table,
                             GbmTile rows);

#endif
