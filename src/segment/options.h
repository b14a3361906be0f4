/*
 * options.h
 *	  An index's storage parameters.
 */
#ifndef GBM_OPTIONS_H
#define GBM_OPTIONS_H

#include "utils/relcache.h"

/* Otherwise the option is a GbmEncoding. */
#define GBM_ENCODING_AUTO 0

extern int gbm_option_encoding(Relation index);

/* The longest that the pending list may be before an inserter flushes it. */
extern uint32 gbm_option_pending_pages(Relation index);

/* amoptions */
extern bytea *gbm_options_parse(Datum reloptions, bool validate);

/* For _PG_init(). */
extern void gbm_options_init(void);

#endif
