/*
 * stopwatch.cuh
 *	  Times kernels by the GPU's clock.
 */
#ifndef GBM_STOPWATCH_CUH
#define GBM_STOPWATCH_CUH

#include "resident/quad.cuh"
#include "timing.cuh"

static __global__ void
read_through(const gbm::Quad *quads, gbm::Quad *never)
{
	if (gbm::load(quads + gbm::grid_thread()) != 0)
		*never = 0;
}

/* Times queued work by the GPU's clock, with nothing of it left in the cache. */
class Stopwatch
{
public:
	explicit Stopwatch(gbm::Stream &stream)
		: stream(stream), ballast(stream.allocate<gbm::Quad>(2 * HALF_QUADS))
	{
		gbm::check(cudaEventCreate(&start), "create an event");
		gbm::check(cudaEventCreate(&stop), "create an event");
		stream.zero(ballast.data(), ballast.size() * sizeof(gbm::Quad));
	}

	double time_ms(const std::function<void()> &queue)
	{
		float ms = 0;

		stream.launch(read_through, HALF_QUADS, ballast.data(), ballast.data() + HALF_QUADS);
		gbm::check(cudaEventRecord(start, stream.get()), "record an event");
		queue();
		gbm::check(cudaEventRecord(stop, stream.get()), "record an event");
		stream.wait();
		gbm::check(cudaEventElapsedTime(&ms, start, stop), "read an event");
		return ms;
	}

	/* Of a copy on the card, read plus written. */
	double bytes_per_ms()
	{
		size_t nbytes = HALF_QUADS * sizeof(gbm::Quad);
		auto copy = [&]
		{
			gbm::check(cudaMemcpyAsync(ballast.data() + HALF_QUADS, ballast.data(), nbytes,
			                           cudaMemcpyDeviceToDevice, stream.get()),
			           "copy on the GPU");
		};

		return 2.0 * nbytes / median([&] { return time_ms(copy); });
	}

private:
	static constexpr uint32_t HALF_QUADS = 1 << 26;

	gbm::Stream &stream;
	gbm::Array<gbm::Quad> ballast;
	cudaEvent_t start;
	cudaEvent_t stop;
};

#endif
