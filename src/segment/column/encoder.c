/*
 * encoder.c
 *	  Encodes whole groups of each piece, and joins the pieces' bitmaps end to end.
 *
 * The result has the very bytes that an engine would write for the whole column.
 */
#include "postgres.h"

#include "engine/wah.h"
#include "miscadmin.h"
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

struct GbmEncoder
{
	GbmCaller caller;
	GbmCodes column;
	GbmBundleWriter *bundle;
	GbmStream *stream; /* NULL for a lone piece, whose bitmaps go straight to the bundle */
	int npieces_left;

	/* The codes that were left over from whole groups. */
	uint32 ncarried;
	uint64 carried[GBM_GROUP_BITS];

	int nparts;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct Output
{
	GbmBundleWriter *bundle;
	uint32 fill; /* that has yet to be written, since it may grow; or 0 */
	uint32 nwords;
	uint32 buffer[OUTPUT_WORDS];
} Output;

static void
take_bytes(GbmCaller *caller, const void *bytes, size_t nbytes)
{
	GbmEncoder *encoder = (GbmEncoder *) caller;

	if (encoder->stream)
		gbm_stream_write(encoder->stream, bytes, nbytes);
	else
		gbm_bundle_write(encoder->bundle, bytes, nbytes);
}

GbmEncoder *
gbm_encoder_begin(const GbmCaller *caller, const GbmPieces *pieces, GbmCodes column,
                  GbmBundleWriter *bundle)
{
	GbmEncoder *encoder = palloc0(offsetof(GbmEncoder, parts) + pieces->count * sizeof(Part));

	encoder->caller = *caller;
	encoder->caller.write = take_bytes;
	encoder->column = column;
	encoder->bundle = bundle;
	encoder->stream = pieces->count > 1 ? gbm_stream_create(pieces->spool) : NULL;
	encoder->npieces_left = pieces->count;
	return encoder;
}

static inline void
write_word(Output *output, uint32 word)
{
	output->buffer[output->nwords++ % OUTPUT_WORDS] = word;
	if (output->nwords % OUTPUT_WORDS == 0)
		gbm_bundle_write(output->bundle, output->buffer, sizeof(output->buffer));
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
join_parts(GbmEncoder *encoder)
{
	uint32 nbitmaps = gbm_column_bitmap_count(encoder->column.encoding, encoder->column.ncodes);
	uint32 *starts = palloc0((nbitmaps + 1) * sizeof(uint32));
	Output output = {.bundle = encoder->bundle};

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
	gbm_bundle_write(encoder->bundle, output.buffer, output.nwords % OUTPUT_WORDS * sizeof(uint32));
	gbm_bundle_write(encoder->bundle, starts, (nbitmaps + 1) * sizeof(uint32));
}

static void
encode_part(GbmEncoder *encoder, const uint64 *codes, uint32 nrows)
{
	Part *part = &encoder->parts[encoder->nparts++];
	GbmCodes input = encoder->column;

	input.nrows = nrows;
	input.nentries = nrows;
	input.codes = codes;
	part->ngroups = GBM_GROUP_COUNT(nrows);
	part->first_byte = gbm_stream_length(encoder->stream);
	gbm_dispatch_encode(&encoder->caller, &input);
	part->end_byte = gbm_stream_length(encoder->stream);
}

static void
add_one_of_several(GbmEncoder *encoder, GbmEntries *entries)
{
	bool is_last = --encoder->npieces_left == 0;
	uint64 *codes = entries->slots - encoder->ncarried;
	uint32 nrows = encoder->ncarried + entries->count;

	memcpy(codes, encoder->carried, encoder->ncarried * sizeof(uint64));
	encoder->ncarried = is_last ? 0 : nrows % GBM_GROUP_BITS;
	nrows -= encoder->ncarried;
	memcpy(encoder->carried, codes + nrows, encoder->ncarried * sizeof(uint64));
	if (nrows > 0)
		encode_part(encoder, codes, nrows);
	if (is_last)
		join_parts(encoder);
}

void
gbm_encoder_add(GbmEncoder *encoder, GbmEntries *entries)
{
	CHECK_FOR_INTERRUPTS();
	if (encoder->stream)
	{
		add_one_of_several(encoder, entries);
		return;
	}
	encoder->column.nentries = entries->count;
	encoder->column.codes = entries->slots;
	encoder->column.positions = entries->rows;
	gbm_dispatch_encode(&encoder->caller, &encoder->column);
}
