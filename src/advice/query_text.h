/*
 * query_text.h
 *	  From the text of a query, perhaps with parameters for its literals, to trees that can be
 *	  planned.
 */
#ifndef GBM_QUERY_TEXT_H
#define GBM_QUERY_TEXT_H

#include "nodes/pg_list.h"

/*
 * Puts a usual value where a parameter stands for a literal that shapes the plan, or where the
 * grammar takes no parameter, as pg_stat_statements writes them.  To be bold is to do so also where
 * a parameter may be of the wrong type otherwise.
 */
extern char *gbm_guess_literals(const char *query, bool is_bold);

/* The text of each statement.  Raises a syntax error. */
extern List *gbm_split_statements(const char *text);

/*
 * The rewritten Query trees of one statement, or of the query that it explains, prepares, declares
 * or copies.  NIL for any other utility statement.  Raises the errors of parse analysis.
 */
extern List *gbm_analyze_statement(const char *text, bool has_guesses);

#endif
