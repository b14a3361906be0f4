/*
 * sort_strings.cu
 *	  Sorts byte strings by rounds of radix sort, each over the strings that are still tied.
 *
 * The members of a tie agree up to some depth.  A round compares each with the tie's middle member,
 * the pivot, and sorts by a key that holds, from its top:
 *
 *		21 bits   the side of the pivot that the string lies on, and how far they agree
 *		40 bits   the next 5 bytes from there, big-endian, padded with zeros
 *		 3 bits   how many bytes are left from there, up to 6
 *
 * So a round passes over a common run of up to 1 MB, and no byte of a member is compared twice.
 */
#include "build/rank.cuh"

#include "base/scan.cuh"
#include "base/sort.cuh"

namespace gbm
{
namespace
{

constexpr uint32_t KEY_BYTES = 5;
constexpr uint32_t LENGTH_BITS = 3;
constexpr uint32_t MAX_AGREEMENT = (1u << 20) - 1;

/* One thread compares this many bytes.  Beyond them a warp takes over. */
constexpr uint32_t THREAD_COMPARE_BYTES = 128;
constexpr uint32_t LANE_COMPARE_BYTES = 8;
constexpr uint32_t COMPARE_WARPS = 8192;

struct Member
{
	uint32_t value; /* which string */
	uint32_t depth; /* bytes that its whole tie has in common */
};

/* The tied strings, in their order so far.  A round permutes members, within each tie. */
struct Ties
{
	uint32_t count;
	Member *members;  /* [count] */
	uint32_t *slots;  /* [count]: places in the final order, ascending */
	uint32_t *tie_of; /* [count], ascending */
	uint32_t *starts; /* [ties + 1], in members */
};

struct TieArrays
{
	TieArrays(Stream &stream, uint32_t count, uint32_t nties)
		: members(stream.allocate<Member>(count)), slots(stream.allocate<uint32_t>(count)),
		  tie_of(stream.allocate<uint32_t>(count)), starts(stream.allocate<uint32_t>(nties + 1))
	{
	}

	Ties view() const
	{
		return {uint32_t(members.size()), members.data(), slots.data(), tie_of.data(),
		        starts.data()};
	}

	Array<Member> members;
	Array<uint32_t> slots;
	Array<uint32_t> tie_of;
	Array<uint32_t> starts;
};

struct Strings
{
	const uint8_t *bytes;
	const uint32_t *starts;
};

/* What is left of a member and of its pivot, past their depth. */
struct Pair
{
	__device__ Pair(Strings strings, const Ties &ties, uint32_t i)
	{
		uint32_t tie = ties.tie_of[i];
		Member member = ties.members[i];
		uint32_t other = ties.members[(ties.starts[tie] + ties.starts[tie + 1]) / 2].value;

		own = strings.bytes + strings.starts[member.value] + member.depth;
		own_length = strings.starts[member.value + 1] - strings.starts[member.value] - member.depth;
		pivot = strings.bytes + strings.starts[other] + member.depth;
		pivot_length = strings.starts[other + 1] - strings.starts[other] - member.depth;
		limit = min(min(own_length, pivot_length), MAX_AGREEMENT);
	}

	const uint8_t *own;
	const uint8_t *pivot;
	uint32_t own_length;
	uint32_t pivot_length;
	uint32_t limit; /* of their agreement */
};

__global__ void
tie_all(Ties ties)
{
	uint32_t i = grid_thread();

	if (i >= ties.count)
		return;
	ties.members[i] = {i, 0};
	ties.slots[i] = i;
	ties.tie_of[i] = 0;
	if (i == 0)
	{
		ties.starts[0] = 0;
		ties.starts[1] = ties.count;
	}
}

__global__ void
compare_by_thread(Strings strings, Ties ties, uint32_t *agreements, uint32_t *unfinished,
                  uint32_t *nunfinished)
{
	uint32_t i = grid_thread();

	if (i >= ties.count)
		return;

	Pair pair(strings, ties, i);
	uint32_t agreement = 0;

	while (agreement < min(pair.limit, THREAD_COMPARE_BYTES) &&
	       pair.own[agreement] == pair.pivot[agreement])
		agreement++;
	agreements[i] = agreement;
	if (agreement == THREAD_COMPARE_BYTES)
		unfinished[atomicAdd(nunfinished, 1)] = i;
}

__device__ uint32_t
warp_agreement(const Pair &pair)
{
	for (uint32_t base = THREAD_COMPARE_BYTES; base < pair.limit;
	     base += WARP_THREADS * LANE_COMPARE_BYTES)
	{
		uint32_t first = base + lane() * LANE_COMPARE_BYTES;
		uint32_t differences = 0;

#pragma unroll
		for (uint32_t b = 0; b < LANE_COMPARE_BYTES; b++)
			if (first + b < pair.limit)
				differences |= uint32_t(pair.own[first + b] != pair.pivot[first + b]) << b;

		uint32_t lanes = __ballot_sync(ALL_LANES, differences != 0);

		if (lanes != 0)
			return __shfl_sync(ALL_LANES, first + __ffs(differences) - 1, __ffs(lanes) - 1);
	}
	return pair.limit;
}

__global__ void
compare_by_warp(Strings strings, Ties ties, uint32_t *agreements, const uint32_t *unfinished,
                const uint32_t *nunfinished)
{
	for (uint32_t u = grid_thread() / WARP_THREADS; u < *nunfinished; u += gridDim.x * BLOCK_WARPS)
	{
		uint32_t agreement = warp_agreement(Pair(strings, ties, unfinished[u]));

		if (lane() == 0)
			agreements[unfinished[u]] = agreement;
	}
}

/* Below the pivot, agreeing longer makes a string greater.  Above it, smaller. */
__device__ uint32_t
relation_to_pivot(const Pair &pair, uint32_t agreement)
{
	int own = agreement < pair.own_length ? pair.own[agreement] : -1;
	int pivot = agreement < pair.pivot_length ? pair.pivot[agreement] : -1;

	if (agreement == MAX_AGREEMENT || own == pivot)
		return MAX_AGREEMENT;
	return own < pivot ? agreement : 2 * MAX_AGREEMENT - agreement;
}

__global__ void
make_keys(Strings strings, Ties ties, const uint32_t *agreements, uint64_t *keys)
{
	uint32_t i = grid_thread();

	if (i >= ties.count)
		return;

	Pair pair(strings, ties, i);
	uint32_t left = pair.own_length - agreements[i];
	uint64_t key = relation_to_pivot(pair, agreements[i]);

	for (uint32_t b = 0; b < KEY_BYTES; b++)
		key = key << 8 | (b < left ? pair.own[agreements[i] + b] : 0);
	keys[i] = key << LENGTH_BITS | min(left, KEY_BYTES + 1);
}

__global__ void
gather_ties(Ties ties, const uint32_t *sources, uint32_t *tie_of)
{
	uint32_t i = grid_thread();

	if (i < ties.count)
		tie_of[i] = ties.tie_of[sources[i]];
}

/* The outcome of a round's sort: member sources[i] moves to place i. */
struct Round
{
	Ties ties;
	const uint32_t *sources;
	const uint32_t *agreements;
	const uint64_t *keys;

	__device__ bool is_head(uint32_t i) const
	{
		return i == 0 || i == ties.count || ties.tie_of[i] != ties.tie_of[i - 1] ||
		       keys[sources[i]] != keys[sources[i - 1]];
	}
};

/* Records the order so far, and flags the members that stay tied and the first of each new tie. */
__global__ void
settle(Round round, uint32_t *order, uint32_t *heads, uint32_t *stays, uint32_t *opens)
{
	uint32_t i = grid_thread();

	if (i == round.ties.count)
		stays[i] = opens[i] = 0;
	if (i >= round.ties.count)
		return;

	uint32_t source = round.sources[i];
	bool head = round.is_head(i);
	bool goes_on = round.keys[source] % (1u << LENGTH_BITS) > KEY_BYTES;
	bool tied = goes_on && !(head && round.is_head(i + 1));

	order[round.ties.slots[i]] = round.ties.members[source].value;
	heads[round.ties.slots[i]] = head;
	stays[i] = tied;
	opens[i] = tied && head;
}

__global__ void
compact_ties(Round round, const uint32_t *stays_before, const uint32_t *opens_before, Ties next)
{
	uint32_t i = grid_thread();

	if (i == round.ties.count)
		next.starts[opens_before[i]] = next.count;
	if (i >= round.ties.count || stays_before[i] == stays_before[i + 1])
		return;

	uint32_t source = round.sources[i];
	uint32_t place = stays_before[i];
	uint32_t tie = opens_before[i + 1] - 1;
	Member member = round.ties.members[source];

	next.members[place] = {member.value, member.depth + round.agreements[source] + KEY_BYTES};
	next.slots[place] = round.ties.slots[i];
	next.tie_of[place] = tie;
	if (opens_before[i] == tie)
		next.starts[tie] = place;
}

/* For how many bytes past its depth each member agrees with its pivot. */
Array<uint32_t>
compare_with_pivots(Stream &stream, Strings strings, const Ties &ties)
{
	Array<uint32_t> agreements = stream.allocate<uint32_t>(ties.count);
	Array<uint32_t> unfinished = stream.allocate<uint32_t>(ties.count);
	Array<uint32_t> nunfinished = stream.allocate<uint32_t>(1);

	stream.zero(nunfinished.data(), sizeof(uint32_t));
	stream.launch(compare_by_thread, ties.count, strings, ties, agreements.data(),
	              unfinished.data(), nunfinished.data());
	stream.launch(compare_by_warp, std::min(ties.count, COMPARE_WARPS) * WARP_THREADS, strings,
	              ties, agreements.data(), unfinished.data(), nunfinished.data());
	return agreements;
}

/* Sorts by key and then, stably, by tie. */
Array<uint32_t>
sort_within_ties(Stream &stream, const TieArrays &arrays, const Array<uint64_t> &keys)
{
	Ties ties = arrays.view();
	Array<uint32_t> sources = sequence(stream, ties.count);
	Array<uint64_t> sorted_keys = stream.allocate<uint64_t>(ties.count);
	Array<uint32_t> tie_of = stream.allocate<uint32_t>(ties.count);

	check(cudaMemcpyAsync(sorted_keys.data(), keys.data(), keys.size() * sizeof(uint64_t),
	                      cudaMemcpyDeviceToDevice, stream.get()),
	      "copy on the GPU");
	sort_pairs(stream, sorted_keys, sources, 64);
	stream.launch(gather_ties, ties.count, ties, sources.data(), tie_of.data());
	sort_pairs(stream, tie_of, sources, gbm_slice_count(arrays.starts.size() - 1));
	return sources;
}

/* Runs one round, and returns the ties that remain. */
TieArrays
refine(Stream &stream, Strings strings, const TieArrays &arrays, SortedValues &sorted)
{
	Ties ties = arrays.view();
	Array<uint32_t> agreements = compare_with_pivots(stream, strings, ties);
	Array<uint64_t> keys = stream.allocate<uint64_t>(ties.count);

	stream.launch(make_keys, ties.count, strings, ties, agreements.data(), keys.data());

	Array<uint32_t> sources = sort_within_ties(stream, arrays, keys);
	Array<uint32_t> stays = stream.allocate<uint32_t>(ties.count + 1);
	Array<uint32_t> opens = stream.allocate<uint32_t>(ties.count + 1);
	Round round{ties, sources.data(), agreements.data(), keys.data()};

	stream.launch(settle, ties.count + 1, round, sorted.order.data(), sorted.heads.data(),
	              stays.data(), opens.data());
	exclusive_sum(stream, stays);
	exclusive_sum(stream, opens);

	TieArrays next(stream, stream.read(stays.data() + ties.count),
	               stream.read(opens.data() + ties.count));

	stream.launch(compact_ties, ties.count + 1, round, stays.data(), opens.data(), next.view());
	return next;
}

} // namespace

SortedValues
sort_strings(Stream &stream, GbmHost *host, const GbmValues &values)
{
	Array<uint8_t> bytes = stream.copy_of(values.bytes, values.starts[values.count]);
	Array<uint32_t> starts = stream.copy_of(values.starts, values.count + 1);
	SortedValues sorted{stream.allocate<uint32_t>(values.count),
	                    stream.allocate<uint32_t>(values.count + 1)};
	TieArrays ties(stream, values.count, 1);

	stream.zero(sorted.heads.data() + values.count, sizeof(uint32_t));
	stream.launch(tie_all, values.count, ties.view());
	while (ties.members.size() > 0)
	{
		ties = refine(stream, {bytes.data(), starts.data()}, ties, sorted);
		proceed(host);
	}
	return sorted;
}

} // namespace gbm
