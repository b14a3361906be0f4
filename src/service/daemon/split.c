/*
 * split.c
 *	  Chooses each part's tasks, and lists the blobs that they read.
 */
#include <string.h>

#include "service/daemon/split.h"

struct GbmSplitter
{
	const GbmRequest *whole;
	const uint64_t *budget_bytes;

	const uint32_t *cards; /* [ntasks]: where each task of the result runs */
	bool *waiting;         /* [ntasks]: tasks of the result that have not been in a part */
	bool *listed;          /* [nblobs]: among this part's blobs */

	/* The part, and what it points to. */
	GbmPart part;
	GbmTask *tasks;
	GbmBlobInfo *blobs;
	uint32_t *origins;
	void **resident;
};

static void *
allocate_array(uint64_t count, size_t item_bytes, bool *failed)
{
	void *array = calloc(count + 1, item_bytes);

	*failed |= array == NULL;
	return array;
}

GbmSplitter *
gbm_splitter_create(const GbmRequest *request, const uint32_t *cards)
{
	const GbmRequestHeader *header = &request->header;
	GbmSplitter *splitter = calloc(1, sizeof(GbmSplitter));
	bool failed = false;

	if (splitter == NULL)
		return NULL;
	splitter->whole = request;
	splitter->cards = cards;
	splitter->waiting = allocate_array(header->ntasks, sizeof(bool), &failed);
	splitter->listed = allocate_array(header->nblobs, sizeof(bool), &failed);
	splitter->tasks = allocate_array(header->ntasks, sizeof(GbmTask), &failed);
	splitter->blobs = allocate_array(header->nblobs, sizeof(GbmBlobInfo), &failed);
	splitter->origins = allocate_array(header->nblobs, sizeof(uint32_t), &failed);
	splitter->resident = allocate_array(header->nblobs, sizeof(void *), &failed);
	if (failed)
	{
		gbm_splitter_free(splitter);
		return NULL;
	}
	for (uint32_t i = 0; i < header->ntasks; i++)
		splitter->tasks[i] = request->tasks[i];
	return splitter;
}

void
gbm_splitter_free(GbmSplitter *splitter)
{
	free(splitter->waiting);
	free(splitter->listed);
	free(splitter->tasks);
	free(splitter->blobs);
	free(splitter->origins);
	free(splitter->resident);
	free(splitter);
}

void
gbm_splitter_restart(GbmSplitter *splitter, const uint64_t *budget_bytes)
{
	splitter->budget_bytes = budget_bytes;
	for (uint32_t i = 0; i < splitter->whole->header.ntasks; i++)
		splitter->waiting[i] = splitter->whole->tasks[i].sink == GBM_SINK_RESULT;
}

static void
list_blob(uint32_t blob, void *argument)
{
	GbmSplitter *splitter = argument;
	GbmPart *part = &splitter->part;
	GbmDevice *device = gbm_card(part->card)->device;

	if (splitter->listed[blob])
		return;
	splitter->listed[blob] = true;
	splitter->origins[part->nblobs] = blob;
	splitter->blobs[part->nblobs++] = splitter->whole->blobs[blob];
	part->bound_bytes += device->resident_bound(device, &splitter->whole->blobs[blob]);
}

/* Lists the blobs of a task and of its inputs, unless the task is in the part already. */
static void
list_blobs_of(uint32_t task, void *argument)
{
	GbmSplitter *splitter = argument;
	const GbmRequest *whole = splitter->whole;

	if (splitter->tasks[task].sink != GBM_SINK_NONE)
		return;
	gbm_task_visit_blobs(whole, &whole->tasks[task], list_blob, splitter);
	gbm_task_visit_inputs(whole, &whole->tasks[task], list_blobs_of, splitter);
}

/* Puts a task and its inputs into the part. */
static void
include(uint32_t task, void *argument)
{
	GbmSplitter *splitter = argument;
	const GbmRequest *whole = splitter->whole;

	if (splitter->tasks[task].sink != GBM_SINK_NONE)
		return;
	splitter->tasks[task].sink = whole->tasks[task].sink;
	splitter->waiting[task] = false;
	gbm_task_visit_inputs(whole, &whole->tasks[task], include, splitter);
}

/*
 * False if the task would overfill a part that is not empty.  Nothing more can then be added.  A
 * tally is always one part.
 */
static bool
try_to_include(GbmSplitter *splitter, uint32_t task, bool is_first)
{
	GbmPart before = splitter->part;

	list_blobs_of(task, splitter);
	if (!is_first && splitter->whole->header.output != GBM_OUTPUT_GROUPS &&
	    splitter->part.bound_bytes > splitter->budget_bytes[splitter->part.card])
	{
		splitter->part = before;
		return false;
	}
	include(task, splitter);
	return true;
}

static void
begin_part(GbmSplitter *splitter, uint32_t card)
{
	const GbmRequestHeader *header = &splitter->whole->header;

	splitter->part = (GbmPart){.request = *splitter->whole,
	                           .card = card,
	                           .blobs = splitter->blobs,
	                           .origins = splitter->origins,
	                           .resident = splitter->resident};
	splitter->part.request.tasks = splitter->tasks;
	for (uint32_t i = 0; i < header->ntasks; i++)
		splitter->tasks[i].sink = GBM_SINK_NONE;
	memset(splitter->listed, 0, header->nblobs * sizeof(bool));
}

const GbmPart *
gbm_splitter_next(GbmSplitter *splitter)
{
	const GbmRequestHeader *header = &splitter->whole->header;
	uint32_t first = 0;

	while (first < header->ntasks && !splitter->waiting[first])
		first++;
	if (first == header->ntasks)
		return NULL;

	begin_part(splitter, splitter->cards[first]);
	for (uint32_t i = first; i < header->ntasks; i++)
	{
		if (!splitter->waiting[i])
			continue;

		/* Cells add up in any order, so their part may skip over another card's tasks. */
		if (splitter->cards[i] == splitter->part.card ? !try_to_include(splitter, i, i == first)
		                                              : header->output == GBM_OUTPUT_ROWS)
			break;
	}
	return &splitter->part;
}

const GbmPart *
gbm_splitter_all_for(GbmSplitter *splitter, uint32_t card)
{
	begin_part(splitter, card);
	for (uint32_t i = 0; i < splitter->whole->header.ntasks; i++)
	{
		if (splitter->cards[i] == card)
			(void) try_to_include(splitter, i, true);
	}
	return &splitter->part;
}
