/*
 * resident.cuh
 *	  The form in which blobs stay in GPU memory.
 *
 * A bitmap is binned by its length: an empty one takes no room, a long one is expanded, and a short
 * one stays compressed.  NULL bitmaps, dead bitmaps and slices are expanded whatever their length.
 * An equality column also gets slices, from which kernels read a row's code.
 */
#ifndef GBM_RESIDENT_CUH
#define GBM_RESIDENT_CUH

#include <vector>

#include "resident/quad.cuh"

namespace gbm
{

constexpr uint32_t PIECE_WORDS = WARP_THREADS;

struct alignas(8) Checkpoint
{
	uint32_t group; /* where the piece's first word starts, within its bitmap */
	uint32_t heads; /* bit i is set if the piece's word i is the first of a bitmap */
};

/* The words [begin, end) of a set's sparse bitmaps. */
struct SparseSpan
{
	const uint32_t *words;
	const Checkpoint *checkpoints;
	uint32_t begin;
	uint32_t end;

	__host__ __device__ uint32_t first_piece() const
	{
		return begin / PIECE_WORDS;
	}

	__host__ __device__ uint32_t end_piece() const
	{
		return divide_up(end, PIECE_WORDS);
	}
};

/* The codes of a column. */
struct Slices
{
	const Quad *bitmaps; /* [count][stride], least significant first */
	const Quad *nulls;   /* or null, if no row is NULL */
	uint32_t count;
	uint32_t stride;
};

struct RowMap
{
	const GbmRowMapBlock *blocks;
	const uint16_t *offsets;
	const uint32_t *quad_blocks; /* [quads + 1]: the entry of blocks[] with the quad's first row */
};

/* Zeros that follow the bytes of a dictionary of strings, so that aligned loads may overrun. */
constexpr uint32_t STRING_PADDING = 128;

/* String i is bytes[starts[i] .. starts[i + 1]).  The bytes begin on a cache line. */
struct Strings
{
	const uint32_t *starts; /* [count + 1] */
	const uint8_t *bytes;   /* [nbytes + STRING_PADDING] */
	uint32_t count;
	uint32_t nbytes;
};

/* The pointers are into memory.  The vectors let the host plan a request without asking the GPU. */
struct Resident
{
	GbmBlobInfo info;
	Array<char> memory;

	/* GBM_BLOB_BITMAPS.  A dead bitmap is the set's bitmap 0, and so is found in slices.nulls. */
	Slices slices;

	/* The bitmaps of codes, unless the set is sliced. */
	const Quad *dense;                   /* [dense_codes.size()][slices.stride] */
	std::vector<uint32_t> dense_codes;   /* ascending */
	SparseSpan sparse;                   /* all of them */
	std::vector<uint32_t> sparse_starts; /* [ncodes + 1]; a dense bitmap has no words there */

	/* GBM_BLOB_ROW_MAP */
	RowMap row_map;
	std::vector<GbmRowMapBlock> blocks; /* without the extra last entry */

	/* GBM_BLOB_STRINGS */
	Strings strings;
};

/*
 * Each fills in a zeroed Resident that has its info, with memory from the pool.  The stream must be
 * waited for before the bytes go away.
 */
void load_bitmaps(Stream &stream, Pool &pool, const void *bytes, Resident &resident);
void load_row_map(Stream &stream, Pool &pool, const void *bytes, Resident &resident);
void load_strings(Stream &stream, Pool &pool, const void *bytes, Resident &resident);

/* The most memory that those keep. */
uint64_t bitmaps_bound(const GbmBlobInfo &info);
uint64_t row_map_bound(const GbmBlobInfo &info);
uint64_t strings_bound(const GbmBlobInfo &info);

} // namespace gbm

#endif
