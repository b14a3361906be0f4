/*
 * containment.h
 *	  jsonb's @>, as tests of a document's properties (document.h).
 */
#ifndef GBM_CONTAINMENT_H
#define GBM_CONTAINMENT_H

#include "query/bind/filter.h"
#include "query/match/predicate.h"

/*
 * The rows on which a leaf of the kind GBM_PREDICATE_DOCUMENT or GBM_PREDICATE_ANY_DOCUMENT has the
 * wanted outcome.  The argument is not NULL, and the filter keeps no pointer into it.
 */
extern GbmFilter *gbm_bind_containment(const GbmKeyType *type, const GbmPredicate *leaf,
                                       Datum argument, bool wanted);

#endif
