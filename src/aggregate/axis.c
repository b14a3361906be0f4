/*
 * axis.c
 *	  Divides a segment's codes into buckets, and gives buckets their values.
 */
#include "postgres.h"

#include "aggregate/axis.h"
#include "query/request/codes.h"
#include "segment/column/dictionary.h"
#include "segment/column/outliers.h"
#include "storage/page.h"

#define MAX_TIME_BUCKETS (1u << 17)
#define READ_AHEAD_BYTES 32768

/* Pieces reach this share past a segment's times, so that they cover the next one's too. */
#define PIECE_MARGIN_DIVISOR 64

/* With fewer distinct times than this in a bucket, many buckets are probably empty. */
#define CODES_PER_PIECE 8

GbmScope
gbm_driver_scope(const GbmScope *scope)
{
	return (GbmScope){.varno = scope->varno, .nindexes = 1, .indexes = {scope->indexes[0]}};
}

bool
gbm_axis_match(const GbmScope *driver, Node *expr, GbmAxisSource *source)
{
	*source = (GbmAxisSource){.kind = GBM_AXIS_COLUMN};
	if (gbm_scope_find_scalar(driver, expr, &source->ref))
		return true;

	source->bucket = gbm_bucket_match(driver, expr);
	source->kind = source->bucket != NULL ? GBM_AXIS_TIME_BUCKET : GBM_AXIS_FUNCTION;
	if (source->bucket == NULL)
		return gbm_function_match(driver, expr, &source->ref);
	source->ref = source->bucket->ref;
	return true;
}

static const GbmSegmentColumn *
column_of(const GbmReader *reader, const GbmSegmentAxis *axis)
{
	return &reader->views[0]->segments[axis->segment].columns[axis->source->ref.column];
}

/* The piece that holds this place. */
static uint32
piece_at(const GbmPieces *pieces, uint64 place)
{
	uint32 low = 0;
	uint32 high = pieces->count - 1;

	while (low < high)
	{
		uint32 middle = high - (high - low) / 2;

		if (pieces->starts[middle] <= place)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* Makes source->recent cover the keys from first to last. */
static bool
cover_keys(GbmAxisSource *source, uint64 first, uint64 last, uint32 max_pieces)
{
	GbmBucket *bucket = source->bucket;
	uint64 margin = (last - first) / PIECE_MARGIN_DIVISOR;

	if (source->recent.count > 0 && source->recent.starts[0] <= first &&
	    source->recent.last >= last)
		return true;
	if (first < bucket->first_safe_key || last > bucket->last_safe_key)
	{
		if (first != last)
			return false;
	}
	else
	{
		first = Max(first - margin, bucket->first_safe_key);
		last = Min(last + margin, bucket->last_safe_key);
	}
	if (!gbm_bucket_pieces(bucket, first, last, max_pieces, &source->recent))
		source->recent.count = 0;
	return source->recent.count > 0;
}

static void
use_pieces(GbmSegmentAxis *axis, const GbmPieces *pieces, uint64 first, uint64 last)
{
	uint32 first_piece = piece_at(pieces, first);

	axis->nbuckets = piece_at(pieces, last) - first_piece + 2;
	axis->starts = &pieces->starts[first_piece];
	axis->values = &pieces->values[first_piece];
}

static void
turn_starts_into_codes(GbmSegmentAxis *axis, GbmKeyDictionary *dictionary)
{
	if (dictionary->column->dictionary.nbytes == 0)
	{
		axis->base = dictionary->column->min_key;
		return;
	}

	uint64 *starts = palloc0(axis->nbuckets * sizeof(uint64));

	for (uint64 bucket = 1; bucket < axis->nbuckets - 1; bucket++)
		starts[bucket] =
			Max(starts[bucket - 1], gbm_key_dictionary_seek(dictionary, axis->starts[bucket]));
	axis->starts = starts;
}

static uint64
dictionary_key(void *dictionary, uint64 code)
{
	return gbm_key_dictionary_get(dictionary, code);
}

/*
 * Pieces of keys can serve several segments, but include the buckets that are empty.  A dictionary
 * whose times are few, far apart or infinite is cut by its codes instead.
 */
static bool
prepare_time_buckets(GbmSegmentAxis *axis, GbmKeyDictionary *dictionary, const GbmFilter *filter,
                     uint32 max_pieces)
{
	GbmAxisSource *source = axis->source;
	GbmCodeRange codes;
	GbmPieces pieces;
	uint64 first_key = 0;
	uint64 last_key = PG_UINT64_MAX;

	/* Times that the filter rejects fall into the outermost buckets, and are never counted. */
	axis->nbuckets = 2;
	gbm_filter_key_bounds(filter, source->ref, &first_key, &last_key);
	if (!gbm_key_dictionary_find(dictionary, first_key, last_key, &codes))
		return true;

	bool has_dictionary = dictionary->column->dictionary.nbytes > 0;
	uint64 worthwhile = has_dictionary ? (codes.last - codes.first) / CODES_PER_PIECE : max_pieces;

	first_key = gbm_key_dictionary_get(dictionary, codes.first);
	last_key = gbm_key_dictionary_get(dictionary, codes.last);

	GbmSortedKeys keys = {dictionary_key, dictionary, codes.first, codes.last, first_key, last_key};

	if (first_key <= last_key &&
	    !(has_dictionary && gbm_drop_outliers(source->bucket->type, &keys) > 0) &&
	    cover_keys(source, first_key, last_key, Min(worthwhile, max_pieces)))
	{
		use_pieces(axis, &source->recent, first_key, last_key);
		turn_starts_into_codes(axis, dictionary);
		return true;
	}
	if (!has_dictionary ||
	    !gbm_bucket_pieces_of_codes(source->bucket, dictionary, codes, max_pieces, &pieces))
		return false;
	use_pieces(axis, &pieces, codes.first, codes.last);
	return true;
}

bool
gbm_axis_prepare(GbmAxisSource *source, GbmReader *reader, int segment, const GbmFilter *filter,
                 uint32 max_buckets, GbmSegmentAxis *axis)
{
	*axis = (GbmSegmentAxis){.source = source, .segment = segment};
	if (source->kind == GBM_AXIS_TIME_BUCKET)
	{
		GbmKeyDictionary dictionary;

		gbm_key_dictionary_init(&dictionary, reader, source->ref, segment);

		bool found =
			prepare_time_buckets(axis, &dictionary, filter, Min(max_buckets, MAX_TIME_BUCKETS));

		gbm_key_dictionary_end(&dictionary);
		return found;
	}
	axis->nbuckets = column_of(reader, axis)->ncodes + 1;
	return column_of(reader, axis)->ncodes < max_buckets;
}

void
gbm_axis_append(const GbmSegmentAxis *axis, GbmRequestParts *parts)
{
	GbmAxis item = {.column = gbm_parts_column(parts, axis->source->ref.column, 1),
	                .first_edge = GBM_NONE,
	                .nbuckets = axis->nbuckets};

	if (axis->source->kind == GBM_AXIS_TIME_BUCKET)
	{
		item.first_edge = GBM_PART_COUNT(parts->edges, uint64);
		for (uint64 bucket = 1; bucket < axis->nbuckets - 1; bucket++)
			gbm_part_append(&parts->edges, &(uint64){axis->starts[bucket] - axis->base},
			                sizeof(uint64), 1);
	}
	gbm_part_append(&parts->axes, &item, sizeof(item), 1);
}

bool
gbm_axes_agree(const GbmReader *reader, const GbmSegmentAxis *a, const GbmSegmentAxis *b)
{
	if (a->source->kind == GBM_AXIS_TIME_BUCKET)
		return a->values == b->values && a->nbuckets == b->nbuckets;
	return gbm_codes_agree(column_of(reader, a), column_of(reader, b));
}

static _Noreturn void
report_unknown_code(const GbmReader *reader)
{
	gbm_corrupted(reader->views[0]->index, "A row has a code that stands for no value.");
}

Datum
gbm_code_value(GbmReader *reader, int segment, int column, uint64 code, bool *isnull)
{
	const GbmView *view = reader->views[0];
	const GbmSegmentColumn *stored = &view->segments[segment].columns[column];
	Datum value = 0;

	if (code >= gbm_column_value_count(stored))
		report_unknown_code(reader);
	*isnull = !gbm_reader_check(reader, view,
	                            gbm_dictionary_values(view->index,
	                                                  &reader->scope->indexes[0]->types[column],
	                                                  stored, code, 1, &value));
	return value;
}

void
gbm_axis_read_ahead(GbmSegmentAxis *axis, GbmReader *reader)
{
	const GbmSegmentColumn *column = column_of(reader, axis);
	const GbmView *view = reader->views[0];

	if (axis->source->kind == GBM_AXIS_TIME_BUCKET || column->dictionary.nbytes == 0 ||
	    column->dictionary.nbytes > READ_AHEAD_BYTES)
		return;

	Datum *values = palloc(column->ncodes * sizeof(Datum));

	if (gbm_reader_check(reader, view,
	                     gbm_dictionary_values(view->index,
	                                           gbm_scope_type(reader->scope, axis->source->ref),
	                                           column, 0, column->ncodes, values)))
		axis->stored = values;
}

Datum
gbm_axis_value(const GbmSegmentAxis *axis, GbmReader *reader, uint64 bucket, bool *isnull)
{
	const GbmAxisSource *source = axis->source;
	Datum value = 0;

	*isnull = bucket == axis->nbuckets - 1;
	if (source->kind == GBM_AXIS_TIME_BUCKET)
	{
		if (!*isnull && axis->values == NULL)
			report_unknown_code(reader);
		return *isnull ? 0 : axis->values[bucket];
	}
	if (!*isnull && axis->stored != NULL)
		value = axis->stored[bucket];
	else if (!*isnull)
		value = gbm_code_value(reader, axis->segment, source->ref.column, bucket, isnull);
	return source->function ? gbm_function_call(source->function, value, isnull) : value;
}
