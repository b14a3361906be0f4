/*
 * bucket_forms.h
 *	  The functions that may be steps of a time bucket, and what each one's arguments may be.
 */
#ifndef GBM_BUCKET_FORMS_H
#define GBM_BUCKET_FORMS_H

#define GBM_MAX_STEP_ARGS 5

typedef enum GbmStepArgument
{
	GBM_ARG_NONE, /* absent, or NULL */
	GBM_ARG_INPUT,
	GBM_ARG_UNIT,   /* of date_trunc */
	GBM_ARG_FIELD,  /* of extract */
	GBM_ARG_ZONE,   /* a zone's name */
	GBM_ARG_STRIDE, /* of date_bin */
	GBM_ARG_ORIGIN,
	GBM_ARG_INTERVAL,
	GBM_ARG_FACTOR,
	GBM_ARG_DIVISOR,

	/* Of time_bucket */
	GBM_ARG_WIDTH,
	GBM_ARG_OFFSET,
	GBM_ARG_OPTIONAL_ORIGIN
} GbmStepArgument;

#define GBM_STEP_ZONED 1
#define GBM_STEP_SHIFT 2

typedef struct GbmStepForm
{
	Oid function; /* or InvalidOid for an extension's */
	int flags;
	GbmStepArgument args[GBM_MAX_STEP_ARGS];
} GbmStepForm;

/* NULL unless the function can be a step, with its input at that place. */
extern const GbmStepForm *gbm_find_step_form(Oid function, int input_arg);

#endif
