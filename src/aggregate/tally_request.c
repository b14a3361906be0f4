/*
 * tally_request.c
 *	  Writes a tally's tasks and seeds, divides it until its portions fit, and reads its groups.
 *
 * Segments whose measures mean the same share a run: a count and some summaries of each record.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/measure_list.h"
#include "aggregate/tally_request.h"
#include "query/bind/lookup.h"

#define MIN_CAPACITY 256

/* A portion that overflows is cut in four.  Each takes a pass over all the matches. */
#define BITS_PER_CUT 2
#define MAX_PORTION_BITS_ON_GPU 12
#define MAX_PORTION_BITS_ON_CPU 6

/* A summary's halves must not overflow, and a GPU needs a bit for each row. */
#define MAX_ROWS 4e9

struct GbmTallyRequest
{
	MemoryContext context;
	GbmGroups *groups;
	GbmTallyValues *const *values;
	const GbmGrouping *by_keys; /* those of the arguments follow it */
	int narguments;
	List *passes;
	List *runs;
	GbmRequestParts *parts;
	GbmTallyStrings strings;
};

uint32
gbm_tally_max_portion_bits(bool on_gpu)
{
	return on_gpu ? MAX_PORTION_BITS_ON_GPU : MAX_PORTION_BITS_ON_CPU;
}

uint32
gbm_tally_capacity(uint32 row_words)
{
	Size ngroups = get_hash_memory_limit() / ((row_words + 1) * sizeof(uint64));

	return Min(Max(ngroups, MIN_CAPACITY), Min(GBM_MAX_RESULT_ROWS, GBM_MAX_SUMMARIES / row_words));
}

GbmTallyRequest *
gbm_tally_request_create(GbmGroups *groups, int set, List *passes, GbmTallyValues *const *values)
{
	GbmTallyRequest *request = palloc(sizeof(GbmTallyRequest));
	int ngroupings = groups->ngroupings / groups->aggregation->nsets;
	MemoryContext caller = CurrentMemoryContext;
	ListCell *cell;

	*request = (GbmTallyRequest){.context = caller,
	                             .groups = groups,
	                             .values = values,
	                             .by_keys = groups->groupings + (Size) set * ngroupings,
	                             .narguments = ngroupings - 1};
	foreach (cell, passes)
	{
		if (((const GbmPass *) lfirst(cell))->grouping->set == set)
			request->passes = lappend(request->passes, lfirst(cell));
	}
	initStringInfo(&request->strings.ends);
	initStringInfo(&request->strings.bytes);
	request->parts = gbm_parts_begin(GBM_OUTPUT_GROUPS);
	request->parts->header.tally =
		(GbmTally){.nkeys = request->by_keys->naxes, .ncounts = request->narguments};
	MemoryContextSwitchTo(caller);
	return request;
}

/* The place in tally_keys[] of a grouping's axis. */
static uint32
key_of(const GbmTallyRequest *request, const GbmGrouping *grouping, int axis)
{
	return axis < request->by_keys->naxes ? axis : axis + (grouping - request->by_keys - 1);
}

/* The first counts are those of the arguments. */
static const GbmCellRun *
find_run(GbmTallyRequest *request, const GbmPass *pass, const GbmCountedTable *table,
         const GbmCountedSegment *segment)
{
	GbmTally *tally = &request->parts->header.tally;
	ListCell *cell;

	foreach (cell, request->runs)
	{
		const GbmCellRun *run = lfirst(cell);

		if (run->pass == pass && gbm_run_reads_alike(run, segment))
			return run;
	}

	GbmCellRun *run = palloc(sizeof(GbmCellRun));

	*run = (GbmCellRun){.pass = pass,
	                    .table = table,
	                    .segment = segment,
	                    .first_cell = pass->grouping != request->by_keys
	                                      ? pass->grouping - request->by_keys - 1
	                                      : tally->ncounts++,
	                    .first_summary = tally->nsummaries,
	                    .nmeasures = list_length(gbm_pass_measures(pass, segment))};
	tally->nsummaries += run->nmeasures;
	request->runs = lappend(request->runs, run);
	return run;
}

static void
attach(GbmTallyRequest *request, const GbmCellRun *run, const GbmCountedSegment *segment,
       GbmTask *task)
{
	const GbmGrouping *grouping = run->pass->grouping;

	task->naxes = grouping->naxes;
	task->nmeasures = run->nmeasures;
	task->first_cell = run->first_cell;
	task->first_summary = run->first_summary;
	for (int i = 0; i < grouping->naxes; i++)
	{
		int input = grouping->inputs[i];
		GbmAxis *axis = gbm_tally_values_append(request->values[input], &segment->axes[input],
		                                        request->parts, &request->strings);

		axis->key = key_of(request, grouping, i);
	}
	gbm_measure_list_append(gbm_pass_measures(run->pass, segment), request->parts);
	request->parts->cpu_bytes += (double) task->nrows * (grouping->naxes + 1) * sizeof(uint64);
}

static uint64
record_words(const GbmTally *tally)
{
	return tally->ncounts + (uint64) tally->nsummaries * GBM_SUMMARY_WORDS;
}

bool
gbm_tally_request_add(GbmTallyRequest *request, const GbmCountedTable *table, Size max_bytes)
{
	GbmRequestParts *parts = request->parts;
	MemoryContext caller = MemoryContextSwitchTo(parts->context);
	List *batches = NIL;
	ListCell *segment;
	ListCell *pass;
	ListCell *batch;

	foreach (pass, request->passes)
	{
		int filter = ((const GbmPass *) lfirst(pass))->filter;
		GbmSelection selection = table->selection;

		if (filter != GBM_NO_INPUT)
			selection.filter = gbm_filter_join(
				GBM_FILTER_AND, list_make2((void *) selection.filter, table->conditions[filter]));
		batches = lappend(batches, gbm_batch_begin(parts, table->reader, &selection));
	}
	foreach (segment, table->segments)
	{
		const GbmCountedSegment *counted = lfirst(segment);

		forboth (pass, request->passes, batch, batches)
		{
			GbmTask *task = gbm_batch_add(lfirst(batch), counted->number, GBM_NONE);

			if (task != NULL)
				attach(request, find_run(request, lfirst(pass), table, counted), counted, task);
		}
		if (MemoryContextMemAllocated(request->context, true) > max_bytes)
			break;
	}
	foreach (batch, batches)
		gbm_batch_finish(lfirst(batch));
	MemoryContextSwitchTo(caller);
	return MemoryContextMemAllocated(request->context, true) <= max_bytes &&
	       record_words(&parts->header.tally) <= GBM_MAX_TALLY_WORDS && parts->nrows < MAX_ROWS &&
	       parts->map_bytes <= 2 * gbm_lookup_memory_limit() + max_bytes &&
	       GBM_PART_COUNT(parts->blobs, GbmBlobInfo) < GBM_MAX_TALLY_BLOBS / 2;
}

void
gbm_tally_request_seed(GbmTallyRequest *request, const GbmGroupKey *key)
{
	const GbmGrouping *grouping = key->grouping;

	for (int i = 0; i <= request->by_keys->naxes && request->runs != NIL; i++)
	{
		GbmSeedValue seed = {.key = GBM_NONE};

		if (i < grouping->naxes)
		{
			seed = (GbmSeedValue){0, key_of(request, grouping, i), key->values[i].isnull};
			if (!seed.is_null)
				seed.value = gbm_tally_values_of_seed(request->values[grouping->inputs[i]],
				                                      key->values[i].value, &request->strings);
		}
		gbm_part_append(&request->parts->seeds, &seed, sizeof(seed), 1);
	}
}

/* Returns the most groups that there can be. */
static double
append_keys(GbmTallyRequest *request)
{
	int nkeys = request->by_keys->naxes;
	double ngroups = 1;

	for (int k = 0; k < nkeys + request->narguments; k++)
	{
		int input =
			k < nkeys ? request->by_keys->inputs[k] : request->by_keys[k - nkeys + 1].inputs[nkeys];
		GbmTallyKey key = gbm_tally_values_describe(request->values[input]);

		key.count = Max(k - nkeys, 0);
		ngroups *= k < nkeys ? (double) key.nvalues + 1 : 1;
		gbm_part_append(&request->parts->tally_keys, &key, sizeof(key), 1);
	}
	return ngroups;
}

static void
append_seed_strings(GbmTallyRequest *request)
{
	const GbmTallyStrings *strings = &request->strings;
	StringInfo blob = &request->parts->seed_strings;

	request->parts->header.tally.nseed_strings = list_length(strings->seeds);
	if (strings->seeds == NIL)
		return;
	gbm_part_append(blob, &(uint32){0}, sizeof(uint32), 1);
	gbm_part_append(blob, strings->ends.data, 1, strings->ends.len);
	gbm_part_append(blob, strings->bytes.data, 1, strings->bytes.len);
}

static void
add_group(const GbmTallyRequest *request, const uint64 *row, uint64 nulls, uint32 nblobs)
{
	const GbmGrouping *grouping = request->by_keys;
	const uint64 *counts = row + grouping->naxes;
	const GbmSummary *summaries =
		(const GbmSummary *) (counts + request->parts->header.tally.ncounts);
	NullableDatum values[GBM_MAX_PARTS];
	ListCell *cell;

	for (int i = 0; i < grouping->naxes; i++)
		values[i] = (nulls >> i & 1)
		                ? GBM_SQL_NULL
		                : gbm_tally_values_restore(request->values[grouping->inputs[i]], row[i],
		                                           &request->strings, nblobs);

	GbmGroup *group = gbm_groups_find(request->groups, &(GbmGroupKey){grouping, values});

	foreach (cell, request->runs)
	{
		const GbmCellRun *run = lfirst(cell);
		uint64 count = counts[run->first_cell];

		if (run->pass->grouping != grouping)
			gbm_groups_accumulate(request->groups, group, run->pass->grouping->distinct,
			                      &(GbmState){.count = (int64) count});
		else if (count > 0)
			gbm_run_accumulate(run, count, summaries + run->first_summary, request->groups, group);
	}
}

/* Evaluating appends the tasks that fill maps, which the next portion must not find there. */
static bool
add_portion(GbmTallyRequest *request, GbmResult *result, MemoryContext of_group)
{
	GbmRequestParts *parts = request->parts;
	GbmRequestParts before = *parts;
	int nreaders = list_length(parts->readers);
	bool succeeded = gbm_parts_evaluate(parts, result);
	uint32 nblobs = GBM_PART_COUNT(parts->blobs, GbmBlobInfo);

	gbm_parts_roll_back(parts, &before);
	parts->readers = list_truncate(parts->readers, nreaders);

	MemoryContext caller = MemoryContextSwitchTo(of_group);

	for (Size i = 0; succeeded && !result->overflowed && i < result->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		add_group(request, result->codes + i * parts->header.row_codes, result->nulls[i], nblobs);
		MemoryContextReset(of_group);
	}
	MemoryContextSwitchTo(caller);
	return succeeded;
}

/*
 * Cuts the current portion, and all that follow it, in four.  Few groups may not divide at all, so
 * their arguments are divided.  No portion then has a group's scores, and all groups come back.
 */
static void
cut_portions(GbmTallyRequest *request, double most_groups)
{
	GbmRequestParts *parts = request->parts;
	GbmTally *tally = &parts->header.tally;

	if (tally->portion_bits == 0 && request->narguments > 0 &&
	    most_groups <= gbm_tally_capacity(parts->header.row_codes) / 16.0)
	{
		tally->divides_arguments = true;
		tally->nbest = 0;
		resetStringInfo(&parts->scores);
	}
	tally->portion_bits += BITS_PER_CUT;
	tally->portion <<= BITS_PER_CUT;
}

static const char *
add_portions(GbmTallyRequest *request, double most_groups, GbmTallyCounts *counts)
{
	GbmRequestHeader *header = &request->parts->header;
	MemoryContext of_group =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap cell", ALLOCSET_DEFAULT_SIZES);
	GbmResult result = {
		.nulls = palloc(header->capacity * sizeof(uint64)),
		.codes = palloc_extended((Size) header->capacity * header->row_codes * sizeof(uint64),
	                             MCXT_ALLOC_HUGE)};

	while (header->tally.portion >> header->tally.portion_bits == 0)
	{
		if (!add_portion(request, &result, of_group))
			return "an index could not be read";
		if (result.overflowed)
			cut_portions(request, most_groups);

		/* A CPU may stand in for the GPU at any call. */
		if (header->tally.portion_bits >
		    gbm_tally_max_portion_bits(*gbm_dispatch_cpu_reason() == '\0'))
			return "the groups need too many portions";
		if (result.overflowed)
			continue;
		header->tally.portion++;
		counts->nportions++;
		counts->ngroups += result.nrows;
	}
	pfree(result.codes);
	pfree(result.nulls);
	return NULL;
}

const char *
gbm_tally_request_finish(GbmTallyRequest *request, const GbmBoundShortlist *shortlist,
                         GbmTallyCounts *counts)
{
	GbmRequestParts *parts = request->parts;
	GbmRequestHeader *header = &parts->header;

	if (request->runs == NIL)
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(parts->context);
	double most_groups = append_keys(request);

	append_seed_strings(request);
	if (header->tally.nkeys > 0)
		gbm_scores_append(request->groups->aggregation, shortlist, request->runs, parts);
	header->row_codes = header->tally.nkeys + (uint32) record_words(&header->tally);
	header->capacity = (uint32) Min(gbm_tally_capacity(header->row_codes),
	                                Max(Min(most_groups, parts->nrows), MIN_CAPACITY));

	const char *failure = add_portions(request, most_groups, counts);

	MemoryContextSwitchTo(caller);
	return failure;
}
