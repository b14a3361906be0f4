/*
 * state.h
 *	  What all processes of the server know of each service, in shared memory.
 *
 * Backends ask for a supervisor when there is none.  Once one has claimed the state, only it
 * changes the state, until it resigns.
 */
#ifndef GBM_GPU_STATE_H
#define GBM_GPU_STATE_H

#include "datatype/timestamp.h"
#include "service/client/caller.h"
#include "service/protocol/control.h"

typedef enum GbmPhase
{
	GBM_PHASE_IDLE,        /* nobody has asked for the service, or it has been stopped */
	GBM_PHASE_STARTING,    /* the supervisor or the service is on its way, perhaps again */
	GBM_PHASE_READY,       /* it accepts connections */
	GBM_PHASE_UNAVAILABLE, /* it could not start; a later demand tries again */
} GbmPhase;

typedef struct GbmServiceState
{
	GbmPhase phase;
	int supervisor_pid; /* or 0 */
	int service_pid;    /* or 0 */
	uint32 generation;  /* counts the services that have been ready */
	uint32 nfailures;   /* services that have failed, ready or not */
	uint32 nrefusals;   /* times in a row that it was unavailable */

	TimestampTz launched_at; /* when a supervisor was last asked for */
	uint64 relaunch_ns;      /* not before this, unless the configuration has been reloaded */

	char reason[GBM_MESSAGE_BYTES]; /* why it is not ready, as a phrase */
	char hint[GBM_MESSAGE_BYTES];   /* or empty */
	char last_failure[GBM_MESSAGE_BYTES];
} GbmServiceState;

/* For messages. */
static inline const char *
gbm_service_name(GbmService service)
{
	return service == GBM_CPU_SERVICE ? "CPU service" : "GPU service";
}

/* The generation of the service that is ready and has lately been heard from, or 0.  No lock. */
extern uint32 gbm_service_generation(GbmService service);

/* Did the latest attempt to start it fail?  No lock. */
extern bool gbm_service_was_refused(GbmService service);

/* As the CPU service last reported it.  Zeros if it never has.  No lock. */
extern GbmCpuCapacity gbm_service_cpu_capacity(void);

/* Counts calls since the server started.  No lock. */
extern void gbm_service_count_setback(GbmService service, GbmSetback setback);
extern uint64 gbm_service_setbacks(GbmService service, GbmSetback setback);

/* What is known to keep any call from a GPU, as a phrase, or NULL.  Lasts until the next call. */
extern const char *gbm_service_obstacle(void);

/* Copies the state.  Its phase is never READY unless gbm_service_generation() agreed. */
extern void gbm_service_state(GbmService service, GbmServiceState *state);

/* Asks for a supervisor if there is none and a try is due.  Never waits. */
extern void gbm_service_launch(GbmService service);

/*
 * Launches, and waits until end_ns of the monotonic clock for the service to be ready or
 * unavailable.  Returns its generation, or 0.
 */
extern uint32 gbm_service_await(GbmService service, uint64 end_ns, GbmServiceState *state);

/* The rest is for a supervisor, and concerns the service that it has claimed.  False if another one
 * has the claim. */
extern bool gbm_state_claim(GbmService service);

/* A service that failed, as failure says, or was stopped (NULL), is no longer to be used. */
extern void gbm_state_set_starting(const char *failure);
extern void gbm_state_set_service_pid(int pid);
extern void gbm_state_set_ready(void);
extern void gbm_state_note_heartbeat(GbmCpuCapacity capacity);

/* With a reason, the service is unavailable.  Does nothing in a process without the claim. */
extern void gbm_state_resign(const char *reason, const char *hint);

#endif
