/*
 * evaluate.cuh
 *	  Serves requests, from memory that is kept between them.
 */
#ifndef GBM_EVALUATE_CUH
#define GBM_EVALUATE_CUH

#include "query/plan.cuh"

namespace gbm
{

class Evaluator
{
public:
	Evaluator(Stream &stream, Pool &pool) : stream(stream), pool(pool)
	{
	}

	/* GbmEngine's evaluate(). */
	void evaluate(GbmHost *host, const GbmRequest &request, GbmResult &result);

	/* Plans the request and sends it.  The batch is good until the next call. */
	Batch prepare(GbmHost *host, const GbmRequest &request);

	/* Queues the kernels, up to the point where counts and summaries are complete. */
	void launch(const Batch &batch) const;

	/* Its three stages, for a benchmark to time.  The inputs are unions, masks and maps. */
	void launch_inputs(const Batch &batch) const;
	void launch_filters(const Batch &batch) const;
	void launch_outputs(const Batch &batch) const;

	uint64_t held_bytes() const
	{
		return workspace.size() + rows.size();
	}

	void release_memory();

private:
	void reserve(Array<char> &memory, size_t nbytes);
	void send(Batch &batch, size_t plan_bytes, size_t zeroed_end);
	void collect_cells(GbmHost *host, const Batch &batch, GbmResult &result) const;
	void collect_rows(GbmHost *host, const Batch &batch, const GbmRequestHeader &header,
	                  GbmResult &result);

	Stream &stream;
	Pool &pool;
	Plan plan;
	Array<char> workspace; /* the plan, then what starts as zeros, then the rest */
	Array<char> rows;

	/* In the workspace, for rows. */
	uint32_t *tile_starts = nullptr;
	void *scan_scratch = nullptr;
	size_t scan_scratch_bytes = 0;
};

} // namespace gbm

#endif
