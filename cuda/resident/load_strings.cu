/*
 * load_strings.cu
 *	  Makes a dictionary of strings resident, with its bytes aligned and padded for wide loads.
 */
#include "resident/resident.cuh"

namespace gbm
{

uint64_t
strings_bound(const GbmBlobInfo &info)
{
	return info.nbytes + STRING_PADDING + 2 * Layout::ALIGNMENT;
}

void
load_strings(Stream &stream, Pool &pool, const void *bytes, Resident &resident)
{
	const GbmBlobInfo &info = resident.info;
	uint32_t count = gbm_string_count(&info);
	size_t table_bytes = gbm_string_bytes_offset(&info);
	auto nbytes = static_cast<uint32_t>(info.nbytes - table_bytes);
	Layout layout;
	size_t table = layout.add<char>(table_bytes);
	size_t text = layout.add<char>(size_t(nbytes) + STRING_PADDING);

	resident.memory = Array<char>(pool, stream.get(), layout.size());

	auto *starts = at<uint32_t>(resident.memory, table);
	auto *copy = at<uint8_t>(resident.memory, text);

	resident.strings = {starts, copy, count, nbytes};
	stream.upload(starts, bytes, table_bytes);
	stream.upload(copy, static_cast<const char *>(bytes) + table_bytes, nbytes);
	stream.zero(copy + nbytes, STRING_PADDING);
}

} // namespace gbm
