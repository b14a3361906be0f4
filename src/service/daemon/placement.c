/*
 * placement.c
 *	  Grades a request's tasks and blobs, and spills those for which their card has no room.
 */
#include <math.h>
#include <string.h>

#include "service/daemon/placement.h"

/* The tiers are spaced evenly over the logarithms of 2^-12 to 2^12 bits a row. */
#define OCTAVES 24

typedef struct Weighing
{
	const GbmRequest *request;
	uint32_t *last_readers; /* [nblobs]: the latest task that has counted each, plus one */
	uint32_t reader;
	uint64_t nbytes;
} Weighing;

typedef struct Grading
{
	const GbmRequest *request;
	GbmTier *task_tiers;
	GbmTier *blob_tiers;
	GbmTier tier; /* that is being handed down */
} Grading;

typedef struct Fitting
{
	const GbmRequest *request;
	const GbmTier *blob_tiers;
	uint32_t ntiers; /* that the card keeps */
	bool fits;
} Fitting;

static void
note_first_blob(uint32_t blob, void *argument)
{
	uint32_t *first = argument;

	if (*first == GBM_NONE)
		*first = blob;
}

/* Stands for the task's segment.  A task with a source may have no blob of its own. */
static GbmBlobId
id_of(const GbmRequest *request, const GbmTask *task)
{
	uint32_t blob = GBM_NONE;

	if (task->source != GBM_NONE)
		gbm_task_visit_blobs(request, &request->tasks[task->source], note_first_blob, &blob);
	if (blob == GBM_NONE)
		gbm_task_visit_blobs(request, task, note_first_blob, &blob);
	return blob == GBM_NONE ? (GbmBlobId){0} : request->blobs[blob].id;
}

static void
weigh_blob(uint32_t blob, void *argument)
{
	Weighing *weighing = argument;

	if (weighing->last_readers[blob] != weighing->reader)
		weighing->nbytes += weighing->request->blobs[blob].nbytes;
	weighing->last_readers[blob] = weighing->reader;
}

/* A map's tasks are left out, because all the tasks of a join share them. */
static void
weigh_task(uint32_t number, void *argument)
{
	Weighing *weighing = argument;
	const GbmTask *task = &weighing->request->tasks[number];

	if (task->sink == GBM_SINK_MAP)
		return;
	gbm_task_visit_blobs(weighing->request, task, weigh_blob, weighing);
	gbm_task_visit_inputs(weighing->request, task, weigh_task, weighing);
}

/*
 * The bits that the task needs for each row, times a fraction that its segment's id gives.  So the
 * narrower a query, the more of its segments stay.  Narrow ones do more work for each byte, and
 * share more of their columns.
 */
static GbmTier
tier_of(const GbmRequest *request, uint32_t number, uint32_t *last_readers)
{
	const GbmTask *task = &request->tasks[number];
	Weighing weighing = {request, last_readers, number + 1};

	weigh_task(number, &weighing);

	double bits =
		ldexp((double) id_of(request, task).high, -64) * 8 * (double) weighing.nbytes / task->nrows;
	double tier = (log2(bits) / OCTAVES + 0.5) * GBM_TIERS;

	return (GbmTier) fmin(fmax(tier, 0), GBM_TIERS - 1);
}

static void
grade_blob(uint32_t blob, void *argument)
{
	Grading *grading = argument;

	if (grading->tier < grading->blob_tiers[blob])
		grading->blob_tiers[blob] = grading->tier;
}

static void
grade_task(uint32_t number, void *argument)
{
	Grading *grading = argument;
	const GbmTask *task = &grading->request->tasks[number];

	if (grading->tier >= grading->task_tiers[number])
		return;
	grading->task_tiers[number] = grading->tier;
	gbm_task_visit_blobs(grading->request, task, grade_blob, grading);
	gbm_task_visit_inputs(grading->request, task, grade_task, grading);
}

static void
fit_blob(uint32_t blob, void *argument)
{
	Fitting *fitting = argument;

	fitting->fits &= fitting->blob_tiers[blob] < fitting->ntiers;
}

static void
fit_task(uint32_t number, void *argument)
{
	Fitting *fitting = argument;
	const GbmTask *task = &fitting->request->tasks[number];

	gbm_task_visit_blobs(fitting->request, task, fit_blob, fitting);
	if (fitting->fits)
		gbm_task_visit_inputs(fitting->request, task, fit_task, fitting);
}

static void
spill(GbmPlacement *placement, const GbmRequest *request, uint32_t card, GbmTier *task_tiers,
      uint32_t *last_readers)
{
	const GbmRequestHeader *header = &request->header;
	Grading grading = {request, task_tiers, placement->tiers + (size_t) card * header->nblobs};

	memset(task_tiers, 0xFF, header->ntasks * sizeof(GbmTier));
	memset(grading.blob_tiers, 0xFF, header->nblobs * sizeof(GbmTier));
	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		if (placement->cards[i] != card)
			continue;

		/* A tally's tasks stay together, and gain most from a card. */
		grading.tier = header->output == GBM_OUTPUT_GROUPS ? 0 : tier_of(request, i, last_readers);
		grade_task(i, &grading);
	}

	uint32_t nfitting = gbm_cache_fitting_tiers(gbm_card(card)->cache, request->blobs,
	                                            grading.blob_tiers, header->nblobs);

	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		Fitting fitting = {request, grading.blob_tiers, nfitting, true};

		/* A task of a higher tier stays too, if the card keeps all its blobs for others. */
		if (placement->cards[i] == card && task_tiers[i] >= nfitting)
			fit_task(i, &fitting);
		if (!fitting.fits)
			placement->cards[i] = gbm_host_number();
	}
}

bool
gbm_placement_choose(GbmPlacement *placement, const GbmRequest *request, bool may_spill)
{
	const GbmRequestHeader *header = &request->header;
	size_t ntiers = (size_t) gbm_card_count() * header->nblobs;
	bool is_divisible = header->output != GBM_OUTPUT_GROUPS;

	*placement = (GbmPlacement){
		.cards = calloc((size_t) header->ntasks + header->nblobs + 1, sizeof(uint32_t))};
	if (placement->cards == NULL)
		return false;
	for (uint32_t i = 0; i < header->ntasks; i++)
	{
		const GbmTask *task = &request->tasks[i];

		if (task->sink != GBM_SINK_RESULT)
			placement->cards[i] = GBM_NONE;
		else
			placement->cards[i] = is_divisible ? gbm_card_number_for(id_of(request, task)) : 0;
	}
	if (!may_spill)
		return true;

	/* Both arrays have room at their ends for spill() to work in. */
	placement->tiers = malloc((ntiers + header->ntasks + 1) * sizeof(GbmTier));
	for (uint32_t card = 0; card < gbm_card_count() && placement->tiers != NULL; card++)
		spill(placement, request, card, placement->tiers + ntiers,
		      placement->cards + header->ntasks);
	return placement->tiers != NULL;
}

void
gbm_placement_free(GbmPlacement *placement)
{
	free(placement->cards);
	free(placement->tiers);
}
