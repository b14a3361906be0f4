/*
 * pool.c
 *	  Hands out jobs by a counter, and idle threads to the session that has fewest.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "service/daemon/list.h"
#include "service/daemon/pool.h"
#include "service/daemon/watchdog.h"
#include "service/protocol/clock.h"

/* A request's rounds of jobs follow each other sooner than a sleeping core would wake. */
#define POLL_NS UINT64_C(200000)

/* The threads on one round of jobs. */
typedef struct Gang
{
	GbmList link;
	GbmJob job;
	void *argument;
	uint32_t njobs;
	_Atomic uint32_t next_job;

	uint32_t max_threads;
	uint32_t nthreads;         /* that have joined, the session's included */
	_Atomic uint32_t nhelping; /* and have not left */
	pthread_cond_t deserted;
} Gang;

static struct
{
	pthread_mutex_t mutex;
	pthread_cond_t wanted;
	GbmList gangs;
	_Atomic uint32_t size;
	_Atomic uint32_t nrounds; /* changes when there is a new gang */
	uint32_t nhelpers;
	uint32_t nidle; /* of those */
	uint32_t nworking;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {&pool.gangs, &pool.gangs}, 1};

/* Counted in pool.nworking.  A job that runs jobs of its own must not count again. */
static _Thread_local bool is_working;

void
gbm_pool_set_size(uint32_t nthreads)
{
	pool.size = nthreads;
}

uint32_t
gbm_pool_size(void)
{
	return pool.size;
}

static void
take_jobs(Gang *gang, uint32_t thread)
{
	for (uint32_t number; (number = gang->next_job++) < gang->njobs;)
	{
		gbm_watch_progress();
		if (!gang->job(gang->argument, number, thread))
			gang->next_job = gang->njobs;
	}
	gbm_watch_end();
}

static Gang *
neediest_gang(void)
{
	Gang *neediest = NULL;

	if (pool.nworking >= pool.size)
		return NULL;
	for (GbmList *link = pool.gangs.next; link != &pool.gangs; link = link->next)
	{
		Gang *gang = GBM_LIST_MEMBER(Gang, link, link);

		if (gang->nthreads < gang->max_threads && gang->next_job < gang->njobs &&
		    (neediest == NULL || gang->nthreads < neediest->nthreads))
			neediest = gang;
	}
	return neediest;
}

/* Lets go of the mutex for as long as the counter keeps its value, but only until end_ns. */
static void
poll_for_change(const _Atomic uint32_t *counter, uint32_t value, uint64_t end_ns)
{
	pthread_mutex_unlock(&pool.mutex);
	while (*counter == value && gbm_clock_ns() < end_ns)
		sched_yield();
	pthread_mutex_lock(&pool.mutex);
}

static Gang *
await_gang(void)
{
	uint64_t end_ns = gbm_clock_ns() + POLL_NS;
	Gang *gang;

	while ((gang = neediest_gang()) == NULL)
	{
		if (pool.nworking < pool.size && gbm_clock_ns() < end_ns)
			poll_for_change(&pool.nrounds, pool.nrounds, end_ns);
		else
			pthread_cond_wait(&pool.wanted, &pool.mutex);
	}
	return gang;
}

static _Noreturn void *
run_helper(void *unused)
{
	(void) unused;
	gbm_watch_enrol();
	is_working = true; /* whenever it runs a job */
	pthread_mutex_lock(&pool.mutex);
	for (;;)
	{
		Gang *gang = await_gang();
		uint32_t thread = gang->nthreads++;

		gang->nhelping++;
		pool.nworking++;
		pool.nidle--;
		pthread_mutex_unlock(&pool.mutex);

		take_jobs(gang, thread);

		pthread_mutex_lock(&pool.mutex);
		pool.nidle++;
		pool.nworking--;
		if (--gang->nhelping == 0)
			pthread_cond_signal(&gang->deserted);
	}
}

/* A thread that cannot be started only leaves more jobs to the others. */
static void
call_helpers(uint32_t nwanted)
{
	pthread_t thread;

	while (pool.nidle < nwanted && pool.nhelpers + 1 < pool.size &&
	       pthread_create(&thread, NULL, run_helper, NULL) == 0)
	{
		pthread_detach(thread);
		pool.nhelpers++;
		pool.nidle++;
	}
}

static void
open_gang(Gang *gang)
{
	pthread_mutex_lock(&pool.mutex);
	gbm_list_insert_before(&pool.gangs, &gang->link);
	pool.nworking += !is_working;

	uint32_t nfree = pool.size > pool.nworking ? pool.size - pool.nworking : 0;
	uint32_t nwanted = gang->max_threads - 1 < nfree ? gang->max_threads - 1 : nfree;

	call_helpers(nwanted);

	bool wants_all = nwanted >= pool.nidle;

	pthread_mutex_unlock(&pool.mutex);
	pool.nrounds++;
	if (wants_all)
		pthread_cond_broadcast(&pool.wanted);
	for (uint32_t i = 0; i < nwanted && !wants_all; i++)
		pthread_cond_signal(&pool.wanted);
}

static void
close_gang(Gang *gang)
{
	uint64_t end_ns = gbm_clock_ns() + POLL_NS;

	pthread_mutex_lock(&pool.mutex);
	gbm_list_remove(&gang->link);
	pool.nworking -= !is_working;
	if (neediest_gang() != NULL)
	{
		call_helpers(1);
		pthread_cond_signal(&pool.wanted);
	}
	while (gang->nhelping > 0)
	{
		if (gbm_clock_ns() < end_ns)
			poll_for_change(&gang->nhelping, gang->nhelping, end_ns);
		else
			pthread_cond_wait(&gang->deserted, &pool.mutex);
	}
	pthread_mutex_unlock(&pool.mutex);
	pthread_cond_destroy(&gang->deserted);
}

/* The watchdog has its eye on each thread while it runs a job, and not on one that waits. */
uint32_t
gbm_pool_run(uint32_t njobs, uint32_t max_threads, GbmJob job, void *argument)
{
	Gang gang = {.job = job,
	             .argument = argument,
	             .njobs = njobs,
	             .max_threads = max_threads < njobs ? max_threads : njobs,
	             .nthreads = 1,
	             .deserted = PTHREAD_COND_INITIALIZER};

	if (njobs == 0)
		return 1;

	bool was_working = is_working;

	open_gang(&gang);
	is_working = true;
	take_jobs(&gang, 0);
	is_working = was_working;
	close_gang(&gang);
	return gang.nthreads;
}
