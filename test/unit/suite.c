/*
 * suite.c
 *	  The unit tests' main program.
 *
 * Usage: unit [cuda] [quick].  With "cuda" the engine tests run on the first GPU.  "quick", or
 * GBM_TEST_SHORT in the environment, cuts the work.  SEED chooses other cases.
 */
#include "suite.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/cpu/engine.h"

#define MAX_REPORTS_PER_TEST 6

Suite suite;

static uint32_t ntests;
static uint32_t nfailed_tests;
static uint64_t nexpectations;
static uint64_t nfailures;

uint32_t
boundary_sizes(uint32_t *sizes)
{
	static const uint32_t boundaries[] = {2,         31,        62,       64,   31 * 16,
	                                      31 * 32,   1024,      31 * 256, 8192, 31 * 1024,
	                                      31 * 2048, 31 * 4096, 31 * 8192};
	uint32_t count = 0;

	for (uint32_t i = 0; i < LENGTH_OF(boundaries); i++)
	{
		if (suite.quick && boundaries[i] > 31 * 1024)
			break;
		for (uint32_t size = boundaries[i] - 1; size <= boundaries[i] + 1; size++)
			sizes[count++] = size;
	}
	if (suite.quick)
		sizes[count++] = 31 * 4096 + 1;
	return count;
}

Random
case_random(const char *test, uint64_t number)
{
	Random random = {suite.seed};

	for (; *test != '\0'; test++)
		random.state = random_next(&random) + (uint8_t) *test;
	random.state = random_next(&random) + number;
	random.state = random_next(&random);
	return random;
}

static __attribute__((format(printf, 1, 0))) void
print_note(const char *format, va_list arguments)
{
	printf("# ");
	vprintf(format, arguments);
	printf("\n");
}

void
note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_note(format, arguments);
	va_end(arguments);
}

bool
expect(bool holds, const char *format, ...)
{
	va_list arguments;

	nexpectations++;
	if (holds || ++nfailures > MAX_REPORTS_PER_TEST)
		return true;
	va_start(arguments, format);
	print_note(format, arguments);
	va_end(arguments);
	return false;
}

void
expect_fault(const char *fault, const char *phrase, int line)
{
	expect(fault != NULL && phrase != NULL ? strstr(fault, phrase) != NULL : fault == phrase,
	       "line %d: expected %s, got %s", line, phrase ? phrase : "no fault",
	       fault ? fault : "no fault");
}

void
end_test(const char *name)
{
	bool passed = nfailures == 0 && nexpectations > 0;

	if (!passed)
		note("%" PRIu64 " of %" PRIu64 " expectations failed", nfailures, nexpectations);
	printf("%s %u - %s\n", passed ? "ok" : "not ok", ++ntests, name);
	nfailed_tests += !passed;
	nexpectations = 0;
	nfailures = 0;
}

static GbmStatus
open_device(GbmDevice **device, char *message)
{
	if (!suite.on_gpu)
		return gbm_cpu_device_open(device, message);
#ifdef GBM_WITH_CUDA
	return gbm_cuda_device_open(0, device, message, NULL);
#else
	(void) snprintf(message, GBM_MESSAGE_BYTES, "this program was built without CUDA");
	return GBM_FAILED;
#endif
}

static bool
open_subjects(void)
{
	static const char *const names[GBM_SIMD_LEVELS] = {"baseline", "AVX2", "AVX-512"};
	static GbmEngine engines[GBM_SIMD_LEVELS];
	Subject *subject = &suite.subjects[suite.nsubjects++];
	char message[GBM_MESSAGE_BYTES];

	if (open_device(&subject->device, message) != GBM_OK ||
	    subject->device->open_engine(subject->device, &subject->engine, message) != GBM_OK)
	{
		printf("Bail out! %s\n", message);
		return false;
	}
	subject->name = subject->device->name;
	note("seed %" PRIu64 ", device: %s", suite.seed, subject->name);

	for (GbmSimdLevel level = 0; level < GBM_SIMD_LEVELS && !suite.on_gpu; level++)
	{
		if (gbm_cpu_engine_init_level(&engines[level], level))
			suite.subjects[suite.nsubjects++] = (Subject){names[level], &engines[level], NULL};
		else
			note("this processor lacks %s, so those loops did not run", names[level]);
	}
	return true;
}

int
main(int argc, char **argv)
{
	const char *seed = getenv("SEED");

	(void) setvbuf(stdout, NULL, _IOLBF, 0);
	suite.seed = seed != NULL ? strtoull(seed, NULL, 10) : 1;
	suite.quick = getenv("GBM_TEST_SHORT") != NULL;
	for (int i = 1; i < argc; i++)
	{
		if (strcmp(argv[i], "cuda") == 0)
			suite.on_gpu = true;
		else if (strcmp(argv[i], "quick") == 0)
			suite.quick = true;
		else
		{
			(void) fprintf(stderr, "usage: %s [cuda] [quick]\n", argv[0]);
			return 2;
		}
	}
	if (!open_subjects())
		return 1;

	test_encode();
	test_rank();
	test_evaluate();
	test_values();
	test_search();
	test_tally();
	if (!suite.on_gpu)
	{
		test_formats();
		test_checks();
		test_request_checks();
		test_tally_checks();
		test_decoding();
		test_economy();
		test_faults();
		test_cgroup();
		test_lane();
	}

	GbmDevice *device = suite.subjects[0].device;

	device->close_engine(device, suite.subjects[0].engine);
	device->close(device);
	printf("1..%u\n", ntests);
	return nfailed_tests > 0;
}
