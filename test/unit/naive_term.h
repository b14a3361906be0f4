/*
 * naive_term.h
 *	  What the terms of a value program mean, worked out without the engines' own functions.
 */
#ifndef GBM_TEST_NAIVE_TERM_H
#define GBM_TEST_NAIVE_TERM_H

#include "engine/request.h"

typedef struct Value
{
	bool is_null;
	uint64_t bits;
} Value;

#define NULL_VALUE ((Value){.is_null = true})

/* For any term but those that read a column, a map or a filter.  A sole operand is b. */
extern Value naive_term(const GbmRequest *request, const GbmTerm *term, Value a, Value b);

#endif
