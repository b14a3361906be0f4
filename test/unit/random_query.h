/*
 * random_query.h
 *	  The steps of drawing a request that do not depend on its output.
 */
#ifndef GBM_TEST_RANDOM_QUERY_H
#define GBM_TEST_RANDOM_QUERY_H

#include "query.h"

/* Draws the latest window, and adds tasks that fill masks and maps.  Returns its count of masks. */
extern uint32_t fill_random_window(Query *query, Random *random, uint32_t mask_rarity);

/* As query_add_task(), and may hide some rows. */
extern GbmTask *add_random_task(Query *query, Random *random, const Segment *segment,
                                uint32_t mask);

/* These are for the latest task. */
extern void add_random_filter(Query *query, Random *random, uint32_t nmasks, uint32_t depth);
extern uint32_t random_single_valued(Query *query, Random *random);
extern void drop_needless_row_map(Query *query);

#endif
