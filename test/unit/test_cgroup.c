/*
 * test_cgroup.c
 *	  Limits on memory and cores are found at any level of a made-up cgroup file system.
 */
#include "suite.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "service/daemon/cgroup.h"

#define HOST_BYTES 9000
#define HOST_CORES 16

static char mount[] = "cgroup-XXXXXX";

static const char *
path_of(const char *name)
{
	static char path[256];

	(void) snprintf(path, sizeof(path), "%s/%s", mount, name);
	return path;
}

static void
write_file(const char *name, const char *text)
{
	FILE *file = fopen(path_of(name), "we");

	expect(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", name);
}

static void
expect_limit(const char *membership, uint64_t expected)
{
	write_file("self", membership);

	uint64_t limit = gbm_cgroup_memory_limit(path_of("self"), mount, HOST_BYTES);

	expect(limit == expected, "got %" PRIu64 " for %s", limit, membership);
}

static void
expect_allowance(const char *membership, uint64_t free_bytes, uint64_t ncores)
{
	write_file("self", membership);
	expect(gbm_cgroup_free_memory(path_of("self"), mount, HOST_BYTES) == free_bytes,
	       "wrong free memory for %s", membership);
	expect(gbm_cgroup_core_limit(path_of("self"), mount, HOST_CORES) == ncores,
	       "wrong cores for %s", membership);
}

static void
test_allowances(void)
{
	write_file("slice/memory.current", "4500\n");
	write_file("slice/memory.stat", "file 900\nshmem 600\ninactive_file 200\nactive_file 100\n");
	write_file("slice/small/memory.current", "1200\n");
	write_file("slice/cpu.max", "250000 100000\n");
	write_file("slice/db/cpu.max", "max 100000\n");
	write_file("memory/db/memory.usage_in_bytes", "1500\n");
	write_file("memory/db/memory.stat",
	           "active_file 1\ntotal_inactive_file 20\ntotal_active_file 10\n");
	write_file("cpu/cpu.cfs_quota_us", "-1\n");
	write_file("cpu/cpu.cfs_period_us", "100000\n");
	write_file("cpu/db/cpu.cfs_quota_us", "50000\n");
	write_file("cpu/db/cpu.cfs_period_us", "100000\n");

	expect_allowance("0::/\n", HOST_BYTES, HOST_CORES);
	expect_allowance("0::/slice/db\n", 800, 3);
	expect_allowance("0::/slice/small\n", 0, 3);
	expect_allowance("5:cpu,cpuacct:/db\n4:memory:/db\n0::/\n", 530, 1);
	expect_allowance("5:cpuset:/db\n4:cpuacct,cpu:/\n", HOST_BYTES, HOST_CORES);
}

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

void
test_cgroup(void)
{
	static const char *const folders[] = {"slice",     "slice/db", "slice/small", "memory",
	                                      "memory/db", "cpu",      "cpu/db"};

	expect(mkdtemp(mount) != NULL, "cannot make a folder");
	for (size_t i = 0; i < LENGTH_OF(folders); i++)
		expect(mkdir(path_of(folders[i]), S_IRWXU) == 0, "cannot make %s", folders[i]);
	write_file("slice/memory.max", "5000\n");
	write_file("slice/db/memory.max", "max\n");
	write_file("slice/small/memory.max", "1000\n");
	write_file("memory/db/memory.limit_in_bytes", "2000\n");

	expect_limit("0::/\n", HOST_BYTES);
	expect_limit("0::/slice/db\n", 5000);
	expect_limit("0::/slice/small\n", 1000);
	expect_limit("5:cpu,cpuacct:/slice\n4:memory:/db\n0::/\n", 2000);
	expect_limit("nonsense\n", HOST_BYTES);
	test_allowances();
	write_file("memory.max", "7000\n");
	expect_limit("0::/not/seen/from/the/container\n", 7000);

	expect(nftw(mount, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove %s", mount);
	end_test("a cgroup's limits count at every level");
}
