/*
 * proposals.c
 *	  Packs each table's needs into few indexes, sizes them, and weighs them against the GPU.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "advice/column.h"
#include "advice/proposals.h"
#include "advice/supposed_index.h"
#include "advice/tables.h"
#include "service/client/settings.h"

typedef struct Proposal
{
	List *columns;
	List *queries;  /* their numbers, as String nodes */
	List *replaced; /* GbmExistingIndexes whose columns it has all */
} Proposal;

typedef struct Proposer
{
	GbmReport *report;
	const char *schema; /* the extension's, quoted */
	Oid target;
	double gpu_bytes; /* of the tables' indexes, once the advice is followed */
} Proposer;

static int
widest_first(const ListCell *a, const ListCell *b)
{
	return list_length(((const GbmNeed *) lfirst(b))->columns) -
	       list_length(((const GbmNeed *) lfirst(a))->columns);
}

/* The proposal that would gain the fewest columns from taking these, or NULL if none has room. */
static Proposal *
best_fit(List *proposals, List *columns)
{
	Proposal *best = NULL;
	int fewest = INDEX_MAX_KEYS + 1;
	ListCell *cell;

	foreach (cell, proposals)
	{
		Proposal *proposal = lfirst(cell);
		int nnew = list_length(gbm_columns_minus(columns, proposal->columns));

		if (nnew < fewest && list_length(proposal->columns) + nnew <= INDEX_MAX_KEYS)
		{
			best = proposal;
			fewest = nnew;
		}
	}
	return best;
}

static List *
pack(List *needs)
{
	List *sorted = list_copy(needs);
	List *proposals = NIL;
	ListCell *cell;

	list_sort(sorted, widest_first);
	foreach (cell, sorted)
	{
		List *columns = ((GbmNeed *) lfirst(cell))->columns;
		Proposal *proposal = best_fit(proposals, columns);

		if (proposal == NULL)
			proposals = lappend(proposals, proposal = palloc0(sizeof(Proposal)));
		proposal->columns = gbm_columns_union(proposal->columns, columns);
	}
	foreach (cell, needs)
	{
		const GbmNeed *need = lfirst(cell);
		Proposal *proposal = best_fit(proposals, need->columns);

		proposal->queries = list_append_unique(proposal->queries, makeString(need->query));
	}
	return proposals;
}

/*
 * An index that shares a column with a proposal is taken into it, so that no column is stored twice
 * for good.  Other queries may need the rest of its columns.
 */
static bool
take_over(List *proposals, GbmExistingIndex *index)
{
	Proposal *proposal = best_fit(proposals, index->columns);

	if (proposal == NULL || list_length(gbm_columns_minus(index->columns, proposal->columns)) ==
	                            list_length(index->columns))
		return false;
	proposal->columns = gbm_columns_union(proposal->columns, index->columns);
	proposal->replaced = lappend(proposal->replaced, index);
	return true;
}

/* CREATE INDEX attaches a partition's index, and need not build one, if its columns are the same.
 */
static void
match_partitions(Proposal *proposal, Oid target)
{
	List *heaps = gbm_heaps_of_target(target);
	ListCell *heap;
	ListCell *cell;
	ListCell *each;

	foreach (heap, heaps)
	{
		List *indexes = gbm_existing_indexes(lfirst_oid(heap));

		foreach (cell, indexes)
		{
			List *columns = ((GbmExistingIndex *) lfirst(cell))->columns;

			foreach (each, columns)
			{
				GbmIndexColumn *column = lfirst(each);

				column->expr = gbm_restate(column->expr, lfirst_oid(heap), target);
			}
			if (gbm_columns_minus(proposal->columns, columns) == NIL)
			{
				proposal->columns = columns;
				return;
			}
		}
	}
}

static void
propose_classes(const Proposer *proposer, List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		Oid type = gbm_column_lacking_type(lfirst(cell));

		if (OidIsValid(type))
			gbm_report_row(
				proposer->report, proposer->target,
				psprintf("The type %s has no gpubitmap operator class, which a superuser "
			             "must add first.",
			             format_type_be(type)),
				psprintf("SELECT %s.gpubitmap_add_opclass(%s)", proposer->schema,
			             quote_literal_cstr(format_type_be_qualified(type))),
				GBM_NO_BYTES);
	}
}

static char *
pretty_size(double bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum((int64) bytes)));
}

/* A size tells of the statistics, which pg_stats shows only to those who may read every row. */
static void
propose(Proposer *proposer, const Proposal *proposal)
{
	Oid target = proposer->target;
	bool may_see_size = gbm_columns_are_readable(proposal->columns, target) &&
	                    check_enable_rls(target, InvalidOid, true) != RLS_ENABLED;
	GbmIndexSize size = may_see_size ? gbm_supposed_size(target, proposal->columns)
	                                 : (GbmIndexSize){GBM_NO_BYTES, 0};
	StringInfo finding = makeStringInfo();
	ListCell *cell;

	appendStringInfo(finding, "An index on %s", gbm_name_to_read(target));
	if (may_see_size)
		appendStringInfo(finding, " of about %s", pretty_size(size.bytes));
	appendStringInfo(finding, " is advised for %s",
	                 list_length(proposal->queries) > 1 ? "queries" : "query");
	foreach (cell, proposal->queries)
		appendStringInfo(finding, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
		                 strVal(lfirst(cell)));
	foreach (cell, proposal->replaced)
		appendStringInfo(finding, "%s %s",
		                 foreach_current_index(cell) > 0 ? " and" : ", and you could then drop",
		                 gbm_name_to_read(((GbmExistingIndex *) lfirst(cell))->oid));
	appendStringInfoChar(finding, '.');
	propose_classes(proposer, proposal->columns);
	gbm_report_row(proposer->report, target, finding->data,
	               psprintf("CREATE INDEX ON %s USING gpubitmap (%s)", gbm_name_to_run(target),
	                        gbm_columns_text(proposal->columns, target)),
	               (int64) size.bytes);
	proposer->gpu_bytes += size.gpu_bytes;
}

static void
propose_for_target(void *argument)
{
	Proposer *proposer = argument;
	List *needs = NIL;
	ListCell *cell;

	table_close(table_open(proposer->target, AccessShareLock), NoLock);
	foreach (cell, proposer->report->needs)
	{
		if (((GbmNeed *) lfirst(cell))->target == proposer->target)
			needs = lappend(needs, lfirst(cell));
	}

	List *proposals = pack(needs);
	List *indexes = gbm_existing_indexes(proposer->target);

	foreach (cell, indexes)
	{
		if (!take_over(proposals, lfirst(cell)))
			proposer->gpu_bytes +=
				gbm_existing_size(((GbmExistingIndex *) lfirst(cell))->oid).gpu_bytes;
	}
	foreach (cell, proposals)
	{
		match_partitions(lfirst(cell), proposer->target);
		propose(proposer, lfirst(cell));
	}
}

/* What gpubitmap may use of all cards.  With none in use, it is what the settings would allow. */
static double
gpu_limit_bytes(const Proposer *proposer)
{
	GbmServiceSettings settings;
	bool has_no_card;

	SPI_connect();
	if (SPI_execute(psprintf("SELECT pg_catalog.sum(limit_bytes)::pg_catalog.float8 "
	                         "FROM %s.gpubitmap_gpu_status()",
	                         proposer->schema),
	                true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not read gpubitmap_gpus");

	Datum sum = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &has_no_card);

	gbm_service_settings(GBM_GPU_SERVICE, &settings);

	double bytes =
		has_no_card ? (double) settings.limit_bytes * settings.ncards : DatumGetFloat8(sum);

	SPI_finish();
	return bytes;
}

static void
weigh_against_gpu(void *argument)
{
	const Proposer *proposer = argument;
	double limit_bytes = gpu_limit_bytes(proposer);

	if (limit_bytes > 0 && proposer->gpu_bytes > limit_bytes)
		gbm_report_row(
			proposer->report, InvalidOid,
			psprintf("The indexes of these tables would not fit the GPU, since they need "
		             "about %s and gpubitmap may use %s; raise "
		             "gpubitmap.gpu_memory_limit, or queries will upload columns again "
		             "or run on the CPU.",
		             pretty_size(proposer->gpu_bytes), pretty_size(limit_bytes)),
			NULL, GBM_NO_BYTES);
}

static void
run(Proposer *proposer, void (*step)(void *argument), const char *failure)
{
	const char *error = gbm_guard(step, proposer);

	if (error != NULL)
		gbm_report_row(proposer->report, proposer->target, psprintf("%s: %s.", failure, error),
		               NULL, GBM_NO_BYTES);
}

void
gbm_propose_indexes(GbmReport *report, Oid extension_schema)
{
	Proposer proposer = {report, quote_identifier(get_namespace_name(extension_schema))};
	List *targets = NIL;
	ListCell *cell;

	foreach (cell, report->needs)
		targets = list_append_unique_oid(targets, ((GbmNeed *) lfirst(cell))->target);
	foreach (cell, targets)
	{
		proposer.target = lfirst_oid(cell);
		run(&proposer, propose_for_target, "No index could be proposed");
	}
	proposer.target = InvalidOid;
	if (proposer.gpu_bytes > 0)
		run(&proposer, weigh_against_gpu, "It is not known whether the indexes would fit the GPU");
}
