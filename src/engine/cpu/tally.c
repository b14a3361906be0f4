/*
 * tally.c
 *	  The course of a tally: size its tables by the matches, fill them, and choose the groups.
 */
#include "engine/cpu/tally.h"

#include "engine/cpu/tally_rows.h"
#include "engine/cpu/team.h"
#include "engine/tally_choice.h"

#define CLEARED_WORDS (1u << 18) /* by one job */
#define SCANNED_LANES 4096u      /* likewise */
#define SCANNED_GROUPS (1u << 16)

/* Larger tables are worth counting the matches first, to see if smaller ones will do. */
#define SMALL_TABLE_WORDS (1u << 17)

/* Runs job(ev, first, end) over stretches of the numbers below count. */
typedef struct Stretches
{
	void (*job)(GbmEvaluation *ev, uint64_t first, uint64_t end);
	uint64_t count;
	uint64_t length;
} Stretches;

static void
run_stretch(GbmEvaluation *ev, uint32_t number, void *argument)
{
	const Stretches *stretches = argument;
	uint64_t first = number * stretches->length;
	uint64_t end = GBM_MIN(first + stretches->length, stretches->count);

	stretches->job(ev, first, end);
	gbm_cpu_work(&ev->call, end - first);
}

static void
run_stretches(GbmEvaluation *ev, Stretches stretches)
{
	gbm_team_run(ev, (uint32_t) ((stretches.count + stretches.length - 1) / stretches.length),
	             gbm_team_size(ev), run_stretch, &stretches);
}

static void
clear_words(GbmEvaluation *ev, uint64_t first, uint64_t end)
{
	memset(ev->tally->tables.words + first, 0, (end - first) * sizeof(uint64_t));
}

static void
scan_lanes(GbmEvaluation *ev, uint64_t first, uint64_t end)
{
	GbmCpuTally *tally = ev->tally;

	for (uint64_t base = 0; base + first < tally->layout.ngroups; base += tally->layout.nlanes)
	{
		for (uint64_t lane = first; lane < GBM_MIN(end, tally->layout.ngroups - base); lane++)
			tally->of_lanes[lane] =
				gbm_tally_best_of_lane(&tally->tables, tally->of_lanes[lane], base + lane);
		gbm_cpu_work(&ev->call, end - first);
	}
}

/* Finds the nbest-th greatest of the lanes' ranks, a bit at a time. */
static uint64_t
find_cut(GbmEvaluation *ev, GbmCpuTally *tally)
{
	uint32_t nlanes = tally->layout.nlanes;
	uint64_t cut = 0;

	tally->of_lanes = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, nlanes * sizeof(uint64_t));
	run_stretches(ev, (Stretches){scan_lanes, nlanes, SCANNED_LANES});
	for (uint64_t bit = UINT64_C(1) << 63; bit != 0; bit >>= 1)
	{
		uint32_t nreaching = 0;

		for (uint32_t lane = 0; lane < nlanes; lane++)
			nreaching += tally->of_lanes[lane] >= (cut | bit);
		cut |= nreaching >= tally->layout.tally.nbest ? bit : 0;
		gbm_cpu_work(&ev->call, nlanes / 4);
	}
	return cut;
}

static void
offer_groups(GbmEvaluation *ev, uint64_t first, uint64_t end)
{
	for (uint64_t group = first; group < end; group++)
		gbm_tally_offer(&ev->tally->tables, group, ev->tally->cut, ev->request->header.capacity,
		                ev->result->nulls, ev->result->codes);
}

/* False if the host allows too little memory. */
static bool
make_tables(GbmEvaluation *ev, GbmCpuTally *tally, void (*run_tasks)(GbmEvaluation *ev))
{
	const GbmRequest *request = ev->request;
	uint64_t max_bytes = ev->call.host->tally_bytes;

	for (uint32_t t = 0; t < request->header.ntasks; t++)
	{
		if (request->tasks[t].sink == GBM_SINK_RESULT)
			tally->nrows[gbm_tally_argument(request, &request->tasks[t])] +=
				request->tasks[t].nrows;
	}
	if (!gbm_tally_lay_out(request, tally->nrows, max_bytes, &tally->layout))
		return false;
	if (tally->layout.nwords > SMALL_TABLE_WORDS)
	{
		memset(tally->nrows, 0, sizeof(tally->nrows));
		run_tasks(ev);
		if (!gbm_tally_lay_out(request, tally->nrows, max_bytes, &tally->layout))
			return false;
	}
	tally->memos =
		gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, request->header.naxes * sizeof(uint64_t));
	gbm_tally_add_memos(request, max_bytes, &tally->layout, tally->memos);
	tally->tables = (GbmTallyTables){
		gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, tally->layout.nwords * sizeof(uint64_t)),
		&tally->layout, request->scores, request->addends};
	run_stretches(ev, (Stretches){clear_words, tally->layout.nwords, CLEARED_WORDS});
	return true;
}

void
gbm_tally_evaluate(GbmEvaluation *ev, void (*run_tasks)(GbmEvaluation *ev))
{
	const GbmRequestHeader *header = &ev->request->header;
	GbmCpuTally *tally = gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, sizeof(GbmCpuTally));
	GbmResult *result = ev->result;

	ev->tally = tally;
	tally->scratch =
		gbm_cpu_allocate_zeroed(&ev->call, GBM_FOR_CALL, gbm_team_size(ev) * sizeof(void *));
	if (!make_tables(ev, tally, run_tasks))
	{
		result->overflowed = true;
		return;
	}

	const uint64_t *words = tally->tables.words;

	gbm_tally_plant_seeds(ev);
	run_tasks(ev);
	if (words[GBM_TALLY_OVERFLOWED] == 0)
	{
		gbm_tally_complete_totals(ev);
		tally->cut = tally->layout.nlanes > 0 ? find_cut(ev, tally) : 0;
		run_stretches(ev, (Stretches){offer_groups, tally->layout.ngroups, SCANNED_GROUPS});
	}
	result->overflowed =
		words[GBM_TALLY_OVERFLOWED] != 0 || words[GBM_TALLY_NROWS] > header->capacity;
	result->nrows = result->overflowed ? 0 : (uint32_t) words[GBM_TALLY_NROWS];
}
