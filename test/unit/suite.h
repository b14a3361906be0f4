/*
 * suite.h
 *	  What the unit tests share: TAP output, the seed, and the engines under test.
 */
#ifndef GBM_TEST_SUITE_H
#define GBM_TEST_SUITE_H

#include "engine/device.h"
#include "query.h"

#define MAX_SUBJECTS 4

typedef struct Subject
{
	const char *name;
	GbmEngine *engine;
	GbmDevice *device; /* NULL if the engine reads through its host */
} Subject;

typedef struct Suite
{
	uint64_t seed;
	bool quick;
	bool on_gpu;
	uint32_t nsubjects;
	Subject subjects[MAX_SUBJECTS]; /* the first is the device's */
} Suite;

extern Suite suite;

/* Numbers of rows either side of every boundary, ascending.  Returns how many. */
#define MAX_BOUNDARIES 80
extern uint32_t boundary_sizes(uint32_t *sizes);

/* Depends only on the seed and the arguments, so one case does not disturb the next. */
extern Random case_random(const char *test, uint64_t number);

/* Fails the current test unless it holds, and goes on.  True if the caller should say no more. */
extern bool expect(bool holds, const char *format, ...) __attribute__((format(printf, 2, 3)));
extern void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Expects a check's fault to contain the phrase, or to be NULL if the phrase is. */
extern void expect_fault(const char *fault, const char *phrase, int line);

/* Prints the TAP line for the expectations since the last one.  Having none is a failure. */
extern void end_test(const char *name);

/* A sample's blobs on the device. */
typedef struct Loaded
{
	const Sample *sample;
	bool complete;
	void *resident[MAX_SAMPLE_BLOBS];
} Loaded;

extern void load_sample(Loaded *loaded, const Sample *sample);
extern void unload_sample(Loaded *loaded);

/* Expects a result from every subject. */
extern void expect_result(const Loaded *loaded, const Query *query, const GbmResult *expected,
                          const char *label);

/* The same for the oracle's result.  Returns its count of rows. */
extern uint32_t expect_answer(const Loaded *loaded, const Query *query, const char *label);

/* The same for some queries that are drawn over a new sample. */
extern void expect_random_answers(Random *random, uint32_t nrows, uint32_t nsegments,
                                  uint32_t nqueries,
                                  Query (*draw)(const Sample *sample, Random *random));

/* The tests that any engine must pass. */
extern void test_encode(void);
extern void test_rank(void);
extern void test_evaluate(void);
extern void test_values(void);
extern void test_search(void);
extern void test_tally(void);

/* Those of the formats, and of the CPU engine's own promises. */
extern void test_formats(void);
extern void test_checks(void);
extern void test_request_checks(void);
extern void test_tally_checks(void);
extern void test_decoding(void);
extern void test_economy(void);
extern void test_faults(void);
extern void test_cgroup(void);
extern void test_lane(void);

#endif
