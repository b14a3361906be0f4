/*
 * encode.c
 *	  Turns a column's codes into its bitmap set.
 *
 * Slices, and the bitmaps of a few codes, are built expanded and then compressed.  For many codes
 * that would take too much memory, so the positions are sorted by code and compressed directly.
 */
#include <string.h>

#include "engine/cpu/call.h"
#include "engine/cpu/engine.h"
#include "engine/wah.h"

#define OUTPUT_WORDS 4096u

/* Expanded, this many slices and the NULL bitmap stay within GBM_ENCODE_BYTES_PER_ENTRY. */
#define SLICES_PER_PASS 24u

typedef struct Encoder
{
	GbmCpuCall call;
	GbmCodes codes;
	uint32_t ngroups;
	uint32_t nbitmaps;
	uint32_t *starts;  /* [nbitmaps + 1] */
	uint32_t nwritten; /* words before those in output[] */
	uint32_t noutput;
	uint32_t output[OUTPUT_WORDS];
} Encoder;

static void
flush_output(Encoder *encoder)
{
	GbmHost *host = encoder->call.host;

	if (!host->write(host, encoder->output, encoder->noutput * sizeof(uint32_t)))
		gbm_cpu_fail(&encoder->call, GBM_STOPPED, "the output was refused");
	gbm_cpu_work(&encoder->call, encoder->noutput);
	encoder->nwritten += encoder->noutput;
	encoder->noutput = 0;
}

static void
put_words(Encoder *encoder, const uint32_t *words, uint32_t nwords)
{
	while (nwords > 0)
	{
		if (encoder->noutput == OUTPUT_WORDS)
			flush_output(encoder);

		uint32_t count = GBM_MIN(nwords, OUTPUT_WORDS - encoder->noutput);

		memcpy(encoder->output + encoder->noutput, words, count * sizeof(uint32_t));
		encoder->noutput += count;
		words += count;
		nwords -= count;
	}
}

static inline void
put_word(Encoder *encoder, uint32_t word)
{
	if (encoder->noutput == OUTPUT_WORDS)
		flush_output(encoder);
	encoder->output[encoder->noutput++] = word;
}

static void
start_bitmap(Encoder *encoder, uint32_t bitmap)
{
	encoder->starts[bitmap] = encoder->nwritten + encoder->noutput;
}

/* Overwrites groups. */
static void
put_expanded(Encoder *encoder, uint32_t bitmap, uint32_t *groups)
{
	start_bitmap(encoder, bitmap);
	put_words(encoder, groups, gbm_wah_compress(groups, encoder->ngroups, groups));
	gbm_cpu_work(&encoder->call, encoder->ngroups);
}

/* Bit j of byte i becomes bit i of byte j. */
static inline uint64_t
transpose_bits(uint64_t matrix)
{
	uint64_t swap = (matrix ^ (matrix >> 7)) & UINT64_C(0x00AA00AA00AA00AA);

	matrix ^= swap | (swap << 7);
	swap = (matrix ^ (matrix >> 14)) & UINT64_C(0x0000CCCC0000CCCC);
	matrix ^= swap | (swap << 14);
	swap = (matrix ^ (matrix >> 28)) & UINT64_C(0x00000000F0F0F0F0);
	return matrix ^ (swap | (swap << 28));
}

/* Gives one group's literal in each of eight slices, whose bitmaps lie stride words apart. */
static inline void
slice_group(const uint64_t *codes, uint32_t shift, uint32_t present, uint32_t nslices,
            uint32_t *out, size_t stride)
{
	uint64_t planes[4];

#pragma GCC unroll 4
	for (uint32_t i = 0; i < 4; i++)
	{
		uint64_t matrix = 0;

#pragma GCC unroll 8
		for (uint32_t row = 8 * i; row < GBM_MIN(8 * i + 8, GBM_GROUP_BITS); row++)
			matrix |= ((codes[row] >> shift) & 0xFF) << (8 * (row % 8));
		planes[i] = transpose_bits(matrix);
	}
	for (uint32_t slice = 0; slice < nslices; slice++)
	{
		uint32_t word = 0;

#pragma GCC unroll 4
		for (uint32_t i = 0; i < 4; i++)
			word |= (uint32_t) ((planes[i] >> (8 * slice)) & 0xFF) << (8 * i);
		out[slice * stride] = word & present;
	}
}

static inline uint32_t
null_rows(const uint64_t *codes)
{
	uint64_t all = 0;
	uint32_t nulls = 0;

#pragma GCC unroll 31
	for (uint32_t row = 0; row < GBM_GROUP_BITS; row++)
		all |= codes[row];
	if (all != GBM_NULL_CODE)
		return 0;
	for (uint32_t row = 0; row < GBM_GROUP_BITS; row++)
		nulls |= (uint32_t) (codes[row] == GBM_NULL_CODE) << row;
	return nulls;
}

/* Expands the NULL bitmap, and after it nslices slices. */
static void
expand_slices(Encoder *encoder, uint32_t first_slice, uint32_t nslices, uint32_t *groups)
{
	size_t stride = encoder->ngroups;
	uint64_t padded[GBM_GROUP_BITS] = {0};

	for (uint32_t group = 0; group < encoder->ngroups; group++)
	{
		uint32_t first_row = group * GBM_GROUP_BITS;
		uint32_t nrows = encoder->codes.nrows - first_row;
		const uint64_t *codes = encoder->codes.codes + first_row;

		if (nrows < GBM_GROUP_BITS)
			codes = memcpy(padded, codes, nrows * sizeof(uint64_t));
		groups[group] = null_rows(codes);
		for (uint32_t slice = 0; slice < nslices; slice += 8)
			slice_group(codes, first_slice + slice, ~groups[group], GBM_MIN(nslices - slice, 8),
			            groups + (1 + slice) * stride + group, stride);
		gbm_cpu_work(&encoder->call, GBM_GROUP_BITS);
	}
}

static void
encode_sliced(Encoder *encoder)
{
	uint32_t nslices = encoder->nbitmaps - GBM_FIRST_CODE_BITMAP;
	size_t stride = encoder->ngroups;
	size_t nwords = (1 + GBM_MIN(nslices, SLICES_PER_PASS)) * stride;
	uint32_t *groups = gbm_cpu_allocate(&encoder->call, GBM_FOR_CALL, nwords * sizeof(uint32_t));

	for (uint32_t first = 0; first == 0 || first < nslices; first += SLICES_PER_PASS)
	{
		uint32_t count = GBM_MIN(nslices - first, SLICES_PER_PASS);

		expand_slices(encoder, first, count, groups);
		if (first == 0)
			put_expanded(encoder, GBM_NULL_BITMAP, groups);
		for (uint32_t i = 0; i < count; i++)
			put_expanded(encoder, GBM_FIRST_CODE_BITMAP + first + i, groups + (1 + i) * stride);
	}
}

/* The addition wraps GBM_NULL_CODE to GBM_NULL_BITMAP. */
static inline uint32_t
bitmap_of(const GbmCodes *codes, uint32_t entry)
{
	return (uint32_t) (codes->codes[entry] + GBM_FIRST_CODE_BITMAP);
}

static inline uint32_t
position_of(const GbmCodes *codes, uint32_t entry)
{
	return codes->encoding == GBM_ENCODING_ELEMENTS ? codes->positions[entry] : entry;
}

static void
encode_expanded(Encoder *encoder)
{
	const GbmCodes codes = encoder->codes;
	size_t stride = encoder->ngroups;
	uint32_t *groups = gbm_cpu_allocate_zeroed(&encoder->call, GBM_FOR_CALL,
	                                           encoder->nbitmaps * stride * sizeof(uint32_t));

	for (uint32_t entry = 0; entry < codes.nentries; entry++)
	{
		uint32_t position = position_of(&codes, entry);
		uint32_t *bitmap = groups + bitmap_of(&codes, entry) * stride;

		bitmap[position / GBM_GROUP_BITS] |= 1u << (position % GBM_GROUP_BITS);
		gbm_cpu_step(&encoder->call, entry);
	}
	for (uint32_t bitmap = 0; bitmap < encoder->nbitmaps; bitmap++)
		put_expanded(encoder, bitmap, groups + bitmap * stride);
}

/* Writes one bitmap from its ascending positions, each given as 32 * group + bit. */
static void
put_positions(Encoder *encoder, const uint32_t *positions, uint32_t count)
{
	uint32_t ncovered = 0; /* groups written, or waiting in nfull */
	uint32_t nfull = 0;    /* groups of ones that are still to be written, as a fill */

	for (uint32_t i = 0; i < count;)
	{
		uint32_t group = positions[i] / 32;
		uint32_t bits = 0;

		while (i < count && positions[i] / 32 == group)
			bits |= 1u << (positions[i++] % 32);

		if (nfull > 0 && (group > ncovered || bits != GBM_LITERAL_MASK))
		{
			put_word(encoder, GBM_FILL_FLAG | GBM_FILL_ONES | nfull);
			nfull = 0;
		}
		if (group > ncovered)
			put_word(encoder, GBM_FILL_FLAG | (group - ncovered));
		if (bits == GBM_LITERAL_MASK)
			nfull++;
		else
			put_word(encoder, bits);
		ncovered = group + 1;
	}
	if (nfull > 0)
		put_word(encoder, GBM_FILL_FLAG | GBM_FILL_ONES | nfull);
}

/* A counting sort.  Leaves in ends[], which starts zeroed, where each bitmap's positions end. */
static void
sort_positions(Encoder *encoder, uint32_t *ends, uint32_t *positions)
{
	const GbmCodes codes = encoder->codes;
	uint32_t total = 0;

	for (uint32_t entry = 0; entry < codes.nentries; entry++)
	{
		ends[bitmap_of(&codes, entry)]++;
		gbm_cpu_step(&encoder->call, entry);
	}
	for (uint32_t bitmap = 0; bitmap < encoder->nbitmaps; bitmap++)
	{
		uint32_t count = ends[bitmap];

		ends[bitmap] = total;
		total += count;
		gbm_cpu_step(&encoder->call, bitmap);
	}
	for (uint32_t entry = 0; entry < codes.nentries; entry++)
	{
		uint32_t position = position_of(&codes, entry);

		positions[ends[bitmap_of(&codes, entry)]++] = position + position / GBM_GROUP_BITS;
		gbm_cpu_step(&encoder->call, entry);
	}
}

static void
encode_sorted(Encoder *encoder)
{
	uint32_t *positions =
		gbm_cpu_allocate(&encoder->call, GBM_FOR_CALL, encoder->codes.nentries * sizeof(uint32_t));
	uint32_t first = 0;

	/* Each entry of starts[] serves the sort until its bitmap is written. */
	sort_positions(encoder, encoder->starts, positions);
	for (uint32_t bitmap = 0; bitmap < encoder->nbitmaps; bitmap++)
	{
		uint32_t end = encoder->starts[bitmap];

		start_bitmap(encoder, bitmap);
		put_positions(encoder, positions + first, end - first);
		gbm_cpu_work(&encoder->call, 1 + end - first);
		first = end;
	}
}

static void
widen_codes(Encoder *encoder)
{
	GbmCodes *codes = &encoder->codes;
	uint64_t *wide =
		gbm_cpu_allocate(&encoder->call, GBM_FOR_CALL, codes->nentries * sizeof(uint64_t));

	gbm_simd_widest()->unnarrow(codes->narrow, codes->nentries, GBM_NULL_CODE,
	                            gbm_code_width(codes), wide);
	codes->codes = wide;
}

static void
encode(void *argument)
{
	Encoder *encoder = argument;
	const GbmCodes *codes = &encoder->codes;

	encoder->ngroups = GBM_GROUP_COUNT(codes->nrows);
	encoder->nbitmaps = gbm_column_bitmap_count(codes->encoding, codes->ncodes);
	encoder->starts = gbm_cpu_allocate_zeroed(&encoder->call, GBM_FOR_CALL,
	                                          (encoder->nbitmaps + 1) * sizeof(uint32_t));
	encoder->nwritten = 0;
	encoder->noutput = 0;
	if (codes->narrow != NULL)
		widen_codes(encoder);

	if (codes->encoding == GBM_ENCODING_SLICED)
		encode_sliced(encoder);
	else if ((uint64_t) encoder->nbitmaps * encoder->ngroups <= codes->nentries)
		encode_expanded(encoder);
	else
		encode_sorted(encoder);

	start_bitmap(encoder, encoder->nbitmaps);
	put_words(encoder, encoder->starts, encoder->nbitmaps + 1);
	flush_output(encoder);
}

GbmStatus
gbm_cpu_encode(GbmEngine *engine, GbmHost *host, const GbmCodes *codes)
{
	Encoder encoder;

	encoder.codes = *codes;
	return gbm_cpu_run(&encoder.call, engine, host, encode, &encoder);
}
