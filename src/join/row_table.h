/*
 * row_table.h
 *	  Rows of a dimension in memory: a hash table from each key to the class of its row.
 */
#ifndef GBM_ROW_TABLE_H
#define GBM_ROW_TABLE_H

#include "executor/tuptable.h"
#include "join/classes.h"
#include "join/key.h"

#define GBM_NO_ROW PG_UINT32_MAX

/* What the rows of a dimension look like, and how they are joined. */
typedef struct GbmRowShape
{
	GbmJoinKey key;
	TupleDesc descriptor; /* the key, and then the columns */
	int ncolumns;
	bool is_unique; /* no key repeats, or any one of its rows stands for all, as in a semi join */
} GbmRowShape;

typedef struct GbmKeyedRow
{
	Datum key; /* normalised */
	uint32 hash;
	uint32 class_number;
	uint32 next; /* in its bucket */
} GbmKeyedRow;

typedef struct GbmRowTable
{
	GbmRowShape *shape;
	MemoryContext context; /* its own, which holds all of it */
	GbmClasses *classes;
	GbmKeyedRow *rows;
	uint32 nrows;
	bool has_repeats; /* two of the rows have the same key */

	uint32 capacity; /* of rows[] and buckets[]: a power of two */
	uint32 *buckets;
} GbmRowTable;

/* Lives in a child of CurrentMemoryContext. */
extern GbmRowTable *gbm_row_table_create(GbmRowShape *shape);
extern void gbm_row_table_free(GbmRowTable *table);

/* Adds a row with a normalised key.  Scratch memory comes from CurrentMemoryContext. */
extern void gbm_row_table_add(GbmRowTable *table, Datum key, uint32 hash, const Datum *values,
                              const bool *isnull);

/* Likewise for a row that fits the shape's descriptor.  One whose key is NULL is left out. */
extern void gbm_row_table_add_slot(GbmRowTable *table, TupleTableSlot *row);

/* Empties it, but keeps its classes. */
extern void gbm_row_table_forget_rows(GbmRowTable *table);

/* A further table, in CurrentMemoryContext, of just those keys that several rows have. */
extern GbmRowTable *gbm_row_table_repeats(const GbmRowTable *table);

/* Has it reached the memory that a hash join may have? */
extern bool gbm_row_table_is_full(const GbmRowTable *table);

/* The next row whose key equals a normalised one, after a row that did or after GBM_NO_ROW. */
extern uint32 gbm_row_table_find(const GbmRowTable *table, GbmJoinSide side, Datum key, uint32 hash,
                                 uint32 after);

#endif
