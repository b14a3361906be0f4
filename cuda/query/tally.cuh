/*
 * tally.cuh
 *	  Making a tally (engine/tally.h) of the matches that filter() has left.
 */
#ifndef GBM_TALLY_CUH
#define GBM_TALLY_CUH

#include "engine/tally_table.h"
#include "query/plan.cuh"

namespace gbm
{

/* What a tally needs of one of the request's axes. */
struct TallyAxis
{
	const uint64_t *keys; /* or null */
	uint64_t base;        /* for a string, the place of its dictionary's first */
	uint64_t memo_word;   /* or 0 */
	uint32_t key;
};

/* All pointers are to device memory. */
struct Tally
{
	GbmTallyTables tables;
	const TallyAxis *axes;
	const Strings *dictionaries; /* by blob, and then the seeds' */
	uint32_t first_cell;         /* what the plan has taken off its tasks' */
	uint32_t first_summary;
};

/* These queue the kernels that fill the tables.  The seeds come first. */
void plant_seeds(const Stream &stream, const Tally &tally, const GbmSeedValue *seeds,
                 uint32_t nseeds, uint32_t nblobs);
void tally_matches(const Stream &stream, const Batch &batch, const Tally &tally, Sink sink);

/* All of it, to the result.  The memory is the stream's temporary memory. */
void make_tally(Stream &stream, GbmHost *host, const GbmRequest &request, const Plan &plan,
                const Batch &batch, GbmResult &result);

} // namespace gbm

#endif
