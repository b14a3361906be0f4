/*
 * key_dictionary.c
 *	  Between the 64-bit keys and the codes of one column of one segment.
 */
#include "postgres.h"

#include "query/read/key_dictionary.h"

#define GUESSED_KEYS 16

void
gbm_key_dictionary_init(GbmKeyDictionary *dictionary, GbmReader *reader, GbmColumnRef ref,
                        int segment)
{
	dictionary->reader = reader;
	dictionary->view = reader->views[ref.index];
	dictionary->column = &dictionary->view->segments[segment].columns[ref.column];
	dictionary->first_cached = 0;
	dictionary->ncached = 0;
	dictionary->guide = NULL;
	dictionary->guessed_stride = 0;
}

void
gbm_key_dictionary_end(GbmKeyDictionary *dictionary)
{
	if (dictionary->guide != NULL)
		pfree(dictionary->guide);
}

/* Returns the code's key, and leaves its whole stride in dictionary->cached. */
static uint64
read_stride(GbmKeyDictionary *dictionary, uint64 code)
{
	const GbmSegmentColumn *column = dictionary->column;

	if (code - dictionary->first_cached >= dictionary->ncached)
	{
		uint64 first = code - code % GBM_GUIDE_STRIDE;
		uint32 count = Min(GBM_GUIDE_STRIDE, gbm_column_value_count(column) - first);

		dictionary->ncached = 0;
		if (!gbm_reader_check(dictionary->reader, dictionary->view,
		                      gbm_blob_read(dictionary->view->index, &column->dictionary,
		                                    first * sizeof(uint64), count * sizeof(uint64),
		                                    dictionary->cached)))
			return column->min_key;
		dictionary->first_cached = first;
		dictionary->ncached = count;
	}
	return dictionary->cached[code - dictionary->first_cached];
}

uint64
gbm_key_dictionary_get(GbmKeyDictionary *dictionary, uint64 code)
{
	const GbmSegmentColumn *column = dictionary->column;

	if (column->dictionary.nbytes == 0)
		return column->min_key + code;
	if (code == 0 || code == gbm_column_value_count(column) - 1)
		return code == 0 ? column->min_key : column->max_key;
	return read_stride(dictionary, code);
}

/* How many of the ascending keys are below this one. */
static uint32
count_below(const uint64 *keys, uint32 count, uint64 key)
{
	uint32 low = 0;

	/* With no branch to mispredict, since a cut into pieces seeks thousands of keys. */
	for (uint32 span = count + 1; span > 1; span -= span / 2)
		low += keys[low + span / 2 - 1] < key ? span / 2 : 0;
	return low;
}

/*
 * Keys that are evenly spread, as the times of a log are, lie near where the guide suggests.  Then
 * reading a few of them is enough.  A stride that is sought twice in a row is better read whole.
 */
static bool
seek_by_guess(GbmKeyDictionary *dictionary, uint32 stride, uint64 key, uint64 *code)
{
	const GbmSegmentColumn *column = dictionary->column;
	uint64 keys[GUESSED_KEYS];

	if (stride == 0 || stride == dictionary->guessed_stride ||
	    stride >= gbm_dictionary_guide_count(column) || key <= dictionary->guide[stride - 1] ||
	    key > dictionary->guide[stride])
		return false;
	dictionary->guessed_stride = stride;

	uint64 low = dictionary->guide[stride - 1];
	double share = (double) (key - low) / (double) (dictionary->guide[stride] - low);
	uint64 first = Min((uint64) ((stride + share) * GBM_GUIDE_STRIDE) - GUESSED_KEYS / 2,
	                   gbm_column_value_count(column) - GUESSED_KEYS);

	if (!gbm_reader_check(dictionary->reader, dictionary->view,
	                      gbm_blob_read(dictionary->view->index, &column->dictionary,
	                                    first * sizeof(uint64), sizeof(keys), keys)))
		return false;
	*code = first + count_below(keys, GUESSED_KEYS, key);
	return *code > first && *code < first + GUESSED_KEYS;
}

uint64
gbm_key_dictionary_seek(GbmKeyDictionary *dictionary, uint64 key)
{
	const GbmSegmentColumn *column = dictionary->column;
	uint32 nguides = gbm_dictionary_guide_count(column);

	if (column->dictionary.nbytes == 0 || key == column->min_key)
		return key - column->min_key;
	if (dictionary->guide == NULL)
	{
		dictionary->guide = palloc0(nguides * sizeof(uint64));
		gbm_reader_check(dictionary->reader, dictionary->view,
		                 gbm_dictionary_guide(dictionary->view->index, column, dictionary->guide));
	}

	uint32 stride = count_below(dictionary->guide, nguides, key);
	uint64 first = (uint64) stride * GBM_GUIDE_STRIDE;
	uint64 code;

	if (first == gbm_column_value_count(column))
		return first;
	if (first - dictionary->first_cached >= dictionary->ncached &&
	    seek_by_guess(dictionary, stride, key, &code))
		return code;
	read_stride(dictionary, first);
	return first + count_below(dictionary->cached, dictionary->ncached, key);
}

bool
gbm_key_dictionary_find(GbmKeyDictionary *dictionary, uint64 first, uint64 last,
                        GbmCodeRange *codes)
{
	const GbmSegmentColumn *column = dictionary->column;
	uint64 nvalues = gbm_column_value_count(column);

	if (nvalues == 0 || first > last || first > column->max_key || last < column->min_key)
		return false;

	uint64 start = gbm_key_dictionary_seek(dictionary, Max(first, column->min_key));
	uint64 end = last >= column->max_key ? nvalues : gbm_key_dictionary_seek(dictionary, last + 1);

	*codes = (GbmCodeRange){start, end - 1};
	return start < end && end <= nvalues && dictionary->reader->expired == NULL;
}
