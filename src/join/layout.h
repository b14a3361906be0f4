/*
 * layout.h
 *	  The columns that a star must deliver from each side, and the order of its dimensions.
 */
#ifndef GBM_LAYOUT_H
#define GBM_LAYOUT_H

#include "join/star.h"
#include "query/match/bucket.h"

typedef struct GbmLaidDimension
{
	const GbmStarDimension *step;
	List *columns; /* Vars and placeholders that its relation returns */

	/* Set by dimension_path.h, except for a NOT IN */
	Path *path;
	Path *safe_path; /* for parallel workers; or NULL */
	bool by_index;
} GbmLaidDimension;

typedef struct GbmJoinLayout
{
	PlannerInfo *root;
	const GbmStar *star;
	List *dimensions; /* of GbmLaidDimension; those that drop most rows come first */
	List *fact_columns;
	List *columns; /* of a joined row: those, and then each dimension's */
	List *keys;    /* the fact table's, for each dimension */
	List *filters;
	List *subplans; /* the plan_id of each NOT IN */
} GbmJoinLayout;

/* For a star that returns these expressions.  NULL if a part of them belongs to neither side. */
extern GbmJoinLayout *gbm_join_layout(PlannerInfo *root, const GbmStar *star, List *outputs);

/* The expression as the fact table's index sees it, with joined columns (query/match/joined.h). */
extern Node *gbm_layout_localise(const GbmJoinLayout *layout, Node *expr);

/* The driver's column that holds one of a partition's keys, or -1. */
extern int gbm_layout_key_column(const GbmScope *scope, Node *key);

typedef struct GbmFactKey
{
	int column;        /* of the driver, or -1 */
	GbmBucket *bucket; /* unless the column itself is the key */
	bool is_pair;      /* of that column and a second one */
	int second_column;
} GbmFactKey;

/* The same for a key of the fact table, which may also be a pair, or a time bucket. */
extern GbmFactKey gbm_layout_fact_key(const GbmScope *scope, Node *key, Oid opno);

/* A dimension's lookup as it reads that key.  NULL for NULL. */
extern struct GbmLookup *gbm_layout_key_lookup(GbmFactKey key, struct GbmLookup *lookup);

/* Gives a partition's scope its joined columns.  Returns a key that the driver lacks, or NULL. */
extern Node *gbm_layout_join_scope(const GbmJoinLayout *layout, List *keys, GbmScope *scope);

#endif
