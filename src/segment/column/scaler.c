/*
 * scaler.c
 *	  Counts a numeric column's values by their digits, and decides which are usual.
 *
 * A sum must fetch a stray's row from the heap, so as many values as possible are usual.  The
 * exception is a handful of rows that would make the keys of all the others longer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "segment/column/scaler.h"
#include "segment/column/strays.h"
#include "utils/memutils.h"

/* A handful is one value in this many, up to a limit. */
#define VALUES_PER_RARE_ROW 1024
#define MAX_RARE_ROWS 64

/* A large value is rare only with this many more digits than the rest, so a long tail is not. */
#define MARGIN_DIGITS 3

/* With so few digits a key has room for any tag. */
#define SAFE_DIGITS 14

/* As an image's whole_digits, if gbm_decimal_read() refused it. */
#define UNREADABLE PG_UINT8_MAX

/* A value within these is usual. */
typedef struct Limits
{
	int whole_digits;
	int decimals;
	int display;
} Limits;

typedef struct Scaler
{
	const GbmKeyType *type;
	GbmEntries *entries;
	GbmDecimal *decimals; /* by image */

	/* Counts of rows. */
	uint32 nvalues;
	uint32 by_digits[GBM_DECIMAL_DIGITS + 1][GBM_DECIMAL_DIGITS + 1]; /* whole, then decimals */
	uint32 by_display[GBM_DECIMAL_MAX_DISPLAY + 1];

	Limits limits;
	GbmStrays *strays;
} Scaler;

static void
read_images(Scaler *scaler)
{
	const GbmEntries *entries = scaler->entries;

	scaler->decimals = palloc(entries->nimages * sizeof(GbmDecimal));
	for (uint32 image = 0; image < entries->nimages; image++)
	{
		uint32 start = entries->starts[image];

		if (!gbm_decimal_read(entries->bytes + start, entries->starts[image + 1] - start,
		                      &scaler->decimals[image]))
			scaler->decimals[image] = (GbmDecimal){.whole_digits = UNREADABLE};
	}
}

static void
count_rows(Scaler *scaler)
{
	const GbmEntries *entries = scaler->entries;

	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;

		const GbmDecimal *decimal = &scaler->decimals[entries->slots[i]];

		scaler->nvalues++;
		if (decimal->whole_digits == UNREADABLE)
			continue;
		scaler->by_digits[decimal->whole_digits][decimal->decimals]++;
		scaler->by_display[decimal->display]++;
	}
}

static uint32
rows_within(const Scaler *scaler, int whole_digits, int decimals)
{
	uint32 nrows = 0;

	for (int i = 0; i <= whole_digits; i++)
		for (int j = 0; j <= decimals; j++)
			nrows += scaler->by_digits[i][j];
	return nrows;
}

/* The place of the point, among so many digits, that suits the most rows. */
static int
best_decimals(const Scaler *scaler, int ndigits)
{
	uint32 most = 0;
	int best = 0;

	for (int decimals = 0; decimals <= ndigits; decimals++)
	{
		uint32 nrows = rows_within(scaler, ndigits - decimals, decimals);

		if (nrows > most)
		{
			most = nrows;
			best = decimals;
		}
	}
	return best;
}

static Limits
choose_limits(const Scaler *scaler, int ndigits)
{
	uint32 nrare = Min(scaler->nvalues / VALUES_PER_RARE_ROW, MAX_RARE_ROWS);
	int decimals = best_decimals(scaler, ndigits);
	int max_whole = ndigits - decimals;
	int whole = max_whole;
	int display = GBM_DECIMAL_MAX_DISPLAY;
	uint32 nrows = rows_within(scaler, max_whole, decimals);

	while (decimals > 0 && rows_within(scaler, max_whole, decimals - 1) + nrare >= nrows)
		decimals--;
	nrows = rows_within(scaler, max_whole, decimals);
	while (whole > 0 && rows_within(scaler, whole - 1, decimals) + nrare >= nrows)
		whole--;
	for (uint32 nlost = 0; display > 0 && nlost + scaler->by_display[display] <= nrare; display--)
		nlost += scaler->by_display[display];
	return (Limits){Min(whole + MARGIN_DIGITS, max_whole), decimals, display};
}

static inline bool
is_usual(const GbmDecimal *decimal, Limits limits)
{
	return decimal->whole_digits <= limits.whole_digits && decimal->decimals <= limits.decimals &&
	       decimal->display <= limits.display;
}

static inline int64
integer_of(const GbmDecimal *decimal, int scale)
{
	return decimal->mantissa * gbm_powers_of_ten[scale - decimal->decimals];
}

/* Finds the bounds of the usual values, and collects the strays.  False if those are too many. */
static bool
survey(const Scaler *scaler, GbmScaling *result)
{
	const GbmEntries *entries = scaler->entries;
	GbmScaling scaling = {.state = GBM_SCALING_USED,
	                      .scale = scaler->limits.decimals,
	                      .min_display = GBM_DECIMAL_MAX_DISPLAY,
	                      .min_integer = PG_INT64_MAX,
	                      .max_integer = PG_INT64_MIN};
	uint32 nstray_rows = 0;

	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;

		uint32 image = entries->slots[i];
		const GbmDecimal *decimal = &scaler->decimals[image];

		if (!is_usual(decimal, scaler->limits))
		{
			CHECK_FOR_INTERRUPTS();
			if (++nstray_rows > scaler->nvalues / 2 || !gbm_strays_add(scaler->strays, image))
				return false;
			continue;
		}

		int64 integer = integer_of(decimal, scaling.scale);

		scaling.min_integer = Min(scaling.min_integer, integer);
		scaling.max_integer = Max(scaling.max_integer, integer);
		scaling.min_display = Min(scaling.min_display, decimal->display);
		scaling.max_display = Max(scaling.max_display, decimal->display);
		scaling.image_bytes += entries->starts[image + 1] - entries->starts[image];
	}
	*result = scaling;
	return true;
}

static bool
try_digits(Scaler *scaler, int ndigits, GbmScaling *scaling)
{
	CHECK_FOR_INTERRUPTS();
	scaler->limits = choose_limits(scaler, ndigits);
	scaler->strays = gbm_strays_create(scaler->type, scaler->entries);
	if (!survey(scaler, scaling))
		return false;
	gbm_strays_place(scaler->strays, scaling);
	return gbm_scaling_fits(scaling);
}

static void
put_keys(const Scaler *scaler, GbmScaling scaling)
{
	const GbmEntries *entries = scaler->entries;

	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;

		const GbmDecimal *decimal = &scaler->decimals[entries->slots[i]];

		if (is_usual(decimal, scaler->limits))
			entries->slots[i] =
				gbm_scaled_key(&scaling, integer_of(decimal, scaling.scale), decimal->display);
		else
			entries->slots[i] = gbm_strays_key(scaler->strays, entries->slots[i]);
	}
}

static GbmScaling
scale_values(Scaler *scaler, GbmBundleWriter *writer)
{
	GbmScaling scaling;

	read_images(scaler);
	count_rows(scaler);
	if (scaler->nvalues == 0)
		return (GbmScaling){.state = GBM_SCALING_USED};
	if (!try_digits(scaler, GBM_DECIMAL_DIGITS, &scaling) &&
	    !try_digits(scaler, SAFE_DIGITS, &scaling))
		return (GbmScaling){.state = GBM_SCALING_DECLINED};
	put_keys(scaler, scaling);
	gbm_strays_write(scaler->strays, writer);
	return scaling;
}

GbmScaling
gbm_scale_column(const GbmKeyType *type, GbmEntries *entries, GbmBundleWriter *writer)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap scaler", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Scaler scaler = {.type = type, .entries = entries};
	GbmScaling scaling = scale_values(&scaler, writer);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	if (scaling.state == GBM_SCALING_USED)
		gbm_entries_free_images(entries);
	return scaling;
}
