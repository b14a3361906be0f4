/*
 * hidden_rows.c
 *	  Turns verdicts into positions, and positions into base bitmaps.
 *
 * A base is a bitmap set, followed by a guide that lets a single position be tested quickly:
 *
 *		uint32 words[nwords];
 *		uint32 starts[2];
 *		uint32 guide[];		  the group at which every GUIDE_WORDS-th word starts
 *		uint32 nwords;
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/wah.h"
#include "visibility/hidden_rows.h"

#define GUIDE_WORDS 32
#define FIRST_CAPACITY 64

static uint32
base_word_count(const GbmDerived *base)
{
	return ((const uint32 *) base->bytes)[base->nbytes / sizeof(uint32) - 1];
}

static uint32
guide_length(uint32 nwords)
{
	return (nwords + GUIDE_WORDS - 1) / GUIDE_WORDS;
}

static bool
base_has(const GbmDerived *base, uint32 position)
{
	const uint32 *words = base->bytes;
	uint32 nwords = base_word_count(base);
	const uint32 *guide = words + nwords + 2;
	uint32 group = position / GBM_GROUP_BITS;
	uint32 low = 0;

	for (uint32 high = guide_length(nwords); high - low > 1;)
	{
		uint32 middle = low + (high - low) / 2;

		if (guide[middle] <= group)
			low = middle;
		else
			high = middle;
	}
	for (uint32 i = low * GUIDE_WORDS, end = guide[low]; i < nwords; i++)
	{
		end += gbm_wah_length(words[i]);
		if (end > group)
			return (gbm_wah_bits(words[i]) >> position % GBM_GROUP_BITS & 1) != 0;
	}
	return false;
}

GbmBlobInfo
gbm_hidden_base_info(const GbmHiddenRows *rows, const GbmSegment *segment)
{
	return (GbmBlobInfo){.id = rows->base->id,
	                     .nbytes = (base_word_count(rows->base) + 2) * sizeof(uint32),
	                     .kind = GBM_BLOB_BITMAPS,
	                     .nrows = segment->nrows,
	                     .nbitmaps = 1};
}

/*
 * Verdicts come and go while a base is made, so two processes may make different ones for the same
 * segment and round.  The making itself is therefore an input of the id.  Its upper half is the
 * segment's, since that picks the card.
 */
static GbmBlobId
new_base_id(const GbmSegment *segment)
{
	static uint64 nmade;
	GbmBlobId row_map = gbm_blob_id(&segment->row_map);
	uint64 inputs[] = {row_map.high, row_map.low, MyProcPid, MyStartTimestamp, nmade++};

	return (GbmBlobId){row_map.high,
	                   gbm_derived_id(GBM_DERIVE_HIDDEN_ROWS, inputs, sizeof(inputs)).low};
}

/* Completes a base whose words are in place, and returns its size in words. */
static uint32
append_guide(uint32 *words, uint32 nwords)
{
	uint32 *next = words + nwords;

	*next++ = 0;
	*next++ = nwords;
	for (uint32 i = 0, group = 0; i < nwords; group += gbm_wah_length(words[i++]))
	{
		if (i % GUIDE_WORDS == 0)
			*next++ = group;
	}
	*next++ = nwords;
	return next - words;
}

void
gbm_hidden_rows_fold(GbmHiddenRows *rows, const GbmSegment *segment)
{
	uint32 ngroups = GBM_GROUP_COUNT(segment->nrows);
	uint32 *groups = palloc0((ngroups + guide_length(ngroups) + 3) * sizeof(uint32));

	Assert(rows->nchanges > 0);
	if (rows->base != NULL &&
	    !gbm_wah_expand(rows->base->bytes, base_word_count(rows->base), groups, ngroups))
		elog(ERROR, "gpubitmap found a bitmap of hidden rows that is longer than its segment");
	for (uint32 i = 0; i < rows->nchanges; i++)
	{
		GbmChange change = rows->changes[i];

		groups[change.position / GBM_GROUP_BITS] |= 1u << change.position % GBM_GROUP_BITS;
		rows->base_round = Max(rows->base_round, change.round);
	}

	Size nbytes = append_guide(groups, gbm_wah_compress(groups, ngroups, groups)) * sizeof(uint32);

	rows->base = gbm_derived_wrap(new_base_id(segment), repalloc(groups, nbytes), nbytes);
	rows->nbase_rows += rows->nchanges;
	rows->nchanges = 0;
}

void
gbm_hidden_rows_go_back(GbmHiddenRows *rows, GbmRound round)
{
	GbmChange *kept = palloc(rows->nchanges * sizeof(GbmChange));
	uint32 nkept = 0;

	for (uint32 i = 0; i < rows->nchanges; i++)
	{
		if (rows->changes[i].round <= round)
			kept[nkept++] = rows->changes[i];
	}
	rows->changes = kept;
	rows->nchanges = nkept;
}

void
gbm_hider_begin(GbmHider *hider, GbmHiddenRows *rows, Relation index, const GbmSegment *segment)
{
	hider->rows = rows;
	hider->found = NULL;
	hider->nfound = hider->capacity = 0;
	gbm_block_finder_open(&hider->finder, index, segment);
}

static void
note_found(GbmHider *hider, GbmChange change)
{
	if (hider->nfound == hider->capacity)
	{
		hider->capacity = Max(FIRST_CAPACITY, 2 * hider->capacity);
		hider->found = hider->found == NULL
		                   ? palloc(hider->capacity * sizeof(GbmChange))
		                   : repalloc(hider->found, hider->capacity * sizeof(GbmChange));
	}
	hider->found[hider->nfound++] = change;
}

bool
gbm_hider_add(GbmHider *hider, const GbmSettledPage *page)
{
	GbmBlockFinder *finder = &hider->finder;
	const GbmDerived *base = hider->rows->base;
	uint16 offsets[GBM_MAX_OFFSET];

	if (page->block < finder->segment->first_block)
		return true;
	if (!gbm_block_finder_seek(finder, page->block))
		return false;
	if (finder->block != page->block)
		return true;
	if (!gbm_block_finder_offsets(finder, offsets))
		return false;
	for (uint32 i = 0; i < finder->nrows; i++)
	{
		uint32 position = finder->first_position + i;

		if (!gbm_verdict_has(&page->verdict, offsets[i]) &&
		    (base == NULL || !base_has(base, position)))
			note_found(hider, (GbmChange){position, page->round});
	}
	return true;
}

/* A position that was hidden already keeps its earlier round. */
void
gbm_hider_flush(GbmHider *hider)
{
	GbmHiddenRows *rows = hider->rows;

	if (hider->nfound == 0)
		return;

	GbmChange *merged = palloc((rows->nchanges + hider->nfound) * sizeof(GbmChange));
	uint32 nmerged = 0;
	uint32 next = 0;

	for (uint32 i = 0; i < hider->nfound; i++)
	{
		while (next < rows->nchanges && rows->changes[next].position <= hider->found[i].position)
			merged[nmerged++] = rows->changes[next++];
		if (nmerged == 0 || merged[nmerged - 1].position != hider->found[i].position)
			merged[nmerged++] = hider->found[i];
	}
	while (next < rows->nchanges)
		merged[nmerged++] = rows->changes[next++];
	rows->changes = merged;
	rows->nchanges = nmerged;
	hider->nfound = 0;
}
