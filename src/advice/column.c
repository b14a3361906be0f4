/*
 * column.c
 *	  Finds a column's operator class, compares columns, and writes them as SQL.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "advice/column.h"
#include "query/match/scope.h"

#define MAX_DESCRIPTION_BYTES 200
#define ELLIPSIS "..."
#define MARK "\x01"

static Oid
our_method(void)
{
	return get_index_am_oid("gpubitmap", true);
}

static FormData_pg_opclass
read_class(Oid opclass)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(opclass));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator class %u", opclass);

	FormData_pg_opclass class = *(Form_pg_opclass) GETSTRUCT(tuple);

	ReleaseSysCache(tuple);
	return class;
}

static Oid
document_class(void)
{
	CatCList *classes = SearchSysCacheList2(CLAAMNAMENSP, ObjectIdGetDatum(our_method()),
	                                        CStringGetDatum("jsonb_path_ops"));
	Oid opclass = classes->n_members > 0
	                  ? ((Form_pg_opclass) GETSTRUCT(&classes->members[0]->tuple))->oid
	                  : InvalidOid;

	ReleaseSysCacheList(classes);
	return opclass;
}

/* A type such as citext would be indexed as text, which does not serve the type's own operators. */
static Oid
default_class(Oid type)
{
	if (!OidIsValid(lookup_type_cache(getBaseType(type), TYPECACHE_CMP_PROC)->cmp_proc))
		return InvalidOid;

	Oid ours = GetDefaultOpClass(type, our_method());
	Oid btree = GetDefaultOpClass(type, BTREE_AM_OID);

	return OidIsValid(ours) && get_opclass_input_type(ours) == get_opclass_input_type(btree)
	           ? ours
	           : btree;
}

GbmIndexColumn *
gbm_column_make(Node *expr, bool is_document)
{
	Oid type = exprType(expr);
	GbmIndexColumn column = {expr, is_document ? document_class() : default_class(type),
	                         exprCollation(expr)};

	if (!OidIsValid(column.opclass) || get_typtype(type) == TYPTYPE_PSEUDO ||
	    (type_is_collatable(type) && !OidIsValid(column.collation)))
		return NULL;
	return gbm_column_copy(&column);
}

GbmIndexColumn *
gbm_column_copy(const GbmIndexColumn *column)
{
	GbmIndexColumn *copy = palloc(sizeof(GbmIndexColumn));

	*copy = (GbmIndexColumn){copyObjectImpl(column->expr), column->opclass, column->collation};
	return copy;
}

Oid
gbm_column_lacking_type(const GbmIndexColumn *column)
{
	FormData_pg_opclass class = read_class(column->opclass);

	return class.opcmethod == BTREE_AM_OID ? class.opcintype : InvalidOid;
}

bool
gbm_columns_have(List *columns, const GbmIndexColumn *column)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		const GbmIndexColumn *other = lfirst(cell);

		if (other->opclass == column->opclass && other->collation == column->collation &&
		    equal(other->expr, column->expr))
			return true;
	}
	return false;
}

List *
gbm_columns_minus(List *columns, List *others)
{
	List *rest = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		if (!gbm_columns_have(others, lfirst(cell)))
			rest = lappend(rest, lfirst(cell));
	}
	return rest;
}

List *
gbm_columns_union(List *columns, List *others)
{
	return list_concat_copy(columns, gbm_columns_minus(others, columns));
}

static char *
deparse(Node *expr, Oid table)
{
	return deparse_expression(expr, deparse_context_for(get_rel_name(table), table), false, false);
}

static void
append_column(StringInfo text, const GbmIndexColumn *column, Oid table)
{
	FormData_pg_opclass class = read_class(column->opclass);

	appendStringInfo(text, IsA(column->expr, Var) ? "%s" : "(%s)", deparse(column->expr, table));
	if (column->collation != exprCollation(column->expr))
		appendStringInfo(text, " COLLATE %s", generate_collation_name(column->collation));
	if (class.opcmethod != BTREE_AM_OID && column->opclass != default_class(exprType(column->expr)))
		appendStringInfo(text, " %s",
		                 quote_qualified_identifier(get_namespace_name(class.opcnamespace),
		                                            NameStr(class.opcname)));
}

char *
gbm_columns_text(List *columns, Oid table)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	foreach (cell, columns)
	{
		appendStringInfoString(text, text->len > 0 ? ", " : "");
		append_column(text, lfirst(cell), table);
	}
	return text->data;
}

static bool
has_unreadable(Node *node, void *table)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, has_unreadable, table);
	return pg_attribute_aclcheck(*(Oid *) table, ((Var *) node)->varattno, GetUserId(),
	                             ACL_SELECT) != ACLCHECK_OK;
}

bool
gbm_columns_are_readable(List *columns, Oid table)
{
	ListCell *cell;

	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return true;
	foreach (cell, columns)
	{
		if (has_unreadable(((GbmIndexColumn *) lfirst(cell))->expr, &table))
			return false;
	}
	return pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

bool
gbm_is_our_index(Oid index)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(tuple))
		return false;

	Oid method = ((Form_pg_class) GETSTRUCT(tuple))->relam;

	ReleaseSysCache(tuple);
	return method == our_method();
}

static List *
columns_of_index(Relation index)
{
	List *expressions = RelationGetIndexExpressions(index);
	Oid table = index->rd_index->indrelid;
	List *columns = NIL;
	int next_expression = 0;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		AttrNumber attno = index->rd_index->indkey.values[i];
		Node *expr = attno != 0 ? (Node *) makeVar(1, attno, InvalidOid, -1, InvalidOid, 0)
		                        : list_nth(expressions, next_expression++);
		GbmIndexColumn column = {gbm_restate(expr, table, table),
		                         get_index_column_opclass(RelationGetRelid(index), i + 1),
		                         index->rd_indcollation[i]};

		columns = lappend(columns, gbm_column_copy(&column));
	}
	return columns;
}

List *
gbm_existing_indexes(Oid table)
{
	Relation relation = table_open(table, NoLock);
	List *oids = RelationGetIndexList(relation);
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, oids)
	{
		if (!gbm_is_our_index(lfirst_oid(cell)))
			continue;

		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		GbmExistingIndex *existing = palloc(sizeof(GbmExistingIndex));

		*existing = (GbmExistingIndex){lfirst_oid(cell), columns_of_index(index)};
		if (index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL)
			indexes = lappend(indexes, existing);
		index_close(index, NoLock);
	}
	table_close(relation, NoLock);
	return indexes;
}

/* A partition may have its columns in another order, but has them by the same names. */
static Node *
restate(Node *node, void *argument)
{
	const Oid *tables = argument;
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var) || var->varattno == InvalidAttrNumber)
		return expression_tree_mutator(node, restate, argument);
	var = makeVar(1, get_attnum(tables[1], get_attname(tables[0], var->varattno, false)),
	              InvalidOid, -1, InvalidOid, 0);
	get_atttypetypmodcoll(tables[1], var->varattno, &var->vartype, &var->vartypmod,
	                      &var->varcollid);
	return (Node *) var;
}

Node *
gbm_restate(Node *expr, Oid from, Oid to)
{
	Oid tables[] = {from, to};

	return restate(expr, tables);
}

/* A literal that gbm_describe_expression() shows without its quotes. */
static Node *
make_words(const char *words)
{
	return (Node *) makeConst(UNKNOWNOID, -1, InvalidOid, -2,
	                          CStringGetDatum(psprintf(MARK "%s" MARK, words)), false, false);
}

static Node *
name_other_column(const Var *var, const PlannerInfo *root)
{
	if (IS_SPECIAL_VARNO(var->varno))
		return make_words(ELLIPSIS);

	RangeTblEntry *table = rt_fetch(var->varno, root->parse->rtable);

	return make_words(quote_qualified_identifier(table->eref->aliasname,
	                                             get_rte_attribute_name(table, var->varattno)));
}

/* Without a finished plan, only the columns of one table can be written as SQL. */
static Node *
elide(Node *node, void *argument)
{
	const GbmReason *reason = argument;
	const Var *var = (const Var *) node;
	const Param *param = (const Param *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, PlaceHolderVar))
		return elide((Node *) ((PlaceHolderVar *) node)->phexpr, argument);
	if (IsA(node, Var) && var->varno != reason->varno)
		return name_other_column(var, reason->root);
	if (IsA(node, Var))
		return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	if (IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, GroupingFunc) ||
	    (IsA(node, Param) && (param->paramkind != PARAM_EXTERN || param->paramid > PG_UINT16_MAX)))
		return make_words(ELLIPSIS);
	return expression_tree_mutator(node, elide, argument);
}

char *
gbm_describe_expression(Node *expr, const GbmReason *reason)
{
	const char *rest = deparse(elide(expr, (void *) reason), reason->table);
	StringInfo text = makeStringInfo();

	while (*rest != '\0')
	{
		if (strncmp(rest, "'" MARK, 2) == 0 || strncmp(rest, MARK "'", 2) == 0)
			rest += 2;
		else
			appendStringInfoChar(text, *rest++);
	}
	if (text->len <= MAX_DESCRIPTION_BYTES)
		return text->data;
	return psprintf("%.*s" ELLIPSIS, pg_mbcliplen(text->data, text->len, MAX_DESCRIPTION_BYTES),
	                text->data);
}
