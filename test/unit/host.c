/*
 * host.c
 *	  A GbmHost for tests, which counts what an engine does and can fail any one callback.
 */
#include "host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

void *
must_resize(void *memory, size_t nbytes)
{
	void *resized = realloc(memory, nbytes > 0 ? nbytes : 1);

	if (resized == NULL)
		abort();
	return resized;
}

void *
must_allocate(size_t count, size_t size)
{
	return memset(must_resize(NULL, count * size), 0, count * size);
}

void *
must_copy(const void *memory, size_t nbytes)
{
	void *copy = must_resize(NULL, nbytes);

	return nbytes > 0 ? memcpy(copy, memory, nbytes) : copy;
}

static bool
succeeds(GbmHost *base, Callback callback)
{
	TestHost *host = (TestHost *) base;

	return ++host->ncalls[callback] != host->failing_call[callback];
}

/* The size goes first, which also makes the memory no better aligned than was promised. */
static void *
host_allocate(GbmHost *base, size_t nbytes)
{
	TestHost *host = (TestHost *) base;

	if (!succeeds(base, CALLBACK_ALLOCATE))
		return NULL;

	uint64_t *memory = must_resize(NULL, sizeof(uint64_t) + nbytes);

	memory[0] = nbytes;
	host->held_bytes += nbytes;
	if (host->held_bytes > host->peak_bytes)
		host->peak_bytes = host->held_bytes;
	return memset(memory + 1, 0xA5, nbytes);
}

static void
host_release(GbmHost *base, void *memory)
{
	uint64_t *start = (uint64_t *) memory - 1;

	((TestHost *) base)->held_bytes -= *start;
	free(start);
}

static bool
host_proceed(GbmHost *base)
{
	return succeeds(base, CALLBACK_PROCEED);
}

static bool
host_read(GbmHost *base, uint32_t blob, uint64_t offset, size_t nbytes, void *destination)
{
	TestHost *host = (TestHost *) base;
	const Bytes *bytes = &host->blobs[blob];

	if (nbytes == 0 || offset > bytes->size || nbytes > bytes->size - offset)
		abort();
	if (!succeeds(base, CALLBACK_READ))
		return false;
	memcpy(destination, bytes->data + offset, nbytes);
	host->read_bytes += nbytes;
	return true;
}

static bool
host_write(GbmHost *base, const void *bytes, size_t nbytes)
{
	TestHost *host = (TestHost *) base;

	if (!succeeds(base, CALLBACK_WRITE))
		return false;
	if (host->output.size + nbytes >= host->output_room)
	{
		host->output_room = 2 * (host->output.size + nbytes) + 1;
		host->output.data = must_resize(host->output.data, host->output_room);
	}
	memcpy(host->output.data + host->output.size, bytes, nbytes);
	host->output.size += nbytes;
	return true;
}

typedef struct Round
{
	TestHost *host;
	uint32_t njobs;
	GbmJob job;
	void *argument;
	_Atomic uint32_t nthreads;
	_Atomic uint32_t next_job;
} Round;

static void *
take_jobs(void *argument)
{
	Round *round = argument;
	uint32_t thread = round->nthreads++;

	for (uint32_t number; (number = round->next_job++) < round->njobs; round->host->njobs++)
	{
		if (!round->job(round->argument, number, thread))
			round->next_job = round->njobs;
	}
	return NULL;
}

static void
host_run_jobs(GbmHost *base, uint32_t njobs, uint32_t max_threads, GbmJob job, void *argument)
{
	Round round = {(TestHost *) base, njobs, job, argument};
	pthread_t threads[TEST_THREADS];

	for (uint32_t i = 0; i < max_threads; i++)
	{
		if (pthread_create(&threads[i], NULL, take_jobs, &round) != 0)
			abort();
	}
	for (uint32_t i = 0; i < max_threads; i++)
		pthread_join(threads[i], NULL);
}

void
test_host_lend_threads(TestHost *host)
{
	host->base.run_jobs = host_run_jobs;
	host->base.nthreads = TEST_THREADS;
}

TestHost
test_host(const Bytes *blobs)
{
	return (TestHost){
		.base.allocate = host_allocate,
		.base.release = host_release,
		.base.proceed = host_proceed,
		.base.read = host_read,
		.base.write = host_write,
		.base.tally_bytes = TEST_TALLY_BYTES,
		.blobs = blobs,
	};
}
