/*
 * joined_number.c
 *	  Makes a table of numbers from a joined column's values, for an engine to look up.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "query/value/decimals.h"
#include "query/value/joined_number.h"
#include "query/value/operand.h"

/* A number's value, and then its details */
#define NFIELDS (1 + GBM_NDETAILS)

bool
gbm_joined_is_served(const GbmJoinedColumn *column, const GbmReader *reader, int segment)
{
	return gbm_lookup_serves(column->codes, reader, segment, column->key);
}

const GbmQuantity *
gbm_joined_codes(const GbmJoinedColumn *column)
{
	return gbm_quantity_look_up(column->codes, column->key, gbm_joined_count(column) - 1);
}

static const GbmQuantity **
field_of(GbmNumber *number, int field)
{
	return field == 0 ? &number->value : &number->details[field - 1];
}

/* Gives the model a scale and exponents that suit every value.  Each goes into scratch memory. */
static void
survey(GbmProof *proof, const GbmJoinedColumn *column, GbmNumber *model, MemoryContext scratch)
{
	for (uint32 code = 0; code < gbm_joined_count(column) && proof->strays == NIL; code++)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);

		GbmNumber number = gbm_number_of_value(proof, model->type, column->values[code].value,
		                                       column->values[code].isnull);

		model->scale = Max(model->scale, number.scale);
		model->unit_exponent = Min(model->unit_exponent, number.unit_exponent);
		model->least_exponent = Min(model->least_exponent, number.least_exponent);
		model->has_negative_zero |= number.has_negative_zero;
	}
}

/* Enters each field of each value that is not NULL into its table, as a signed code. */
static void
enter_values(GbmProof *proof, const GbmJoinedColumn *column, const GbmNumber *model,
             GbmLookup **tables, MemoryContext scratch)
{
	for (uint32 code = 0; code < gbm_joined_count(column) && proof->strays == NIL; code++)
	{
		if (column->values[code].isnull)
			continue;
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);

		GbmNumber number =
			gbm_number_of_value(proof, model->type, column->values[code].value, false);
		GbmNumber scaled = *model;

		gbm_decimal_align(proof, &number, &scaled);
		for (int i = 0; i < NFIELDS; i++)
		{
			if (tables[i] != NULL && gbm_quantity_is_constant(*field_of(&number, i)))
				gbm_lookup_add(tables[i], code, (uint64) (*field_of(&number, i))->low);
			else if (tables[i] != NULL)
				gbm_give_up(proof);
		}
	}
}

/* Makes the table's codes unsigned.  NULL if they lie too far apart. */
static const GbmQuantity *
quantity_of(GbmLookup *table, int key, bool is_detail)
{
	int64 low = GBM_MAX_QUANTITY;
	int64 high = -GBM_MAX_QUANTITY;

	for (uint32 i = 0; i < table->nentries; i++)
	{
		low = Min(low, (int64) table->entries[i].code);
		high = Max(high, (int64) table->entries[i].code);
	}
	if (table->nentries == 0)
		return is_detail ? gbm_quantity_constant(0) : gbm_quantity_null();
	if (is_detail && low == high)
		return gbm_quantity_constant(low);
	if ((int128) high - low >= GBM_MAX_QUANTITY)
		return NULL;
	for (uint32 i = 0; i < table->nentries; i++)
		table->entries[i].code -= (uint64) low;
	table->ncodes = (uint64) (high - low) + 1;
	return gbm_quantity_offset(gbm_quantity_look_up(table, key, high - low), (uint64) low, low,
	                           high);
}

/* False if some value is a stray, or the tables would take too much memory. */
static bool
make_number(const GbmJoinedColumn *column, GbmNumber *number)
{
	GbmLookup *tables[NFIELDS] = {NULL};
	GbmProof proof = {0};

	for (int i = 0; i < NFIELDS; i++)
	{
		if (*field_of(number, i) != NULL &&
		    (tables[i] = gbm_lookup_chain(column->codes, 0)) == NULL)
			return false;
	}

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap number", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	survey(&proof, column, number, scratch);
	enter_values(&proof, column, number, tables, scratch);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	for (int i = 0; i < NFIELDS && proof.strays == NIL; i++)
	{
		if (tables[i] != NULL &&
		    (*field_of(number, i) = quantity_of(tables[i], column->key, i > 0)) == NULL)
			return false;
	}
	return proof.strays == NIL;
}

GbmNumber
gbm_joined_number(GbmProof *proof, GbmJoinedColumn *column, Oid type)
{
	if (column->number == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(column->context);

		column->number = palloc(sizeof(GbmNumber));
		*column->number = gbm_number_of_value(proof, type, 0, true);
		column->has_strays = !make_number(column, column->number);
		MemoryContextSwitchTo(caller);
	}
	if (!column->has_strays)
		return *column->number;
	gbm_give_up(proof);
	return gbm_number_of_value(proof, type, 0, true);
}
