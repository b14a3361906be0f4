/*
 * heap.cuh
 *	  From positions to heap space through a row map: TIDs, block sets, and masks.
 */
#ifndef GBM_HEAP_CUH
#define GBM_HEAP_CUH

#include "query/batch.cuh"
#include "base/search.cuh"

namespace gbm
{

__device__ inline uint32_t
offset_at(const RowMap &map, const GbmRowMapBlock &block, uint32_t position)
{
	uint32_t index = position - block.first_position;

	return block.first_offset == GBM_OFFSETS_CONSECUTIVE ? index + 1
	                                                     : map.offsets[block.first_offset + index];
}

__device__ inline GbmTid
tid_at(const RowMap &map, uint32_t position)
{
	const uint32_t *bounds = map.quad_blocks + position / QUAD_ROWS;
	auto ends_earlier = [&](uint32_t b) { return map.blocks[b + 1].first_position <= position; };
	GbmRowMapBlock block = map.blocks[first_failing(bounds[0], bounds[1], ends_earlier)];

	return GBM_TID(block.block, offset_at(map, block, position));
}

/* Calls visit(block, its rows) for each heap block that has some of a quad's rows. */
template <typename Visit>
__device__ void
for_each_block(const RowMap &map, uint32_t quad, Quad rows, Visit visit)
{
	if (rows == 0)
		return;
	for (const GbmRowMapBlock *block = map.blocks + map.quad_blocks[quad]; rows != 0; block++)
	{
		Quad own = rows & rows_before(quad, block[1].first_position);

		if (own != 0)
			visit(GbmRowMapBlock(*block), own);
		rows &= ~own;
	}
}

/*
 * Calls visit(word, bit, row, bits) for runs of a quad's rows that are neighbours in the mask too.
 * Bit i of bits is the quad's row + i, and the word's bit + i.  Rows outside the mask are left out.
 */
template <typename Visit>
__device__ void
for_each_mask_run(const Batch &batch, Mask mask, const RowMap &map, uint32_t quad, Quad rows,
                  Visit visit)
{
	auto visit_block = [&](const GbmRowMapBlock &block, Quad own)
	{
		uint32_t index = block.block - mask.first_block;

		if (block.block < mask.first_block || index >= mask.nblocks)
			return;

		uint32_t *words = batch.canvas + mask.first_word + uint64_t(index) * mask.block_words;

		while (own != 0)
		{
			uint32_t row = first_row(own);
			uint32_t offset = offset_at(map, block, quad * QUAD_ROWS + row);
			uint32_t bit = offset % WORD_ROWS;
			uint32_t length = block.first_offset == GBM_OFFSETS_CONSECUTIVE ? WORD_ROWS - bit : 1;
			uint32_t bits = uint32_t(own >> row) & low_bits(length);

			if (offset / WORD_ROWS < mask.block_words)
				visit(words + offset / WORD_ROWS, bit, row, bits);
			own ^= Quad(bits) << row;
		}
	};

	for_each_block(map, quad, rows, visit_block);
}

__device__ inline void
scatter_into_mask(const Batch &batch, const Task &task, uint32_t quad, Quad rows)
{
	for_each_mask_run(batch, batch.masks[task.target], task.row_map, quad, rows,
	                  [](uint32_t *word, uint32_t bit, uint32_t, uint32_t bits)
	                  { atomicOr(word, bits << bit); });
}

__device__ inline Quad
rows_in_mask(const Batch &batch, uint32_t mask, const RowMap &map, uint32_t quad, Quad rows)
{
	Quad found = 0;

	for_each_mask_run(batch, batch.masks[mask], map, quad, rows,
	                  [&](const uint32_t *word, uint32_t bit, uint32_t row, uint32_t bits)
	                  { found |= Quad(*word >> bit & bits) << row; });
	return found;
}

__device__ inline Quad
rows_in_block_set(const Batch &batch, BlockSet set, const RowMap &map, uint32_t quad, Quad rows)
{
	Quad found = 0;
	auto test_block = [&](const GbmRowMapBlock &block, Quad own)
	{
		uint32_t index = block.block - set.first_block;

		if (block.block >= set.first_block && index / 64 < set.nwords &&
		    (batch.tables[set.first_word + index / 64] >> index % 64 & 1) != 0)
			found |= own;
	};

	for_each_block(map, quad, rows, test_block);
	return found;
}

} // namespace gbm

#endif
