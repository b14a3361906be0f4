/*
 * operator.h
 *	  The terms of a value program that work on values alone, each as a loop over many rows.
 */
#ifndef GBM_CPU_OPERATOR_H
#define GBM_CPU_OPERATOR_H

#include "engine/cpu/evaluation.h"

/* One place of the stack: a value for each row. */
typedef struct GbmRowValues
{
	uint64_t *numbers; /* a NULL's may be anything */
	uint8_t *nulls;    /* 1 for NULL and otherwise 0; undefined unless has_nulls */
	bool has_nulls;
} GbmRowValues;

/* The flags, which are cleared first if they were undefined. */
extern uint8_t *gbm_row_nulls(GbmRowValues *values, uint32_t count);

/* These leave the result in place of the first operand.  The second serves no GBM_TERM_CHOOSE. */
extern void gbm_operate_on_one(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *values,
                               uint32_t count);
extern void gbm_operate_on_two(GbmEvaluation *ev, const GbmTerm *term, GbmRowValues *left,
                               GbmRowValues *right, uint32_t count);

#endif
