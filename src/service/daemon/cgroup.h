/*
 * cgroup.h
 *	  The memory and the cores that the kernel's control groups allow a process.
 */
#ifndef GBM_CGROUP_H
#define GBM_CGROUP_H

#include <stdint.h>

/*
 * Each gives the least of its last argument and what the process's group and all groups above it
 * allow.  The first file lists its groups, as /proc/self/cgroup does, and the second is where they
 * are mounted.  Cached files count as free memory, and part of a core as a whole one.
 */
extern uint64_t gbm_cgroup_memory_limit(const char *membership, const char *mount, uint64_t nbytes);
extern uint64_t gbm_cgroup_free_memory(const char *membership, const char *mount, uint64_t nbytes);
extern uint64_t gbm_cgroup_core_limit(const char *membership, const char *mount, uint64_t ncores);

/* The number on the file's first line that starts with the label, or 0 unless it is positive. */
extern uint64_t gbm_read_number(const char *folder, const char *name, const char *label);

#endif
