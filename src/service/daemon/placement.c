/*
 * placement.c
 *	  Gives a request's tasks to the cards, and spills those for which their card has no room.
 */
#include "service/daemon/placement.h"

/* The level of the blobs of tasks that stay on the card. */
#define KEPT (GBM_HEAT_LEVELS - 1)

typedef struct Fitting
{
	const GbmRequest *request;
	GbmSpilling spilling;
	uint32_t *cards;
	GbmHeatSurvey survey;

	/* The blobs of the tasks at hand, each once. */
	uint32_t *listed;
	uint32_t nlisted;
	bool *is_listed; /* [nblobs] */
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
list_blob(uint32_t blob, void *argument)
{
	Fitting *fitting = argument;

	if (!fitting->is_listed[blob])
		fitting->listed[fitting->nlisted++] = blob;
	fitting->is_listed[blob] = true;
}

static void
list_task(uint32_t number, void *argument)
{
	Fitting *fitting = argument;
	const GbmTask *task = &fitting->request->tasks[number];

	gbm_task_visit_blobs(fitting->request, task, list_blob, fitting);
	gbm_task_visit_inputs(fitting->request, task, list_task, fitting);
}

/* Replaces the list by the blobs of the card's tasks among [first, end), and of their inputs. */
static void
list_tasks(Fitting *fitting, uint32_t card, uint32_t first, uint32_t end)
{
	while (fitting->nlisted > 0)
		fitting->is_listed[fitting->listed[--fitting->nlisted]] = false;
	for (uint32_t i = first; i < end; i++)
	{
		if (fitting->cards[i] == card)
			list_task(i, fitting);
	}
}

/* That of the coldest absent blob in the list, or GBM_NONE if all are present. */
static uint32_t
wanted_level(const Fitting *fitting)
{
	uint32_t level = GBM_NONE;

	for (uint32_t i = 0; i < fitting->nlisted; i++)
	{
		const GbmBlobHeat *blob = &fitting->survey.blobs[fitting->listed[i]];

		if (!blob->is_present && blob->level < level)
			level = fitting->spilling == GBM_SPILL_COLD ? blob->level : KEPT;
	}
	return level;
}

/* Would the listed blobs fit, if all others below the level made way? */
static bool
has_room(const Fitting *fitting, uint32_t level)
{
	const GbmHeatSurvey *survey = &fitting->survey;
	uint64_t nbytes = 0;

	for (uint32_t i = level; i < GBM_HEAT_LEVELS; i++)
		nbytes += survey->level_bytes[i];
	for (uint32_t i = 0; i < fitting->nlisted; i++)
	{
		const GbmBlobHeat *blob = &survey->blobs[fitting->listed[i]];

		if (!blob->is_present || blob->level < level)
			nbytes += blob->nbytes;
	}
	return nbytes <= survey->capacity_bytes;
}

static void
keep_listed(Fitting *fitting)
{
	uint64_t *level_bytes = fitting->survey.level_bytes;

	for (uint32_t i = 0; i < fitting->nlisted; i++)
	{
		GbmBlobHeat *blob = &fitting->survey.blobs[fitting->listed[i]];

		/* A request may name one blob twice. */
		if (blob->is_present && level_bytes[blob->level] >= blob->nbytes)
			level_bytes[blob->level] -= blob->nbytes;
		level_bytes[KEPT] += blob->nbytes;
		*blob = (GbmBlobHeat){blob->nbytes, KEPT, true};
	}
}

static void
spill_from(Fitting *fitting, uint32_t card)
{
	const GbmRequest *request = fitting->request;
	uint32_t ntasks = request->header.ntasks;
	uint32_t ntogether = request->header.output == GBM_OUTPUT_GROUPS ? ntasks : 1;

	list_tasks(fitting, card, 0, ntasks);
	if (!gbm_cache_survey(gbm_card(card)->cache, request, fitting->listed, fitting->nlisted,
	                      &fitting->survey))
		return;

	/* Tasks that find their blobs there go first, so that the others do not count on that room. */
	for (uint32_t first = 0; first < ntasks; first += ntogether)
	{
		list_tasks(fitting, card, first, first + ntogether);
		if (wanted_level(fitting) == GBM_NONE)
			keep_listed(fitting);
	}
	for (uint32_t first = 0; first < ntasks; first += ntogether)
	{
		list_tasks(fitting, card, first, first + ntogether);

		uint32_t level = wanted_level(fitting);

		if (level == GBM_NONE || has_room(fitting, level))
		{
			keep_listed(fitting);
			continue;
		}
		for (uint32_t i = first; i < first + ntogether; i++)
			fitting->cards[i] = fitting->cards[i] == card ? gbm_host_number() : fitting->cards[i];
	}
}

/* False if out of memory. */
static bool
spill(const GbmRequest *request, GbmSpilling spilling, uint32_t *cards)
{
	size_t nblobs = request->header.nblobs;
	GbmBlobHeat *memory = calloc(nblobs + 1, sizeof(GbmBlobHeat) + sizeof(uint32_t) + sizeof(bool));

	if (memory == NULL)
		return false;

	Fitting fitting = {request, spilling, cards, {memory}, (uint32_t *) (memory + nblobs)};

	fitting.is_listed = (bool *) (fitting.listed + nblobs);
	for (uint32_t card = 0; card < gbm_card_count(); card++)
		spill_from(&fitting, card);
	free(memory);
	return true;
}

uint32_t *
gbm_place_tasks(const GbmRequest *request, GbmSpilling spilling)
{
	bool is_divisible = request->header.output != GBM_OUTPUT_GROUPS;
	uint32_t *cards = calloc((size_t) request->header.ntasks + 1, sizeof(uint32_t));

	for (uint32_t i = 0; cards != NULL && i < request->header.ntasks; i++)
	{
		const GbmTask *task = &request->tasks[i];

		if (task->sink != GBM_SINK_RESULT)
			cards[i] = GBM_NONE;
		else if (is_divisible)
			cards[i] = gbm_card_number_for(id_of(request, task));
	}
	if (cards == NULL || spilling == GBM_SPILL_NOTHING || spill(request, spilling, cards))
		return cards;
	free(cards);
	return NULL;
}
