/*
 * host.h
 *	  A GbmHost for tests, which counts what an engine does and can fail any one callback.
 */
#ifndef GBM_TEST_HOST_H
#define GBM_TEST_HOST_H

#include "engine/engine.h"

typedef struct Bytes
{
	uint8_t *data; /* malloc'ed */
	size_t size;
} Bytes;

typedef enum Callback
{
	CALLBACK_ALLOCATE,
	CALLBACK_PROCEED,
	CALLBACK_READ,
	CALLBACK_WRITE,
	CALLBACKS
} Callback;

typedef struct TestHost
{
	GbmHost base;
	const Bytes *blobs; /* for read(), which aborts outside them */
	Bytes output;       /* of write(); the test frees it */
	size_t output_room;

	_Atomic uint64_t ncalls[CALLBACKS];
	uint64_t failing_call[CALLBACKS]; /* counted from 1; 0 for none */
	_Atomic uint64_t read_bytes;
	_Atomic size_t held_bytes;
	_Atomic size_t peak_bytes;
	_Atomic uint64_t njobs;
} TestHost;

#define TEST_TALLY_BYTES (1u << 30) /* more than any test's tally can use */
extern TestHost test_host(const Bytes *blobs);

/* Has the host start so many threads for each run of jobs. */
#define TEST_THREADS 3
extern void test_host_lend_threads(TestHost *host);

/* These abort if memory runs out.  Sizes are exact, so that sanitizers see every overrun. */
extern void *must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
extern void *must_resize(void *memory, size_t nbytes) __attribute__((returns_nonnull));
extern void *must_copy(const void *memory, size_t nbytes) __attribute__((returns_nonnull));

#endif
