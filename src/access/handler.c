/*
 * handler.c
 *	  The library's entry points: its initialisation, and the access method's description.
 */
#include "postgres.h"

#include "compat.h"

#include "access/build_scan.h"
#include "access/callbacks.h"
#include "access/held_rows.h"
#include "access/scan.h"
#include "advice/hook.h"
#include "aggregate/hook.h"
#include "join/hook.h"
#include "scan/hook.h"
#include "scan/reason_log.h"
#include "segment/key.h"
#include "segment/options.h"
#include "service/client/settings.h"
#include "storage/derived.h"
#include "storage/test_point.h"
#include "verdicts/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	gbm_options_init();
	gbm_test_point_init();
	gbm_derived_init();
	gbm_service_define_settings();
	gbm_verdicts_init();
	gbm_held_rows_init();
	gbm_scan_init();
	gbm_join_init();
	gbm_aggregate_init();
	gbm_reason_log_init();
	gbm_advice_init();
	MarkGUCPrefixReserved("gpubitmap");
}

PG_FUNCTION_INFO_V1(gpubitmap_handler);

/* Whatever is not set here is false or NULL, and core refuses or avoids it. */
Datum
gpubitmap_handler(FunctionCallInfo fcinfo pg_attribute_unused())
{
	IndexAmRoutine *routine = makeNode(IndexAmRoutine);

	routine->amstrategies = GBM_NSTRATEGIES;
	routine->amsupport = GBM_COMPARE_PROC;
	routine->amcanmulticol = true;
	routine->amoptionalkey = true;
	routine->amsearcharray = true;
	routine->amsearchnulls = true;
	routine->amusemaintenanceworkmem = true;
	routine->amparallelvacuumoptions = VACUUM_OPTION_PARALLEL_BULKDEL | GBM_PARALLEL_CLEANUP;
	gbm_declare_parallel_build(routine);

	routine->ambuild = gbm_build;
	routine->ambuildempty = gbm_build_empty;
	routine->ambuildphasename = gbm_build_phase_name;
	routine->aminsert = gbm_insert;
	gbm_declare_insert_cleanup(routine, gbm_insert_cleanup);
	routine->ambulkdelete = gbm_vacuum_delete;
	routine->amvacuumcleanup = gbm_vacuum_cleanup;
	routine->amcostestimate = gbm_cost_estimate;
	routine->amoptions = gbm_options_parse;
	routine->amvalidate = gbm_validate;
	routine->ambeginscan = gbm_begin_scan;
	routine->amrescan = gbm_rescan;
	routine->amgetbitmap = gbm_get_bitmap;
	routine->amendscan = gbm_end_scan;
	PG_RETURN_POINTER(routine);
}
