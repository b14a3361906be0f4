/*
 * operand.c
 *	  Restates a column or a constant as integers that an engine can compute with, and notes the
 *	  values for which that cannot be done.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "query/bind/stray_codes.h"
#include "query/value/decimals.h"
#include "query/value/floats.h"
#include "query/value/operand.h"
#include "query/value/usual_floats.h"
#include "segment/column/dictionary.h"

/* About 27,000 years, in each of an interval's fields */
#define MAX_INTERVAL_DAYS 10000000
#define MAX_INTERVAL_MONTHS (MAX_INTERVAL_DAYS / DAYS_PER_MONTH)
#define MAX_INTERVAL_LENGTH (MAX_INTERVAL_DAYS * USECS_PER_DAY)

#define INTERVAL_FIELDS 3
#define INTERVAL_BATCH 1024

typedef struct Column
{
	GbmProof *proof;
	GbmReader *reader;
	GbmColumnRef ref;
	int segment;
	const GbmKeyType *type;
	const GbmSegmentColumn *stored;
} Column;

/* An engine cannot read a dictionary of intervals, so it is sent a table for each field. */
typedef struct GbmIntervalTables
{
	const struct GbmIntervalTables *next;
	const GbmSegmentColumn *stored;
	const GbmQuantity *fields[INTERVAL_FIELDS]; /* length, days and months */
} IntervalTables;

GbmNumber
gbm_interval_number(GbmProof *proof, const GbmQuantity *length, const GbmQuantity *days,
                    const GbmQuantity *months)
{
	return (GbmNumber){
		.type = INTERVALOID,
		.value = gbm_confine(proof, length, -MAX_INTERVAL_LENGTH, MAX_INTERVAL_LENGTH),
		.details[GBM_DAYS] = gbm_confine(proof, days, -MAX_INTERVAL_DAYS, MAX_INTERVAL_DAYS),
		.details[GBM_MONTHS] =
			gbm_confine(proof, months, -MAX_INTERVAL_MONTHS, MAX_INTERVAL_MONTHS)};
}

/* A length that is too great for a stray to matter is cut short. */
static int64
length_of(const Interval *interval)
{
	int128 length = ((int128) interval->month * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY +
	                interval->time;

	return (int64) Max(Min(length, MAX_INTERVAL_LENGTH + 1), -MAX_INTERVAL_LENGTH - 1);
}

static GbmNumber
null_number(GbmProof *proof, Oid type)
{
	const GbmQuantity *zero = gbm_quantity_constant(0);

	if (type == NUMERICOID)
		return gbm_decimal_number(gbm_quantity_null(), 0, 0);
	if (type == INTERVALOID)
		return gbm_interval_number(proof, gbm_quantity_null(), zero, zero);
	return (GbmNumber){.type = type,
	                   .value = gbm_quantity_null(),
	                   .unit_exponent = GBM_FLOAT_END_EXPONENT,
	                   .least_exponent = GBM_FLOAT_END_EXPONENT};
}

static GbmNumber
give_up(GbmProof *proof, Oid type)
{
	gbm_give_up(proof);
	return null_number(proof, type);
}

static double
double_of(Oid type, Datum value)
{
	return type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

GbmNumber
gbm_number_of_value(GbmProof *proof, Oid type, Datum value, bool isnull)
{
	GbmDecimal decimal;

	if (isnull)
		return null_number(proof, type);
	switch (gbm_number_class(type))
	{
		case GBM_NUMBER_FLOAT:
			return gbm_float_constant(proof, type, double_of(type, value));
		case GBM_NUMBER_INTERVAL:
			return gbm_interval_number(proof,
			                           gbm_quantity_constant(length_of(DatumGetIntervalP(value))),
			                           gbm_quantity_constant(DatumGetIntervalP(value)->day),
			                           gbm_quantity_constant(DatumGetIntervalP(value)->month));
		case GBM_NUMBER_DECIMAL:
			if (!gbm_decimal_of(value, &decimal))
				return give_up(proof, type);
			return gbm_decimal_number(gbm_quantity_constant(decimal.mantissa), decimal.decimals,
			                          decimal.display);
		default:
			if (gbm_integer_of(type, value) < -GBM_MAX_QUANTITY)
				return give_up(proof, type);
			return (GbmNumber){.type = type,
			                   .value = gbm_quantity_constant(gbm_integer_of(type, value))};
	}
}

const GbmQuantity *
gbm_codes_of_column(const GbmSegment *segment, int column)
{
	const GbmSegmentColumn *stored = &segment->columns[column];

	if (stored->ncodes == 0)
		return gbm_quantity_null();
	return gbm_quantity_column((GbmTerm){.op = GBM_TERM_CODE, .operand = (uint32) column}, 0,
	                           (int64) stored->ncodes - 1, stored->nnulls > 0);
}

static const GbmQuantity *
codes_of(const Column *column)
{
	return gbm_codes_of_column(&column->reader->views[column->ref.index]->segments[column->segment],
	                           column->ref.column);
}

/* Each row's key less the base. */
static const GbmQuantity *
keys_of(const Column *column, uint64 base, int64 low, int64 high)
{
	const GbmSegmentColumn *stored = column->stored;
	GbmTerm term = {GBM_TERM_CODE, (uint32) column->ref.column, stored->min_key - base};

	if (stored->dictionary.nbytes > 0)
		term = (GbmTerm){GBM_TERM_KEY, term.operand, 0 - base};
	return gbm_quantity_column(term, low, high, stored->nnulls > 0);
}

static GbmNumber
integer_column(const Column *column)
{
	uint64 zero_key = column->type->zero_key;
	int64 low = (int64) (column->stored->min_key - zero_key);
	int64 high = (int64) (column->stored->max_key - zero_key);

	if (high < -GBM_MAX_QUANTITY)
		return give_up(column->proof, column->type->type);
	if (low < -GBM_MAX_QUANTITY)
		gbm_confine(column->proof, codes_of(column), 1, GBM_MAX_QUANTITY);
	return (GbmNumber){.type = column->type->type,
	                   .value = keys_of(column, zero_key, Max(low, -GBM_MAX_QUANTITY), high)};
}

static GbmNumber
decimal_column(const Column *column)
{
	const GbmScaling *scaling = &column->stored->scaling;

	if (!gbm_column_is_scaled(column->stored))
		return give_up(column->proof, NUMERICOID);
	if (scaling->nstrays > 0)
		gbm_exclude(column->proof, codes_of(column),
		            gbm_stray_codes(column->reader, column->ref, column->segment));

	/* A key is the integer, followed by bits that tell its display scale. */
	GbmProof *proof = column->proof;
	int64 ntags = INT64CONST(1) << scaling->tag_bits;
	int64 last_tag = scaling->max_display - scaling->min_display;
	const GbmQuantity *keys =
		keys_of(column, GBM_SCALED_ZERO_KEY + (uint64) (scaling->min_integer * ntags), 0,
	            (scaling->max_integer - scaling->min_integer) * ntags + last_tag);
	GbmNumber number =
		gbm_decimal_number(gbm_plus(proof, gbm_quantity_divide(keys, ntags), scaling->min_integer),
	                       scaling->scale, scaling->min_display);

	if (last_tag > 0)
		number.details[GBM_DISPLAY_SCALE] =
			gbm_plus(proof, gbm_quantity_bounded(gbm_remainder(proof, keys, ntags), 0, last_tag),
		             scaling->min_display);
	return number;
}

static GbmNumber
float_column(const Column *column)
{
	const GbmKeyType *type = column->type;
	GbmUsualFloats usual = gbm_find_usual_floats(column->reader, column->ref, column->segment);

	if (usual.codes.count == 0 || column->reader->expired != NULL)
		return give_up(column->proof, type->type);
	gbm_exclude(column->proof, codes_of(column),
	            gbm_ranges_complement(&usual.codes, 0, column->stored->ncodes - 1));

	uint64 zero = gbm_key_from_float(type, 0);
	uint64 bits_of_zero = UINT64CONST(1) << (type->typlen * BITS_PER_BYTE - 1);
	GbmNumber number = gbm_float_of_bits(
		type->type, keys_of(column, zero - bits_of_zero, -GBM_MAX_QUANTITY, GBM_MAX_QUANTITY),
		usual.low, usual.high, usual.least);

	number.has_negative_zero = usual.has_negative_zero;
	return number;
}

/* The tables of all segments stay in memory together. */
static bool
interval_tables_fit(double nvalues)
{
	return nvalues * INTERVAL_FIELDS * sizeof(int64) <=
	       (double) Min(get_hash_memory_limit(), GBM_MAX_MAP_BYTES / 8);
}

static void
read_intervals(const Column *column, int64 *lengths, int64 *days, int64 *months)
{
	const GbmView *view = column->reader->views[column->ref.index];
	uint64 ncodes = column->stored->ncodes;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap intervals", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (uint64 first = 0; first < ncodes; first += INTERVAL_BATCH)
	{
		uint32 count = Min(INTERVAL_BATCH, ncodes - first);
		Datum values[INTERVAL_BATCH];

		CHECK_FOR_INTERRUPTS();
		if (!gbm_reader_check(column->reader, view,
		                      gbm_dictionary_values(view->index, column->type, column->stored,
		                                            first, count, values)))
			break;
		for (uint32 i = 0; i < count; i++)
		{
			lengths[first + i] = length_of(DatumGetIntervalP(values[i]));
			days[first + i] = DatumGetIntervalP(values[i])->day;
			months[first + i] = DatumGetIntervalP(values[i])->month;
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * NULL if memory does not allow them.  The reader keeps its tables through an attempt, so the
 * answer for a segment is the same when its strays are sought as when its program is written.
 */
static const IntervalTables *
tables_of(const Column *column)
{
	GbmReader *reader = column->reader;
	uint64 ncodes = column->stored->ncodes;
	double nvalues = (double) ncodes;

	for (const IntervalTables *kept = reader->interval_tables; kept != NULL; kept = kept->next)
	{
		if (kept->stored == column->stored)
			return kept;
		nvalues += (double) kept->stored->ncodes;
	}
	if (!interval_tables_fit(nvalues))
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(reader->codes_context);
	IntervalTables *tables = palloc(sizeof(IntervalTables));
	int64 *fields = palloc0(INTERVAL_FIELDS * ncodes * sizeof(int64));

	read_intervals(column, fields, fields + ncodes, fields + 2 * ncodes);
	*tables = (IntervalTables){.next = reader->interval_tables, .stored = column->stored};
	for (int i = 0; i < INTERVAL_FIELDS; i++)
		tables->fields[i] = gbm_quantity_table(codes_of(column), fields + i * ncodes);
	MemoryContextSwitchTo(caller);
	return reader->interval_tables = tables;
}

static GbmNumber
interval_column(const Column *column)
{
	const IntervalTables *tables = tables_of(column);

	if (tables == NULL)
		return give_up(column->proof, INTERVALOID);
	return gbm_interval_number(column->proof, tables->fields[0], tables->fields[1],
	                           tables->fields[2]);
}

GbmNumber
gbm_number_of_column(GbmProof *proof, GbmReader *reader, GbmColumnRef ref, int segment)
{
	Column column = {proof,
	                 reader,
	                 ref,
	                 segment,
	                 gbm_scope_type(reader->scope, ref),
	                 &reader->views[ref.index]->segments[segment].columns[ref.column]};

	if (column.stored->ncodes == 0)
		return null_number(proof, column.type->type);
	switch (gbm_number_class(column.type->type))
	{
		case GBM_NUMBER_DECIMAL:
			return decimal_column(&column);
		case GBM_NUMBER_FLOAT:
			return float_column(&column);
		case GBM_NUMBER_INTERVAL:
			return interval_column(&column);
		default:
			return integer_column(&column);
	}
}

GbmOperandSurvey
gbm_survey_operands(const GbmIndex *index, const GbmView *view, uint32 columns)
{
	GbmOperandSurvey survey = {0};
	double nrows = 0;

	for (int i = 0; i < view->nsegments; i++)
	{
		bool is_usable = true;

		for (uint32 rest = columns; rest != 0; rest &= rest - 1)
		{
			int column = pg_rightmost_one_pos32(rest);
			const GbmSegmentColumn *stored = &view->segments[i].columns[column];

			if (index->types[column].type == NUMERICOID)
				is_usable &= stored->ncodes == 0 || gbm_column_is_scaled(stored);
			else if (index->types[column].type == INTERVALOID)
				is_usable &= interval_tables_fit(survey.ndecoded_values += (double) stored->ncodes);
		}
		nrows += view->segments[i].nrows;
		survey.unusable_share += is_usable ? 0 : view->segments[i].nrows;
	}
	survey.unusable_share /= Max(nrows, 1);
	return survey;
}
