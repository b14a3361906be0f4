/*
 * shared_limit.c
 *	  Parallel queries fail when /dev/shm is full, and a container's is often only 64 MB.
 */
#include "postgres.h"

#include <sys/statvfs.h>

#include "storage/dsm_impl.h"

#include "storage/shared_limit.h"

uint64
gbm_shared_limit_bytes(int setting_kb)
{
	static uint64 system_limit;

	if (system_limit == 0)
	{
		struct statvfs status;

		system_limit = PG_UINT64_MAX;
		if (dynamic_shared_memory_type == DSM_IMPL_POSIX && statvfs("/dev/shm", &status) == 0 &&
		    status.f_blocks > 0)
			system_limit = (uint64) status.f_blocks * status.f_frsize / 4;
	}
	return Min((uint64) setting_kb * 1024, system_limit);
}
