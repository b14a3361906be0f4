/*
 * harmless.h
 *	  Which built-in functions never raise an error or reveal a value, whatever the column holds.
 */
#ifndef GBM_HARMLESS_H
#define GBM_HARMLESS_H

#include "query/scope.h"

extern bool gbm_call_is_harmless(const GbmScope *scope, Oid function, List *args, Oid collation);

/* May this type be cast to text through its output function? */
extern bool gbm_output_is_harmless(Oid type);

/*
 * Some calls are harmless only for certain values of their constant arguments, which are not known
 * until execution.  This checks those, in a call whose constant arguments are now Const nodes.
 */
extern bool gbm_bound_call_is_harmless(Oid function, List *args);

#endif
