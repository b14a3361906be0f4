/*
 * builder.c
 *	  Spools rows by column, and feeds the columns to the segment writer.
 *
 * In its stream an entry is a GbmMark, followed for a value by its key or by its length and image.
 * An array's entries are followed by END_OF_ROW.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/build/builder.h"
#include "segment/build/segment_writer.h"
#include "segment/build/spool.h"
#include "segment/elements.h"
#include "segment/image.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define END_OF_ROW 0xFF

struct GbmBuilder
{
	GbmRowSource source;
	MemoryContext result_context;
	MemoryContext context;
	MemoryContext row_context;
	GbmSpool *spool;
	GbmStream *streams; /* one for each column, and then the TIDs' */
	int ncolumns;
	GbmColumnSize sizes[INDEX_MAX_KEYS]; /* unused where is_plain_key() */
	List *segments;
};

static inline bool
is_plain_key(const GbmKeyType *type)
{
	return gbm_key_is_fixed(type) && !type->is_array;
}

static inline void
put_mark(GbmStream *stream, uint8 mark)
{
	gbm_stream_write(stream, &mark, sizeof(mark));
}

static inline uint8
get_mark(GbmStream *stream)
{
	uint8 mark;

	gbm_stream_read(stream, &mark, sizeof(mark));
	return mark;
}

static inline void
put_key(GbmStream *stream, const GbmKeyType *type, Datum value)
{
	uint64 key = gbm_key_from_datum(type, value);
	uint32 narrow = (uint32) (key - type->min_key);

	if (type->typlen > (int16) sizeof(narrow))
		gbm_stream_write(stream, &key, sizeof(key));
	else
		gbm_stream_write(stream, &narrow, sizeof(narrow));
}

static inline uint64
get_key(GbmStream *stream, const GbmKeyType *type)
{
	uint64 key;
	uint32 narrow;

	if (type->typlen > (int16) sizeof(narrow))
	{
		gbm_stream_read(stream, &key, sizeof(key));
		return key;
	}
	gbm_stream_read(stream, &narrow, sizeof(narrow));
	return type->min_key + narrow;
}

static void
put_entry(GbmBuilder *builder, int column, GbmMark mark, Datum value)
{
	const GbmKeyType *type = &builder->source.types[column];
	GbmStream *stream = &builder->streams[column];
	GbmColumnSize *size = &builder->sizes[column];
	GbmImage image;

	size->nentries++;
	put_mark(stream, mark);
	if (mark != GBM_MARK_VALUE)
		return;
	if (gbm_key_is_fixed(type))
	{
		put_key(stream, type, value);
		return;
	}
	gbm_image_of(type, value, &image);
	gbm_stream_write(stream, &image.nbytes, sizeof(image.nbytes));
	gbm_stream_write(stream, image.bytes, image.nbytes);
	size->nimages++;
	size->image_bytes += image.nbytes;
}

static void
put_elements(GbmBuilder *builder, int column, Datum array)
{
	GbmElements elements;
	bool any_null = false;
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	gbm_elements_begin(&elements, &builder->source.types[column], array);
	while (gbm_elements_next(&elements, &value, &isnull))
	{
		any_null |= isnull;
		if (!isnull)
			put_entry(builder, column, GBM_MARK_VALUE, value);
	}
	if (any_null)
		put_entry(builder, column, GBM_MARK_NULL_ELEMENT, (Datum) 0);
}

/* Spools an array or an image, whose size must be added up.  True if the column is now full. */
static bool
put_sized_value(GbmBuilder *builder, int column, Datum value, bool isnull)
{
	const GbmKeyType *type = &builder->source.types[column];
	const GbmColumnSize *size = &builder->sizes[column];
	MemoryContext caller = MemoryContextSwitchTo(builder->row_context);

	if (!isnull && (type->is_array || type->typlen < 0))
		value = gbm_value_detoast(builder->source.index, column, value);
	if (isnull)
		put_entry(builder, column, GBM_MARK_NULL_ROW, value);
	else if (type->is_array)
		put_elements(builder, column, value);
	else
		put_entry(builder, column, GBM_MARK_VALUE, value);
	if (type->is_array)
		put_mark(&builder->streams[column], END_OF_ROW);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(builder->row_context);
	return gbm_column_cost(type, size->nentries, size->image_bytes) >=
	       builder->source.budget.column_bytes;
}

bool
gbm_builder_add(GbmBuilder *builder, GbmTid tid, const Datum *values, const bool *isnull)
{
	int ncolumns = builder->ncolumns;
	const GbmKeyType *types = builder->source.types;
	GbmStream *streams = builder->streams;
	bool full = ++builder->source.nrows >= builder->source.budget.max_rows;

	gbm_stream_write(&streams[ncolumns], &tid, sizeof(tid));
	for (int column = 0; column < ncolumns; column++)
	{
		if (!is_plain_key(&types[column]))
			full |= put_sized_value(builder, column, values[column], isnull[column]);
		else if (isnull[column])
			put_mark(&streams[column], GBM_MARK_NULL_ROW);
		else
		{
			put_mark(&streams[column], GBM_MARK_VALUE);
			put_key(&streams[column], &types[column], values[column]);
		}
	}
	return full;
}

static void
read_tids(GbmRowSource *source, GbmTid *tids)
{
	GbmBuilder *builder = (GbmBuilder *) source;
	GbmStream *stream = &builder->streams[builder->ncolumns];

	gbm_stream_rewind(stream);
	gbm_stream_read(stream, tids, source->nrows * sizeof(GbmTid));
}

static uint64
get_image(GbmStream *stream, GbmEntries *entries)
{
	uint32 nbytes;

	gbm_stream_read(stream, &nbytes, sizeof(nbytes));
	gbm_stream_read(stream, gbm_entries_add_image(entries, nbytes), nbytes);
	return entries->nimages - 1;
}

static void
read_column(GbmRowSource *source, int column, GbmEntries *entries)
{
	GbmBuilder *builder = (GbmBuilder *) source;
	const GbmKeyType type = source->types[column];
	GbmStream *stream = &builder->streams[column];
	GbmColumnSize size = builder->sizes[column];
	uint32 row = 0;

	if (is_plain_key(&type))
		size.nentries = source->nrows;
	gbm_entries_prepare(entries, &type, size);
	gbm_stream_rewind(stream);

	uint64 *slots = entries->slots;
	uint8 *marks = entries->marks;

	for (uint32 i = 0; i < size.nentries; i++)
	{
		uint8 mark = get_mark(stream);

		if (type.is_array)
		{
			for (; mark == END_OF_ROW; row++)
				mark = get_mark(stream);
			entries->rows[i] = row;
		}
		marks[i] = mark;
		if (mark != GBM_MARK_VALUE)
			slots[i] = GBM_NULL_CODE;
		else
			slots[i] =
				gbm_key_is_fixed(&type) ? get_key(stream, &type) : get_image(stream, entries);
	}
	entries->count = size.nentries;
}

GbmBuilder *
gbm_builder_begin(Relation index, size_t memory_bytes, GbmFallback fallback)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap builder", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GbmBuilder *builder = palloc0(sizeof(GbmBuilder));
	GbmKeyType *types = gbm_key_types(index);

	builder->source = (GbmRowSource){
		.index = index,
		.types = types,
		.budget = gbm_budget(index, types, memory_bytes),
		.fallback = fallback,
		.read_tids = read_tids,
		.read_column = read_column,
	};
	builder->result_context = caller;
	builder->context = context;
	builder->row_context = AllocSetContextCreate(context, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	builder->ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	builder->spool = gbm_spool_create(builder->ncolumns + 1, builder->source.budget.spool_bytes);
	builder->streams = gbm_spool_streams(builder->spool);
	MemoryContextSwitchTo(caller);
	return builder;
}

void
gbm_builder_cut(GbmBuilder *builder)
{
	if (builder->source.nrows == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(builder->result_context);

	builder->segments = lappend(builder->segments, gbm_segment_write(&builder->source));
	MemoryContextSwitchTo(caller);

	gbm_spool_reset(builder->spool);
	builder->source.nrows = 0;
	memset(builder->sizes, 0, sizeof(builder->sizes));
}

List *
gbm_builder_finish(GbmBuilder *builder)
{
	gbm_builder_cut(builder);

	List *segments = builder->segments;

	gbm_spool_close(builder->spool);
	MemoryContextDelete(builder->context);
	return segments;
}
