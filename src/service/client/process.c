/*
 * process.c
 *	  Spawns and reaps the service.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "service/client/process.h"
#include "service/protocol/clock.h"

#define REAP_POLL_US 1000
#define KILL_WAIT_MS 5000

static const char executable_name[] = "gpubitmap-service";

/* The library need not be in pkglibdir: dynamic_library_path may have found it. */
static void
find_executable(char *path)
{
	Dl_info library;

	if (dladdr(executable_name, &library) != 0 && library.dli_fname != NULL)
	{
		strlcpy(path, library.dli_fname, MAXPGPATH);
		get_parent_directory(path);
	}
	else
		strlcpy(path, pkglib_path, MAXPGPATH);
	join_path_components(path, path, executable_name);
}

/*
 * Returns an errno value.  In a process group of its own, the service escapes the signals that the
 * postmaster sends to the supervisor's.  And if it is stopped when the supervisor dies, the kernel
 * continues that orphaned group, so that it can see the control socket close.
 */
static int
spawn(char *path, int control, GbmProcess *process)
{
	/* The argument is only for ps to show. */
	char *arguments[] = {path, process->service == GBM_CPU_SERVICE ? "cpu" : NULL, NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t no_signals;
	sigset_t all_signals;

	sigemptyset(&no_signals);
	sigfillset(&all_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawnattr_setsigdefault(&attributes, &all_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
	                                          POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&files);

	int error = posix_spawn_file_actions_adddup2(&files, control, STDIN_FILENO);

	if (error == 0)
		error = posix_spawn(&process->pid, path, &files, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return error;
}

bool
gbm_process_start(GbmProcess *process, GbmServiceReport *report)
{
	char path[MAXPGPATH];
	int ends[2];
	int error;

	/* An earlier service may have outlasted the wait for it. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;

	find_executable(path);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		error = errno;
	else
	{
		error = fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0 ? errno : spawn(path, ends[1], process);
		process->control = ends[0];
		close(ends[1]);
		if (error == 0)
			return true;
		close(ends[0]);
	}
	process->pid = 0;
	report->type = GBM_REPORT_UNAVAILABLE;
	snprintf(report->reason, sizeof(report->reason), "could not run \"%s\": %s", path,
	         strerror(error));
	strlcpy(report->hint, "Check that gpubitmap is completely installed.", sizeof(report->hint));
	return false;
}

static bool
reap(pid_t pid, int timeout_ms, int *status)
{
	uint64 end_ns = gbm_clock_ns() + timeout_ms * GBM_NS_PER_MS;

	while (waitpid(pid, status, WNOHANG) == 0)
	{
		if (gbm_clock_ns() >= end_ns)
			return false;
		pg_usleep(REAP_POLL_US);
	}
	return true;
}

int
gbm_process_stop(GbmProcess *process, int grace_ms)
{
	int status = -1;

	if (process->pid == 0)
		return status;
	close(process->control);
	if (!reap(process->pid, grace_ms, &status))
	{
		kill(process->pid, SIGKILL);
		(void) reap(process->pid, KILL_WAIT_MS, &status);
	}
	process->pid = 0;
	(void) unlink(gbm_socket_path(process->service));
	return status;
}
