/*
 * tally_sample.c
 *	  Segments whose dictionaries are different choices from one list of values.
 */
#include <stdlib.h>

#include "random_tally.h"

#define MAX_STRING_BYTES 600u

Bytes
dictionary_of(const Bytes *strings, uint32_t count)
{
	size_t offset = (count + 1) * sizeof(uint32_t);
	uint32_t *starts = must_allocate(offset, 1);

	for (uint32_t i = 0; i < count; i++)
		starts[i + 1] = starts[i] + (uint32_t) strings[i].size;

	Bytes blob = {NULL, offset + starts[count]};

	blob.data = must_resize(starts, blob.size);
	for (uint32_t i = 0; i < count; offset += strings[i++].size)
		memcpy(blob.data + offset, strings[i].data, strings[i].size);
	return blob;
}

Bytes
string_in(const uint8_t *dictionary, uint32_t count, uint32_t code)
{
	const uint32_t *starts = (const uint32_t *) dictionary;

	return (Bytes){(uint8_t *) (starts + count + 1) + starts[code],
	               starts[code + 1] - starts[code]};
}

/* The first few differ only in their numbers of zeros.  Others differ only after a long start. */
static Bytes
listed_string(uint32_t rank)
{
	Random random = {rank};
	uint8_t bytes[MAX_STRING_BYTES + sizeof(rank)] = {0};
	uint32_t start = random_below(&random, random_one_in(&random, 40) ? MAX_STRING_BYTES : 40);

	if (rank < 10)
		return (Bytes){must_copy(bytes, rank), rank};
	memset(bytes, 0xE9, start);
	memcpy(bytes + start, &rank, sizeof(rank));
	return (Bytes){must_copy(bytes, start + sizeof(rank)), start + sizeof(rank)};
}

/* The keys of the first column lie close together, and those of the others from 0 to the last. */
static void
share_values(Sample *sample, Random *random, Column *column, bool is_dense)
{
	uint32_t count = (uint32_t) column->shape.ncodes;
	uint64_t *keys = (uint64_t *) sample->blobs[column->keys].data;
	Bytes *strings = must_allocate(count, sizeof(Bytes));

	for (uint32_t i = 0, rank = 0; i < count; i++, rank++)
	{
		rank += random_one_in(random, 4);
		keys[i] = is_dense ? (UINT64_C(1) << 63) - 100 + rank : (uint64_t) rank * rank * 0x3FFFFFB;
		strings[i] = listed_string(rank);
	}
	if (!is_dense && random_one_in(random, 2))
		keys[count - 1] = UINT64_MAX;
	column->strings = sample_add_blob(
		sample, random, dictionary_of(strings, count),
		(GbmBlobInfo){.kind = GBM_BLOB_STRINGS, .nrows = column->codes.nrows, .nbitmaps = count});
	for (uint32_t i = 0; i < count; i++)
		free(strings[i].data);
	free(strings);
}

static ColumnShape
sharing_shape(Random *random, uint32_t nrows)
{
	ColumnShape shape = random_shape(random, nrows, 32);

	if (shape.ncodes > nrows)
		shape.ncodes = 1 + random_below(random, nrows);
	if (shape.encoding == GBM_ENCODING_ELEMENTS)
		shape.encoding = GBM_ENCODING_SLICED;
	return shape;
}

void
sample_fill_for_tally(Sample *sample, Random *random, uint32_t nrows, uint32_t nsegments)
{
	Layout layout = random_below(random, LAYOUT_FAR_APART);

	for (uint32_t i = 0; i < nsegments; i++)
	{
		uint32_t count = i == 0 ? nrows : 1 + random_below(random, nrows);
		Segment *segment = sample_add_segment(sample, random, layout, 0, count);

		for (uint32_t c = 0; c < SHARING_COLUMNS; c++)
		{
			sample_add_column(sample, random, sharing_shape(random, count));
			if (segment->columns[c].keys != GBM_NONE)
				share_values(sample, random, &segment->columns[c], c == 0);
		}
		sample_add_column(sample, random, random_shape(random, count, 32));
		sample_add_column(sample, random, random_shape(random, count, 64));
	}
}
