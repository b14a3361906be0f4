/*
 * search.c
 *	  Filling maps with the strings of dictionaries that automata accept.
 *
 * Strings are read into a buffer that stays in the cache.  The anchor is sought in all of it at
 * once, and the automaton runs only over the strings in which that is found.
 */
#include "engine/cpu/search.h"

#include "engine/cpu/map.h"
#include "engine/cpu/team.h"

/* A job has whole words of the map, and whole cells. */
#define JOB_STRINGS 8192u
#define BUFFER_BYTES (64u << 10)
#define BYTES_PER_STEP 8u

typedef struct Job
{
	GbmMapTable *map;
	uint32_t first_string;
} Job;

typedef struct Jobs
{
	bool *is_read; /* [nmaps] */
	Job *items;
} Jobs;

/* One search, over the strings of one job. */
typedef struct Scan
{
	GbmEvaluation *ev;
	uint32_t blob;
	const GbmAutomaton *automaton;
	uint32_t starts[JOB_STRINGS + 1];
	uint64_t found[JOB_STRINGS / 64];
	uint8_t buffer[BUFFER_BYTES + GBM_ANCHOR_OVERRUN];
} Scan;

static void
read_starts(Scan *scan, uint32_t first, uint32_t count)
{
	const GbmBlobInfo *info = &scan->ev->request->blobs[scan->blob];
	uint32_t descends = 0;

	gbm_evaluation_read(scan->ev, scan->blob, first * sizeof(uint32_t),
	                    (count + 1) * sizeof(uint32_t), scan->starts);
	for (size_t i = 0; i < count; i++)
		descends |= scan->starts[i + 1] < scan->starts[i];
	if (descends || scan->starts[count] > info->nbytes - gbm_string_bytes_offset(info))
		gbm_cpu_fail(&scan->ev->call, GBM_CORRUPT, "dictionary has a string outside its bytes");
}

static void
read_bytes(Scan *scan, uint32_t start, uint32_t nbytes)
{
	uint64_t offset = gbm_string_bytes_offset(&scan->ev->request->blobs[scan->blob]);

	if (nbytes > 0)
		gbm_evaluation_read(scan->ev, scan->blob, offset + start, nbytes, scan->buffer);
	memset(scan->buffer + nbytes, 0, GBM_ANCHOR_OVERRUN);
	gbm_cpu_work(&scan->ev->call, nbytes / BYTES_PER_STEP);
}

static void
note_string(Scan *scan, uint32_t string, bool is_accepted)
{
	scan->found[string / 64] |= (uint64_t) is_accepted << string % 64;
}

/* The first string from first to end whose own end lies past a place, or end. */
static uint32_t
string_at(const Scan *scan, uint32_t first, uint32_t end, uint64_t place)
{
	if (scan->starts[first + 1] > place)
		return first;
	while (first < end)
	{
		uint32_t middle = first + (end - first) / 2;

		if (scan->starts[middle + 1] <= place)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

static void
scan_short_strings(Scan *scan, uint32_t first, uint32_t end)
{
	const GbmAutomaton *automaton = scan->automaton;
	const uint32_t *starts = scan->starts;
	uint32_t base = starts[first];
	uint32_t nbytes = starts[end] - base;

	read_bytes(scan, base, nbytes);
	for (uint32_t string = first; string < end; string++)
	{
		if (automaton->anchor.mask != 0)
		{
			size_t place = scan->ev->simd->find_anchor(automaton->anchor, scan->buffer,
			                                           starts[string] - base, nbytes);

			if (place >= nbytes)
				break;
			string = string_at(scan, string, end, base + place);
		}
		note_string(scan, string,
		            gbm_automaton_accepts(automaton, scan->buffer + (starts[string] - base),
		                                  starts[string + 1] - starts[string]));
	}
}

static void
scan_long_string(Scan *scan, uint32_t string)
{
	uint64_t states = scan->automaton->initial;
	uint32_t end = scan->starts[string + 1];

	for (uint32_t at = scan->starts[string]; at < end && states != 0;)
	{
		uint32_t nbytes = GBM_MIN(end - at, BUFFER_BYTES);

		read_bytes(scan, at, nbytes);
		states = gbm_automaton_feed(scan->automaton, states, scan->buffer, nbytes);
		at += nbytes;
	}
	note_string(scan, string, (states & scan->automaton->accepting) != 0);
}

static void
scan_strings(Scan *scan, uint32_t count)
{
	memset(scan->found, 0, sizeof(scan->found));
	for (uint32_t first = 0; first < count;)
	{
		uint32_t end = string_at(scan, first, count, (uint64_t) scan->starts[first] + BUFFER_BYTES);

		if (end > first)
			scan_short_strings(scan, first, end);
		else
			scan_long_string(scan, end++);
		first = end;
	}
}

static void
run_job(GbmEvaluation *ev, uint32_t number, void *argument)
{
	const Job *job = &((Jobs *) argument)->items[number];
	const GbmMap *map = job->map->map;
	uint32_t count = GBM_MIN(map->nkeys - job->first_string, JOB_STRINGS);
	uint32_t *present = job->map->present + job->first_string / 32;
	Scan *scan = gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, sizeof(Scan));

	scan->ev = ev;
	for (uint32_t i = 0; i < map->nsearches; i++)
	{
		const GbmSearch *search = &ev->request->searches[map->first_search + i];

		scan->blob = search->strings;
		scan->automaton = &ev->request->automata[search->automaton];
		read_starts(scan, job->first_string, count);
		scan_strings(scan, count);
		for (size_t w = 0; w < gbm_search_cell_count(count); w++)
		{
			present[2 * w] |= (uint32_t) scan->found[w];
			present[2 * w + 1] |= (uint32_t) (scan->found[w] >> 32);
			if (search->first_cell != GBM_NONE)
				__atomic_fetch_or(
					&ev->result->counts[search->first_cell + job->first_string / 64 + w],
					scan->found[w], __ATOMIC_RELAXED);
		}
	}
}

static void
note_map(uint32_t number, void *argument)
{
	((Jobs *) argument)->is_read[number] = true;
}

/* Counts the jobs, and lists them if there is an array for them. */
static uint32_t
list_jobs(GbmEvaluation *ev, Jobs *jobs)
{
	uint32_t njobs = 0;

	for (uint32_t i = 0; i < ev->request->header.nmaps; i++)
	{
		const GbmMap *map = &ev->request->maps[i];

		if (!jobs->is_read[i] || map->nsearches == 0)
			continue;
		for (uint32_t first = 0; first < map->nkeys; first += JOB_STRINGS, njobs++)
		{
			if (jobs->items != NULL)
				jobs->items[njobs] = (Job){gbm_map_get(ev, i), first};
		}
	}
	return njobs;
}

void
gbm_run_searches(GbmEvaluation *ev)
{
	const GbmRequest *request = ev->request;
	Jobs jobs = {0};

	if (request->header.nsearches == 0)
		return;
	jobs.is_read =
		gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, request->header.nmaps * sizeof(bool));
	for (uint32_t i = 0; i < request->header.ntasks; i++)
	{
		if (request->tasks[i].sink != GBM_SINK_NONE)
			gbm_task_visit_maps(request, &request->tasks[i], note_map, &jobs);
	}

	uint32_t njobs = list_jobs(ev, &jobs);

	jobs.items = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, njobs * sizeof(Job));
	list_jobs(ev, &jobs);
	gbm_team_run(ev, njobs, gbm_team_size(ev), run_job, &jobs);
}
