/*
 * tile.c
 *	  The pool of tile buffers, and the simplest operations on tiles.
 */
#include "engine/cpu/tile.h"

static _Alignas(64) const uint32_t zeros[GBM_MAX_TILE_GROUPS] = {0};
static _Alignas(64) const uint32_t ones[GBM_MAX_TILE_GROUPS] = {
	[0 ... GBM_MAX_TILE_GROUPS - 1] = GBM_LITERAL_MASK};

const uint32_t *const gbm_tile_zeros = zeros;
const uint32_t *const gbm_tile_ones = ones;

GbmTile
gbm_tile_take(GbmEvaluation *ev, GbmTile like)
{
	like.groups = ev->free_tiles;
	if (like.groups != NULL)
		memcpy(&ev->free_tiles, like.groups, sizeof(void *));
	else
		like.groups = gbm_cpu_allocate(&ev->call, GBM_FOR_CALL, ev->tile_groups * sizeof(uint32_t));
	return like;
}

void
gbm_tile_give(GbmEvaluation *ev, GbmTile tile)
{
	memcpy(tile.groups, &ev->free_tiles, sizeof(void *));
	ev->free_tiles = tile.groups;
}

void
gbm_tile_set_range(GbmTile tile, uint32_t first, uint32_t end)
{
	first = GBM_MAX(first, tile.first * GBM_GROUP_BITS);
	end = GBM_MIN(end, gbm_tile_end(tile) * GBM_GROUP_BITS);
	if (first >= end)
		return;

	uint32_t first_group = first / GBM_GROUP_BITS - tile.first;
	uint32_t last_group = (end - 1) / GBM_GROUP_BITS - tile.first;
	uint32_t head = (GBM_LITERAL_MASK << (first % GBM_GROUP_BITS)) & GBM_LITERAL_MASK;
	uint32_t tail = (2u << ((end - 1) % GBM_GROUP_BITS)) - 1;

	if (first_group == last_group)
	{
		tile.groups[first_group] |= head & tail;
		return;
	}
	tile.groups[first_group] |= head;
	memcpy(tile.groups + first_group + 1, ones, (last_group - first_group - 1) * sizeof(uint32_t));
	tile.groups[last_group] |= tail;
}

void
gbm_tile_keep(GbmEvaluation *ev, GbmTile rows, const uint32_t *operand, bool set)
{
	if (operand == zeros || operand == ones)
	{
		if ((operand == ones) != set)
			gbm_tile_clear(rows);
	}
	else if (set)
		ev->simd->intersect(rows.groups, rows.groups, operand, rows.ngroups);
	else
		ev->simd->subtract(rows.groups, rows.groups, operand, rows.ngroups);
}
