/*
 * listener.c
 *	  Binds the socket and accepts backends.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "service/daemon/card.h"
#include "service/daemon/listener.h"
#include "service/daemon/session.h"
#include "service/daemon/staging.h"
#include "service/daemon/watchdog.h"

#define TIDY_INTERVAL_MS 1000
#define ACCEPT_PAUSE_MS 10

static int
bind_socket(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);

	/* The data directory may be open to a group; the socket is not, from its first moment. */
	umask(S_IRWXG | S_IRWXO);
	(void) mkdir(GBM_SOCKET_FOLDER, S_IRWXU);
	(void) unlink(path);
	if (listener < 0 || bind(listener, (struct sockaddr *) &address, sizeof(address)) != 0 ||
	    listen(listener, SOMAXCONN) != 0)
	{
		char reason[GBM_MESSAGE_BYTES];

		snprintf(reason, sizeof(reason), "could not create the socket \"%s\": %s", path,
		         strerror(errno));
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, reason,
		                    "Check that this folder of the data directory is writable.");
	}
	return listener;
}

static bool
peer_is_own_user(int connection)
{
	struct ucred peer;
	socklen_t nbytes = sizeof(peer);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &nbytes) == 0 &&
	       peer.uid == geteuid();
}

static void
accept_backend(int listener)
{
	int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (connection < 0)
	{
		/* Out of descriptors or memory, the socket stays readable. */
		if (errno != EAGAIN && errno != EINTR)
			(void) poll(NULL, 0, ACCEPT_PAUSE_MS);
	}
	else if (!peer_is_own_user(connection) || !gbm_session_start(connection))
		close(connection);
}

_Noreturn void
gbm_listener_run(const char *path)
{
	struct pollfd listener = {bind_socket(path), POLLIN, 0};
	uint64_t tidied_ns = gbm_clock_ns();

	gbm_staging_init();
	gbm_watch_enrol();
	gbm_report(GBM_REPORT_READY, NULL, NULL);
	for (;;)
	{
		if (poll(&listener, 1, TIDY_INTERVAL_MS) > 0)
			accept_backend(listener.fd);
		if (gbm_clock_ns() - tidied_ns >= TIDY_INTERVAL_MS * GBM_NS_PER_MS)
		{
			if (access(path, F_OK) != 0 && errno == ENOENT)
				gbm_report_and_exit(GBM_REPORT_FAILED, "its socket was removed", NULL);
			gbm_cards_tidy();
			tidied_ns = gbm_clock_ns();
		}
	}
}
