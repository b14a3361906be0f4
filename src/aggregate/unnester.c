/*
 * unnester.c
 *	  Stands in for unnest() and the filter above it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/unnester.h"
#include "scan/privileges.h"

GbmUnnester *
gbm_unnester_create(Oid element_type, Expr *filter, PlanState *parent)
{
	GbmUnnester *unnester = palloc0(sizeof(GbmUnnester));
	ArrayMetaState *type = &unnester->type;

	gbm_check_execute_in((Node *) makeFuncExpr(F_UNNEST_ANYARRAY, element_type, NIL, InvalidOid,
	                                           InvalidOid, COERCE_EXPLICIT_CALL));
	get_typlenbyvalalign(element_type, &type->typlen, &type->typbyval, &type->typalign);
	unnester->filter = filter != NULL ? ExecInitQual(make_ands_implicit(filter), parent) : NULL;
	unnester->econtext = CreateExprContext(parent->state);
	return unnester;
}

/* The key's type may be a relabelling of the elements' own, which has the same layout. */
ArrayIterator
gbm_unnester_iterate(GbmUnnester *unnester, Datum array)
{
	ArrayType *flat = DatumGetArrayTypeP(array);

	unnester->type.element_type = ARR_ELEMTYPE(flat);
	return array_create_iterator(flat, 0, &unnester->type);
}

bool
gbm_unnester_accepts(const GbmUnnester *unnester, NullableDatum element)
{
	if (unnester->filter == NULL)
		return true;
	unnester->econtext->domainValue_datum = element.value;
	unnester->econtext->domainValue_isNull = element.isnull;
	return ExecQualAndReset(unnester->filter, unnester->econtext);
}
