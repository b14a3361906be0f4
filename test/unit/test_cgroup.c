/*
 * test_cgroup.c
 *	  Memory limits are found at any level of a made-up cgroup file system.
 */
#include "suite.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "service/daemon/cgroup.h"

#define HOST_BYTES 9000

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

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

void
test_cgroup(void)
{
	static const char *const folders[] = {"slice", "slice/db", "slice/small", "memory",
	                                      "memory/db"};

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
	write_file("memory.max", "7000\n");
	expect_limit("0::/not/seen/from/the/container\n", 7000);

	expect(nftw(mount, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove %s", mount);
	end_test("a cgroup's memory limit counts at every level");
}
