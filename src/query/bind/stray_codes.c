/*
 * stray_codes.c
 *	  Finds the codes of the odd values in a numeric column, such as NaN, that are not stored as
 *	  scaled integers.
 */
#include "postgres.h"

#include "query/bind/stray_codes.h"
#include "query/read/key_dictionary.h"
#include "segment/column/scaled_values.h"

GbmRanges
gbm_stray_codes(GbmReader *reader, GbmColumnRef ref, int segment)
{
	const GbmView *view = reader->views[ref.index];
	const GbmSegmentColumn *column = &view->segments[segment].columns[ref.column];
	GbmRanges codes = {0};
	GbmKeyDictionary dictionary;
	GbmCodeRange range;
	uint64 *keys;

	if (column->scaling.nstrays == 0 ||
	    !gbm_reader_check(reader, view, gbm_stray_keys(view->index, column, &keys)))
		return codes;
	gbm_key_dictionary_init(&dictionary, reader, ref, segment);
	for (uint32 i = 0; i < column->scaling.nstrays; i++)
	{
		/* Only damage, or a failed read, can put a code out of order. */
		if (gbm_key_dictionary_find(&dictionary, keys[i], keys[i], &range) &&
		    (codes.count == 0 || range.first > codes.items[codes.count - 1].last))
			gbm_ranges_add(&codes, range.first, range.last);
	}
	gbm_key_dictionary_end(&dictionary);
	pfree(keys);
	return codes;
}
