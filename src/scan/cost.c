/*
 * cost.c
 *	  Prices heap fetches and parallel workers.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "postmaster/bgworker_internals.h"
#include "utils/spccache.h"

#include "scan/cost.h"

#define TID_STEPS 1.0

/* The part of a page's cost that is spent on cache misses, and that workers can therefore share. */
#define PAGE_VISIT_STEPS 150.0

/* A worker is a new process, and maps the buffer pool as it goes: so many pages for each fault. */
#define PAGES_PER_FAULT 8.0
#define FAULT_STEPS 1000.0

/* What parallel_setup_cost leaves out: starting workers takes milliseconds, and more for each. */
#define PARALLEL_START_STEPS 1000000.0
#define WORKER_START_STEPS 80000.0

/* Of a lead over a sequential scan, the share that no handicap takes away. */
#define KEPT_LEAD 0.1

/* In how many of some places do things fall that are scattered at random? */
static double
places_hit(double nplaces, double nthings)
{
	return Min(nplaces, 2 * nplaces * nthings / (2 * nplaces + nthings));
}

/*
 * Adds the pages of rows that are scattered over a region of the heap, times a weight.  Pages are
 * counted and priced as in a bitmap heap scan, so that the two compare fairly.
 */
static void
add_pages(GbmCost *cost, PlannerInfo *root, RelOptInfo *rel, const GbmFetches *fetches,
          double region_pages, double weight)
{
	double npages = places_hit(Max(1, region_pages * fetches->heap_share), fetches->nrows);
	double nread = npages;
	double random_cost;
	double sequential_cost;

	/* A later run need not read a cached page again, but it still has to visit it. */
	if (fetches->nloops > 1)
		nread =
			index_pages_fetched(npages * fetches->nloops, rel->pages, 0, root) / fetches->nloops;
	get_tablespace_page_costs(rel->reltablespace, &random_cost, &sequential_cost);

	Cost page_cost = random_cost - (random_cost - sequential_cost) * sqrt(npages / region_pages);
	Cost visit_cost = Min(page_cost, cpu_operator_cost * PAGE_VISIT_STEPS);
	double nfaults = places_hit(region_pages / PAGES_PER_FAULT, npages);

	cost->disk += weight * Min(nread, npages) * (page_cost - visit_cost);
	cost->shared += weight * npages * visit_cost;
	cost->first_touch += weight * nfaults * cpu_operator_cost * FAULT_STEPS;
	cost->npages += weight * npages;
}

void
gbm_cost_add_fetches(GbmCost *cost, PlannerInfo *root, RelOptInfo *rel, const GbmFetches *fetches)
{
	const GbmClustering *clustering = &fetches->clustering;

	if (fetches->nrows == 0)
		return;
	add_pages(cost, root, rel, fetches, Max(1, rel->pages), 1 - clustering->weight);
	add_pages(cost, root, rel, fetches, Max(1, rel->pages * clustering->share), clustering->weight);
	cost->shared += fetches->nrows * (cpu_tuple_cost + cpu_operator_cost * TID_STEPS);
}

/* As the planner reckons it: each worker takes up 30% of the leader's time. */
static double
count_participants(int nworkers)
{
	return Max(1, nworkers + (parallel_leader_participation ? Max(0, 1 - 0.3 * nworkers) : 0));
}

static int
sequential_workers(RelOptInfo *rel)
{
	return rel->consider_parallel
	           ? compute_parallel_worker(rel, rel->pages, -1, max_parallel_workers_per_gather)
	           : 0;
}

double
gbm_sequential_participants(RelOptInfo *rel)
{
	return count_participants(sequential_workers(rel));
}

static Cost
serial_scan_cost(const RelOptInfo *rel)
{
	return seq_page_cost * rel->pages +
	       (cpu_tuple_cost + rel->baserestrictcost.per_tuple) * rel->tuples;
}

Cost
gbm_sequential_work(RelOptInfo *rel)
{
	int nworkers = sequential_workers(rel);
	Cost serial = serial_scan_cost(rel);

	/* However small a partition is, workers may share the partitions. */
	if (IS_OTHER_REL(rel) && rel->consider_parallel)
		return serial / count_participants(max_parallel_workers_per_gather);
	return Min(serial, serial / count_participants(nworkers) + gbm_cost_of_workers(nworkers));
}

/*
 * The planner does not divide the cost of a sequential scan's pages among its workers, although
 * they do share the work on cached pages.  That scan's cost is then several times too high, and
 * slower plans would beat it.  So a slower plan is overcharged by the same amount, but if it beats
 * a sequential scan without workers it is left a lead over that.
 */
Cost
gbm_cost_handicap(RelOptInfo *rel, Cost work, Cost disk)
{
	int nworkers = sequential_workers(rel);
	double nparticipants = count_participants(nworkers);
	Cost pages = seq_page_cost * rel->pages;
	Cost serial = serial_scan_cost(rel);
	Cost lead = serial - work - disk;
	Cost excess = pages - pages / nparticipants;

	if (work <= serial / nparticipants + gbm_cost_of_workers(nworkers))
		return 0;
	return Max(0, Min(excess, lead * (1 - KEPT_LEAD)));
}

int
gbm_cost_useful_workers(const GbmCost *cost)
{
	double steps = (cost->shared + cost->first_touch) / Max(cpu_operator_cost, 1e-9);

	if (parallel_setup_cost == 0)
		return MAX_PARALLEL_WORKER_LIMIT;
	return (int) Min(ceil(sqrt(steps / WORKER_START_STEPS)), MAX_PARALLEL_WORKER_LIMIT);
}

void
gbm_cost_apply(const GbmCost *cost, Path *path)
{
	double nparticipants = count_participants(path->parallel_workers);
	Cost work = cost->setup + cost->shared / nparticipants;

	if (path->parallel_workers > 0)
		path->rows = clamp_row_est(path->rows / nparticipants);

	/* Whoever sets parallel_setup_cost to 0 says that workers are free. */
	if (path->parallel_workers > 0 && parallel_setup_cost > 0)
		work += cost->first_touch / nparticipants;
	path->total_cost = work + cost->disk + gbm_cost_handicap(path->parent, work, cost->disk);
}

Cost
gbm_cost_of_workers(int nworkers)
{
	return parallel_setup_cost > 0
	           ? cpu_operator_cost * (PARALLEL_START_STEPS + WORKER_START_STEPS * nworkers)
	           : 0;
}
