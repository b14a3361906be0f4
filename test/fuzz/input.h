/*
 * input.h
 *	  How fuzz targets read their input.
 *
 * Random bytes would seldom get past the first check.  So the input seeds a valid case, made as the
 * unit tests make theirs, and then lists edits to spoil it with.
 */
#ifndef GBM_FUZZ_INPUT_H
#define GBM_FUZZ_INPUT_H

#include <string.h>

#include "../unit/random_tally.h"

typedef struct Input
{
	const uint8_t *bytes;
	size_t size;
} Input;

extern int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Zeros follow the end. */
static inline uint32_t
take(Input *input, uint32_t nbytes)
{
	uint32_t number = 0;

	for (uint32_t i = 0; i < nbytes && input->size > 0; i++, input->size--)
		number |= (uint32_t) *input->bytes++ << (8 * i);
	return number;
}

/* Fills the sample.  One query in three is a tally. */
static inline Query
take_query(Input *input, Sample *sample, uint32_t max_rows)
{
	Random random = {take(input, 3)};
	bool tallies = random_one_in(&random, 3);
	uint32_t nrows = 1 + (uint32_t) random_magnitude(&random, max_rows);

	(tallies ? sample_fill_for_tally : sample_fill)(sample, &random, nrows, 2);
	random = (Random){take(input, 3)};
	return (tallies ? random_tally : random_query)(sample, &random);
}

/* Replaces one 32-bit word of the memory, or adds a little to it. */
static inline void
take_edit(Input *input, const void *memory, size_t nbytes)
{
	size_t nwords = nbytes / sizeof(uint32_t);
	uint32_t how = take(input, 1);
	size_t at = take(input, 2);
	uint32_t word;

	if (nwords == 0)
		return;
	at = (how & 1) ? at % nwords : nwords - 1 - at % nwords;
	memcpy(&word, (const char *) memory + at * sizeof(word), sizeof(word));
	word = (how & 2) ? take(input, 4) : word + take(input, 1) - 128;
	memcpy((char *) memory + at * sizeof(word), &word, sizeof(word));
}

#endif
