/*
 * compress.cu
 *	  Turns chunks into canonical WAH words, and hands the finished bitmap set to the caller.
 *
 * A chunk yields a 0-fill if there is a gap before it, and then its literal.  In a run of full
 * chunks the first yields the 1-fill and the others nothing.  A prefix sum places the words.
 */
#include "encode.cuh"

#include "scan.cuh"
#include "search.cuh"

namespace gbm
{
namespace
{

struct ChunkList
{
	uint32_t count;
	const uint64_t *keys;
	const uint32_t *literals;

	/* Empty groups between a chunk and the one before it, or the start of its bitmap. */
	__device__ uint32_t gap_before(uint32_t i) const
	{
		bool follows = i > 0 && keys[i] >> 32 == keys[i - 1] >> 32;

		return uint32_t(follows ? keys[i] - keys[i - 1] - 1 : keys[i]);
	}

	__device__ bool extends_fill(uint32_t i) const
	{
		return i > 0 && literals[i] == GBM_LITERAL_MASK && literals[i - 1] == GBM_LITERAL_MASK &&
		       keys[i] == keys[i - 1] + 1;
	}
};

__global__ void
count_words(ChunkList chunks, uint32_t *nwords)
{
	uint32_t i = grid_thread();

	if (i < chunks.count)
		nwords[i] = (chunks.gap_before(i) > 0 ? 1 : 0) + (chunks.extends_fill(i) ? 0 : 1);
	else if (i == chunks.count)
		nwords[i] = 0;
}

__global__ void
write_words(ChunkList chunks, const uint32_t *offsets, uint32_t *words)
{
	uint32_t i = grid_thread();

	if (i >= chunks.count || offsets[i] == offsets[i + 1])
		return;

	uint32_t end = offsets[i + 1];
	uint32_t gap = chunks.gap_before(i);
	uint32_t word = chunks.literals[i];

	if (word == GBM_LITERAL_MASK)
	{
		/* The run lasts until the next chunk that yields a word. */
		auto yields_nothing = [=](uint32_t j) { return offsets[j + 1] == end; };

		word = GBM_FILL_FLAG | GBM_FILL_ONES |
		       (first_failing(i + 1, chunks.count, yields_nothing) - i);
	}
	if (gap > 0)
		words[end - 2] = GBM_FILL_FLAG | gap;
	words[end - 1] = word;
}

__global__ void
write_starts(ChunkList chunks, const uint32_t *offsets, uint32_t nbitmaps, uint32_t *starts)
{
	uint32_t bitmap = grid_thread();
	auto is_earlier = [=](uint32_t i) { return chunks.keys[i] < chunk_key(bitmap, 0); };

	if (bitmap <= nbitmaps)
		starts[bitmap] = offsets[first_failing(0, chunks.count, is_earlier)];
}

} // namespace

Array<uint32_t>
compress(Stream &stream, const Chunks &chunks, uint32_t nbitmaps)
{
	ChunkList list{chunks.count, chunks.keys.data(), chunks.literals.data()};
	Array<uint32_t> offsets = stream.allocate<uint32_t>(chunks.count + 1);

	stream.launch(count_words, chunks.count + 1, list, offsets.data());
	exclusive_sum(stream, offsets);

	uint32_t nwords = stream.read(offsets.data() + chunks.count);
	Array<uint32_t> set = stream.allocate<uint32_t>(size_t(nwords) + nbitmaps + 1);

	stream.launch(write_words, chunks.count, list, offsets.data(), set.data());
	stream.launch(write_starts, nbitmaps + 1, list, offsets.data(), nbitmaps, set.data() + nwords);
	return set;
}

Array<uint32_t>
encode_resident(Stream &stream, const GbmCodes &codes)
{
	Chunks chunks = codes.encoding == GBM_ENCODING_SLICED ? sliced_chunks(stream, codes)
	                                                      : equality_chunks(stream, codes);

	return compress(stream, chunks, gbm_column_bitmap_count(codes.encoding, codes.ncodes));
}

void
encode(Stream &stream, GbmHost *host, const GbmCodes &codes)
{
	bool has_positions = codes.encoding == GBM_ENCODING_ELEMENTS;
	Array<uint64_t> entries = stream.copy_of(codes.codes, codes.nentries);
	Array<uint32_t> positions = stream.copy_of(codes.positions, has_positions ? codes.nentries : 0);
	GbmCodes resident = codes;

	resident.codes = entries.data();
	resident.positions = positions.data();

	Array<uint32_t> set = encode_resident(stream, resident);

	stream.drain(set.data(), set.size(),
	             [=](const uint32_t *words, size_t, size_t count)
	             {
					 proceed(host);
					 if (!host->write(host, words, count * sizeof(uint32_t)))
						 throw Failure{GBM_STOPPED, "write bitmaps", "stopped by the caller"};
				 });
}

} // namespace gbm
