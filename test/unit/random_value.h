/*
 * random_value.h
 *	  The computed columns and maps of random queries.  All are for the query's latest task.
 */
#ifndef GBM_TEST_RANDOM_VALUE_H
#define GBM_TEST_RANDOM_VALUE_H

#include "query.h"

/* A stored column that has one code a row. */
extern uint32_t random_stored_operand(const Query *query, Random *random);

/* This may add nodes, so it must not be called while a program is half written. */
extern uint32_t random_computed_column(Query *query, Random *random);

/* GBM_NONE if the task may read no map. */
extern uint32_t random_readable_map(Query *query, Random *random);

/* Adds a map and sends some entries: only a few, if tasks are going to fill it. */
extern void add_random_map(Query *query, Random *random, bool is_filled);

/* Gives its axes to a task that fills such a map. */
extern void add_random_map_axes(Query *query, Random *random);

#endif
