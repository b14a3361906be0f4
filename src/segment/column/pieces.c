/*
 * pieces.c
 *	  Loads pieces from their source, or from the spool once they have been changed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/column/packing.h"
#include "segment/column/pieces.h"
#include "utils/memutils.h"

#define NO_PIECE (-1)

void
gbm_pieces_begin(GbmPieces *pieces, int count, size_t memory_bytes)
{
	*pieces = (GbmPieces){
		.count = count,
		.memory_bytes = memory_bytes,
		.spool = gbm_spool_create_on_disk(),
		.read_context =
			AllocSetContextCreate(CurrentMemoryContext, "gpubitmap piece", ALLOCSET_DEFAULT_SIZES),
		.entries.context = CurrentMemoryContext,
	};
}

void
gbm_pieces_end(GbmPieces *pieces)
{
	gbm_spool_close(pieces->spool);
}

void
gbm_pieces_reset(GbmPieces *pieces)
{
	gbm_spool_reset(pieces->spool);
	pieces->loaded = NO_PIECE;
	pieces->kept = NULL;
	memset(pieces->each, 0, pieces->count * sizeof(GbmPiece));
}

static void
count_marks(const GbmEntries *entries, GbmPiece *piece)
{
	const uint8 *marks = entries->marks;
	uint32 nothers = 0;
	uint32 nnulls = 0;

	/* Unless each mark equals the next and the first is a value, some are not values. */
	if (entries->count > 0 &&
	    (marks[0] != GBM_MARK_VALUE || memcmp(marks, marks + 1, entries->count - 1) != 0))
		for (uint32 i = 0; i < entries->count; i++)
		{
			nothers += marks[i] != GBM_MARK_VALUE;
			nnulls += marks[i] == GBM_MARK_NULL_ROW;
		}
	piece->is_counted = true;
	piece->nentries = entries->count;
	piece->nvalues = entries->count - nothers;
	piece->nnulls = nnulls;
}

static void
restore(GbmPieces *pieces, const GbmPiece *piece)
{
	const GbmKeyType numbers = {.kind = GBM_KEY_INTEGER};
	GbmEntries *entries = &pieces->entries;

	gbm_entries_prepare(entries, &numbers, (GbmColumnSize){.nentries = piece->nentries});
	gbm_unpack(pieces->kept, piece->kept_offset, piece->nentries, entries->marks, entries->slots,
	           piece->filler);
	entries->count = piece->nentries;
}

GbmEntries *
gbm_pieces_load(GbmPieces *pieces, int piece)
{
	CHECK_FOR_INTERRUPTS();
	if (pieces->loaded == piece)
		return &pieces->entries;
	MemoryContextReset(pieces->read_context);

	MemoryContext caller = MemoryContextSwitchTo(pieces->read_context);

	if (pieces->each[piece].is_kept)
		restore(pieces, &pieces->each[piece]);
	else
		pieces->read(pieces, piece);
	MemoryContextSwitchTo(caller);
	if (!pieces->each[piece].is_counted)
		count_marks(&pieces->entries, &pieces->each[piece]);
	pieces->loaded = piece;
	return &pieces->entries;
}

void
gbm_pieces_keep(GbmPieces *pieces)
{
	const GbmEntries *entries = &pieces->entries;
	GbmPiece *piece = &pieces->each[pieces->loaded];
	GbmPacker packer;

	if (pieces->count == 1)
		return;
	if (pieces->kept == NULL)
		pieces->kept = gbm_stream_create(pieces->spool);

	const uint8 *null = memchr(entries->marks, GBM_MARK_NULL_ROW, entries->count);

	piece->is_kept = true;
	piece->kept_offset = gbm_stream_length(pieces->kept);
	piece->filler = null ? entries->slots[null - entries->marks] : 0;
	gbm_packer_begin(&packer, pieces->kept);
	gbm_pack_many(&packer, null ? entries->marks : NULL, entries->slots, entries->count);
	gbm_packer_flush(&packer);
}

GbmPiece
gbm_pieces_total(const GbmPieces *pieces)
{
	GbmPiece total = {.is_counted = true};

	for (int i = 0; i < pieces->count; i++)
	{
		Assert(pieces->each[i].is_counted);
		total.nentries += pieces->each[i].nentries;
		total.nvalues += pieces->each[i].nvalues;
		total.nnulls += pieces->each[i].nnulls;
	}
	return total;
}
