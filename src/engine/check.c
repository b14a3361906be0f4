/*
 * check.c
 *	  Checks of blobs, and of the input of rank() and encode().
 *
 * A blob may lie at any address, so its numbers are loaded by memcpy.
 */
#include "engine/check.h"

#include <string.h>

#include "engine/wah.h"

/* Most stretches of a slice have no fill, and need only a glance. */
#define STRETCH_WORDS 128u

static inline uint32_t
load_word(const char *bytes, uint64_t index)
{
	uint32_t word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

static const char *
check_set_info(const GbmBlobInfo *info)
{
	uint64_t table_words = (uint64_t) info->nbitmaps + 1;
	uint64_t nwords = info->nbytes / sizeof(uint32_t);
	uint32_t max_bitmaps;

	if (info->encoding == 0)
		max_bitmaps = 1;
	else if (info->encoding == GBM_ENCODING_SLICED)
		max_bitmaps = GBM_FIRST_CODE_BITMAP + GBM_MAX_SLICES;
	else if (info->encoding == GBM_ENCODING_EQUALITY || info->encoding == GBM_ENCODING_ELEMENTS)
		max_bitmaps = GBM_FIRST_CODE_BITMAP + GBM_MAX_EQUALITY_CODES;
	else
		return "bitmap set has an unknown encoding";

	if (info->nbitmaps == 0 || info->nbitmaps > max_bitmaps)
		return "bitmap set has an invalid number of bitmaps";
	if (info->nbytes % sizeof(uint32_t) != 0 || nwords < table_words)
		return "bitmap set has an invalid size";
	nwords -= table_words;
	if (nwords > UINT32_MAX || nwords > (uint64_t) info->nbitmaps * GBM_GROUP_COUNT(info->nrows))
		return "bitmap set is too large for its rows";
	return NULL;
}

static uint64_t
row_map_bytes(uint64_t nblocks, uint64_t noffsets)
{
	return sizeof(GbmRowMapHeader) + (nblocks + 1) * sizeof(GbmRowMapBlock) +
	       noffsets * sizeof(uint16_t);
}

static const char *
check_strings_info(const GbmBlobInfo *info)
{
	uint64_t offset = gbm_string_bytes_offset(info);

	if (info->encoding != 0)
		return "blob is no bitmap set but is described as one";
	if (gbm_string_count(info) == 0 || gbm_string_count(info) > GBM_MAX_SEGMENT_ROWS)
		return "dictionary has an invalid number of strings";
	if (info->nbytes < offset || info->nbytes > UINT32_MAX)
		return "dictionary has an invalid size";
	return NULL;
}

const char *
gbm_blob_info_check(const GbmBlobInfo *info)
{
	if (info->nrows == 0 || info->nrows > GBM_MAX_SEGMENT_ROWS)
		return "blob has an invalid row count";
	if (info->kind == GBM_BLOB_BITMAPS)
		return check_set_info(info);
	if (info->kind == GBM_BLOB_STRINGS)
		return check_strings_info(info);
	if (info->kind != GBM_BLOB_ROW_MAP && info->kind != GBM_BLOB_KEYS)
		return "blob has an unknown kind";
	if (info->nbitmaps != 0 || info->encoding != 0)
		return "blob is no bitmap set but is described as one";

	if (info->kind == GBM_BLOB_ROW_MAP)
	{
		if (info->nbytes % sizeof(uint16_t) != 0 || info->nbytes < row_map_bytes(1, 0) ||
		    info->nbytes > row_map_bytes(info->nrows, info->nrows))
			return "row map has an invalid size";
	}
	else if (info->nbytes == 0 || info->nbytes % sizeof(uint64_t) != 0 ||
	         info->nbytes / sizeof(uint64_t) > GBM_MAX_SEGMENT_ROWS)
		return "dictionary has an invalid size";
	return NULL;
}

/* What the words of a bitmap come to. */
typedef struct WordSurvey
{
	uint64_t ngroups;
	uint32_t uniform_literal;
	uint32_t empty_fill;
	uint32_t split_fill;
} WordSurvey;

/* This and the next gather faults without branches, which lets the compiler use vectors. */
static bool
are_mixed_literals(const char *bytes, size_t first)
{
	uint32_t other = 0;

	for (size_t i = first; i < first + STRETCH_WORDS; i++)
		other |= load_word(bytes, i) - 1 >= GBM_LITERAL_MASK - 1;
	return !other;
}

/* For the words from first to end, of a bitmap that begins at start. */
static void
survey_words(const char *bytes, size_t start, size_t first, size_t end, WordSurvey *survey)
{
	const uint32_t kind_bits = GBM_FILL_FLAG | GBM_FILL_ONES;
	WordSurvey found = *survey;

	for (size_t i = first; i < end; i++)
	{
		uint32_t word = load_word(bytes, i);

		found.uniform_literal |= (word == 0) | (word == GBM_LITERAL_MASK);
		found.empty_fill |= (word & ~GBM_FILL_ONES) == GBM_FILL_FLAG;
		found.ngroups += gbm_wah_length(word);
	}
	for (size_t i = first + (first == start); i < end; i++)
	{
		uint32_t word = load_word(bytes, i);

		found.split_fill |= (word >> 31) & (((word ^ load_word(bytes, i - 1)) & kind_bits) == 0);
	}
	*survey = found;
}

static const char *
check_bitmap(const char *bytes, uint32_t first, uint32_t end, uint32_t nrows)
{
	WordSurvey survey = {0};

	if (first == end)
		return NULL;
	for (size_t i = first; i < end; i += STRETCH_WORDS)
	{
		if (i + STRETCH_WORDS > end)
			survey_words(bytes, first, i, end, &survey);
		else if (are_mixed_literals(bytes, i))
			survey.ngroups += STRETCH_WORDS;
		else
			survey_words(bytes, first, i, i + STRETCH_WORDS, &survey);
	}

	uint32_t last_bits = gbm_wah_bits(load_word(bytes, end - 1));

	if (survey.uniform_literal)
		return "bitmap has a literal that should be a fill";
	if (survey.empty_fill)
		return "bitmap has a fill of no groups";
	if (survey.split_fill)
		return "bitmap has neighbouring fills of one value";
	if (last_bits == 0)
		return "bitmap ends in a fill of zeros";
	if (survey.ngroups > GBM_GROUP_COUNT(nrows) ||
	    (survey.ngroups > nrows / GBM_GROUP_BITS && last_bits >> (nrows % GBM_GROUP_BITS) != 0))
		return "bitmap has bits past the last row";
	return NULL;
}

static const char *
check_set(const GbmBlobInfo *info, const char *bytes)
{
	uint64_t nwords = info->nbytes / sizeof(uint32_t) - info->nbitmaps - 1;
	const char *starts = bytes + nwords * sizeof(uint32_t);
	const char *fault = NULL;

	if (load_word(starts, 0) != 0 || load_word(starts, info->nbitmaps) != nwords)
		return "bitmap table does not span the words";
	for (uint32_t i = 0; i < info->nbitmaps && fault == NULL; i++)
	{
		uint32_t first = load_word(starts, i);
		uint32_t end = load_word(starts, i + 1);

		if (end < first || end > nwords)
			return "bitmap table is out of order";
		fault = check_bitmap(bytes, first, end, info->nrows);
	}
	return fault;
}

static const char *
check_offsets(const char *offsets, uint32_t count)
{
	uint16_t previous = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		uint16_t offset;

		memcpy(&offset, offsets + i * sizeof(offset), sizeof(offset));
		if (offset <= previous || offset > GBM_MAX_OFFSET)
			return "row map has an invalid offset";
		previous = offset;
	}
	return previous == count ? "row map lists consecutive offsets" : NULL;
}

const char *
gbm_row_map_check(const GbmBlobInfo *info, GbmFetch fetch, void *source)
{
	GbmRowMapHeader header;
	GbmRowMapBlock next;
	uint32_t noffsets = 0;

	memcpy(&header, fetch(source, 0, sizeof(header)), sizeof(header));
	if (row_map_bytes(header.nblocks, header.noffsets) != info->nbytes)
		return "row map's header does not match its size";
	memcpy(&next, fetch(source, sizeof(header), sizeof(next)), sizeof(next));
	if (next.first_position != 0)
		return "row map does not start at the first row";

	for (uint32_t i = 1; i <= header.nblocks; i++)
	{
		GbmRowMapBlock entry = next;

		memcpy(&next, fetch(source, sizeof(header) + i * sizeof(next), sizeof(next)), sizeof(next));
		uint32_t count = next.first_position - entry.first_position;

		if (next.block <= entry.block)
			return "row map's blocks are out of order";
		if (next.first_position <= entry.first_position || count > GBM_MAX_OFFSET)
			return "row map has a block with an invalid row count";
		if (entry.first_offset == GBM_OFFSETS_CONSECUTIVE)
			continue;
		if (entry.first_offset != noffsets || count > header.noffsets - noffsets)
			return "row map has a block whose offsets are misplaced";

		const char *fault = check_offsets(
			fetch(source, row_map_bytes(header.nblocks, noffsets), count * sizeof(uint16_t)),
			count);

		if (fault != NULL)
			return fault;
		noffsets += count;
	}

	if (next.block != UINT32_MAX || next.first_position != info->nrows ||
	    next.first_offset != UINT32_MAX)
		return "row map has an invalid last entry";
	return noffsets == header.noffsets ? NULL : "row map has offsets of no block";
}

static const char *
check_keys(const GbmBlobInfo *info, const char *bytes)
{
	for (uint64_t at = sizeof(uint64_t); at < info->nbytes; at += sizeof(uint64_t))
	{
		uint64_t pair[2];

		memcpy(pair, bytes + at - sizeof(uint64_t), sizeof(pair));
		if (pair[1] <= pair[0])
			return "dictionary is out of order";
	}
	return NULL;
}

static const char *
check_strings(const GbmBlobInfo *info, const char *bytes)
{
	size_t count = gbm_string_count(info);
	uint32_t descends = 0;

	if (load_word(bytes, 0) != 0 ||
	    load_word(bytes, count) != info->nbytes - gbm_string_bytes_offset(info))
		return "dictionary's strings do not span its bytes";
	for (size_t i = 0; i < count; i++)
		descends |= load_word(bytes, i + 1) < load_word(bytes, i);
	return descends ? "dictionary has a string of negative length" : NULL;
}

static const char *
fetch_from_memory(void *source, uint64_t offset, size_t nbytes)
{
	(void) nbytes;
	return (const char *) *(const void **) source + offset;
}

const char *
gbm_blob_check(const GbmBlobInfo *info, const void *bytes)
{
	const char *fault = gbm_blob_info_check(info);

	if (fault != NULL)
		return fault;
	if (info->kind == GBM_BLOB_BITMAPS)
		return check_set(info, bytes);
	if (info->kind == GBM_BLOB_ROW_MAP)
		return gbm_row_map_check(info, fetch_from_memory, &bytes);
	return info->kind == GBM_BLOB_KEYS ? check_keys(info, bytes) : check_strings(info, bytes);
}

const char *
gbm_values_check(const GbmValues *values, uint64_t string_bytes)
{
	if (values->count == 0 || values->count > GBM_MAX_SEGMENT_ROWS)
		return "invalid number of values";
	if (values->keys != NULL)
		return NULL;
	if (values->starts == NULL || (values->bytes == NULL && string_bytes > 0))
		return "values are neither keys nor strings";
	if (values->starts[0] != 0 || values->starts[values->count] > string_bytes)
		return "strings lie outside their bytes";
	for (uint32_t i = 0; i < values->count; i++)
	{
		if (values->starts[i + 1] < values->starts[i])
			return "string has a negative length";
	}
	return NULL;
}

/* The limit fits the width. */
static bool
any_exceeds(const void *differences, uint32_t count, uint32_t width, uint64_t limit)
{
	uint8_t exceeds = 0;

	GBM_FOR_NARROW(exceeds |= ((const Narrow *) differences)[i] > (Narrow) limit);
	return exceeds;
}

static bool
is_null_entry(const GbmCodes *codes, uint32_t entry)
{
	uint32_t width = gbm_code_width(codes);

	if (codes->codes != NULL)
		return codes->codes[entry] == GBM_NULL_CODE;
	return !any_exceeds((const char *) codes->narrow + (size_t) entry * width, 1, width, 0);
}

static bool
has_too_large_code(const GbmCodes *codes)
{
	bool too_large = false;

	if (codes->codes == NULL)
		return any_exceeds(codes->narrow, codes->nentries, gbm_code_width(codes), codes->ncodes);

	/* Adding one wraps GBM_NULL_CODE to zero. */
	for (uint32_t i = 0; i < codes->nentries; i++)
		too_large |= codes->codes[i] + 1 > codes->ncodes;
	return too_large;
}

static const char *
check_positions(const GbmCodes *codes)
{
	if (codes->nentries > 0 && codes->positions == NULL)
		return "elements have no positions";
	for (uint32_t i = 0; i < codes->nentries; i++)
	{
		if (codes->positions[i] >= codes->nrows)
			return "element lies past the last row";
		if (i == 0 || codes->positions[i] > codes->positions[i - 1])
			continue;
		if (codes->positions[i] < codes->positions[i - 1])
			return "elements are out of order";
		if (is_null_entry(codes, i) != is_null_entry(codes, i - 1))
			return "null row has elements";
	}
	return NULL;
}

const char *
gbm_codes_check(const GbmCodes *codes)
{
	bool elements = codes->encoding == GBM_ENCODING_ELEMENTS;
	bool sliced = codes->encoding == GBM_ENCODING_SLICED;

	if (!elements && !sliced && codes->encoding != GBM_ENCODING_EQUALITY)
		return "unknown encoding";
	if (codes->nrows == 0 || codes->nrows > GBM_MAX_SEGMENT_ROWS)
		return "invalid number of rows";
	if (elements ? codes->nentries > GBM_MAX_SEGMENT_ROWS : codes->nentries != codes->nrows)
		return "invalid number of entries";
	if (!sliced && codes->ncodes > GBM_MAX_EQUALITY_CODES)
		return "too many codes for the encoding";
	if (codes->nentries > 0 && codes->codes == NULL && codes->narrow == NULL)
		return "entries have no codes";
	if (!sliced && has_too_large_code(codes))
		return "code is too large for its column";
	return elements ? check_positions(codes) : NULL;
}
