/*
 * spooled_column.c
 *	  Turns values into entries in a column's streams, and reads a piece of those back.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "segment/build/spooled_column.h"
#include "segment/elements.h"
#include "segment/image.h"

StaticAssertDecl(GBM_MARK_VALUE == false && GBM_MARK_NULL_ROW == true && sizeof(bool) == 1,
                 "isnull[] serves as marks");

void
gbm_spooled_column_begin(GbmSpooledColumn *column, const GbmKeyType *type, GbmSpool *spool)
{
	column->type = type;
	gbm_packer_begin(&column->entries, gbm_stream_create(spool));
	if (!gbm_key_is_fixed(type))
		column->images = gbm_stream_create(spool);
	if (type->is_array && column->rows == NULL)
		column->rows = palloc(sizeof(GbmPacker));
	if (type->is_array)
		gbm_packer_begin(column->rows, gbm_stream_create(spool));
}

/* Returns the image's length. */
static inline uint32
put_image(GbmSpooledColumn *column, Datum value)
{
	GbmImage image;

	gbm_image_of(column->type, value, &image);
	gbm_stream_write(column->images, image.bytes, image.nbytes);
	column->size.nimages++;
	column->size.image_bytes += image.nbytes;
	return image.nbytes;
}

static void
put_entry(GbmSpooledColumn *column, uint32 row, GbmMark mark, Datum value)
{
	uint64 number = 0;

	if (mark == GBM_MARK_VALUE)
		number =
			column->images ? put_image(column, value) : gbm_key_from_datum(column->type, value);
	gbm_pack(&column->entries, mark, number);
	if (column->rows)
		gbm_pack(column->rows, GBM_MARK_VALUE, row);
	column->size.nentries++;
}

static void
put_elements(GbmSpooledColumn *column, uint32 row, Datum array)
{
	GbmElements elements;
	bool any_null = false;
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	gbm_elements_begin(&elements, column->type, array);
	while (gbm_elements_next(&elements, &value, &isnull))
	{
		any_null |= isnull;
		if (!isnull)
			put_entry(column, row, GBM_MARK_VALUE, value);
	}
	if (any_null)
		put_entry(column, row, GBM_MARK_NULL_ELEMENT, (Datum) 0);
}

void
gbm_spooled_column_add_sized(GbmSpooledColumn *column, uint32 row, Datum value, bool isnull)
{
	if (!isnull && column->type->is_array)
		put_elements(column, row, value);
	else
		put_entry(column, row, isnull ? GBM_MARK_NULL_ROW : GBM_MARK_VALUE, value);
}

bool
gbm_batch_measure(const GbmKeyType *type, const GbmColumnBatch *batch, uint32 count,
                  GbmColumnSize *size)
{
	uint64 nbytes = type->typlen > 0 ? (uint64) count * type->typlen : 0;

	if (type->is_array)
		return false;
	for (uint32 i = 0; i < count && type->typlen < 0; i++)
	{
		const char *value = DatumGetPointer(batch->values[i]);

		if (batch->isnull[i])
			continue;
		if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value) ||
		    VARSIZE_ANY_EXHDR(value) > GBM_MAX_KEY_BYTES)
			return false;
		nbytes += VARSIZE_ANY_EXHDR(value);
	}
	size->nentries += count;
	size->image_bytes += nbytes;
	return true;
}

void
gbm_spooled_column_add_batch(GbmSpooledColumn *column, const GbmColumnBatch *batch, uint32 count)
{
	bool any_null = memchr(batch->isnull, true, count) != NULL;
	uint64 numbers[GBM_BATCH_ROWS];

	if (column->type->kind == GBM_KEY_INTEGER)
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
			numbers[i] = gbm_key_from_integer(column->type, batch->values[i]);
	else if (column->type->kind == GBM_KEY_FLOAT)
		for (uint32 i = 0; i < count; i++)
			numbers[i] = gbm_key_from_float(column->type, batch->values[i]);
	else
		for (uint32 i = 0; i < count; i++)
			numbers[i] = batch->isnull[i] ? 0 : put_image(column, batch->values[i]);
	gbm_pack_many(&column->entries, any_null ? (const uint8 *) batch->isnull : NULL, numbers,
	              count);
	column->size.nentries += count;
}

void
gbm_spooled_column_end_piece(GbmSpooledColumn *column, int piece, uint32 nrows)
{
	column->pieces[piece].entries = gbm_packer_finish(&column->entries);
	if (column->rows)
		column->pieces[piece].rows = gbm_packer_finish(column->rows);
	else
		column->size.nentries = nrows;
	column->pieces[piece].size = column->size;
	column->pieces[piece + 1].images_offset =
		column->images ? gbm_stream_length(column->images) : 0;
	column->size = (GbmColumnSize){0};
}

/* Turns the lengths in the slots into the numbers of images. */
static void
number_images(GbmEntries *entries)
{
	uint64 *slots = entries->slots;
	uint32 *starts = entries->starts;
	uint32 nimages = 0;
	uint32 end = 0;

	for (uint32 i = 0, count = entries->count; i < count; i++)
	{
		if (slots[i] == GBM_NULL_CODE)
			continue;
		end += slots[i];
		slots[i] = nimages++;
		starts[nimages] = end;
	}
	entries->nimages = nimages;
}

void
gbm_spooled_column_read(const GbmSpooledColumn *column, int piece, GbmEntries *entries)
{
	const GbmSpooledPiece *spooled = &column->pieces[piece];
	uint32 count = spooled->size.nentries;

	gbm_entries_prepare(entries, column->type, spooled->size);
	entries->count = count;
	if (column->rows)
	{
		gbm_unpack(&spooled->rows, NULL, entries->slots, 0);
		for (uint32 i = 0; i < count; i++)
			entries->rows[i] = entries->slots[i];
	}
	gbm_unpack(&spooled->entries, entries->marks, entries->slots, GBM_NULL_CODE);
	if (column->images)
	{
		number_images(entries);
		gbm_stream_read_at(column->images, spooled->images_offset, entries->bytes,
		                   spooled->size.image_bytes);
	}
}
