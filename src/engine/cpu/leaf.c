/*
 * leaf.c
 *	  The leaves that test a column: GBM_OP_CODES, GBM_OP_NULLS and GBM_OP_MAPPED.
 */
#include "engine/cpu/leaf.h"

#include "engine/cpu/decoder.h"
#include "engine/cpu/map.h"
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
allocate_span(GbmEvaluation *ev, GbmLeaf *leaf)
{
	uint32_t ntiles = (ev->end_group - ev->tile_first + ev->tile_groups - 1) / ev->tile_groups;

	for (; ntiles > 1 && leaf->span.groups == NULL; ntiles = (ntiles + 1) / 2)
	{
		leaf->span_capacity = ntiles * ev->tile_groups;
		leaf->span.groups = gbm_evaluation_spare(ev, leaf->span_capacity * sizeof(uint32_t));
	}

	/* With a span, the reader needs no cursors. */
	leaf->reader.set.opened = leaf->span.groups != NULL;
}

static void
filter_equality(GbmEvaluation *ev, GbmLeaf *leaf, GbmTile rows)
{
	if (leaf->reader.set.nbitmaps == 1)
	{
		gbm_set_reader_filter(ev, &leaf->reader.set, rows, true);
		return;
	}
	if (!leaf->reader.set.opened && leaf->reader.set.nbitmaps > MAX_CURSOR_BITMAPS)
		allocate_span(ev, leaf);

	if (leaf->span.groups == NULL)
	{
		GbmTile buffer = gbm_tile_take(ev, rows);

		paint_all(ev, &leaf->reader.set, buffer);
		gbm_tile_keep(ev, rows, buffer.groups, true);
		gbm_tile_give(ev, buffer);
		return;
	}
	if (gbm_tile_end(rows) > gbm_tile_end(leaf->span))
	{
		leaf->span.first = ev->tile_first;
		leaf->span.ngroups = GBM_MIN(leaf->span_capacity, ev->end_group - ev->tile_first);
		paint_all(ev, &leaf->reader.set, leaf->span);
	}
	gbm_tile_keep(ev, rows, gbm_tile_at(leaf->span, rows), true);
}

/* The sieve is no larger than the rows that are left would justify. */
static void
make_sieve(GbmEvaluation *ev, GbmLeaf *leaf, const GbmCodeRange *ranges, uint32_t nranges)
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
	leaf->sieve = sieve;
	leaf->sieve_shift = shift;
}

/* Lists the codes of a batch that get through the sieve, and their places.  Returns how many. */
static uint32_t
sift(const GbmLeaf *leaf, const GbmEdges *edges, GbmDecoder *decoder, uint32_t *places)
{
	const uint32_t *sieve = leaf->sieve;
	uint32_t shift = leaf->sieve_shift;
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

/* Keeps the rows of a batch whose numbers are listed. */
static void
keep_places(GbmTile rows, const uint32_t *places, uint32_t count)
{
	uint64_t flags[GBM_DECODED_ROWS / 32 + 2] = {0};
	uint32_t place = 0;

	for (uint32_t i = 0; i < count; i++)
		flags[places[i] / 32] |= UINT64_C(1) << (places[i] % 32);
	for (uint32_t group = 0; group < rows.ngroups; group++)
	{
		uint64_t wanted = (flags[place / 32] | flags[place / 32 + 1] << 32) >> (place % 32);
		uint32_t kept = 0;

		if (rows.groups[group] == GBM_LITERAL_MASK)
		{
			kept = (uint32_t) wanted & GBM_LITERAL_MASK;
			place += GBM_GROUP_BITS;
		}
		else
		{
			for (uint32_t rest = rows.groups[group]; rest != 0;
			     rest &= rest - 1, wanted >>= 1, place++)
				kept |= rest & -rest & -(uint32_t) (wanted & 1);
		}
		rows.groups[group] = kept;
	}
}

/* Looks up each row's code among the ranges. */
static void
filter_decoded(GbmEvaluation *ev, GbmLeaf *leaf, const GbmEdges *edges, GbmTile rows)
{
	uint32_t places[GBM_DECODED_ROWS] = {0};
	uint32_t buckets[GBM_DECODED_ROWS];
	GbmDecoder decoder;

	gbm_decoder_begin(ev, &decoder, &leaf->reader, rows);
	if (leaf->sieve == NULL)
		make_sieve(ev, leaf, edges->ranges, edges->count / 2);

	while (gbm_decoder_next(ev, &decoder))
	{
		uint32_t count = sift(leaf, edges, &decoder, places);

		if (leaf->sieve == NULL || leaf->sieve_shift > 0)
		{
			uint32_t nsifted = count;

			gbm_buckets_of(edges, decoder.codes, nsifted, buckets);
			count = 0;
			for (uint32_t i = 0; i < nsifted; i++)
			{
				places[count] = places[i];
				count += buckets[i] % 2;
			}
		}
		keep_places(decoder.batch, places, count);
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
filter_sliced(GbmEvaluation *ev, GbmLeaf *leaf, const GbmEdges *edges, GbmTile rows)
{
	uint32_t nranges = edges->count / 2;
	GbmTile accepted;
	GbmSplit split = {
		.reader = &leaf->reader.set,
		.ncodes = leaf->reader.column->ncodes,
		.edges = *edges,
		.null_bucket = GBM_NONE,
		.visit = accept_rows,
		.argument = &accepted,
	};

	/* Each range costs a pass for each slice that it does not share with its neighbours. */
	uint32_t nshared = gbm_slice_count(nranges);
	uint64_t npasses = (uint64_t) nranges * (leaf->reader.set.nbitmaps - nshared + 1);

	if (nranges > 2 &&
	    npasses * rows.ngroups > (uint64_t) ev->simd->groups_per_decoded_row *
	                                 (ev->simd->count(rows.groups, rows.ngroups) + rows.ngroups))
	{
		filter_decoded(ev, leaf, edges, rows);
		return;
	}
	accepted = gbm_tile_take(ev, rows);
	gbm_tile_clear(accepted);
	gbm_split(ev, &split, rows);
	memcpy(rows.groups, accepted.groups, rows.ngroups * sizeof(uint32_t));
	gbm_tile_give(ev, accepted);
}

static void
filter_ranges(GbmEvaluation *ev, GbmLeaf *leaf, const GbmCodeRange *ranges, uint32_t nranges,
              GbmTile rows)
{
	GbmSetReader *set = &leaf->reader.set;
	GbmEdges edges = {.count = 2 * nranges, .ranges = ranges};

	if (gbm_is_computed(leaf->reader.column))
		filter_decoded(ev, leaf, &edges, rows);
	else if (gbm_set_reader_is_sliced(ev, set))
		filter_sliced(ev, leaf, &edges, rows);
	else
	{
		if (set->ranges == NULL)
			*set = gbm_set_reader_of_codes(set->blob, ranges, nranges);
		filter_equality(ev, leaf, rows);
	}
}

/* Keeps the rows whose codes the map holds, or with no map those that are NULL. */
static void
filter_each_code(GbmEvaluation *ev, GbmLeaf *leaf, const GbmMapTable *map, GbmTile rows)
{
	uint32_t places[GBM_DECODED_ROWS] = {0};
	GbmDecoder decoder;

	gbm_decoder_begin(ev, &decoder, &leaf->reader, rows);
	while (gbm_decoder_next(ev, &decoder))
	{
		uint32_t count = 0;

		for (uint32_t i = 0; i < decoder.count; i++)
		{
			uint64_t code = decoder.codes[i];

			places[count] = i;
			count += map != NULL ? gbm_map_holds(map, code) : code == GBM_NULL_CODE;
		}
		keep_places(decoder.batch, places, count);
	}
}

void
gbm_leaf_filter(GbmEvaluation *ev, const GbmNode *node, GbmLeaf *leaf, GbmTile rows)
{
	if (leaf->reader.column == NULL)
		leaf->reader = gbm_column_reader(ev, node->operand);

	if (node->op == GBM_OP_CODES)
		filter_ranges(ev, leaf, &ev->request->ranges[node->first_range], node->nranges, rows);
	else if (node->op == GBM_OP_MAPPED)
		filter_each_code(ev, leaf, gbm_map_get(ev, node->first_range), rows);
	else if (gbm_is_computed(leaf->reader.column))
		filter_each_code(ev, leaf, NULL, rows);
	else
	{
		leaf->reader.set.nbitmaps = GBM_NULL_BITMAP + 1;
		gbm_set_reader_filter(ev, &leaf->reader.set, rows, true);
	}
}
