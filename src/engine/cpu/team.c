/*
 * team.c
 *	  Running jobs side by side, on the threads that the host lends.
 */
#include "engine/cpu/team.h"

/* One thread's share of an evaluation. */
struct GbmMember
{
	GbmEvaluation ev;
	GbmEngine engine; /* only for its message */
	bool started;
};

typedef struct Round
{
	GbmEvaluation *leader;
	GbmTeamJob job;
	void *argument;
} Round;

typedef struct Turn
{
	const Round *round;
	GbmEvaluation *ev;
	uint32_t number;
} Turn;

static void
take_turn(void *argument)
{
	const Turn *turn = argument;

	turn->round->job(turn->ev, turn->number, turn->round->argument);
}

static bool
run_job(void *argument, uint32_t number, uint32_t thread)
{
	const Round *round = argument;
	const GbmEvaluation *leader = round->leader;
	GbmMember *member = &leader->members[thread];
	Turn turn = {round, &member->ev, number};

	if (!member->started)
	{
		gbm_evaluation_init(&member->ev, leader->simd, leader->request, leader->result);
		gbm_cpu_begin(&member->ev.call, &member->engine, leader->call.host);
		member->ev.thread = thread;
		member->started = true;
	}
	member->ev.maps = leader->maps;
	member->ev.tally = leader->tally;
	return gbm_cpu_run_phase(&member->ev.call, take_turn, &turn) == GBM_OK;
}

void
gbm_team_run(GbmEvaluation *leader, uint32_t njobs, uint32_t max_threads, GbmTeamJob job,
             void *argument)
{
	GbmHost *host = leader->call.host;
	uint32_t size = gbm_team_size(leader);
	Round round = {leader, job, argument};
	const GbmMember *failed = NULL;

	if (size == 1 || njobs <= 1 || max_threads <= 1)
	{
		for (uint32_t i = 0; i < njobs; i++)
		{
			job(leader, i, argument);
			gbm_cpu_end_phase(&leader->call);
		}
		return;
	}
	if (leader->members == NULL)
	{
		leader->members = gbm_cpu_allocate(&leader->call, GBM_FOR_CALL, size * sizeof(GbmMember));
		for (uint32_t i = 0; i < size; i++)
			leader->members[i].started = false;
	}
	host->run_jobs(host, njobs, GBM_MIN(size, max_threads), run_job, &round);

	for (GbmMember *member = leader->members; member < leader->members + size; member++)
	{
		if (!member->started)
			continue;
		gbm_cpu_adopt(&leader->call, &member->ev.call);
		if (member->ev.call.status != GBM_OK)
			failed = member;
	}
	if (failed != NULL)
		gbm_cpu_fail(&leader->call, failed->ev.call.status, failed->engine.message);
}
