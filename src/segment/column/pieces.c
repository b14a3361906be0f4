/*
 * pieces.c
 *	  Loads pieces from their source, or from the spool once they have been changed.
 */
#include "postgres.h"

#include "miscadmin.h"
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
		.peeked = NO_PIECE,
	};
}

void
gbm_pieces_end(GbmPieces *pieces)
{
	gbm_spool_close(pieces->spool);
}

static void
stop_peeking(GbmPieces *pieces)
{
	if (pieces->peeked != NO_PIECE)
		gbm_stream_close(&pieces->unpacker.cursor);
	pieces->peeked = NO_PIECE;
}

void
gbm_pieces_reset(GbmPieces *pieces)
{
	stop_peeking(pieces);
	gbm_spool_reset(pieces->spool);
	pieces->loaded = NO_PIECE;
	pieces->kept = NULL;
	memset(pieces->each, 0, pieces->count * sizeof(GbmPiece));
}

void
gbm_pieces_adopt(GbmPieces *pieces, int piece, const GbmPacks *packs)
{
	pieces->each[piece] = (GbmPiece){.is_counted = true,
	                                 .nentries = packs->nentries,
	                                 .nvalues = packs->nvalues,
	                                 .nnulls = packs->nentries - packs->nvalues,
	                                 .packs = *packs,
	                                 .filler = packs->first,
	                                 .is_adopted = true};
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
	gbm_unpack(&piece->packs, entries->marks, entries->slots, piece->filler);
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

	if (pieces->each[piece].packs.stream)
		restore(pieces, &pieces->each[piece]);
	else
		pieces->read(pieces, piece);
	MemoryContextSwitchTo(caller);
	if (!pieces->each[piece].is_counted)
		count_marks(&pieces->entries, &pieces->each[piece]);
	pieces->loaded = piece;
	return &pieces->entries;
}

GbmStretch
gbm_pieces_peek(GbmPieces *pieces, int piece, uint32 entry)
{
	const GbmPiece *wanted = &pieces->each[piece];
	GbmUnpacker *unpacker = &pieces->unpacker;

	if (pieces->loaded == piece || wanted->packs.stream == NULL)
	{
		const GbmEntries *entries = gbm_pieces_load(pieces, piece);

		return (GbmStretch){Min(entries->count - entry, GBM_PACK_ENTRIES), entries->slots + entry,
		                    wanted->nvalues < entries->count ? entries->marks + entry : NULL};
	}
	if (pieces->peeked != piece || entry < unpacker->first_entry)
	{
		MemoryContext caller = MemoryContextSwitchTo(pieces->entries.context);

		stop_peeking(pieces);
		gbm_unpacker_open(unpacker, &wanted->packs, wanted->filler);
		pieces->peeked = piece;
		MemoryContextSwitchTo(caller);
	}
	gbm_unpacker_seek(unpacker, entry);

	uint32 place = entry - unpacker->first_entry;

	return (GbmStretch){unpacker->count - place, unpacker->numbers + place,
	                    unpacker->all_are_values ? NULL : unpacker->marks + place};
}

void
gbm_pieces_keep(GbmPieces *pieces)
{
	const GbmEntries *entries = &pieces->entries;
	GbmPiece *piece = &pieces->each[pieces->loaded];
	GbmPacker packer;

	if (pieces->count == 1)
		return;
	stop_peeking(pieces);
	if (pieces->kept == NULL)
		pieces->kept = gbm_stream_create(pieces->spool);

	const uint8 *null = memchr(entries->marks, GBM_MARK_NULL_ROW, entries->count);

	piece->filler = null ? entries->slots[null - entries->marks] : 0;
	gbm_packer_begin(&packer, pieces->kept);
	gbm_pack_many(&packer, null ? entries->marks : NULL, entries->slots, entries->count);
	piece->packs = gbm_packer_finish(&packer);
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
