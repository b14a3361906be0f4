/*
 * key_map.c
 *	  Chooses the kind of a dimension's lookup, and numbers the values of its columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "join/key_map.h"
#include "join/pair.h"

/* Beyond this many places, a range is used only if it has so many or fewer for each key. */
#define SMALL_RANGE (1u << 22)
#define PLACES_PER_KEY 256

/* One for each half, and one for both */
#define MAPS_OF_PAIR 3

typedef struct SweptLookup
{
	GbmLookup lookup; /* first, so that its callback can find the rest */
	const GbmRowTable *table;
} SweptLookup;

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE GbmMapEntry
#define ST_COMPARE(a, b) (((a)->key > (b)->key) - ((a)->key < (b)->key))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The CPU engine keeps a bit for each place, and a code of up to 32 bits. */
bool
gbm_key_range_fits(int64 least, int64 greatest, bool has_codes, uint32 max_keys)
{
	uint64 span = (uint64) greatest - (uint64) least;

	return span < max_keys &&
	       span / BITS_PER_BYTE + (has_codes ? span * sizeof(uint32) : 0) < get_hash_memory_limit();
}

void
gbm_key_range_widen(const GbmRowTable *table, int64 *least, int64 *greatest)
{
	for (uint32 i = 0; i < table->nrows; i++)
	{
		*least = Min(*least, DatumGetInt64(table->rows[i].key));
		*greatest = Max(*greatest, DatumGetInt64(table->rows[i].key));
	}
}

void
gbm_key_map_enter(GbmLookup *lookup, const GbmRowTable *table)
{
	lookup->nentries = 0;
	lookup->entries = palloc(table->nrows * sizeof(GbmMapEntry));
	for (uint32 i = 0; i < table->nrows; i++)
		gbm_lookup_add(lookup, (uint64) DatumGetInt64(table->rows[i].key) - (uint64) lookup->least,
		               lookup->ncodes > 0 ? table->rows[i].class_number : GBM_NULL_CODE);
}

static bool
find_value(GbmLookup *lookup, Datum value, uint64 *code)
{
	const GbmRowTable *table = ((SweptLookup *) lookup)->table;
	uint32 hash = gbm_join_key_hash(&table->shape->key, GBM_SIDE_FACT, value);
	uint32 row = gbm_row_table_find(table, GBM_SIDE_FACT, value, hash, GBM_NO_ROW);

	if (row == GBM_NO_ROW)
		return false;
	*code = lookup->ncodes > 0 ? table->rows[row].class_number : GBM_NULL_CODE;
	return true;
}

static void
make_sorted(GbmLookup *lookup)
{
	uint64 *sorted = palloc(lookup->nentries * sizeof(uint64));

	sort_entries(lookup->entries, lookup->nentries);
	for (uint32 i = 0; i < lookup->nentries; i++)
	{
		sorted[i] = lookup->entries[i].key;
		lookup->entries[i].key = i;
	}
	lookup->kind = GBM_LOOKUP_SORTED;
	lookup->nkeys = lookup->nentries;
	lookup->sorted = sorted;
}

/* The entries' keys are the integers themselves.  They become places in the map. */
static GbmLookup *
map_integers(GbmMapEntry *entries, uint32 count, uint64 ncodes, uint32 max_keys)
{
	GbmLookup *lookup = palloc(sizeof(GbmLookup));
	int64 least = count > 0 ? (int64) entries[0].key : 0;
	int64 greatest = least;

	for (uint32 i = 0; i < count; i++)
	{
		least = Min(least, (int64) entries[i].key);
		greatest = Max(greatest, (int64) entries[i].key);
	}
	for (uint32 i = 0; i < count; i++)
		entries[i].key -= (uint64) least;

	uint64 span = (uint64) greatest - (uint64) least;

	*lookup = (GbmLookup){.kind = GBM_LOOKUP_RANGE,
	                      .ncodes = ncodes,
	                      .missing = GBM_NULL_CODE,
	                      .nkeys = (uint32) span + 1,
	                      .nentries = count,
	                      .entries = entries,
	                      .least = least,
	                      .greatest = greatest};
	if (!gbm_key_range_fits(least, greatest, ncodes > 0, max_keys) ||
	    span > Max(SMALL_RANGE, (uint64) count * PLACES_PER_KEY))
		make_sorted(lookup);
	return lookup;
}

GbmLookup *
gbm_key_set_create(GbmMapEntry *keys, uint32 count, uint32 max_keys)
{
	return map_integers(keys, count, 0, max_keys);
}

/*
 * Numbers the values of one half of the table's pairs, and appends each row's number to its entry's
 * key as a further digit.  Returns the lookup of those numbers, or NULL if it would not fit.
 */
static GbmLookup *
number_halves(const GbmRowTable *table, int half, GbmMapEntry *entries, uint32 max_keys)
{
	GbmRowShape *shape = palloc(sizeof(GbmRowShape));

	*shape = (GbmRowShape){.key = table->shape->key.halves[half], .is_unique = true};

	GbmRowTable *values = gbm_row_table_create(shape);
	uint32 *numbers = palloc(table->nrows * sizeof(uint32));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint32 i = 0;

	for (; i < table->nrows && !gbm_row_table_is_full(values); i++)
	{
		Datum value = gbm_pair_half(&table->shape->key, table->rows[i].key, half);
		uint32 hash = gbm_join_key_hash(&shape->key, GBM_SIDE_DIMENSION, value);

		CHECK_FOR_INTERRUPTS();
		numbers[i] = gbm_row_table_find(values, GBM_SIDE_DIMENSION, value, hash, GBM_NO_ROW);
		if (numbers[i] == GBM_NO_ROW)
		{
			numbers[i] = values->nrows;
			gbm_row_table_add(values, value, hash, NULL, NULL);
			values->rows[numbers[i]].class_number = numbers[i];
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (i < table->nrows)
		return NULL;
	for (i = 0; i < table->nrows; i++)
		entries[i].key = entries[i].key * values->nrows + numbers[i];
	pfree(numbers);
	return gbm_key_map_create(values, Max(values->nrows, 1), max_keys);
}

/* The first row's halves both get the number 0, so the inner lookup's least integer is 0. */
static GbmLookup *
map_pairs(const GbmRowTable *table, uint64 ncodes, uint32 max_keys)
{
	GbmLookup *lookup = palloc(sizeof(GbmLookup));
	GbmMapEntry *entries = palloc(table->nrows * sizeof(GbmMapEntry));

	*lookup = (GbmLookup){.kind = GBM_LOOKUP_PAIRED, .ncodes = ncodes, .missing = GBM_NULL_CODE};
	for (uint32 i = 0; i < table->nrows; i++)
		entries[i] = (GbmMapEntry){0, ncodes > 0 ? table->rows[i].class_number : GBM_NULL_CODE};
	for (int half = 0; half < 2; half++)
	{
		if ((lookup->halves[half] = number_halves(table, half, entries, max_keys)) == NULL)
			return NULL;
	}
	lookup->inner = map_integers(entries, table->nrows, ncodes, max_keys);
	return lookup;
}

GbmLookup *
gbm_key_map_create(const GbmRowTable *table, uint64 ncodes, uint32 max_keys)
{
	bool is_pair = table->shape->key.halves != NULL;

	max_keys /= is_pair ? MAPS_OF_PAIR : 1;
	if (table->nrows > max_keys)
		return NULL;
	if (is_pair)
		return map_pairs(table, ncodes, max_keys);
	if (table->shape->key.is_integer)
	{
		GbmLookup unplaced = {.ncodes = ncodes};

		gbm_key_map_enter(&unplaced, table);
		return map_integers(unplaced.entries, unplaced.nentries, ncodes, max_keys);
	}

	SweptLookup *swept = palloc(sizeof(SweptLookup));

	*swept = (SweptLookup){
		{.kind = GBM_LOOKUP_SWEPT, .ncodes = ncodes, .missing = GBM_NULL_CODE, .find = find_value},
		table};
	return &swept->lookup;
}

void
gbm_key_map_column(GbmLookup *lookup, const GbmClasses *classes, int column,
                   GbmJoinedColumn *joined)
{
	*joined = (GbmJoinedColumn){.codes = lookup, .values = classes->values};
	if (classes->ncolumns == 1 || (joined->codes = gbm_lookup_chain(lookup, 0)) == NULL)
		return;

	GbmClasses *distinct =
		gbm_classes_create(classes->descriptor, classes->first_attribute + column, 1);

	for (uint32 i = 0; i < classes->count; i++)
	{
		const NullableDatum *value = &classes->values[(Size) i * classes->ncolumns + column];

		CHECK_FOR_INTERRUPTS();
		gbm_lookup_add(joined->codes, i,
		               gbm_classes_number(distinct, &value->value, &value->isnull));
	}
	joined->codes->ncodes = distinct->count;
	joined->values = distinct->values;
}
