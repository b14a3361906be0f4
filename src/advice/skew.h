/*
 * skew.h
 *	  Counts the values of a column with a long tail, such as URLs, which ANALYZE puts far too low.
 *
 * Beyond the commonest values, a value's share of the rows is taken to fall as a power of its rank.
 */
#ifndef GBM_SKEW_H
#define GBM_SKEW_H

typedef struct GbmSkew
{
	int ncommon;
	double last_share;    /* of the rows, that of the last of the commonest values */
	double tail_share;    /* that of all the rarer values together */
	double present_share; /* that of all values, which is to say without NULL */
	double table_rows;
	double power; /* 0 if the column has no such tail */
} GbmSkew;

/* Finds the power at which ANALYZE, from so many rows, would have estimated so many values. */
extern void gbm_skew_fit(GbmSkew *skew, double nsampled, double nestimated);

/* The distinct values in so many rows at random. */
extern double gbm_skew_values(const GbmSkew *skew, double nrows);

#endif
