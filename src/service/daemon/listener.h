/*
 * listener.h
 *	  The service's socket, which only the server's own user can open.
 */
#ifndef GBM_LISTENER_H
#define GBM_LISTENER_H

/* Reports the service ready, starts a thread for each connection, and keeps the cards tidy. */
extern _Noreturn void gbm_listener_run(const char *path);

#endif
