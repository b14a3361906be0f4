/*
 * measure_list.c
 *	  Lets the sums and extremes that aggregates need share as few of the engine's measures as they
 *	  can, and read a stored column in place of computing one.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "aggregate/measure_list.h"
#include "query/request/codes.h"
#include "query/request/computed.h"
#include "query/request/program.h"

/* Below this, an aligned base leaves room in a code. */
#define MAX_ALIGNED_CODES (INT64CONST(1) << 60)

typedef struct Measure
{
	const GbmQuantity *quantity; /* or NULL for a stored column */
	int64 bias;
	int column;
	uint32 flags;
} Measure;

/* The sum is some x plus the addend, modulo 2^64.  Returns the true difference between the two. */
static int128
true_addend(const GbmQuantity *sum, uint64 addend, bool is_signed)
{
	uint64 x = (uint64) sum->low - addend;

	return is_signed ? (int128) sum->low - (int64) x : (int128) sum->low - x;
}

/* Takes constant terms and factors out of a sum, and returns what is left. */
static const GbmQuantity *
take_out_constants(GbmProbe *probe)
{
	const GbmQuantity *x = probe->quantity;

	for (; (x->term.op == GBM_TERM_ADD || x->term.op == GBM_TERM_MULTIPLY) &&
	       gbm_quantity_is_constant(x->args[1]);
	     x = x->args[0])
	{
		if (x->term.op == GBM_TERM_MULTIPLY)
			probe->factor *= x->args[1]->low;
		else
			probe->offset += probe->factor * true_addend(x, x->args[1]->term.constant, true);
	}
	return x;
}

/* A number at or below the low bound that is likely to be the same for other segments. */
static int64
round_bias(const GbmQuantity *x)
{
	if (x->low >= 0 || x->low < -MAX_ALIGNED_CODES)
		return Min(x->low, 0);
	return -(int64) pg_nextpower2_64((uint64) -x->low);
}

/* The column's codes, counted from a key whose low bits are zero. */
static Measure
aligned_column(const GbmSegment *segment, int column, GbmProbe *probe)
{
	const GbmSegmentColumn *stored = &segment->columns[column];
	uint64 lift = stored->min_key & (4 * pg_nextpower2_64(stored->ncodes) - 1);

	probe->offset -= probe->factor * lift;
	return (Measure){.quantity = gbm_quantity_column((GbmTerm){GBM_TERM_CODE, column, lift}, 0,
	                                                 (int64) (lift + stored->ncodes), true)};
}

/* An engine sums a stored column's keys if it has a dictionary, but gives extremes as codes. */
static Measure
measure_for(const GbmSegment *segment, GbmProbe *probe, GbmMeasureBase base)
{
	bool aligns = base != GBM_OWN_BASE;
	bool is_sum = probe->flag == GBM_MEASURE_SUM;
	const GbmQuantity *x =
		is_sum && base != GBM_COMMON_BASE ? take_out_constants(probe) : probe->quantity;
	int column = (int) x->term.operand;

	if (base == GBM_COMMON_BASE ||
	    (x->term.op != GBM_TERM_CODE && !(x->term.op == GBM_TERM_KEY && is_sum)))
	{
		int64 bias = aligns ? round_bias(x) : x->low;

		probe->offset += probe->factor * bias;
		return (Measure){.quantity = x, .bias = bias};
	}
	probe->offset += probe->factor * true_addend(x, x->term.constant, false);
	if (aligns && is_sum && x->term.op == GBM_TERM_CODE &&
	    segment->columns[column].ncodes < MAX_ALIGNED_CODES)
		return aligned_column(segment, column, probe);
	return (Measure){.column = column};
}

static int
place_of(List **measures, Measure wanted, uint32 flag)
{
	ListCell *cell;

	foreach (cell, *measures)
	{
		Measure *measure = lfirst(cell);

		if (measure->column == wanted.column && measure->bias == wanted.bias &&
		    gbm_quantities_equal(measure->quantity, wanted.quantity) &&
		    (wanted.quantity == NULL || measure->quantity->high == wanted.quantity->high))
		{
			measure->flags |= flag;
			return foreach_current_index(cell);
		}
	}
	wanted.flags = flag;
	*measures = lappend(*measures, memcpy(palloc(sizeof(Measure)), &wanted, sizeof(Measure)));
	return list_length(*measures) - 1;
}

List *
gbm_measure_list_add(List *measures, GbmReading *reading, GbmMeasureBase base)
{
	const GbmSegment *segment = &reading->reader->views[0]->segments[reading->segment];

	for (int i = 0; i < reading->nprobes; i++)
	{
		GbmProbe *probe = &reading->probes[i];

		if (gbm_quantity_is_null(probe->quantity))
			probe->measure = GBM_PROBE_OF_NO_ROW;
		else if (gbm_quantity_is_constant(probe->quantity) &&
		         (base != GBM_COMMON_BASE || (i > 0 && probe->flag != GBM_MEASURE_SUM)))
		{
			probe->measure = GBM_PROBE_OF_CONSTANT;
			probe->offset = probe->quantity->low;
		}
		else
		{
			probe->factor = 1;
			probe->measure = place_of(&measures, measure_for(segment, probe, base), probe->flag);
		}
	}
	return measures;
}

void
gbm_measure_list_append(List *measures, GbmRequestParts *parts)
{
	ListCell *cell;

	foreach (cell, measures)
	{
		const Measure *measure = lfirst(cell);
		GbmMeasure item = {measure->quantity != NULL
		                       ? gbm_parts_compute(parts, measure->quantity, measure->bias)
		                       : gbm_parts_column(parts, measure->column, 1),
		                   measure->flags};

		if (measure->quantity == NULL && (measure->flags & GBM_MEASURE_SUM))
			gbm_parts_add_keys(parts, measure->column);
		gbm_part_append(&parts->measures, &item, sizeof(item), 1);
	}
	gbm_program_write_choices(parts);
}

static bool
probes_agree(const GbmProbe *a, const GbmProbe *b)
{
	return a->flag == b->flag && a->exponent == b->exponent && a->measure == b->measure &&
	       a->factor == b->factor && a->offset == b->offset;
}

static const GbmSegmentColumn *
column_of(const GbmReading *reading)
{
	return &reading->reader->views[0]->segments[reading->segment].columns[reading->column];
}

bool
gbm_readings_agree(const GbmReading *a, const GbmReading *b)
{
	if (a->nprobes != b->nprobes || (a->column < 0) != (b->column < 0) || a->scale != b->scale ||
	    a->rounding.shift != b->rounding.shift)
		return false;
	for (int i = 0; i < a->nprobes; i++)
	{
		if (!probes_agree(&a->probes[i], &b->probes[i]))
			return false;
	}
	return a->column < 0 || (a->reader == b->reader && gbm_codes_agree(column_of(a), column_of(b)));
}

/* The total is within 128 bits, but the two products may not be, so they are left to wrap. */
void
gbm_reading_totals(const GbmReading *reading, uint64 nrows, const GbmSummary *summaries,
                   GbmTotal *totals)
{
	for (int i = 0; i < reading->nprobes; i++)
	{
		const GbmProbe *probe = &reading->probes[i];
		GbmSummary summary = {.count = probe->measure == GBM_PROBE_OF_CONSTANT ? nrows : 0};

		if (probe->measure >= 0)
			summary = summaries[probe->measure];

		bool is_sum = probe->flag == GBM_MEASURE_SUM;
		uint128 codes = is_sum ? summary.sum_low + ((uint128) summary.sum_high << 32)
		                : probe->flag == GBM_MEASURE_MIN ? ~summary.min_complement
		                                                 : summary.max;

		totals[i] = (GbmTotal){
			(int64) summary.count,
			(int128) (probe->factor * codes + probe->offset * (is_sum ? summary.count : 1))};
	}
}
