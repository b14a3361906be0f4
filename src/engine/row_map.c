/*
 * row_map.c
 *	  Making a row map from TIDs.
 */
#include "engine/row_map.h"

#include <string.h>

/* Gathers small items into pieces for host->write(). */
typedef struct Output
{
	GbmHost *host;
	bool stopped;
	size_t nbytes;
	uint64_t buffer[512];
} Output;

static void
flush(Output *output)
{
	GbmHost *host = output->host;

	if (!output->stopped && output->nbytes > 0)
		output->stopped = !host->write(host, output->buffer, output->nbytes);
	output->nbytes = 0;
}

static inline void
append(Output *output, const void *item, size_t nbytes)
{
	if (output->nbytes + nbytes > sizeof(output->buffer))
		flush(output);
	memcpy((char *) output->buffer + output->nbytes, item, nbytes);
	output->nbytes += nbytes;
}

/* The first position after "first" that lies in another block. */
static uint32_t
block_end(const GbmTid *tids, uint32_t nrows, uint32_t first)
{
	uint32_t end = first + 1;

	while (end < nrows && GBM_TID_BLOCK(tids[end]) == GBM_TID_BLOCK(tids[first]))
		end++;
	return end;
}

/* Offsets ascend strictly from 1, so the last one tells. */
static bool
is_consecutive(const GbmTid *tids, uint32_t first, uint32_t end)
{
	return GBM_TID_OFFSET(tids[end - 1]) == end - first;
}

static GbmRowMapHeader
count_parts(const GbmTid *tids, uint32_t nrows)
{
	GbmRowMapHeader header = {0, 0};

	for (uint32_t first = 0, end; first < nrows; first = end)
	{
		end = block_end(tids, nrows, first);
		header.nblocks++;
		if (!is_consecutive(tids, first, end))
			header.noffsets += end - first;
	}
	return header;
}

static void
append_blocks(Output *output, const GbmTid *tids, uint32_t nrows)
{
	const GbmRowMapBlock last = {UINT32_MAX, nrows, UINT32_MAX};
	uint32_t noffsets = 0;

	for (uint32_t first = 0, end; first < nrows; first = end)
	{
		GbmRowMapBlock entry = {GBM_TID_BLOCK(tids[first]), first, GBM_OFFSETS_CONSECUTIVE};

		end = block_end(tids, nrows, first);
		if (!is_consecutive(tids, first, end))
		{
			entry.first_offset = noffsets;
			noffsets += end - first;
		}
		append(output, &entry, sizeof(entry));
	}
	append(output, &last, sizeof(last));
}

static void
append_offsets(Output *output, const GbmTid *tids, uint32_t nrows)
{
	for (uint32_t first = 0, end; first < nrows; first = end)
	{
		end = block_end(tids, nrows, first);
		if (is_consecutive(tids, first, end))
			continue;
		for (uint32_t position = first; position < end; position++)
		{
			uint16_t offset = GBM_TID_OFFSET(tids[position]);

			append(output, &offset, sizeof(offset));
		}
	}
}

GbmStatus
gbm_row_map_write(GbmHost *host, const GbmTid *tids, uint32_t nrows)
{
	GbmRowMapHeader header = count_parts(tids, nrows);
	Output output;

	output.host = host;
	output.stopped = false;
	output.nbytes = 0;

	append(&output, &header, sizeof(header));
	append_blocks(&output, tids, nrows);
	if (header.noffsets > 0)
		append_offsets(&output, tids, nrows);
	flush(&output);
	return output.stopped ? GBM_STOPPED : GBM_OK;
}
