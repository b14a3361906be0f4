/*
 * pending_columns.c
 *	  Makes, shares and finds the columns of a pending list.
 *
 * They are a derived blob: a header, the rows as they are stored, and then the arrays.  A page that
 * is not the tail changes only when VACUUM marks a row dead.  So for as long as no bulk delete
 * finishes, the blob is as good as a copy that the query had made a little earlier.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "compat.h"
#include "segment/pending_columns.h"
#include "segment/pending_row.h"
#include "storage/derived.h"
#include "storage/pending.h"

/* The columns are made anew when the list has outgrown them by so many pages, and by this part. */
#define MIN_NEW_PAGES 4
#define NEW_PAGES_DIVISOR 8

/* The blob's size, against that of the pages, unless most values are NULL or narrow. */
#define USUAL_GROWTH 3

/* What a metapage says of the list's first pages.  It has no padding. */
typedef struct Edition
{
	GbmBlobId directory_id;
	GbmBlobId pending_id;
	uint64 first_ordinal;
	uint64 delete_counter;
} Edition;

typedef struct Header
{
	Edition edition;
	uint32 npages;
	BlockNumber next_block;
	uint64 nrows;
	uint64 nbytes; /* of the rows as they are stored */
} Header;

static Edition
edition_of(const GbmMeta *meta)
{
	return (Edition){meta->directory_id, meta->pending_id, meta->pending_ordinal,
	                 meta->delete_counter};
}

static GbmPendingColumns
columns_of(Relation index, const Header *header)
{
	GbmPendingColumns columns = {.nrows = (uint32) header->nrows,
	                             .ncolumns = IndexRelationGetNumberOfKeyAttributes(index),
	                             .bytes = (const char *) (header + 1),
	                             .nbytes = header->nbytes};

	columns.tids = (const GbmTid *) (columns.bytes + columns.nbytes);
	columns.values = (const Datum *) (columns.tids + columns.nrows);
	columns.nulls = (const uint32 *) (columns.values + (Size) columns.ncolumns * columns.nrows);
	for (int i = 0; i < columns.ncolumns; i++)
		columns.by_reference |= (uint32) !TupleDescAttr(RelationGetDescr(index), i)->attbyval << i;
	return columns;
}

static void
fill_arrays(Relation index, const Header *header)
{
	GbmPendingColumns columns = columns_of(index, header);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	uint64 cursor = 0;
	GbmTid tid;

	for (uint32 row = 0; gbm_pending_row_decode(index, columns.bytes, columns.nbytes, &cursor, &tid,
	                                            values, isnull);
	     row++)
	{
		uint32 nulls = 0;

		for (int i = 0; i < columns.ncolumns; i++)
		{
			bool is_pointer = !isnull[i] && (columns.by_reference >> i & 1) != 0;

			((Datum *) columns.values)[(Size) i * columns.nrows + row] =
				is_pointer ? (Datum) (DatumGetPointer(values[i]) - columns.bytes) : values[i];
			nulls |= (uint32) isnull[i] << i;
		}
		((GbmTid *) columns.tids)[row] = tid;
		((uint32 *) columns.nulls)[row] = nulls;
	}
}

/* NULL if the last row reaches into the tail, or the blob would be too large to share. */
static const GbmDerived *
make_blob(Relation index, const GbmMeta *meta, GbmBlobId id, const GbmPendingRows *rows)
{
	Size ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	uint64 nrows = gbm_pending_rows_count(index, rows->bytes, rows->nbytes);
	uint64 nbytes = sizeof(Header) + rows->nbytes +
	                nrows * (sizeof(GbmTid) + ncolumns * sizeof(Datum) + sizeof(uint32));

	if (rows->npages == meta->pending_pages || nrows > PG_UINT32_MAX ||
	    !gbm_derived_may_offer(nbytes))
		return NULL;

	Header *header = palloc_extended(nbytes, MCXT_ALLOC_HUGE);

	*header = (Header){edition_of(meta), rows->npages, rows->next_block, nrows, rows->nbytes};
	memcpy(header + 1, rows->bytes, rows->nbytes);
	fill_arrays(index, header);
	return gbm_derived_wrap(id, header, nbytes);
}

/* Another backend may have seen a longer list than this metapage has. */
static const Header *
header_if_valid(const GbmDerived *blob, const GbmMeta *meta)
{
	const Header *header = blob != NULL ? blob->bytes : NULL;
	Edition edition = edition_of(meta);

	return header != NULL && memcmp(&header->edition, &edition, sizeof(edition)) == 0 &&
	               header->npages < meta->pending_pages
	           ? header
	           : NULL;
}

bool
gbm_pending_columns_take(Relation index, GbmMeta *meta, GbmPendingColumns *columns)
{
	*columns = (GbmPendingColumns){0};
	if (meta->pending_pages <= MIN_NEW_PAGES)
		return true;

	/* A copy of the file has the same ids on its pages, but may go its own way. */
	GbmLocator locator = gbm_relation_locator(index);
	GbmBlobId id = gbm_derived_id(GBM_DERIVE_PENDING_COLUMNS, &locator, sizeof(locator));
	const GbmDerived *found = gbm_derived_find(id);
	const Header *header = header_if_valid(found, meta);
	uint32 nknown = header != NULL ? header->npages : 0;

	if (meta->pending_pages - nknown > Max(MIN_NEW_PAGES, nknown / NEW_PAGES_DIVISOR) &&
	    gbm_derived_may_offer((uint64) meta->pending_pages * GBM_PAYLOAD_BYTES * USUAL_GROWTH))
	{
		GbmPendingRows rows;
		bool is_read = gbm_pending_read(index, meta, meta->pending_pages - 1, &rows);
		const GbmDerived *made = is_read ? make_blob(index, meta, id, &rows) : NULL;

		pfree(rows.bytes);
		if (!is_read)
			return false;
		if (made != NULL)
		{
			gbm_derived_offer(made, found);
			header = made->bytes;
		}
	}
	if (header == NULL)
		return true;
	*columns = columns_of(index, header);
	meta->pending_head = header->next_block;
	meta->pending_ordinal += header->npages;
	meta->pending_pages -= header->npages;
	return true;
}
