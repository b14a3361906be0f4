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

/* In a column of several pieces, the strays may take this fraction of the memory. */
#define STRAY_SHARE 8

/* As an image's whole_digits, if gbm_decimal_read() refused it. */
#define UNREADABLE PG_UINT8_MAX

/* A value within these is usual. */
typedef struct Limits
{
	int whole_digits;
	int decimals;
	int display;
} Limits;

/* Bounds on the mantissas of some values. */
typedef struct Bounds
{
	int64 least;
	int64 greatest;
} Bounds;

/* What is known of a set of rows. */
typedef struct Tally
{
	uint32 nvalues;
	uint32 by_digits[GBM_DECIMAL_DIGITS + 1][GBM_DECIMAL_DIGITS + 1]; /* whole, then decimals */
	uint32 by_display[GBM_DECIMAL_MAX_DISPLAY + 1];
	Bounds by_decimals[GBM_DECIMAL_DIGITS + 1];
	uint64 image_bytes;
} Tally;

typedef struct Scaler
{
	const GbmKeyType *type;
	GbmPieces *pieces;
	Tally all;
	Limits limits;
	GbmStrays *strays;
} Scaler;

/* Reading a value again is quicker than the page faults of an array of the results. */
static inline void
read_image(const GbmEntries *entries, uint32 image, GbmDecimal *decimal)
{
	if (!gbm_decimal_read(entries->bytes + entries->starts[image],
	                      gbm_entries_image_bytes(entries, image), decimal))
		*decimal = (GbmDecimal){.whole_digits = UNREADABLE};
}

static void
begin_tally(Tally *tally)
{
	memset(tally, 0, sizeof(Tally));
	for (int decimals = 0; decimals <= GBM_DECIMAL_DIGITS; decimals++)
		tally->by_decimals[decimals] = (Bounds){PG_INT64_MAX, PG_INT64_MIN};
}

static inline void
add_to_tally(Tally *tally, const GbmDecimal *decimal, uint32 nbytes)
{
	Bounds *bounds = &tally->by_decimals[decimal->decimals];

	tally->nvalues++;
	if (decimal->whole_digits == UNREADABLE)
		return;
	tally->by_digits[decimal->whole_digits][decimal->decimals]++;
	tally->by_display[decimal->display]++;
	tally->image_bytes += nbytes;
	bounds->least = Min(bounds->least, decimal->mantissa);
	bounds->greatest = Max(bounds->greatest, decimal->mantissa);
}

static void
count_rows(const GbmEntries *entries, Tally *tally)
{
	GbmDecimal decimal;

	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;
		read_image(entries, entries->slots[i], &decimal);
		add_to_tally(tally, &decimal, gbm_entries_image_bytes(entries, entries->slots[i]));
	}
}

static uint32
rows_within(const Tally *tally, int whole_digits, int decimals)
{
	uint32 nrows = 0;

	for (int i = 0; i <= whole_digits; i++)
		for (int j = 0; j <= decimals; j++)
			nrows += tally->by_digits[i][j];
	return nrows;
}

/* The place of the point, among so many digits, that suits the most rows. */
static int
best_decimals(const Tally *tally, int ndigits)
{
	uint32 most = 0;
	int best = 0;

	for (int decimals = 0; decimals <= ndigits; decimals++)
	{
		uint32 nrows = rows_within(tally, ndigits - decimals, decimals);

		if (nrows > most)
		{
			most = nrows;
			best = decimals;
		}
	}
	return best;
}

static Limits
choose_limits(const Tally *tally, int ndigits)
{
	uint32 nrare = Min(tally->nvalues / VALUES_PER_RARE_ROW, MAX_RARE_ROWS);
	int decimals = best_decimals(tally, ndigits);
	int max_whole = ndigits - decimals;
	int whole = max_whole;
	int display = GBM_DECIMAL_MAX_DISPLAY;
	uint32 nrows = rows_within(tally, max_whole, decimals);

	while (decimals > 0 && rows_within(tally, max_whole, decimals - 1) + nrare >= nrows)
		decimals--;
	nrows = rows_within(tally, max_whole, decimals);
	while (whole > 0 && rows_within(tally, whole - 1, decimals) + nrare >= nrows)
		whole--;
	for (uint32 nlost = 0; display > 0 && nlost + tally->by_display[display] <= nrare; display--)
		nlost += tally->by_display[display];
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

static bool
all_are_usual(const Tally *tally, Limits limits)
{
	for (int display = limits.display + 1; display <= GBM_DECIMAL_MAX_DISPLAY; display++)
		if (tally->by_display[display] > 0)
			return false;
	return rows_within(tally, limits.whole_digits, limits.decimals) == tally->nvalues;
}

/* Counts the usual values, and collects the strays.  False if those are too many. */
static bool
survey(const Scaler *scaler, const GbmEntries *entries, Tally *usual, uint32 *nstray_rows)
{
	GbmDecimal decimal;

	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;

		uint32 image = entries->slots[i];

		read_image(entries, image, &decimal);
		if (is_usual(&decimal, scaler->limits))
		{
			add_to_tally(usual, &decimal, gbm_entries_image_bytes(entries, image));
			continue;
		}
		CHECK_FOR_INTERRUPTS();
		if (++*nstray_rows > scaler->all.nvalues / 2 ||
		    !gbm_strays_add(scaler->strays, entries, image))
			return false;
	}
	return true;
}

static GbmScaling
scaling_of(const Tally *usual, int scale)
{
	GbmScaling scaling = {.state = GBM_SCALING_USED,
	                      .scale = scale,
	                      .min_display = GBM_DECIMAL_MAX_DISPLAY,
	                      .min_integer = PG_INT64_MAX,
	                      .max_integer = PG_INT64_MIN,
	                      .image_bytes = usual->image_bytes};

	for (int decimals = 0; decimals <= scale; decimals++)
	{
		Bounds bounds = usual->by_decimals[decimals];
		int64 factor = gbm_powers_of_ten[scale - decimals];

		if (bounds.least > bounds.greatest)
			continue;
		scaling.min_integer = Min(scaling.min_integer, bounds.least * factor);
		scaling.max_integer = Max(scaling.max_integer, bounds.greatest * factor);
	}
	for (int display = 0; display <= GBM_DECIMAL_MAX_DISPLAY; display++)
	{
		if (usual->by_display[display] == 0)
			continue;
		scaling.min_display = Min(scaling.min_display, display);
		scaling.max_display = display;
	}
	return scaling;
}

static bool
try_digits(Scaler *scaler, int ndigits, GbmScaling *scaling)
{
	GbmPieces *pieces = scaler->pieces;
	Tally usual = scaler->all;
	uint32 nstray_rows = 0;

	/* A piece leaves room for a copy of its own images, but not for those of many pieces. */
	size_t stray_bytes = pieces->count == 1 ? PG_UINT32_MAX : pieces->memory_bytes / STRAY_SHARE;

	scaler->limits = choose_limits(&scaler->all, ndigits);
	scaler->strays = gbm_strays_create(scaler->type, stray_bytes);
	if (!all_are_usual(&scaler->all, scaler->limits))
	{
		begin_tally(&usual);
		for (int piece = 0; piece < pieces->count; piece++)
			if (!survey(scaler, gbm_pieces_load(pieces, piece), &usual, &nstray_rows))
				return false;
	}
	*scaling = scaling_of(&usual, scaler->limits.decimals);
	gbm_strays_place(scaler->strays, scaling);
	return gbm_scaling_fits(scaling);
}

static void
put_keys(const Scaler *scaler, GbmScaling scaling, GbmEntries *entries)
{
	GbmDecimal decimal;

	for (uint32 i = 0; i < entries->count; i++)
	{
		if (entries->marks[i] != GBM_MARK_VALUE)
			continue;
		read_image(entries, entries->slots[i], &decimal);
		if (is_usual(&decimal, scaler->limits))
			entries->slots[i] =
				gbm_scaled_key(&scaling, integer_of(&decimal, scaling.scale), decimal.display);
		else
			entries->slots[i] = gbm_strays_key(scaler->strays, entries, entries->slots[i]);
	}
}

static GbmScaling
scale_values(Scaler *scaler, GbmBundleWriter *writer)
{
	GbmPieces *pieces = scaler->pieces;
	GbmScaling scaling;

	begin_tally(&scaler->all);
	for (int piece = 0; piece < pieces->count; piece++)
		count_rows(gbm_pieces_load(pieces, piece), &scaler->all);
	if (scaler->all.nvalues == 0)
		return (GbmScaling){.state = GBM_SCALING_USED};
	if (!try_digits(scaler, GBM_DECIMAL_DIGITS, &scaling) &&
	    !try_digits(scaler, SAFE_DIGITS, &scaling))
		return (GbmScaling){.state = GBM_SCALING_DECLINED};
	for (int piece = 0; piece < pieces->count; piece++)
	{
		put_keys(scaler, scaling, gbm_pieces_load(pieces, piece));
		gbm_pieces_keep(pieces);
		gbm_entries_free_images(&pieces->entries);
	}
	gbm_strays_write(scaler->strays, writer);
	return scaling;
}

GbmScaling
gbm_scale_column(const GbmKeyType *type, GbmPieces *pieces, GbmBundleWriter *writer)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpubitmap scaler", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Scaler scaler = {.type = type, .pieces = pieces};
	GbmScaling scaling = scale_values(&scaler, writer);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return scaling;
}
