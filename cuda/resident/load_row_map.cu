/*
 * load_row_map.cu
 *	  Makes a row map resident, with a table that takes a position straight to its heap block.
 */
#include "resident/resident.cuh"

#include "base/search.cuh"

namespace gbm
{

static __global__ void
index_quads(const GbmRowMapBlock *blocks, uint32_t nblocks, uint32_t count, uint32_t *quad_blocks)
{
	uint32_t quad = grid_thread();
	auto starts_in_time = [=](uint32_t b) { return blocks[b].first_position <= quad * QUAD_ROWS; };

	if (quad < count)
		quad_blocks[quad] = first_failing(1, nblocks, starts_in_time) - 1;
}

static uint32_t
table_length(const GbmBlobInfo &info)
{
	return divide_up(info.nrows, QUAD_ROWS) + 1;
}

uint64_t
row_map_bound(const GbmBlobInfo &info)
{
	return info.nbytes + table_length(info) * sizeof(uint32_t) + 2 * Layout::ALIGNMENT;
}

void
load_row_map(Stream &stream, Pool &pool, const void *bytes, Resident &resident)
{
	const GbmBlobInfo &info = resident.info;
	const auto *header = static_cast<const GbmRowMapHeader *>(bytes);
	const auto *blocks = reinterpret_cast<const GbmRowMapBlock *>(header + 1);
	Layout layout;
	size_t blob = layout.add<char>(info.nbytes);
	size_t table = layout.add<uint32_t>(table_length(info));

	resident.blocks.assign(blocks, blocks + header->nblocks);
	resident.memory = Array<char>(pool, stream.get(), layout.size());

	RowMap &map = resident.row_map;
	uint32_t *quad_blocks = at<uint32_t>(resident.memory, table);

	map.blocks = at<GbmRowMapBlock>(resident.memory, blob + sizeof(GbmRowMapHeader));
	map.offsets = reinterpret_cast<const uint16_t *>(map.blocks + header->nblocks + 1);
	map.quad_blocks = quad_blocks;
	stream.upload(at<char>(resident.memory, blob), bytes, info.nbytes);
	stream.launch(index_quads, table_length(info), map.blocks, header->nblocks, table_length(info),
	              quad_blocks);
}

} // namespace gbm
