/*
 * engine.h
 *	  The one interface behind which bitmaps are built and evaluated.
 *
 * The CPU engine and the CUDA engine implement it, and give the same bytes for the same input.
 * An engine serves one call at a time.
 */
#ifndef GBM_ENGINE_H
#define GBM_ENGINE_H

#include <stddef.h>

#include "engine/narrow.h"
#include "engine/request.h"

typedef enum GbmStatus
{
	GBM_OK = 0,
	GBM_STOPPED,   /* a callback of the host returned false */
	GBM_NO_MEMORY, /* on the host; the engine is still usable */
	GBM_CARD_FULL, /* the same on the device */
	GBM_CORRUPT,   /* a blob breaks its format */
	GBM_FAILED     /* the device or the service is lost */
} GbmStatus;

/* One of several jobs, on a thread that runs no other meanwhile.  False if it has failed. */
typedef bool (*GbmJob)(void *argument, uint32_t number, uint32_t thread);

/*
 * What an engine needs from its caller, for one call.  The CPU engine holds nothing but memory from
 * allocate(), so under it a callback may leave by longjmp.
 */
typedef struct GbmHost GbmHost;
struct GbmHost
{
	/* Memory aligned to 8 bytes, or NULL.  An engine releases it all before it returns. */
	void *(*allocate)(GbmHost *host, size_t nbytes);
	void (*release)(GbmHost *host, void *memory);

	/* Called every few milliseconds of work.  False abandons the call. */
	bool (*proceed)(GbmHost *host);

	/* evaluate(): copies part of request->blobs[blob].  The part lies within the blob. */
	bool (*read)(GbmHost *host, uint32_t blob, uint64_t offset, size_t nbytes, void *destination);

	/*
	 * evaluate(), by a device's engine, in place of read(): what load() made of each blob that
	 * a task reads.  For the CPU engine that is the blob's bytes.
	 */
	void *const *resident;

	/* encode(): takes the next bytes of the output. */
	bool (*write)(GbmHost *host, const void *bytes, size_t nbytes);

	/* encode(), optional: a place for the next bytes, which spares write()'s copy; or NULL. */
	void *(*place)(GbmHost *host, size_t nbytes);

	/*
	 * evaluate(), by the CPU engine; NULL if the host has no threads to lend.  Starts the jobs from
	 * 0 to njobs - 1 in order, until one fails, and returns once none is running.  It numbers its
	 * threads below max_threads, which is at most nthreads, and may use as few as one.  Any of them
	 * may then call allocate(), release(), proceed() and read().
	 */
	void (*run_jobs)(GbmHost *host, uint32_t njobs, uint32_t max_threads, GbmJob job,
	                 void *argument);
	uint32_t nthreads;

	/* evaluate(): the most that a tally's tables may take, on the device if there is one. */
	uint64_t tally_bytes;
};

/*
 * Values to rank: 64-bit keys, or byte strings, which order as by memcmp with a prefix first.
 */
typedef struct GbmValues
{
	uint32_t count;         /* 1 to GBM_MAX_SEGMENT_ROWS */
	const uint64_t *keys;   /* [count], or NULL for strings */
	const uint8_t *bytes;   /* string i is bytes[starts[i] .. starts[i + 1]) */
	const uint32_t *starts; /* [count + 1], from 0 */
} GbmValues;

/* A dictionary and codes, in arrays that the caller owns. */
typedef struct GbmRanking
{
	uint32_t ndistinct;
	uint32_t *ranks;  /* [count]: each value's rank among the distinct ones */
	uint32_t *firsts; /* [count], ndistinct filled: the first value that has each rank */
} GbmRanking;

/* One column of one segment, as codes. */
typedef struct GbmCodes
{
	uint32_t encoding; /* GbmEncoding */
	uint32_t nrows;    /* 1 to GBM_MAX_SEGMENT_ROWS */
	uint32_t nentries; /* nrows; for GBM_ENCODING_ELEMENTS, 0 to GBM_MAX_SEGMENT_ROWS */
	uint64_t ncodes;   /* up to GBM_MAX_EQUALITY_CODES unless sliced */

	/*
	 * [nentries]: GBM_NULL_CODE for a NULL row, or else below ncodes.  Slices take any other code
	 * too, and drop its bits beyond the last of them, so no pass need check those.
	 */
	const uint64_t *codes;

	/*
	 * [nentries], for GBM_ENCODING_ELEMENTS only: each entry's row, never descending.  An entry may
	 * repeat.  In the other encodings entry i is row i.
	 */
	const uint32_t *positions;

	/* [nentries], if codes is NULL: the same, narrowed to gbm_code_width() from GBM_NULL_CODE. */
	const void *narrow;
} GbmCodes;

/* NULL is then 0, and any other code is one more than it was. */
static inline uint32_t
gbm_code_width(const GbmCodes *codes)
{
	return gbm_narrow_width(codes->ncodes);
}

/* The most that the CPU engine allocates to build: a fixed part, and so much for each item. */
#define GBM_BUILD_FIXED_BYTES (256u << 10)
#define GBM_RANK_BYTES_PER_VALUE 8
#define GBM_ENCODE_BYTES_PER_ENTRY 4 /* and 8 to widen a narrow code */
#define GBM_ENCODE_BYTES_PER_EQUALITY_CODE 8

/*
 * The most that it allocates to evaluate a request: a fixed part, more if any column is computed
 * and for a tally, and for each map gbm_map_bytes() and a little.  With several threads, each takes
 * the first two, and together they take a second copy of any rows, or up to GBM_TEAM_CELL_BYTES for
 * cells.
 */
#define GBM_EVALUATE_BYTES (12u << 20)
#define GBM_COMPUTE_BYTES (8u << 20)
#define GBM_TALLY_BYTES (3u << 20) /* besides the tables */
#define GBM_EXTRA_BYTES_PER_MAP 128
#define GBM_TEAM_CELL_BYTES (256u << 20)

#define GBM_MESSAGE_BYTES 256

typedef struct GbmEngine GbmEngine;
struct GbmEngine
{
	GbmStatus (*rank)(GbmEngine *engine, GbmHost *host, const GbmValues *values,
	                  GbmRanking *ranking);

	/* Writes the column's bitmap set, which has gbm_column_bitmap_count() bitmaps. */
	GbmStatus (*encode)(GbmEngine *engine, GbmHost *host, const GbmCodes *codes);

	/*
	 * Never crashes or loops on damaged blobs, though it need not notice all damage.  The CUDA
	 * engine may then give a code that the column does not have.
	 */
	GbmStatus (*evaluate)(GbmEngine *engine, GbmHost *host, const GbmRequest *request,
	                      GbmResult *result);

	/* Why the last call failed, as a phrase in lower case. */
	char message[GBM_MESSAGE_BYTES];
};

/* The number of slices for codes below ncodes: none for a single code. */
static inline uint32_t
gbm_slice_count(uint64_t ncodes)
{
	return ncodes <= 1 ? 0 : 64 - (uint32_t) __builtin_clzll(ncodes - 1);
}

/* The size of a column's bitmap set, the NULL bitmap included. */
static inline uint32_t
gbm_column_bitmap_count(uint32_t encoding, uint64_t ncodes)
{
	return GBM_FIRST_CODE_BITMAP +
	       (encoding == GBM_ENCODING_SLICED ? gbm_slice_count(ncodes) : (uint32_t) ncodes);
}

#ifdef __cplusplus
extern "C"
{
#endif

	/* Makes *engine the CPU engine.  It keeps no state between calls and needs no clean-up. */
	extern void gbm_cpu_engine_init(GbmEngine *engine);

#ifdef __cplusplus
}
#endif

#endif
