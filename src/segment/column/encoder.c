/*
 * encoder.c
 *	  Streams a whole column to the GPU, or else encodes it here a piece at a time.
 *
 * The CPU engine needs its codes in this backend's memory.  So it encodes whole groups of each
 * piece, and their bitmaps are joined end to end.  Both ways give the very same bytes.
 */
#include "postgres.h"

#include "engine/cpu/simd.h"
#include "engine/wah.h"
#include "segment/column/encoder.h"

#define OUTPUT_WORDS 1024

/* The bitmap set of some groups, in the spool. */
typedef struct Part
{
	uint32 ngroups;
	uint64 first_byte;
	uint64 end_byte;

	GbmStreamCursor words;
	GbmStreamCursor starts;
	uint32 start; /* of its next bitmap */
} Part;

typedef struct Encoder
{
	GbmCaller caller;
	GbmPieces *pieces;
	GbmCodes column;
	uint64 first_key;
	GbmBundleWriter *bundle;
	uint64 produced_bytes; /* of the bitmap set, by the engine at work */
	uint64 written_bytes;  /* by that or by a GPU that was lost */

	/* What the GPU reads next. */
	int piece;
	uint32 entry;

	GbmStream *stream; /* of the parts */

	/* The codes that were left over from whole groups. */
	uint32 ncarried;
	uint64 carried[GBM_GROUP_BITS];

	int nparts;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
} Encoder;

typedef struct Output
{
	Encoder *encoder;
	uint32 fill; /* that has yet to be written, since it may grow; or 0 */
	uint32 nwords;
	uint32 buffer[OUTPUT_WORDS];
} Output;

static void
write_to_bundle(Encoder *encoder, const void *bytes, size_t nbytes)
{
	size_t known_bytes = Min(encoder->written_bytes - encoder->produced_bytes, nbytes);

	gbm_bundle_write(encoder->bundle, (const char *) bytes + known_bytes, nbytes - known_bytes);
	encoder->produced_bytes += nbytes;
	encoder->written_bytes += nbytes - known_bytes;
}

static void
take_bytes(GbmCaller *caller, const void *bytes, size_t nbytes)
{
	Encoder *encoder = (Encoder *) caller;

	if (encoder->stream)
		gbm_stream_write(encoder->stream, bytes, nbytes);
	else
		write_to_bundle(encoder, bytes, nbytes);
}

/* The codes may take the place of the slots. */
static void
make_codes(const Encoder *encoder, const uint64 *slots, const uint8 *marks, uint32 count,
           uint64 *codes)
{
	uint64 first_key = encoder->first_key;
	uint64 null_element = encoder->column.ncodes - 1;

	if (marks == NULL)
		for (uint32 i = 0; i < count; i++)
			codes[i] = slots[i] - first_key;
	else
		for (uint32 i = 0; i < count; i++)
		{
			uint64 code = marks[i] == GBM_MARK_NULL_ELEMENT ? null_element : slots[i] - first_key;

			/* NULLs often come at random, which a branch would keep mispredicting. */
			codes[i] = code | -(uint64) (marks[i] == GBM_MARK_NULL_ROW);
		}
}

/* Returns how many codes it wrote. */
static uint32
narrow_some(Encoder *encoder, uint32 max_count, uint32 width, void *narrow)
{
	while (encoder->entry == encoder->pieces->each[encoder->piece].nentries)
	{
		encoder->piece++;
		encoder->entry = 0;
	}

	GbmStretch stretch = gbm_pieces_peek(encoder->pieces, encoder->piece, encoder->entry);
	uint32 count = Min(stretch.count, max_count);
	uint64 codes[GBM_PACK_ENTRIES];

	if (stretch.marks == NULL)
		gbm_simd_widest()->narrow(stretch.slots, count, encoder->first_key + GBM_NULL_CODE, width,
		                          narrow);
	else
	{
		make_codes(encoder, stretch.slots, stretch.marks, count, codes);
		gbm_simd_widest()->narrow(codes, count, GBM_NULL_CODE, width, narrow);
	}
	encoder->entry += count;
	return count;
}

static bool
read_narrow_codes(GbmCaller *caller, uint32 blob, uint64 offset, size_t nbytes, void *destination)
{
	Encoder *encoder = (Encoder *) caller;
	uint32 width = gbm_code_width(&encoder->column);

	if (offset == 0)
	{
		encoder->piece = 0;
		encoder->entry = 0;
	}
	for (size_t done = 0, count = nbytes / width; done < count;)
		done += narrow_some(encoder, count - done, width, (char *) destination + done * width);
	return true;
}

static inline void
write_word(Output *output, uint32 word)
{
	output->buffer[output->nwords++ % OUTPUT_WORDS] = word;
	if (output->nwords % OUTPUT_WORDS == 0)
		write_to_bundle(output->encoder, output->buffer, sizeof(output->buffer));
}

static inline void
append_word(Output *output, uint32 word)
{
	if (output->fill != 0)
	{
		if (((output->fill ^ word) & ~GBM_FILL_COUNT_MASK) == 0)
		{
			output->fill += word & GBM_FILL_COUNT_MASK;
			return;
		}
		write_word(output, output->fill);
		output->fill = 0;
	}
	if (word & GBM_FILL_FLAG)
		output->fill = word;
	else
		write_word(output, word);
}

/* Appends the part's next bitmap, with the trailing zeros that it leaves out. */
static void
append_bitmap(Output *output, Part *part)
{
	uint32 ngroups = 0;
	uint32 end;
	uint32 word;

	gbm_stream_read(&part->starts, &end, sizeof(end));
	for (uint32 i = part->start; i < end; i++)
	{
		gbm_stream_read(&part->words, &word, sizeof(word));
		ngroups += gbm_wah_length(word);
		append_word(output, word);
	}
	part->start = end;
	if (ngroups < part->ngroups)
		append_word(output, GBM_FILL_FLAG | (part->ngroups - ngroups));
}

static void
join_parts(Encoder *encoder)
{
	uint32 nbitmaps = gbm_column_bitmap_count(encoder->column.encoding, encoder->column.ncodes);
	uint32 *starts = palloc0((nbitmaps + 1) * sizeof(uint32));
	Output output = {.encoder = encoder};

	for (int i = 0; i < encoder->nparts; i++)
	{
		Part *part = &encoder->parts[i];

		/* A table's first entry is always 0. */
		gbm_stream_open(&part->words, encoder->stream, part->first_byte);
		gbm_stream_open(&part->starts, encoder->stream, part->end_byte - nbitmaps * sizeof(uint32));
	}
	for (uint32 bitmap = 0; bitmap < nbitmaps; bitmap++)
	{
		for (int i = 0; i < encoder->nparts; i++)
			append_bitmap(&output, &encoder->parts[i]);
		if (gbm_wah_is_one_fill(output.fill))
			write_word(&output, output.fill);
		output.fill = 0;
		starts[bitmap + 1] = output.nwords;
	}
	write_to_bundle(encoder, output.buffer, output.nwords % OUTPUT_WORDS * sizeof(uint32));
	write_to_bundle(encoder, starts, (nbitmaps + 1) * sizeof(uint32));
}

static void
encode_part(Encoder *encoder, const uint64 *codes, uint32 nrows)
{
	Part *part = &encoder->parts[encoder->nparts++];
	GbmCodes input = encoder->column;

	input.nrows = nrows;
	input.nentries = nrows;
	input.codes = codes;
	part->ngroups = GBM_GROUP_COUNT(nrows);
	part->first_byte = gbm_stream_length(encoder->stream);
	gbm_dispatch_encode_here(&encoder->caller, &input);
	part->end_byte = gbm_stream_length(encoder->stream);
}

static void
add_one_of_several(Encoder *encoder, GbmEntries *entries, bool is_last)
{
	uint64 *codes = entries->slots - encoder->ncarried;
	uint32 nrows = encoder->ncarried + entries->count;

	memcpy(codes, encoder->carried, encoder->ncarried * sizeof(uint64));
	encoder->ncarried = is_last ? 0 : nrows % GBM_GROUP_BITS;
	nrows -= encoder->ncarried;
	memcpy(encoder->carried, codes + nrows, encoder->ncarried * sizeof(uint64));
	if (nrows > 0)
		encode_part(encoder, codes, nrows);
}

static GbmEntries *
load_codes(Encoder *encoder, int piece)
{
	GbmEntries *entries = gbm_pieces_load(encoder->pieces, piece);
	bool has_nulls = encoder->pieces->each[piece].nvalues < entries->count;

	if (has_nulls || encoder->first_key != 0)
		make_codes(encoder, entries->slots, has_nulls ? entries->marks : NULL, entries->count,
		           entries->slots);
	return entries;
}

static void
encode_here(Encoder *encoder)
{
	GbmPieces *pieces = encoder->pieces;

	encoder->produced_bytes = 0;
	if (pieces->count == 1)
	{
		encoder->column.codes = load_codes(encoder, 0)->slots;
		gbm_dispatch_encode_here(&encoder->caller, &encoder->column);
		return;
	}
	encoder->stream = gbm_stream_create(pieces->spool);
	for (int piece = 0; piece < pieces->count; piece++)
		add_one_of_several(encoder, load_codes(encoder, piece), piece == pieces->count - 1);
	join_parts(encoder);
}

void
gbm_encode_column(const GbmCaller *caller, GbmPieces *pieces, GbmCodes column, uint64 first_key,
                  GbmBundleWriter *bundle)
{
	Encoder *encoder = palloc0(offsetof(Encoder, parts) + pieces->count * sizeof(Part));

	encoder->caller = *caller;
	encoder->caller.read = read_narrow_codes;
	encoder->caller.write = take_bytes;
	encoder->pieces = pieces;
	encoder->column = column;
	encoder->column.nentries = gbm_pieces_total(pieces).nentries;
	encoder->first_key = first_key;
	encoder->bundle = bundle;
	if (column.encoding == GBM_ENCODING_ELEMENTS)
		encoder->column.positions = gbm_pieces_load(pieces, 0)->rows;
	if (!gbm_dispatch_encode_on_gpu(&encoder->caller, &encoder->column))
		encode_here(encoder);
}
