/*
 * settings.c
 *	  Defines this folder's settings.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "verdicts/settings.h"

#define DEFAULT_MEMORY_KB (256 * 1024)
#define DEFAULT_THRESHOLD_PAGES (8 * 1024 * 1024 / BLCKSZ)
#define DEFAULT_TIMEOUT_MS (5 * 60 * 1000)

/* The first segment of a dynamic shared area has this size. */
#define MIN_MEMORY_KB 1024

bool gbm_enable_verdicts = true;
int gbm_verdict_memory_kb = DEFAULT_MEMORY_KB;
int gbm_verdict_worker_threshold_pages = DEFAULT_THRESHOLD_PAGES;
int gbm_verdict_worker_timeout_ms = DEFAULT_TIMEOUT_MS;

void
gbm_verdicts_init(void)
{
	DefineCustomBoolVariable(
		"gpubitmap.enable_verdicts", "Lets queries share which rows of changed pages are visible.",
		NULL, &gbm_enable_verdicts, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.verdict_memory",
	                        "Sets the most shared memory to use for verdicts on changed pages.",
	                        "It is taken only as it is needed.", &gbm_verdict_memory_kb,
	                        DEFAULT_MEMORY_KB, MIN_MEMORY_KB, MAX_KILOBYTES, PGC_SIGHUP,
	                        GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.verdict_worker_threshold",
	                        "Sets the size from which a worker keeps a table's verdicts current.",
	                        "Queries judge the pages of smaller tables themselves.",
	                        &gbm_verdict_worker_threshold_pages, DEFAULT_THRESHOLD_PAGES, 0,
	                        INT_MAX, PGC_USERSET, GUC_UNIT_BLOCKS, NULL, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.verdict_worker_timeout",
	                        "Sets how long a verdict worker stays after the last query.",
	                        "0 starts no worker.", &gbm_verdict_worker_timeout_ms,
	                        DEFAULT_TIMEOUT_MS, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
	                        NULL);
}
