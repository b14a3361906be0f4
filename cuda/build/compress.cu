/*
 * compress.cu
 *	  Turns chunks into canonical WAH words, and hands the finished bitmap set to the caller.
 *
 * A chunk yields a 0-fill if there is a gap before it, and then its literal.  In a run of full
 * chunks the first yields the 1-fill and the others nothing.  A prefix sum places the words.
 */
#include "build/encode.cuh"

#include <cub/device/device_scan.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "base/search.cuh"

namespace gbm
{
namespace
{

struct ChunkList
{
	uint32_t count;
	const uint64_t *keys;
	const uint32_t *literals;
};

struct Chunk
{
	/* Without a branch, so that the loads of several chunks overlap. */
	__host__ __device__ Chunk(const ChunkList &chunks, uint32_t i) : literal(chunks.literals[i])
	{
		uint32_t before = i > 0 ? i - 1 : 0;
		uint64_t key = chunks.keys[i];
		uint64_t key_before = chunks.keys[before];
		uint32_t common = literal & chunks.literals[before];

		bitmap = uint32_t(key >> 32);
		follows = i > 0 && bitmap == key_before >> 32;
		gap = uint32_t(follows ? key - key_before - 1 : key);
		extends_fill = follows && gap == 0 && common == GBM_LITERAL_MASK;
	}

	uint32_t literal;
	uint32_t bitmap;
	bool follows; /* another chunk of that bitmap */
	uint32_t gap; /* empty groups since the chunk before, or the start of the bitmap */
	bool extends_fill;
};

struct WordsOfChunk
{
	ChunkList chunks;

	__host__ __device__ uint32_t operator()(uint32_t i) const
	{
		Chunk chunk(chunks, i);

		return (chunk.gap > 0 ? 1 : 0) + (chunk.extends_fill ? 0 : 1);
	}
};

/* Returns where each chunk's words start, and then their total. */
Array<uint32_t>
place_words(Stream &stream, const ChunkList &chunks)
{
	Array<uint32_t> offsets = stream.allocate<uint32_t>(chunks.count + 1);
	auto nwords = thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
	                                              WordsOfChunk{chunks});

	stream.zero(offsets.data(), sizeof(uint32_t));
	if (chunks.count > 0)
		stream.with_scratch("scan on the GPU",
		                    [&](void *scratch, size_t &nbytes)
		                    {
								return cub::DeviceScan::InclusiveSum(
									scratch, nbytes, nwords, offsets.data() + 1, int(chunks.count),
									stream.get());
							});
	return offsets;
}

__global__ void
write_words(ChunkList chunks, const uint32_t *offsets, uint32_t *words, uint32_t *starts)
{
	uint32_t i = grid_thread();

	if (i >= chunks.count)
		return;

	uint32_t end = offsets[i + 1];
	Chunk chunk(chunks, i);
	uint32_t word = chunk.literal;

	if (!chunk.follows)
		starts[chunk.bitmap] = offsets[i];
	if (chunk.gap > 0)
		words[end - 2] = GBM_FILL_FLAG | chunk.gap;
	if (chunk.extends_fill)
		return;
	if (word == GBM_LITERAL_MASK)
	{
		/* The run lasts until the next chunk that yields a word. */
		auto yields_nothing = [=](uint32_t j) { return offsets[j + 1] == end; };

		word = GBM_FILL_FLAG | GBM_FILL_ONES |
		       (first_failing(i + 1, chunks.count, yields_nothing) - i);
	}
	words[end - 1] = word;
}

/* Only empty bitmaps are still at 0, besides the one that really starts there. */
__global__ void
find_other_starts(ChunkList chunks, const uint32_t *offsets, uint32_t nbitmaps, uint32_t *starts)
{
	uint32_t bitmap = grid_thread();
	auto is_earlier = [=](uint32_t i) { return chunks.keys[i] < chunk_key(bitmap, 0); };

	if (bitmap <= nbitmaps && starts[bitmap] == 0)
		starts[bitmap] = offsets[first_failing(0, chunks.count, is_earlier)];
}

template <typename Narrow>
__global__ void
widen_codes(const Narrow *narrow, uint32_t count, uint64_t *codes)
{
	uint32_t i = grid_thread();

	if (i < count)
		codes[i] = GBM_NULL_CODE + narrow[i];
}

template <typename Narrow>
Array<uint64_t>
upload_narrow(Stream &stream, const GbmCodes &codes)
{
	Array<Narrow> narrow =
		stream.copy_of(static_cast<const Narrow *>(codes.narrow), codes.nentries);
	Array<uint64_t> wide = stream.allocate<uint64_t>(codes.nentries);

	stream.launch(widen_codes<Narrow>, codes.nentries, narrow.data(), codes.nentries, wide.data());
	return wide;
}

Array<uint64_t>
upload_codes(Stream &stream, const GbmCodes &codes)
{
	if (codes.narrow == nullptr)
		return stream.copy_of(codes.codes, codes.nentries);

	switch (gbm_code_width(&codes))
	{
		case sizeof(uint8_t):
			return upload_narrow<uint8_t>(stream, codes);
		case sizeof(uint16_t):
			return upload_narrow<uint16_t>(stream, codes);
		case sizeof(uint32_t):
			return upload_narrow<uint32_t>(stream, codes);
		default:
			return upload_narrow<uint64_t>(stream, codes);
	}
}

} // namespace

Array<uint32_t>
compress(Stream &stream, const Chunks &chunks, uint32_t nbitmaps)
{
	ChunkList list{chunks.count, chunks.keys.data(), chunks.literals.data()};
	Array<uint32_t> offsets = place_words(stream, list);
	uint32_t nwords = stream.read(offsets.data() + chunks.count);
	Array<uint32_t> set = stream.allocate<uint32_t>(size_t(nwords) + nbitmaps + 1);
	uint32_t *starts = set.data() + nwords;

	stream.zero(starts, (nbitmaps + 1) * sizeof(uint32_t));
	stream.launch(write_words, chunks.count, list, offsets.data(), set.data(), starts);
	stream.launch(find_other_starts, nbitmaps + 1, list, offsets.data(), nbitmaps, starts);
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
	Array<uint64_t> entries = upload_codes(stream, codes);
	Array<uint32_t> positions = stream.copy_of(codes.positions, has_positions ? codes.nentries : 0);
	GbmCodes resident = codes;

	resident.codes = entries.data();
	resident.positions = positions.data();

	Array<uint32_t> set = encode_resident(stream, resident);
	size_t nbytes = set.size() * sizeof(uint32_t);

	if (void *place = host->place != nullptr ? host->place(host, nbytes) : nullptr)
	{
		stream.download(place, set.data(), nbytes);
		stream.wait();
		return;
	}
	stream.drain(set.data(), set.size(),
	             [=](const uint32_t *words, size_t, size_t count)
	             {
					 proceed(host);
					 if (!host->write(host, words, count * sizeof(uint32_t)))
						 throw Failure{GBM_STOPPED, "write bitmaps", "stopped by the caller"};
				 });
}

} // namespace gbm
