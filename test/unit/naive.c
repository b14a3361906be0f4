/*
 * naive.c
 *	  The formats, written out in the plainest way, for comparison with what engines write.
 */
#include "naive.h"

#include <stdlib.h>
#include <string.h>

/* A bitmap set being written, one bit at a time in ascending order. */
typedef struct Writer
{
	uint32_t *words;
	size_t nwords;
	size_t room;
	uint32_t *starts;
	uint32_t nbitmaps; /* finished */
	uint32_t group;    /* being filled */
	uint32_t bits;
} Writer;

static void
push_word(Writer *writer, uint32_t word)
{
	if (writer->nwords == writer->room)
	{
		writer->room = 2 * writer->room + 16;
		writer->words = must_resize(writer->words, writer->room * sizeof(uint32_t));
	}
	writer->words[writer->nwords++] = word;
}

static void
push_groups(Writer *writer, uint32_t bits, uint32_t count)
{
	uint32_t fill = bits == 0 ? 0x80000000u : 0xC0000000u;

	if (bits != 0 && bits != 0x7FFFFFFFu)
		push_word(writer, bits);
	else if (writer->nwords > writer->starts[writer->nbitmaps] &&
	         (writer->words[writer->nwords - 1] & 0xC0000000u) == fill)
		writer->words[writer->nwords - 1] += count;
	else if (count > 0)
		push_word(writer, fill | count);
}

static void
set_bit(Writer *writer, uint32_t position)
{
	if (position / 31 != writer->group)
	{
		push_groups(writer, writer->bits, 1);
		push_groups(writer, 0, position / 31 - writer->group - 1);
		writer->group = position / 31;
		writer->bits = 0;
	}
	writer->bits |= 1u << (position % 31);
}

static void
end_bitmap(Writer *writer)
{
	if (writer->bits != 0)
		push_groups(writer, writer->bits, 1);
	writer->starts[++writer->nbitmaps] = (uint32_t) writer->nwords;
	writer->group = 0;
	writer->bits = 0;
}

static Bytes
end_set(Writer *writer)
{
	for (uint32_t i = 0; i <= writer->nbitmaps; i++)
		push_word(writer, writer->starts[i]);
	free(writer->starts);

	size_t nbytes = writer->nwords * sizeof(uint32_t);

	return (Bytes){must_resize(writer->words, nbytes), nbytes};
}

Bytes
naive_bitmap(const bool *rows, uint32_t nrows)
{
	Writer writer = {.starts = must_allocate(2, sizeof(uint32_t))};

	for (uint32_t row = 0; row < nrows; row++)
	{
		if (rows[row])
			set_bit(&writer, row);
	}
	end_bitmap(&writer);
	return end_set(&writer);
}

static void
write_slices(Writer *writer, const GbmCodes *codes, uint32_t nbitmaps)
{
	for (uint32_t bitmap = 0; bitmap < nbitmaps; bitmap++)
	{
		for (uint32_t row = 0; row < codes->nrows; row++)
		{
			uint64_t code = codes->codes[row];

			if (code == GBM_NULL_CODE ? bitmap == 0 : bitmap > 0 && ((code >> (bitmap - 1)) & 1))
				set_bit(writer, row);
		}
		end_bitmap(writer);
	}
}

static void
write_codes(Writer *writer, const GbmCodes *codes, uint32_t nbitmaps)
{
	/* A list of entries for each bitmap, linked by their numbers plus one. */
	uint32_t *heads = must_allocate(nbitmaps, sizeof(uint32_t));
	uint32_t *next = must_allocate(codes->nentries, sizeof(uint32_t));

	for (uint32_t entry = codes->nentries; entry-- > 0;)
	{
		uint64_t bitmap = codes->codes[entry] == GBM_NULL_CODE ? 0 : codes->codes[entry] + 1;

		next[entry] = heads[bitmap];
		heads[bitmap] = entry + 1;
	}
	for (uint32_t bitmap = 0; bitmap < nbitmaps; bitmap++)
	{
		for (uint32_t link = heads[bitmap]; link != 0; link = next[link - 1])
			set_bit(writer, codes->positions != NULL ? codes->positions[link - 1] : link - 1);
		end_bitmap(writer);
	}
	free(heads);
	free(next);
}

Bytes
naive_encode(const GbmCodes *codes)
{
	uint32_t nbitmaps = gbm_column_bitmap_count(codes->encoding, codes->ncodes);
	Writer writer = {.starts = must_allocate(nbitmaps + 1, sizeof(uint32_t))};

	if (codes->encoding == GBM_ENCODING_SLICED)
		write_slices(&writer, codes, nbitmaps);
	else
		write_codes(&writer, codes, nbitmaps);
	return end_set(&writer);
}

Bytes
naive_row_map(const GbmTid *tids, uint32_t nrows)
{
	GbmRowMapBlock *blocks = must_allocate(nrows + 1, sizeof(GbmRowMapBlock));
	uint16_t *offsets = must_allocate(nrows, sizeof(uint16_t));
	GbmRowMapHeader header = {0, 0};

	for (uint32_t row = 0; row < nrows;)
	{
		GbmRowMapBlock entry = {GBM_TID_BLOCK(tids[row]), row, header.noffsets};
		bool consecutive = true;

		for (; row < nrows && GBM_TID_BLOCK(tids[row]) == entry.block; row++)
		{
			consecutive &= GBM_TID_OFFSET(tids[row]) == row - entry.first_position + 1;
			offsets[header.noffsets++] = GBM_TID_OFFSET(tids[row]);
		}
		if (consecutive)
		{
			header.noffsets = entry.first_offset;
			entry.first_offset = GBM_OFFSETS_CONSECUTIVE;
		}
		blocks[header.nblocks++] = entry;
	}
	blocks[header.nblocks] = (GbmRowMapBlock){UINT32_MAX, nrows, UINT32_MAX};

	size_t block_bytes = (header.nblocks + 1) * sizeof(GbmRowMapBlock);
	size_t offset_bytes = header.noffsets * sizeof(uint16_t);
	Bytes map = {NULL, sizeof(header) + block_bytes + offset_bytes};

	map.data = must_allocate(map.size, 1);
	memcpy(map.data, &header, sizeof(header));
	memcpy(map.data + sizeof(header), blocks, block_bytes);
	memcpy(map.data + sizeof(header) + block_bytes, offsets, offset_bytes);
	free(blocks);
	free(offsets);
	return map;
}
