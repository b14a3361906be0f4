/*
 * packing.c
 *	  Writes and reads packs.
 *
 * A pack is a header; the entries' marks, unless all are values; and for each value, its number
 * minus the pack's least, in 1, 2, 4 or 8 bytes.
 */
#include "postgres.h"

#include "segment/column/packing.h"

typedef struct Header
{
	uint64 least;
	uint16 count;
	uint16 nvalues;
	uint32 width;
} Header;

typedef union Differences
{
	uint8 of_1[GBM_PACK_ENTRIES];
	uint16 of_2[GBM_PACK_ENTRIES];
	uint32 of_4[GBM_PACK_ENTRIES];
	uint64 of_8[GBM_PACK_ENTRIES];
} Differences;

static Header
describe(const GbmPacker *packer)
{
	uint64 least = PG_UINT64_MAX;
	uint64 greatest = 0;

	for (uint32 i = 0; i < packer->nvalues; i++)
	{
		least = Min(least, packer->numbers[i]);
		greatest = Max(greatest, packer->numbers[i]);
	}

	uint64 span = greatest - least;
	int width_log = (span > PG_UINT8_MAX) + (span > PG_UINT16_MAX) + (span > PG_UINT32_MAX);

	return (Header){least, packer->count, packer->nvalues, 1u << width_log};
}

static void
narrow(Header header, const uint64 *restrict numbers, Differences *restrict differences)
{
	if (header.width == 1)
		for (uint32 i = 0; i < header.nvalues; i++)
			differences->of_1[i] = numbers[i] - header.least;
	else if (header.width == 2)
		for (uint32 i = 0; i < header.nvalues; i++)
			differences->of_2[i] = numbers[i] - header.least;
	else if (header.width == 4)
		for (uint32 i = 0; i < header.nvalues; i++)
			differences->of_4[i] = numbers[i] - header.least;
	else
		for (uint32 i = 0; i < header.nvalues; i++)
			differences->of_8[i] = numbers[i] - header.least;
}

static void
widen(Header header, const Differences *restrict differences, uint64 *restrict numbers)
{
	if (header.width == 1)
		for (uint32 i = 0; i < header.nvalues; i++)
			numbers[i] = header.least + differences->of_1[i];
	else if (header.width == 2)
		for (uint32 i = 0; i < header.nvalues; i++)
			numbers[i] = header.least + differences->of_2[i];
	else if (header.width == 4)
		for (uint32 i = 0; i < header.nvalues; i++)
			numbers[i] = header.least + differences->of_4[i];
	else
		for (uint32 i = 0; i < header.nvalues; i++)
			numbers[i] = header.least + differences->of_8[i];
}

void
gbm_packer_flush(GbmPacker *packer)
{
	Differences differences;

	if (packer->count == 0)
		return;

	Header header = describe(packer);

	narrow(header, packer->numbers, &differences);
	gbm_stream_write(packer->stream, &header, sizeof(header));
	if (header.nvalues < header.count)
		gbm_stream_write(packer->stream, packer->marks, header.count);
	gbm_stream_write(packer->stream, &differences, (size_t) header.nvalues * header.width);
	packer->count = 0;
	packer->nvalues = 0;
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

static uint32
unpack_one(GbmStreamCursor *cursor, uint8 *marks, uint64 *numbers, uint64 filler)
{
	Differences differences;
	Header header;

	gbm_stream_read(cursor, &header, sizeof(header));
	if (header.nvalues < header.count)
		gbm_stream_read(cursor, marks, header.count);
	else
		memset(marks, GBM_MARK_VALUE, header.count);
	gbm_stream_read(cursor, &differences, (size_t) header.nvalues * header.width);
	widen(header, &differences, numbers);
	if (header.nvalues < header.count)
		spread(header, marks, numbers, filler);
	return header.count;
}

void
gbm_unpack(const GbmStream *stream, uint64 offset, uint32 count, uint8 *marks, uint64 *numbers,
           uint64 filler)
{
	uint8 unwanted[GBM_PACK_ENTRIES];
	GbmStreamCursor cursor;

	gbm_stream_open(&cursor, stream, offset);
	for (uint32 done = 0; done < count;)
		done += unpack_one(&cursor, marks ? marks + done : unwanted, numbers + done, filler);
	gbm_stream_close(&cursor);
}
