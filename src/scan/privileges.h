/*
 * privileges.h
 *	  Checks EXECUTE on the functions that the bitmaps stand in for.
 *
 * PostgreSQL checks a function when it prepares a call of it.  Our nodes never make those calls, so
 * they check when they begin, as whoever runs the plan.  These raise the errors that it would.
 */
#ifndef GBM_PRIVILEGES_H
#define GBM_PRIVILEGES_H

#include "nodes/nodes.h"

/* Checks every function, operator and aggregate in a finished plan's expression, or in a list. */
extern void gbm_check_execute_in(Node *expr);

/* The equality by which values of this order are grouped. */
extern void gbm_check_execute_equality(Oid sort_operator);

#endif
