/*
 * test_point.c
 *	  The setting gpubitmap.test_points, and what its actions do.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/test_point.h"
#include "utils/guc.h"

typedef enum Action
{
	ACTION_WAIT,
	ACTION_ERROR,
	ACTION_SKIP,
	ACTION_UNKNOWN
} Action;

typedef struct TestPoint
{
	const char *name;
	size_t name_length;
	Action action;
} TestPoint;

static const char *const action_names[] = {":wait", ":error", ":skip"};

static char *test_points;

/* Parses the list's next item and advances *list.  False at the end. */
static bool
next_item(const char **list, TestPoint *item)
{
	const char *start = *list + strspn(*list, ", ");
	size_t length = strcspn(start, ", ");

	*item = (TestPoint){start, strcspn(start, ":, "), ACTION_UNKNOWN};
	for (Action action = 0; action < ACTION_UNKNOWN; action++)
		if (length - item->name_length == strlen(action_names[action]) &&
		    strncmp(start + item->name_length, action_names[action], length - item->name_length) ==
		        0)
			item->action = action;
	*list = start + length;
	return length > 0;
}

static bool
check_setting(char **value, void **extra pg_attribute_unused(),
              GucSource source pg_attribute_unused())
{
	TestPoint item;

	for (const char *list = *value; next_item(&list, &item);)
		if (item.action == ACTION_UNKNOWN)
		{
			GUC_check_errdetail("Each item must end in \":wait\", \":error\" or \":skip\".");
			return false;
		}
	return true;
}

static void
wait_for_test(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, GBM_TEST_POINT_LOCK, 1);
	(void) LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
}

bool
gbm_test_point(const char *name)
{
	TestPoint item;

	if (likely(test_points[0] == '\0'))
		return false;

	for (const char *list = test_points; next_item(&list, &item);)
	{
		if (item.name_length != strlen(name) || strncmp(item.name, name, item.name_length) != 0)
			continue;
		if (item.action == ACTION_SKIP)
			return true;
		if (item.action == ACTION_ERROR)
			ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
			        errmsg("test point \"%s\" failed as requested", name));
		wait_for_test();
	}
	return false;
}

void
gbm_test_point_init(void)
{
	DefineCustomStringVariable("gpubitmap.test_points",
	                           "Makes a backend wait, fail or skip a step at named places.",
	                           "For the extension's own tests.", &test_points, "", PGC_SUSET,
	                           GUC_NOT_IN_SAMPLE, check_setting, NULL, NULL);
}
