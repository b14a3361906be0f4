/*
 * engine_cost.c
 *	  Prices views, sweeps of dictionaries, and requests to either engine.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "query/match/formula.h"
#include "scan/engine_cost.h"
#include "service/client/dispatch.h"

#define VIEW_STEPS 1500.0
#define SEGMENT_STEPS 250.0
#define PENDING_BYTES_PER_STEP 6.0

/* For a short value.  Each further byte has to be copied from the dictionary, and looked at. */
#define SWEPT_VALUE_STEPS 15.0
#define COPIED_BYTE_STEPS 0.125
#define EXAMINED_BYTE_STEPS 0.5

#define CPU_BYTES_PER_STEP 16.0
#define CPU_DECODED_ROW_STEPS 0.75

/* Threads get in each other's way, at the memory and in hyperthreaded cores. */
#define THREADS_REQUEST_STEPS 40000.0
#define FURTHER_THREAD_SHARE 0.8

/* Threads read one scattered row of a column in the time of this many that follow each other. */
#define ROWS_PER_SCATTERED_ROW 2500.0

/* A plan that spares the heap may take longer by so much of its request's time. */
#define UNNOTICED_SHARE 0.15

#define GPU_REQUEST_STEPS 25000.0
#define GPU_BYTES_PER_STEP 6000.0
#define GPU_DECODED_ROW_STEPS 0.005

/* One step of a formula on one row, as a share of decoding a row into a cell */
#define FORMULA_NODE_SHARE 0.25
#define LOOKUP_SHARE 0.5 /* the same for decoding its key and probing a map */

/*
 * The CPU engine reads a buffer for each row's key if a dictionary has more keys than it keeps.
 * That takes about 0.6 of a sequential scan's time for a row, and is priced as so many bytes of
 * bitmaps.
 */
#define KEPT_KEYS 65536
#define BYTES_PER_SOUGHT_KEY 80.0

static const GbmView *
view_of(const GbmPushdown *pushdown, int index)
{
	return gbm_planned_index_view(list_nth(pushdown->indexes, index));
}

static double
bytes_in_encoding(const GbmView *view, int column, bool sliced)
{
	double nbytes = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *stored = &view->segments[i].columns[column];

		if ((stored->encoding == GBM_ENCODING_SLICED) == sliced)
			nbytes += (double) stored->bitmaps.nbytes;
	}
	return nbytes;
}

double
gbm_column_bytes(const GbmView *view, int column)
{
	return bytes_in_encoding(view, column, true) + bytes_in_encoding(view, column, false);
}

double
gbm_clause_bytes(const GbmView *view, int column, Selectivity selectivity)
{
	return bytes_in_encoding(view, column, true) +
	       bytes_in_encoding(view, column, false) * Min(selectivity, 1 - selectivity);
}

void
gbm_work_add_keys(GbmEngineWork *work, const GbmView *view, int column, double nrows)
{
	double nall = 0;
	double nsought = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		const GbmSegmentColumn *stored = &view->segments[i].columns[column];

		nall += view->segments[i].nrows;
		if (stored->dictionary.nbytes > 0 && stored->ncodes > KEPT_KEYS)
			nsought += view->segments[i].nrows;
	}
	work->nbytes +=
		gbm_column_bytes(view, column) + nrows * nsought / Max(nall, 1) * BYTES_PER_SOUGHT_KEY;
}

void
gbm_work_add_formula(GbmEngineWork *work, const GbmView *view, const GbmFormula *formula,
                     double nrows)
{
	if (formula == NULL || formula->kind == GBM_FORMULA_CONSTANT)
		return;
	if (formula->kind == GBM_FORMULA_COLUMN || formula->kind == GBM_FORMULA_JOINED)
		gbm_work_add_keys(work, view, formula->ref.column, nrows);
	work->ndecoded_rows += nrows * FORMULA_NODE_SHARE;
	gbm_work_add_formula(work, view, formula->args[0], nrows);
	gbm_work_add_formula(work, view, formula->args[1], nrows);
}

void
gbm_work_add_lookup(GbmEngineWork *work, const GbmView *view, int column, double nrows)
{
	work->nbytes += gbm_column_bytes(view, column);
	work->ndecoded_rows += nrows * LOOKUP_SHARE;
}

/* The leaf's RestrictInfo if it is a whole clause, since that remembers its selectivity. */
static Node *
estimated_clause(const GbmPushdown *pushdown, const GbmPredicate *leaf)
{
	ListCell *cell;

	foreach (cell, pushdown->clauses)
	{
		if ((Node *) lfirst_node(RestrictInfo, cell)->clause == leaf->clause)
			return lfirst(cell);
	}
	return leaf->clause;
}

/* A column's slices are read once for all its leaves; of equality bitmaps, those that match. */
static void
add_predicate(GbmEngineWork *work, const GbmPushdown *pushdown, const GbmPredicate *predicate,
              uint32 *columns_read)
{
	ListCell *cell;

	foreach (cell, predicate->children)
		add_predicate(work, pushdown, lfirst(cell), columns_read);
	if (predicate->kind <= GBM_PREDICATE_CONSTANT)
		return;

	GbmColumnRef ref = predicate->ref;
	const GbmView *view = view_of(pushdown, ref.index);

	if (predicate->kind == GBM_PREDICATE_FORMULA)
	{
		gbm_work_add_formula(work, view, predicate->formula, pushdown->rel->tuples);
		return;
	}

	if (predicate->kind == GBM_PREDICATE_JOINED)
	{
		gbm_work_add_lookup(work, view, ref.column, pushdown->rel->rows);
		return;
	}

	double equality_bytes = bytes_in_encoding(view, ref.column, false);

	if (predicate->kind != GBM_PREDICATE_IS_NULL && !(columns_read[ref.index] & (1u << ref.column)))
	{
		work->nbytes += bytes_in_encoding(view, ref.column, true);
		columns_read[ref.index] |= 1u << ref.column;
	}
	if (equality_bytes == 0 && ref.index == 0)
		return;

	Selectivity share = clause_selectivity(pushdown->root, estimated_clause(pushdown, predicate),
	                                       (int) pushdown->rel->relid, JOIN_INNER, NULL);

	work->nbytes += equality_bytes * Min(share, 1 - share);
	if (ref.index != 0)
		work->ndecoded_rows += pushdown->rel->tuples * (share + 0.1);
}

void
gbm_work_add_predicates(GbmEngineWork *work, const GbmPushdown *pushdown, List *predicates)
{
	uint32 columns_read[GBM_MAX_SCOPE_INDEXES] = {0};
	ListCell *cell;

	foreach (cell, predicates)
	{
		if (lfirst(cell) != NULL)
			add_predicate(work, pushdown, lfirst(cell), columns_read);
	}
}

Cost
gbm_cost_of_view(const GbmView *view)
{
	return cpu_operator_cost * (VIEW_STEPS + SEGMENT_STEPS * view->nsegments +
	                            (double) view->pending_bytes / PENDING_BYTES_PER_STEP);
}

/* A sequential scan need give a function only the rows that pass the clauses without one. */
static double
rows_reaching_functions(const GbmPushdown *pushdown)
{
	List *others = NIL;
	ListCell *clause;
	ListCell *predicate;

	forboth (clause, pushdown->clauses, predicate, pushdown->predicates)
	{
		if (lfirst(predicate) == NULL || gbm_sweep_of(pushdown, lfirst(predicate)).nvalues == 0)
			others = lappend(others, lfirst(clause));
	}
	return pushdown->rel->tuples * clauselist_selectivity(pushdown->root, others,
	                                                      (int) pushdown->rel->relid, JOIN_INNER,
	                                                      NULL);
}

/*
 * The planner prices a function alike for values of any length, so a sequential scan is not charged
 * for long ones.  To compare fairly, a sweep is charged only for the long values that it examines
 * beyond those of one participant in that scan.
 */
Cost
gbm_cost_of_sweep(const GbmPushdown *pushdown, const GbmPredicate *predicate)
{
	GbmSweep sweep = gbm_sweep_of(pushdown, predicate);
	double steps = sweep.nvalues * SWEPT_VALUE_STEPS + sweep.long_bytes * COPIED_BYTE_STEPS;

	if (sweep.long_bytes > 0)
	{
		double nrows =
			rows_reaching_functions(pushdown) / gbm_sequential_participants(pushdown->rel);

		steps += sweep.long_bytes * EXAMINED_BYTE_STEPS * Max(0, 1 - nrows / sweep.nvalues);
	}
	return cpu_operator_cost * steps;
}

/* Workers do not share a sweep: each makes its own. */
void
gbm_cost_add_preparation(GbmCost *cost, const GbmPushdown *pushdown)
{
	ListCell *cell;

	for (int i = 0; i < pushdown->scope.nindexes; i++)
		cost->setup += gbm_cost_of_view(view_of(pushdown, i));
	foreach (cell, list_concat_copy(pushdown->predicates, pushdown->conditions))
	{
		if (lfirst(cell) != NULL)
			cost->setup += gbm_cost_of_sweep(pushdown, lfirst(cell));
	}
}

double
gbm_value_bytes(PlannerInfo *root, const RelOptInfo *rel, List *clauses)
{
	Oid table = planner_rt_fetch(rel->relid, root)->relid;
	Bitmapset *columns = NULL;
	double nbytes = 0;

	pull_varattnos((Node *) extract_actual_clauses(clauses, false), rel->relid, &columns);
	for (int i = -FirstLowInvalidHeapAttributeNumber; (i = bms_next_member(columns, i)) >= 0;)
		nbytes += get_attavgwidth(table, (AttrNumber) (i + FirstLowInvalidHeapAttributeNumber));
	return nbytes;
}

/* As for a sweep, only what goes beyond one participant's share of a sequential scan is charged. */
void
gbm_cost_add_long_values(GbmCost *cost, RelOptInfo *rel, double nvalues, double value_bytes)
{
	if (value_bytes > GBM_SHORT_VALUE_BYTES)
		cost->shared += cpu_operator_cost * EXAMINED_BYTE_STEPS * nvalues *
		                (value_bytes - GBM_SHORT_VALUE_BYTES) *
		                (1 - 1 / gbm_sequential_participants(rel));
}

static double
steps_on_one_core(const GbmEngineWork *work)
{
	return work->nbytes / CPU_BYTES_PER_STEP + work->ndecoded_rows * CPU_DECODED_ROW_STEPS;
}

/* The service's threads, like a GPU, leave nothing for parallel workers to share.  0 if not used.
 */
static double
steps_on_threads(const GbmEngineWork *work)
{
	double on_cpu = steps_on_one_core(work);
	int nthreads = gbm_dispatch_expected_threads(on_cpu * CPU_BYTES_PER_STEP, work->nbytes);
	double steps =
		THREADS_REQUEST_STEPS + on_cpu / (1 + FURTHER_THREAD_SHARE * Max(nthreads - 1, 0));

	return steps < on_cpu ? steps : 0;
}

void
gbm_cost_add_request(GbmCost *cost, const GbmEngineWork *work)
{
	double on_cpu = steps_on_one_core(work);
	double on_threads = steps_on_threads(work);
	double on_gpu = GPU_REQUEST_STEPS + work->nbytes / GPU_BYTES_PER_STEP +
	                work->ndecoded_rows * GPU_DECODED_ROW_STEPS;

	if (on_gpu < on_cpu && gbm_dispatch_expects_gpu())
		cost->setup += cpu_operator_cost * on_gpu;
	else if (on_threads > 0)
		cost->setup += cpu_operator_cost * on_threads;
	else
	{
		cost->shared += cpu_operator_cost * on_cpu;
		cost->first_touch += cpu_operator_cost * work->nbytes / CPU_BYTES_PER_STEP;
		cost->npages += work->nbytes / BLCKSZ;
	}
}

/*
 * The planner prices a heap page as if it came from disk, and we price the index as if it were
 * cached.  But a backend reads a column whole, however few the matches are, and a dictionary
 * is read at random.  Where that takes longer than fetching the matches from a heap that fits in
 * the cache, both plans pay for the disk.
 */
void
gbm_cost_add_column_penalty(GbmCost *cost, const GbmPushdown *pushdown, const GbmEngineWork *work,
                            GbmColumnReading reading, const GbmFetches *matches)
{
	GbmCost request = {0};
	GbmCost heap = {0};

	gbm_cost_add_request(&request, work);
	gbm_cost_add_fetches(&heap, pushdown->root, pushdown->rel, matches);
	if (heap.shared <= 0 || (double) pushdown->rel->pages > effective_cache_size)
		return;

	Cost columns = cpu_operator_cost * reading.nbytes / CPU_BYTES_PER_STEP;
	Cost fetching = heap.shared + heap.first_touch;
	double on_threads = steps_on_threads(work);
	double ratio = 0;

	/* Workers map the pages first, of either kind.  Against threads they also have to start. */
	if (request.shared > 0)
		ratio = 2 * columns / fetching;
	else if (on_threads > 0)
	{
		double speedup = steps_on_one_core(work) / on_threads;
		double nspanned = pushdown->rel->tuples * gbm_clustered_heap_share(&matches->clustering);

		columns *= Min(1, matches->nrows * ROWS_PER_SCATTERED_ROW / Max(1, nspanned));
		fetching = Min(heap.shared, fetching / speedup + gbm_cost_of_workers((int) speedup));
		ratio = columns / speedup / (fetching + UNNOTICED_SHARE * request.setup);
	}
	if (ratio + reading.backend / heap.shared > 1)
		cost->disk += heap.disk;
}
