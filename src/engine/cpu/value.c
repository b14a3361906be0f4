/*
 * value.c
 *	  Running a computed column's value program over a piece of a tile.
 *
 * Each term is applied to all of the piece's rows before the next.  So only one stored column is
 * expanded at a time, however many the program reads, and only rows that match are decoded.
 */
#include "engine/cpu/value.h"

#include "engine/cpu/decoder.h"
#include "engine/cpu/keys.h"
#include "engine/cpu/operator.h"
#include "engine/cpu/program.h"

/* What a term keeps from one piece to the next.  It starts zeroed. */
struct GbmTermState
{
	GbmColumnReader reader; /* GBM_TERM_CODE and GBM_TERM_KEY */
	GbmStep *condition;     /* GBM_TERM_CHOOSE */
};

/*
 * With no spare memory for its state, a term makes that anew for each piece.  Whatever is allocated
 * for the phase meanwhile is released afterwards.
 */
typedef struct Interlude
{
	void *mark;
	size_t spare_bytes;
} Interlude;

static Interlude
begin_interlude(GbmEvaluation *ev)
{
	Interlude interlude = {gbm_cpu_phase_mark(&ev->call), ev->spare_bytes};

	ev->spare_bytes = 0;
	return interlude;
}

static void
end_interlude(GbmEvaluation *ev, Interlude interlude)
{
	gbm_cpu_release_since(&ev->call, interlude.mark);
	ev->spare_bytes = interlude.spare_bytes;
}

static GbmRowValues
take_values(GbmEvaluation *ev)
{
	size_t nrows = gbm_piece_rows(ev);
	uint64_t *numbers = ev->free_values;

	if (numbers != NULL)
		memcpy(&ev->free_values, numbers, sizeof(void *));
	else
		numbers = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, nrows * (sizeof(uint64_t) + 1));
	return (GbmRowValues){numbers, (uint8_t *) (numbers + nrows), false};
}

void
gbm_values_give(GbmEvaluation *ev, uint64_t *codes)
{
	memcpy(codes, &ev->free_values, sizeof(void *));
	ev->free_values = codes;
}

/* Notes which of a batch's rows are NULL, among the nrows of the piece. */
static void
note_nulls(const GbmDecoder *decoder, GbmRowValues *values, uint32_t nrows)
{
	uint8_t *restrict nulls = gbm_row_nulls(values, nrows) + decoder->first;
	const uint64_t *restrict codes = decoder->codes;

	for (size_t i = 0, count = decoder->count; i < count; i++)
		nulls[i] = codes[i] == GBM_NULL_CODE;
}

/* GBM_TERM_CODE and GBM_TERM_KEY. */
static void
read_column(GbmEvaluation *ev, const GbmTerm *term, GbmColumnReader *reader, GbmTile piece,
            uint32_t nrows, GbmRowValues *values)
{
	uint64_t constant = term->constant;
	uint32_t *codes = term->op == GBM_TERM_KEY ? gbm_row_array(ev, GBM_ROW_CODES) : NULL;
	GbmDecoder decoder;

	if (reader->column == NULL)
		*reader = gbm_column_reader(ev, term->operand);
	gbm_decoder_begin(ev, &decoder, reader, piece);
	while (gbm_decoder_next(ev, &decoder))
	{
		const uint64_t *restrict decoded = decoder.codes;
		uint64_t *restrict numbers = values->numbers + decoder.first;
		size_t count = decoder.count;

		if (decoder.labels != NULL || decoder.slices.bitmaps[GBM_NULL_BITMAP] != gbm_tile_zeros)
			note_nulls(&decoder, values, nrows);
		for (size_t i = 0; i < count && codes == NULL; i++)
			numbers[i] = decoded[i] + constant;
		for (size_t i = 0; i < count && codes != NULL; i++)
			codes[decoder.first + i] = (uint32_t) decoded[i];
	}
	if (codes != NULL)
		gbm_keys_read(ev, reader->column, codes, nrows, constant, values->numbers);
}

static void
read_operand(GbmEvaluation *ev, const GbmTerm *term, GbmTermState *state, GbmTile piece,
             uint32_t nrows, GbmRowValues *values)
{
	if (term->op == GBM_TERM_CODE || term->op == GBM_TERM_KEY)
	{
		read_column(ev, term, &state->reader, piece, nrows, values);
		return;
	}

	uint64_t constant = term->constant;

	for (size_t i = 0; i < nrows; i++)
		values->numbers[i] = constant;
	if (term->op == GBM_TERM_NULL)
		memset(gbm_row_nulls(values, nrows), 1, nrows);
}

/* Clears the rows that fail a choice's condition. */
static void
filter_by_condition(GbmEvaluation *ev, const GbmTerm *term, GbmTermState *state, GbmTile rows)
{
	size_t nbytes = gbm_program_bytes(ev, term->operand);
	void *memory;

	if (state->condition == NULL && (memory = gbm_evaluation_spare(ev, nbytes)) != NULL)
		state->condition = gbm_program_prepare(ev, term->operand, memory);
	if (state->condition != NULL)
	{
		gbm_program_filter(ev, state->condition, rows);
		return;
	}

	Interlude interlude = begin_interlude(ev);

	memory = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, nbytes);
	gbm_program_filter(ev, gbm_program_prepare(ev, term->operand, memory), rows);
	end_interlude(ev, interlude);
}

static void
choose(GbmEvaluation *ev, const GbmTerm *term, GbmTermState *state, GbmTile piece, uint32_t nrows,
       GbmRowValues *a, GbmRowValues *b)
{
	GbmTile chosen = gbm_tile_copy(ev, piece);
	bool has_nulls = a->has_nulls || b->has_nulls;
	uint8_t *a_nulls = has_nulls ? gbm_row_nulls(a, nrows) : NULL;
	uint8_t *b_nulls = has_nulls ? gbm_row_nulls(b, nrows) : NULL;
	GbmRowWalk walk = {.tile = piece};

	filter_by_condition(ev, term, state, chosen);
	for (size_t i = 0; gbm_walk_next(&walk); i++)
	{
		uint64_t mask = -(uint64_t) (chosen.groups[walk.group] >> walk.bit & 1);

		a->numbers[i] ^= (a->numbers[i] ^ b->numbers[i]) & mask;
		if (has_nulls)
			a_nulls[i] ^= (a_nulls[i] ^ b_nulls[i]) & mask;
	}
	gbm_tile_give(ev, chosen);
}

static GbmRowValues
run_terms(GbmEvaluation *ev, const GbmColumn *column, GbmTermState *states, GbmTile piece,
          uint32_t nrows)
{
	GbmRowValues stack[GBM_MAX_VALUE_DEPTH] = {{0}};
	uint32_t depth = 0;

	for (uint32_t i = 0; i < column->nterms; i++)
	{
		const GbmTerm *term = &ev->request->terms[column->first_term + i];
		uint32_t arity = gbm_term_arity(term->op);
		GbmRowValues *operands = &stack[depth - arity];

		if (arity == 0)
		{
			*operands = take_values(ev);
			read_operand(ev, term, &states[i], piece, nrows, operands);
		}
		else if (arity == 1)
			gbm_operate_on_one(ev, term, operands, nrows);
		else if (term->op == GBM_TERM_CHOOSE)
			choose(ev, term, &states[i], piece, nrows, operands, operands + 1);
		else
			gbm_operate_on_two(term, operands, operands + 1, nrows);
		if (arity == 2)
			gbm_values_give(ev, operands[1].numbers);
		depth = depth - arity + 1;
		gbm_cpu_work(&ev->call, 8 + nrows / 2);
	}
	return stack[0];
}

uint64_t *
gbm_values_compute(GbmEvaluation *ev, GbmColumnReader *reader, GbmTile piece, uint32_t nrows)
{
	const GbmColumn *column = reader->column;
	size_t nbytes = column->nterms * sizeof(GbmTermState);
	GbmRowValues values;

	if (reader->terms == NULL && (reader->terms = gbm_evaluation_spare(ev, nbytes)) != NULL)
		memset(reader->terms, 0, nbytes);
	if (reader->terms != NULL)
		values = run_terms(ev, column, reader->terms, piece, nrows);
	else
	{
		Interlude interlude = begin_interlude(ev);
		GbmTermState *states = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_PHASE, nbytes);

		values = run_terms(ev, column, states, piece, nrows);
		end_interlude(ev, interlude);
	}

	uint64_t *restrict codes = values.numbers;
	const uint8_t *restrict nulls = gbm_row_nulls(&values, nrows);
	uint64_t ncodes = column->ncodes;

	for (size_t i = 0; i < nrows; i++)
		codes[i] |= -(uint64_t) (nulls[i] | (codes[i] >= ncodes));
	return codes;
}
