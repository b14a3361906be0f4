/*
 * top_list.h
 *	  For the planner: the ORDER BY and LIMIT that pick a query's best groups.
 *
 * They are the query's own, or those of a query that reads nothing else, as one of a view does.
 */
#ifndef GBM_TOP_LIST_H
#define GBM_TOP_LIST_H

#include "nodes/pathnodes.h"

typedef struct GbmTopList
{
	/* An Aggref or a Var.  The groups that are best by it are a right answer, with their ties. */
	Node *ranked;
	bool is_descending;
	bool nulls_first;
	bool null_is_zero; /* then nulls_first does not matter */
	List *limits;      /* LIMIT's expression, and OFFSET's if there is one */
} GbmTopList;

/* The level of the statement whose LIMIT the groups would reach, one for one; or NULL. */
extern PlannerInfo *gbm_find_limit(PlannerInfo *root);

/* Does an ORDER BY with a LIMIT pick among the groups, whether or not a top list can serve it? */
extern bool gbm_wants_best_groups(const PlannerInfo *root);

/* False if the query may have use for any group. */
extern bool gbm_find_top_list(PlannerInfo *root, GbmTopList *top);

#endif
