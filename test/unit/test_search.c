/*
 * test_search.c
 *	  Engines find just the strings of a dictionary that a backtracking matcher does.
 */
#include <stdlib.h>

#include "suite.h"

#define MAX_SEARCHES 3
#define MAX_PATTERN 12

/* In a pattern, % stands for any bytes, _ for one, and ? for a or c. */
#define EITHER_MASK 0xFD

static bool
matches(const char *pattern, const uint8_t *at, const uint8_t *end)
{
	const char *retry_pattern = NULL;
	const uint8_t *retry_at = NULL;

	while (at < end || *pattern == '%')
	{
		if (*pattern == '%')
		{
			retry_pattern = ++pattern;
			retry_at = at;
		}
		else if (*pattern == '_' || (*pattern == '?' && (*at == 'a' || *at == 'c')) ||
		         (*pattern != '\0' && *pattern != '?' && (uint8_t) *pattern == *at))
		{
			pattern++;
			at++;
		}
		else if (retry_pattern == NULL)
			return false;
		else
		{
			pattern = retry_pattern;
			at = ++retry_at;
		}
	}
	return *pattern == '\0';
}

/* Its anchor begins at a random place of the pattern, and ends at the next %. */
static GbmAutomaton
automaton_of(const char *pattern, Random *random)
{
	GbmAutomaton automaton = {.initial = UINT64_C(1) << random_below(random, 64 - MAX_PATTERN)};
	uint64_t state = automaton.initial;
	const char *anchored = pattern + random_below(random, (uint32_t) strlen(pattern) + 1);

	for (const char *at = pattern; *at != '\0'; at++)
	{
		state <<= *at != '%';
		for (uint32_t byte = 0; byte < GBM_BYTE_VALUES; byte++)
		{
			uint8_t string[] = {(uint8_t) byte};

			if (*at == '%')
				automaton.moves[byte].stay |= state;
			else if (matches((char[]){*at, '\0'}, string, string + 1))
				automaton.moves[byte].advance |= state;
		}
	}
	automaton.accepting = state;
	for (size_t i = 0; i < sizeof(uint64_t) && anchored[i] != '\0' && anchored[i] != '%'; i++)
	{
		uint8_t mask = anchored[i] == '_' ? 0 : anchored[i] == '?' ? EITHER_MASK : 0xFF;

		((uint8_t *) &automaton.anchor.mask)[i] = mask;
		((uint8_t *) &automaton.anchor.value)[i] = mask & (anchored[i] == '?' ? 'a' : anchored[i]);
	}
	return automaton;
}

static void
draw_pattern(Random *random, char *pattern)
{
	static const char symbols[] = "aaaaaabbbb?c\xE9__%";
	uint32_t length = random_below(random, MAX_PATTERN + 1);

	for (uint32_t i = 0; i < length; i++)
		pattern[i] = symbols[random_below(random, LENGTH_OF(symbols) - 1)];
	pattern[length] = '\0';
	if (length > 2 && !random_one_in(random, 4))
		pattern[0] = '%';
	if (length > 2 && !random_one_in(random, 4))
		pattern[length - 1] = '%';
}

/* Some strings are empty, and a few longer than any buffer.  Returns the place in blobs[]. */
static uint32_t
add_dictionary(Sample *sample, Random *random, uint32_t count, uint32_t max_length)
{
	static const uint8_t alphabet[] = {'a', 'a', 'a', 'a', 'b', 'b', 'b', 'c', 0, 0xE9};
	GbmBlobInfo info = {.id = {random_next(random), sample->nblobs},
	                    .kind = GBM_BLOB_STRINGS,
	                    .nrows = sample->segments[sample->nsegments - 1].task.nrows,
	                    .nbitmaps = count};
	uint32_t *starts = must_allocate(count + 1, sizeof(uint32_t));
	size_t offset = gbm_string_bytes_offset(&info);

	for (uint32_t i = 0; i < count; i++)
		starts[i + 1] =
			starts[i] +
			random_below(random, random_one_in(random, 2 * count) ? 200000 : max_length + 1);
	info.nbytes = offset + starts[count];

	uint8_t *bytes = must_resize(starts, info.nbytes);

	for (size_t i = offset; i < info.nbytes; i++)
		bytes[i] = RANDOM_PICK(random, alphabet);
	sample->infos[sample->nblobs] = info;
	sample->blobs[sample->nblobs] = (Bytes){bytes, info.nbytes};
	return sample->nblobs++;
}

/* Adds a search to the latest map, and sets the bits of the strings that it should find. */
static void
add_search(Query *query, Random *random, uint32_t blob, uint32_t first_cell, uint64_t *found)
{
	const GbmBlobInfo *info = &query->sample->infos[blob];
	const uint32_t *starts = (const uint32_t *) query->sample->blobs[blob].data;
	const uint8_t *bytes = query->sample->blobs[blob].data + gbm_string_bytes_offset(info);
	const GbmRequestHeader *header = &query->request.header;
	GbmMap *map = &QUERY_EDIT(query, GbmMap, maps)[header->nmaps - 1];
	GbmSearch search = {blob, header->nautomata, first_cell};
	char pattern[MAX_PATTERN + 1];

	draw_pattern(random, pattern);
	map->first_search = header->nsearches - map->nsearches++;
	*QUERY_EXTEND(query, GbmSearch, searches, 1) = search;
	*QUERY_EXTEND(query, GbmAutomaton, automata, 1) = automaton_of(pattern, random);
	for (uint32_t i = 0; i < gbm_string_count(info); i++)
		found[i / 64] |= (uint64_t) matches(pattern, bytes + starts[i], bytes + starts[i + 1])
		                 << i % 64;
}

/* The task's count comes after the cells of its searches.  Returns that count. */
static uint64_t
add_searching_task(Query *query, Random *random, const Segment *segment, uint32_t blob,
                   uint64_t *expected)
{
	const GbmCodes *codes = &segment->columns[0].codes;
	uint32_t first_cell = query->request.header.capacity;
	uint32_t ncells = gbm_search_cell_count((uint32_t) codes->ncodes);
	uint64_t *found = expected + first_cell;
	bool wants_cells = !random_one_in(random, 4);
	uint32_t map = query_add_map(query, (uint32_t) codes->ncodes, 0);

	for (uint32_t n = 1 + random_below(random, MAX_SEARCHES); n > 0; n--)
		add_search(query, random, blob, wants_cells ? first_cell : GBM_NONE, found);
	query_add_task(query, segment, GBM_NONE)->first_cell = first_cell + ncells;
	query_add_mapped(query, 0, map);
	query->request.header.capacity += ncells + 1;
	for (uint32_t row = 0; row < codes->nrows; row++)
	{
		uint64_t code = codes->codes[row];

		if (code != GBM_NULL_CODE && !segment->dead[row])
			found[ncells] += found[code / 64] >> code % 64 & 1;
	}
	if (!wants_cells)
		memset(found, 0, ncells * sizeof(uint64_t));
	return found[ncells];
}

/* Joins the segment to itself, by a map that no search fills.  One of its keys is repeated. */
static void
add_joining_task(Query *query, Random *random, const Segment *segment, uint64_t *expected)
{
	const GbmCodes *codes = &segment->columns[0].codes;
	uint32_t first_cell = query->request.header.capacity;
	uint32_t map = query_add_map(query, (uint32_t) codes->ncodes + 1, 0);

	query_send_entry(query, codes->ncodes, GBM_NULL_CODE);
	query_send_entry(query, codes->ncodes, GBM_NULL_CODE);
	query_add_map_task(query, segment);
	query_add_range(query, 0, 0, codes->ncodes - 1);
	query_add_axis(query, random, 0, GBM_NONE);
	query_add_task(query, segment, GBM_NONE)->first_cell = first_cell;
	query_add_mapped(query, 0, map);
	query->request.header.capacity += 2;
	for (uint32_t row = 0; row < codes->nrows; row++)
		expected[first_cell] += codes->codes[row] != GBM_NULL_CODE && !segment->dead[row];
	QUERY_EDIT(query, GbmMap, maps)[map].repeat_cell = first_cell + 1;
	expected[first_cell + 1] = 1;
}

/* Returns how many tasks had matches. */
static uint32_t
test_dictionaries(Random *random, uint32_t count)
{
	static const uint32_t max_lengths[] = {0, 3, 12, 12, 70, 70, 300};
	Sample sample = {0};
	uint32_t blobs[3];
	uint32_t nfruitful = 0;
	Loaded loaded;

	for (uint32_t i = 0; i < LENGTH_OF(blobs); i++)
	{
		ColumnShape shape = {random_one_in(random, 3) ? GBM_ENCODING_EQUALITY : GBM_ENCODING_SLICED,
		                     i == 0 ? count : 1 + random_magnitude(random, count), PATTERN_UNIFORM,
		                     random_below(random, NULLS_ALL)};

		sample_add_segment(&sample, random, LAYOUT_FULL_PAGES, 1000 * i, 500);
		sample_add_column(&sample, random, shape);
		blobs[i] = add_dictionary(&sample, random, (uint32_t) shape.ncodes,
		                          RANDOM_PICK(random, max_lengths));
	}
	load_sample(&loaded, &sample);
	for (uint32_t n = 0; n < 4; n++)
	{
		Query query = query_begin(&sample, GBM_OUTPUT_CELLS);
		size_t room = n + 2 + LENGTH_OF(blobs) * (gbm_search_cell_count(count) + 1);
		GbmResult expected = {.counts = must_allocate(room, sizeof(uint64_t))};

		query.request.header.capacity = n;
		for (uint32_t i = 0; i < LENGTH_OF(blobs); i++)
			nfruitful += add_searching_task(&query, random, &sample.segments[i], blobs[i],
			                                expected.counts) > 0;
		if (n % 2 == 1)
			add_joining_task(&query, random, &sample.segments[0], expected.counts);
		expect_result(&loaded, &query, &expected, "searches");
		result_free(&expected);
		query_free(&query);
	}
	unload_sample(&loaded);
	sample_free(&sample);
	return nfruitful;
}

/* The service checks a blob before it loads it, but a backend's engine reads pages as they are. */
static void
test_damaged_starts(void)
{
	Random random = case_random("damaged strings", 0);
	Sample sample = {0};
	uint64_t found[3] = {0};

	sample_add_segment(&sample, &random, LAYOUT_FULL_PAGES, 0, 500);
	sample_add_column(&sample, &random, (ColumnShape){GBM_ENCODING_SLICED, 100});

	uint32_t blob = add_dictionary(&sample, &random, 100, 12);
	uint32_t *starts = (uint32_t *) sample.blobs[blob].data;
	Query query = query_begin(&sample, GBM_OUTPUT_CELLS);
	GbmEngine engine;

	gbm_cpu_engine_init(&engine);
	add_searching_task(&query, &random, &sample.segments[0], blob, found);
	for (uint32_t i = 0; i <= 100; i += 50)
	{
		TestHost host = test_host(sample.blobs);
		GbmResult result = result_allocate(&query.request.header);
		uint32_t sound = starts[i];

		starts[i] = starts[100] + 1;
		expect(engine.evaluate(&engine, &host.base, &query.request, &result) == GBM_CORRUPT &&
		           host.held_bytes == 0,
		       "start %u lay past the bytes unnoticed", i);
		starts[i] = sound;
		result_free(&result);
	}
	query_free(&query);
	sample_free(&sample);
	end_test("searching a damaged dictionary");
}

void
test_search(void)
{
	static const uint32_t counts[] = {1,    31,   32,   33,   64,   65,   257,
	                                  2047, 2048, 2049, 8192, 8193, 20000};
	uint32_t nfruitful = 0;

	for (uint32_t i = 0; i < LENGTH_OF(counts) * (suite.quick ? 1 : 4); i++)
	{
		Random random = case_random("search", i);

		nfruitful += test_dictionaries(&random, counts[i % LENGTH_OF(counts)]);
	}
	expect(nfruitful > 2 * LENGTH_OF(counts), "only %u tasks had matches", nfruitful);
	end_test("searching dictionaries of strings");
	test_damaged_starts();
}
