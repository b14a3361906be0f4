/*
 * main.c
 *	  gpubitmap-service: the one process that owns the GPUs, or the one that runs CPU threads.
 *
 * The main thread never enters a device, so that it can always notice a hang, or that the
 * supervisor has gone.  A second thread opens the cards and accepts connections.
 */
#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/daemon/card.h"
#include "service/daemon/listener.h"
#include "service/daemon/machine.h"
#include "service/daemon/watchdog.h"

/* The server's listening sockets and files must not stay open for our sake. */
static void
close_inherited_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");

	if (directory == NULL)
	{
		for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor > STDERR_FILENO; descriptor--)
			close((int) descriptor);
		return;
	}
	for (struct dirent *file = readdir(directory); file != NULL; file = readdir(directory))
	{
		int descriptor = (int) strtol(file->d_name, NULL, 10);

		if (descriptor > STDERR_FILENO && descriptor != dirfd(directory))
			close(descriptor);
	}
	closedir(directory);
}

static void
exit_quietly(int signal_number)
{
	(void) signal_number;
	_exit(EXIT_SUCCESS);
}

static void
prepare_process(void)
{
	struct rlimit files;

	close_inherited_descriptors();

	/* The server would restart if the kernel killed one of its own instead. */
	gbm_machine_volunteer();

	/* Each backend holds a connection. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
	{
		files.rlim_cur = files.rlim_max;
		(void) setrlimit(RLIMIT_NOFILE, &files);
	}

#ifdef M_MMAP_THRESHOLD
	/* Left to itself, glibc would keep the largest buffers that each thread has ever freed. */
	mallopt(M_MMAP_THRESHOLD, GBM_BUFFER_KEEP_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * GBM_BUFFER_KEEP_BYTES);
#endif

	/* A newer card compiles the kernels as they load.  In a query, that could pass for a hang. */
	(void) setenv("CUDA_MODULE_LOADING", "EAGER", 0);

	/* A postmaster that has adopted the service would take its death by a signal for a crash. */
	(void) signal(SIGPIPE, SIG_IGN);
	(void) signal(SIGHUP, SIG_IGN);
	(void) signal(SIGINT, exit_quietly);
	(void) signal(SIGTERM, exit_quietly);
	(void) signal(SIGQUIT, exit_quietly);
}

static void
receive_settings(GbmServiceSettings *settings)
{
	ssize_t nbytes;

	do
		nbytes = recv(STDIN_FILENO, settings, sizeof(*settings), 0);
	while (nbytes < 0 && errno == EINTR);

	if (nbytes < 0 && errno == ENOTSOCK)
	{
		(void) fputs("gpubitmap-service is started by PostgreSQL, not by hand\n", stderr);
		_exit(EXIT_FAILURE);
	}
	if (nbytes <= 0)
		_exit(EXIT_SUCCESS);
	if (nbytes != sizeof(*settings) || settings->magic != GBM_PROTOCOL_MAGIC ||
	    settings->service >= GBM_SERVICES || settings->ncards > GBM_MAX_CARDS)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE,
		                    "the service and the loaded library are of different versions",
		                    "Restart the server to finish upgrading gpubitmap.");
}

static void *
open_and_listen(void *argument)
{
	const GbmServiceSettings *settings = argument;

	gbm_cards_open(settings);
	gbm_listener_run(gbm_socket_path(settings->service));
}

int
main(void)
{
	static GbmServiceSettings first_settings;
	pthread_t listener;

	prepare_process();
	receive_settings(&first_settings);
	gbm_cards_set_limits(&first_settings);
	if (pthread_create(&listener, NULL, open_and_listen, &first_settings) != 0)
		gbm_report_and_exit(GBM_REPORT_UNAVAILABLE, "the service could not start a thread",
		                    "Check the limits on processes of the server's user.");

	for (GbmServiceSettings settings = first_settings;;)
	{
		struct pollfd control = {STDIN_FILENO, POLLIN, 0};

		if (poll(&control, 1, (int) (settings.timeout_ms / GBM_HEARTBEATS_PER_TIMEOUT)) > 0)
		{
			receive_settings(&settings);
			gbm_cards_set_limits(&settings);
		}
		if (gbm_watch_longest_ns() > settings.timeout_ms * GBM_NS_PER_MS)
			gbm_report_and_exit(GBM_REPORT_FAILED,
			                    settings.service == GBM_GPU_SERVICE ? "the GPU stopped responding"
			                                                        : "a thread stopped responding",
			                    NULL);
		gbm_report(GBM_REPORT_HEARTBEAT, NULL, NULL);
	}
}
