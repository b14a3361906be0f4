/*
 * launcher.c
 *	  The workers' posts, in shared memory.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/spin.h"

#include "service/protocol/clock.h"
#include "verdicts/launcher.h"

#define MAX_POSTS 16

/* Nobody hears of a launch that fails, so only this time tells. */
#define RELAUNCH_NS GBM_NS_PER_S

typedef struct Post
{
	Oid database;
	int pid; /* or 0 */
	uint64 asked_ns;
	uint64 relaunch_ns; /* until then, a worker may be on its way */
} Post;

typedef struct Shared
{
	slock_t mutex;
	Post posts[MAX_POSTS];
} Shared;

static Shared *shared;

static void
initialize_shared(void *memory)
{
	memset(memory, 0, sizeof(Shared));
	SpinLockInit(&((Shared *) memory)->mutex);
}

/* Takes the mutex, and returns the current database's post or NULL. */
static Post *
lock_post(void)
{
	if (unlikely(shared == NULL))
		shared = gbm_attach_shared_memory("gpubitmap workers", sizeof(Shared), initialize_shared);
	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < MAX_POSTS; i++)
	{
		if (shared->posts[i].database == MyDatabaseId)
			return &shared->posts[i];
	}
	return NULL;
}

static void
unlock_post(void)
{
	SpinLockRelease(&shared->mutex);
}

static bool
is_vacant(const Post *post, uint64 now_ns)
{
	return post->pid == 0 && now_ns >= post->relaunch_ns;
}

/* Most of the server's slots for background workers are left to parallel queries. */
static Post *
vacant_post(uint64 now_ns)
{
	int nposts = Min(Max(max_worker_processes / 4, 1), MAX_POSTS);

	for (int i = 0; i < nposts; i++)
	{
		if (is_vacant(&shared->posts[i], now_ns))
			return &shared->posts[i];
	}
	return NULL;
}

static void
register_worker(void)
{
	BackgroundWorker worker = {.bgw_name = "gpubitmap verdict worker",
	                           .bgw_type = "gpubitmap verdict worker",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_ConsistentState,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "gpubitmap",
	                           .bgw_function_name = "gbm_verdict_worker_main",
	                           .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId)};

	(void) RegisterDynamicBackgroundWorker(&worker, NULL);
}

bool
gbm_launcher_ask(void)
{
	if (!IsUnderPostmaster || IsBinaryUpgrade)
		return false;

	uint64 now_ns = gbm_clock_ns();
	Post *post = lock_post();

	if (post == NULL)
		post = vacant_post(now_ns);

	bool is_running = post != NULL && post->pid != 0;
	bool is_due = post != NULL && is_vacant(post, now_ns);

	if (is_due)
		*post = (Post){.database = MyDatabaseId, .relaunch_ns = now_ns + RELAUNCH_NS};
	if (post != NULL)
		post->asked_ns = now_ns;
	unlock_post();
	if (is_due)
		register_worker();
	return is_running;
}

int
gbm_launcher_worker_pid(void)
{
	const Post *post = lock_post();
	int pid = post == NULL ? 0 : post->pid;

	unlock_post();
	return pid;
}

static void
leave_post(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
	Post *post = lock_post();

	if (post != NULL && post->pid == MyProcPid)
		post->pid = 0;
	unlock_post();
}

bool
gbm_launcher_take_post(void)
{
	Post *post = lock_post();
	bool is_on_offer = post != NULL && post->pid == 0;

	if (is_on_offer)
		post->pid = MyProcPid;
	unlock_post();
	before_shmem_exit(leave_post, (Datum) 0);
	return is_on_offer;
}

uint64
gbm_launcher_idle_ns(void)
{
	uint64 asked_ns = lock_post()->asked_ns;

	unlock_post();
	return gbm_clock_ns() - asked_ns;
}
