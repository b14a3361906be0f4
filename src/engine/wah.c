/*
 * wah.c
 *	  Conversion between one WAH bitmap and its expanded form.
 */
#include "engine/wah.h"

#include <string.h>

uint32_t
gbm_wah_compress(const uint32_t *groups, uint32_t ngroups, uint32_t *words)
{
	uint32_t nwords = 0;
	uint32_t next = 0;

	while (ngroups > 0 && groups[ngroups - 1] == 0)
		ngroups--;

	while (next < ngroups)
	{
		uint32_t first = next;
		uint32_t word = groups[next++];

		if (word == 0 || word == GBM_LITERAL_MASK)
		{
			while (next < ngroups && groups[next] == word)
				next++;
			word = GBM_FILL_FLAG | (word & GBM_FILL_ONES) | (next - first);
		}
		words[nwords++] = word;
	}
	return nwords;
}

bool
gbm_wah_expand(const uint32_t *words, uint32_t nwords, uint32_t *groups, uint32_t ngroups)
{
	uint32_t next = 0;

	for (uint32_t i = 0; i < nwords; i++)
	{
		uint32_t length = gbm_wah_length(words[i]);
		uint32_t bits = gbm_wah_bits(words[i]);

		if (length > ngroups - next)
			return false;
		while (length-- > 0)
			groups[next++] = bits;
	}
	if (next < ngroups)
		memset(groups + next, 0, (ngroups - next) * sizeof(uint32_t));
	return true;
}
