/*
 * survey.h
 *	  Counts a dimension's rows in its index, by the columns that the query needs.
 *
 * The cells that are not empty are the dimension's classes.  The same call shows whether a key
 * repeats.  Afterwards an engine can fill the dimension's map from the same segments.
 */
#ifndef GBM_SURVEY_H
#define GBM_SURVEY_H

#include "join/classes.h"
#include "query/bind/lookup.h"
#include "query/request/batch.h"

typedef struct GbmSurvey
{
	/* Set by the caller.  The lookup is first, so that its callbacks can find the rest. */
	GbmLookup lookup;
	MemoryContext context; /* that lasts as long as the lookup */
	GbmReader *reader;     /* within an attempt, until the survey has been run */
	GbmSelection selection;
	int key_column;            /* in the index */
	int columns[GBM_MAX_AXES]; /* likewise; as many as the classes have */
	GbmClasses *classes;

	List *segments;
	uint32 ncells;

	bool is_done;
	bool has_succeeded; /* false if a key repeats although that matters, or a read has failed */
	uint64 nrows;
} GbmSurvey;

/* The most cells that one survey may have. */
extern double gbm_survey_max_cells(void);

/*
 * Takes a segment into the survey, and widens the lookup's range to its keys.  Or else leaves its
 * pages to the heap.
 */
extern void gbm_survey_add_segment(GbmSurvey *survey, int number, GbmVisibility *visibility);

/* Counts all of them, in one call if their cells fit in memory together. */
extern void gbm_surveys_run(List *surveys);

/* The fill() of a survey's lookup. */
extern void gbm_survey_fill(GbmLookup *lookup, GbmRequestParts *parts, uint32 map);

#endif
