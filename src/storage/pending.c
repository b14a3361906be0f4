/*
 * pending.c
 *	  Appends to the pending list, reads and edits it, and takes pages off its front.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "storage/pending.h"
#include "storage/predicate.h"
#include "storage/test_point.h"
#include "utils/rel.h"

/* Locks a page of the list.  Returns InvalidBuffer if its block has been reused for another. */
static Buffer
lock_page(Relation index, const GbmMeta *meta, BlockNumber block, uint32 ordinal, int mode)
{
	if (block == GBM_META_BLOCK || block >= meta->end_block)
		gbm_corrupted(index, "The pending list leads to block %u, which cannot be in it.", block);

	Buffer buffer = gbm_page_lock(index, block, mode);

	if (gbm_page_check(index, buffer, meta->pending_id, ordinal))
		return buffer;
	UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

static GbmTail
tail_of(const GbmMeta *meta)
{
	return (GbmTail){meta->pending_id, meta->pending_ordinal + meta->pending_pages - 1,
	                 meta->pending_tail, InvalidBuffer};
}

/*
 * Locks the tail for writing, or returns InvalidBuffer likewise.  This skips the checksum to keep
 * inserts fast.  An append only extends the stored checksum, so readers still find any damage.
 */
static Buffer
lock_tail(Relation index, GbmTail tail)
{
	Buffer buffer = tail.buffer;

	if (BufferIsValid(buffer) &&
	    ReadRecentBuffer(gbm_relation_locator(index), MAIN_FORKNUM, tail.block, buffer))
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	else
		buffer = gbm_page_lock(index, tail.block, BUFFER_LOCK_EXCLUSIVE);

	Page page = BufferGetPage(buffer);
	const GbmPageTrailer *trailer = gbm_page_trailer(page);

	if (gbm_page_is_well_formed(page) && gbm_same_id(trailer->owner, tail.owner) &&
	    trailer->ordinal == tail.ordinal)
		return buffer;
	UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

/* The tail cannot move while the metapage is locked, so any other page there means damage. */
static Buffer
lock_current_tail(const GbmMetaEdit *edit)
{
	Buffer buffer = lock_tail(edit->index, tail_of(edit->meta));

	if (!BufferIsValid(buffer))
		gbm_corrupted(edit->index, "Block %u is not the tail of the pending list.",
		              edit->meta->pending_tail);
	return buffer;
}

static bool
has_room(Buffer tail, size_t nbytes)
{
	Page page = BufferGetPage(tail);

	return (gbm_page_trailer(page)->flags & GBM_PAGE_OPEN) &&
	       nbytes <= GBM_PAYLOAD_BYTES - gbm_page_payload_bytes(page);
}

/*
 * PostgreSQL has checked for serialization conflicts already, but a reader may have taken its
 * predicate lock and read the list since.  So check again, under the buffer lock that a reader
 * needs.  Then either the reader finds the new row, or this finds the reader's predicate lock.
 */
static void
check_for_readers(Relation index)
{
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);
}

static void
append_to_tail(Relation index, Buffer tail, const char *row, size_t nbytes)
{
	check_for_readers(index);
	gbm_page_append_logged(index, tail, row, nbytes);
}

/* Forgets the tail unless the row went in. */
static bool
try_page(Relation index, GbmTail *tail, const char *row, size_t nbytes)
{
	Buffer buffer = lock_tail(index, *tail);

	tail->buffer = InvalidBuffer;
	if (!BufferIsValid(buffer))
		return false;
	if (has_room(buffer, nbytes))
	{
		append_to_tail(index, buffer, row, nbytes);
		tail->buffer = buffer;
	}
	UnlockReleaseBuffer(buffer);
	return BufferIsValid(tail->buffer);
}

/* A page that has once been the tail is the tail for as long as it is open. */
bool
gbm_pending_try_tail(Relation index, GbmTail *tail, const char *row, size_t nbytes)
{
	GbmMeta meta;

	if (BufferIsValid(tail->buffer) && try_page(index, tail, row, nbytes))
		return true;
	gbm_meta_read(index, &meta);
	gbm_test_point("insert_tail_found");
	*tail = tail_of(&meta);
	return meta.pending_pages > 0 && try_page(index, tail, row, nbytes);
}

/*
 * Writes a row into fresh pages, and returns the first.  They stay on the stored free list until
 * the edit is finished, so neither an error nor a crash can orphan them.
 */
static BlockNumber
write_chain(GbmMetaEdit *edit, const char *row, size_t nbytes)
{
	GbmMeta *meta = edit->meta;
	BlockNumber first = gbm_space_take(edit, 1, 1).first_block;
	BlockNumber block = first;

	for (size_t done = 0; done < nbytes; done += GBM_PAYLOAD_BYTES)
	{
		bool last = nbytes - done <= GBM_PAYLOAD_BYTES;
		GbmPageTrailer trailer = {
			.owner = meta->pending_id,
			.ordinal = meta->pending_ordinal + meta->pending_pages,
			.next = last ? InvalidBlockNumber : gbm_space_take(edit, 1, 1).first_block,
			.flags = last ? GBM_PAGE_OPEN : GBM_PAGE_CONTINUED,
		};

		gbm_file_extend(edit->index, block + 1);
		gbm_page_write(edit->index, block, &trailer, row + done,
		               Min(nbytes - done, GBM_PAYLOAD_BYTES));
		meta->pending_tail = block;
		meta->pending_pages++;
		block = trailer.next;
	}
	return first;
}

static GbmPageTrailer *
close_tail(GbmMetaEdit *edit, Buffer tail)
{
	GbmPageTrailer *trailer = gbm_page_trailer(GenericXLogRegisterBuffer(edit->record, tail, 0));

	trailer->flags &= ~GBM_PAGE_OPEN;
	return trailer;
}

bool
gbm_pending_append(Relation index, const char *row, size_t nbytes)
{
	GbmMetaEdit edit;

	Assert(nbytes > 0 && nbytes == MAXALIGN(nbytes));
	gbm_meta_edit_begin(index, &edit);
	if (edit.meta->pending_pages == 0)
	{
		check_for_readers(index);
		edit.meta->pending_head = write_chain(&edit, row, nbytes);
		gbm_meta_edit_finish(&edit);
		return true;
	}

	/* Another inserter may have added a page meanwhile. */
	Buffer tail = lock_current_tail(&edit);
	bool fits = has_room(tail, nbytes);

	if (fits)
	{
		gbm_meta_edit_abandon(&edit);
		append_to_tail(index, tail, row, nbytes);
	}
	else
	{
		check_for_readers(index);
		BlockNumber first = write_chain(&edit, row, nbytes);
		close_tail(&edit, tail)->next = first;
		gbm_meta_edit_finish(&edit);
	}
	UnlockReleaseBuffer(tail);
	return !fits;
}

uint32
gbm_pending_close_tail(Relation index)
{
	GbmMetaEdit edit;

	gbm_meta_edit_begin(index, &edit);

	uint32 npages = edit.meta->pending_pages;

	if (npages == 0)
	{
		gbm_meta_edit_abandon(&edit);
		return 0;
	}

	Buffer tail = lock_current_tail(&edit);

	close_tail(&edit, tail);
	gbm_meta_edit_finish(&edit);
	UnlockReleaseBuffer(tail);
	return npages;
}

bool
gbm_pending_read(Relation index, const GbmMeta *meta, uint32 max_pages, GbmPendingRows *rows)
{
	uint64 capacity = Max(Min(max_pages, meta->pending_pages), 1);
	BlockNumber block = meta->pending_head;
	bool continued = false;

	*rows = (GbmPendingRows){.first_ordinal = meta->pending_ordinal};
	rows->bytes = palloc_extended(capacity * GBM_PAYLOAD_BYTES, MCXT_ALLOC_HUGE);
	while (rows->npages < meta->pending_pages && (rows->npages < max_pages || continued))
	{
		CHECK_FOR_INTERRUPTS();
		if (rows->npages == capacity)
		{
			capacity *= 2;
			rows->bytes = repalloc_huge(rows->bytes, capacity * GBM_PAYLOAD_BYTES);
		}

		Buffer buffer =
			lock_page(index, meta, block, rows->first_ordinal + rows->npages, BUFFER_LOCK_SHARE);

		if (!BufferIsValid(buffer))
			return false;

		Page page = BufferGetPage(buffer);

		memcpy(rows->bytes + rows->nbytes, PageGetContents(page), gbm_page_payload_bytes(page));
		rows->nbytes += gbm_page_payload_bytes(page);
		rows->npages++;
		rows->last_block = block;
		continued = gbm_page_trailer(page)->flags & GBM_PAGE_CONTINUED;
		block = gbm_page_trailer(page)->next;
		UnlockReleaseBuffer(buffer);
		gbm_runs_add(&rows->blocks, rows->last_block, 1);
	}
	rows->next_block = block;
	return true;
}

static void
edit_page(Relation index, Buffer buffer, GbmPendingEditor editor, void *argument)
{
	GenericXLogState *record = GenericXLogStart(index);
	Page copy = GenericXLogRegisterBuffer(record, buffer, 0);

	if (!editor(PageGetContents(copy), gbm_page_payload_bytes(copy), argument))
	{
		GenericXLogAbort(record);
		return;
	}
	gbm_page_reseal(index, buffer, copy);
	GenericXLogFinish(record);
}

void
gbm_pending_edit(Relation index, GbmPendingEditor editor, void *argument)
{
	GbmMeta meta;

	gbm_meta_read(index, &meta);

	BlockNumber block = meta.pending_head;

	for (uint32 i = 0; i < meta.pending_pages; i++)
	{
		CHECK_FOR_INTERRUPTS();

		Buffer buffer =
			lock_page(index, &meta, block, meta.pending_ordinal + i, BUFFER_LOCK_EXCLUSIVE);

		if (!BufferIsValid(buffer))
			gbm_corrupted(index, "Block %u is not in the pending list.", block);
		edit_page(index, buffer, editor, argument);
		block = gbm_page_trailer(BufferGetPage(buffer))->next;
		UnlockReleaseBuffer(buffer);
	}
}

static bool
follow_link(Relation index, const GbmMeta *meta, uint32 ordinal, BlockNumber *block)
{
	Buffer buffer = lock_page(index, meta, *block, ordinal, BUFFER_LOCK_SHARE);

	if (!BufferIsValid(buffer))
		return false;
	*block = gbm_page_trailer(BufferGetPage(buffer))->next;
	UnlockReleaseBuffer(buffer);
	return true;
}

void
gbm_pending_consume(GbmMetaEdit *edit, const GbmPendingRows *rows)
{
	GbmMeta *meta = edit->meta;

	if (meta->pending_ordinal != rows->first_ordinal || meta->pending_pages < rows->npages)
		elog(ERROR, "pending list of index \"%s\" moved during a flush",
		     RelationGetRelationName(edit->index));

	/* The last page consumed may have had no successor when it was read, so read its link again. */
	meta->pending_head = rows->last_block;
	if (!follow_link(edit->index, meta, rows->first_ordinal + rows->npages - 1,
	                 &meta->pending_head))
		gbm_corrupted(edit->index, "Block %u is not in the pending list.", rows->last_block);
	meta->pending_ordinal += rows->npages;
	meta->pending_pages -= rows->npages;
	if (meta->pending_pages == 0)
		meta->pending_tail = InvalidBlockNumber;
}

bool
gbm_pending_skip(Relation index, GbmMeta *meta, uint32 npages, GbmRuns *blocks)
{
	for (uint32 i = 0; i < npages; i++)
	{
		CHECK_FOR_INTERRUPTS();
		gbm_runs_add(blocks, meta->pending_head, 1);
		if (!follow_link(index, meta, meta->pending_ordinal, &meta->pending_head))
			return false;
		meta->pending_ordinal++;
		meta->pending_pages--;
	}
	return true;
}
