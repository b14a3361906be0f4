/*
 * skew.c
 *	  Sums a power law over bands of ranks, and fits it by bisection.
 */
#include "postgres.h"

#include <math.h>

#include "advice/skew.h"

/* With fewer common values than this, the rest are as likely to be evenly spread. */
#define MIN_COMMON 16

#define BAND_GROWTH 1.5
#define MAX_POWER 2.0
#define BISECTIONS 10

typedef struct Seen
{
	double nvalues;
	double nonce; /* of those, the ones that are in one row only */
} Seen;

static Seen
look_at_rows(const GbmSkew *skew, double nrows)
{
	Seen seen = {skew->ncommon, 0};
	double rank = skew->ncommon;
	double left = skew->tail_share;

	while (left * skew->table_rows >= 1)
	{
		double share =
			skew->last_share * pow(rank * sqrt(BAND_GROWTH) / skew->ncommon, -skew->power);

		/* What is left is in values that the table has once. */
		if (share * skew->table_rows < 1 / BAND_GROWTH / BAND_GROWTH)
			return (Seen){seen.nvalues + left * nrows, seen.nonce + left * nrows};

		double count = Min(rank * (BAND_GROWTH - 1), left / share);

		seen.nvalues += count * -expm1(-share * nrows);
		seen.nonce += count * share * nrows * exp(-share * nrows);
		left -= count * share;
		rank *= BAND_GROWTH;
	}
	return seen;
}

/* The estimator of Haas and Stokes, which ANALYZE uses. */
static double
analyze(const GbmSkew *skew, double nsampled)
{
	Seen seen = look_at_rows(skew, nsampled);
	double npresent = Max(nsampled * skew->present_share, seen.nvalues);

	return npresent * seen.nvalues /
	       (npresent - seen.nonce + seen.nonce * nsampled / skew->table_rows);
}

void
gbm_skew_fit(GbmSkew *skew, double nsampled, double nestimated)
{
	double low = 0;
	double high = MAX_POWER;

	skew->power = 0;
	if (skew->ncommon < MIN_COMMON || nestimated < 2 * skew->ncommon ||
	    nsampled >= skew->table_rows)
		return;
	for (int i = 0; i < BISECTIONS; i++)
	{
		skew->power = (low + high) / 2;
		*(analyze(skew, nsampled) < nestimated ? &low : &high) = skew->power;
	}
	if (high == MAX_POWER || low == 0)
		skew->power = 0;
}

double
gbm_skew_values(const GbmSkew *skew, double nrows)
{
	return look_at_rows(skew, nrows).nvalues;
}
