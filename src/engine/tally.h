/*
 * tally.h
 *	  The parts of a request whose output is GBM_OUTPUT_GROUPS.
 *
 * Cells go by one segment's codes, and there is one for every combination of them.  A tally goes by
 * values instead, so that the matches of all tasks meet in one table, which holds only the groups
 * that have a row.  The engine can then count their distinct values, and keep back those that the
 * query has no use for.
 *
 * Each task of the result has an axis for each key, in their order.  It may have one more for an
 * argument, whose distinct values it then counts, and no measure.  Otherwise it adds its matches to
 * each group's count number first_cell, and to the summaries from first_summary on.  No sum goes
 * through a dictionary.
 *
 * A row's value on an axis is its string or its key, if the column has a dictionary, and else its
 * code plus the axis's base.  Values are equal if their bytes are.  NULL is a value of a key, but
 * not of an argument.
 *
 * The results of several tallies do not add up, so the request must be evaluated as a whole.
 */
#ifndef GBM_TALLY_H
#define GBM_TALLY_H

#include <stdint.h>

#define GBM_MAX_TALLY_KEYS 64u /* with the arguments */
#define GBM_MAX_TALLY_WORDS 4096u
#define GBM_MAX_TALLY_BLOBS (1u << 17)
#define GBM_MAX_SCORES 16u
#define GBM_MAX_BEST (1u << 20)
#define GBM_MAX_PORTION_BITS 16u

/*
 * A group's record is its counts, and then its summaries: so many words of 64 bits.  A row of the
 * result is the value of each key, and then the record.
 */
#define GBM_SUMMARY_WORDS 5u

/* In the result, a string is named by any of the places that have it. */
#define GBM_STRING_PLACE(blob, code) ((uint64_t) (blob) << 24 | (code))
#define GBM_STRING_BLOB(place) ((uint32_t) ((place) >> 24))
#define GBM_STRING_CODE(place) ((uint32_t) (place) &0xFFFFFFu)

typedef struct GbmTally
{
	uint32_t nkeys;   /* the first of tally_keys[]; the others are arguments */
	uint32_t ncounts; /* of each group; at least 1 */
	uint32_t nsummaries;

	/*
	 * Unless nbest is 0, scores[0] ranks the groups.  A group is then wanted only if fewer than so
	 * many rank above it, of those that are not seeded and meet all conditions.  The other scores
	 * are the conditions.  The result has every wanted group, and may have some others.
	 */
	uint32_t nbest;
	uint32_t is_descending; /* the greatest score is the best */
	uint32_t nulls_first;

	/*
	 * A tally that overflows can be made in 2^portion_bits portions, which divide the groups by a
	 * hash of their keys.  They may instead divide the values of the arguments.  A group's records
	 * then add up, and only portion 0 runs the tasks that have no argument.
	 */
	uint32_t portion_bits;
	uint32_t portion; /* the high bits of the hash, so 2 p and 2 p + 1 make up p with a bit less */
	uint32_t divides_arguments;

	/* seed_strings[] has the format of a GBM_BLOB_STRINGS.  In a place, its blob is nblobs. */
	uint32_t nseed_strings;
} GbmTally;

/* What is known of all the values of a key or an argument, those of the seeds included. */
typedef struct GbmTallyKey
{
	uint64_t least; /* of numbers */
	uint64_t greatest;
	uint64_t nvalues; /* no fewer than the distinct ones */
	uint32_t is_string;
	uint32_t count; /* of an argument: which of a group's counts is that of its values */
} GbmTallyKey;

/*
 * A seed stands for rows that the caller aggregates itself.  It is nkeys + 1 of these: a group, and
 * perhaps a value of an argument.  The group is then wanted whatever its scores, and that value is
 * not counted for it.  So the caller can add the result to what it has.
 */
typedef struct GbmSeedValue
{
	uint64_t value; /* a number, or a string's code in seed_strings[] */
	uint32_t key;   /* in tally_keys[]; the last is GBM_NONE without an argument */
	uint32_t is_null;
} GbmSeedValue;

/* Some of a group's rows, as a count or a summary has them, in the units of a score. */
typedef struct GbmAddend
{
	uint32_t word; /* of the record, where the count or the summary starts */
	uint32_t flag; /* one GBM_MEASURE_*, or 0 for a count */

	/* A row's value is factor times its code, plus offset.  In a count, the code is 0. */
	double factor;
	double offset;
	double weight; /* 1, or 0 if another addend has the same rows */
} GbmAddend;

/* All but a count are NULL if no addend has a row. */
typedef enum GbmScoreKind
{
	GBM_SCORE_COUNT = 1,
	GBM_SCORE_SUM,
	GBM_SCORE_MEAN,
	GBM_SCORE_MIN,
	GBM_SCORE_MAX
} GbmScoreKind;

/*
 * An aggregate, roughly.  A score only rules groups out, so it is a double with a margin, and what
 * the margin leaves in doubt is returned.
 */
typedef struct GbmScore
{
	uint32_t kind; /* GbmScoreKind */
	uint32_t first_addend;
	uint32_t naddends;
	uint32_t reserved;
	double tolerance; /* the margin, as a share of the magnitudes that were added */

	/* A condition holds if the score is from the one to the other, and not NULL. */
	double least;
	double greatest;
} GbmScore;

#endif
