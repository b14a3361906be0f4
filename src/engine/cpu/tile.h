/*
 * tile.h
 *	  Tiles: expanded pieces of a bitmap, small enough to stay in the processor's cache.
 */
#ifndef GBM_CPU_TILE_H
#define GBM_CPU_TILE_H

#include <string.h>

#include "engine/cpu/evaluation.h"

/* A view of groups that something else owns.  Both numbers are multiples of GBM_VECTOR_GROUPS. */
typedef struct GbmTile
{
	uint32_t *groups;
	uint32_t first; /* the segment's group that groups[0] stands for */
	uint32_t ngroups;
} GbmTile;

/* Tiles of all zeros and all ones, which readers recognise by their addresses. */
extern const uint32_t *const gbm_tile_zeros;
extern const uint32_t *const gbm_tile_ones;

/* A buffer over the same groups as "like", with any contents.  Give back the untrimmed tile. */
extern GbmTile gbm_tile_take(GbmEvaluation *ev, GbmTile like);
extern void gbm_tile_give(GbmEvaluation *ev, GbmTile tile);

/* Sets the positions [first, end), as far as they are in the tile. */
extern void gbm_tile_set_range(GbmTile tile, uint32_t first, uint32_t end);

/* rows &= operand, or rows &= ~operand if not "set". */
extern void gbm_tile_keep(GbmEvaluation *ev, GbmTile rows, const uint32_t *operand, bool set);

static inline uint32_t
gbm_tile_end(GbmTile tile)
{
	return tile.first + tile.ngroups;
}

static inline void
gbm_tile_clear(GbmTile tile)
{
	memset(tile.groups, 0, tile.ngroups * sizeof(uint32_t));
}

static inline GbmTile
gbm_tile_copy(GbmEvaluation *ev, GbmTile tile)
{
	GbmTile copy = gbm_tile_take(ev, tile);

	memcpy(copy.groups, tile.groups, tile.ngroups * sizeof(uint32_t));
	return copy;
}

/* The groups of "whole" that "part" also covers. */
static inline uint32_t *
gbm_tile_at(GbmTile whole, GbmTile part)
{
	return whole.groups + (part.first - whole.first);
}

/* The groups of "whole" that follow a part of it. */
static inline GbmTile
gbm_tile_after(GbmTile whole, GbmTile part)
{
	return (GbmTile){part.groups + part.ngroups, gbm_tile_end(part),
	                 gbm_tile_end(whole) - gbm_tile_end(part)};
}

/* The view without the zeros at either end.  It has no groups if the tile has no row. */
static inline GbmTile
gbm_tile_trim(GbmEvaluation *ev, GbmTile tile)
{
	uint32_t leading = ev->simd->leading_zeros(tile.groups, tile.ngroups);

	gbm_cpu_work(&ev->call, 4 + tile.ngroups / GBM_VECTOR_GROUPS);
	tile.groups += leading;
	tile.first += leading;
	tile.ngroups -= leading;
	tile.ngroups -= ev->simd->trailing_zeros(tile.groups, tile.ngroups);
	return tile;
}

/*
 * The view from the first rows of a tile, with as many as fit in max_rows, which is at least 512.
 * Sets *nrows to their number, which is 0 only if the tile has no row.
 */
static inline GbmTile
gbm_tile_front(GbmEvaluation *ev, GbmTile tile, uint32_t max_rows, uint32_t *nrows)
{
	uint32_t leading = ev->simd->leading_zeros(tile.groups, tile.ngroups);

	tile.groups += leading;
	tile.first += leading;
	tile.ngroups = ev->simd->count_up_to(tile.groups, tile.ngroups - leading, max_rows, nrows);
	return tile;
}

/* Visits a tile's rows in order.  Start it as {.tile = tile}. */
typedef struct GbmRowWalk
{
	GbmTile tile;
	uint32_t next_group;
	uint32_t bits;
	uint32_t group; /* the current row's, within the tile */
	uint32_t bit;
} GbmRowWalk;

static inline bool
gbm_walk_next(GbmRowWalk *walk)
{
	while (walk->bits == 0)
	{
		if (walk->next_group == walk->tile.ngroups)
			return false;
		walk->group = walk->next_group++;
		walk->bits = walk->tile.groups[walk->group];
	}
	walk->bit = (uint32_t) __builtin_ctz(walk->bits);
	walk->bits &= walk->bits - 1;
	return true;
}

static inline uint32_t
gbm_walk_position(const GbmRowWalk *walk)
{
	return (walk->tile.first + walk->group) * GBM_GROUP_BITS + walk->bit;
}

/* Clears the current row unless it is to be kept. */
static inline void
gbm_walk_keep(GbmRowWalk *walk, bool keep)
{
	walk->tile.groups[walk->group] &= ~((uint32_t) !keep << walk->bit);
}

#endif
