/*
 * histogram.c
 *	  Merges the ladders of all segments by value, and refines them where a step would end.
 *
 * Each segment has codes of its own.  So its rungs are counted in those, and only the few ends of
 * rungs that the merge comes to are read from a dictionary.  Rungs that are not counted yet take
 * part with a guess, which is how a segment whose values all come later is never looked at.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "query/request/histogram.h"
#include "query/request/refine.h"

/* A guess is the estimate divided by this, and it is divided again each time that it was needed. */
#define FIRST_DOUBT 8.0
#define FURTHER_DOUBT 64.0

struct GbmHistogram
{
	GbmReader *reader;
	GbmOrderKey *key;
	const GbmFilter *filter;
	double expected_rows;
	MemoryContext context;
	bool has_stepped;
	NullableDatum passed; /* the value of the latest step */

	MemoryContext ladder_context;
	uint64 view_generation; /* of the ladders; 0 if they must be made */
	const GbmVisibility *visibility;
	GbmLadder *ladders;
	int nladders;
	double guessed_share; /* of the rows of a rung that is not counted, those taken to match */
};

/* How far a merge has come on one ladder. */
typedef struct Climb
{
	GbmLadder *ladder;
	uint32 rung;
	NullableDatum value; /* a copy of that at the end of the rung */
} Climb;

/* One attempt to find a step. */
typedef struct Search
{
	GbmHistogram *histogram;
	double nwanted;
	GbmVisibility *visibility;
	MemoryContext scratch; /* for one value */
	GbmStep step;
} Search;

/* The rungs that reach into a step, by what must be done about them. */
typedef struct Survey
{
	GbmRungSpan *uncounted;
	int nuncounted;
	GbmRungSpan *crossing; /* rungs with several values, of which the step's may be one */
	int ncrossing;
	double nrows_before;
	double nrows_crossing;
	double nrows_tied;
} Survey;

GbmHistogram *
gbm_histogram_create(GbmReader *reader, GbmOrderKey *key, const GbmFilter *filter, double nrows)
{
	GbmHistogram *histogram = palloc(sizeof(GbmHistogram));

	*histogram = (GbmHistogram){.reader = reader,
	                            .key = key,
	                            .filter = filter,
	                            .expected_rows = nrows,
	                            .context = CurrentMemoryContext,
	                            .passed.isnull = true};
	histogram->ladder_context = AllocSetContextCreate(CurrentMemoryContext, "gpubitmap ladders",
	                                                  ALLOCSET_START_SMALL_SIZES);
	return histogram;
}

static void
make_ladders(GbmHistogram *histogram, const GbmVisibility *visibility)
{
	GbmReader *reader = histogram->reader;
	const GbmView *view = reader->views[0];
	double nrows = 1;

	MemoryContextReset(histogram->ladder_context);

	MemoryContext caller = MemoryContextSwitchTo(histogram->ladder_context);

	histogram->ladders = palloc((view->nsegments + 1) * sizeof(GbmLadder));
	histogram->nladders = view->nsegments;
	for (int i = 0; i < view->nsegments; i++)
	{
		gbm_ladder_of_segment(&histogram->ladders[i], reader, histogram->key, histogram->filter, i);
		nrows += view->segments[i].nrows;
	}
	if (view->pending_bytes > 0)
		gbm_ladder_of_pending_rows(&histogram->ladders[histogram->nladders++], reader,
		                           histogram->key, histogram->filter);
	MemoryContextSwitchTo(caller);
	histogram->guessed_share = Min(1, histogram->expected_rows / nrows) / FIRST_DOUBT;
	histogram->view_generation = reader->view_generation;
	histogram->visibility = visibility;
}

/* Values may be long, so each is freed when its place is taken.  The place starts as NULL. */
static void
keep_value(const GbmKeyType *type, NullableDatum *place, NullableDatum value)
{
	if (!place->isnull && !type->typbyval)
		pfree(DatumGetPointer(place->value));
	*place = value;
	if (!value.isnull)
		place->value = datumCopy(value.value, type->typbyval, type->typlen);
}

/* The value lasts until the next one is read. */
static NullableDatum
read_value(Search *search, const GbmLadder *ladder, uint64 rank)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(search->scratch);

	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	NullableDatum value = gbm_ladder_value(ladder, rank);

	MemoryContextSwitchTo(caller);
	return value;
}

static int
compare_rank(Search *search, const GbmLadder *ladder, uint64 rank, NullableDatum value)
{
	return gbm_order_compare(ladder->key, read_value(search, ladder, rank), value);
}

/* The number of the ladder's rungs that end before the value, or also at it. */
static uint32
count_rungs_to(Search *search, const GbmLadder *ladder, NullableDatum value, bool is_inclusive)
{
	uint32 low = 0;

	for (uint32 high = ladder->nrungs; low < high;)
	{
		uint32 middle = low == 0 ? 0 : low + (high - low) / 2;

		if (compare_rank(search, ladder, ladder->rungs[middle].last, value) < (int) is_inclusive)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A binaryheap has its greatest member on top. */
static int
compare_climbs(Datum a, Datum b, void *key)
{
	return gbm_order_compare(key, ((Climb *) DatumGetPointer(b))->value,
	                         ((Climb *) DatumGetPointer(a))->value);
}

/* False if the ladder has no such rung. */
static bool
climb_to(Search *search, Climb *climb, uint32 rung)
{
	GbmLadder *ladder = climb->ladder;

	climb->rung = rung;
	if (rung < ladder->nrungs)
		keep_value(ladder->key->type, &climb->value,
		           read_value(search, ladder, ladder->rungs[rung].last));
	return rung < ladder->nrungs;
}

/* Ends the step at the least value up to which whole rungs have the wanted rows. */
static void
merge_ladders(Search *search)
{
	GbmHistogram *histogram = search->histogram;
	Climb *climbs = palloc(histogram->nladders * sizeof(Climb));
	binaryheap *heap = binaryheap_allocate(histogram->nladders, compare_climbs, histogram->key);

	for (int i = 0; i < histogram->nladders; i++)
	{
		climbs[i] = (Climb){.ladder = &histogram->ladders[i], .value.isnull = true};
		if (histogram->has_stepped)
			gbm_ladder_drop(climbs[i].ladder,
			                count_rungs_to(search, climbs[i].ladder, histogram->passed, true));
		if (climb_to(search, &climbs[i], 0))
			binaryheap_add(heap, PointerGetDatum(&climbs[i]));
	}
	search->step = (GbmStep){.is_last = true};
	while (!binaryheap_empty(heap))
	{
		Climb *climb = (Climb *) DatumGetPointer(binaryheap_first(heap));
		const GbmRung *rung = &climb->ladder->rungs[climb->rung];

		search->step.min_rows += rung->nrows * (rung->is_counted ? 1 : histogram->guessed_share);
		if (search->step.min_rows >= search->nwanted)
		{
			search->step.is_last = false;
			search->step.value = climb->value;
			return;
		}
		if (climb_to(search, climb, climb->rung + 1))
			binaryheap_replace_first(heap, PointerGetDatum(climb));
		else
			binaryheap_remove_first(heap);
	}
}

static void
survey_ladder(Search *search, GbmLadder *ladder, Survey *survey)
{
	NullableDatum value = search->step.value;
	uint32 nbefore =
		search->step.is_last ? ladder->nrungs : count_rungs_to(search, ladder, value, false);
	GbmRungSpan uncounted = {ladder, 0, 0};
	bool has_crossing = false;

	for (uint32 i = 0; i < ladder->nrungs; i++)
	{
		const GbmRung *rung = &ladder->rungs[i];
		int start = i < nbefore ? -1 : compare_rank(search, ladder, rung->first, value);

		if (start > 0)
			break;
		uncounted.end++;
		if (!rung->is_counted)
			continue;
		uncounted.first++;
		if (i < nbefore)
			survey->nrows_before += rung->nrows;
		else if (rung->first == rung->last ||
		         (start == 0 && compare_rank(search, ladder, rung->last, value) == 0))
			survey->nrows_tied += rung->nrows;
		else
		{
			if (!has_crossing)
				survey->crossing[survey->ncrossing++] = (GbmRungSpan){ladder, i, i + 1};
			has_crossing = true;
			survey->nrows_crossing += rung->nrows;
		}
	}
	if (uncounted.first < uncounted.end)
		survey->uncounted[survey->nuncounted++] = uncounted;
}

/* Either completes the step, or refines the rungs that leave it in doubt and returns false. */
static bool
try_step(Search *search)
{
	GbmHistogram *histogram = search->histogram;
	double nspare = Max(search->nwanted / 2, GBM_SPARE_ROWS);
	Survey survey = {.uncounted = palloc(histogram->nladders * sizeof(GbmRungSpan)),
	                 .crossing = palloc(histogram->nladders * sizeof(GbmRungSpan))};

	merge_ladders(search);
	for (int i = 0; i < histogram->nladders; i++)
		survey_ladder(search, &histogram->ladders[i], &survey);
	if (histogram->reader->expired != NULL)
		return true;
	if (survey.nuncounted > 0)
	{
		gbm_ladders_refine(survey.uncounted, survey.nuncounted, histogram->filter,
		                   search->visibility);
		histogram->guessed_share /= FURTHER_DOUBT;
		return false;
	}
	if (survey.nrows_crossing > nspare)
	{
		gbm_ladders_refine(survey.crossing, survey.ncrossing, histogram->filter,
		                   search->visibility);
		return false;
	}
	search->step.max_rows = survey.nrows_before + survey.nrows_crossing + survey.nrows_tied;
	search->step.ntied = survey.nrows_tied > nspare ? survey.nrows_tied : 0;
	return true;
}

static void
find_step(void *argument)
{
	Search *search = argument;
	GbmHistogram *histogram = search->histogram;
	GbmReader *reader = histogram->reader;

	if (search->visibility != NULL)
		gbm_reader_fix_visibility(
			reader, search->visibility,
			(GbmWindow){0, RelationGetNumberOfBlocks(search->visibility->heap)});
	if (histogram->view_generation != reader->view_generation ||
	    histogram->visibility != search->visibility)
		make_ladders(histogram, search->visibility);
	search->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap value", ALLOCSET_SMALL_SIZES);
	while (!try_step(search))
		CHECK_FOR_INTERRUPTS();
	if (reader->expired != NULL || search->step.is_last)
		return;

	MemoryContext caller = MemoryContextSwitchTo(histogram->context);

	keep_value(histogram->key->type, &histogram->passed, search->step.value);
	MemoryContextSwitchTo(caller);
	histogram->has_stepped = true;
}

GbmStep
gbm_histogram_step(GbmHistogram *histogram, double nwanted, GbmVisibility *visibility)
{
	Search search = {.histogram = histogram, .nwanted = nwanted, .visibility = visibility};

	gbm_reader_run(histogram->reader, find_step, &search);
	search.step.value = histogram->passed;
	return search.step;
}
