/*
 * classes.h
 *	  Numbers the distinct combinations of some columns' values.
 *
 * The rows of a dimension that agree in all the columns that a query needs form a *class*, and the
 * join cannot tell them apart.  Values are compared by their bytes, so a class stands for exactly
 * the values of each of its rows.
 */
#ifndef GBM_CLASSES_H
#define GBM_CLASSES_H

#include "access/tupdesc.h"

typedef struct GbmClasses
{
	int ncolumns;
	uint32 count;
	NullableDatum *values; /* ncolumns for each class in turn */
	TupleDesc descriptor;
	int first_attribute;

	/* The rest is private. */
	MemoryContext context;
	uint32 capacity;
	uint32 latest; /* the number that was given last, if there is a class */
	struct class_table_hash *table;
} GbmClasses;

/* For some consecutive attributes, counted from 0.  Lives in CurrentMemoryContext. */
extern GbmClasses *gbm_classes_create(TupleDesc descriptor, int first_attribute, int ncolumns);

/* The number of the class with these values, which are copied if it is new. */
extern uint32 gbm_classes_number(GbmClasses *classes, const Datum *values, const bool *isnull);

/* Likewise for the class whose values are all NULL. */
extern uint32 gbm_classes_number_nulls(GbmClasses *classes);

/* Copies out the values of a class.  They last as long as the classes. */
extern void gbm_classes_get(const GbmClasses *classes, uint32 number, Datum *values, bool *isnull);

#endif
