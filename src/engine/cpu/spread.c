/*
 * spread.c
 *	  Dividing a request's tasks among the threads of a team.
 *
 * The maps are made first, then filled, and from then on only read.  A job is one piece of the rows
 * of a task, or of several tasks with the same source.  It counts in cells of its own thread's, and
 * then adds those to the result.
 */
#include "engine/cpu/spread.h"

#include "engine/cpu/listing.h"
#include "engine/cpu/map.h"
#include "engine/cpu/task.h"
#include "engine/cpu/team.h"

/* With fewer, some threads would wait long for the last job.  Each job has to find its place. */
#define JOBS_PER_THREAD 4u

/* A piece has enough rows to outweigh the adding up of its cells. */
#define ROWS_PER_CELL 16u

typedef struct Job
{
	uint32_t first_task;
	uint32_t ntasks;
	uint32_t piece;
	uint32_t npieces;

	GbmListing listing; /* for rows */
	uint32_t end_row;
} Job;

typedef struct Spread
{
	GbmResult *result;
	uint32_t nthreads;
	bool *is_wanted; /* [nmaps]: read by some task, and not filled yet */

	uint32_t njobs;
	Job *jobs;

	uint64_t nrows; /* that the jobs have listed, after those in the result */

	/* The most that any task has, and each thread's own, which are zero between tasks. */
	size_t max_cells;
	size_t max_summaries;
	uint64_t **counts;
} Spread;

static size_t
cell_count(const GbmRequest *request, const GbmTask *task)
{
	size_t ncells = request->header.output == GBM_OUTPUT_CELLS && task->sink == GBM_SINK_RESULT;

	for (uint32_t i = 0; i < task->naxes; i++)
		ncells *= request->axes[task->first_axis + i].nbuckets;
	return ncells;
}

static size_t
own_cell_bytes(const Spread *spread)
{
	return spread->max_cells * sizeof(uint64_t) + spread->max_summaries * sizeof(GbmSummary);
}

/* How many tasks, from this one on, make a job together.  None if it is not for the sink. */
static uint32_t
count_run(const GbmRequest *request, const Spread *spread, GbmSink sink, uint32_t first)
{
	const GbmTask *tasks = request->tasks;
	uint32_t end = first + 1;

	if (tasks[first].sink != sink ||
	    (sink == GBM_SINK_MAP && !spread->is_wanted[tasks[first].mask]))
		return 0;
	while (end < request->header.ntasks && tasks[end].sink == sink &&
	       tasks[end].source != GBM_NONE && tasks[end].source == tasks[first].source)
		end++;
	return end - first;
}

/* Counts the jobs, and lists them if there is an array for them. */
static void
cut_tasks(const GbmEvaluation *ev, Spread *spread, GbmSink sink, uint64_t piece_rows)
{
	const GbmRequest *request = ev->request;
	uint32_t ntasks;

	spread->njobs = 0;
	for (uint32_t i = 0; i < request->header.ntasks; i += GBM_MAX(ntasks, 1))
	{
		const GbmTask *task = &request->tasks[i];

		if ((ntasks = count_run(request, spread, sink, i)) == 0)
			continue;

		uint64_t nrows = GBM_MAX(piece_rows, ROWS_PER_CELL * cell_count(request, task));
		uint32_t npieces = 1 + (uint32_t) ((task->nrows - 1) / GBM_MAX(nrows, 1));

		npieces = GBM_MIN(npieces, GBM_MIN(gbm_task_tile_count(ev, task), spread->nthreads));
		for (uint32_t piece = 0; piece < npieces && spread->jobs != NULL; piece++)
			spread->jobs[spread->njobs + piece] =
				(Job){i, ntasks, piece, npieces, .listing = {.total = &spread->nrows}};
		spread->njobs += npieces;
	}
}

static void
plan_jobs(GbmEvaluation *ev, Spread *spread, GbmSink sink)
{
	const GbmRequest *request = ev->request;
	uint64_t nrows = 0;
	uint32_t ntasks;

	for (uint32_t i = 0; i < request->header.ntasks; i += GBM_MAX(ntasks, 1))
	{
		if ((ntasks = count_run(request, spread, sink, i)) > 0)
			nrows += request->tasks[i].nrows;
	}
	nrows = nrows / ((uint64_t) JOBS_PER_THREAD * spread->nthreads) + 1;
	spread->jobs = NULL;
	cut_tasks(ev, spread, sink, nrows);
	spread->jobs = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, spread->njobs * sizeof(Job));
	cut_tasks(ev, spread, sink, nrows);
}

static inline void
add_atomically(uint64_t *total, uint64_t addend)
{
	if (addend != 0)
		__atomic_fetch_add(total, addend, __ATOMIC_RELAXED);
}

static inline void
raise_atomically(uint64_t *most, uint64_t value)
{
	uint64_t seen = __atomic_load_n(most, __ATOMIC_RELAXED);

	while (seen < value && !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED,
	                                                    __ATOMIC_RELAXED))
		;
}

/* Adds a thread's own cells to the task's, and clears them. */
static void
hand_in_cells(GbmEvaluation *ev, const GbmTask *task, const GbmResult *own, GbmResult *result)
{
	size_t ncells = cell_count(ev->request, task);

	for (size_t cell = 0; cell < ncells; cell++)
	{
		gbm_cpu_step(&ev->call, (uint32_t) cell);
		if (own->counts[cell] == 0)
			continue;
		add_atomically(&result->counts[task->first_cell + cell], own->counts[cell]);
		own->counts[cell] = 0;
		for (size_t i = cell * task->nmeasures; i < (cell + 1) * task->nmeasures; i++)
		{
			GbmSummary *part = &own->summaries[i];
			GbmSummary *whole = &result->summaries[task->first_summary + i];

			add_atomically(&whole->count, part->count);
			add_atomically(&whole->sum_low, part->sum_low);
			add_atomically(&whole->sum_high, part->sum_high);
			raise_atomically(&whole->min_complement, part->min_complement);
			raise_atomically(&whole->max, part->max);
			*part = (GbmSummary){0};
		}
	}
}

static void
count_cells(GbmEvaluation *ev, Spread *spread, const GbmTask *task)
{
	uint64_t **counts = &spread->counts[ev->thread];
	GbmTask from_zero = *task;

	if (*counts == NULL)
		*counts = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, own_cell_bytes(spread));

	GbmResult own = {.counts = *counts, .summaries = (GbmSummary *) (*counts + spread->max_cells)};

	from_zero.first_cell = from_zero.first_summary = 0;
	ev->result = &own;
	gbm_task_run(ev, &from_zero);
	ev->result = spread->result;
	hand_in_cells(ev, task, &own, spread->result);
}

static void
list_rows(GbmEvaluation *ev, Spread *spread, const GbmTask *task, GbmListing *listing)
{
	GbmResult own = {0}; /* only for its overflow */

	if (__atomic_load_n(&spread->nrows, __ATOMIC_RELAXED) > ev->request->header.capacity)
		return;
	ev->result = &own;
	ev->listing = listing;
	gbm_task_run(ev, task);
	ev->listing = NULL;
	ev->result = spread->result;
}

static void
run_job(GbmEvaluation *ev, uint32_t number, void *argument)
{
	Spread *spread = argument;
	Job *job = &spread->jobs[number];
	const GbmTask *task = &ev->request->tasks[job->first_task];
	uint32_t output = task->sink == GBM_SINK_RESULT ? ev->request->header.output : 0;

	gbm_task_choose_piece(ev, job->piece, job->npieces);
	for (const GbmTask *end = task + job->ntasks; task < end; task++)
	{
		if (output == GBM_OUTPUT_CELLS)
			count_cells(ev, spread, task);
		else if (output == GBM_OUTPUT_ROWS)
			list_rows(ev, spread, task, &job->listing);
		else
			gbm_task_run(ev, task);
	}
	gbm_task_choose_piece(ev, 0, 1);
}

static void
copy_rows(GbmEvaluation *ev, uint32_t number, void *argument)
{
	const Job *job = &((Spread *) argument)->jobs[number];

	gbm_listing_copy(ev, &job->listing, job->end_row);
}

static void
gather_rows(GbmEvaluation *ev, Spread *spread)
{
	GbmResult *result = spread->result;

	result->overflowed = spread->nrows > ev->request->header.capacity;
	if (result->overflowed)
		return;
	for (uint32_t i = 0; i < spread->njobs; i++)
		spread->jobs[i].end_row = result->nrows += spread->jobs[i].listing.nrows;
	gbm_team_run(ev, spread->njobs, GBM_MIN(spread->nthreads, 1 + result->nrows / 16384), copy_rows,
	             spread);
}

static void
note_map(uint32_t number, void *argument)
{
	((Spread *) argument)->is_wanted[number] = true;
}

static void
make_map(GbmEvaluation *ev, uint32_t number, void *argument)
{
	if (((Spread *) argument)->is_wanted[number])
		gbm_map_get(ev, number)->is_filled = true;
}

/* Searches have made some maps already, and a tally comes here twice. */
static void
complete_maps(GbmEvaluation *ev, Spread *spread)
{
	const GbmRequest *request = ev->request;
	uint32_t nmaps = request->header.nmaps;

	if (ev->maps == NULL)
		ev->maps = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, nmaps * sizeof(GbmMapTable));
	spread->is_wanted = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, nmaps * sizeof(bool));
	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		if (request->tasks[i].sink != GBM_SINK_NONE)
			gbm_task_visit_maps(request, &request->tasks[i], note_map, spread);
	}
	for (uint32_t i = 0; i < nmaps; i++)
		spread->is_wanted[i] &= !ev->maps[i].is_filled;
	gbm_team_run(ev, nmaps, spread->nthreads, make_map, spread);
	plan_jobs(ev, spread, GBM_SINK_MAP);
	gbm_team_run(ev, spread->njobs, spread->nthreads, run_job, spread);
}

bool
gbm_spread_tasks(GbmEvaluation *ev)
{
	const GbmRequest *request = ev->request;
	Spread spread = {.result = ev->result, .nthreads = gbm_team_size(ev)};

	if (spread.nthreads == 1 || ev->result->overflowed)
		return false;
	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		size_t ncells = cell_count(request, &request->tasks[i]);

		spread.max_cells = GBM_MAX(spread.max_cells, ncells);
		spread.max_summaries = GBM_MAX(spread.max_summaries, ncells * request->tasks[i].nmeasures);
	}
	spread.nthreads =
		(uint32_t) GBM_MIN(spread.nthreads, GBM_TEAM_CELL_BYTES / (own_cell_bytes(&spread) + 1));
	if (spread.nthreads <= 1)
		return false;

	if (request->header.nmaps > 0)
		complete_maps(ev, &spread);
	spread.nrows = ev->result->nrows;
	spread.counts =
		gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, spread.nthreads * sizeof(uint64_t *));
	plan_jobs(ev, &spread, GBM_SINK_RESULT);
	gbm_team_run(ev, spread.njobs, spread.nthreads, run_job, &spread);
	if (request->header.output == GBM_OUTPUT_ROWS)
		gather_rows(ev, &spread);
	return true;
}
