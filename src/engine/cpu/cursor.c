/*
 * cursor.c
 *	  Reading one compressed bitmap forwards, a tile at a time.
 *
 * The words are unchecked.  Every loop consumes a word on each turn and stops at the tile's end,
 * so damage can give wrong bits but nothing worse.
 */
#include "engine/cpu/cursor.h"

#include "engine/wah.h"

/* Fewer words than this are not worth a read of their own. */
#define SHORT_READ_WORDS 256u
#define READ_AHEAD_WORDS 2048u

/* A bitmap that is within this many words of one for each group is read straight into tiles. */
#define DENSE_SLACK_WORDS 64u

/* In any other, seeking more groups of a tile than this takes longer than expanding it. */
#define MAX_SOUGHT_GROUPS 32u

GbmWahCursor
gbm_wah_cursor_open(GbmEvaluation *ev, uint32_t blob, uint32_t bitmap, uint32_t last_bitmap)
{
	const GbmBlobInfo *info = &ev->request->blobs[blob];
	uint64_t nwords = info->nbytes / sizeof(uint32_t) - info->nbitmaps - 1;
	GbmBuffered *buffered = &ev->buffered_starts;

	if (!gbm_is_buffered(buffered, blob, bitmap, 2))
	{
		*buffered =
			(GbmBuffered){blob, bitmap, GBM_MIN(last_bitmap - bitmap + 2, GBM_BUFFERED_STARTS)};
		gbm_evaluation_read(ev, blob, (nwords + bitmap) * sizeof(uint32_t),
		                    buffered->count * sizeof(uint32_t), ev->starts);
	}

	GbmWahCursor cursor = {.word = ev->starts[bitmap - buffered->first],
	                       .end_word = ev->starts[bitmap - buffered->first + 1]};

	if (cursor.end_word < cursor.word || cursor.end_word > nwords ||
	    cursor.end_word - cursor.word > ev->ngroups)
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a bitmap table is damaged");
	return cursor;
}

/* Records that the last of some words was consumed, and ended at the given group. */
static inline void
advance(GbmEvaluation *ev, GbmWahCursor *cursor, const uint32_t *words, uint32_t nwords,
        uint32_t group)
{
	cursor->word += nwords;
	if ((uint64_t) group + (cursor->end_word - cursor->word) > ev->ngroups)
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a bitmap is longer than its segment");
	cursor->group = group;
	cursor->in_ones = gbm_wah_is_one_fill(words[nwords - 1]);
	gbm_cpu_work(&ev->call, 4 + nwords / 2);
}

static inline bool
has_words_before(const GbmWahCursor *cursor, uint32_t group)
{
	return cursor->group < group && cursor->word < cursor->end_word;
}

/* The bitmap is one word for each group, but for this many. */
static inline uint32_t
slack_words(const GbmEvaluation *ev, const GbmWahCursor *cursor)
{
	return (ev->ngroups - cursor->group) - (cursor->end_word - cursor->word);
}

/* NULL unless the blob is in memory. */
static inline const uint32_t *
resident_words(const GbmEvaluation *ev, uint32_t blob)
{
	return ev->call.host->resident != NULL ? ev->call.host->resident[blob] : NULL;
}

/* Reads about as many words as should reach end_group, if they are spread evenly. */
static void
read_words(GbmEvaluation *ev, uint32_t blob, const GbmWahCursor *cursor, uint32_t end_group)
{
	uint32_t nleft = cursor->end_word - cursor->word;
	uint32_t ngroups = end_group - cursor->group;
	uint32_t count = nleft;

	if (nleft > SHORT_READ_WORDS)
	{
		uint64_t share = (uint64_t) nleft * ngroups / (ev->ngroups - cursor->group);

		count = (uint32_t) GBM_MIN(share + share / 16 + SHORT_READ_WORDS / 2, GBM_MAX_TILE_GROUPS);
		count = GBM_MIN(count, GBM_MIN(nleft, ngroups));
	}
	else if (ev->read_ahead_blob == blob && ev->read_ahead_end > cursor->end_word)
		count = GBM_MIN(ev->read_ahead_end - cursor->word, READ_AHEAD_WORDS);

	ev->buffered_words = (GbmBuffered){blob, cursor->word, count};
	gbm_evaluation_read(ev, blob, (uint64_t) cursor->word * sizeof(uint32_t),
	                    count * sizeof(uint32_t), ev->words);
}

/* The cursor's next words, at least one. */
static inline const uint32_t *
peek(GbmEvaluation *ev, uint32_t blob, const GbmWahCursor *cursor, uint32_t end_group,
     uint32_t *nwords)
{
	const GbmBuffered *buffered = &ev->buffered_words;
	const uint32_t *resident = resident_words(ev, blob);

	if (resident != NULL)
	{
		*nwords = GBM_MIN(cursor->end_word - cursor->word, GBM_MAX_TILE_GROUPS);
		return resident + cursor->word;
	}
	if (!gbm_is_buffered(buffered, blob, cursor->word, 1))
		read_words(ev, blob, cursor, end_group);
	*nwords = GBM_MIN(cursor->end_word, buffered->first + buffered->count) - cursor->word;
	return ev->words + (cursor->word - buffered->first);
}

static inline void
seek(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, uint32_t target)
{
	while (has_words_before(cursor, target))
	{
		uint32_t group = cursor->group;
		uint32_t nwords;

		if (slack_words(ev, cursor) == 0)
		{
			nwords = GBM_MIN(target, ev->ngroups) - group;
			*cursor =
				(GbmWahCursor){cursor->word + nwords, cursor->end_word, group + nwords, false};
			return;
		}

		const uint32_t *words = peek(ev, blob, cursor, target, &nwords);

		nwords = ev->simd->skip(words, nwords, &group, target);
		advance(ev, cursor, words, nwords, group);
	}
}

/* After a seek to its start: how many of the tile's groups the current fill of ones covers. */
static inline uint32_t
leading_ones(const GbmWahCursor *cursor, GbmTile tile)
{
	uint32_t group = cursor->group;

	return cursor->in_ones && group > tile.first ? GBM_MIN(group - tile.first, tile.ngroups) : 0;
}

bool
gbm_wah_cursor_reaches(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile tile)
{
	seek(ev, blob, cursor, tile.first);
	return has_words_before(cursor, gbm_tile_end(tile)) || leading_ones(cursor, tile) > 0;
}

bool
gbm_wah_cursor_pick(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile tile,
                    const uint32_t *places, uint32_t count)
{
	seek(ev, blob, cursor, tile.first);
	if (!has_words_before(cursor, gbm_tile_end(tile)))
		return false;

	const uint32_t *words = resident_words(ev, blob);
	GbmWahCursor ahead = *cursor;

	/* This loop is so short that the processor waits for many of its loads at once. */
	if (ahead.group == tile.first && slack_words(ev, &ahead) == 0)
	{
		for (uint32_t i = 0; i < count; i++)
			tile.groups[places[i]] = gbm_wah_bits(words[ahead.word + places[i]]);
		return true;
	}

	/* Seeking passes over every word, so it beats only the painting of many fills. */
	if (slack_words(ev, &ahead) <= DENSE_SLACK_WORDS || count > MAX_SOUGHT_GROUPS)
		return false;
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t group = tile.first + places[i];

		seek(ev, blob, &ahead, group);
		if (ahead.group > group)
			tile.groups[places[i]] = ahead.in_ones ? GBM_LITERAL_MASK : 0;
		else
			tile.groups[places[i]] =
				ahead.word < ahead.end_word ? gbm_wah_bits(words[ahead.word]) : 0;
	}
	return true;
}

void
gbm_wah_cursor_paint(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile tile)
{
	seek(ev, blob, cursor, tile.first);
	gbm_tile_set_range(tile, 0, (tile.first + leading_ones(cursor, tile)) * GBM_GROUP_BITS);

	while (has_words_before(cursor, gbm_tile_end(tile)))
	{
		uint32_t at = cursor->group - tile.first;
		uint32_t nwords;
		const uint32_t *words = peek(ev, blob, cursor, gbm_tile_end(tile), &nwords);

		nwords = ev->simd->paint(words, nwords, &at, tile.ngroups, tile.groups);
		advance(ev, cursor, words, nwords, tile.first + at);
	}
}

/* Expands the tile's first groups, as far as they have a word each.  Returns how many. */
static uint32_t
expand_dense(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile tile)
{
	uint32_t nwords = GBM_MIN(cursor->end_word - cursor->word, tile.ngroups);

	const uint32_t *resident = resident_words(ev, blob);
	const uint32_t *words = resident != NULL ? resident + cursor->word : tile.groups;

	if (resident == NULL)
		gbm_evaluation_read(ev, blob, (uint64_t) cursor->word * sizeof(uint32_t),
		                    nwords * sizeof(uint32_t), tile.groups);
	else
		gbm_cpu_work(&ev->call, nwords / 4);

	uint32_t done = ev->simd->expand(words, nwords, tile.groups) & ~(GBM_VECTOR_GROUPS - 1);

	/* Words that were expanded beyond that are literals now, with the same bits. */
	*cursor = (GbmWahCursor){cursor->word + done, cursor->end_word, tile.first + done, false};
	if (done < nwords && resident == NULL)
	{
		ev->buffered_words = (GbmBuffered){blob, cursor->word, nwords - done};
		memcpy(ev->words, tile.groups + done, (nwords - done) * sizeof(uint32_t));
	}
	return done;
}

const uint32_t *
gbm_wah_cursor_expand(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile tile)
{
	uint32_t done = 0;

	if (!gbm_wah_cursor_reaches(ev, blob, cursor, tile))
		return gbm_tile_zeros;
	if (leading_ones(cursor, tile) == tile.ngroups)
		return gbm_tile_ones;

	if (cursor->group == tile.first && slack_words(ev, cursor) <= DENSE_SLACK_WORDS &&
	    cursor->end_word - cursor->word > SHORT_READ_WORDS)
		done = expand_dense(ev, blob, cursor, tile);
	if (done < tile.ngroups)
	{
		GbmTile rest = {tile.groups + done, tile.first + done, tile.ngroups - done};

		gbm_tile_clear(rest);
		gbm_wah_cursor_paint(ev, blob, cursor, rest);
	}
	return tile.groups;
}

static inline void
label_groups(GbmTile rows, uint32_t first, uint32_t end, uint32_t bits, uint32_t label,
             uint32_t *labels)
{
	for (uint32_t group = first; group < end; group++)
	{
		for (uint32_t rest = bits & rows.groups[group]; rest != 0; rest &= rest - 1)
			labels[32 * group + (uint32_t) __builtin_ctz(rest)] = label;
	}
}

void
gbm_wah_cursor_label(GbmEvaluation *ev, uint32_t blob, GbmWahCursor *cursor, GbmTile rows,
                     uint32_t label, uint32_t *labels)
{
	seek(ev, blob, cursor, rows.first);
	label_groups(rows, 0, leading_ones(cursor, rows), GBM_LITERAL_MASK, label, labels);

	while (has_words_before(cursor, gbm_tile_end(rows)))
	{
		uint32_t at = cursor->group - rows.first;
		uint32_t nwords;
		const uint32_t *words = peek(ev, blob, cursor, gbm_tile_end(rows), &nwords);
		uint32_t i = 0;

		for (; i < nwords && at < rows.ngroups; i++)
		{
			uint32_t next = at + gbm_wah_length(words[i]);
			uint32_t bits = gbm_wah_bits(words[i]);

			if (bits != 0)
				label_groups(rows, at, GBM_MIN(next, rows.ngroups), bits, label, labels);
			at = next;
		}
		advance(ev, cursor, words, i, rows.first + at);
	}
}
