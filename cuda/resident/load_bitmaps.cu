/*
 * load_bitmaps.cu
 *	  Makes a bitmap set resident: bins its bitmaps, expands the long ones, checkpoints the short.
 *
 * A prefix sum over the whole set tells each word its group.  After that a thread takes one word,
 * so the time does not depend on how the words are shared out among bitmaps.
 */
#include "resident/resident.cuh"

#include "base/scan.cuh"
#include "resident/sparse.cuh"

namespace gbm
{
namespace
{

/* A code's bitmap is expanded if that makes it at most this many times larger. */
constexpr uint32_t MAX_GROWTH = 4;

/* A bitmap's home is this flag with a place among the dense bitmaps, or its first sparse word. */
constexpr uint32_t DENSE_HOME = 0x80000000u;

struct Unpacking
{
	const uint32_t *words; /* the blob */
	const uint32_t *starts;
	const uint32_t *homes; /* [nbitmaps] */
	uint32_t nwords;
	uint32_t nbitmaps;

	uint32_t *dense; /* zeroed.  The first nderived bitmaps are slices to derive from codes. */
	uint32_t dense_words;
	uint32_t nderived;
	uint32_t *sparse_words;
	Checkpoint *checkpoints; /* zeroed */

	__device__ Canvas canvas(uint32_t place) const
	{
		return {dense + size_t(place) * dense_words, 0, dense_words};
	}
};

__global__ void
count_groups(const uint32_t *words, uint32_t nwords, uint32_t *ngroups)
{
	uint32_t i = grid_thread();

	if (i < nwords)
		ngroups[i] = groups_in(words[i]);
}

__device__ void
keep_sparse(const Unpacking &set, uint32_t index, bool is_head, PlacedWord placed)
{
	Checkpoint &checkpoint = set.checkpoints[index / PIECE_WORDS];

	set.sparse_words[index] = placed.word;
	if (index % PIECE_WORDS == 0)
		checkpoint.group = placed.group;
	if (is_head)
		atomicOr(&checkpoint.heads, 1u << index % PIECE_WORDS);
}

__global__ void
unpack(Unpacking set, const uint32_t *groups_before)
{
	uint32_t i = grid_thread();
	PlacedWord placed{0, 0};
	uint32_t home = 0;
	uint32_t code = 0;

	if (i < set.nwords)
	{
		auto ends_earlier = [&](uint32_t b) { return set.starts[b + 1] <= i; };
		uint32_t bitmap = first_failing(0, set.nbitmaps, ends_earlier);
		uint32_t start = set.starts[bitmap];

		placed = {set.words[i], groups_before[i] - groups_before[start]};
		home = set.homes[bitmap];
		code = bitmap == GBM_NULL_BITMAP ? 0 : bitmap - GBM_FIRST_CODE_BITMAP;
		if (home < DENSE_HOME)
			keep_sparse(set, home + (i - start), i == start, placed);
	}

	bool is_dense = home >= DENSE_HOME;

	paint(set.canvas(is_dense ? home - DENSE_HOME : 0), {is_dense ? placed.word : 0, placed.group});
	for (uint32_t s = 0; s < set.nderived; s++)
		paint(set.canvas(s), {(code >> s & 1) != 0 ? placed.word : 0, placed.group});
}

uint32_t
word_count(const GbmBlobInfo &info)
{
	return uint32_t(info.nbytes / sizeof(uint32_t) - (info.nbitmaps + 1));
}

/* The codes that have a bitmap of their own. */
uint32_t
code_count(const GbmBlobInfo &info)
{
	bool by_code = info.encoding == GBM_ENCODING_EQUALITY || info.encoding == GBM_ENCODING_ELEMENTS;

	return by_code ? info.nbitmaps - GBM_FIRST_CODE_BITMAP : 0;
}

uint32_t
slice_count(const GbmBlobInfo &info)
{
	if (info.encoding == GBM_ENCODING_SLICED)
		return info.nbitmaps - GBM_FIRST_CODE_BITMAP;
	return info.encoding == GBM_ENCODING_EQUALITY ? gbm_slice_count(code_count(info)) : 0;
}

/* Dense bitmaps stand in this order: slices, codes, NULLs.  Returns each bitmap's home. */
std::vector<uint32_t>
bin_bitmaps(const uint32_t *starts, Resident &set)
{
	const GbmBlobInfo &info = set.info;
	uint32_t dense_words = dense_stride(info.nrows) * QUAD_WORDS;
	uint32_t ndense = slice_count(info);
	uint32_t nsparse_words = 0;
	std::vector<uint32_t> homes(info.nbitmaps);

	set.sparse_starts.reserve(code_count(info) + 1);
	for (uint32_t b = GBM_FIRST_CODE_BITMAP; b < info.nbitmaps; b++)
	{
		uint32_t nwords = starts[b + 1] - starts[b];

		if (info.encoding == GBM_ENCODING_SLICED)
		{
			homes[b] = DENSE_HOME | (b - GBM_FIRST_CODE_BITMAP);
			continue;
		}
		set.sparse_starts.push_back(nsparse_words);
		if (nwords >= dense_words / MAX_GROWTH)
		{
			set.dense_codes.push_back(b - GBM_FIRST_CODE_BITMAP);
			homes[b] = DENSE_HOME | ndense++;
		}
		else
		{
			homes[b] = nsparse_words;
			nsparse_words += nwords;
		}
	}
	set.sparse_starts.push_back(nsparse_words);
	homes[GBM_NULL_BITMAP] = DENSE_HOME | ndense;
	return homes;
}

/* Allocates the set's memory, points the set at it, and returns where unpack() is to write. */
Unpacking
place(Stream &stream, Pool &pool, bool has_nulls, Resident &set)
{
	uint32_t stride = dense_stride(set.info.nrows);
	uint32_t nslices = slice_count(set.info);
	size_t ndense = nslices + set.dense_codes.size();
	uint32_t nsparse_words = set.sparse_starts.back();
	Layout layout;
	size_t dense = layout.add<Quad>((ndense + (has_nulls ? 1 : 0)) * stride);
	size_t checkpoints = layout.add<Checkpoint>(divide_up(nsparse_words, PIECE_WORDS));
	size_t sparse = layout.add<uint32_t>(nsparse_words);

	set.memory = Array<char>(pool, stream.get(), layout.size());
	stream.zero(set.memory.data(), sparse);

	const Quad *bitmaps = at<Quad>(set.memory, dense);
	Unpacking target = {};

	target.dense = at<uint32_t>(set.memory, dense);
	target.dense_words = stride * QUAD_WORDS;
	target.nderived = set.info.encoding == GBM_ENCODING_EQUALITY ? nslices : 0;
	target.sparse_words = at<uint32_t>(set.memory, sparse);
	target.checkpoints = at<Checkpoint>(set.memory, checkpoints);
	set.slices = {bitmaps, has_nulls ? bitmaps + ndense * stride : nullptr, nslices, stride};
	set.dense = bitmaps + size_t(nslices) * stride;
	set.sparse = {target.sparse_words, target.checkpoints, 0, nsparse_words};
	return target;
}

} // namespace

uint64_t
bitmaps_bound(const GbmBlobInfo &info)
{
	uint64_t dense_bytes = dense_stride(info.nrows) * sizeof(Quad);
	uint64_t code_bytes = std::min(uint64_t(word_count(info)) * sizeof(uint32_t) * MAX_GROWTH,
	                               code_count(info) * dense_bytes);

	return (slice_count(info) + 1) * dense_bytes + code_bytes + 3 * Layout::ALIGNMENT;
}

void
load_bitmaps(Stream &stream, Pool &pool, const void *bytes, Resident &resident)
{
	const GbmBlobInfo &info = resident.info;
	uint32_t nwords = word_count(info);

	if (nwords >= DENSE_HOME)
		throw Failure{GBM_CARD_FULL, "load bitmaps", "the set is too large for the GPU"};

	const uint32_t *words = static_cast<const uint32_t *>(bytes);
	const uint32_t *starts = words + nwords;
	std::vector<uint32_t> homes = bin_bitmaps(starts, resident);
	Unpacking set = place(stream, pool, starts[GBM_NULL_BITMAP + 1] > 0, resident);

	if (nwords == 0)
		return;

	Array<uint32_t> blob = stream.copy_of(words, info.nbytes / sizeof(uint32_t));
	Array<uint32_t> device_homes = stream.copy_of(homes.data(), homes.size());
	Array<uint32_t> groups = stream.allocate<uint32_t>(nwords);

	set.words = blob.data();
	set.starts = blob.data() + nwords;
	set.homes = device_homes.data();
	set.nwords = nwords;
	set.nbitmaps = info.nbitmaps;
	stream.launch(count_groups, nwords, set.words, nwords, groups.data());
	exclusive_sum(stream, groups);
	stream.launch(unpack, nwords, set, groups.data());
	stream.wait();
}

} // namespace gbm
