/*
 * value.c
 *	  Running a computed column's value program over a piece of a tile.
 *
 * Each term is applied to all of the piece's rows before the next.  So only one stored column is
 * expanded at a time, however many the program reads, and only rows that match are decoded.
 *
 * A program that reads one column of few codes is run once for each code instead, if it has a slow
 * term.  The rows then go through the table that this gives.
 */
#include "engine/cpu/value.h"

#include "engine/cpu/decoder.h"
#include "engine/cpu/keys.h"
#include "engine/cpu/operator.h"

/* What a term keeps from one piece to the next. */
typedef struct TermState
{
	GbmColumnReader reader; /* GBM_TERM_CODE and GBM_TERM_KEY */
	GbmStep *condition;     /* GBM_TERM_CHOOSE */
} TermState;

/* What a program keeps.  It starts zeroed. */
struct GbmValueState
{
	uint64_t nrows;  /* computed so far */
	uint64_t *table; /* from gbm_values_tabulate() */
	GbmColumnReader input;
	TermState terms[];
};

/* What a program runs over: the rows of a piece, or else one row for each code of its input. */
typedef struct Rows
{
	uint32_t count;
	GbmTile piece;
	TermState *states; /* NULL for the codes */
} Rows;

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
		uint32_t first = decoder.first;
		uint32_t count = decoder.count;

		if (decoder.labels != NULL || decoder.slices.bitmaps[GBM_NULL_BITMAP] != gbm_tile_zeros)
			note_nulls(&decoder, values, nrows);
		if (codes == NULL)
			ev->simd->add_constant(values->numbers + decoder.first, decoded, constant, count);
		else
			GBM_FOR_ROWS(codes + first, (uint32_t) decoded[i]);
	}
	if (codes != NULL)
		gbm_keys_read(ev, reader->column, codes, nrows, constant, values->numbers);
}

/* The same for rows that have each of the column's codes in turn, and last NULL. */
static void
list_column(GbmEvaluation *ev, const GbmTerm *term, const GbmColumn *column, GbmRowValues *values)
{
	uint32_t count = (uint32_t) column->ncodes;
	uint64_t *numbers = values->numbers;

	if (term->op == GBM_TERM_KEY)
		gbm_evaluation_read(ev, column->keys, 0, count * sizeof(uint64_t), numbers);
	else
		GBM_FOR_ROWS(numbers, i);
	GBM_FOR_ROWS(numbers, numbers[i] + term->constant);
	numbers[count] = 0;
	gbm_row_nulls(values, count + 1)[count] = 1;
}

static GbmRowValues
read_operand(GbmEvaluation *ev, const GbmTerm *term, TermState *state, const Rows *rows)
{
	GbmRowValues values = take_values(ev);

	if (term->op == GBM_TERM_CONSTANT || term->op == GBM_TERM_NULL)
		ev->simd->apply_to_one(term, values.numbers, rows->count);
	else if (state == NULL)
		list_column(ev, term, &ev->request->columns[term->operand], &values);
	else
		read_column(ev, term, &state->reader, rows->piece, rows->count, &values);
	if (term->op == GBM_TERM_NULL)
		memset(gbm_row_nulls(&values, rows->count), 1, rows->count);
	return values;
}

/* Clears the rows that fail a choice's condition. */
static void
filter_by_condition(GbmEvaluation *ev, const GbmTerm *term, TermState *state, GbmTile rows)
{
	size_t nbytes = ev->programs->bytes(ev, term->operand);
	void *memory;

	if (state->condition == NULL && (memory = gbm_evaluation_spare(ev, nbytes)) != NULL)
		state->condition = ev->programs->prepare(ev, term->operand, memory);
	if (state->condition != NULL)
	{
		ev->programs->filter(ev, state->condition, rows);
		return;
	}

	Interlude interlude = begin_interlude(ev);

	memory = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, nbytes);
	ev->programs->filter(ev, ev->programs->prepare(ev, term->operand, memory), rows);
	end_interlude(ev, interlude);
}

static void
choose(GbmEvaluation *ev, const GbmTerm *term, TermState *state, const Rows *rows, GbmRowValues *a,
       GbmRowValues *b)
{
	GbmTile passed = gbm_tile_copy(ev, rows->piece);
	const uint32_t *slice = passed.groups;
	uint32_t *chosen = gbm_row_array(ev, GBM_ROW_CODES);
	uint32_t count = rows->count;

	filter_by_condition(ev, term, state, passed);
	ev->simd->transpose(rows->piece.groups, passed.ngroups, &slice, 1, 0, chosen);
	gbm_tile_give(ev, passed);

	ev->simd->replace(a->numbers, b->numbers, chosen, count);
	if (a->has_nulls || b->has_nulls)
	{
		uint8_t *restrict a_nulls = gbm_row_nulls(a, count);
		const uint8_t *restrict b_nulls = gbm_row_nulls(b, count);

		GBM_FOR_ROWS(a_nulls, a_nulls[i] ^ ((a_nulls[i] ^ b_nulls[i]) & chosen[i]));
	}
}

static uint64_t *
make_codes(GbmEvaluation *ev, const GbmColumn *column, GbmRowValues values, uint32_t count)
{
	ev->simd->make_codes(values.numbers, values.has_nulls ? values.nulls : NULL, column->ncodes,
	                     count);
	return values.numbers;
}

static uint64_t *
run_terms(GbmEvaluation *ev, const GbmColumn *column, const Rows *rows)
{
	GbmRowValues stack[GBM_MAX_VALUE_DEPTH] = {{0}};
	uint32_t depth = 0;

	for (uint32_t i = 0; i < column->nterms; i++)
	{
		const GbmTerm *term = &ev->request->terms[column->first_term + i];
		TermState *state = rows->states != NULL ? &rows->states[i] : NULL;
		uint32_t arity = gbm_term_arity(term->op);

		/* The request's check has ruled this out. */
		if (depth < arity)
			__builtin_unreachable();

		GbmRowValues *operands = &stack[depth - arity];

		if (arity == 0)
			*operands = read_operand(ev, term, state, rows);
		else if (arity == 1)
			gbm_operate_on_one(ev, term, operands, rows->count);
		else if (term->op == GBM_TERM_CHOOSE)
			choose(ev, term, state, rows, operands, operands + 1);
		else
			gbm_operate_on_two(ev, term, operands, operands + 1, rows->count);
		if (arity == 2)
			gbm_values_give(ev, operands[1].numbers);
		depth = depth - arity + 1;
		gbm_cpu_work(&ev->call, 8 + rows->count / 2);
	}
	return make_codes(ev, column, stack[0], rows->count);
}

uint32_t
gbm_sole_input(const GbmEvaluation *ev, const GbmColumn *column)
{
	const GbmColumn *columns = ev->request->columns;
	uint32_t input = GBM_NONE;

	for (uint32_t i = 0; i < column->nterms; i++)
	{
		const GbmTerm *term = &ev->request->terms[column->first_term + i];

		if (term->op == GBM_TERM_CHOOSE)
			return GBM_NONE;
		if (term->op != GBM_TERM_CODE && term->op != GBM_TERM_KEY)
			continue;
		if (input != GBM_NONE && (columns[term->operand].bitmaps != columns[input].bitmaps ||
		                          columns[term->operand].ncodes != columns[input].ncodes))
			return GBM_NONE;
		input = term->operand;
	}
	return input;
}

uint64_t *
gbm_values_tabulate(GbmEvaluation *ev, const GbmColumn *column, const GbmColumn *input)
{
	Rows rows = {.count = (uint32_t) input->ncodes + 1};

	if (gbm_is_computed(column))
		return run_terms(ev, column, &rows);

	GbmRowValues values = take_values(ev);

	list_column(ev, &(GbmTerm){GBM_TERM_CODE}, input, &values);
	return make_codes(ev, column, values, rows.count);
}

/* Does the program have a term that takes longer than a look into a table? */
static bool
has_slow_term(const GbmEvaluation *ev, const GbmColumn *column)
{
	for (uint32_t i = 0; i < column->nterms; i++)
	{
		uint32_t op = ev->request->terms[column->first_term + i].op;

		if (op == GBM_TERM_KEY || (gbm_term_arity(op) == 1 && op != GBM_TERM_BITS))
			return true;
	}
	return false;
}

/* Makes the table once the rows have cost as much as it does. */
static void
consider_table(GbmEvaluation *ev, const GbmColumn *column, GbmValueState *state)
{
	uint32_t input = gbm_sole_input(ev, column);

	if (input == GBM_NONE || !has_slow_term(ev, column) ||
	    ev->request->columns[input].ncodes >= GBM_MIN(state->nrows, gbm_piece_rows(ev)))
		return;
	state->input = gbm_column_reader(ev, input);

	size_t nbytes = (state->input.column->ncodes + 1) * sizeof(uint64_t);

	state->table = gbm_evaluation_spare(ev, nbytes);
	if (state->table == NULL)
		return;

	uint64_t *codes = gbm_values_tabulate(ev, column, state->input.column);

	memcpy(state->table, codes, nbytes);
	gbm_values_give(ev, codes);
}

static uint64_t *
go_through_table(GbmEvaluation *ev, GbmValueState *state, GbmTile piece)
{
	const uint64_t *table = state->table;
	uint64_t null_entry = state->input.column->ncodes;
	uint64_t *codes = take_values(ev).numbers;
	GbmDecoder decoder;

	gbm_decoder_begin(ev, &decoder, &state->input, piece);
	while (gbm_decoder_next(ev, &decoder))
	{
		const uint64_t *inputs = decoder.codes;
		uint64_t *out = codes + decoder.first;
		uint32_t count = decoder.count;

		GBM_FOR_ROWS(out, table[GBM_MIN(inputs[i], null_entry)]);
	}
	return codes;
}

uint64_t *
gbm_values_compute(GbmEvaluation *ev, GbmColumnReader *reader, GbmTile piece, uint32_t nrows)
{
	const GbmColumn *column = reader->column;
	size_t nbytes = sizeof(GbmValueState) + column->nterms * sizeof(TermState);
	GbmValueState *state = reader->state;

	if (state == NULL && (state = gbm_evaluation_spare(ev, nbytes)) != NULL)
		reader->state = memset(state, 0, nbytes);
	if (state == NULL)
	{
		Interlude interlude = begin_interlude(ev);

		state = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_PHASE, nbytes);

		uint64_t *codes = run_terms(ev, column, &(Rows){nrows, piece, state->terms});

		end_interlude(ev, interlude);
		return codes;
	}
	state->nrows += nrows;
	if (state->table == NULL)
		consider_table(ev, column, state);
	if (state->table != NULL)
		return go_through_table(ev, state, piece);
	return run_terms(ev, column, &(Rows){nrows, piece, state->terms});
}
