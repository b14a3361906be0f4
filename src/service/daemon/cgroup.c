/*
 * cgroup.c
 *	  Reads memory limits from either version of the cgroup file system.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "service/daemon/cgroup.h"

static uint64_t
apply_limit(const char *path, uint64_t nbytes)
{
	FILE *file = fopen(path, "re");
	char line[32];

	if (file == NULL)
		return nbytes;

	/* No limit reads as "max", and so as 0. */
	uint64_t limit = fgets(line, sizeof(line), file) != NULL ? strtoull(line, NULL, 10) : 0;

	(void) fclose(file);
	return limit > 0 && limit < nbytes ? limit : nbytes;
}

/* Cuts the group's path short as it goes up.  A container may see only the last step, its root. */
static uint64_t
apply_limits_above(const char *mount, const char *hierarchy, char *group, const char *name,
                   uint64_t nbytes)
{
	for (char *end = strchr(group, '\0'); end != NULL; end = strrchr(group, '/'))
	{
		char path[PATH_MAX];

		*end = '\0';
		if (snprintf(path, sizeof(path), "%s%s%s/%s", mount, hierarchy, group, name) < PATH_MAX)
			nbytes = apply_limit(path, nbytes);
	}
	return nbytes;
}

uint64_t
gbm_cgroup_memory_limit(const char *membership, const char *mount, uint64_t nbytes)
{
	FILE *file = fopen(membership, "re");
	char line[PATH_MAX];

	if (file == NULL)
		return nbytes;

	/* A line is "number:controllers:path".  Version 2 names no controllers. */
	while (fgets(line, sizeof(line), file) != NULL)
	{
		char *rest = line;

		(void) strsep(&rest, ":");

		const char *controllers = strsep(&rest, ":");
		char *group = strsep(&rest, "\n");

		if (group != NULL && controllers[0] == '\0')
			nbytes = apply_limits_above(mount, "", group, "memory.max", nbytes);
		else if (group != NULL && strcmp(controllers, "memory") == 0)
			nbytes = apply_limits_above(mount, "/memory", group, "memory.limit_in_bytes", nbytes);
	}
	(void) fclose(file);
	return nbytes;
}
