/*
 * tallies.c
 *	  Gathers an attempt's tables and seeds within its memory, and has each request evaluated.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/tallies.h"

/* However low work_mem is.  It holds the seeds of a pending list of the default size. */
#define MIN_BYTES ((Size) 8 * 1024 * 1024)

/* A seed's strings are named by 24 bits, and its values are copied into a request. */
#define MAX_BYTES ((Size) 128 * 1024 * 1024)

Size
gbm_tallies_memory_limit(void)
{
	return Min(Max(get_hash_memory_limit(), MIN_BYTES), MAX_BYTES);
}

static void
fail(GbmTallies *tallies, const char *failure)
{
	if (tallies->failure == NULL)
		tallies->failure = failure;
}

/* A group matters to the engine only if it might keep the group back. */
static void
note_seed(GbmGroups *groups, const GbmGroupKey *key)
{
	GbmTallies *tallies = groups->tallies;
	const GbmGrouping *grouping = key->grouping;

	if (grouping->distinct < 0 && tallies->shortlist.nbest == 0 &&
	    tallies->shortlist.nconditions == 0)
		return;
	if (tallies->seed_context->mem_allocated > gbm_tallies_memory_limit())
	{
		fail(tallies, "too many rows are in the heap or pending");
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(tallies->seed_context);
	GbmGroupKey *seed = palloc(sizeof(GbmGroupKey) + grouping->naxes * sizeof(NullableDatum));

	*seed = (GbmGroupKey){grouping, (NullableDatum *) (seed + 1)};
	for (int i = 0; i < grouping->naxes; i++)
	{
		seed->values[i] = key->values[i];
		if (!key->values[i].isnull)
			seed->values[i].value =
				gbm_order_copy(grouping->orders[i], key->values[i].value, CurrentMemoryContext);
	}
	tallies->seeds = lappend(tallies->seeds, seed);
	MemoryContextSwitchTo(caller);
}

static void
create_values(GbmTallies *tallies, const GbmSortedInput *input, bool is_key)
{
	if (tallies->values[input->input] == NULL)
		tallies->values[input->input] = gbm_tally_values_create(input, is_key);
	tallies->ninputs = Max(tallies->ninputs, input->input + 1);
}

void
gbm_tallies_begin(GbmGroups *groups, List *passes, const GbmBoundShortlist *shortlist)
{
	const GbmAggregation *aggregation = groups->aggregation;
	MemoryContext context =
		AllocSetContextCreate(groups->context, "gpubitmap tallies", 0, 8192, 1024 * 1024);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmTallies *tallies = groups->tallies = palloc(sizeof(GbmTallies));

	*tallies = (GbmTallies){
		.context = context,
		.groups = groups,
		.shortlist = *shortlist,
		.values = palloc0((aggregation->nkeys + 2 * (Size) aggregation->naccumulators) *
	                      sizeof(GbmTallyValues *)),
		.seed_context =
			AllocSetContextCreate(groups->context, "gpubitmap seeds", 0, 8192, 1024 * 1024)};
	for (int key = 0; key < aggregation->nkeys; key++)
		create_values(tallies, &aggregation->keys[key], true);
	for (int i = 0; i < aggregation->naccumulators; i++)
	{
		if (gbm_asks(&aggregation->accumulators[i], GBM_ASKS_AXIS))
			create_values(tallies, &aggregation->accumulators[i].argument, false);
	}
	for (int set = 0; set < aggregation->nsets; set++)
		tallies->requests[set] = gbm_tally_request_create(groups, set, passes, tallies->values);
	groups->note_row = note_seed;
	MemoryContextSwitchTo(caller);
}

void
gbm_tallies_admit(GbmTallies *tallies, const GbmScope *driver, GbmAxisSource *sources,
                  ExprContext *econtext)
{
	for (int i = 0; i < tallies->ninputs; i++)
	{
		if (tallies->values[i] != NULL &&
		    !gbm_tally_values_admit(tallies->values[i], driver, &sources[i], econtext))
			fail(tallies, "a key cannot be compared by an engine");
	}
}

void
gbm_tallies_add(GbmTallies *tallies, const GbmCountedTable *table)
{
	Size max_bytes =
		gbm_tallies_memory_limit() - Min(tallies->held_bytes, gbm_tallies_memory_limit());

	tallies->readers = lappend(tallies->readers, table->reader);
	for (int set = 0; set < tallies->groups->aggregation->nsets; set++)
	{
		if (tallies->failure == NULL && table->reader->expired == NULL &&
		    !gbm_tally_request_add(tallies->requests[set], table, max_bytes))
			fail(tallies, "the request is too large");
	}
	if (table->reader->expired != NULL)
		fail(tallies, "an index could not be read");
}

void
gbm_tallies_hold_memory(GbmTallies *tallies, MemoryContext context)
{
	tallies->held_bytes += MemoryContextMemAllocated(context, true);
}

static void
finish(GbmTallies *tallies, GbmTallyCounts *counts)
{
	ListCell *cell;

	foreach (cell, tallies->seeds)
	{
		const GbmGroupKey *seed = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		gbm_tally_request_seed(tallies->requests[seed->grouping->set], seed);
	}
	counts->nseeds += list_length(tallies->seeds);
	for (int i = 0; i < tallies->ninputs; i++)
	{
		if (tallies->values[i] != NULL && gbm_tally_values_are_ambiguous(tallies->values[i]))
			fail(tallies, "equal keys are spelt differently");
	}
	for (int set = 0; set < tallies->groups->aggregation->nsets && tallies->failure == NULL; set++)
		tallies->failure =
			gbm_tally_request_finish(tallies->requests[set], &tallies->shortlist, counts);
}

GbmTallyOutcome
gbm_tallies_end(GbmTallies *tallies, GbmTallyCounts *counts)
{
	MemoryContext caller = MemoryContextSwitchTo(tallies->context);
	ListCell *cell;

	tallies->groups->tallies = NULL;
	tallies->groups->note_row = NULL;
	if (tallies->failure == NULL)
		finish(tallies, counts);

	GbmTallyOutcome outcome = tallies->failure == NULL ? GBM_TALLY_DONE : GBM_TALLY_FAILED;

	foreach (cell, tallies->readers)
	{
		if (!gbm_reader_end_attempt(lfirst(cell)))
			outcome = GBM_TALLY_EXPIRED;
	}
	if (outcome != GBM_TALLY_DONE)
		counts->latest_failure =
			outcome == GBM_TALLY_EXPIRED ? "an index kept being rewritten" : tallies->failure;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(tallies->seed_context);
	MemoryContextDelete(tallies->context);
	return outcome;
}
