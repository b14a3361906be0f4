/*
 * cgroup.c
 *	  Reads limits from either version of the cgroup file system.
 */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "service/daemon/cgroup.h"

#define LINE_BYTES 128
#define UNLIMITED UINT64_MAX

/* What one group allows. */
typedef uint64_t (*Reading)(const char *folder, bool is_version_1);

/* Returns what follows the label, in line[LINE_BYTES], or an empty string. */
static const char *
find_line(const char *folder, const char *name, const char *label, char *line)
{
	char path[PATH_MAX];
	FILE *file =
		snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
	bool found = false;

	if (file == NULL)
		return "";
	while (!found && fgets(line, LINE_BYTES, file) != NULL)
		found = strncmp(line, label, strlen(label)) == 0;
	(void) fclose(file);
	return found ? line + strlen(label) : "";
}

/* No limit reads as "max" or as -1, and so as 0. */
static uint64_t
parse_number(const char *text)
{
	long long number = strtoll(text, NULL, 10);

	return number > 0 ? (uint64_t) number : 0;
}

uint64_t
gbm_read_number(const char *folder, const char *name, const char *label)
{
	char line[LINE_BYTES];

	return parse_number(find_line(folder, name, label, line));
}

static uint64_t
read_memory_limit(const char *folder, bool is_version_1)
{
	uint64_t nbytes =
		gbm_read_number(folder, is_version_1 ? "memory.limit_in_bytes" : "memory.max", "");

	return nbytes > 0 ? nbytes : UNLIMITED;
}

static uint64_t
read_free_memory(const char *folder, bool is_version_1)
{
	uint64_t nbytes = read_memory_limit(folder, is_version_1);

	if (nbytes == UNLIMITED)
		return nbytes;

	uint64_t used_bytes =
		gbm_read_number(folder, is_version_1 ? "memory.usage_in_bytes" : "memory.current", "");

	nbytes += gbm_read_number(folder, "memory.stat",
	                          is_version_1 ? "total_inactive_file " : "inactive_file ");
	nbytes += gbm_read_number(folder, "memory.stat",
	                          is_version_1 ? "total_active_file " : "active_file ");
	return nbytes > used_bytes ? nbytes - used_bytes : 0;
}

/* Version 2 has the quota and the period on one line. */
static uint64_t
read_core_limit(const char *folder, bool is_version_1)
{
	char line[LINE_BYTES];
	const char *text = find_line(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "", line);
	uint64_t quota = parse_number(text);
	uint64_t period = is_version_1 ? gbm_read_number(folder, "cpu.cfs_period_us", "")
	                               : parse_number(text + strcspn(text, " "));

	return quota > 0 && period > 0 ? (quota + period - 1) / period : UNLIMITED;
}

/* Cuts the group's path short as it goes up.  A container may see only the last step, its root. */
static uint64_t
least_above(const char *mount, const char *hierarchy, char *group, Reading reading, uint64_t least)
{
	for (char *end = strchr(group, '\0'); end != NULL; end = strrchr(group, '/'))
	{
		char folder[PATH_MAX];

		*end = '\0';
		if (snprintf(folder, sizeof(folder), "%s/%s%s", mount, hierarchy, group) >= PATH_MAX)
			continue;

		uint64_t allowed = reading(folder, hierarchy[0] != '\0');

		least = allowed < least ? allowed : least;
	}
	return least;
}

static bool
lists(char *controllers, const char *wanted)
{
	for (const char *controller; (controller = strsep(&controllers, ",")) != NULL;)
	{
		if (strcmp(controller, wanted) == 0)
			return true;
	}
	return false;
}

static uint64_t
least_allowed(const char *membership, const char *mount, const char *controller, Reading reading,
              uint64_t least)
{
	FILE *file = fopen(membership, "re");
	char line[PATH_MAX];

	if (file == NULL)
		return least;

	/* A line is "number:controllers:path".  Version 2 names no controllers. */
	while (fgets(line, sizeof(line), file) != NULL)
	{
		char *rest = line;

		(void) strsep(&rest, ":");

		char *controllers = strsep(&rest, ":");
		char *group = strsep(&rest, "\n");

		if (group != NULL && controllers[0] == '\0')
			least = least_above(mount, "", group, reading, least);
		else if (group != NULL && lists(controllers, controller))
			least = least_above(mount, controller, group, reading, least);
	}
	(void) fclose(file);
	return least;
}

uint64_t
gbm_cgroup_memory_limit(const char *membership, const char *mount, uint64_t nbytes)
{
	return least_allowed(membership, mount, "memory", read_memory_limit, nbytes);
}

uint64_t
gbm_cgroup_free_memory(const char *membership, const char *mount, uint64_t nbytes)
{
	return least_allowed(membership, mount, "memory", read_free_memory, nbytes);
}

uint64_t
gbm_cgroup_core_limit(const char *membership, const char *mount, uint64_t ncores)
{
	return least_allowed(membership, mount, "cpu", read_core_limit, ncores);
}
