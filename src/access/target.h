/*
 * target.h
 *	  The index that an SQL function was given: opening it safely, and acting as its table's owner.
 */
#ifndef GBM_TARGET_H
#define GBM_TARGET_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* What the caller needs, beyond the right to run the function. */
typedef enum GbmPrivilege
{
	GBM_NEEDS_NOTHING,
	GBM_NEEDS_SELECT,  /* on the table */
	GBM_NEEDS_MAINTAIN /* which the owner has, and before version 17 nobody else */
} GbmPrivilege;

typedef struct GbmTarget
{
	Relation heap;
	Relation index;
	LOCKMODE lock;
	Oid saved_user;
	int saved_security;
	int saved_settings;
} GbmTarget;

/*
 * Locks the table and then the index, and refuses what is not a usable gpubitmap index.  Until it
 * is closed, the index's expressions and comparisons run with the rights of the table's owner.
 */
extern GbmTarget gbm_target_open(Oid index, LOCKMODE lock, GbmPrivilege privilege);

/* Releases the locks too. */
extern void gbm_target_close(const GbmTarget *target);

#endif
