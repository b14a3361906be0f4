/*
 * axis_part.c
 *	  Divides a segment's codes into buckets, and gives buckets their values.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "aggregate/axis_part.h"
#include "aggregate/bin_pieces.h"
#include "aggregate/element_tasks.h"
#include "query/match/time_field.h"
#include "query/request/codes.h"
#include "query/request/computed.h"
#include "query/value/joined_number.h"
#include "segment/column/dictionary.h"
#include "storage/page.h"

#define READ_AHEAD_BYTES 32768

/* Up to this many codes, a cell for each costs less than finding the edges of bins. */
#define FEW_CODES 256

/* An engine is quicker without a map, so a few pieces are left to meet in the groups. */
#define MIN_FOLDED_PIECES 64
#define MAX_FOLDED_VALUES 400

GbmAxisPart *
gbm_axis_part_match(const GbmScope *driver, Node *expr)
{
	GbmAxisPart part = {.expr = expr};
	GbmTimeField field;

	if (gbm_scope_find_scalar(driver, expr, &part.ref))
		part.kind = GBM_AXIS_COLUMN;
	else if ((part.joined = gbm_joined_column(driver, expr)) != NULL)
		part.kind = GBM_AXIS_JOINED;
	else if ((part.times.bucket = gbm_bucket_match(driver, expr)) != NULL)
		part.kind = GBM_AXIS_TIME_BUCKET;
	else if (gbm_time_field_match(driver, expr, &field))
	{
		part.kind = GBM_AXIS_TIME_FIELD;
		part.times.bucket = field.bucket;
		part.times.bucket->label_period = field.period;
		part.nfield_values = field.nvalues;
	}
	else if ((part.bin = gbm_bin_match(driver, expr)) != NULL)
		part.kind = GBM_AXIS_BIN;
	else
		return NULL;
	if (part.joined != NULL)
		part.ref = (GbmColumnRef){0, part.joined->key};
	else if (part.kind != GBM_AXIS_COLUMN)
		part.ref = part.bin != NULL ? part.bin->ref : part.times.bucket->ref;
	return memcpy(palloc(sizeof(GbmAxisPart)), &part, sizeof(GbmAxisPart));
}

GbmAxisPart *
gbm_axis_part_match_elements(const GbmScope *driver, Node *array, bool minds_repeats)
{
	GbmAxisPart part = {.kind = GBM_AXIS_ELEMENTS,
	                    .expr = array,
	                    .ref = GBM_BEFORE_FIRST_COLUMN,
	                    .minds_repeats = minds_repeats};

	while (gbm_scope_next_column(driver, array, &part.ref))
	{
		if (gbm_scope_type(driver, part.ref)->is_array)
			return memcpy(palloc(sizeof(GbmAxisPart)), &part, sizeof(GbmAxisPart));
	}
	return NULL;
}

/* The constants of a field or a bin are literals that matching has checked, so binding succeeds. */
void
gbm_axis_part_bind(GbmAxisPart *part, const GbmScope *driver, ExprContext *econtext)
{
	if (part->kind == GBM_AXIS_TIME_FIELD || part->kind == GBM_AXIS_BIN)
		part->function = gbm_function_bind(driver, part->expr, econtext);
	if (part->kind == GBM_AXIS_TIME_FIELD)
		part->times.bucket =
			gbm_labelled_bucket(part->times.bucket, part->function, exprType(part->expr));
}

static const GbmSegmentColumn *
column_of(const GbmReader *reader, const GbmSegmentPart *part)
{
	return &reader->views[0]->segments[part->segment].columns[part->source->ref.column];
}

/* The value's place among those so far, or their count.  It usually follows the one found last. */
static uint32
find_value(const GbmFolding *folding, NullableDatum value, uint32 last, int16 typlen, bool typbyval)
{
	for (uint32 i = 1; i <= folding->nvalues; i++)
	{
		uint32 place = (last + i) % folding->nvalues;
		NullableDatum known = folding->values[place];

		if (known.isnull == value.isnull &&
		    (value.isnull || datum_image_eq(known.value, value.value, typbyval, typlen)))
			return place;
	}
	return folding->nvalues;
}

/* NULL if the values repeat too little to be worth it. */
static const GbmFolding *
fold(GbmAxisPart *source, const GbmCodePieces *pieces)
{
	const GbmFolding *recent = source->recent_folding;
	uint32 max_values = Min(MAX_FOLDED_VALUES, pieces->count / 2);
	uint32 place = 0;
	int16 typlen;
	bool typbyval;

	if (pieces->count < MIN_FOLDED_PIECES)
		return NULL;
	if (recent != NULL && recent->of_values == pieces->values && recent->npieces == pieces->count)
		return recent;

	GbmFolding *folding = palloc(sizeof(GbmFolding));

	*folding = (GbmFolding){.of_values = pieces->values,
	                        .npieces = pieces->count,
	                        .buckets = palloc(pieces->count * sizeof(uint32)),
	                        .values = palloc(max_values * sizeof(NullableDatum))};
	get_typlenbyval(exprType(source->expr), &typlen, &typbyval);
	for (uint32 i = 0; i < pieces->count; i++)
	{
		place = folding->buckets[i] =
			find_value(folding, pieces->values[i], place, typlen, typbyval);
		if (place == max_values)
			return NULL;
		if (place == folding->nvalues)
			folding->values[folding->nvalues++] = pieces->values[i];
	}
	return source->recent_folding = folding;
}

/* Times that the filter rejects fall into the outermost pieces, and are never counted. */
static bool
cut_times(GbmAxisPart *source, GbmKeyDictionary *dictionary, const GbmFilter *filter,
          uint32 max_pieces, GbmSegmentPart *part)
{
	GbmCodeRange keys = {0, PG_UINT64_MAX};
	bool is_field = source->kind == GBM_AXIS_TIME_FIELD;

	/* The CPU engine would read a page of the dictionary for many a row. */
	source->times.may_keep_keys = is_field && gbm_dispatch_expects_gpu();
	gbm_filter_key_bounds(filter, source->ref, &keys.first, &keys.last);
	if (!gbm_cut_times(&source->times, dictionary, keys, is_field ? GBM_MAX_PIECES : max_pieces,
	                   &part->pieces))
		return false;
	part->folding = is_field ? fold(source, &part->pieces) : NULL;
	return true;
}

static void
cut_by_focus(GbmAxisPart *source, GbmKeyDictionary *dictionary, uint32 max_cells,
             GbmSegmentPart *part)
{
	GbmFocusCut cut =
		gbm_focus_cut(source->focus, gbm_scope_type(dictionary->reader->scope, source->ref),
	                  dictionary, source->recent_buckets, max_cells);

	part->numbered = source->recent_buckets = cut.buckets;
	part->has_pieces = cut.starts != NULL;
	if (part->has_pieces)
		part->pieces = (GbmCodePieces){.count = cut.buckets->count, .starts = cut.starts};
}

/* A column with few values tends to have them all in each large segment, and so the same codes. */
static const char *
share_dictionary(GbmAxisPart *source, GbmReader *reader, const GbmSegmentColumn *column)
{
	const GbmView *view = reader->views[0];
	Size nbytes = column->dictionary.nbytes;

	if (view->nsegments == 1 || nbytes == 0 || nbytes > READ_AHEAD_BYTES ||
	    gbm_column_is_scaled(column))
		return NULL;

	char *bytes = palloc(nbytes);

	if (!gbm_reader_check(reader, view,
	                      gbm_blob_read(view->index, &column->dictionary, 0, nbytes, bytes)))
		return NULL;
	if (source->recent_dictionary != NULL && nbytes == source->recent_dictionary_bytes &&
	    memcmp(bytes, source->recent_dictionary, nbytes) == 0)
	{
		pfree(bytes);
		return source->recent_dictionary;
	}
	source->recent_dictionary_bytes = nbytes;
	return source->recent_dictionary = bytes;
}

bool
gbm_axis_part_next_elements(GbmSegmentPart *part, const GbmReader *reader)
{
	part->first_element += part->nbuckets;
	part->nbuckets =
		Min(column_of(reader, part)->ncodes - part->first_element, GBM_ELEMENTS_AT_ONCE);
	return part->nbuckets > 0;
}

bool
gbm_axis_part_prepare(GbmAxisPart *source, GbmReader *reader, int segment, const GbmFilter *filter,
                      uint32 max_buckets, GbmSegmentPart *part)
{
	GbmKeyDictionary dictionary;
	uint32 max_pieces = Min(max_buckets, GBM_MAX_PIECES);

	*part = (GbmSegmentPart){.source = source, .segment = segment};
	if (source->joined != NULL)
	{
		part->nbuckets = gbm_joined_count(source->joined) + UINT64CONST(1);
		return gbm_joined_is_served(source->joined, reader, segment);
	}

	uint64 ncodes = column_of(reader, part)->ncodes;

	if (source->kind == GBM_AXIS_ELEMENTS)
		return ncodes <= GBM_MAX_FACET_ELEMENTS + 1 && gbm_axis_part_next_elements(part, reader);
	gbm_key_dictionary_init(&dictionary, reader, source->ref, segment);
	if (source->times.bucket != NULL)
		part->has_pieces = cut_times(source, &dictionary, filter, max_pieces, part);
	else if (source->focus != NULL)
		cut_by_focus(source, &dictionary, max_buckets, part);
	else if (source->kind == GBM_AXIS_COLUMN)
		part->dictionary = share_dictionary(source, reader, column_of(reader, part));
	else if (source->bin != NULL && ncodes > FEW_CODES)
		part->has_pieces = gbm_cut_bins(source->bin, source->function, exprType(source->expr),
		                                &dictionary, max_pieces, &part->pieces);
	gbm_key_dictionary_end(&dictionary);

	if (!part->has_pieces)
	{
		part->nbuckets = ncodes + 1;
		return source->times.bucket == NULL && ncodes < max_buckets;
	}
	part->nbuckets = (part->folding ? part->folding->nvalues : Max(part->pieces.count, 1)) + 1;
	return true;
}

static uint32
append_map(const GbmFolding *folding, GbmRequestParts *parts)
{
	GbmMap map = {.ncodes = folding->nvalues,
	              .nkeys = folding->npieces,
	              .repeat_cell = GBM_NONE,
	              .first_entry = GBM_PART_COUNT(parts->entries, GbmMapEntry),
	              .nentries = folding->npieces};

	for (uint32 i = 0; i < folding->npieces; i++)
		gbm_part_append(&parts->entries, &(GbmMapEntry){i, folding->buckets[i]},
		                sizeof(GbmMapEntry), 1);
	return gbm_part_append(&parts->maps, &map, sizeof(map), 1);
}

/* A computed column whose code is the row's bucket, for what an axis's edges cannot do alone. */
static uint32
append_bucket_column(const GbmSegmentPart *part, const GbmAxis *pieces, GbmRequestParts *parts)
{
	GbmTerm terms[] = {
		{.op = part->pieces.are_keys ? GBM_TERM_KEY : GBM_TERM_CODE, .operand = pieces->column},
		{.op = GBM_TERM_BUCKET, .operand = pieces->first_edge, .constant = part->pieces.count - 1},
		{.op = GBM_TERM_LOOK_UP, .operand = part->folding ? append_map(part->folding, parts) : 0}};
	GbmColumn column = {.ncodes = part->nbuckets - 1,
	                    .bitmaps = GBM_NONE,
	                    .keys = GBM_NONE,
	                    .nterms = lengthof(terms) - (part->folding == NULL)};

	if (part->pieces.are_keys)
		gbm_parts_add_keys(parts, part->source->ref.column);
	column.first_term = gbm_part_append(&parts->terms, terms, sizeof(GbmTerm), column.nterms);
	return gbm_part_append(&parts->columns, &column, sizeof(column), 1);
}

static void
append_edges(const GbmCodePieces *pieces, GbmRequestParts *parts)
{
	uint32 count = pieces->count - 1;
	uint32 first = gbm_part_append(&parts->edges, pieces->starts + 1, sizeof(uint64), count);
	uint64 *edges = GBM_PART_ITEM(parts->edges, uint64, first);

	for (uint32 i = 0; i < count; i++)
		edges[i] -= pieces->base;
}

void
gbm_axis_part_append(const GbmSegmentPart *part, GbmRequestParts *parts)
{
	const GbmJoinedColumn *joined = part->source->joined;
	GbmAxis axis = {.column = joined != NULL ? gbm_parts_compute(parts, gbm_joined_codes(joined), 0)
	                                         : gbm_parts_column(parts, part->source->ref.column, 1),
	                .first_edge =
	                    part->has_pieces ? GBM_PART_COUNT(parts->edges, uint64) : GBM_NONE,
	                .nbuckets = part->nbuckets};

	if (part->has_pieces && part->pieces.count > 1)
		append_edges(&part->pieces, parts);
	if (part->folding != NULL || part->pieces.are_keys)
	{
		axis.column = append_bucket_column(part, &axis, parts);
		axis.first_edge = GBM_NONE;
	}
	gbm_part_append(&parts->axes, &axis, sizeof(axis), 1);
}

/* The values of a time's buckets, or NULL if it has none. */
static const NullableDatum *
time_values(const GbmSegmentPart *part)
{
	return part->folding != NULL ? part->folding->values : part->pieces.values;
}

bool
gbm_axis_parts_agree(const GbmReader *reader, const GbmSegmentPart *a, const GbmSegmentPart *b)
{
	if (a->nbuckets != b->nbuckets || a->source->kind == GBM_AXIS_ELEMENTS)
		return false;
	if (a->numbered != NULL || b->numbered != NULL)
		return a->numbered == b->numbered;
	if (a->dictionary != NULL)
		return a->dictionary == b->dictionary;
	if (a->source->times.bucket != NULL)
		return time_values(a) == time_values(b);
	return a->source->joined != NULL || gbm_codes_agree(column_of(reader, a), column_of(reader, b));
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
gbm_axis_part_read_ahead(GbmSegmentPart *part, GbmReader *reader)
{
	const GbmSegmentColumn *column = column_of(reader, part);
	const GbmView *view = reader->views[0];

	if (part->has_pieces || part->numbered != NULL || part->source->joined != NULL ||
	    part->source->kind == GBM_AXIS_ELEMENTS || column->dictionary.nbytes == 0 ||
	    column->dictionary.nbytes > READ_AHEAD_BYTES)
		return;

	Datum *values = palloc(column->ncodes * sizeof(Datum));

	if (gbm_reader_check(reader, view,
	                     gbm_dictionary_values(view->index,
	                                           gbm_scope_type(reader->scope, part->source->ref),
	                                           column, 0, column->ncodes, values)))
		part->stored = values;
}

NullableDatum
gbm_axis_part_value(const GbmSegmentPart *part, GbmReader *reader, uint64 bucket)
{
	NullableDatum result = {.isnull = bucket == part->nbuckets - 1};

	if (part->source->kind == GBM_AXIS_ELEMENTS)
	{
		bucket += part->first_element;
		result.isnull = bucket == gbm_column_value_count(column_of(reader, part));
	}
	if (result.isnull)
		return result;
	if (part->source->joined != NULL)
		return part->source->joined->values[bucket];
	if (part->source->times.bucket != NULL)
	{
		if (time_values(part) == NULL)
			report_unknown_code(reader);
		return time_values(part)[bucket];
	}
	if (part->numbered != NULL)
		return (NullableDatum){gbm_key_to_datum(gbm_scope_type(reader->scope, part->source->ref),
		                                        part->numbered->keys[bucket])};
	if (part->stored != NULL)
		return (NullableDatum){part->stored[bucket]};
	result.value =
		gbm_code_value(reader, part->segment, part->source->ref.column,
	                   part->has_pieces ? part->pieces.starts[bucket] : bucket, &result.isnull);
	return result;
}
