/*
 * compat.h
 *	  The differences between PostgreSQL 15, 16, 17 and 18.  No other file tests the version.
 */
#ifndef GBM_COMPAT_H
#define GBM_COMPAT_H

/* Before allowing a new version, see "A new major version" in docs/development.md. */
#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "gpubitmap needs PostgreSQL 15, 16, 17 or 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Storage and maintenance */

#include "access/amapi.h"
#include "catalog/pg_class.h"
#include "commands/vacuum.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/acl.h"
#include "utils/guc.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

/* Reads blocks in order.  From 17 on reads are combined, and from 18 on they are done ahead. */
typedef struct GbmBlockStream
{
	Relation relation;
	BufferAccessStrategy strategy;
	BlockNumber next;
	BlockNumber end;
	struct ReadStream *stream;
} GbmBlockStream;

static inline BlockNumber
gbm_block_stream_advance(struct ReadStream *stream pg_attribute_unused(), void *argument,
                         void *buffer_data pg_attribute_unused())
{
	GbmBlockStream *blocks = argument;

	return blocks->next < blocks->end ? blocks->next++ : InvalidBlockNumber;
}

/* Returns the next block, pinned.  There must be one. */
static inline Buffer
gbm_block_stream_read(GbmBlockStream *blocks)
{
#if PG_VERSION_NUM >= 170000
	if (blocks->stream == NULL)
		blocks->stream = read_stream_begin_relation(
			READ_STREAM_MAINTENANCE | READ_STREAM_SEQUENTIAL, blocks->strategy, blocks->relation,
			MAIN_FORKNUM, gbm_block_stream_advance, blocks, 0);
	return read_stream_next_buffer(blocks->stream, NULL);
#else
	return ReadBufferExtended(blocks->relation, MAIN_FORKNUM,
	                          gbm_block_stream_advance(NULL, blocks, NULL), RBM_NORMAL,
	                          blocks->strategy);
#endif
}

/* Unpins what was read ahead.  The stream may then be given another range. */
static inline void
gbm_block_stream_stop(GbmBlockStream *blocks)
{
#if PG_VERSION_NUM >= 170000
	if (blocks->stream != NULL)
		read_stream_end(blocks->stream);
#endif
	blocks->stream = NULL;
}

static inline void
gbm_zero_extend(SMgrRelation file, BlockNumber first_block, uint32 nblocks)
{
#if PG_VERSION_NUM >= 160000
	smgrzeroextend(file, MAIN_FORKNUM, first_block, (int) nblocks, false);
#else
	PGAlignedBlock zeros = {0};

	for (uint32 i = 0; i < nblocks; i++)
		smgrextend(file, MAIN_FORKNUM, first_block + i, zeros.data, false);
#endif
}

/* For src/internals, which alone includes the header that this needs. */
#if PG_VERSION_NUM >= 160000
#define gbm_init_buffer_tag(tag, file, block)                                                      \
	InitBufferTag(&(tag), &(file)->smgr_rlocator.locator, MAIN_FORKNUM, block)
#else
#define gbm_init_buffer_tag(tag, file, block)                                                      \
	INIT_BUFFERTAG(tag, (file)->smgr_rnode.node, MAIN_FORKNUM, block)
#endif

static inline void
gbm_declare_parallel_build(IndexAmRoutine *routine pg_attribute_unused())
{
#if PG_VERSION_NUM >= 170000
	routine->amcanbuildparallel = true;
#endif
}

/* Before 17 an index is not told when a statement's inserts have ended. */
#if PG_VERSION_NUM >= 170000
#define GBM_HAS_INSERT_CLEANUP true
#define gbm_declare_insert_cleanup(routine, function) ((routine)->aminsertcleanup = (function))
#else
#define GBM_HAS_INSERT_CLEANUP false
#define gbm_declare_insert_cleanup(routine, function) ((void) 0)
#endif

#if PG_VERSION_NUM >= 180000
#define GBM_EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define GBM_EXECUTOR_RUN_ARGUMENTS query, direction, count
#else
#define GBM_EXECUTOR_RUN_PARAMETERS                                                                \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define GBM_EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#endif

/* VACUUM's cleanup needs a subtransaction, which a parallel worker cannot start before 17. */
#if PG_VERSION_NUM >= 170000
#define gbm_subtransaction_may_start() true
#define GBM_PARALLEL_CLEANUP VACUUM_OPTION_PARALLEL_CLEANUP
#else
#define gbm_subtransaction_may_start() (!IsInParallelMode())
#define GBM_PARALLEL_CLEANUP VACUUM_OPTION_NO_PARALLEL
#endif

#if PG_VERSION_NUM >= 180000
#define gbm_vacuum_delay_point() vacuum_delay_point(false)
#else
#define gbm_vacuum_delay_point() vacuum_delay_point()
#endif

#if PG_VERSION_NUM >= 170000
#define gbm_restrict_search_path() RestrictSearchPath()
#else
#define gbm_restrict_search_path() ((void) 0)
#endif

#if PG_VERSION_NUM >= 160000
#define gbm_owns_relation(relation, role) object_ownercheck(RelationRelationId, relation, role)
#else
#define gbm_owns_relation(relation, role) pg_class_ownercheck(relation, role)
#endif

#if PG_VERSION_NUM >= 170000
#define gbm_has_maintain(table, role) (pg_class_aclcheck(table, role, ACL_MAINTAIN) == ACLCHECK_OK)
#else
#define gbm_has_maintain(table, role) false
#endif

/* Processes and shared memory */

#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif

/* Finds or makes a little shared memory, whether or not the library was preloaded. */
static inline void *
gbm_attach_shared_memory(const char *name, size_t nbytes, void (*initialize)(void *memory))
{
	bool found;

#if PG_VERSION_NUM >= 170000
	return GetNamedDSMSegment(name, nbytes, initialize, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	void *memory = ShmemInitStruct(name, nbytes, &found);

	if (!found)
		initialize(memory);
	LWLockRelease(AddinShmemInitLock);
	return memory;
#endif
}

/* Before 17, all waits of extensions go by the name "Extension". */
static inline uint32
gbm_named_wait_event(const char *name)
{
#if PG_VERSION_NUM >= 170000
	return WaitEventExtensionNew(name);
#else
	(void) name;
	return PG_WAIT_EXTENSION;
#endif
}

/* A set that outlasts the transaction. */
#if PG_VERSION_NUM >= 170000
#define gbm_create_lasting_wait_set(nevents) CreateWaitEventSet(NULL, nevents)
#else
#define gbm_create_lasting_wait_set(nevents) CreateWaitEventSet(TopMemoryContext, nevents)
#endif

/* Transactions and WAL */

#include "access/transam.h"
#include "catalog/storage_xlog.h"

/* Names a relation's files.  The field is that of a record of the storage manager. */
#if PG_VERSION_NUM >= 160000
typedef RelFileLocator GbmLocator;
#define gbm_relation_locator(relation) ((relation)->rd_locator)
#define gbm_record_locator(record) ((record)->rlocator)
#define gbm_locator_database(locator) ((locator).dbOid)
#define gbm_locator_number(locator) ((locator).relNumber)
#define gbm_locators_equal(a, b) RelFileLocatorEquals(a, b)
#else
typedef RelFileNode GbmLocator;
#define gbm_relation_locator(relation) ((relation)->rd_node)
#define gbm_record_locator(record) ((record)->rnode)
#define gbm_locator_database(locator) ((locator).dbNode)
#define gbm_locator_number(locator) ((locator).relNode)
#define gbm_locators_equal(a, b) RelFileNodeEquals(a, b)
#endif

/* Read it under XactTruncationLock. */
#if PG_VERSION_NUM >= 170000
#define gbm_oldest_clog_xid() (TransamVariables->oldestClogXid)
#else
#define gbm_oldest_clog_xid() (ShmemVariableCache->oldestClogXid)
#endif

/* Planner and executor */

#include "access/genam.h"
#include "access/relscan.h"
#include "commands/explain.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "rewrite/rewriteManip.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/*
 * A custom scan gets a slot for heap tuples by asking before its initialisation.  On 15 it cannot
 * ask, and afterwards replaces the slot and all that was compiled for it.
 */
static inline void
gbm_custom_scan_ask_heap_slot(CustomScanState *state)
{
#if PG_VERSION_NUM >= 160000
	state->slotOps = &TTSOpsBufferHeapTuple;
#else
	(void) state;
#endif
}

static inline void
gbm_custom_scan_ensure_heap_slot(CustomScanState *state)
{
#if PG_VERSION_NUM >= 160000
	(void) state;
#else
	PlanState *plan_state = &state->ss.ps;

	plan_state->subPlan = NIL;
	ExecInitScanTupleSlot(plan_state->state, &state->ss,
	                      RelationGetDescr(state->ss.ss_currentRelation), &TTSOpsBufferHeapTuple);
	ExecAssignScanProjectionInfo(&state->ss);
	plan_state->qual = ExecInitQual(plan_state->plan->qual, plan_state);
#endif
}

/* From 16 the sort for count(DISTINCT) is a node with a cost.  Before, the aggregate hides it. */
static inline bool
gbm_planner_costs_distinct_sort(void)
{
#if PG_VERSION_NUM >= 160000
	return enable_presorted_aggregate;
#else
	return false;
#endif
}

/* Before 17, old_snapshot_threshold lets VACUUM remove rows that a snapshot still needs. */
static inline bool
gbm_snapshots_can_expire(void)
{
#if PG_VERSION_NUM >= 170000
	return false;
#else
	return old_snapshot_threshold >= 0;
#endif
}

/* Raises "snapshot too old" if that may have happened since the page last changed. */
static inline void
gbm_check_snapshot_age(Snapshot snapshot, Relation relation, BlockNumber block)
{
#if PG_VERSION_NUM >= 170000
	(void) snapshot;
	(void) relation;
	(void) block;
#else
	if (!gbm_snapshots_can_expire())
		return;

	Buffer buffer = ReadBuffer(relation, block);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	TestForOldSnapshot(snapshot, relation, BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
#endif
}

#if PG_VERSION_NUM >= 160000
#define gbm_function_aclcheck(function, role, mode)                                                \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#else
#define gbm_function_aclcheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#endif

/* Raises the error that the executor would, if the role may not use the plan's tables. */
#if PG_VERSION_NUM >= 160000
#define gbm_check_plan_privileges(plan)                                                            \
	ExecCheckPermissions((plan)->rtable, (plan)->permInfos, true)
#else
#define gbm_check_plan_privileges(plan) ExecCheckRTPerms((plan)->rtable, true)
#endif

/* NULL if the Append has no pruning at run time.  Else sets *kept to the children left at first. */
static inline PartitionPruneState *
gbm_begin_pruning(PlanState *state, const Append *plan, Bitmapset **kept)
{
	int nplans = list_length(plan->appendplans);

#if PG_VERSION_NUM >= 180000
	if (plan->part_prune_index < 0)
		return NULL;
	return ExecInitPartitionExecPruning(state, nplans, plan->part_prune_index, plan->apprelids,
	                                    kept);
#else
	if (plan->part_prune_info == NULL)
		return NULL;
	return ExecInitPartitionPruning(state, nplans, plan->part_prune_info, kept);
#endif
}

/* Of those children, the ones that the current parameters leave, by their places among them. */
#if PG_VERSION_NUM >= 180000
#define gbm_unpruned_subplans(pruning) ExecFindMatchingSubPlans(pruning, false, NULL)
#else
#define gbm_unpruned_subplans(pruning) ExecFindMatchingSubPlans(pruning, false)
#endif

/* For EXPLAIN's "Index Searches". */
static inline void
gbm_count_index_search(IndexScanDesc scan)
{
#if PG_VERSION_NUM >= 180000
	if (scan->instrument != NULL)
		scan->instrument->nsearches++;
#else
	(void) scan;
#endif
}

/* A grouped expression as the scan computes it, before a grouping set can make it NULL. */
static inline Node *
gbm_before_grouping(PlannerInfo *root, Node *expr)
{
#if PG_VERSION_NUM >= 180000
	if (root->parse->hasGroupRTE && root->parse->groupingSets != NIL)
		return remove_nulling_relids(expr, bms_make_singleton(root->group_rtindex), NULL);
#else
	(void) root;
#endif
	return expr;
}

/* From 16 a column is marked with the outer joins that can make it NULL.  This drops the marks. */
static inline Node *
gbm_before_outer_joins(PlannerInfo *root, Node *expr)
{
#if PG_VERSION_NUM >= 160000
	if (!bms_is_empty(root->outer_join_rels))
		return remove_nulling_relids(expr, root->outer_join_rels, NULL);
#else
	(void) root;
#endif
	return expr;
}

/* From 18 a path counts the disabled nodes in it.  Earlier their penalty was in its cost. */
static inline void
gbm_path_inherit_disabled(Path *path, const Path *child)
{
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes += child->disabled_nodes;
#else
	(void) path;
	(void) child;
#endif
}

static inline bool
gbm_pathkey_descends(const PathKey *pathkey)
{
#if PG_VERSION_NUM >= 180000
	return pathkey->pk_cmptype == COMPARE_GT;
#else
	return pathkey->pk_strategy == BTGreaterStrategyNumber;
#endif
}

#include "utils/timestamp.h"

/* From 17 an interval can be infinite. */
static inline bool
gbm_interval_is_infinite(const Interval *interval pg_attribute_unused())
{
#if PG_VERSION_NUM >= 170000
	return INTERVAL_NOT_FINITE(interval);
#else
	return false;
#endif
}

/* Is the column declared NOT NULL?  From 18 such a constraint may be NOT VALID. */
static inline bool
gbm_attribute_is_not_null(TupleDesc descriptor, AttrNumber attno)
{
#if PG_VERSION_NUM >= 180000
	return TupleDescCompactAttr(descriptor, attno - 1)->attnullability == ATTNULLABLE_VALID;
#else
	return TupleDescAttr(descriptor, attno - 1)->attnotnull;
#endif
}

#endif
