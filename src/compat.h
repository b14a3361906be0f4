/*
 * compat.h
 *	  The differences between PostgreSQL 15, 16, 17 and 18.  No other file tests the version.
 *
 * Include it right after postgres.h.
 */
#ifndef GBM_COMPAT_H
#define GBM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "gpubitmap needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Storage and maintenance */

/* Processes and shared memory */

/* Planner and executor */

#endif
