/*
 * strays.c
 *	  Keeps the distinct strays in the order of their bytes, and then sorts them by value.
 */
#include "postgres.h"

#include "compat.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "segment/column/strays.h"
#include "segment/image.h"
#include "utils/fmgrprotos.h"

typedef struct Stray
{
	const uint8 *bytes; /* once it has been added, those of its value */
	uint32 nbytes;
	Datum value;

	/* Its key is so many steps after the last usual key of this integer. */
	int64 integer;
	int32 steps;
	uint64 key;
} Stray;

struct GbmStrays
{
	const GbmKeyType *type;
	int64 bytes_left;
	uint32 count;
	Stray *by_bytes[GBM_MAX_STRAYS];
	Stray *by_value[GBM_MAX_STRAYS];
};

GbmStrays *
gbm_strays_create(const GbmKeyType *type, size_t max_bytes)
{
	GbmStrays *strays = palloc(sizeof(GbmStrays));

	strays->type = type;
	strays->bytes_left = (int64) max_bytes;
	strays->count = 0;
	return strays;
}

static Stray
stray_of_image(const GbmEntries *entries, uint32 image)
{
	return (Stray){.bytes = entries->bytes + entries->starts[image],
	               .nbytes = entries->starts[image + 1] - entries->starts[image]};
}

static int
compare_bytes(const Stray *a, const Stray *b)
{
	if (a->nbytes != b->nbytes)
		return a->nbytes < b->nbytes ? -1 : 1;
	return memcmp(a->bytes, b->bytes, a->nbytes);
}

/* Where it is in by_bytes[], or where it belongs. */
static uint32
seek(const GbmStrays *strays, const Stray *wanted)
{
	uint32 low = 0;
	uint32 high = strays->count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (compare_bytes(strays->by_bytes[middle], wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static Datum
value_of_image(const GbmKeyType *type, const uint8 *bytes, uint32 nbytes)
{
	char *space = palloc(gbm_image_value_bytes(type, nbytes));

	return gbm_image_to_value(type, bytes, nbytes, &space);
}

bool
gbm_strays_add(GbmStrays *strays, const GbmEntries *entries, uint32 image)
{
	Stray stray = stray_of_image(entries, image);
	uint32 place = seek(strays, &stray);
	Stray **slot = &strays->by_bytes[place];

	if (place < strays->count && compare_bytes(*slot, &stray) == 0)
		return true;
	strays->bytes_left -= stray.nbytes;
	if (strays->count == GBM_MAX_STRAYS || strays->bytes_left < 0)
		return false;
	stray.value = value_of_image(strays->type, stray.bytes, stray.nbytes);
	stray.bytes = (const uint8 *) VARDATA(DatumGetPointer(stray.value));
	memmove(slot + 1, slot, (strays->count++ - place) * sizeof(Stray *));
	*slot = palloc(sizeof(Stray));
	**slot = stray;
	return true;
}

static Datum
value_of_integer(const GbmKeyType *type, int64 integer, int scale)
{
	uint8 image[GBM_DECIMAL_IMAGE_BYTES];

	return value_of_image(type, image, gbm_decimal_write(integer, scale, 0, image));
}

static int
compare_numerics(Datum a, Datum b)
{
	return DatumGetInt32(DirectFunctionCall2(numeric_cmp, a, b));
}

static int
compare_values(const void *a, const void *b)
{
	const Stray *stray_a = *(Stray *const *) a;
	const Stray *stray_b = *(Stray *const *) b;
	int order = compare_numerics(stray_a->value, stray_b->value);

	CHECK_FOR_INTERRUPTS();
	return order != 0 ? order : compare_bytes(stray_a, stray_b);
}

static void
sort_by_value(GbmStrays *strays)
{
	memcpy(strays->by_value, strays->by_bytes, strays->count * sizeof(Stray *));
	qsort(strays->by_value, strays->count, sizeof(Stray *), compare_values);
}

/* The greatest integer that is not above value * factor. */
static int64
floor_of_product(Datum value, Datum factor)
{
	Datum product = DirectFunctionCall2(numeric_mul, value, factor);
	Datum whole = DirectFunctionCall1(numeric_floor, product);

	pfree(DatumGetPointer(product));
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, whole));
}

/*
 * Sets the integer and the steps of the strays from this one on, of which none is below the usual
 * values.  Returns the most that lie between the same two integers.
 */
static int32
follow_integers(const GbmStrays *strays, const GbmScaling *scaling, uint32 first)
{
	Datum greatest = value_of_integer(strays->type, scaling->max_integer, scaling->scale);
	Datum factor =
		DirectFunctionCall1(int8_numeric, Int64GetDatum(gbm_powers_of_ten[scaling->scale]));
	const Stray *previous = NULL;
	int32 most = 0;

	for (uint32 i = first; i < strays->count; i++)
	{
		Stray *stray = strays->by_value[i];
		bool beyond = compare_numerics(stray->value, greatest) >= 0;

		CHECK_FOR_INTERRUPTS();
		stray->integer = beyond ? scaling->max_integer : floor_of_product(stray->value, factor);
		stray->steps = previous && previous->integer == stray->integer ? previous->steps + 1 : 1;
		if (!beyond)
			most = Max(most, stray->steps);
		previous = stray;
	}
	return most;
}

void
gbm_strays_place(GbmStrays *strays, GbmScaling *scaling)
{
	Datum least = value_of_integer(strays->type, scaling->min_integer, scaling->scale);
	uint32 nbelow = 0;

	sort_by_value(strays);
	while (nbelow < strays->count && compare_numerics(strays->by_value[nbelow]->value, least) < 0)
		nbelow++;

	uint32 ndisplays = scaling->max_display - scaling->min_display + 1;

	scaling->tag_bits = pg_ceil_log2_32(ndisplays + follow_integers(strays, scaling, nbelow));
	scaling->nstrays = strays->count;
	for (uint32 i = 0; i < strays->count; i++)
	{
		Stray *stray = strays->by_value[i];

		if (i < nbelow)
			stray->key = gbm_scaled_first_key(scaling) - (nbelow - i);
		else
			stray->key =
				gbm_scaled_key(scaling, stray->integer, scaling->max_display) + stray->steps;
	}
}

uint64
gbm_strays_key(const GbmStrays *strays, const GbmEntries *entries, uint32 image)
{
	Stray stray = stray_of_image(entries, image);

	return strays->by_bytes[seek(strays, &stray)]->key;
}

void
gbm_strays_write(const GbmStrays *strays, GbmBundleWriter *writer)
{
	uint32 start = 0;

	if (strays->count == 0)
		return;
	for (uint32 i = 0; i < strays->count; i++)
		gbm_bundle_write(writer, &strays->by_value[i]->key, sizeof(uint64));
	gbm_bundle_write(writer, &start, sizeof(start));
	for (uint32 i = 0; i < strays->count; i++)
	{
		start += strays->by_value[i]->nbytes;
		gbm_bundle_write(writer, &start, sizeof(start));
	}
	for (uint32 i = 0; i < strays->count; i++)
		gbm_bundle_write(writer, strays->by_value[i]->bytes, strays->by_value[i]->nbytes);
}
