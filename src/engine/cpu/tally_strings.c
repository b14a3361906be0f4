/*
 * tally_strings.c
 *	  Hashing and numbering a tally's strings, which are read from their dictionaries as needed.
 */
#include "engine/cpu/tally_strings.h"

#include "engine/prefetch.h"

#define PIECE_BYTES 256u

/* The bytes and the slots of so many strings are fetched from memory side by side. */
#define BATCH_STRINGS 32u

typedef struct String
{
	uint32_t blob;
	uint32_t nbytes;
	uint64_t offset;
} String;

/* The bytes of a dictionary or of the seeds, or NULL if they have to be read. */
static inline const uint8_t *
bytes_at_hand(const GbmEvaluation *ev, uint32_t blob)
{
	if (blob == ev->request->header.nblobs)
		return ev->request->seed_strings;
	return ev->call.host->resident != NULL ? ev->call.host->resident[blob] : NULL;
}

static inline void
read_bytes(GbmEvaluation *ev, uint32_t blob, uint64_t offset, size_t nbytes, void *out)
{
	const uint8_t *bytes = bytes_at_hand(ev, blob);

	if (bytes != NULL)
		memcpy(out, bytes + offset, nbytes);
	else
		gbm_evaluation_read(ev, blob, offset, nbytes, out);
}

static inline void
prefetch_start(const GbmEvaluation *ev, uint64_t place)
{
	const uint8_t *bytes = bytes_at_hand(ev, GBM_STRING_BLOB(place));

	if (bytes != NULL)
		gbm_prefetch(bytes + GBM_STRING_CODE(place) * sizeof(uint32_t));
}

/* Its two ends, which are all of most strings. */
static inline void
prefetch_string(const GbmEvaluation *ev, String string)
{
	const uint8_t *bytes = bytes_at_hand(ev, string.blob);

	if (bytes == NULL)
		return;
	gbm_prefetch(bytes + string.offset);
	gbm_prefetch(bytes + string.offset + string.nbytes);
}

static String
find_string(GbmEvaluation *ev, uint64_t place)
{
	const GbmRequestHeader *header = &ev->request->header;
	uint32_t blob = GBM_STRING_BLOB(place);
	GbmBlobInfo info = blob < header->nblobs
	                       ? ev->request->blobs[blob]
	                       : (GbmBlobInfo){.nbytes = header->nseed_strings,
	                                       .nbitmaps = header->tally.nseed_strings};
	uint64_t first = gbm_string_bytes_offset(&info);
	uint32_t starts[2];

	read_bytes(ev, blob, GBM_STRING_CODE(place) * sizeof(uint32_t), sizeof(starts), starts);
	if (starts[1] < starts[0] || first + starts[1] > info.nbytes)
		gbm_cpu_fail(&ev->call, GBM_CORRUPT, "a string lies outside its dictionary");
	return (String){blob, starts[1] - starts[0], first + starts[0]};
}

/* Reads the piece from "done" on, pads it to whole words with zeros, and returns their number. */
static uint32_t
read_piece(GbmEvaluation *ev, String string, uint32_t done, uint64_t *piece)
{
	uint32_t nbytes = GBM_MIN(string.nbytes - done, PIECE_BYTES);

	piece[(nbytes - 1) / 8] = 0;
	read_bytes(ev, string.blob, string.offset + done, nbytes, piece);
	return (nbytes + 7) / 8;
}

static uint64_t
hash_string(GbmEvaluation *ev, String string)
{
	uint64_t piece[PIECE_BYTES / 8];
	uint64_t hash = string.nbytes;

	for (uint64_t done = 0; done < string.nbytes; done += PIECE_BYTES)
	{
		uint32_t nwords = read_piece(ev, string, (uint32_t) done, piece);

		for (uint32_t i = 0; i < nwords; i++)
			hash = gbm_hash_add(hash, piece[i]);
	}
	gbm_cpu_work(&ev->call, 8 + string.nbytes / 8);
	return gbm_hash_finish(hash);
}

uint64_t
gbm_string_hash(GbmEvaluation *ev, uint64_t place)
{
	return hash_string(ev, find_string(ev, place));
}

static bool
strings_are_equal(GbmEvaluation *ev, String a, String b)
{
	uint64_t of_a[PIECE_BYTES / 8];
	uint64_t of_b[PIECE_BYTES / 8];
	const uint8_t *bytes_a = bytes_at_hand(ev, a.blob);
	const uint8_t *bytes_b = bytes_at_hand(ev, b.blob);
	bool are_equal = a.nbytes == b.nbytes;

	if (bytes_a != NULL && bytes_b != NULL)
		return are_equal && memcmp(bytes_a + a.offset, bytes_b + b.offset, a.nbytes) == 0;
	for (uint64_t done = 0; done < a.nbytes && are_equal; done += PIECE_BYTES)
	{
		read_piece(ev, a, (uint32_t) done, of_a);
		are_equal = memcmp(of_a, of_b, read_piece(ev, b, (uint32_t) done, of_b) * (size_t) 8) == 0;
	}
	return are_equal;
}

static uint32_t
enter_string(GbmEvaluation *ev, uint64_t *words, GbmHashTable table, uint64_t place, String string,
             uint64_t hash)
{
	uint64_t entry = gbm_string_entry(place, hash);
	uint32_t slot = gbm_table_first_slot(table, hash);

	for (uint32_t nprobes = 1;; nprobes++)
	{
		uint64_t held = gbm_word_claim(words + table.first_word + slot, entry);

		if (held == 0 || held == entry ||
		    ((held ^ entry) <= GBM_PLACE_MASK &&
		     strings_are_equal(ev, string, find_string(ev, held & GBM_PLACE_MASK))) ||
		    !gbm_table_next_slot(words, table, &slot, nprobes))
			return slot;
	}
}

/* Each string will probably be compared with the one in its first slot, if their hashes agree. */
static void
prefetch_rivals(GbmEvaluation *ev, const uint64_t *slots, GbmHashTable table,
                const uint64_t *hashes, uint32_t count)
{
	uint64_t rivals[BATCH_STRINGS];
	uint32_t nrivals = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		uint64_t held =
			__atomic_load_n(&slots[gbm_table_first_slot(table, hashes[i])], __ATOMIC_RELAXED);

		if (held == 0 || (held ^ gbm_string_entry(0, hashes[i])) > GBM_PLACE_MASK)
			continue;
		rivals[nrivals] = held & GBM_PLACE_MASK;
		prefetch_start(ev, rivals[nrivals++]);
	}
	for (uint32_t i = 0; i < nrivals; i++)
		prefetch_string(ev, find_string(ev, rivals[i]));
}

void
gbm_strings_enter(GbmEvaluation *ev, uint64_t *words, GbmHashTable table, uint64_t *places,
                  uint32_t count)
{
	String strings[BATCH_STRINGS];
	uint64_t hashes[BATCH_STRINGS];

	for (; count > 0; places += BATCH_STRINGS, count -= GBM_MIN(count, BATCH_STRINGS))
	{
		uint32_t nstrings = GBM_MIN(count, BATCH_STRINGS);

		for (uint32_t i = 0; i < nstrings; i++)
			prefetch_start(ev, places[i]);
		for (uint32_t i = 0; i < nstrings; i++)
			prefetch_string(ev, strings[i] = find_string(ev, places[i]));
		for (uint32_t i = 0; i < nstrings; i++)
		{
			hashes[i] = hash_string(ev, strings[i]);
			gbm_prefetch(words + table.first_word + gbm_table_first_slot(table, hashes[i]));
		}
		if (ev->call.host->resident != NULL)
			prefetch_rivals(ev, words + table.first_word, table, hashes, nstrings);
		for (uint32_t i = 0; i < nstrings; i++)
			places[i] = enter_string(ev, words, table, places[i], strings[i], hashes[i]);
	}
}
