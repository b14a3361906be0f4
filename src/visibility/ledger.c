/*
 * ledger.c
 *	  Reads a ledger, adds later rounds and new segments to it, and shares the result.
 *
 * A ledger is a derived blob: a header, an entry for each segment, and then each entry's changes.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "segment/options.h"
#include "service/protocol/clock.h"
#include "storage/attempt.h"
#include "storage/meta.h"
#include "storage/test_point.h"
#include "verdicts/verdicts.h"
#include "visibility/ledger.h"
#include "visibility/residency.h"

#define LISTED_PAGES 256

/*
 * Every query sends a segment's changes to the engine.  Beyond this many they become a new base,
 * which takes less time than judging their pages has taken.
 */
#define MAX_CHANGES 512

/* DDL may be waiting for the worker, which after this long enters no further segment. */
#define MAX_ENTERING_NS (20 * GBM_NS_PER_MS)

/* While a segment's rows are gathered, this many are folded at once, to bound the memory. */
#define GATHERED_CHANGES (256 * 1024)

/* A segment with fewer rows than this for each block of its span is searched block by block. */
#define SPARSE_ROWS_PER_BLOCK 0.25

typedef struct Entry
{
	GbmBlobId segment; /* the id of its row map, which VACUUM leaves alone */
	GbmBlobId base;    /* if it has rows */
	uint32 nbase_rows;
	GbmRound base_round;
	uint32 first_change;
	uint32 nchanges;
} Entry;

typedef struct Ledger
{
	uint64 epoch;
	GbmRound through;
	uint32 nentries;
	Entry entries[FLEXIBLE_ARRAY_MEMBER];
} Ledger;

/* What an update knows of one of the view's segments, beside its hidden rows. */
typedef struct Account
{
	bool is_known;
	const GbmDerived *shared_base; /* as found */
} Account;

typedef struct Update
{
	const GbmVerdicts *verdicts;
	const GbmView *view;
	uint64 end_ns; /* for the worker; a query needs all its segments, and has 0 */
	bool is_late;  /* it has left out segments for lack of time */
	GbmHiddenRows *rows;
	Account *accounts;

	GbmBlobId id;
	const GbmDerived *found; /* or NULL */
	GbmRound through;        /* of the segments that are known */
	bool is_private;         /* the rows differ from those of the shared ledger */
} Update;

static const GbmChange *
changes_of(const Ledger *ledger)
{
	return (const GbmChange *) (ledger->entries + ledger->nentries);
}

/* Segments keep their order, so the search starts after the last one found. */
static const Entry *
find_entry(const Ledger *ledger, const GbmSegment *segment, uint32 *next)
{
	for (uint32 i = 0; i < ledger->nentries; i++)
	{
		uint32 place = (*next + i) % ledger->nentries;

		if (gbm_same_id(ledger->entries[place].segment, gbm_blob_id(&segment->row_map)))
		{
			*next = place + 1;
			return &ledger->entries[place];
		}
	}
	return NULL;
}

/* A segment whose base has been evicted stays unknown. */
static void
take_entries(Update *update, const Ledger *ledger)
{
	uint32 next = 0;

	update->through = ledger->through;
	for (int i = 0; i < update->view->nsegments; i++)
	{
		const Entry *entry = find_entry(ledger, &update->view->segments[i], &next);
		const GbmDerived *base = NULL;

		if (entry == NULL ||
		    (entry->nbase_rows > 0 && (base = gbm_derived_find(entry->base)) == NULL))
			continue;
		update->rows[i] = (GbmHiddenRows){.base = base,
		                                  .nbase_rows = entry->nbase_rows,
		                                  .base_round = entry->base_round,
		                                  .changes = changes_of(ledger) + entry->first_change,
		                                  .nchanges = entry->nchanges};
		update->accounts[i] = (Account){true, base};
	}
}

/* Adds to a segment's rows what the rounds after one, and up to update->through, have hidden. */
static GbmLedgerOutcome
add_rounds(Update *update, int number, GbmRound after)
{
	const GbmSegment *segment = &update->view->segments[number];
	GbmWindow blocks = gbm_segment_blocks(segment);
	bool is_sparse =
		after == 0 && segment->nrows < SPARSE_ROWS_PER_BLOCK * (blocks.end - blocks.first);
	GbmSettledPage pages[LISTED_PAGES];
	GbmHider hider;

	gbm_hider_begin(&hider, &update->rows[number], update->view->index, segment);
	while (!gbm_window_is_empty(blocks))
	{
		uint32 npages = is_sparse ? 1 : LISTED_PAGES;

		CHECK_FOR_INTERRUPTS();
		if (!gbm_verdicts_list(update->verdicts, after, update->through, &blocks, pages, &npages))
			return GBM_LEDGER_UNAVAILABLE;
		for (uint32 i = 0; i < npages; i++)
		{
			if (!gbm_hider_add(&hider, &pages[i]))
				return GBM_LEDGER_VIEW_EXPIRED;
		}
		if (hider.nfound >= GATHERED_CHANGES)
		{
			gbm_hider_flush(&hider);
			gbm_hidden_rows_fold(hider.rows, segment);
			pfree((void *) hider.rows->changes);
		}
		if (!gbm_block_finder_seek(&hider.finder,
		                           gbm_window_is_empty(blocks) ? InvalidBlockNumber : blocks.first))
			return GBM_LEDGER_VIEW_EXPIRED;
		blocks.first = hider.finder.block;
	}
	gbm_hider_flush(&hider);
	if (hider.found != NULL)
		pfree(hider.found);
	return GBM_LEDGER_READ;
}

static bool
is_wanted_and_unknown(const Update *update, int number, GbmWindow range)
{
	return !update->accounts[number].is_known &&
	       !gbm_window_is_empty(
			   gbm_window_overlap(gbm_segment_blocks(&update->view->segments[number]), range));
}

static bool
time_is_up(const Update *update)
{
	return update->end_ns != 0 &&
	       (gbm_clock_ns() > update->end_ns || gbm_test_point("ledger_time"));
}

/* Brings the known segments up to update->through, and enters the wanted ones that are not. */
static GbmLedgerOutcome
update_segments(Update *update, GbmWindow range, GbmRound after)
{
	bool may_enter = true;

	for (int i = 0; i < update->view->nsegments; i++)
	{
		GbmLedgerOutcome outcome = GBM_LEDGER_READ;

		if (update->accounts[i].is_known && after < update->through)
			outcome = add_rounds(update, i, after);
		else if (is_wanted_and_unknown(update, i, range) && !may_enter)
			update->is_late = true;
		else if (is_wanted_and_unknown(update, i, range))
		{
			outcome = add_rounds(update, i, 0);
			update->accounts[i].is_known = true;
			may_enter = !time_is_up(update);
		}
		if (outcome != GBM_LEDGER_READ)
			return outcome;
		if (update->rows[i].nchanges > MAX_CHANGES)
			gbm_hidden_rows_fold(&update->rows[i], &update->view->segments[i]);
	}
	return GBM_LEDGER_READ;
}

static GbmLedgerOutcome
bring_up_to_date(Update *update, GbmWindow range)
{
	GbmRound after = update->through;
	bool has_new_segment = false;

	for (int i = 0; i < update->view->nsegments; i++)
		has_new_segment |= is_wanted_and_unknown(update, i, range);

	/*
	 * A row can reach a segment before the WAL record of its insertion has been followed.  Its page
	 * may then still have an older verdict, which lacks the row and would hide it for good.
	 */
	if (has_new_segment && !gbm_test_point("segment_follow") &&
	    !gbm_verdicts_follow_to_end(update->verdicts))
		return GBM_LEDGER_UNAVAILABLE;
	if (has_new_segment || after < update->verdicts->round)
	{
		update->through = gbm_verdicts_newest_round(update->verdicts);
		update->is_private = true;
	}
	if (update->through < update->verdicts->round)
		return GBM_LEDGER_UNAVAILABLE;
	return update_segments(update, range, after);
}

static const GbmDerived *
write_ledger(const Update *update)
{
	uint32 nentries = 0;
	Size nchanges = 0;

	for (int i = 0; i < update->view->nsegments; i++)
	{
		nentries += update->accounts[i].is_known;
		nchanges += update->rows[i].nchanges;
	}

	Size nbytes = sizeof(Ledger) + nentries * sizeof(Entry) + nchanges * sizeof(GbmChange);
	Ledger *ledger = palloc_extended(nbytes, MCXT_ALLOC_HUGE);
	GbmChange *changes = (GbmChange *) (ledger->entries + nentries);
	uint32 first_change = 0;

	*ledger = (Ledger){.epoch = update->verdicts->epoch, .through = update->through};
	for (int i = 0; i < update->view->nsegments; i++)
	{
		const GbmHiddenRows *rows = &update->rows[i];

		if (!update->accounts[i].is_known)
			continue;
		ledger->entries[ledger->nentries++] =
			(Entry){.segment = gbm_blob_id(&update->view->segments[i].row_map),
		            .base = rows->base != NULL ? rows->base->id : (GbmBlobId){0},
		            .nbase_rows = rows->nbase_rows,
		            .base_round = rows->base_round,
		            .first_change = first_change,
		            .nchanges = rows->nchanges};
		if (rows->nchanges > 0)
			memcpy(changes + first_change, rows->changes, rows->nchanges * sizeof(GbmChange));
		first_change += rows->nchanges;
	}
	return gbm_derived_wrap(update->id, ledger, nbytes);
}

/* Forgets the bases of a ledger that another ledger, which may be NULL, does not have. */
static void
forget_bases(const GbmDerived *dropped, const GbmDerived *kept)
{
	const Ledger *ledger = dropped->bytes;
	const Ledger *other = kept != NULL ? kept->bytes : NULL;

	for (const Entry *entry = ledger->entries; entry < ledger->entries + ledger->nentries; entry++)
	{
		bool is_needless = entry->nbase_rows > 0;

		for (uint32 i = 0; is_needless && other != NULL && i < other->nentries; i++)
			is_needless = !gbm_same_id(other->entries[i].base, entry->base);
		if (is_needless)
			gbm_derived_forget(entry->base);
	}
}

/* A base that finds no room is simply missed by the next reader, which makes its own. */
static void
share_ledger(void *argument)
{
	Update *update = argument;
	const GbmDerived *ledger = write_ledger(update);

	for (int i = 0; i < update->view->nsegments; i++)
	{
		if (update->rows[i].base != update->accounts[i].shared_base)
			(void) gbm_derived_share(update->rows[i].base, NULL);
	}
	update->is_private = !gbm_derived_share(ledger, update->found);
	if (update->is_private)
		forget_bases(ledger, update->found);
	else if (update->found != NULL)
		forget_bases(update->found, ledger);
}

/* An outdated view or epoch would replace the entries that everybody else needs. */
static bool
is_worth_sharing(const Update *update)
{
	GbmMeta meta;

	if (!update->is_private || gbm_verdicts_newest_round(update->verdicts) == 0)
		return false;
	gbm_meta_read(update->view->index, &meta);
	return gbm_same_id(meta.directory_id, update->view->directory_id);
}

static GbmLedgerOutcome
run_update(Update *update, GbmWindow range)
{
	Oid name[] = {MyDatabaseId, RelationGetRelid(update->view->index)};

	update->accounts = palloc0(update->view->nsegments * sizeof(Account));
	update->id = gbm_derived_id(GBM_DERIVE_LEDGER, name, sizeof(name));
	update->found = gbm_derived_find(update->id);
	if (update->found != NULL &&
	    ((const Ledger *) update->found->bytes)->epoch == update->verdicts->epoch)
		take_entries(update, update->found->bytes);

	GbmLedgerOutcome outcome = bring_up_to_date(update, range);

	if (outcome == GBM_LEDGER_READ && is_worth_sharing(update))
		(void) gbm_attempt(share_ledger, update);
	return outcome;
}

GbmLedgerOutcome
gbm_ledger_read(const GbmVerdicts *verdicts, const GbmView *view, GbmWindow range,
                GbmHiddenRows *rows)
{
	Update update = {.verdicts = verdicts, .view = view, .rows = rows};
	GbmLedgerOutcome outcome = run_update(&update, range);

	for (int i = 0; i < view->nsegments && update.through > verdicts->round; i++)
		gbm_hidden_rows_go_back(&rows[i], verdicts->round);
	return outcome;
}

/* False if it has run out of time. */
static bool
refresh_index(Relation index, const GbmVerdicts *verdicts, bool is_catching_up, uint64 end_ns)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap ledger", ALLOCSET_DEFAULT_SIZES));
	Update update = {.verdicts = verdicts, .view = gbm_view_fix(index, false), .end_ns = end_ns};

	update.rows = palloc0(update.view->nsegments * sizeof(GbmHiddenRows));
	if (run_update(&update, (GbmWindow){0, InvalidBlockNumber}) == GBM_LEDGER_READ &&
	    !update.is_private && !update.is_late && !is_catching_up)
		gbm_residency_renew(update.view, update.rows);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return !update.is_late;
}

bool
gbm_ledgers_refresh(Relation heap, const GbmVerdicts *verdicts, bool is_catching_up)
{
	uint64 end_ns = gbm_clock_ns() + MAX_ENTERING_NS;
	bool is_complete = true;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(heap))
	{
		Oid oid = lfirst_oid(cell);

		if (!ConditionalLockRelationOid(oid, AccessShareLock))
			continue;

		Relation index = try_relation_open(oid, NoLock);

		if (index != NULL)
		{
			if (index->rd_indam->amoptions == gbm_options_parse && index->rd_index->indisvalid)
				is_complete &= refresh_index(index, verdicts, is_catching_up, end_ns);
			relation_close(index, NoLock);
		}
		UnlockRelationOid(oid, AccessShareLock);
	}
	return is_complete;
}
