/*
 * machine.c
 *	  Asks Linux about the machine.  What it does not tell is taken to be no limit.
 */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "service/daemon/cgroup.h"
#include "service/daemon/machine.h"

#define MEMBERSHIP "/proc/self/cgroup"
#define MOUNT "/sys/fs/cgroup"

uint32_t
gbm_machine_cores(void)
{
	cpu_set_t cores;
	long ncores = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores)
	                                                               : sysconf(_SC_NPROCESSORS_ONLN);

	return (uint32_t) gbm_cgroup_core_limit(MEMBERSHIP, MOUNT, ncores > 1 ? (uint64_t) ncores : 1);
}

static uint64_t
installed_bytes(void)
{
	return (uint64_t) sysconf(_SC_PHYS_PAGES) * (uint64_t) sysconf(_SC_PAGESIZE);
}

uint64_t
gbm_machine_bytes(void)
{
	return gbm_cgroup_memory_limit(MEMBERSHIP, MOUNT, installed_bytes());
}

uint64_t
gbm_machine_free_bytes(void)
{
	uint64_t available_kb = gbm_read_number("/proc", "meminfo", "MemAvailable: ");

	return gbm_cgroup_free_memory(MEMBERSHIP, MOUNT,
	                              available_kb > 0 ? available_kb * 1024 : installed_bytes());
}

void
gbm_machine_volunteer(void)
{
	FILE *file = fopen("/proc/self/oom_score_adj", "we");

	if (file == NULL)
		return;
	(void) fputs("1000", file);
	(void) fclose(file);
}
