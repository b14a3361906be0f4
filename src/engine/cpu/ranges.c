/*
 * ranges.c
 *	  Keeping the rows that have a code in one of some ranges.
 */
#include "engine/cpu/ranges.h"

#include "engine/cpu/codes.h"
#include "engine/cpu/split.h"

/* More bitmaps than this are read once through, into a span, instead of piece by piece. */
#define MAX_CURSOR_BITMAPS 32u

#define MAX_SIEVE_BITS (1u << 21)

static void
paint_bitmap(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, uint32_t bitmap,
             void *argument)
{
	const GbmTile *tile = argument;

	(void) bitmap;
	gbm_wah_cursor_paint(ev, blob, cursor, *tile);
}

static void
paint_all(GbmEvaluation *ev, GbmSetReader *reader, GbmTile tile)
{
	gbm_tile_clear(tile);
	gbm_set_reader_sweep(ev, reader, paint_bitmap, &tile);
}

/* Takes a span for all the tiles that are left, or else for as many as there is memory. */
static void
allocate_span(GbmEvaluation *ev, GbmRangeTest *test)
{
	uint32_t ntiles = (ev->end_group - ev->tile_first + ev->tile_groups - 1) / ev->tile_groups;

	for (; ntiles > 1 && test->span.groups == NULL; ntiles = (ntiles + 1) / 2)
	{
		test->span_capacity = ntiles * ev->tile_groups;
		test->span.groups = gbm_evaluation_spare(ev, test->span_capacity * sizeof(uint32_t));
	}

	/* With a span, the reader needs no cursors. */
	test->reader.set.opened = test->span.groups != NULL;
}

static void
filter_equality(GbmEvaluation *ev, GbmRangeTest *test, GbmTile rows)
{
	if (test->reader.set.nbitmaps == 1)
	{
		gbm_set_reader_filter(ev, &test->reader.set, rows, true);
		return;
	}
	if (!test->reader.set.opened && test->reader.set.nbitmaps > MAX_CURSOR_BITMAPS)
		allocate_span(ev, test);

	if (test->span.groups == NULL)
	{
		GbmTile buffer = gbm_tile_take(ev, rows);

		paint_all(ev, &test->reader.set, buffer);
		gbm_tile_keep(ev, rows, buffer.groups, true);
		gbm_tile_give(ev, buffer);
		return;
	}
	if (gbm_tile_end(rows) > gbm_tile_end(test->span))
	{
		test->span.first = ev->tile_first;
		test->span.ngroups = GBM_MIN(test->span_capacity, ev->end_group - ev->tile_first);
		paint_all(ev, &test->reader.set, test->span);
	}
	gbm_tile_keep(ev, rows, gbm_tile_at(test->span, rows), true);
}

/* The sieve is no larger than the rows that are left would justify. */
static void
make_sieve(GbmEvaluation *ev, GbmRangeTest *test, const GbmCodeRange *ranges, uint32_t nranges)
{
	uint64_t least = ranges[0].first;
	uint64_t width = ranges[nranges - 1].last - least;
	uint64_t max_bits = GBM_MIN(MAX_SIEVE_BITS, (uint64_t) (ev->end_group - ev->tile_first) * 256);
	uint32_t shift = 0;

	while (width >> shift >= max_bits)
		shift++;

	size_t nbytes = ((width >> shift) / 32 + 1) * sizeof(uint32_t);
	uint32_t *sieve = gbm_evaluation_spare(ev, nbytes);

	if (sieve == NULL)
		return;
	memset(sieve, 0, nbytes);
	for (uint32_t i = 0; i < nranges; i++)
	{
		uint64_t last = (ranges[i].last - least) >> shift;

		for (uint64_t bit = (ranges[i].first - least) >> shift; bit <= last; bit++)
			sieve[bit / 32] |= 1u << (bit % 32);
		gbm_cpu_step(&ev->call, i);
	}
	test->sieve = sieve;
	test->sieve_shift = shift;
}

/* Lists the codes of a batch that get through the sieve, and their places.  Returns how many. */
static uint32_t
sift(const GbmRangeTest *test, const GbmEdges *edges, GbmDecoder *decoder, uint32_t *places)
{
	const uint32_t *sieve = test->sieve;
	uint32_t shift = test->sieve_shift;
	uint64_t least = edges->ranges[0].first;
	uint64_t width = edges->ranges[edges->count / 2 - 1].last - least;
	uint32_t ncodes = decoder->count;
	uint32_t count = 0;

	for (uint32_t i = 0; i < ncodes; i++)
	{
		uint64_t code = decoder->codes[i];
		uint64_t bit = GBM_MIN(code - least, width) >> shift;

		decoder->codes[count] = code;
		places[count] = i;
		count += (code - least <= width) & (sieve != NULL ? sieve[bit / 32] >> (bit % 32) : 1);
	}
	return count;
}

/* Sets the flags of a batch's codes that are in the ranges. */
static void
flag_listed(const GbmRangeTest *test, GbmDecoder *decoder, uint32_t *flags)
{
	GbmEdges edges = {.count = 2 * test->nranges, .ranges = test->ranges};
	bool is_exact = test->sieve != NULL && test->sieve_shift == 0;
	uint32_t places[GBM_DECODED_ROWS];
	uint32_t buckets[GBM_DECODED_ROWS];
	uint32_t count = sift(test, &edges, decoder, places);

	if (!is_exact)
		gbm_buckets_of(&edges, decoder->codes, count, buckets);
	memset(flags, 0, GBM_FLAG_WORDS * sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++)
		flags[places[i] / 32] |= (is_exact ? 1 : buckets[i] % 2) << (places[i] % 32);
}

/* Looks up each row's code among the ranges. */
static void
filter_decoded(GbmEvaluation *ev, GbmRangeTest *test, GbmTile rows)
{
	const GbmCodeRange *ranges = test->ranges;
	uint32_t flags[GBM_FLAG_WORDS] = {0};
	GbmDecoder decoder;

	if (test->sieve == NULL && test->nranges > 1)
		make_sieve(ev, test, ranges, test->nranges);
	if (test->sieve != NULL && test->sieve_shift == 0 && !gbm_is_computed(test->reader.column) &&
	    gbm_can_probe(ev, &test->reader.set))
	{
		GbmBitTable table = {.words = test->sieve,
		                     .least = (uint32_t) ranges[0].first,
		                     .width =
		                         (uint32_t) (ranges[test->nranges - 1].last - ranges[0].first)};

		gbm_probe_filter(ev, &test->reader.set, &table, rows);
		return;
	}
	gbm_codes_begin(ev, &decoder, &test->reader, rows);
	while (gbm_codes_next(ev, &decoder))
	{
		if (test->nranges == 1)
			ev->simd->flag_range(decoder.codes, decoder.count, ranges[0], flags);
		else
			flag_listed(test, &decoder, flags);
		ev->simd->keep_flagged(decoder.batch.groups, decoder.batch.ngroups, flags);
	}
}

static void
accept_rows(GbmEvaluation *ev, uint32_t bucket, GbmTile rows, void *argument)
{
	uint32_t *accepted = gbm_tile_at(*(const GbmTile *) argument, rows);

	(void) bucket;
	ev->simd->unite(accepted, accepted, rows.groups, rows.ngroups);
}

static void
filter_sliced(GbmEvaluation *ev, GbmRangeTest *test, GbmTile rows)
{
	uint32_t nranges = test->nranges;
	GbmTile accepted;
	GbmSplit split = {
		.reader = &test->reader.set,
		.ncodes = test->reader.column->ncodes,
		.edges = {.count = 2 * nranges, .ranges = test->ranges},
		.null_bucket = GBM_NONE,
		.visit = accept_rows,
		.argument = &accepted,
	};

	/* Each range costs a pass for each slice that it does not share with its neighbours. */
	uint32_t nshared = gbm_slice_count(nranges);
	uint64_t npasses = (uint64_t) nranges * (test->reader.set.nbitmaps - nshared + 1);

	if (nranges > 2 &&
	    npasses * rows.ngroups > (uint64_t) ev->simd->groups_per_decoded_row *
	                                 (ev->simd->count(rows.groups, rows.ngroups) + rows.ngroups))
	{
		filter_decoded(ev, test, rows);
		return;
	}
	accepted = gbm_tile_take(ev, rows);
	gbm_tile_clear(accepted);
	gbm_split(ev, &split, rows);
	memcpy(rows.groups, accepted.groups, rows.ngroups * sizeof(uint32_t));
	gbm_tile_give(ev, accepted);
}

void
gbm_ranges_filter(GbmEvaluation *ev, GbmRangeTest *test, GbmTile rows)
{
	GbmSetReader *set = &test->reader.set;

	if (test->nranges == 0)
		gbm_tile_clear(rows);
	else if (gbm_is_computed(test->reader.column))
		filter_decoded(ev, test, rows);
	else if (gbm_set_reader_is_sliced(ev, set))
		filter_sliced(ev, test, rows);
	else
	{
		if (set->ranges == NULL)
			*set = gbm_set_reader_of_codes(set->blob, test->ranges, test->nranges);
		filter_equality(ev, test, rows);
	}
}
