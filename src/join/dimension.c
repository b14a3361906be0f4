/*
 * dimension.c
 *	  Reads a dimension from its index or by its plan, into memory or into a spill.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "join/dimension.h"

/* Fewer fact rows are fetched more quickly than a dimension is asked about them. */
#define MIN_SIFTED_ROWS 64

void
gbm_dimension_init(GbmDimension *dimension, bool may_use_index)
{
	GbmRowShape *shape = &dimension->shape;

	shape->descriptor = ExecGetResultType(dimension->plan);
	shape->ncolumns = dimension->is_not_in ? 0 : shape->descriptor->natts - 1;

	dimension->has_run_plan = dimension->is_not_in; /* other nodes may share a subplan */
	if (dimension->is_kept)
		dimension->kept_row =
			ExecInitExtraTupleSlot(dimension->plan->state, shape->descriptor, &TTSOpsMinimalTuple);
	if (may_use_index)
		dimension->index = gbm_index_reading_create(dimension->plan, shape, dimension->max_keys);
	dimension->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap dimension", ALLOCSET_DEFAULT_SIZES);
}

static void
drop_rows(GbmDimension *dimension)
{
	if (dimension->spill != NULL)
		gbm_spill_end(dimension->spill);
	if (dimension->kept_rows != NULL)
		tuplestore_end(dimension->kept_rows);
	gbm_row_table_free(dimension->table);
	dimension->kept_rows = NULL;
	dimension->spill = NULL;
	dimension->table = NULL;
}

/* Such a row matches nothing. */
static bool
has_null_half(const GbmDimension *dimension, TupleTableSlot *row)
{
	bool isnull;

	return dimension->shape.key.halves != NULL &&
	       (DatumGetHeapTupleHeader(slot_getattr(row, 1, &isnull))->t_infomask & HEAP_HASNULL) != 0;
}

static void
take_in(GbmDimension *dimension, TupleTableSlot *row)
{
	dimension->has_null_key |= slot_attisnull(row, 1);
	if (dimension->is_kept)
		tuplestore_puttupleslot(dimension->kept_rows, row);
	if (has_null_half(dimension, row))
		return;
	if (dimension->table != NULL)
		gbm_row_table_add_slot(dimension->table, row);
	else
		gbm_spill_add_slot(dimension->spill, row);
}

/* Returns the number of rows. */
static uint64
run_plan(GbmDimension *dimension)
{
	MemoryContext scratch =
		AllocSetContextCreate(dimension->context, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(dimension->context);
	MemoryContext query = dimension->plan->state->es_query_cxt;
	uint64 nrows = 0;

	drop_rows(dimension);
	dimension->table = gbm_row_table_create(&dimension->shape);
	if (dimension->is_kept)
		dimension->kept_rows = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(query);
	if (dimension->has_run_plan)
		ExecReScan(dimension->plan);
	dimension->has_run_plan = true;
	for (TupleTableSlot *row; row = ExecProcNode(dimension->plan), !TupIsNull(row); nrows++)
	{
		if (dimension->table != NULL && gbm_row_table_is_full(dimension->table))
		{
			MemoryContextSwitchTo(dimension->context);
			dimension->spill = gbm_spill_begin(dimension->table);
			dimension->table = NULL;
		}
		MemoryContextSwitchTo(scratch);
		take_in(dimension, row);
		MemoryContextSwitchTo(query);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return nrows;
}

/* The class of a fact row that has no match, if one can be needed.  There is always some class. */
static uint64
add_missing_class(const GbmDimension *dimension, GbmClasses *classes)
{
	if (dimension->type == JOIN_LEFT || dimension->type == JOIN_ANTI || classes->count == 0)
		return gbm_classes_number_nulls(classes);
	return GBM_NULL_CODE;
}

static void
make_columns(GbmDimension *dimension, const GbmClasses *classes, uint64 missing)
{
	GbmJoinedColumn *columns = palloc(classes->ncolumns * sizeof(GbmJoinedColumn));

	dimension->lookup->missing = missing;
	for (int i = 0; i < classes->ncolumns; i++)
	{
		gbm_key_map_column(dimension->lookup, classes, i, &columns[i]);
		if (columns[i].codes == NULL)
			return;
	}
	dimension->columns = columns;
}

/* Frees what was read from the index.  The scan's cursor may refer to that memory. */
static void
abandon_index(GbmDimension *dimension)
{
	ExecReScan(dimension->plan);
	MemoryContextReset(dimension->context);
}

/* NULL if the dimension is to be read by its plan. */
static GbmSurvey *
begin_from_index(GbmDimension *dimension)
{
	if (dimension->is_read || dimension->index == NULL)
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(dimension->context);
	GbmSurvey *survey = gbm_index_reading_begin(dimension->index);

	MemoryContextSwitchTo(caller);
	dimension->has_run_plan = true;
	if (survey == NULL)
		abandon_index(dimension);
	return survey;
}

static bool
finish_from_index(GbmDimension *dimension)
{
	GbmIndexedRows rows;
	uint64 missing = GBM_NULL_CODE;

	if (!gbm_index_reading_finish(dimension->index, &rows))
	{
		abandon_index(dimension);
		return false;
	}
	if (dimension->shape.ncolumns > 0)
	{
		missing = add_missing_class(dimension, rows.listed->classes);
		gbm_index_reading_add_codes(dimension->index);
	}
	dimension->report = (GbmDimensionReport){.source = "index", .npassed = rows.nrows};
	dimension->lookup = rows.lookup;
	make_columns(dimension, rows.listed->classes, missing);
	return true;
}

static void
read_by_plan(GbmDimension *dimension)
{
	uint64 nrows = run_plan(dimension);
	GbmRowTable *table = dimension->table;

	dimension->is_whole = true;
	dimension->report = (GbmDimensionReport){.source = table ? "plan" : "plan, in chunks",
	                                         .npassed = nrows,
	                                         .has_repeats = table != NULL && table->has_repeats};
	if (table == NULL)
		return;

	bool has_codes = dimension->is_counted && dimension->shape.ncolumns > 0;
	uint64 missing = has_codes ? add_missing_class(dimension, table->classes) : GBM_NULL_CODE;

	dimension->lookup =
		gbm_key_map_create(table, has_codes ? table->classes->count : 0, dimension->max_keys);
	if (!dimension->is_counted || dimension->lookup == NULL)
		return;
	make_columns(dimension, table->classes, missing);
	if (table->has_repeats)
		dimension->repeats =
			gbm_key_map_create(gbm_row_table_repeats(table), 0, dimension->max_keys);
}

void
gbm_dimensions_read(GbmDimension *dimensions, int count)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap surveys", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool *is_surveyed = palloc(count * sizeof(bool));
	List *surveys = NIL;

	for (int i = 0; i < count; i++)
	{
		GbmSurvey *survey = begin_from_index(&dimensions[i]);

		if ((is_surveyed[i] = survey != NULL))
			surveys = lappend(surveys, survey);
	}
	gbm_surveys_run(surveys);
	for (int i = 0; i < count; i++)
	{
		GbmDimension *dimension = &dimensions[i];

		MemoryContextSwitchTo(dimension->context);
		if (!dimension->is_read && !(is_surveyed[i] && finish_from_index(dimension)))
			read_by_plan(dimension);
		dimension->is_read = true;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
gbm_dimension_fetch(GbmDimension *dimension, GbmLookup *wanted)
{
	gbm_index_reading_want(dimension->index, wanted);
	dimension->report.nfetched += run_plan(dimension);
	dimension->is_whole = wanted == NULL;
	gbm_index_reading_want(dimension->index, NULL);
}

/* Other fact rows may need another fetch, so most keys must have no row. */
bool
gbm_dimension_may_sift(const GbmDimension *dimension)
{
	return (dimension->type == JOIN_INNER || dimension->type == JOIN_SEMI) &&
	       dimension->shape.key.is_integer && dimension->lookup != NULL &&
	       (dimension->is_whole || dimension->report.npassed <= dimension->lookup->nkeys / 2);
}

static void
fetch_to_sift(GbmDimension *dimension, const GbmSiftedRow *rows, uint32 count)
{
	if (count > dimension->report.npassed * GBM_ROWS_PER_FETCHED_ROW || count > dimension->max_keys)
	{
		gbm_dimension_fetch(dimension, NULL);
		return;
	}

	GbmMapEntry *entries = palloc(count * sizeof(GbmMapEntry));

	for (uint32 i = 0; i < count; i++)
	{
		Datum key = gbm_join_key_normalise(&dimension->shape.key, GBM_SIDE_FACT, rows[i].key);

		entries[i] = (GbmMapEntry){(uint64) DatumGetInt64(key), GBM_NULL_CODE};
	}
	gbm_dimension_fetch(dimension, gbm_key_set_create(entries, count, dimension->max_keys));
}

uint32
gbm_dimension_sift(GbmDimension *dimension, GbmSiftedRow *rows, uint32 count)
{
	GbmJoinKey *type = &dimension->shape.key;
	uint32 nkept = 0;

	if (!dimension->is_whole && count < MIN_SIFTED_ROWS)
		return count;
	if (!dimension->is_whole)
		fetch_to_sift(dimension, rows, count);
	if (dimension->table == NULL)
		return count;
	for (uint32 i = 0; i < count; i++)
	{
		Datum key = gbm_join_key_normalise(type, GBM_SIDE_FACT, rows[i].key);
		uint32 hash = gbm_join_key_hash(type, GBM_SIDE_FACT, key);

		CHECK_FOR_INTERRUPTS();
		if (gbm_row_table_find(dimension->table, GBM_SIDE_FACT, key, hash, GBM_NO_ROW) !=
		    GBM_NO_ROW)
			rows[nkept++] = rows[i];
	}
	return nkept;
}

bool
gbm_dimension_next_kept(GbmDimension *dimension, Datum *values, bool *isnull)
{
	TupleTableSlot *row = dimension->kept_row;

	if (!tuplestore_gettupleslot(dimension->kept_rows, true, false, row))
	{
		tuplestore_rescan(dimension->kept_rows);
		return false;
	}
	slot_getallattrs(row);
	memcpy(values, &row->tts_values[1], dimension->shape.ncolumns * sizeof(Datum));
	memcpy(isnull, &row->tts_isnull[1], dimension->shape.ncolumns * sizeof(bool));
	return true;
}

void
gbm_dimension_forget(GbmDimension *dimension)
{
	drop_rows(dimension);
	MemoryContextReset(dimension->context);
	dimension->lookup = dimension->repeats = NULL;
	dimension->columns = NULL;
	dimension->nbatched = 0;
	dimension->is_read = dimension->is_whole = dimension->has_null_key = false;
}

bool
gbm_dimension_keeps_unmatched(const GbmDimension *dimension, bool key_is_null)
{
	if (dimension->is_not_in)
		return dimension->report.npassed == 0 || !(key_is_null || dimension->has_null_key);
	return dimension->type == JOIN_LEFT || dimension->type == JOIN_ANTI;
}

GbmFilter *
gbm_dimension_filter(const GbmDimension *dimension, int column, GbmLookup *lookup)
{
	bool keeps_unmatched = gbm_dimension_keeps_unmatched(dimension, false);

	if (dimension->report.npassed == 0 || (dimension->type == JOIN_ANTI && !keeps_unmatched))
		return gbm_filter_constant(keeps_unmatched ? GBM_YES : GBM_NO);
	if (dimension->type == JOIN_LEFT || lookup == NULL)
		return gbm_filter_constant(GBM_YES);

	GbmFilter *matched = gbm_filter_lookup(column, lookup);

	if (dimension->is_not_in)
		matched = gbm_filter_join(GBM_FILTER_OR,
		                          list_make2(matched, gbm_filter_nulls((GbmColumnRef){0, column})));
	return dimension->type == JOIN_ANTI ? gbm_filter_not(matched) : matched;
}
