/*
 * timing.cuh
 *	  How the kernel benchmarks take a time.
 */
#ifndef GBM_TIMING_CUH
#define GBM_TIMING_CUH

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

constexpr int REPEATS = 21;

/* After one run to warm up. */
inline double
median(const std::function<double()> &measure)
{
	std::vector<double> times(REPEATS);

	measure();
	std::generate(times.begin(), times.end(), measure);
	std::sort(times.begin(), times.end());
	return times[REPEATS / 2];
}

inline double
host_ms(const std::function<void()> &work)
{
	auto start = std::chrono::steady_clock::now();

	work();
	return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
	    .count();
}

#endif
