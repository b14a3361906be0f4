/*
 * rank.cu
 *	  Ranks values: sort them, mark where each distinct value starts, and count the marks.
 */
#include "build/rank.cuh"

#include "base/scan.cuh"
#include "base/sort.cuh"

namespace gbm
{

static __global__ void
mark_heads(const uint64_t *keys, uint32_t count, uint32_t *heads)
{
	uint32_t i = grid_thread();

	if (i <= count)
		heads[i] = i < count && (i == 0 || keys[i] != keys[i - 1]);
}

static __global__ void
write_ranks(const uint32_t *order, const uint32_t *heads_before, uint32_t count, uint32_t *ranks,
            uint32_t *firsts)
{
	uint32_t i = grid_thread();

	if (i >= count)
		return;

	uint32_t rank = heads_before[i + 1] - 1;

	ranks[order[i]] = rank;
	if (heads_before[i] == rank)
		firsts[rank] = order[i];
}

static SortedValues
sort_keys(Stream &stream, const GbmValues &values)
{
	Array<uint64_t> keys = stream.copy_of(values.keys, values.count);
	SortedValues sorted{sequence(stream, values.count),
	                    stream.allocate<uint32_t>(values.count + 1)};

	sort_pairs(stream, keys, sorted.order, 64);
	stream.launch(mark_heads, values.count + 1, keys.data(), values.count, sorted.heads.data());
	return sorted;
}

void
rank(Stream &stream, GbmHost *host, const GbmValues &values, GbmRanking &ranking)
{
	SortedValues sorted =
		values.keys != nullptr ? sort_keys(stream, values) : sort_strings(stream, host, values);

	exclusive_sum(stream, sorted.heads);
	ranking.ndistinct = stream.read(sorted.heads.data() + values.count);
	proceed(host);

	Array<uint32_t> ranks = stream.allocate<uint32_t>(values.count);
	Array<uint32_t> firsts = stream.allocate<uint32_t>(ranking.ndistinct);

	stream.launch(write_ranks, values.count, sorted.order.data(), sorted.heads.data(), values.count,
	              ranks.data(), firsts.data());
	stream.download(ranking.ranks, ranks.data(), ranks.size() * sizeof(uint32_t));
	stream.download(ranking.firsts, firsts.data(), firsts.size() * sizeof(uint32_t));
	stream.wait();
}

} // namespace gbm
