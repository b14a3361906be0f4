/*
 * history.c
 *	  Keeps the latest rounds' snapshots, and ever fewer of the earlier ones.
 *
 * A round's level is the number of times that 2 divides its number, and the last two rounds of each
 * level are kept.  So a snapshot that is n rounds old finds a round at most about 2 n old.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "verdicts/history.h"

#define NLEVELS 20
#define NKEPT (2 * NLEVELS)

typedef struct Kept
{
	GbmRound round; /* or 0 */
	dsa_pointer ended;
} Kept;

static Kept *
place_of(const GbmTable *table, GbmRound round)
{
	Kept *history = gbm_arena_address(table->epoch.history);
	int level = Min(pg_rightmost_one_pos32(round), NLEVELS - 1);

	return &history[2 * level + (round >> (level + 1) & 1)];
}

GbmRound
gbm_history_covered(const GbmTable *table, const GbmEnded *ended)
{
	GbmRound newest = table->epoch.newest_round;

	if (newest == 0 || gbm_ended_covers(ended, gbm_arena_address(place_of(table, newest)->ended)))
		return newest;

	const Kept *history = gbm_arena_address(table->epoch.history);
	GbmRound covered = 0;

	for (int i = 0; i < NKEPT; i++)
	{
		if (history[i].round > covered &&
		    gbm_ended_covers(ended, gbm_arena_address(history[i].ended)))
			covered = history[i].round;
	}
	return covered;
}

GbmRound
gbm_history_add(GbmTable *table, const GbmEnded *ended)
{
	GbmTableEpoch *epoch = &table->epoch;

	if (!DsaPointerIsValid(epoch->history))
	{
		epoch->history = gbm_table_allocate(table, NKEPT * sizeof(Kept));
		if (!DsaPointerIsValid(epoch->history))
			return 0;
		memset(gbm_arena_address(epoch->history), 0, NKEPT * sizeof(Kept));
	}

	Kept *place = place_of(table, epoch->newest_round + 1);
	dsa_pointer replaced = place->ended;
	dsa_pointer copy = gbm_table_allocate(table, GBM_ENDED_BYTES(ended->nrunning));

	if (!DsaPointerIsValid(copy))
		return 0;
	memcpy(gbm_arena_address(copy), ended, GBM_ENDED_BYTES(ended->nrunning));
	*place = (Kept){++epoch->newest_round, copy};
	gbm_arena_free(&table->account, replaced);
	return epoch->newest_round;
}
