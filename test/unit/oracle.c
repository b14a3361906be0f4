/*
 * oracle.c
 *	  The answer to a request, worked out row by row without looking at any blob but dictionaries.
 */
#include "oracle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "naive_term.h"

typedef struct Entry
{
	bool is_present;
	uint64_t code;
} Entry;

typedef struct Oracle
{
	const Query *query;
	uint32_t window; /* of the current task */
	bool *matches[MAX_QUERY_TASKS];
	Entry **maps;        /* [nmaps][nkeys] */
	uint64_t **computed; /* [ncolumns][nrows], from when a task first wants them */
	GbmResult result;
	MatchVisitor visit; /* in place of the result, for a tally */
	void *argument;
} Oracle;

static bool *satisfying_rows(const Oracle *oracle, const Segment *segment, const GbmNode *node);

/* How many of some ascending numbers, which lie "stride" apart, are at most the value. */
static uint32_t
count_at_most(const uint64_t *numbers, uint32_t count, size_t stride, uint64_t value)
{
	uint32_t low = 0;

	while (low < count)
	{
		uint32_t middle = (low + count) / 2;

		if (numbers[middle * stride] <= value)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static Entry
look_up(const Oracle *oracle, uint32_t map, uint64_t key)
{
	return key < oracle->query->request.maps[map].nkeys ? oracle->maps[map][key] : (Entry){0};
}

static void
enter(Oracle *oracle, uint32_t number, uint64_t key, uint64_t code)
{
	const GbmMap *map = &oracle->query->request.maps[number];

	if (look_up(oracle, number, key).is_present && map->repeat_cell != GBM_NONE)
		oracle->result.counts[map->repeat_cell] = 1;
	if (key < map->nkeys)
		oracle->maps[number][key] = (Entry){true, code};
}

static Value
read_column(const Query *query, const GbmTerm *term, uint32_t row)
{
	const Column *column = query->columns[term->operand];
	uint64_t code = column->codes.codes[row];

	if (code == GBM_NULL_CODE)
		return NULL_VALUE;
	if (term->op == GBM_TERM_KEY)
		code = ((const uint64_t *) query->sample->blobs[column->keys].data)[code];
	return (Value){.bits = code + term->constant};
}

/* Replaces a, or for a term of one operand b, which is then the same array. */
static void
apply_term(const Oracle *oracle, const Segment *segment, const GbmTerm *term, Value *a,
           const Value *b)
{
	const GbmRequest *request = &oracle->query->request;
	bool *chosen = NULL;

	if (term->op == GBM_TERM_CHOOSE)
		chosen = satisfying_rows(oracle, segment, &request->nodes[term->operand]);
	for (uint32_t row = 0; row < segment->task.nrows; row++)
	{
		if (term->op == GBM_TERM_CODE || term->op == GBM_TERM_KEY)
			a[row] = read_column(oracle->query, term, row);
		else if (chosen != NULL)
			a[row] = chosen[row] ? b[row] : a[row];
		else if (term->op == GBM_TERM_LOOK_UP)
		{
			Entry entry = look_up(oracle, term->operand, b[row].bits);

			a[row] = (Value){b[row].is_null || !entry.is_present || entry.code == GBM_NULL_CODE,
			                 entry.code};
		}
		else
			a[row] = naive_term(request, term, a[row], b[row]);
	}
	free(chosen);
}

static uint64_t *
compute(const Oracle *oracle, const Segment *segment, const GbmColumn *column)
{
	const GbmTerm *terms = &oracle->query->request.terms[column->first_term];
	size_t nrows = segment->task.nrows;
	Value *stack = must_allocate(GBM_MAX_VALUE_DEPTH * nrows, sizeof(Value));
	uint64_t *codes = must_allocate(nrows, sizeof(uint64_t));
	size_t depth = 0;

	for (const GbmTerm *term = terms; term < terms + column->nterms; term++)
	{
		uint32_t arity = gbm_term_arity(term->op);
		Value *a = stack + (depth - arity) * nrows;

		apply_term(oracle, segment, term, a, arity == 2 ? a + nrows : a);
		depth = depth - arity + 1;
	}
	for (size_t row = 0; row < nrows; row++)
		codes[row] = stack[row].is_null || stack[row].bits >= column->ncodes ? GBM_NULL_CODE
		                                                                     : stack[row].bits;
	free(stack);
	return codes;
}

static const uint64_t *
codes_of(const Oracle *oracle, const Segment *segment, uint32_t number)
{
	const GbmColumn *column = &oracle->query->request.columns[number];

	if (column->nterms == 0)
		return oracle->query->columns[number]->codes.codes;
	if (oracle->computed[number] == NULL)
		oracle->computed[number] = compute(oracle, segment, column);
	return oracle->computed[number];
}

static void
mark_column(const Oracle *oracle, const Segment *segment, const GbmNode *node, bool *rows)
{
	const Query *query = oracle->query;
	const GbmCodes *stored = &query->columns[node->operand]->codes;
	const uint64_t *codes = codes_of(oracle, segment, node->operand);
	uint32_t nentries =
		stored->encoding == GBM_ENCODING_ELEMENTS ? stored->nentries : segment->task.nrows;

	for (uint32_t i = 0; i < nentries; i++)
	{
		uint64_t code = codes[i];
		bool passes = code == GBM_NULL_CODE;

		if (node->op == GBM_OP_MAPPED)
			passes = look_up(oracle, node->first_range, code).is_present;
		if (node->op == GBM_OP_CODES)
		{
			const GbmCodeRange *ranges = &query->request.ranges[node->first_range];
			uint32_t count = count_at_most((const uint64_t *) ranges, node->nranges, 2, code);

			passes = count > 0 && code <= ranges[count - 1].last;
		}
		rows[stored->positions != NULL ? stored->positions[i] : i] |= passes;
	}
}

static bool
in_block_set(const Oracle *oracle, uint32_t block)
{
	const GbmRequest *request = &oracle->query->request;
	const GbmHeapWindow *window = &request->windows[oracle->window];
	uint32_t bit = block - window->first_set_block;

	return block >= window->first_set_block && bit / 64 < window->nblock_words &&
	       ((request->block_words[window->first_block_word + bit / 64] >> (bit % 64)) & 1);
}

static void
mark_mask(const Oracle *oracle, const Segment *segment, uint32_t mask, bool *rows)
{
	const GbmRequest *request = &oracle->query->request;

	for (uint32_t task = 0; task < request->header.ntasks; task++)
	{
		const Segment *source = oracle->query->segments[task];
		uint32_t at = 0;

		if (request->tasks[task].sink != GBM_SINK_MASK ||
		    request->tasks[task].window != oracle->window || request->tasks[task].mask != mask)
			continue;
		for (uint32_t row = 0; row < segment->task.nrows; row++)
		{
			while (at + 1 < source->task.nrows && source->tids[at] < segment->tids[row])
				at++;
			rows[row] |= source->tids[at] == segment->tids[row] && oracle->matches[task][at];
		}
	}
}

static bool *
satisfying_rows(const Oracle *oracle, const Segment *segment, const GbmNode *node)
{
	uint32_t nrows = segment->task.nrows;
	bool *rows = must_allocate(nrows, sizeof(bool));

	if (node->op == GBM_OP_CODES || node->op == GBM_OP_NULLS || node->op == GBM_OP_MAPPED)
		mark_column(oracle, segment, node, rows);
	else if (node->op == GBM_OP_MASK)
		mark_mask(oracle, segment, node->operand, rows);
	else
	{
		for (uint32_t row = 0; row < nrows; row++)
			rows[row] = node->op == GBM_OP_BLOCKS
			                ? in_block_set(oracle, GBM_TID_BLOCK(segment->tids[row]))
			                : node->op == GBM_OP_TRUE || node->op == GBM_OP_AND;
	}

	for (const GbmNode *child = node + 1; child < node + node->size; child += child->size)
	{
		bool *operand = satisfying_rows(oracle, segment, child);

		for (uint32_t row = 0; row < nrows; row++)
		{
			if (node->op == GBM_OP_AND)
				rows[row] &= operand[row];
			else
				rows[row] |= operand[row] != (node->op == GBM_OP_NOT);
		}
		free(operand);
	}
	return rows;
}

/* The row's code in one of the task's axes. */
static uint64_t
axis_code(const Oracle *oracle, const GbmTask *task, uint32_t axis, uint32_t row)
{
	const Query *query = oracle->query;

	return codes_of(oracle, query->segments[task - query->request.tasks],
	                query->request.axes[task->first_axis + axis].column)[row];
}

static void
add_row(Oracle *oracle, const GbmTask *task, uint32_t row, GbmTid tid)
{
	const GbmRequest *request = &oracle->query->request;
	GbmResult *result = &oracle->result;
	size_t naxes = task->naxes;

	if (result->nrows == request->header.capacity)
	{
		result->overflowed = true;
		return;
	}
	for (uint32_t i = 0; i < naxes; i++)
		result->codes[result->nrows * naxes + i] = axis_code(oracle, task, i, row);
	result->tids[result->nrows++] = tid;
}

void
oracle_summarize(const Query *query, const GbmMeasure *measure, uint64_t code, GbmSummary *summary)
{
	uint32_t keys = query->request.columns[measure->column].keys;

	if (code == GBM_NULL_CODE)
		return;
	summary->count++;
	if (measure->flags & GBM_MEASURE_SUM)
	{
		uint64_t value =
			keys == GBM_NONE ? code : ((const uint64_t *) query->sample->blobs[keys].data)[code];

		summary->sum_low += value % (UINT64_C(1) << 32);
		summary->sum_high += value / (UINT64_C(1) << 32);
	}
	if ((measure->flags & GBM_MEASURE_MIN) && code < ~summary->min_complement)
		summary->min_complement = ~code;
	if ((measure->flags & GBM_MEASURE_MAX) && code > summary->max)
		summary->max = code;
}

static void
add_to_cell(Oracle *oracle, const GbmTask *task, uint32_t row)
{
	const GbmRequest *request = &oracle->query->request;
	uint32_t nmeasures = task->nmeasures;
	uint64_t cell = 0;

	for (uint32_t i = 0; i < task->naxes; i++)
	{
		const GbmAxis *axis = &request->axes[task->first_axis + i];
		uint64_t bucket = axis_code(oracle, task, i, row);

		if (bucket == GBM_NULL_CODE)
			bucket = axis->nbuckets - 1;
		else if (axis->first_edge != GBM_NONE)
			bucket =
				count_at_most(request->edges + axis->first_edge, axis->nbuckets - 2, 1, bucket);
		cell = cell * axis->nbuckets + bucket;
	}
	oracle->result.counts[task->first_cell + cell]++;
	for (uint32_t i = 0; i < nmeasures; i++)
	{
		const GbmMeasure *measure = &request->measures[task->first_measure + i];
		const Segment *segment = oracle->query->segments[task - request->tasks];

		oracle_summarize(oracle->query, measure, codes_of(oracle, segment, measure->column)[row],
		                 &oracle->result.summaries[task->first_summary + cell * nmeasures + i]);
	}
}

static void
visit_match(const Oracle *oracle, const GbmTask *task, uint32_t row)
{
	const GbmRequest *request = &oracle->query->request;
	const Segment *segment = oracle->query->segments[task - request->tasks];
	uint64_t codes[GBM_MAX_TALLY_KEYS + GBM_MAX_MEASURES];

	for (uint32_t i = 0; i < task->naxes; i++)
		codes[i] = axis_code(oracle, task, i, row);
	for (uint32_t i = 0; i < task->nmeasures; i++)
		codes[task->naxes + i] =
			codes_of(oracle, segment, request->measures[task->first_measure + i].column)[row];
	oracle->visit(task, codes, oracle->argument);
}

static void
run_task(Oracle *oracle, uint32_t number)
{
	const GbmRequest *request = &oracle->query->request;
	const GbmTask *task = &request->tasks[number];
	const GbmHeapWindow *window = &request->windows[task->window];
	const Segment *segment = oracle->query->segments[number];

	oracle->window = task->window;

	bool *rows = satisfying_rows(oracle, segment, &request->nodes[task->program]);

	oracle->matches[number] = rows;
	for (uint32_t i = 0; i < task->nhidden; i++)
		rows[request->positions[task->first_hidden + i]] = false;
	for (uint32_t row = 0; row < task->nrows; row++)
	{
		uint32_t block = GBM_TID_BLOCK(segment->tids[row]);

		rows[row] &= block >= window->first_block && block < window->end_block &&
		             !(task->dead != GBM_NONE && segment->dead[row]) &&
		             !(task->hidden != GBM_NONE && segment->hidden[row]) &&
		             (task->source == GBM_NONE || oracle->matches[task->source][row]);
		if (rows[row] && task->sink == GBM_SINK_MAP)
			enter(oracle, task->mask, axis_code(oracle, task, 0, row),
			      task->naxes > 1 ? axis_code(oracle, task, 1, row) : GBM_NULL_CODE);
		if (!rows[row] || task->sink != GBM_SINK_RESULT)
			continue;
		if (oracle->visit != NULL)
			visit_match(oracle, task, row);
		else if (request->header.output == GBM_OUTPUT_ROWS)
			add_row(oracle, task, row, segment->tids[row]);
		else
			add_to_cell(oracle, task, row);
	}
}

static void
start_map(Oracle *oracle, uint32_t number)
{
	const GbmRequest *request = &oracle->query->request;
	const GbmMap *map = &request->maps[number];

	oracle->maps[number] = must_allocate(map->nkeys, sizeof(Entry));
	for (uint32_t i = map->first_entry; i < map->first_entry + map->nentries; i++)
		enter(oracle, number, request->entries[i].key, request->entries[i].code);
}

static GbmResult
run_tasks(const Query *query, MatchVisitor visit, void *argument)
{
	static const GbmSink order[] = {GBM_SINK_MASK, GBM_SINK_MAP, GBM_SINK_KEPT, GBM_SINK_RESULT};
	const GbmRequestHeader *header = &query->request.header;
	Oracle oracle = {.query = query,
	                 .maps = must_allocate(header->nmaps, sizeof(Entry *)),
	                 .computed = must_allocate(header->ncolumns, sizeof(uint64_t *)),
	                 .result = visit == NULL ? result_allocate(header) : (GbmResult){0},
	                 .visit = visit,
	                 .argument = argument};

	for (uint32_t i = 0; i < header->nmaps; i++)
		start_map(&oracle, i);
	for (uint32_t step = 0; step < LENGTH_OF(order); step++)
	{
		for (uint32_t i = 0; i < header->ntasks; i++)
		{
			if (query->request.tasks[i].sink == order[step])
				run_task(&oracle, i);
		}
	}
	for (uint32_t i = 0; i < header->ntasks; i++)
		free(oracle.matches[i]);
	for (uint32_t i = 0; i < header->nmaps; i++)
		free(oracle.maps[i]);
	for (uint32_t i = 0; i < header->ncolumns; i++)
		free(oracle.computed[i]);
	free((void *) oracle.maps);
	free((void *) oracle.computed);
	return oracle.result;
}

GbmResult
oracle_evaluate(const Query *query)
{
	return run_tasks(query, NULL, NULL);
}

void
oracle_visit_matches(const Query *query, MatchVisitor visit, void *argument)
{
	run_tasks(query, visit, argument);
}

static const char *
differ(const char *what, size_t index, uint64_t expected, uint64_t got)
{
	static char text[200];

	if (expected == got)
		return NULL;
	(void) snprintf(text, sizeof(text),
	                "%s[%zu]: expected %" PRIu64 " (0x%" PRIx64 "), got %" PRIu64 " (0x%" PRIx64
	                ")",
	                what, index, expected, expected, got, got);
	return text;
}

static const char *
compare_arrays(const char *what, const uint64_t *expected, const uint64_t *got, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		if (expected[i] != got[i])
			return differ(what, i, expected[i], got[i]);
	}
	return NULL;
}

const char *
oracle_compare_summaries(size_t index, const GbmSummary *expected, const GbmSummary *got)
{
	static const char *const names[] = {"summary count", "summary sum modulo 2^32",
	                                    "summary sum over 2^32", "summary min", "summary max"};
	const GbmSummary *pair[] = {expected, got};
	uint64_t fields[2][LENGTH_OF(names)];
	const char *difference = NULL;

	for (uint32_t i = 0; i < 2; i++)
	{
		fields[i][0] = pair[i]->count;
		fields[i][1] = pair[i]->sum_low & UINT32_MAX;
		fields[i][2] = pair[i]->sum_high + (pair[i]->sum_low >> 32);
		fields[i][3] = ~pair[i]->min_complement;
		fields[i][4] = pair[i]->max;
	}
	for (uint32_t i = 0; i < LENGTH_OF(names) && difference == NULL; i++)
		difference = differ(names[i], index, fields[0][i], fields[1][i]);
	return difference;
}

const char *
oracle_compare(const GbmRequestHeader *header, const GbmResult *expected, const GbmResult *got)
{
	const char *difference;

	if (header->output == GBM_OUTPUT_CELLS)
	{
		difference = compare_arrays("counts", expected->counts, got->counts, header->capacity);
		for (size_t i = 0; i < header->nsummaries && difference == NULL; i++)
			difference = oracle_compare_summaries(i, &expected->summaries[i], &got->summaries[i]);
		return difference;
	}
	if (expected->overflowed || got->overflowed)
		return differ("overflowed", 0, expected->overflowed, got->overflowed);
	difference = differ("nrows", 0, expected->nrows, got->nrows);
	if (difference == NULL)
		difference = compare_arrays("tids", expected->tids, got->tids, got->nrows);
	if (difference == NULL)
		difference = compare_arrays("codes", expected->codes, got->codes,
		                            (size_t) got->nrows * header->row_codes);
	return difference;
}
