/*
 * answer.c
 *	  Puts a request to every engine under test, and describes it if one answers wrongly.
 */
#include <inttypes.h>
#include <stdio.h>

#include "engine/check.h"
#include "oracle.h"
#include "suite.h"

#define MAX_DESCRIBED_NODES 24u

void
load_sample(Loaded *loaded, const Sample *sample)
{
	const Subject *subject = &suite.subjects[0];
	GbmDevice *device = subject->device;

	*loaded = (Loaded){.sample = sample, .complete = true};
	for (uint32_t i = 0; i < sample->nblobs && loaded->complete; i++)
	{
		const GbmBlobInfo *info = &sample->infos[i];
		const char *fault = gbm_blob_check(info, sample->blobs[i].data);
		uint64_t nbytes = 0;

		if (fault == NULL && device->load(device, subject->engine, info, sample->blobs[i].data,
		                                  &loaded->resident[i], &nbytes) != GBM_OK)
			fault = subject->engine->message;
		loaded->complete = fault == NULL;
		if (fault == NULL && nbytes > device->resident_bound(device, info))
			fault = "it takes more than its bound";
		expect(fault == NULL, "loading a blob of kind %u, encoding %u, %u rows, %u bitmaps: %s",
		       info->kind, info->encoding, info->nrows, info->nbitmaps, fault ? fault : "");
	}
}

void
unload_sample(Loaded *loaded)
{
	GbmDevice *device = suite.subjects[0].device;

	for (uint32_t i = 0; i < loaded->sample->nblobs; i++)
	{
		if (loaded->resident[i] != NULL)
			device->unload(device, loaded->resident[i]);
	}
}

static void describe_program(const Query *query, const GbmNode *nodes, int indent);

/* Ends the line, and lists a computed column's terms below it. */
static void
describe_column(const Query *query, uint32_t number, int indent)
{
	static const char *const names[] = {"",
	                                    "CODE",
	                                    "KEY",
	                                    "CONSTANT",
	                                    "NULL",
	                                    "DIVIDE",
	                                    "BITS",
	                                    "FIXED_DOUBLE",
	                                    "FIXED_SINGLE",
	                                    "INTEGER_TO_DOUBLE",
	                                    "SINGLE_TO_DOUBLE",
	                                    "DOUBLE_TO_SINGLE",
	                                    "BUCKET",
	                                    "FIND",
	                                    "LOOK_UP",
	                                    "ADD",
	                                    "SUBTRACT",
	                                    "MULTIPLY",
	                                    "COMPARE",
	                                    "FLOAT_ADD",
	                                    "FLOAT_SUBTRACT",
	                                    "FLOAT_MULTIPLY",
	                                    "FLOAT_DIVIDE",
	                                    "COALESCE",
	                                    "NULL_IF",
	                                    "CHOOSE"};
	const GbmColumn *column = &query->request.columns[number];

	_Static_assert(LENGTH_OF(names) == GBM_TERM_CHOOSE + 1, "each term has a name");
	if (column->nterms == 0)
		printf(" (%s)\n", describe_shape(query->columns[number]->shape));
	else
		printf(" (computed, %" PRIu64 " codes)\n", column->ncodes);
	for (uint32_t i = 0; i < column->nterms && i < MAX_DESCRIBED_NODES; i++)
	{
		const GbmTerm *term = &query->request.terms[column->first_term + i];

		printf("# %*s%s %u %" PRId64, indent + 2, "", names[term->op], term->operand,
		       (int64_t) term->constant);
		if (term->op == GBM_TERM_CODE || term->op == GBM_TERM_KEY)
			describe_column(query, term->operand, indent);
		else
			printf("\n");
		if (term->op == GBM_TERM_CHOOSE)
			describe_program(query, &query->request.nodes[term->operand], indent + 4);
	}
}

static void
describe_program(const Query *query, const GbmNode *nodes, int indent)
{
	static const char *const names[] = {"",      "TRUE",  "FALSE",  "AND",  "OR",    "NOT",
	                                    "CODES", "NULLS", "BLOCKS", "MASK", "MAPPED"};

	for (uint32_t i = 0; i < nodes->size && i < MAX_DESCRIBED_NODES; i++)
	{
		const GbmNode *node = &nodes[i];

		printf("# %*s%s, size %u", indent, "", names[node->op], node->size);
		if (node->op == GBM_OP_MASK)
			printf(", mask %u", node->operand);
		if (node->op == GBM_OP_MAPPED)
			printf(", map %u", node->first_range);
		if (node->op == GBM_OP_CODES)
			printf(", %u ranges from %" PRIu64 "..%" PRIu64, node->nranges,
			       query->request.ranges[node->first_range].first,
			       query->request.ranges[node->first_range].last);
		if (node->op == GBM_OP_CODES || node->op == GBM_OP_NULLS || node->op == GBM_OP_MAPPED)
			describe_column(query, node->operand, indent);
		else
			printf("\n");
	}
}

static void
describe_task(const Query *query, const GbmTask *task)
{
	const GbmRequest *request = &query->request;
	const GbmHeapWindow *window = &request->windows[task->window];

	note("  task: %u rows, blocks %u..%u, offsets to %u, row map %d, dead %d", task->nrows,
	     task->first_block, task->last_block, task->max_offset, (int) task->row_map,
	     (int) task->dead);
	note("    source %d, sink %u, mask %d, cell %u, summary %u", (int) task->source, task->sink,
	     (int) task->mask, task->first_cell, task->first_summary);
	note("    window %u: blocks %u..%u, %u masks, %u block words from block %u", task->window,
	     window->first_block, window->end_block, window->nmasks, window->nblock_words,
	     window->first_set_block);
	describe_program(query, &request->nodes[task->program], 4);
	for (uint32_t i = 0; i < task->naxes; i++)
	{
		const GbmAxis *axis = &request->axes[task->first_axis + i];

		printf("#     axis: %u buckets, first edge %d", axis->nbuckets, (int) axis->first_edge);
		describe_column(query, axis->column, 4);
	}
	for (uint32_t i = 0; i < task->nmeasures && i < MAX_DESCRIBED_NODES; i++)
	{
		const GbmMeasure *measure = &request->measures[task->first_measure + i];

		printf("#     measure: flags %u, keys %d", measure->flags,
		       (int) request->columns[measure->column].keys);
		describe_column(query, measure->column, 4);
	}
}

static void
describe_query(const Query *query)
{
	const GbmRequestHeader *header = &query->request.header;

	note("  %s, capacity %u, %u tasks", header->output == GBM_OUTPUT_ROWS ? "rows" : "cells",
	     header->capacity, header->ntasks);
	for (uint32_t i = 0; i < header->nmaps; i++)
	{
		const GbmMap *map = &query->request.maps[i];

		note("  map: %u keys, %" PRIu64 " codes, %u entries, %u tasks from %u, repeat cell %d",
		     map->nkeys, map->ncodes, map->nentries, map->ntasks, map->first_task,
		     (int) map->repeat_cell);
	}
	for (uint32_t i = 0; i < header->ntasks && i < MAX_SAMPLE_SEGMENTS; i++)
		describe_task(query, &query->request.tasks[i]);
}

/* One task of the result with its inputs, as the service would cut it out of a request. */
typedef struct Piece
{
	const GbmRequest *whole;
	void *const *loaded;
	GbmTask tasks[MAX_QUERY_TASKS];
	void *resident[MAX_SAMPLE_BLOBS]; /* only the blobs that those read */
} Piece;

static void
supply_blob(uint32_t blob, void *argument)
{
	Piece *piece = argument;

	piece->resident[blob] = piece->loaded[blob];
}

static void
include_task(uint32_t task, void *argument)
{
	Piece *piece = argument;

	piece->tasks[task] = piece->whole->tasks[task];
	gbm_task_visit_blobs(piece->whole, &piece->tasks[task], supply_blob, piece);
	gbm_task_visit_inputs(piece->whole, &piece->tasks[task], include_task, piece);
}

static const char *
evaluate_in_pieces(GbmEngine *engine, GbmHost *host, const GbmRequest *whole, GbmResult *result)
{
	void *const *loaded = host->resident;
	const char *fault = NULL;

	for (uint32_t i = 0; i < whole->header.ntasks && fault == NULL; i++)
	{
		Piece piece = {.whole = whole, .loaded = loaded};
		GbmRequest request = *whole;

		if (whole->tasks[i].sink != GBM_SINK_RESULT)
			continue;
		for (uint32_t t = 0; t < whole->header.ntasks; t++)
		{
			piece.tasks[t] = whole->tasks[t];
			piece.tasks[t].sink = GBM_SINK_NONE;
		}
		include_task(i, &piece);
		request.tasks = piece.tasks;
		host->resident = piece.resident;
		fault = gbm_request_check(&request);
		if (fault == NULL && engine->evaluate(engine, host, &request, result) != GBM_OK)
			fault = engine->message;
		host->resident = loaded;
	}
	return fault;
}

/* An engine may report a repeat as any number but zero. */
static void
normalize_repeats(const GbmRequest *request, GbmResult *result)
{
	for (uint32_t i = 0; i < request->header.nmaps; i++)
	{
		uint32_t cell = request->maps[i].repeat_cell;

		if (cell != GBM_NONE)
			result->counts[cell] = result->counts[cell] != 0;
	}
}

static const char *
fault_of(const Subject *subject, const Loaded *loaded, const Query *query,
         const GbmResult *expected, bool in_pieces)
{
	GbmEngine *engine = subject->engine;
	TestHost host = test_host(loaded->sample->blobs);
	GbmRequest request = query->request;
	GbmResult result = result_allocate(&request.header);
	const char *fault = NULL;

	if (subject->device != NULL)
	{
		host.base.resident = loaded->resident;
		host.base.read = NULL;
		test_host_lend_threads(&host);
	}
	if (in_pieces)
		fault = evaluate_in_pieces(engine, &host.base, &request, &result);
	else if (engine->evaluate(engine, &host.base, &request, &result) != GBM_OK)
		fault = engine->message;
	normalize_repeats(&request, &result);
	if (fault == NULL)
		fault = oracle_compare(&request.header, expected, &result);
	if (fault == NULL && host.held_bytes != 0)
		fault = "memory was not released";
	if (fault == NULL && subject->device == NULL && host.peak_bytes > evaluation_bytes(&request))
		fault = "too much memory was allocated";
	result_free(&result);
	return fault;
}

void
expect_result(const Loaded *loaded, const Query *query, const GbmResult *expected,
              const char *label)
{
	const GbmRequestHeader *header = &query->request.header;
	const char *fault = loaded->complete ? gbm_request_check(&query->request) : "blobs are missing";

	if (fault != NULL)
	{
		expect(false, "%s was not run: %s", label, fault);
		return;
	}

	bool divisible = header->ntasks > 1;

	for (uint32_t i = 0; i < suite.nsubjects && fault == NULL; i++)
	{
		bool in_pieces = false;

		fault = fault_of(&suite.subjects[i], loaded, query, expected, false);
		if (fault == NULL && i == 0 && divisible && header->nnodes % 3 == 0)
		{
			in_pieces = true;
			fault = fault_of(&suite.subjects[i], loaded, query, expected, true);
		}
		if (!expect(fault == NULL, "%s, on %s%s: %s", label, suite.subjects[i].name,
		            in_pieces ? ", a task at a time" : "", fault ? fault : ""))
			describe_query(query);
	}
}

uint32_t
expect_answer(const Loaded *loaded, const Query *query, const char *label)
{
	GbmResult expected = oracle_evaluate(query);

	expect_result(loaded, query, &expected, label);
	result_free(&expected);
	return expected.nrows;
}
