/*
 * combiner.h
 *	  A hash table that merges contributions to a group while they fit in memory.
 *
 * It compares values by their bytes, which needs no function of their type.  Values that are equal
 * but differ in bytes stay apart here, and meet in the sort that follows (groups.h).
 */
#ifndef GBM_COMBINER_H
#define GBM_COMBINER_H

#include "aggregate/accumulator.h"

/*
 * One way of dividing the rows: by the keys of a grouping set, which gives the groups their states;
 * or by those and an accumulator's argument, which lists the values that each group has.
 * A facet's element is the first axis.
 */
typedef struct GbmGrouping
{
	int set;
	int distinct; /* an accumulator, or -1 */
	int naxes;
	int inputs[GBM_MAX_PARTS];
	int columns[GBM_MAX_PARTS]; /* a key's number, or the number of keys plus an accumulator's */
	const GbmOrder *orders[GBM_MAX_PARTS];
} GbmGrouping;

typedef struct GbmGroupKey
{
	const GbmGrouping *grouping;
	NullableDatum *values; /* by axis */
} GbmGroupKey;

typedef struct GbmGroup
{
	GbmGroupKey key;
	struct GbmGroup *next;
	int64 nrows;                            /* in a grouping of distinct values */
	GbmState states[FLEXIBLE_ARRAY_MEMBER]; /* in any other */
} GbmGroup;

typedef struct GbmCombiner
{
	MemoryContext context; /* holds the groups and their values */
	int nstates;
	struct group_table_hash *table;
	GbmGroup *first;
	GbmGroup **end; /* the last group's link */
} GbmCombiner;

/* The memory that a group takes, but for values that are passed by reference. */
static inline Size
gbm_group_bytes(int naxes, int nstates)
{
	return sizeof(GbmGroup) + nstates * sizeof(GbmState) + naxes * sizeof(NullableDatum);
}

extern void gbm_combiner_init(GbmCombiner *combiner, int nstates);

/* Finds the group, or adds it with a copy of the key and empty states. */
extern GbmGroup *gbm_combiner_find(GbmCombiner *combiner, const GbmGroupKey *key);

/*
 * Links the groups, which are of one grouping, in the order of their axes.  Until then they are in
 * the order in which they were added.  Cells follow their codes, so that is often the same.
 */
extern void gbm_combiner_sort(GbmCombiner *combiner);

/* Empties the table, after passing each group in turn to the callback if there is one. */
extern void gbm_combiner_drain(GbmCombiner *combiner,
                               void (*callback)(const GbmGroup *group, void *argument),
                               void *argument);

#endif
