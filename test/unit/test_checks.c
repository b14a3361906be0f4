/*
 * test_checks.c
 *	  The checks of blobs, values and codes name each kind of fault.
 */
#include <string.h>

#include "engine/check.h"
#include "suite.h"

/* Expects a fault from a check while one part of its input has another value. */
#define EXPECT_WITH(check, part, value, phrase)                                                    \
	do                                                                                             \
	{                                                                                              \
		__typeof__(part) saved = (part);                                                           \
		(part) = (value);                                                                          \
		expect_fault(check, phrase, __LINE__);                                                     \
		(part) = saved;                                                                            \
	} while (0)

#define EXPECT_BITMAP(nrows, phrase, ...)                                                          \
	expect_fault(check_bitmap(nrows, (uint32_t[]){__VA_ARGS__},                                    \
	                          sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)),               \
	             phrase, __LINE__)

static void
test_infos(void)
{
	GbmBlobInfo info = {{0, 0}, 24, GBM_BLOB_BITMAPS, 62, 3, GBM_ENCODING_SLICED};

#define EXPECT_INFO(part, value, phrase)                                                           \
	EXPECT_WITH(gbm_blob_info_check(&info), info.part, value, phrase)
	EXPECT_INFO(nbytes, 40, NULL);
	EXPECT_INFO(nbytes, 44, "too large");
	EXPECT_INFO(nbytes, 12, "invalid size");
	EXPECT_INFO(nbytes, 25, "invalid size");
	EXPECT_INFO(nrows, 0, "row count");
	EXPECT_INFO(nrows, GBM_MAX_SEGMENT_ROWS, NULL);
	EXPECT_INFO(nrows, GBM_MAX_SEGMENT_ROWS + 1, "row count");
	EXPECT_INFO(kind, 99, "unknown kind");
	EXPECT_INFO(kind, GBM_BLOB_KEYS, "described as one");
	EXPECT_INFO(encoding, 4, "unknown encoding");
	EXPECT_INFO(encoding, 0, "number of bitmaps");
	EXPECT_INFO(nbitmaps, 0, "number of bitmaps");
	EXPECT_INFO(nbitmaps, GBM_MAX_SLICES + 2, "number of bitmaps");

	info.encoding = GBM_ENCODING_EQUALITY;
	EXPECT_INFO(nbitmaps, GBM_MAX_EQUALITY_CODES + 2, "number of bitmaps");

	info = (GbmBlobInfo){{0, 0}, 32, GBM_BLOB_ROW_MAP, 1, 0, 0};
	EXPECT_INFO(nbytes, 34, NULL);
	EXPECT_INFO(nbytes, 30, "invalid size");
	EXPECT_INFO(nbytes, 33, "invalid size");
	EXPECT_INFO(nbytes, 36, "invalid size");

	info.kind = GBM_BLOB_KEYS;
	EXPECT_INFO(nbytes, 8, NULL);
	EXPECT_INFO(nbytes, 0, "invalid size");
	EXPECT_INFO(nbytes, 12, "invalid size");
	EXPECT_INFO(nbytes, UINT64_C(1) << 40, "invalid size");
	end_test("checking what describes a blob");
}

static const char *
check_bitmap(uint32_t nrows, const uint32_t *words, uint32_t nwords)
{
	GbmBlobInfo info = {{0, 0}, (nwords + 2) * sizeof(uint32_t), GBM_BLOB_BITMAPS, nrows, 1, 0};
	uint32_t set[8] = {0};

	memcpy(set, words, nwords * sizeof(uint32_t));
	set[nwords + 1] = nwords;
	return gbm_blob_check(&info, set);
}

static void
test_sets(void)
{
	struct
	{
		uint32_t words[6];
	} set = {{1, 2, 0, 1, 1, 2}};
	GbmBlobInfo info = {{0, 0}, sizeof(set), GBM_BLOB_BITMAPS, 100, 3, GBM_ENCODING_EQUALITY};

	EXPECT_BITMAP(100, NULL, 0x80000001, 0xC0000002, 0x7F);
	EXPECT_BITMAP(93, NULL, 0x40000001, 0xC0000002);
	EXPECT_BITMAP(100, "should be a fill", 1, 0, 1);
	EXPECT_BITMAP(100, "should be a fill", 0x7FFFFFFF);
	EXPECT_BITMAP(100, "no groups", 0x80000000, 1);
	EXPECT_BITMAP(100, "no groups", 0xC0000000);
	EXPECT_BITMAP(100, "neighbouring", 0x80000001, 0x80000001, 1);
	EXPECT_BITMAP(100, "neighbouring", 0xC0000001, 0xC0000001);
	EXPECT_BITMAP(100, "ends in", 1, 0x80000001);
	EXPECT_BITMAP(100, "past the last row", 0x80000003, 0x80);
	EXPECT_BITMAP(100, "past the last row", 0xC0000004);
	EXPECT_BITMAP(93, "past the last row", 0x80000003, 1);
	EXPECT_BITMAP(999, "past the last row", 0xFFFFFFFF, 0xBFFFFFFF, 0xFFFFFFFF, 0xBFFFFFFF,
	              0xC0000005);

#define EXPECT_SET(part, value, phrase)                                                            \
	EXPECT_WITH(gbm_blob_check(&info, &set), set.part, value, phrase)
	EXPECT_SET(words[4], 2, NULL);
	EXPECT_SET(words[2], 1, "does not span");
	EXPECT_SET(words[5], 1, "does not span");
	EXPECT_SET(words[4], 0, "out of order");
	EXPECT_SET(words[3], 900, "out of order");
	end_test("checking bitmap sets");
}

static void
test_row_maps_and_keys(void)
{
	struct
	{
		GbmRowMapHeader header;
		GbmRowMapBlock blocks[4];
		uint16_t offsets[4];
	} map = {{3, 4},
	         {{7, 0, 0}, {8, 2, GBM_OFFSETS_CONSECUTIVE}, {20, 5, 2}, {UINT32_MAX, 7, UINT32_MAX}},
	         {1, 3, 5, 9}};
	GbmBlobInfo info = {{0, 0}, sizeof(map), GBM_BLOB_ROW_MAP, 7, 0, 0};

#define EXPECT_MAP(part, value, phrase)                                                            \
	EXPECT_WITH(gbm_blob_check(&info, &map), map.part, value, phrase)
	EXPECT_MAP(offsets[3], GBM_MAX_OFFSET, NULL);
	EXPECT_MAP(offsets[3], GBM_MAX_OFFSET + 1, "invalid offset");
	EXPECT_MAP(offsets[3], 5, "invalid offset");
	EXPECT_MAP(offsets[0], 0, "invalid offset");
	EXPECT_MAP(offsets[1], 2, "consecutive");
	EXPECT_MAP(header.nblocks, UINT32_MAX, "its size");
	EXPECT_MAP(header.noffsets, 3, "its size");
	EXPECT_MAP(blocks[0].first_position, 1, "first row");
	EXPECT_MAP(blocks[1].block, 7, "out of order");
	EXPECT_MAP(blocks[2].first_position, 2, "row count");
	EXPECT_MAP(blocks[2].first_position, 5000, "row count");
	EXPECT_MAP(blocks[2].first_offset, 1, "misplaced");
	EXPECT_MAP(blocks[3].first_position, 8, "misplaced");
	EXPECT_MAP(blocks[2].first_offset, GBM_OFFSETS_CONSECUTIVE, "of no block");
	EXPECT_MAP(blocks[3].block, 21, "last entry");
	EXPECT_MAP(blocks[3].first_offset, 4, "last entry");
	EXPECT_WITH(gbm_blob_check(&info, &map), info.nrows, 8, "last entry");

	info = (GbmBlobInfo){{0, 0}, 24, GBM_BLOB_KEYS, 7, 0, 0};
	expect_fault(gbm_blob_check(&info, (uint64_t[]){0, 1, UINT64_MAX}), NULL, __LINE__);
	expect_fault(gbm_blob_check(&info, (uint64_t[]){0, 1, 1}), "out of order", __LINE__);
	expect_fault(gbm_blob_check(&info, (uint64_t[]){2, 1, 3}), "out of order", __LINE__);
	end_test("checking row maps and dictionaries");
}

static void
test_strings(void)
{
	struct
	{
		uint32_t starts[4];
		char bytes[4];
	} strings = {{0, 0, 1, 4}, {'a', 'b', 'c', 'd'}};
	GbmBlobInfo info = {{0, 0}, sizeof(strings), GBM_BLOB_STRINGS, 7, 3, 0};

#define EXPECT_STRINGS(part, value, phrase)                                                        \
	EXPECT_WITH(gbm_blob_check(&info, &strings), part, value, phrase)
	EXPECT_STRINGS(strings.starts[2], 4, NULL);
	EXPECT_STRINGS(strings.starts[2], 5, "negative length");
	EXPECT_STRINGS(strings.starts[1], 2, "negative length");
	EXPECT_STRINGS(strings.starts[0], 1, "do not span");
	EXPECT_STRINGS(strings.starts[3], 5, "do not span");
	EXPECT_STRINGS(info.nbytes, 19, "do not span");
	EXPECT_STRINGS(info.nbytes, 15, "invalid size");
	EXPECT_STRINGS(info.nbytes, UINT64_C(1) << 32, "invalid size");
	EXPECT_STRINGS(info.nbitmaps, 0, "number of strings");
	EXPECT_STRINGS(info.nbitmaps, GBM_MAX_SEGMENT_ROWS + 1, "number of strings");
	EXPECT_STRINGS(info.encoding, GBM_ENCODING_SLICED, "described as one");
	end_test("checking dictionaries of strings");
}

#define WORDS(...) ((const uint32_t[]){__VA_ARGS__})
#define CODES(...) ((const uint64_t[]){__VA_ARGS__})

static void
test_inputs(void)
{
	GbmValues values = {2, NULL, (const uint8_t *) "abc", WORDS(0, 1, 3)};
	GbmCodes codes = {GBM_ENCODING_EQUALITY, 3, 3, 5, CODES(4, 0, GBM_NULL_CODE), NULL};

#define EXPECT_VALUES(part, value, phrase)                                                         \
	EXPECT_WITH(gbm_values_check(&values, 3), values.part, value, phrase)
	EXPECT_VALUES(starts, WORDS(0, 0, 3), NULL);
	EXPECT_VALUES(count, 0, "number of values");
	EXPECT_VALUES(count, GBM_MAX_SEGMENT_ROWS + 1, "number of values");
	EXPECT_VALUES(starts, NULL, "neither");
	EXPECT_VALUES(bytes, NULL, "neither");
	EXPECT_VALUES(starts, WORDS(1, 1, 3), "outside");
	EXPECT_VALUES(starts, WORDS(0, 1, 4), "outside");
	EXPECT_VALUES(starts, WORDS(0, 9, 3), "negative");

#define EXPECT_CODES(part, value, phrase)                                                          \
	EXPECT_WITH(gbm_codes_check(&codes), codes.part, value, phrase)
	EXPECT_CODES(ncodes, GBM_MAX_EQUALITY_CODES, NULL);
	EXPECT_CODES(ncodes, GBM_MAX_EQUALITY_CODES + 1, "too many codes");
	EXPECT_CODES(ncodes, 4, "too large");
	EXPECT_CODES(encoding, 0, "unknown encoding");
	EXPECT_CODES(nrows, 0, "number of rows");
	EXPECT_CODES(nrows, GBM_MAX_SEGMENT_ROWS + 1, "number of rows");
	EXPECT_CODES(nentries, 2, "number of entries");
	EXPECT_CODES(codes, NULL, "no codes");

	codes.encoding = GBM_ENCODING_ELEMENTS;
	EXPECT_CODES(positions, WORDS(0, 0, 2), NULL);
	EXPECT_CODES(nentries, 0, NULL);
	EXPECT_CODES(nentries, GBM_MAX_SEGMENT_ROWS + 1, "number of entries");
	EXPECT_CODES(positions, NULL, "no positions");
	EXPECT_CODES(positions, WORDS(0, 0, 3), "past the last row");
	EXPECT_CODES(positions, WORDS(1, 0, 2), "out of order");
	EXPECT_CODES(positions, WORDS(0, 1, 1), "null row");

	codes.positions = WORDS(0, 0, 2);
	codes.codes = NULL;
	EXPECT_CODES(narrow, "\5\1\0", NULL);
	EXPECT_CODES(narrow, "\5\1\6", "too large");
	EXPECT_CODES(narrow, "\5\0\1", "null row");
	end_test("checking values and codes");
}

void
test_checks(void)
{
	test_infos();
	test_sets();
	test_row_maps_and_keys();
	test_strings();
	test_inputs();
}
