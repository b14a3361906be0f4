/*
 * bands.c
 *	  Takes steps by the first key, and by each further key among rows that tie too heavily.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "query/request/bands.h"

/* Fewer rows than this that were fetched in vain are no reason to find out what is hidden. */
#define MIN_MISSED_ROWS 8

/* The matches that tie in all earlier keys, in the order of the next. */
typedef struct Level
{
	MemoryContext context;
	GbmHistogram *histogram;
} Level;

struct GbmBands
{
	GbmReader *reader;
	GbmRowOrder *order;
	const GbmFilter *filter;
	MemoryContext context;
	GbmVisibility *visibility; /* NULL while hidden rows are counted like others */

	Level levels[GBM_MAX_ORDER_KEYS];
	NullableDatum values[GBM_MAX_ORDER_KEYS]; /* of each level's latest step */
	int nlevels;
	double ntied; /* unless 0, the next band has so many rows that equal those values */

	GbmBand band;
	MemoryContext band_context; /* or NULL before the first */
};

static GbmCut
cut_at(const GbmBands *bands, int nvalues, bool is_after)
{
	GbmCut cut = {.nvalues = nvalues, .is_after = is_after};

	memcpy(cut.values, bands->values, nvalues * sizeof(NullableDatum));
	return cut;
}

/* The bounds stand first, so that a segment which they rule out is spared the other lookups. */
static GbmFilter *
matches_between(const GbmBands *bands, const GbmCut *from, const GbmCut *to)
{
	return gbm_filter_join(GBM_FILTER_AND, list_make2(gbm_filter_between(bands->order, from, to),
	                                                  (void *) bands->filter));
}

static void
enter_level(GbmBands *bands, double nrows)
{
	int key = bands->nlevels++;
	Level *level = &bands->levels[key];
	GbmCut from = cut_at(bands, key, false);
	GbmCut to = cut_at(bands, key, true);

	level->context =
		AllocSetContextCreate(bands->context, "gpubitmap histogram", ALLOCSET_SMALL_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(level->context);

	level->histogram = gbm_histogram_create(bands->reader, &bands->order->keys[key],
	                                        matches_between(bands, &from, &to), nrows);
	MemoryContextSwitchTo(caller);
}

GbmBands *
gbm_bands_create(GbmReader *reader, GbmRowOrder *order, const GbmFilter *filter, double nrows)
{
	GbmBands *bands = palloc(sizeof(GbmBands));

	*bands = (GbmBands){
		.reader = reader, .order = order, .filter = filter, .context = CurrentMemoryContext};
	if (!gbm_filter_is(filter, GBM_NO))
		enter_level(bands, nrows);
	return bands;
}

/* Finds where the band ends, and adds up its rows. */
static GbmCut
find_cut(GbmBands *bands, double nwanted)
{
	GbmBand *band = &bands->band;

	for (;;)
	{
		Level *level = &bands->levels[bands->nlevels - 1];
		GbmStep step = gbm_histogram_step(level->histogram, nwanted, bands->visibility);
		double nsure = step.ntied > 0 ? Max(0, step.min_rows - step.ntied) : step.min_rows;

		band->min_rows += nsure;
		band->max_rows += step.max_rows - step.ntied;
		if (step.is_last)
		{
			MemoryContextDelete(level->context);
			return cut_at(bands, --bands->nlevels, true);
		}
		bands->values[bands->nlevels - 1] = step.value;
		if (step.ntied == 0 || bands->nlevels == bands->order->nkeys)
		{
			bands->ntied = step.ntied;
			return cut_at(bands, bands->nlevels, step.ntied == 0);
		}
		enter_level(bands, step.ntied);
		nwanted = Max(1, nwanted - nsure);
	}
}

static GbmCut
copy_cut(const GbmRowOrder *order, GbmCut cut)
{
	for (int i = 0; i < cut.nvalues; i++)
	{
		const GbmKeyType *type = order->keys[i].type;

		if (!cut.values[i].isnull)
			cut.values[i].value = datumCopy(cut.values[i].value, type->typbyval, type->typlen);
	}
	return cut;
}

const GbmBand *
gbm_bands_next(GbmBands *bands, double nwanted)
{
	if (bands->nlevels == 0)
		return NULL;

	MemoryContext context =
		AllocSetContextCreate(bands->context, "gpubitmap band", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmBand *band = &bands->band;

	*band = (GbmBand){.from = copy_cut(bands->order, band->to),
	                  .min_rows = bands->ntied,
	                  .max_rows = bands->ntied,
	                  .is_tied = bands->ntied > 0,
	                  .skips_hidden = bands->visibility != NULL};
	if (bands->band_context != NULL)
		MemoryContextDelete(bands->band_context);
	bands->band_context = context;
	bands->ntied = 0;
	band->to = copy_cut(bands->order, band->is_tied ? cut_at(bands, bands->nlevels, true)
	                                                : find_cut(bands, nwanted));
	band->filter = matches_between(bands, &band->from, &band->to);
	MemoryContextSwitchTo(caller);
	return band;
}

bool
gbm_bands_note_visible(GbmBands *bands, Relation heap, double nrows)
{
	GbmReader *reader = bands->reader;

	if (bands->visibility != NULL || bands->band.min_rows - nrows < Max(nrows, MIN_MISSED_ROWS) ||
	    !IsMVCCSnapshot(reader->snapshot) || !gbm_can_skip_heap())
		return false;

	MemoryContext caller = MemoryContextSwitchTo(bands->context);

	bands->visibility = gbm_visibility_create(heap, reader->snapshot, &reader->counts->visibility);
	MemoryContextSwitchTo(caller);
	return true;
}
