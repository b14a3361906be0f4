/*
 * packing.c
 *	  Writes and reads packs.
 *
 * A pack is a header; the entries' marks, unless all are values; and for each value, its number
 * minus the pack's least, in 1, 2, 4 or 8 bytes.
 */
#include "postgres.h"

#include "engine/cpu/simd.h"
#include "segment/column/packing.h"

typedef struct Header
{
	uint64 least;
	uint16 count;
	uint16 nvalues;
	uint32 width;
} Header;

void
gbm_packer_begin(GbmPacker *packer, GbmStream *stream)
{
	packer->written =
		(GbmPacks){.stream = stream, .offset = gbm_stream_length(stream), .least = PG_UINT64_MAX};
	packer->count = 0;
	packer->nvalues = 0;
}

/* Also counts the pack among those written. */
static Header
describe(GbmPacker *packer)
{
	GbmPacks *written = &packer->written;
	GbmCodeRange range = gbm_simd_widest()->extremes(packer->numbers, packer->nvalues);

	if (written->nvalues == 0 && packer->nvalues > 0)
		written->first = packer->numbers[0];
	written->nentries += packer->count;
	written->nvalues += packer->nvalues;
	written->least = Min(written->least, range.first);
	written->greatest = Max(written->greatest, range.last);
	return (Header){range.first, packer->count, packer->nvalues,
	                gbm_narrow_width(range.last - range.first)};
}

void
gbm_packer_flush(GbmPacker *packer)
{
	GbmStream *stream = packer->written.stream;
	uint64 differences[GBM_PACK_ENTRIES];

	if (packer->count == 0)
		return;

	Header header = describe(packer);

	gbm_simd_widest()->narrow(packer->numbers, header.nvalues, header.least, header.width,
	                          differences);
	gbm_stream_write(stream, &header, sizeof(header));
	if (header.nvalues < header.count)
		gbm_stream_write(stream, packer->marks, header.count);
	gbm_stream_write(stream, differences, (size_t) header.nvalues * header.width);
	packer->count = 0;
	packer->nvalues = 0;
}

GbmPacks
gbm_packer_finish(GbmPacker *packer)
{
	gbm_packer_flush(packer);

	GbmPacks packs = packer->written;

	gbm_packer_begin(packer, packs.stream);
	return packs;
}

/* The entries fit in the pack. */
static void
gather(GbmPacker *packer, const uint8 *marks, const uint64 *numbers, uint32 count)
{
	uint32 nvalues = packer->nvalues;

	if (marks == NULL)
	{
		memset(packer->marks + packer->count, GBM_MARK_VALUE, count);
		memcpy(packer->numbers + nvalues, numbers, count * sizeof(uint64));
		nvalues += count;
	}
	else
	{
		memcpy(packer->marks + packer->count, marks, count);
		for (uint32 i = 0; i < count; i++)
		{
			packer->numbers[nvalues] = numbers[i];
			nvalues += marks[i] == GBM_MARK_VALUE;
		}
	}
	packer->count += count;
	packer->nvalues = nvalues;
}

void
gbm_pack_many(GbmPacker *packer, const uint8 *marks, const uint64 *numbers, uint32 count)
{
	for (uint32 done = 0, part; done < count; done += part)
	{
		part = Min(count - done, GBM_PACK_ENTRIES - packer->count);
		gather(packer, marks ? marks + done : NULL, numbers + done, part);
		if (packer->count == GBM_PACK_ENTRIES)
			gbm_packer_flush(packer);
	}
}

/* Moves the numbers from the front to the places of the values. */
static void
spread(Header header, const uint8 *marks, uint64 *numbers, uint64 filler)
{
	uint32 nvalues = header.nvalues;

	for (uint32 i = header.count; i-- > 0;)
	{
		bool is_value = marks[i] == GBM_MARK_VALUE;
		uint64 mask = -(uint64) is_value;

		/* NULLs often come at random, which a branch would keep mispredicting. */
		nvalues -= is_value;
		numbers[i] = (numbers[nvalues] & mask) | (filler & ~mask);
	}
}

/* Leaves the marks alone if all are values. */
static Header
read_pack(GbmStreamCursor *cursor, uint8 *marks, uint64 *differences)
{
	Header header;

	gbm_stream_read(cursor, &header, sizeof(header));
	if (header.nvalues < header.count)
		gbm_stream_read(cursor, marks, header.count);
	gbm_stream_read(cursor, differences, (size_t) header.nvalues * header.width);
	return header;
}

static void
expand(Header header, const uint8 *marks, const uint64 *differences, uint64 *numbers, uint64 filler)
{
	gbm_simd_widest()->unnarrow(differences, header.nvalues, header.least, header.width, numbers);
	if (header.nvalues < header.count)
		spread(header, marks, numbers, filler);
}

void
gbm_unpack(const GbmPacks *packs, uint8 *marks, uint64 *numbers, uint64 filler)
{
	uint64 differences[GBM_PACK_ENTRIES];
	uint8 unwanted[GBM_PACK_ENTRIES];
	GbmStreamCursor cursor;

	if (marks)
		memset(marks, GBM_MARK_VALUE, packs->nentries);
	gbm_stream_open(&cursor, packs->stream, packs->offset);
	for (uint32 done = 0; done < packs->nentries;)
	{
		uint8 *pack_marks = marks ? marks + done : unwanted;
		Header header = read_pack(&cursor, pack_marks, differences);

		expand(header, pack_marks, differences, numbers + done, filler);
		done += header.count;
	}
	gbm_stream_close(&cursor);
}

void
gbm_unpacker_open(GbmUnpacker *unpacker, const GbmPacks *packs, uint64 filler)
{
	gbm_stream_open(&unpacker->cursor, packs->stream, packs->offset);
	unpacker->filler = filler;
	unpacker->first_entry = 0;
	unpacker->count = 0;
}

void
gbm_unpacker_seek(GbmUnpacker *unpacker, uint32 entry)
{
	uint64 differences[GBM_PACK_ENTRIES];
	Header header;

	if (entry < unpacker->first_entry + unpacker->count)
		return;
	do
	{
		header = read_pack(&unpacker->cursor, unpacker->marks, differences);
		unpacker->first_entry += unpacker->count;
		unpacker->count = header.count;
	} while (entry >= unpacker->first_entry + unpacker->count);
	unpacker->all_are_values = header.nvalues == header.count;
	expand(header, unpacker->marks, differences, unpacker->numbers, unpacker->filler);
}
