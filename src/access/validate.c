/*
 * validate.c
 *	  amvalidate: checks an operator class and the family that it is in.
 */
#include "postgres.h"

#include "access/amvalidate.h"
#include "access/callbacks.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "segment/key.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

/* Sets of strategies and of support functions, as identify_opfamily_groups() makes them. */
#define ORDER_STRATEGIES (((1u << BTMaxStrategyNumber) - 1) << 1)
#define ARRAY_STRATEGIES ((1u << GBM_CONTAINS_STRATEGY) | (1u << GBM_OVERLAPS_STRATEGY))
#define DOCUMENT_STRATEGIES (1u << GBM_CONTAINS_STRATEGY)
#define ORDER_FUNCTIONS (1u << GBM_COMPARE_PROC)

typedef struct Validator
{
	Form_pg_opclass class;
	bool valid;
} Validator;

static void
complain(Validator *validator, const char *detail)
{
	ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
	        errmsg("operator class \"%s\" of access method gpubitmap is not valid",
	               NameStr(validator->class->opcname)),
	        errdetail_internal("%s", detail));
	validator->valid = false;
}

static void
check_function(Validator *validator, Form_pg_amproc function)
{
	if (function->amprocnum != GBM_COMPARE_PROC ||
	    !check_amproc_signature(function->amproc, INT4OID, true, 2, 2, function->amproclefttype,
	                            function->amprocrighttype))
		complain(validator, psprintf("Function %s is not a comparison function of its types.",
		                             format_procedure(function->amproc)));
}

static void
check_operator(Validator *validator, Form_pg_amop member)
{
	if (member->amoppurpose != AMOP_SEARCH ||
	    !check_amop_signature(member->amopopr, BOOLOID, member->amoplefttype,
	                          member->amoprighttype))
		complain(validator, psprintf("Operator %s is not a search operator of its types.",
		                             format_operator(member->amopopr)));
}

static void
check_groups(Validator *validator, const List *groups)
{
	Oid class_type = validator->class->opcintype;
	bool has_own_group = false;
	ListCell *cell;

	foreach (cell, groups)
	{
		const OpFamilyOpFuncGroup *group = lfirst(cell);
		bool arrays = group->lefttype == ANYARRAYOID && group->righttype == ANYARRAYOID;
		bool documents = group->lefttype == JSONBOID && group->righttype == JSONBOID &&
		                 group->operatorset == DOCUMENT_STRATEGIES && group->functionset == 0;

		has_own_group |= group->lefttype == class_type && group->righttype == class_type;
		if (arrays && (group->operatorset != ARRAY_STRATEGIES || group->functionset != 0))
			complain(validator, "Arrays need exactly the operators 6 and 7, and no function.");
		if (!arrays && !documents &&
		    (group->operatorset != ORDER_STRATEGIES || group->functionset != ORDER_FUNCTIONS))
			complain(validator,
			         psprintf("Types %s and %s need exactly the operators 1 to 5, and function 1.",
			                  format_type_be(group->lefttype), format_type_be(group->righttype)));
	}
	if (!has_own_group)
		complain(validator, "It has no operator for its own type.");
}

bool
gbm_validate(Oid class_oid)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(class_oid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator class %u", class_oid);

	Validator validator = {(Form_pg_opclass) GETSTRUCT(tuple), true};
	Datum family = ObjectIdGetDatum(validator.class->opcfamily);
	CatCList *operators = SearchSysCacheList1(AMOPSTRATEGY, family);
	CatCList *functions = SearchSysCacheList1(AMPROCNUM, family);

	for (int i = 0; i < functions->n_members; i++)
		check_function(&validator, (Form_pg_amproc) GETSTRUCT(&functions->members[i]->tuple));
	for (int i = 0; i < operators->n_members; i++)
		check_operator(&validator, (Form_pg_amop) GETSTRUCT(&operators->members[i]->tuple));
	check_groups(&validator, identify_opfamily_groups(operators, functions));

	ReleaseSysCacheList(functions);
	ReleaseSysCacheList(operators);
	ReleaseSysCache(tuple);
	return validator.valid;
}
