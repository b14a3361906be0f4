/*
 * evaluate.c
 *	  Takes a request through its tasks.
 */
#include "engine/cpu/engine.h"
#include "engine/cpu/program.h"
#include "engine/cpu/search.h"
#include "engine/cpu/spread.h"
#include "engine/cpu/tally.h"
#include "engine/cpu/task.h"

/* A tile of every slice may be held at once, so the widest columns get smaller tiles. */
static uint32_t
choose_tile_groups(const GbmRequest *request)
{
	uint32_t limit = GBM_MAX_TILE_GROUPS;
	uint32_t ngroups = 1;

	for (uint32_t i = 0; i < request->header.nblobs; i++)
	{
		const GbmBlobInfo *blob = &request->blobs[i];

		if (blob->encoding == GBM_ENCODING_SLICED && blob->nbitmaps > GBM_FIRST_CODE_BITMAP + 32)
			limit = GBM_MAX_TILE_GROUPS / 2;
	}
	for (uint32_t i = 0; i < request->header.ntasks; i++)
		ngroups = GBM_MAX(ngroups, GBM_GROUP_COUNT(request->tasks[i].nrows));
	return GBM_MIN(gbm_round_up_to_vectors(ngroups), limit);
}

/* Goes by the tasks of the result.  The others run when their matches are wanted. */
static void
run_tasks(GbmEvaluation *ev)
{
	if (gbm_spread_tasks(ev))
		return;
	for (uint32_t i = 0; i < ev->request->header.ntasks && !ev->result->overflowed; i++)
	{
		if (ev->request->tasks[i].sink == GBM_SINK_RESULT)
			gbm_task_run(ev, &ev->request->tasks[i]);
	}
}

static void
evaluate(void *argument)
{
	GbmEvaluation *ev = argument;

	gbm_run_searches(ev);
	if (ev->request->header.output == GBM_OUTPUT_GROUPS)
		gbm_tally_evaluate(ev, run_tasks);
	else
		run_tasks(ev);
}

void
gbm_evaluation_init(GbmEvaluation *ev, const GbmSimd *simd, const GbmRequest *request,
                    GbmResult *result)
{
	static const GbmPrograms programs = {gbm_program_bytes, gbm_program_prepare,
	                                     gbm_program_filter};
	const GbmBuffered nothing = {GBM_NONE, 0, 0};

	/* Field by field, since clearing the buffers would take longer than a small request does. */
	ev->simd = simd;
	ev->programs = &programs;
	ev->request = request;
	ev->result = result;
	ev->thread = 0;
	ev->members = NULL;
	ev->piece = 0;
	ev->npieces = 1;
	ev->listing = NULL;
	ev->tile_groups = choose_tile_groups(request);
	ev->free_tiles = NULL;
	memset(ev->row_arrays, 0, sizeof(ev->row_arrays));
	ev->row_keys = NULL;
	ev->free_values = NULL;
	ev->maps = NULL;
	ev->tally = NULL;
	ev->decoded_rows = 0;
	ev->kept_dictionary = GBM_NONE;
	ev->kept_keys = NULL;
	ev->page_starts = NULL;
	ev->masks = (GbmMasks){0};
	ev->kept_task = GBM_NONE;
	ev->kept = NULL;
	ev->read_ahead_blob = GBM_NONE;
	ev->buffered_words = nothing;
	ev->buffered_starts = nothing;
	ev->last_found = 0;
	ev->buffered_blocks = nothing;
	ev->buffered_offsets = nothing;
}

GbmStatus
gbm_cpu_evaluate(GbmEngine *engine, GbmHost *host, const GbmSimd *simd, const GbmRequest *request,
                 GbmResult *result)
{
	GbmEvaluation ev;

	gbm_evaluation_init(&ev, simd, request, result);
	return gbm_cpu_run(&ev.call, engine, host, evaluate, &ev);
}
