/*
 * pending_row.c
 *	  Encodes and decodes pending rows, and marks those that are dead.
 *
 * A row is a header and then its values that are not NULL, each aligned as in a heap tuple.
 * Varlenas are plain, with four-byte headers, so that a reader can use them where they lie.
 */
#include "postgres.h"

#include "compat.h"

#include "access/tupmacs.h"
#include "miscadmin.h"
#include "segment/image.h"
#include "segment/pending_row.h"
#include "segment/tid.h"
#include "storage/pending.h"
#include "utils/rel.h"

/* In place of the TID of a row that VACUUM has removed. */
#define DEAD_ROW ((GbmTid) 0)

/* It never crosses a page's end, since a row that does starts its page. */
typedef struct RowHeader
{
	GbmTid tid;
	uint32 nbytes; /* header and final padding included */
	uint32 nulls;  /* a bit for each column */
} RowHeader;

typedef struct Deleter
{
	Relation index;
	IndexBulkDeleteCallback is_dead;
	void *argument;
	uint64 next_row; /* from the start of the next page's payload */
	uint64 nremoved;
} Deleter;

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "a pending row has 32 bits for NULLs");

/* Makes room for a value and the padding around it, and returns its place. */
static inline char *
add_space(StringInfo row, char alignment, size_t nbytes)
{
	size_t start = att_align_nominal(row->len, alignment);

	if (unlikely(start + nbytes + MAXIMUM_ALIGNOF >= (size_t) row->maxlen))
		enlargeStringInfo(row, (int) (nbytes + 2 * MAXIMUM_ALIGNOF));
	memset(row->data + row->len, 0, MAXIMUM_ALIGNOF);
	row->len = (int) (start + nbytes);
	return row->data + start;
}

static inline void
append_value(Relation index, const FormData_pg_attribute *attribute, int column, Datum value,
             StringInfo row)
{
	int length = attribute->attlen;

	if (attribute->attbyval)
	{
		char *place = add_space(row, attribute->attalign, length);

		store_att_byval(place, value, length);
	}
	else if (length > 0)
		memcpy(add_space(row, attribute->attalign, length), DatumGetPointer(value), length);
	else
	{
		const char *plain = DatumGetPointer(gbm_value_detoast(index, column, value));
		size_t nbytes = VARSIZE_ANY_EXHDR(plain);
		char *place = add_space(row, attribute->attalign, VARHDRSZ + nbytes);

		SET_VARSIZE(place, VARHDRSZ + nbytes);
		memcpy(VARDATA(place), VARDATA_ANY(plain), nbytes);
	}
}

void
gbm_pending_row_encode(Relation index, GbmTid tid, const Datum *values, const bool *isnull,
                       StringInfo row)
{
	const FormData_pg_attribute *attributes = TupleDescAttr(RelationGetDescr(index), 0);
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	RowHeader header = {.tid = tid};

	resetStringInfo(row);
	(void) add_space(row, TYPALIGN_CHAR, sizeof(header));
	for (int column = 0; column < ncolumns; column++)
	{
		if (isnull[column])
			header.nulls |= 1u << column;
		else
			append_value(index, &attributes[column], column, values[column], row);
	}
	(void) add_space(row, TYPALIGN_CHAR, 0);
	row->len = MAXALIGN(row->len);
	header.nbytes = row->len;
	memcpy(row->data, &header, sizeof(header));
}

uint32
gbm_pending_row_bytes(const char *row)
{
	return ((const RowHeader *) row)->nbytes;
}

/* This is done for every pending row, so all that the loop reads is first made local. */
static bool
decode_values(Relation index, const RowHeader *header, Datum *restrict values,
              bool *restrict isnull)
{
	const char *row = (const char *) header;
	const FormData_pg_attribute *attributes = TupleDescAttr(RelationGetDescr(index), 0);
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	size_t nbytes = header->nbytes;
	uint32 nulls = header->nulls;
	size_t offset = sizeof(RowHeader);

	for (int column = 0; column < ncolumns; column++, nulls >>= 1)
	{
		const FormData_pg_attribute *attribute = &attributes[column];
		size_t length = attribute->attlen;

		isnull[column] = nulls & 1;
		if (nulls & 1)
		{
			values[column] = (Datum) 0;
			continue;
		}
		offset = att_align_nominal(offset, attribute->attalign);
		if (attribute->attlen < 0)
		{
			if (offset + VARHDRSZ > nbytes || !VARATT_IS_4B_U(row + offset) ||
			    VARSIZE(row + offset) < VARHDRSZ)
				return false;
			length = VARSIZE(row + offset);
		}
		if (offset + length > nbytes)
			return false;
		values[column] = fetch_att(row + offset, attribute->attbyval, attribute->attlen);
		offset += length;
	}
	return MAXALIGN(offset) == nbytes;
}

static _Noreturn void
report_malformed(Relation index)
{
	gbm_corrupted(index, "The pending list holds a malformed row.");
}

static void
check_header(Relation index, const RowHeader *header, uint64 readable_bytes)
{
	if (readable_bytes < sizeof(RowHeader) || header->nbytes < sizeof(RowHeader) ||
	    header->nbytes != MAXALIGN(header->nbytes) ||
	    header->tid > GBM_TID(MaxBlockNumber, GBM_MAX_OFFSET) ||
	    GBM_TID_OFFSET(header->tid) > GBM_MAX_OFFSET ||
	    (GBM_TID_OFFSET(header->tid) == 0 && header->tid != DEAD_ROW))
		report_malformed(index);
}

bool
gbm_pending_row_decode(Relation index, const char *rows, uint64 nbytes, uint64 *cursor, GbmTid *tid,
                       Datum *values, bool *isnull)
{
	while (*cursor < nbytes)
	{
		const RowHeader *header = (const RowHeader *) (rows + *cursor);

		CHECK_FOR_INTERRUPTS();
		check_header(index, header, nbytes - *cursor);
		if (header->nbytes > nbytes - *cursor || !decode_values(index, header, values, isnull))
			report_malformed(index);
		*cursor += header->nbytes;
		*tid = header->tid;
		if (*tid != DEAD_ROW)
			return true;
	}
	return false;
}

uint64
gbm_pending_rows_count(Relation index, const char *rows, uint64 nbytes)
{
	uint64 nrows = 0;

	for (uint64 cursor = 0; cursor < nbytes;)
	{
		const RowHeader *header = (const RowHeader *) (rows + cursor);

		check_header(index, header, nbytes - cursor);
		nrows += header->tid != DEAD_ROW;
		cursor += header->nbytes;
	}
	return nrows;
}

static bool
delete_from_page(char *payload, size_t nbytes, void *argument)
{
	Deleter *deleter = argument;
	uint64 nremoved_before = deleter->nremoved;

	while (deleter->next_row < nbytes)
	{
		RowHeader *header = (RowHeader *) (payload + deleter->next_row);
		ItemPointerData pointer;

		check_header(deleter->index, header, nbytes - deleter->next_row);
		deleter->next_row += header->nbytes;
		gbm_tid_to_pointer(header->tid, &pointer);
		if (header->tid != DEAD_ROW && deleter->is_dead(&pointer, deleter->argument))
		{
			header->tid = DEAD_ROW;
			deleter->nremoved++;
		}
	}
	deleter->next_row -= nbytes;
	return deleter->nremoved > nremoved_before;
}

uint64
gbm_pending_rows_delete(Relation index, IndexBulkDeleteCallback is_dead, void *argument)
{
	Deleter deleter = {.index = index, .is_dead = is_dead, .argument = argument};

	gbm_pending_edit(index, delete_from_page, &deleter);
	return deleter.nremoved;
}
