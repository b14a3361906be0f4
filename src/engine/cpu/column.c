/*
 * column.c
 *	  Reading several bitmaps of one set, and a column's slices.
 */
#include "engine/cpu/column.h"

/* A group that is read by itself costs a line of memory, with no help from prefetching. */
#define PICKED_GROUP_COST 40u

/* The groups of a slices' extent in which some rows are, if those are few. */
typedef struct Picks
{
	uint32_t cost; /* as so many groups that are read in a row */
	uint32_t count;
	uint32_t places[GBM_MAX_TILE_GROUPS / PICKED_GROUP_COST + GBM_VECTOR_GROUPS];
} Picks;

GbmSetReader
gbm_set_reader_of_first(uint32_t blob, uint32_t nbitmaps)
{
	return (GbmSetReader){.blob = blob, .nbitmaps = nbitmaps, .nranges = 1};
}

GbmSetReader
gbm_set_reader_of_codes(uint32_t blob, const GbmCodeRange *ranges, uint32_t nranges)
{
	GbmSetReader reader = {.blob = blob, .ranges = ranges, .nranges = nranges};

	for (uint32_t i = 0; i < nranges; i++)
		reader.nbitmaps += (uint32_t) (ranges[i].last - ranges[i].first) + 1;
	return reader;
}

static inline uint32_t
first_bitmap(const GbmSetReader *reader, uint32_t range)
{
	return reader->ranges ? GBM_FIRST_CODE_BITMAP + (uint32_t) reader->ranges[range].first : 0;
}

static inline uint32_t
last_bitmap(const GbmSetReader *reader, uint32_t range)
{
	return reader->ranges ? GBM_FIRST_CODE_BITMAP + (uint32_t) reader->ranges[range].last
	                      : reader->nbitmaps - 1;
}

static void
open_reader(GbmEvaluation *ev, GbmSetReader *reader)
{
	uint32_t last = last_bitmap(reader, reader->nranges - 1);
	GbmWahCursor *cursor = NULL;

	if (ev->tile_first + ev->tile_groups < ev->end_group)
		cursor = gbm_evaluation_spare(ev, reader->nbitmaps * sizeof(GbmWahCursor));
	reader->opened = true;
	reader->cursors = cursor;
	for (uint32_t range = 0; cursor != NULL && range < reader->nranges; range++)
	{
		for (uint32_t i = first_bitmap(reader, range); i <= last_bitmap(reader, range); i++)
			*cursor++ = gbm_wah_cursor_open(ev, reader->blob, i, last);
	}
}

/* Where the words of the bitmaps up to "last" end, as far as the buffered table tells. */
static uint32_t
buffered_end_word(const GbmEvaluation *ev, uint32_t last)
{
	const GbmBuffered *buffered = &ev->buffered_starts;
	const GbmBlobInfo *info = &ev->request->blobs[buffered->blob];
	uint64_t nwords = info->nbytes / sizeof(uint32_t) - info->nbitmaps - 1;
	uint32_t end = ev->starts[GBM_MIN(last + 1 - buffered->first, buffered->count - 1)];

	return (uint32_t) GBM_MIN(end, nwords);
}

/* Is the bitmap known to have no bit in the current tile? */
static inline bool
is_idle(const GbmEvaluation *ev, const GbmWahCursor *cursor)
{
	uint32_t group = cursor->group;

	if (cursor->in_ones && group > ev->tile_first)
		return false;
	return cursor->word == cursor->end_word || group >= ev->tile_first + ev->tile_groups;
}

void
gbm_set_reader_sweep(GbmEvaluation *ev, GbmSetReader *reader, GbmBitmapVisitor visit,
                     void *argument)
{
	uint32_t blob = reader->blob;
	uint32_t very_last = last_bitmap(reader, reader->nranges - 1);
	uint32_t index = 0;

	if (!reader->opened)
		open_reader(ev, reader);
	ev->read_ahead_blob = blob;

	for (uint32_t range = 0; range < reader->nranges; range++)
	{
		uint32_t last = last_bitmap(reader, range);

		for (uint32_t bitmap = first_bitmap(reader, range); bitmap <= last; bitmap++, index++)
		{
			GbmWahCursor fresh;

			if (reader->cursors != NULL && is_idle(ev, &reader->cursors[index]))
				continue;
			if (reader->cursors != NULL)
				ev->read_ahead_end = reader->cursors[index + (last - bitmap)].end_word;
			else
			{
				fresh = gbm_wah_cursor_open(ev, blob, bitmap, very_last);
				ev->read_ahead_end = buffered_end_word(ev, last);
			}
			visit(ev, blob, reader->cursors ? &reader->cursors[index] : &fresh, bitmap, argument);
			gbm_cpu_work(&ev->call, 4);
		}
	}
	gbm_cpu_work(&ev->call, reader->nbitmaps);
	ev->read_ahead_blob = GBM_NONE;
}

const uint32_t *
gbm_set_reader_expand(GbmEvaluation *ev, GbmSetReader *reader, uint32_t index, GbmTile tile)
{
	uint32_t first = first_bitmap(reader, 0);
	uint32_t last = last_bitmap(reader, 0);

	if (!reader->opened)
		open_reader(ev, reader);
	if (reader->cursors != NULL)
		return gbm_wah_cursor_expand(ev, reader->blob, &reader->cursors[index], tile);

	/* Slices are wanted from the last to the first, so fetch the table from its start. */
	if (!gbm_is_buffered(&ev->buffered_starts, reader->blob, first + index, 2))
		gbm_wah_cursor_open(ev, reader->blob, first, last);

	GbmWahCursor fresh = gbm_wah_cursor_open(ev, reader->blob, first + index, last);

	return gbm_wah_cursor_expand(ev, reader->blob, &fresh, tile);
}

void
gbm_set_reader_filter(GbmEvaluation *ev, GbmSetReader *reader, GbmTile rows, bool set)
{
	GbmTile buffer = gbm_tile_take(ev, rows);

	gbm_tile_keep(ev, rows, gbm_set_reader_expand(ev, reader, 0, buffer), set);
	gbm_tile_give(ev, buffer);
}

/* ORs the bitmap of each code into the slices of the bits that the code has. */
static void
slice_equality(GbmEvaluation *ev, GbmSlices *slices)
{
	GbmTile buffer = gbm_tile_take(ev, slices->extent);

	for (uint32_t i = GBM_FIRST_CODE_BITMAP; i <= slices->nslices; i++)
	{
		GbmTile slice = gbm_tile_take(ev, slices->extent);

		gbm_tile_clear(slice);
		slices->bitmaps[i] = slices->buffers[i] = slice.groups;
	}
	for (uint32_t code = 1; GBM_FIRST_CODE_BITMAP + code < slices->reader->nbitmaps; code++)
	{
		const uint32_t *groups =
			gbm_set_reader_expand(ev, slices->reader, GBM_FIRST_CODE_BITMAP + code, buffer);

		for (uint32_t rest = code; rest != 0 && groups != gbm_tile_zeros; rest &= rest - 1)
		{
			uint32_t *slice = slices->buffers[GBM_FIRST_CODE_BITMAP + __builtin_ctz(rest)];

			ev->simd->unite(slice, slice, groups, buffer.ngroups);
		}
	}
	gbm_tile_give(ev, buffer);
}

void
gbm_slices_begin(GbmEvaluation *ev, GbmSlices *slices, GbmSetReader *reader, GbmTile extent)
{
	slices->reader = reader;
	slices->extent = extent;
	slices->nslices = gbm_set_reader_slice_count(ev, reader);
	for (uint32_t i = 0; i <= slices->nslices; i++)
	{
		slices->bitmaps[i] = NULL;
		slices->buffers[i] = NULL;
		slices->picking_costs[i] = 0;
	}
	if (!gbm_set_reader_is_sliced(ev, reader) && slices->nslices > 0)
		slice_equality(ev, slices);
}

void
gbm_slices_end(GbmEvaluation *ev, GbmSlices *slices)
{
	for (uint32_t i = 0; i <= slices->nslices; i++)
	{
		if (slices->buffers[i] != NULL)
			gbm_tile_give(ev, (GbmTile){.groups = slices->buffers[i]});
	}
}

static void
list_picks(GbmEvaluation *ev, const GbmSlices *slices, GbmTile part, Picks *picks)
{
	uint32_t limit = slices->extent.ngroups / PICKED_GROUP_COST;

	picks->count = ev->call.host->resident != NULL
	                   ? ev->simd->list_groups(part.groups, part.ngroups, limit, picks->places)
	                   : limit + 1;
	picks->cost = 1 + part.ngroups / 8 + picks->count * PICKED_GROUP_COST;
	for (uint32_t i = 0; i < picks->count && picks->count <= limit; i++)
		picks->places[i] += part.first - slices->extent.first;
}

static bool
is_whole(const GbmSlices *slices, uint32_t bitmap)
{
	return slices->bitmaps[bitmap] != NULL && slices->picking_costs[bitmap] == 0;
}

/* Reads just the picks, until such reads have cost as much as the whole extent does. */
static void
read_bitmap(GbmEvaluation *ev, GbmSlices *slices, uint32_t bitmap, const Picks *picks)
{
	GbmSetReader *reader = slices->reader;
	GbmTile buffer = slices->extent;

	if (!reader->opened)
		open_reader(ev, reader);
	if (slices->buffers[bitmap] == NULL)
		slices->buffers[bitmap] = gbm_tile_take(ev, buffer).groups;
	slices->bitmaps[bitmap] = buffer.groups = slices->buffers[bitmap];
	slices->picking_costs[bitmap] += picks->cost;
	gbm_cpu_work(&ev->call, picks->count);
	if (slices->picking_costs[bitmap] <= buffer.ngroups && reader->cursors != NULL &&
	    gbm_wah_cursor_pick(ev, reader->blob, &reader->cursors[bitmap], buffer, picks->places,
	                        picks->count))
		return;

	slices->picking_costs[bitmap] = 0;
	slices->bitmaps[bitmap] = gbm_set_reader_expand(ev, reader, bitmap, buffer);
	if (slices->bitmaps[bitmap] != buffer.groups)
	{
		gbm_tile_give(ev, buffer);
		slices->buffers[bitmap] = NULL;
	}
}

const uint32_t *
gbm_slices_get(GbmEvaluation *ev, GbmSlices *slices, uint32_t bitmap, GbmTile part)
{
	if (!is_whole(slices, bitmap))
	{
		Picks picks;

		list_picks(ev, slices, part, &picks);
		read_bitmap(ev, slices, bitmap, &picks);
	}
	if (slices->buffers[bitmap] == NULL)
		return slices->bitmaps[bitmap];
	return slices->bitmaps[bitmap] + (part.first - slices->extent.first);
}

void
gbm_slices_get_all(GbmEvaluation *ev, GbmSlices *slices)
{
	Picks picks;

	list_picks(ev, slices, slices->extent, &picks);
	for (uint32_t i = 0; i <= slices->nslices; i++)
	{
		if (!is_whole(slices, i))
			read_bitmap(ev, slices, i, &picks);
	}
}
