/*
 * tally_check.c
 *	  The rules of tally.h.
 */
#include "engine/tally_check.h"

#include "engine/check.h"
#include "engine/program_check.h"

static const char *
check_sizes(const GbmRequestHeader *header)
{
	const GbmTally *tally = &header->tally;
	uint64_t nwords = tally->ncounts + (uint64_t) tally->nsummaries * GBM_SUMMARY_WORDS;

	if (header->ntally_keys > GBM_MAX_TALLY_KEYS || tally->nkeys > header->ntally_keys)
		return "tally has too many keys";
	if (tally->ncounts == 0 || nwords > GBM_MAX_TALLY_WORDS ||
	    header->row_codes != tally->nkeys + nwords)
		return "tally's records do not match the rows of its result";
	if (header->capacity > GBM_MAX_RESULT_ROWS || header->nsummaries != 0 ||
	    (uint64_t) header->capacity * header->row_codes > GBM_MAX_SUMMARIES)
		return "tally has room for too many groups";
	if (header->nblobs > GBM_MAX_TALLY_BLOBS)
		return "tally has too many blobs";
	if (tally->portion_bits > GBM_MAX_PORTION_BITS || tally->portion >> tally->portion_bits != 0)
		return "tally has an invalid portion";
	if (header->nscores > GBM_MAX_SCORES || tally->nbest > GBM_MAX_BEST ||
	    (tally->nbest > 0 && header->nscores == 0) ||
	    (tally->divides_arguments && header->nscores > 0))
		return "tally has the wrong number of scores";
	return NULL;
}

static const char *
check_keys(const GbmRequest *request)
{
	for (uint32_t k = 0; k < request->header.ntally_keys; k++)
	{
		const GbmTallyKey *key = &request->tally_keys[k];

		if (key->greatest < key->least || key->count >= request->header.tally.ncounts)
			return "tally has an invalid key";
	}
	return NULL;
}

static const char *
check_scores(const GbmRequest *request)
{
	const GbmRequestHeader *header = &request->header;

	for (uint32_t i = 0; i < header->nscores; i++)
	{
		const GbmScore *score = &request->scores[i];

		if (score->kind < GBM_SCORE_COUNT || score->kind > GBM_SCORE_MAX ||
		    score->naddends > GBM_MAX_TALLY_WORDS ||
		    !gbm_part_fits(score->first_addend, score->naddends, header->naddends))
			return "tally has an invalid score";
	}
	for (uint32_t i = 0; i < header->naddends; i++)
	{
		const GbmAddend *addend = &request->addends[i];

		if (!gbm_part_fits(addend->word, addend->flag != 0 ? GBM_SUMMARY_WORDS : 1,
		                   header->row_codes - header->tally.nkeys))
			return "score reads past the end of a record";
	}
	return NULL;
}

static const char *
check_seed_strings(const GbmRequest *request)
{
	GbmBlobInfo info = {.nbytes = request->header.nseed_strings,
	                    .kind = GBM_BLOB_STRINGS,
	                    .nrows = GBM_MAX_SEGMENT_ROWS,
	                    .nbitmaps = request->header.tally.nseed_strings};

	return info.nbitmaps > 0 ? gbm_blob_check(&info, request->seed_strings) : NULL;
}

static bool
is_argument(const GbmRequest *request, uint32_t key)
{
	return key >= request->header.tally.nkeys && key < request->header.ntally_keys;
}

static const char *
check_seeds(const GbmRequest *request)
{
	const GbmTally *tally = &request->header.tally;

	if (request->header.nseeds % (tally->nkeys + 1) != 0)
		return "tally's last seed is incomplete";
	for (uint32_t i = 0; i < request->header.nseeds; i++)
	{
		const GbmSeedValue *seed = &request->seeds[i];
		uint32_t place = i % (tally->nkeys + 1);

		if (place == tally->nkeys && seed->key == GBM_NONE)
			continue;
		if (place < tally->nkeys ? seed->key != place : !is_argument(request, seed->key))
			return "seed has a value of the wrong key";
		if (request->tally_keys[seed->key].is_string && !seed->is_null &&
		    seed->value >= tally->nseed_strings)
			return "seed's string is not in the request";
	}
	return check_seed_strings(request);
}

const char *
gbm_tally_check(const GbmRequest *request)
{
	const char *fault = check_sizes(&request->header);

	fault = fault != NULL ? fault : check_keys(request);
	fault = fault != NULL ? fault : check_scores(request);
	return fault != NULL ? fault : check_seeds(request);
}

static const char *
check_axis(const GbmRequest *request, const GbmTask *task, uint32_t place)
{
	const GbmAxis *axis = &request->axes[task->first_axis + place];
	const char *fault = gbm_operand_check(request, task, axis->column);

	if (fault != NULL)
		return fault;
	if (place < request->header.tally.nkeys ? axis->key != place : !is_argument(request, axis->key))
		return "axis is of the wrong key";

	const GbmColumn *column = &request->columns[axis->column];

	if (column->ncodes > 0 &&
	    gbm_column_has_strings(request, column) != (request->tally_keys[axis->key].is_string != 0))
		return "axis has other values than its key";
	return NULL;
}

const char *
gbm_tally_task_check(const GbmRequest *request, const GbmTask *task)
{
	const GbmTally *tally = &request->header.tally;
	const char *fault = NULL;

	if (task->naxes != tally->nkeys && (task->naxes != tally->nkeys + 1 || task->nmeasures > 0))
		return "task has the wrong number of axes or measures";
	if (!gbm_part_fits(task->first_axis, task->naxes, request->header.naxes))
		return "task's axes are not in the request";
	if (task->first_cell >= tally->ncounts ||
	    !gbm_part_fits(task->first_summary, task->nmeasures, tally->nsummaries))
		return "task's totals are not in a record";
	for (uint32_t i = 0; i < task->nmeasures; i++)
	{
		const GbmMeasure *measure = &request->measures[task->first_measure + i];

		if ((measure->flags & GBM_MEASURE_SUM) &&
		    request->columns[measure->column].keys != GBM_NONE)
			return "tally sums through a dictionary";
	}
	for (uint32_t i = 0; i < task->naxes && fault == NULL; i++)
		fault = check_axis(request, task, i);
	return fault;
}
