/*
 * machine.h
 *	  The cores and the memory that the host, and the server's control groups, allow.
 */
#ifndef GBM_MACHINE_H
#define GBM_MACHINE_H

#include <stdint.h>

extern uint32_t gbm_machine_cores(void);
extern uint64_t gbm_machine_bytes(void);

/* What could be taken just now without swapping, if the kernel dropped the files that it caches. */
extern uint64_t gbm_machine_free_bytes(void);

/* Makes this process the first that the kernel kills for want of memory. */
extern void gbm_machine_volunteer(void);

#endif
