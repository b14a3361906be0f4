/*
 * functions.c
 *	  The SQL functions that describe, compact and prewarm an index.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/target.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "segment/census.h"
#include "segment/column/dictionary.h"
#include "segment/maintain/maintenance.h"
#include "segment/view.h"
#include "service/client/dispatch.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

/* A row map and a dead bitmap, and for each column its bitmaps and its keys. */
#define MAX_SEGMENT_BLOBS (2 + 2 * INDEX_MAX_KEYS)

typedef struct Prewarm
{
	GbmCaller caller;
	uint32 nblobs;
	const GbmBlob *blobs[MAX_SEGMENT_BLOBS];
	GbmBlobInfo infos[MAX_SEGMENT_BLOBS];
	uint64 nbytes; /* of all segments so far */
} Prewarm;

static const char *const encoding_names[] = {
	[GBM_ENCODING_EQUALITY] = "equality",
	[GBM_ENCODING_SLICED] = "sliced",
	[GBM_ENCODING_ELEMENTS] = "elements",
};

static const char *const scaling_names[] = {
	[GBM_SCALING_UNTRIED] = "format 1",
	[GBM_SCALING_DECLINED] = "unscaled",
	[GBM_SCALING_USED] = "scaled",
};

static void
describe_column(ReturnSetInfo *result, const GbmView *view, int number, int column)
{
	const GbmSegment *segment = &view->segments[number];
	const GbmSegmentColumn *stored = &segment->columns[column];
	bool by_offset = stored->ndistinct > 0 && stored->dictionary.nbytes == 0;
	Datum values[] = {
		Int32GetDatum(number + 1),
		NameGetDatum(&TupleDescAttr(RelationGetDescr(view->index), column)->attname),
		Int64GetDatum(segment->nrows),
		Int64GetDatum(segment->ndead),
		Int64GetDatum(stored->ndistinct),
		Int64GetDatum(stored->nnulls),
		CStringGetTextDatum(encoding_names[stored->encoding]),
		CStringGetTextDatum(by_offset ? "offset" : "dictionary"),
		Int64GetDatum((int64) (stored->dictionary.nbytes + stored->bitmaps.nbytes)),
		Int64GetDatum(segment->first_block),
		Int64GetDatum(segment->last_block),
	};
	bool isnull[lengthof(values)] = {0};

	CHECK_FOR_INTERRUPTS();
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

PG_FUNCTION_INFO_V1(gpubitmap_info);

Datum
gpubitmap_info(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);

	GbmTarget target = gbm_target_open(PG_GETARG_OID(0), AccessShareLock, GBM_NEEDS_NOTHING);
	const GbmView *view = gbm_view_fix(target.index, false);

	for (int number = 0; number < view->nsegments; number++)
		for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(target.index); column++)
			describe_column((ReturnSetInfo *) fcinfo->resultinfo, view, number, column);
	gbm_target_close(&target);
	PG_RETURN_VOID();
}

static void
describe_scaling(ReturnSetInfo *result, const GbmView *view, int number, int column)
{
	const GbmSegmentColumn *stored = &view->segments[number].columns[column];
	bool unscaled = !gbm_column_is_scaled(stored);
	Datum values[] = {
		Int32GetDatum(number + 1),
		NameGetDatum(&TupleDescAttr(RelationGetDescr(view->index), column)->attname),
		CStringGetTextDatum(scaling_names[stored->scaling.state]),
		Int32GetDatum(stored->scaling.scale),
		Int64GetDatum(stored->scaling.nstrays),
	};
	bool isnull[lengthof(values)] = {false, false, false, unscaled, unscaled};

	CHECK_FOR_INTERRUPTS();
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

PG_FUNCTION_INFO_V1(gpubitmap_scales);

Datum
gpubitmap_scales(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);

	GbmTarget target = gbm_target_open(PG_GETARG_OID(0), AccessShareLock, GBM_NEEDS_NOTHING);
	const GbmKeyType *types = gbm_key_types(target.index);
	const GbmView *view = gbm_view_fix(target.index, false);

	for (int number = 0; number < view->nsegments; number++)
		for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(target.index); column++)
			if (types[column].is_scalable)
				describe_scaling((ReturnSetInfo *) fcinfo->resultinfo, view, number, column);
	gbm_target_close(&target);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(gpubitmap_space);

Datum
gpubitmap_space(PG_FUNCTION_ARGS)
{
	GbmTarget target = gbm_target_open(PG_GETARG_OID(0), AccessShareLock, GBM_NEEDS_NOTHING);
	GbmCensus census = gbm_census(target.index);
	Datum values[] = {
		Int32GetDatum(census.nsegments),     Int64GetDatum(census.pages),
		Int64GetDatum(census.segment_pages), Int64GetDatum(census.pending_pages),
		Int64GetDatum(census.free_pages),    Int64GetDatum(census.orphaned_pages),
	};
	bool isnull[lengthof(values)] = {0};
	TupleDesc description;

	gbm_target_close(&target);
	if (get_call_result_type(fcinfo, NULL, &description) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}

PG_FUNCTION_INFO_V1(gpubitmap_compact);

Datum
gpubitmap_compact(PG_FUNCTION_ARGS)
{
	PreventCommandDuringRecovery("gpubitmap_compact()");

	GbmTarget target =
		gbm_target_open(PG_GETARG_OID(0), ShareUpdateExclusiveLock, GBM_NEEDS_MAINTAIN);

	gbm_maintain_fully(target.index);
	gbm_target_close(&target);
	PG_RETURN_VOID();
}

static bool
read_for_prewarm(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination)
{
	return gbm_blob_read(caller->index, ((Prewarm *) caller)->blobs[blob], offset, nbytes,
	                     destination);
}

static void
offer(Prewarm *prewarm, const GbmBlob *blob, GbmBlobInfo info)
{
	prewarm->blobs[prewarm->nblobs] = blob;
	prewarm->infos[prewarm->nblobs++] = info;
	prewarm->nbytes += blob->nbytes;
}

static bool
prewarm_segment(Prewarm *prewarm, const GbmKeyType *types, const GbmSegment *segment)
{
	prewarm->nblobs = 0;
	offer(prewarm, &segment->row_map, gbm_segment_row_map_info(segment));
	if (segment->ndead > 0)
		offer(prewarm, &segment->dead, gbm_segment_dead_info(segment));
	for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(prewarm->caller.index);
	     column++)
	{
		const GbmSegmentColumn *stored = &segment->columns[column];

		offer(prewarm, &stored->bitmaps, gbm_segment_bitmaps_info(segment, column));

		/* A dictionary of strings may be huge, so it waits for a query that reads it. */
		if (gbm_column_has_keys(&types[column], stored) && !types[column].is_array &&
		    stored->dictionary.nbytes > 0)
			offer(prewarm, &stored->dictionary, gbm_segment_keys_info(segment, column));
	}
	return gbm_dispatch_prewarm(&prewarm->caller, prewarm->infos, prewarm->nblobs);
}

PG_FUNCTION_INFO_V1(gpubitmap_prewarm);

/* A segment that is merged away meanwhile is skipped.  Unlike a query, this takes no new view. */
Datum
gpubitmap_prewarm(PG_FUNCTION_ARGS)
{
	GbmTarget target = gbm_target_open(PG_GETARG_OID(0), AccessShareLock, GBM_NEEDS_SELECT);
	const GbmKeyType *types = gbm_key_types(target.index);
	const GbmView *view = gbm_view_fix(target.index, false);
	Prewarm prewarm = {.caller = {.index = target.index, .read = read_for_prewarm}};

	for (int i = 0; i < view->nsegments; i++)
		if (!prewarm_segment(&prewarm, types, &view->segments[i]))
			gbm_view_expired(view);
	gbm_target_close(&target);
	PG_RETURN_INT64((int64) prewarm.nbytes);
}
