/*
 * settings.c
 *	  Defines and parses this folder's settings.
 *
 * None is PGC_POSTMASTER, which a library that is not preloaded may not define.
 */
#include "postgres.h"

#include <limits.h>

#include "service/client/settings.h"
#include "utils/guc.h"

#define MAX_ORDINAL 1023
#define BLANKS " \t"

int gbm_device_setting = GBM_DEVICE_AUTO;
int gbm_query_threads = GBM_MAX_THREADS;
int gbm_threads_threshold_kb = 1024;
int gbm_service_fault = GBM_FAULT_NONE;
int gbm_service_timeout_ms = 10000;

static char *gpus;
static int memory_limit_kb;
static int cpu_memory_limit_kb;
static int cpu_threads;
int gbm_service_simulates;

static const struct config_enum_entry devices[] = {{"auto", GBM_DEVICE_AUTO, false},
                                                   {"gpu", GBM_DEVICE_GPU, false},
                                                   {"cpu", GBM_DEVICE_CPU, false},
                                                   {NULL, 0, false}};

static const struct config_enum_entry service_engines[] = {
	{"cuda", false, false}, {"cpu", true, false}, {NULL, 0, false}};

static const struct config_enum_entry faults[] = {
	{"none", GBM_FAULT_NONE, false},
	{"sticky", GBM_FAULT_STICKY, false},
	{"out_of_memory", GBM_FAULT_OUT_OF_MEMORY, false},
	{"out_of_host_memory", GBM_FAULT_OUT_OF_HOST_MEMORY, false},
	{"short_of_memory", GBM_FAULT_SHORT_OF_MEMORY, false},
	{"hang", GBM_FAULT_HANG, false},
	{NULL, 0, false}};

static bool
parse_gpus(const char *list, GbmServiceSettings *settings)
{
	const char *next = list + strspn(list, BLANKS);

	settings->ncards = 0;
	if (*next == '\0')
		return true;
	while (*next >= '0' && *next <= '9' && settings->ncards < GBM_MAX_CARDS)
	{
		char *end;
		unsigned long ordinal = strtoul(next, &end, 10);

		if (ordinal > MAX_ORDINAL)
			return false;
		settings->ordinals[settings->ncards++] = (uint32) ordinal;
		next = end + strspn(end, BLANKS);
		if (*next != ',')
			return *next == '\0';
		next += 1 + strspn(next + 1, BLANKS);
	}
	return false;
}

static bool
check_gpus(char **value, void **extra, GucSource source)
{
	GbmServiceSettings settings;

	if (parse_gpus(*value, &settings))
		return true;
	GUC_check_errdetail("The value must list at most %u card numbers, such as \"0, 1\".",
	                    GBM_MAX_CARDS);
	return false;
}

void
gbm_service_settings(GbmService service, GbmServiceSettings *settings)
{
	*settings = (GbmServiceSettings){.magic = GBM_PROTOCOL_MAGIC,
	                                 .service = service,
	                                 .limit_bytes = (uint64) memory_limit_kb * 1024,
	                                 .cpu_limit_bytes = (uint64) cpu_memory_limit_kb * 1024,
	                                 .cpu_threads = (uint32) cpu_threads,
	                                 .timeout_ms = (uint32) gbm_service_timeout_ms};
	if (service == GBM_CPU_SERVICE)
		return;
	settings->simulated = (uint16) gbm_service_simulates;
	(void) parse_gpus(gpus, settings);
}

void
gbm_service_define_settings(void)
{
	DefineCustomEnumVariable("gpubitmap.device", "Chooses where bitmaps are built and evaluated.",
	                         "With auto, the GPU is used where it pays, and the CPU otherwise. "
	                         "With gpu, work that the GPU cannot do is an error.",
	                         &gbm_device_setting, GBM_DEVICE_AUTO, devices, PGC_USERSET,
	                         GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomStringVariable("gpubitmap.gpus", "Lists the cards to use, by CUDA device number.",
	                           "An empty list uses none.", &gpus, "0", PGC_SIGHUP, GUC_LIST_INPUT,
	                           check_gpus, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.gpu_memory_limit", "Sets the memory to use on each card.",
	                        "0 means half of what is free when the service starts.",
	                        &memory_limit_kb, 0, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL,
	                        NULL);
	DefineCustomIntVariable(
		"gpubitmap.cpu_memory_limit",
		"Sets the memory in which a service's CPU threads keep and evaluate bitmaps.",
		"0 means an eighth of what the machine and the server's cgroups allow.",
		&cpu_memory_limit_kb, 0, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpubitmap.cpu_threads", "Sets the number of CPU threads that all queries share.",
		"0 means one for each core that the machine and the server's cgroups allow.", &cpu_threads,
		0, 0, GBM_MAX_THREADS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpubitmap.cpu_threads_per_query", "Sets the most CPU threads that work on one query.",
		"With 0, each backend evaluates bitmaps itself unless a GPU does.", &gbm_query_threads,
		GBM_MAX_THREADS, 0, GBM_MAX_THREADS, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.cpu_threads_threshold",
	                        "Sets how much a query must read for CPU threads to be used.", NULL,
	                        &gbm_threads_threshold_kb, 1024, 0, INT_MAX, PGC_USERSET,
	                        GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("gpubitmap.service_timeout",
	                        "Sets the time after which an unresponsive service is replaced.", NULL,
	                        &gbm_service_timeout_ms, 10000, 100, 3600000, PGC_SIGHUP, GUC_UNIT_MS,
	                        NULL, NULL, NULL);
	DefineCustomEnumVariable("gpubitmap.service_engine", "Chooses the engine of the GPU service.",
	                         "For tests: cpu simulates each card.", &gbm_service_simulates, false,
	                         service_engines, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomEnumVariable(
		"gpubitmap.service_fault", "Makes this session's work on a service fail.", "For tests.",
		&gbm_service_fault, GBM_FAULT_NONE, faults, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}
