/*
 * examination.h
 *	  Finds what keeps one query from the bitmaps, and the columns that it needs.
 */
#ifndef GBM_EXAMINATION_H
#define GBM_EXAMINATION_H

#include "advice/report.h"
#include "nodes/parsenodes.h"

typedef struct GbmExaminedQuery
{
	const char *number; /* by which the report knows it */
	const char *text;
	bool has_guesses; /* some of its literals are not the user's, and must not end up in an index */
	bool
		is_asked; /* the user has named it, and wants an index even if its tables are still small */
} GbmExaminedQuery;

/*
 * Adds rows and needs to the report.  Returns false if the query reads no table that could be
 * indexed.  Raises an error if the role may not run it.  Call this under gbm_guard().
 */
extern bool gbm_examine(GbmReport *report, const GbmExaminedQuery *query, const Query *tree);

#endif
