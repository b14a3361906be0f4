/*
 * encode.cuh
 *	  From codes to a bitmap set.  Each encoding makes chunks, and one compressor makes their words.
 */
#ifndef GBM_ENCODE_CUH
#define GBM_ENCODE_CUH

#include "base/stream.cuh"

namespace gbm
{

/* A chunk is a group of 31 rows of one bitmap, at least one of them set. */
struct Chunks
{
	uint32_t count;
	Array<uint64_t> keys; /* chunk_key(), ascending */
	Array<uint32_t> literals;
};

__host__ __device__ inline uint64_t
chunk_key(uint32_t bitmap, uint32_t group)
{
	return uint64_t(bitmap) << 32 | group;
}

/* In these three, the arrays that codes points to are on the device. */
Chunks equality_chunks(Stream &stream, const GbmCodes &codes);
Chunks sliced_chunks(Stream &stream, const GbmCodes &codes);
Array<uint32_t> encode_resident(Stream &stream, const GbmCodes &codes);

/* Returns the bitmap set, in the canonical form. */
Array<uint32_t> compress(Stream &stream, const Chunks &chunks, uint32_t nbitmaps);

/* GbmEngine's encode(). */
void encode(Stream &stream, GbmHost *host, const GbmCodes &codes);

} // namespace gbm

#endif
