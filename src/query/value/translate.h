/*
 * translate.h
 *	  Restates a bound formula in quantities, for one segment or for one pending row.
 *
 * A row's values are constants, so its formula folds to a constant, or else the row is a stray.
 * That evaluates the formula without raising an error, which a row that may be hidden must not do.
 */
#ifndef GBM_TRANSLATE_H
#define GBM_TRANSLATE_H

#include "query/match/formula.h"
#include "query/value/operand.h"

/* Start it with either pair of fields set, and the rest zero. */
typedef struct GbmTranslation
{
	GbmReader *reader;
	int segment;

	const Datum *values; /* of the row, by column */
	const bool *isnull;

	GbmProof proof;
	List *conditions; /* of the formula's choices; rows that they leave undecided are strays */
} GbmTranslation;

extern GbmNumber gbm_translate(GbmTranslation *translation, const GbmFormula *formula);

/*
 * For a GBM_FILTER_FORMULA leaf: the rows that have the wanted outcome, strays apart, whether or
 * not the leaf is negated.  The result and each of the strays is a constant or a
 * GBM_FILTER_QUANTITY, and the strays are few.
 */
extern const GbmFilter *gbm_translate_leaf(GbmTranslation *translation, const GbmFilter *leaf);

#endif
