/*
 * cgroup.h
 *	  The memory that the kernel's control groups allow a process.
 */
#ifndef GBM_CGROUP_H
#define GBM_CGROUP_H

#include <stdint.h>

/*
 * The least of nbytes and the limits of the process's group and of all groups above it.  The first
 * file lists its groups, as /proc/self/cgroup does, and the second is where they are mounted.
 */
extern uint64_t gbm_cgroup_memory_limit(const char *membership, const char *mount, uint64_t nbytes);

#endif
