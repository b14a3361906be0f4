/*
 * examination.c
 *	  Supposes an index on every candidate, and then takes away each that the plan can do without.
 *
 * The trials do not see the gpubitmap indexes that exist.  So a query needs the same columns before
 * and after they have been indexed, and advice that has been followed is not followed by more.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "compat.h"
#include "advice/candidates.h"
#include "advice/examination.h"
#include "advice/tables.h"
#include "advice/trial.h"
#include "advice/wording.h"

/* A column is needed if the plan costs this much more without it, or has less that is served. */
#define NEEDED_RATIO 1.01
#define DERIVED_RATIO 2.0 /* for an expression whose columns are there too */

/* A table gets no index for a gain of fewer steps of cpu_operator_cost: about a round trip. */
#define LEAST_GAIN_STEPS 20000

/* Indexes that exist are good enough if the plan costs no more than this with them. */
#define ENOUGH_RATIO 1.1

/* A table that is too small to gain gets the advice for one of so many rows. */
#define GROWN_ROWS 100000

/* Matching stops at the first expression that it declines, so each round may blame only one. */
#define MAX_BLAMING_ROUNDS 8

typedef struct Outcome
{
	Cost cost;
	int nwhole; /* as in a diagnosis */
} Outcome;

typedef struct Examination
{
	GbmReport *report;
	const GbmExaminedQuery *query;
	const Query *tree;
	List *tables;     /* of GbmTableColumns: the candidates, and in the end what is needed */
	List *hidden;     /* the targets that the role may not read for itself */
	List *unanalyzed; /* those without statistics */
	List *lasting;    /* the findings that no index would remove */
	List *said;       /* sentences */
	Outcome outcome;  /* with those columns */
} Examination;

static GbmTrial
try_tables(const Examination *examination)
{
	CHECK_FOR_INTERRUPTS();
	return gbm_trial(examination->tree, examination->query->text, examination->tables);
}

static GbmDiagnosis
diagnose(GbmTrial trial)
{
	return trial.root != NULL ? gbm_diagnose(trial.root, trial.plan) : (GbmDiagnosis){0};
}

static Outcome
outcome_with_tables(const Examination *examination)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	GbmTrial trial = try_tables(examination);
	Outcome outcome = {trial.plan->planTree->total_cost, diagnose(trial).nwhole};

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return outcome;
}

static List *
try_everything(Examination *examination)
{
	for (int round = 1;; round++)
	{
		GbmTrial trial = try_tables(examination);
		GbmDiagnosis diagnosis = diagnose(trial);
		List *findings = diagnosis.findings;
		bool has_grown = false;
		ListCell *cell;

		examination->outcome = (Outcome){trial.plan->planTree->total_cost, diagnosis.nwhole};
		if (round == MAX_BLAMING_ROUNDS || examination->query->has_guesses)
			return findings;
		foreach (cell, findings)
			has_grown |= gbm_add_blamed_candidate(examination->tables,
			                                      &((GbmFinding *) lfirst(cell))->reason);
		if (!has_grown)
			return findings;
	}
}

static void
drop_if_needless(Examination *examination, GbmTableColumns *table, List *columns, double ratio,
                 Cost least_gain)
{
	List *before = table->columns;

	table->columns = gbm_columns_minus(before, columns);
	if (list_length(table->columns) == list_length(before))
		return;

	Outcome with = examination->outcome;
	Outcome without = outcome_with_tables(examination);

	if (without.nwhole < with.nwhole ||
	    without.cost > Max(with.cost * ratio, with.cost + least_gain))
		table->columns = before;
	else
		examination->outcome = without;
}

/* Could the query compute the column from others in the list? */
static bool
is_derived(const GbmIndexColumn *column, List *columns)
{
	List *vars = pull_var_clause(column->expr, 0);
	ListCell *cell;

	foreach (cell, vars)
	{
		const GbmIndexColumn *plain = gbm_column_make(lfirst(cell), false);

		if (plain == NULL || !gbm_columns_have(columns, plain))
			return false;
	}
	return !IsA(column->expr, Var);
}

/*
 * Expressions go before their columns, since a plain column serves more queries.  Without
 * statistics the planner cannot tell which columns matter, so then all stay.
 */
static void
keep_needed(Examination *examination, GbmTableColumns *table)
{
	drop_if_needless(examination, table, table->columns, NEEDED_RATIO,
	                 LEAST_GAIN_STEPS * cpu_operator_cost);
	for (int i = list_length(table->columns) - 1; i >= 0 && list_length(table->columns) > 1; i--)
	{
		GbmIndexColumn *column = list_nth(table->columns, i);

		if (is_derived(column, table->columns))
			drop_if_needless(examination, table, list_make1(column), DERIVED_RATIO, 0);
		else if (!list_member_oid(examination->unanalyzed, table->target))
			drop_if_needless(examination, table, list_make1(column), NEEDED_RATIO, 0);
	}
}

/* Returns whether any column is left. */
static bool
choose_columns(Examination *examination)
{
	bool needs_any = false;
	ListCell *cell;

	examination->lasting = try_everything(examination);
	foreach (cell, examination->tables)
	{
		keep_needed(examination, lfirst(cell));
		needs_any |= ((GbmTableColumns *) lfirst(cell))->columns != NIL;
	}
	return needs_any;
}

static void
choose_for_growth(Examination *examination, List *tables)
{
	GbmTableColumns *largest = linitial(tables);
	ListCell *cell;

	foreach (cell, tables)
	{
		if (((GbmTableColumns *) lfirst(cell))->nrows > largest->nrows)
			largest = lfirst(cell);
	}
	if (largest->nrows >= GROWN_ROWS)
		return;
	largest->more_rows = (GROWN_ROWS - largest->nrows) / largest->nleaves;
	examination->tables = tables;
	choose_columns(examination);
}

static bool
has_finding_like(List *findings, const GbmFinding *finding)
{
	ListCell *cell;

	foreach (cell, findings)
	{
		const GbmFinding *other = lfirst(cell);

		if (other->target == finding->target && other->reason.code == finding->reason.code)
			return true;
	}
	return false;
}

/* Several indexes together may serve a query, and so may a partial one or those of partitions. */
static bool
has_enough(const Examination *examination, GbmTableColumns *table)
{
	table->as_it_is = true;

	GbmTrial trial = try_tables(examination);
	GbmDiagnosis diagnosis = diagnose(trial);
	bool could_gain = false;
	ListCell *cell;

	table->as_it_is = false;
	foreach (cell, diagnosis.findings)
		could_gain |= ((GbmFinding *) lfirst(cell))->target == table->target &&
		              !has_finding_like(examination->lasting, lfirst(cell));
	return list_member_oid(diagnosis.served, table->target) &&
	       (!could_gain ||
	        trial.plan->planTree->total_cost <= examination->outcome.cost * ENOUGH_RATIO);
}

static void
say(Examination *examination, Oid target, const char *preface, char *sentence,
    const char *statement)
{
	if (list_member_oid(examination->hidden, target))
	{
		sentence = "it reads a table or column that this role may read only through a view, so a "
				   "role that may read it must ask";
		target = InvalidOid;
		preface = "";
		statement = NULL;
	}
	if (list_member(examination->said, makeString(sentence)))
		return;
	examination->said = lappend(examination->said, makeString(sentence));
	gbm_report_row(examination->report, target,
	               psprintf("Query %s%s: %s.", examination->query->number, preface, sentence),
	               statement, GBM_NO_BYTES);
}

static void
say_finding(Examination *examination, const char *preface, const GbmFinding *finding)
{
	say(examination, finding->target, preface, gbm_word_finding(finding),
	    finding->reason.code == GBM_REASON_OLD_FORMAT
	        ? psprintf("REINDEX INDEX %s", gbm_name_to_run(finding->reason.index))
	        : NULL);
}

/* Reports the need, unless an index has all of the columns.  Returns whether it did. */
static bool
ask_for_index(Examination *examination, Oid target, List *columns)
{
	List *indexes = gbm_existing_indexes(target);
	List *missing = columns;
	char *name = gbm_name_to_read(target);
	ListCell *cell;

	foreach (cell, indexes)
	{
		List *held = ((GbmExistingIndex *) lfirst(cell))->columns;

		if (gbm_columns_minus(columns, held) == NIL)
			return false;
		missing = gbm_columns_minus(missing, held);
	}
	say(examination, target, "",
	    missing != NIL
	        ? psprintf("%s has no gpubitmap index with the column%s %s", name,
	                   list_length(missing) > 1 ? "s" : "", gbm_columns_text(missing, target))
	        : psprintf("the columns %s are split between indexes of %s",
	                   gbm_columns_text(columns, target), name),
	    NULL);
	if (!list_member_oid(examination->hidden, target))
		gbm_report_need(examination->report, target, columns, examination->query->number);
	return true;
}

/* Returns the targets that need an index. */
static List *
ask_for_indexes(Examination *examination)
{
	List *lacking = NIL;
	ListCell *cell;

	foreach (cell, examination->tables)
	{
		GbmTableColumns *table = lfirst(cell);

		if (table->columns == NIL || has_enough(examination, table))
			continue;
		for (List *rest = table->columns; rest != NIL; rest = list_copy_tail(rest, INDEX_MAX_KEYS))
		{
			if (ask_for_index(examination, table->target,
			                  list_truncate(list_copy(rest), INDEX_MAX_KEYS)))
				lacking = lappend_oid(lacking, table->target);
		}
		if (table->more_rows > 0 && list_member_oid(lacking, table->target))
			say(examination, table->target, "",
			    psprintf("%s is still too small to gain, so this advice is for when it has grown",
			             gbm_name_to_read(table->target)),
			    NULL);
	}
	return lacking;
}

static bool
lacks_statistics(Oid table)
{
	Relation heap = table_open(table, NoLock);
	bool lacks = heap->rd_rel->reltuples != 0 && RelationGetNumberOfBlocks(heap) > 0;

	for (int attno = 1; attno <= RelationGetNumberOfAttributes(heap) && lacks; attno++)
		lacks = !SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(table), Int16GetDatum(attno),
		                               BoolGetDatum(false));
	table_close(heap, NoLock);
	return lacks;
}

static void
check_table(Examination *examination, const GbmTableColumns *table)
{
	if (!gbm_columns_are_readable(table->columns, table->target))
	{
		examination->hidden = lappend_oid(examination->hidden, table->target);
		return;
	}

	List *heaps = gbm_heaps_of_target(table->target);
	ListCell *cell;

	if (table->has_unnamed_field)
		say(examination, table->target, "",
		    psprintf("a field of a document in %s can be indexed only if its key is a literal",
		             gbm_name_to_read(table->target)),
		    NULL);
	foreach (cell, table->unordered)
		say(examination, table->target, "",
		    psprintf("the column %s of %s cannot be indexed, as its type %s has no order",
		             quote_identifier(
						 get_attname(table->target, lfirst_node(Var, cell)->varattno, false)),
		             gbm_name_to_read(table->target), format_type_be(exprType(lfirst(cell)))),
		    NULL);
	foreach (cell, heaps)
	{
		if (!lacks_statistics(lfirst_oid(cell)))
			continue;
		examination->unanalyzed = lappend_oid(examination->unanalyzed, table->target);
		gbm_report_row(examination->report, table->target,
		               psprintf("%s has rows without statistics, so the advice on it is a guess "
		                        "until it is analyzed.",
		                        gbm_name_to_read(table->target)),
		               psprintf("ANALYZE %s", gbm_name_to_run(table->target)), GBM_NO_BYTES);
		return;
	}
}

/* The sentence that asks for an index has said these. */
static bool
is_lack_of_index(GbmReasonCode code)
{
	return code == GBM_REASON_COLUMN_NOT_INDEXED || code == GBM_REASON_SPLIT_COLUMNS;
}

static void
say_findings(Examination *examination, const GbmDiagnosis *now, List *lacking)
{
	bool is_indexed = now->served != NIL || now->findings != NIL;
	bool would_change = lacking != NIL || !is_indexed;
	ListCell *cell;

	foreach (cell, now->findings)
	{
		const GbmFinding *finding = lfirst(cell);

		would_change |= is_lack_of_index(finding->reason.code);
		if (!is_lack_of_index(finding->reason.code))
			say_finding(examination, "", finding);
		else if (!list_member_oid(lacking, finding->target))
			say_finding(examination, ", which a wider index would hardly speed up", finding);
	}
	foreach (cell, would_change ? examination->lasting : NIL)
	{
		const GbmFinding *finding = lfirst(cell);
		bool is_guess = finding->reason.subject == NULL &&
		                list_member_oid(examination->unanalyzed, finding->target) &&
		                list_member_oid(lacking, finding->target);

		if (!is_lack_of_index(finding->reason.code) && !is_guess)
			say_finding(examination, ", even with every column indexed", finding);
	}
	if (examination->said == NIL)
		say(examination, now->served != NIL ? linitial_oid(now->served) : InvalidOid, "",
		    now->served != NIL ? "it is served" : "no gpubitmap index would make it cheaper", NULL);
}

bool
gbm_examine(GbmReport *report, const GbmExaminedQuery *query, const Query *tree)
{
	Examination examination = {report, query, tree};
	GbmTrial as_it_is = try_tables(&examination);
	ListCell *cell;

	gbm_check_plan_privileges(as_it_is.plan);
	if (as_it_is.root == NULL)
	{
		say(&examination, InvalidOid, "",
		    "another extension has replaced its plan; if that sends it to shards, ask on a shard's "
		    "node",
		    NULL);
		return true;
	}
	if ((examination.tables = gbm_candidates(as_it_is.root, !query->has_guesses)) == NIL)
		return false;
	foreach (cell, examination.tables)
		check_table(&examination, lfirst(cell));

	GbmDiagnosis now = diagnose(as_it_is);

	if (!choose_columns(&examination) && query->is_asked)
		choose_for_growth(&examination, gbm_candidates(as_it_is.root, !query->has_guesses));
	say_findings(&examination, &now, ask_for_indexes(&examination));
	return true;
}
