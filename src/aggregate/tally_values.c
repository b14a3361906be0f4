/*
 * tally_values.c
 *	  Turns values into a tally's numbers and strings, and back.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "aggregate/labels.h"
#include "aggregate/merged_axis.h"
#include "aggregate/tally_values.h"
#include "query/request/codes.h"
#include "query/request/computed.h"
#include "segment/image.h"

/* Read at random, a dictionary takes the CPU engine as long as so many times its bytes in bitmaps.
 */
#define RANDOM_READ_FACTOR 8

struct GbmTallyValues
{
	const GbmSortedInput *input;
	bool is_key;
	GbmTallyWay way;
	GbmKeyType type; /* of a plain input */
	GbmTallyKey known;
	const GbmSegmentColumn *counted; /* the latest that is in "known" */

	/* The latest axis that was labelled, and its map. */
	GbmLabels *labels;
	const GbmSegmentAxis *labelled;
	const GbmReader *reader;
	const GbmRequestParts *parts;
	uint32 map;
};

typedef struct Dictionary
{
	GbmReader *reader;
	int segment;
	int column;
} Dictionary;

/* The classes of char(n) and, in early releases, of interval claim it wrongly. */
static bool
equal_means_identical(const GbmSortedInput *input)
{
	const TypeCacheEntry *entry =
		lookup_type_cache(input->type, TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
	Oid type = entry->btree_opintype;

	if (entry->eq_opr != get_equality_op_for_ordering_op(input->sort_operator, NULL) ||
	    type == BPCHAROID || type == INTERVALOID)
		return false;

	Oid test = get_opfamily_proc(entry->btree_opf, type, type, BTEQUALIMAGE_PROC);

	return OidIsValid(test) &&
	       DatumGetBool(OidFunctionCall1Coll(test, input->collation, ObjectIdGetDatum(type)));
}

/* Labels are computed for values that only hidden rows have, so nothing in that may fail. */
GbmTallyWay
gbm_tally_way(const GbmScope *driver, const GbmSortedInput *input, const GbmAxisSource *source,
              bool has_policy)
{
	if (source->nparts != 1 || (type_is_collatable(input->type) && !OidIsValid(input->collation)))
		return GBM_CANNOT_TALLY;
	if (source->expr == NULL && source->parts[0]->kind == GBM_AXIS_COLUMN)
	{
		const GbmKeyType *type = gbm_scope_type(driver, source->parts[0]->ref);

		if (type->kind != GBM_KEY_FLOAT && !type->is_scalable && equal_means_identical(input))
			return GBM_TALLY_PLAIN;
	}

	Oid hash = gbm_label_hash_function(input);

	if (!OidIsValid(hash) || (has_policy && (source->expr != NULL || hash >= FirstGenbkiObjectId)))
		return GBM_CANNOT_TALLY;
	return source->expr == NULL || gbm_function_match(driver, source->whole) != NULL
	           ? GBM_TALLY_LABELS
	           : GBM_CANNOT_TALLY;
}

GbmTallyValues *
gbm_tally_values_create(const GbmSortedInput *input, bool is_key)
{
	GbmTallyValues *values = palloc(sizeof(GbmTallyValues));

	*values = (GbmTallyValues){.input = input, .is_key = is_key, .known.least = PG_UINT64_MAX};
	return values;
}

bool
gbm_tally_values_admit(GbmTallyValues *values, const GbmScope *driver, GbmAxisSource *source,
                       ExprContext *econtext)
{
	GbmTallyWay way = gbm_tally_way(driver, values->input, source, false);

	if (way == GBM_CANNOT_TALLY || (values->way != GBM_CANNOT_TALLY && way != values->way) ||
	    (source->expr != NULL && gbm_function_bind(driver, source->whole, econtext) == NULL))
		return false;

	const GbmKeyType *type = gbm_scope_type(driver, source->parts[0]->ref);

	if (values->way == GBM_CANNOT_TALLY)
	{
		values->way = way;
		values->type = *type;
		values->labels = way == GBM_TALLY_LABELS ? gbm_labels_create(values->input) : NULL;
	}
	source->is_plain = way == GBM_TALLY_PLAIN;

	/* Partitions may index a column with different classes. */
	return !source->is_plain || (type->zero_key == values->type.zero_key &&
	                             gbm_key_is_fixed(type) == gbm_key_is_fixed(&values->type));
}

static void
note_values(GbmTallyValues *values, uint64 least, uint64 greatest, uint64 count)
{
	values->known.least = Min(values->known.least, least);
	values->known.greatest = Max(values->known.greatest, greatest);
	values->known.nvalues += count;
}

static void
note_dictionary(GbmTallyStrings *strings, const GbmRequestParts *parts, uint32 blob, int column)
{
	Dictionary *dictionary = palloc(sizeof(Dictionary));

	*dictionary = (Dictionary){parts->reader, parts->segment_number, column};
	while (list_length(strings->dictionaries) <= (int) blob)
		strings->dictionaries = lappend(strings->dictionaries, NULL);
	lfirst(list_nth_cell(strings->dictionaries, (int) blob)) = dictionary;
}

static void
append_plain(GbmTallyValues *values, int column, GbmRequestParts *parts, GbmTallyStrings *strings)
{
	const GbmSegmentColumn *stored = &parts->segment->columns[column];
	GbmAxis axis = {.column = gbm_parts_column(parts, column, 1), .base = stored->min_key};

	gbm_part_append(&parts->axes, &axis, sizeof(axis), 1);
	if (stored->ncodes == 0)
		return;
	if (stored != values->counted)
		note_values(values, stored->min_key, stored->max_key, stored->ndistinct);
	values->counted = stored;
	parts->cpu_bytes += (double) stored->dictionary.nbytes * RANDOM_READ_FACTOR;
	if (gbm_key_is_fixed(&values->type))
		gbm_parts_add_keys(parts, column);
	else
	{
		gbm_parts_add_strings(parts, column);
		note_dictionary(strings, parts, GBM_PART_ITEM(parts->columns, GbmColumn, axis.column)->keys,
		                column);
	}
}

/*
 * Appends a map from the axis's buckets to their labels.  Even a NULL gets an entry, so that an
 * engine's memory for the maps stays below the request's.
 */
static uint32
append_labels(GbmTallyValues *values, GbmSegmentAxis axis, GbmRequestParts *parts)
{
	GbmMap map = {.nkeys = (uint32) axis.nbuckets,
	              .repeat_cell = GBM_NONE,
	              .first_entry = GBM_PART_COUNT(parts->entries, GbmMapEntry)};
	bool is_empty = axis.parts->has_pieces && axis.parts->pieces.count == 0;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap labels", ALLOCSET_DEFAULT_SIZES);
	MemoryContext of_bucket =
		AllocSetContextCreate(scratch, "gpubitmap label", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	gbm_axis_read_ahead(&axis, parts->reader);
	MemoryContextSwitchTo(of_bucket);
	for (uint64 bucket = is_empty ? map.nkeys - 1 : 0; bucket < map.nkeys; bucket++)
	{
		bool isnull;
		Datum value = gbm_axis_value(&axis, parts->reader, bucket, &isnull);

		gbm_part_append(
			&parts->entries,
			&(GbmMapEntry){bucket, isnull ? GBM_NULL_CODE : gbm_label_of(values->labels, value)},
			sizeof(GbmMapEntry), 1);
		map.nentries++;
		MemoryContextReset(of_bucket);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	map.ncodes = Max(gbm_label_count(values->labels), 1);
	return gbm_part_append(&parts->maps, &map, sizeof(map), 1);
}

static void
append_labelled(GbmTallyValues *values, const GbmSegmentAxis *axis, GbmRequestParts *parts)
{
	if (values->parts != parts || values->reader != parts->reader ||
	    (values->labelled != axis && !gbm_axes_agree(parts->reader, values->labelled, axis)))
	{
		values->map = append_labels(values, *axis, parts);
		values->labelled = axis;
		values->reader = parts->reader;
		values->parts = parts;
	}
	gbm_axis_append(axis, parts);

	GbmAxis *item = GBM_PART_ITEM(parts->axes, GbmAxis, GBM_PART_COUNT(parts->axes, GbmAxis) - 1);
	uint32 first_term = GBM_PART_COUNT(parts->terms, GbmTerm);

	gbm_append_bucket_terms(parts, item);
	gbm_part_append(&parts->terms, &(GbmTerm){GBM_TERM_LOOK_UP, values->map}, sizeof(GbmTerm), 1);
	*item =
		(GbmAxis){.column = gbm_parts_add_computed(
					  parts, first_term, GBM_PART_ITEM(parts->maps, GbmMap, values->map)->ncodes)};
}

GbmAxis *
gbm_tally_values_append(GbmTallyValues *values, const GbmSegmentAxis *axis, GbmRequestParts *parts,
                        GbmTallyStrings *strings)
{
	if (values->way == GBM_TALLY_PLAIN)
		append_plain(values, axis->source->parts[0]->ref.column, parts, strings);
	else
		append_labelled(values, axis, parts);
	return GBM_PART_ITEM(parts->axes, GbmAxis, GBM_PART_COUNT(parts->axes, GbmAxis) - 1);
}

uint64
gbm_tally_values_of_seed(GbmTallyValues *values, Datum value, GbmTallyStrings *strings)
{
	GbmImage image;

	if (values->way == GBM_TALLY_LABELS)
		return gbm_label_of(values->labels, value);
	if (gbm_key_is_fixed(&values->type))
	{
		uint64 key = gbm_key_from_datum(&values->type, value);

		note_values(values, key, key, 1);
		return key;
	}
	note_values(values, 0, 0, 1);
	gbm_image_of(&values->type, value, &image);
	gbm_part_append(&strings->bytes, image.bytes, 1, image.nbytes);
	strings->seeds = lappend(strings->seeds, DatumGetPointer(value));
	return gbm_part_append(&strings->ends, &(uint32){strings->bytes.len}, sizeof(uint32), 1);
}

GbmTallyKey
gbm_tally_values_describe(const GbmTallyValues *values)
{
	GbmTallyKey key = values->known;

	if (values->way == GBM_TALLY_LABELS)
		return (GbmTallyKey){.greatest = Max(gbm_label_count(values->labels), 1) - 1,
		                     .nvalues = gbm_label_count(values->labels)};
	key.least = Min(key.least, key.greatest);
	key.nvalues = Min(key.nvalues, gbm_key_is_fixed(&values->type)
	                                   ? Min(key.greatest - key.least, PG_INT64_MAX) + 1
	                                   : PG_UINT64_MAX);
	key.is_string = !gbm_key_is_fixed(&values->type);
	return key;
}

bool
gbm_tally_values_are_ambiguous(const GbmTallyValues *values)
{
	return values->is_key && values->labels != NULL && gbm_labels_hide_spellings(values->labels);
}

NullableDatum
gbm_tally_values_restore(const GbmTallyValues *values, uint64 value, const GbmTallyStrings *strings,
                         uint32 nblobs)
{
	NullableDatum result = {0};

	if (values->way == GBM_TALLY_LABELS)
		result.value = gbm_label_value(values->labels, (uint32) value);
	else if (gbm_key_is_fixed(&values->type))
		result.value = gbm_key_to_datum(&values->type, value);
	else if (GBM_STRING_BLOB(value) == nblobs)
		result.value = PointerGetDatum(list_nth(strings->seeds, GBM_STRING_CODE(value)));
	else
	{
		const Dictionary *dictionary = list_nth(strings->dictionaries, GBM_STRING_BLOB(value));

		result.value = gbm_code_value(dictionary->reader, dictionary->segment, dictionary->column,
		                              GBM_STRING_CODE(value), &result.isnull);
	}
	return result;
}
