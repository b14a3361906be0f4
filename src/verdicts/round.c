/*
 * round.c
 *	  Claims pages, judges them with no lock held, and publishes the verdicts that still stand.
 *
 * A claimed page is in the state "passed" until it is published.  If the follower meets a record
 * for it meanwhile, it becomes "touched", and its verdict is dropped.
 *
 * A table has one round at a time, and nothing needs cleaning up after one that dies.  After a
 * second the next takes over, with a new ticket that keeps the old one from publishing, and looks
 * at all passed pages again.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "service/protocol/clock.h"
#include "storage/test_point.h"
#include "verdicts/history.h"
#include "verdicts/judge.h"
#include "verdicts/pages.h"
#include "verdicts/round.h"

#define MAX_PAGES 1024

/* On a slow disk a round stops early, since DDL may be waiting for the table's lock. */
#define MAX_JUDGING_NS (20 * GBM_NS_PER_MS)
#define PAGES_PER_CLOCK_CHECK 8

#define TAKEOVER_NS GBM_NS_PER_S
#define FULL_RETRY_NS (10 * GBM_NS_PER_S)

typedef struct Judged
{
	GbmSettledPage page;
	TransactionId running; /* what the page waits for, if it has no verdict */
} Judged;

typedef struct Round
{
	const GbmVerdicts *verdicts;
	Relation heap;
	BlockNumber heap_npages;
	Snapshot snapshot;
	GbmEnded *ended;
	uint64 ticket;

	uint32 nclaimed;
	uint32 nseen; /* of the claimed, before time ran out */
	BlockNumber claimed[MAX_PAGES];
	uint32 njudged; /* of the seen; the others were all-visible */
	Judged judged[MAX_PAGES];
} Round;

static bool
has_expired(uint64 time_ns)
{
	return time_ns != 0 && time_ns <= gbm_clock_ns();
}

bool
gbm_round_is_due(const GbmTable *table)
{
	const GbmTableEpoch *epoch = &table->epoch;

	if (epoch->busy_until_ns != 0)
		return has_expired(epoch->busy_until_ns);
	return epoch->has_grown || epoch->counts[GBM_PAGE_TOUCHED] > 0 ||
	       epoch->counts[GBM_PAGE_WAITING] > 0 || has_expired(epoch->full_until_ns) ||
	       gbm_arena_used_bytes() > gbm_arena_limit_bytes();
}

static void
note_full(GbmTable *table)
{
	if (table->epoch.full_until_ns == 0)
		table->epoch.full_until_ns = gbm_clock_ns() + FULL_RETRY_NS;
}

static void
claim(Round *round, GbmTable *table)
{
	GbmTableEpoch *epoch = &table->epoch;

	if (epoch->busy_until_ns != 0 || has_expired(epoch->full_until_ns))
	{
		gbm_pages_touch_all_passed(table);
		epoch->full_until_ns = 0;
	}
	round->ticket = ++epoch->ticket;
	epoch->busy_until_ns = gbm_clock_ns() + TAKEOVER_NS;

	/* The size is read under the lock, so that it includes every page that has been touched. */
	epoch->has_grown = false;
	round->heap_npages = RelationGetNumberOfBlocks(round->heap);
	if (!gbm_pages_extend(table, round->heap_npages))
		note_full(table);
	round->nclaimed = gbm_pages_claim(table, round->snapshot, epoch->full_until_ns == 0,
	                                  round->claimed, MAX_PAGES);
	if (round->nclaimed == 0)
		epoch->busy_until_ns = 0;
}

/* A standby's snapshot must not be the last round's after a promotion, or none would cover it. */
static bool
may_follow_last_round(const Round *round, const GbmTable *table)
{
	return round->ended->in_recovery == RecoveryInProgress() &&
	       (gbm_history_covered(table, round->ended) == table->epoch.newest_round ||
	        gbm_test_point("rounds_in_order"));
}

static bool
begin(Round *round)
{
	GbmTable *table = gbm_table_lock(round->verdicts, LW_EXCLUSIVE);

	if (table == NULL)
		return false;

	/* Either of these may end the epoch. */
	gbm_tables_trim();
	if (table->epoch.newest_round == PG_UINT32_MAX)
		gbm_table_forget(table);

	if (table->epoch.number == round->verdicts->epoch && gbm_round_is_due(table) &&
	    may_follow_last_round(round, table))
		claim(round, table);
	gbm_arena_unlock();
	return round->nclaimed > 0;
}

static void
judge(Round *round)
{
	uint64 end_ns = gbm_clock_ns() + MAX_JUDGING_NS;
	Buffer map = InvalidBuffer;

	/* As a sequential scan does, keep a large table from pushing all else out of the cache. */
	BufferAccessStrategy strategy =
		round->heap_npages > (BlockNumber) NBuffers / 4 ? GetAccessStrategy(BAS_BULKREAD) : NULL;

	while (round->nseen < round->nclaimed)
	{
		BlockNumber block = round->claimed[round->nseen++];

		/* A page lies beyond the end if a truncation has yet to be followed. */
		if (block >= round->heap_npages || VM_ALL_VISIBLE(round->heap, block, &map))
			continue;

		Judged *judged = &round->judged[round->njudged++];

		CHECK_FOR_INTERRUPTS();
		judged->page.block = block;
		judged->running =
			gbm_judge_page(round->heap, block, round->snapshot, strategy, &judged->page.verdict);
		if (gbm_test_point("only_decided_pages"))
			judged->running = InvalidTransactionId;
		if (round->njudged % PAGES_PER_CLOCK_CHECK == 0 && gbm_clock_ns() > end_ns)
			break;
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	FreeAccessStrategy(strategy);
}

/* By the ticket, no round has been published since this one found that it covers the last. */
static bool
publish(const Round *round, GbmTable *table)
{
	GbmRound number = 0;

	for (uint32 i = 0; i < round->njudged; i++)
	{
		GbmSettledPage page = round->judged[i].page;
		TransactionId running = round->judged[i].running;
		bool has_room;

		if (gbm_pages_state(table, page.block) != GBM_PAGE_PASSED &&
		    !gbm_test_point("only_untouched_pages"))
			continue;
		if (TransactionIdIsValid(running))
			has_room = gbm_pages_make_wait(table, page.block, running);
		else
		{
			if (number == 0)
				number = gbm_history_add(table, round->ended);
			page.round = number;
			has_room = number != 0 && gbm_pages_settle(table, &page);
		}
		if (!has_room)
			note_full(table);
	}
	for (uint32 i = round->nseen; i < round->nclaimed; i++)
		gbm_pages_touch(table, round->claimed[i]);
	table->epoch.busy_until_ns = 0;
	return number != 0;
}

static GbmRoundResult
finish(const Round *round)
{
	GbmRoundResult result = {.nread = round->njudged};
	GbmTable *table = gbm_table_lock(round->verdicts, LW_EXCLUSIVE);

	if (table == NULL)
		return result;
	if (table->epoch.ticket == round->ticket || gbm_test_point("only_latest_ticket"))
	{
		result.published = publish(round, table);
		result.has_more = round->nseen < round->nclaimed || round->nclaimed > MAX_PAGES / 2;
	}
	gbm_arena_unlock();
	return result;
}

GbmRoundResult
gbm_round_run(const GbmVerdicts *verdicts, Relation heap, Snapshot snapshot)
{
	GbmRoundResult result = {0};
	Round *round = palloc(sizeof(Round));

	round->verdicts = verdicts;
	round->heap = heap;
	round->snapshot = snapshot;
	round->ended = gbm_ended_for(snapshot);
	round->nclaimed = round->nseen = round->njudged = 0;
	if (begin(round))
	{
		judge(round);
		gbm_test_point("pages_judged");
		result = finish(round);
	}
	pfree(round->ended);
	pfree(round);
	return result;
}
