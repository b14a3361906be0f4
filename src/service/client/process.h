/*
 * process.h
 *	  The service as the supervisor's child process.
 */
#ifndef GBM_GPU_PROCESS_H
#define GBM_GPU_PROCESS_H

#include "service/protocol/control.h"

typedef struct GbmProcess
{
	GbmService service;
	pid_t pid;   /* 0 if there is none */
	int control; /* the socket of control.h, which never blocks */
} GbmProcess;

/* Runs the executable that is installed beside the library.  If false, *report says why. */
extern bool gbm_process_start(GbmProcess *process, GbmServiceReport *report);

/*
 * Ends the process, by force after grace_ms, and removes its socket.  Returns its wait status, or
 * -1 if it is stuck in the kernel.  Raises no error.
 */
extern int gbm_process_stop(GbmProcess *process, int grace_ms);

#endif
