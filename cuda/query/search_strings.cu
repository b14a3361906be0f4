/*
 * search_strings.cu
 *	  Fills maps with the strings of dictionaries that automata accept.
 *
 * A warp takes 32 consecutive strings, which are one word of the map.  Its lanes first seek the
 * anchor in those strings' bytes together, with wide and coalesced loads that ignore where a string
 * ends.  Only a lane whose string is touched by a find then runs the automaton, from the cache.
 */
#include "query/batch.cuh"

#include "base/search.cuh"

namespace gbm
{
namespace
{

/* A lane loads a chunk at a time, and has this many loads in flight. */
constexpr uint32_t CHUNK_BYTES = sizeof(uint4);
constexpr uint32_t LANE_CHUNKS = 4;

static_assert(CHUNK_BYTES + sizeof(GbmAnchor::mask) <= STRING_PADDING);

/* Does the anchor begin in a chunk?  It may reach into the bytes that follow. */
__device__ bool
has_anchor(uint4 chunk, uint2 next, GbmAnchor anchor)
{
	uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w, next.x, next.y};
	auto differences = [&](uint32_t place, uint32_t half)
	{
		uint32_t w = place / 4 + half;
		uint32_t word = __funnelshift_r(words[w], words[w + 1], place % 4 * 8);

		return (word & uint32_t(anchor.mask >> 32 * half)) ^ uint32_t(anchor.value >> 32 * half);
	};
	bool has_half = false;
	bool has_whole = false;

#pragma unroll
	for (uint32_t place = 0; place < CHUNK_BYTES; place++)
		has_half |= differences(place, 0) == 0;
	if (!has_half)
		return false;
#pragma unroll
	for (uint32_t place = 0; place < CHUNK_BYTES; place++)
		has_whole |= (differences(place, 0) | differences(place, 1)) == 0;
	return has_whole;
}

/* The lanes whose chunks, counted from base, come before this one. */
__device__ uint32_t
lanes_before(uint32_t chunk, uint32_t base)
{
	return __funnelshift_lc(ALL_LANES, 0, chunk > base ? chunk - base : 0);
}

/*
 * Does the anchor begin in any chunk that holds some of the bytes [begin, end)?  All lanes must
 * call, with consecutive strings.
 */
__device__ bool
is_near_anchor(const uint8_t *bytes, uint32_t begin, uint32_t end, GbmAnchor anchor)
{
	const auto *chunks = reinterpret_cast<const uint4 *>(bytes);
	uint32_t own_first = begin / CHUNK_BYTES;
	uint32_t own_end = divide_up(end, CHUNK_BYTES);
	uint32_t warp_first = __shfl_sync(ALL_LANES, own_first, 0);
	uint32_t warp_end = __shfl_sync(ALL_LANES, own_end, WARP_THREADS - 1);
	uint32_t finds = 0;

	for (uint32_t first = warp_first; first < warp_end; first += LANE_CHUNKS * WARP_THREADS)
	{
		uint4 loaded[LANE_CHUNKS];
		uint2 following[LANE_CHUNKS];

#pragma unroll
		for (uint32_t i = 0; i < LANE_CHUNKS; i++)
		{
			const uint4 *chunk = chunks + min(first + i * WARP_THREADS + lane(), warp_end - 1);

			loaded[i] = __ldg(chunk);
			following[i] = __ldg(reinterpret_cast<const uint2 *>(chunk + 1));
		}
#pragma unroll
		for (uint32_t i = 0; i < LANE_CHUNKS; i++)
		{
			uint32_t base = first + i * WARP_THREADS;

			if (base < warp_end)
				finds |= __ballot_sync(ALL_LANES, has_anchor(loaded[i], following[i], anchor)) &
				         lanes_before(own_end, base) & ~lanes_before(own_first, base);
		}
	}
	return finds != 0;
}

__device__ bool
accepts(const GbmAutomaton &automaton, const uint8_t *bytes, uint32_t begin, uint32_t end)
{
	const auto *words = reinterpret_cast<const uint64_t *>(bytes);
	const auto *moves = reinterpret_cast<const ulonglong2 *>(automaton.moves);
	uint64_t states = automaton.initial;
	uint64_t word = __ldg(words + begin / 8) >> begin % 8 * 8;

	for (uint32_t at = begin; at < end && states != 0;)
	{
		ulonglong2 move = __ldg(moves + word % GBM_BYTE_VALUES);

		states = gbm_move(states, {move.x, move.y});
		at++;
		word = at % 8 == 0 ? __ldg(words + at / 8) : word >> 8;
	}
	return (states & automaton.accepting) != 0;
}

__global__ void
__launch_bounds__(BLOCK_THREADS, 4) search_blocks(Batch batch)
{
	auto starts_in_time = [&](uint32_t i) { return batch.searches[i].first_block <= blockIdx.x; };
	const Search &search =
		batch.searches[warp_first_failing(1, batch.nsearches, starts_in_time) - 1];
	const GbmAutomaton &automaton = batch.automata[search.automaton];
	Strings strings = search.strings;
	GbmAnchor anchor = automaton.anchor;
	uint32_t block_first = (blockIdx.x - search.first_block) * SEARCH_BLOCK_STRINGS;
	uint32_t block_end = min(block_first + SEARCH_BLOCK_STRINGS, strings.count);

	for (uint32_t string = block_first + threadIdx.x; string - lane() < block_end;
	     string += BLOCK_THREADS)
	{
		uint32_t begin = __ldg(strings.starts + min(string, strings.count));
		uint32_t end = __ldg(strings.starts + min(string + 1, strings.count));
		bool is_tried = anchor.mask == 0 || is_near_anchor(strings.bytes, begin, end, anchor);
		uint32_t found =
			__ballot_sync(ALL_LANES, is_tried && string < strings.count &&
		                                 accepts(automaton, strings.bytes, begin, end));

		if (lane() != 0 || found == 0)
			continue;
		atomicOr(batch.canvas + search.first_word + string / WORD_ROWS, found);
		if (search.first_cell != GBM_NONE)
			atomicOr(reinterpret_cast<uint32_t *>(batch.counts + search.first_cell) +
			             string / WORD_ROWS,
			         found);
	}
}

} // namespace

void
search_strings(const Stream &stream, const Batch &batch)
{
	stream.launch_blocks(search_blocks, batch.nsearch_blocks, 0, batch);
}

} // namespace gbm
