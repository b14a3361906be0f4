/*
 * test_point.h
 *	  Named places where a test can hold or fail a backend, to make a race or a fault certain.
 *
 * The superuser's setting gpubitmap.test_points is a list such as 'view_fixed:wait, a_check:skip'.
 * - wait: take and release the advisory lock GBM_TEST_POINT_LOCK, in share mode;
 * - error: raise an error;
 * - skip: return true, at a point that guards a step, to show that a test depends on that step.
 */
#ifndef GBM_TEST_POINT_H
#define GBM_TEST_POINT_H

#define GBM_TEST_POINT_LOCK 4242

/* Costs one comparison while the setting is empty.  To wait, hold no buffer lock. */
extern bool gbm_test_point(const char *name);

/* Defines the setting.  For _PG_init(). */
extern void gbm_test_point_init(void);

#endif
