/*
 * state.c
 *	  Helpers of every kind of sum: noting what to ask of a segment, and keeping a group's value.
 */
#include "postgres.h"

#include "fmgr.h"

#include "compat.h"
#include "aggregate/state.h"

void
gbm_reading_add(GbmReading *reading, const GbmQuantity *quantity, uint32 flag, int exponent)
{
	Assert(reading->nprobes < GBM_MAX_PROBES);
	reading->probes[reading->nprobes++] =
		(GbmProbe){.quantity = quantity, .flag = flag, .exponent = exponent};
}

/* The product of two different digits occurs twice in the square. */
void
gbm_reading_add_squares(GbmReading *reading, GbmProof *proof, const GbmQuantity *const *digits,
                        int ndigits, int exponent)
{
	for (int i = 0; i < ndigits; i++)
	{
		for (int j = i; j < ndigits; j++)
			gbm_reading_add(reading, gbm_multiply(proof, digits[i], digits[j]), GBM_MEASURE_SUM,
			                2 * exponent + (i + j) * GBM_SQUARED_DIGIT_BITS + (i != j));
	}
}

void
gbm_state_replace_value(GbmState *state, Datum value, MemoryContext context)
{
	const struct varlena *plain = PG_DETOAST_DATUM(value);

	if (state->value != 0)
		pfree(DatumGetPointer(state->value));
	state->value =
		PointerGetDatum(memcpy(MemoryContextAlloc(context, VARSIZE(plain)), plain, VARSIZE(plain)));
}
