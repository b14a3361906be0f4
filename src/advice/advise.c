/*
 * advise.c
 *	  The SQL function gpubitmap_advise(): goes through the given queries, or the costliest ones.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advice/examination.h"
#include "advice/proposals.h"
#include "advice/query_text.h"

/* Of pg_stat_statements: how many statements are read, and how many of those get advice */
#define MAX_LISTED 200
#define MAX_ADVISED 20

#define STATEMENTS_SCHEMA                                                                          \
	"SELECT extnamespace::pg_catalog.regnamespace FROM pg_catalog.pg_extension "                   \
	"WHERE extname OPERATOR(pg_catalog.=) 'pg_stat_statements'"

/* The view has no queryid for a statement whose text the role may not see. */
#define COSTLIEST_STATEMENTS                                                                       \
	"SELECT queryid, pg_catalog.min(query) FROM %s.pg_stat_statements "                            \
	"WHERE dbid OPERATOR(pg_catalog.=) '%u' AND queryid IS NOT NULL "                              \
	"AND query OPERATOR(pg_catalog.~*) '[[:<:]](select|update|delete)[[:>:]]' "                    \
	"GROUP BY queryid ORDER BY pg_catalog.sum(total_exec_time) DESC"

typedef struct Source
{
	char *number;
	char *text; /* or NULL */
} Source;

typedef struct Advisor
{
	GbmReport report;
	List *sources;
	bool is_listed; /* they are from pg_stat_statements */

	/* Of the source in hand */
	const Source *source;
	List *statements;
	bool has_guesses;

	/* Of the statement in hand */
	GbmExaminedQuery query;
	bool is_query;
	bool has_tables;
} Advisor;

static void
add_source(Advisor *advisor, const char *number, const char *text)
{
	MemoryContext caller = MemoryContextSwitchTo(advisor->report.context);
	Source *source = palloc(sizeof(Source));

	*source = (Source){pstrdup(number), text != NULL ? pstrdup(text) : NULL};
	advisor->sources = lappend(advisor->sources, source);
	MemoryContextSwitchTo(caller);
}

static char *
result_text(uint64 row, int column)
{
	return SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);
}

static void
list_costliest(void *argument)
{
	SPI_connect();
	if (SPI_execute(STATEMENTS_SCHEMA, true, 1) != SPI_OK_SELECT || SPI_processed == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the extension is not installed in this database"));
	if (SPI_execute(psprintf(COSTLIEST_STATEMENTS, result_text(0, 1), MyDatabaseId), true,
	                MAX_LISTED) != SPI_OK_SELECT)
		elog(ERROR, "could not read pg_stat_statements");
	for (uint64 row = 0; row < SPI_processed; row++)
		add_source(argument, result_text(row, 1), result_text(row, 2));
	SPI_finish();
}

static void
say(Advisor *advisor, const char *finding)
{
	gbm_report_row(&advisor->report, InvalidOid, finding, NULL, GBM_NO_BYTES);
}

static void
split_source(void *argument)
{
	Advisor *advisor = argument;

	MemoryContextSwitchTo(advisor->report.context);

	char *text = gbm_guess_literals(advisor->source->text, false);

	advisor->has_guesses = strcmp(text, advisor->source->text) != 0;
	advisor->statements = gbm_split_statements(text);
}

static void
examine_statement(void *argument)
{
	Advisor *advisor = argument;
	List *trees = gbm_analyze_statement(advisor->query.text, advisor->query.has_guesses);
	ListCell *cell;

	foreach (cell, trees)
	{
		if (lfirst_node(Query, cell)->commandType == CMD_UTILITY)
			continue;
		advisor->is_query = true;
		advisor->has_tables |= gbm_examine(&advisor->report, &advisor->query, lfirst(cell));
	}
}

/* Returns whether the statement reads a table that could be indexed. */
static bool
advise_on_statement(Advisor *advisor, const char *number, const char *text)
{
	advisor->query = (GbmExaminedQuery){number, text, advisor->has_guesses, !advisor->is_listed};
	advisor->is_query = advisor->has_tables = false;

	const char *error = gbm_guard(examine_statement, advisor);

	if (error != NULL && !advisor->is_query)
	{
		advisor->query.text = gbm_guess_literals(text, true);
		advisor->query.has_guesses = true;
		if (strcmp(advisor->query.text, text) != 0 && gbm_guard(examine_statement, advisor) == NULL)
			error = NULL;
	}
	if (error != NULL)
		say(advisor, psprintf("Query %s cannot be planned: %s.", number, error));
	else if (!advisor->has_tables && !advisor->is_listed)
		say(advisor,
		    psprintf(advisor->is_query
		                 ? "Query %s reads no table that gpubitmap can index."
		                 : "Query %s is a statement that has no plan, so it was passed over.",
		             number));
	return advisor->has_tables;
}

static bool
advise_on_source(Advisor *advisor, const Source *source)
{
	bool has_tables = false;
	ListCell *cell;

	advisor->source = source;
	advisor->statements = NIL;

	const char *error = source->text != NULL ? gbm_guard(split_source, advisor) : NULL;

	if (error != NULL)
		say(advisor, psprintf("Query %s does not parse: %s.", source->number, error));
	else if (advisor->statements == NIL)
		say(advisor, psprintf("Query %s is empty.", source->number));
	foreach (cell, advisor->statements)
	{
		const char *number =
			list_length(advisor->statements) > 1
				? psprintf("%s.%d", source->number, foreach_current_index(cell) + 1)
				: source->number;

		has_tables |= advise_on_statement(advisor, number, lfirst(cell));
	}
	return has_tables;
}

static void
find_sources(Advisor *advisor, ArrayType *queries)
{
	Datum *texts;
	bool *nulls;
	int count;

	deconstruct_array(queries, TEXTOID, -1, false, TYPALIGN_INT, &texts, &nulls, &count);
	for (int i = 0; i < count; i++)
		add_source(advisor, psprintf("%d", i + 1), nulls[i] ? NULL : TextDatumGetCString(texts[i]));
	advisor->is_listed = count == 0;

	const char *error = advisor->is_listed ? gbm_guard(list_costliest, advisor) : NULL;

	if (error != NULL)
		say(advisor,
		    psprintf("No query was given, and pg_stat_statements cannot be read: %s.", error));
}

static void
return_rows(ReturnSetInfo *set, List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		const GbmReportRow *row = lfirst(cell);
		Datum values[] = {ObjectIdGetDatum(row->relation), CStringGetTextDatum(row->finding),
		                  row->statement != NULL ? CStringGetTextDatum(row->statement) : 0,
		                  Int64GetDatum(row->bytes)};
		bool nulls[] = {!OidIsValid(row->relation), false, row->statement == NULL,
		                row->bytes == GBM_NO_BYTES};

		if (set->setDesc->natts != lengthof(values))
			elog(ERROR, "gpubitmap_advise has the wrong number of output columns");
		tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
	}
}

PG_FUNCTION_INFO_V1(gpubitmap_advise);

Datum
gpubitmap_advise(PG_FUNCTION_ARGS)
{
	Advisor advisor = {.report.context = CurrentMemoryContext};
	int nadvised = 0;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	find_sources(&advisor, PG_GETARG_ARRAYTYPE_P(0));
	foreach (cell, advisor.sources)
	{
		CHECK_FOR_INTERRUPTS();
		nadvised += advise_on_source(&advisor, lfirst(cell));
		if (advisor.is_listed && nadvised == MAX_ADVISED)
			break;
	}
	gbm_propose_indexes(&advisor.report, get_func_namespace(fcinfo->flinfo->fn_oid));
	if (advisor.report.rows == NIL)
		say(&advisor, "pg_stat_statements shows this role no query of a table in this database.");
	return_rows((ReturnSetInfo *) fcinfo->resultinfo, advisor.report.rows);
	return (Datum) 0;
}
