/*
 * evaluation.h
 *	  The state that the parts of the CPU engine share while they evaluate a request.
 *
 * A task is evaluated one tile of rows after another, by ascending position.  Everything here that
 * belongs to a task is allocated GBM_FOR_PHASE.
 */
#ifndef GBM_CPU_EVALUATION_H
#define GBM_CPU_EVALUATION_H

#include <string.h>

#include "engine/cpu/call.h"
#include "engine/cpu/simd.h"

#define GBM_MAX_TILE_GROUPS 4096u

/* A part of a blob that is at hand, as a range of its items. */
typedef struct GbmBuffered
{
	uint32_t blob; /* GBM_NONE at first */
	uint32_t first;
	uint32_t count;
} GbmBuffered;

#define GBM_BUFFERED_STARTS 1024u
#define GBM_BUFFERED_BLOCKS 512u

/* Arrays with a number for each row of a tile. */
typedef enum GbmRowArray
{
	GBM_ROW_CELLS,
	GBM_ROW_CODES,
	GBM_ROW_SCRATCH,
	GBM_ROW_ARRAYS
} GbmRowArray;

/* The masks, for the blocks from first_block: a bit for each offset of each block. */
typedef struct GbmMasks
{
	uint32_t first_block;
	uint32_t nblocks;
	uint32_t max_blocks;
	uint32_t block_words;
	uint32_t *words; /* [nmasks][nblocks][block_words] */
} GbmMasks;

typedef struct GbmListing GbmListing;
typedef struct GbmCpuTally GbmCpuTally;
typedef struct GbmMapTable GbmMapTable;
typedef struct GbmMember GbmMember;
typedef struct GbmPrograms GbmPrograms;

typedef struct GbmEvaluation
{
	GbmCpuCall call;
	const GbmSimd *simd;
	const GbmPrograms *programs; /* see value.h */
	const GbmRequest *request;
	GbmResult *result;

	/* See team.h. */
	uint32_t thread;
	GbmMember *members;

	/* See task.h and listing.h. */
	uint32_t piece;
	uint32_t npieces;
	GbmListing *listing;

	uint32_t tile_groups; /* the size of tile buffers */
	void *free_tiles;     /* each starts with a link to the next */
	uint32_t *row_arrays[GBM_ROW_ARRAYS];
	uint64_t *row_keys; /* as long as those */
	void *free_values;  /* buffers of value.c, linked like the tiles */
	GbmMasks masks;
	GbmCpuTally *tally; /* for GBM_OUTPUT_GROUPS */
	GbmMapTable *maps;  /* [nmaps], once one is wanted */

	uint64_t decoded_rows; /* so far, by which program.c learns what a node costs */

	/* For keys.c. */
	uint32_t kept_dictionary; /* a blob, or GBM_NONE */
	uint64_t *kept_keys;
	uint32_t *page_starts;

	/* The matches of the latest task that kept them, as expanded groups. */
	uint32_t kept_task; /* or GBM_NONE */
	uint32_t *kept;

	const GbmTask *task;
	uint32_t ngroups;    /* of the task's segment */
	uint32_t tile_first; /* the current tile's first group */
	uint32_t end_group;  /* where the task's last tile ends */

	/*
	 * What the task may still allocate to keep its place in bitmaps from one tile to the next.
	 * Whatever gets none starts from the beginning for each tile.
	 */
	size_t spare_bytes;

	/* For cursor.c. */
	uint32_t read_ahead_blob; /* or GBM_NONE */
	uint32_t read_ahead_end;  /* its words up to here will be wanted soon */
	GbmBuffered buffered_words;
	GbmBuffered buffered_starts;
	uint32_t words[GBM_MAX_TILE_GROUPS];
	uint32_t starts[GBM_BUFFERED_STARTS];

	/* For locate.c. */
	GbmRowMapHeader row_map;
	uint32_t last_found; /* in blocks[] */
	GbmBuffered buffered_blocks;
	GbmBuffered buffered_offsets;
	GbmRowMapBlock blocks[GBM_BUFFERED_BLOCKS];
	uint16_t offsets[GBM_MAX_OFFSET];
} GbmEvaluation;

/* Sets all but ev->call. */
extern void gbm_evaluation_init(GbmEvaluation *ev, const GbmSimd *simd, const GbmRequest *request,
                                GbmResult *result);

static inline uint32_t
gbm_round_up_to_vectors(uint32_t ngroups)
{
	return (ngroups + GBM_VECTOR_GROUPS - 1) & ~(GBM_VECTOR_GROUPS - 1);
}

static inline bool
gbm_is_buffered(const GbmBuffered *buffered, uint32_t blob, uint32_t first, uint32_t count)
{
	return buffered->blob == blob && first >= buffered->first &&
	       (uint64_t) first + count <= (uint64_t) buffered->first + buffered->count;
}

static inline void
gbm_evaluation_read(GbmEvaluation *ev, uint32_t blob, uint64_t offset, size_t nbytes, void *out)
{
	if (ev->call.host->resident != NULL)
		memcpy(out, (const char *) ev->call.host->resident[blob] + offset, nbytes);
	else if (!ev->call.host->read(ev->call.host, blob, offset, nbytes, out))
		gbm_cpu_fail(&ev->call, GBM_STOPPED, "a blob could not be read");
	gbm_cpu_work(&ev->call, 32 + nbytes / 16);
}

/* Takes from spare_bytes, or returns NULL.  Large demands leave something for small ones. */
static inline void *
gbm_evaluation_spare(GbmEvaluation *ev, size_t nbytes)
{
	size_t charge = nbytes + 64;

	if (charge + (nbytes > 1024 ? 65536 : 0) > ev->spare_bytes)
		return NULL;
	ev->spare_bytes -= charge;
	return gbm_cpu_allocate(&ev->call, GBM_FOR_PHASE, nbytes);
}

/* Has room for 32 numbers for each group of a tile. */
static inline uint32_t *
gbm_row_array(GbmEvaluation *ev, GbmRowArray array)
{
	if (ev->row_arrays[array] == NULL)
		ev->row_arrays[array] =
			gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, sizeof(uint32_t) * 32 * ev->tile_groups);
	return ev->row_arrays[array];
}

#endif
