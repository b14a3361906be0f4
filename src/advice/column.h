/*
 * column.h
 *	  A column of an index that exists or is proposed: its expression, class and collation.
 */
#ifndef GBM_ADVICE_COLUMN_H
#define GBM_ADVICE_COLUMN_H

#include "query/match/reasons.h"

typedef struct GbmIndexColumn
{
	Node *expr;  /* over the target table, as its varno 1 */
	Oid opclass; /* btree's, for a type that has yet to be given one of gpubitmap's */
	Oid collation;
} GbmIndexColumn;

/* NULL if the type cannot be indexed.  A document is a jsonb that is indexed by its properties. */
extern GbmIndexColumn *gbm_column_make(Node *expr, bool is_document);

extern GbmIndexColumn *gbm_column_copy(const GbmIndexColumn *column);

/* The type to call gpubitmap_add_opclass() for, or InvalidOid. */
extern Oid gbm_column_lacking_type(const GbmIndexColumn *column);

/* Lists of columns, as sets that keep their order.  The arguments are left as they are. */
extern bool gbm_columns_have(List *columns, const GbmIndexColumn *column);
extern List *gbm_columns_minus(List *columns, List *others);
extern List *gbm_columns_union(List *columns, List *others);

/* As CREATE INDEX takes them, with commas between. */
extern char *gbm_columns_text(List *columns, Oid table);

/* May the role read every column of the table that these are made of? */
extern bool gbm_columns_are_readable(List *columns, Oid table);

typedef struct GbmExistingIndex
{
	Oid oid;
	List *columns;
} GbmExistingIndex;

/* The valid gpubitmap indexes that hold all of a table's rows.  The caller has locked the table. */
extern List *gbm_existing_indexes(Oid table);

extern bool gbm_is_our_index(Oid index);

/* An expression over one table, restated for varno 1 of its parent or partition. */
extern Node *gbm_restate(Node *expr, Oid from, Oid to);

/* A reason's subject, or a part of it, for people to read.  It may be cut, or have "..." in it. */
extern char *gbm_describe_expression(Node *expr, const GbmReason *reason);

#endif
