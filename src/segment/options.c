/*
 * options.c
 *	  Defines and parses the storage parameters.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "engine/format.h"
#include "segment/options.h"
#include "utils/rel.h"

#define DEFAULT_PENDING_KB 256
#define MAX_PENDING_KB (1024 * 1024)

typedef struct Options
{
	int32 vl_len_;
	int encoding;
	int pending_limit_kb;
} Options;

static relopt_kind option_kind;

static relopt_enum_elt_def encodings[] = {
	{"auto", GBM_ENCODING_AUTO},
	{"equality", GBM_ENCODING_EQUALITY},
	{"sliced", GBM_ENCODING_SLICED},
	{NULL, 0},
};

int
gbm_option_encoding(Relation index)
{
	const Options *options = (const Options *) index->rd_options;

	return options ? options->encoding : GBM_ENCODING_AUTO;
}

uint32
gbm_option_pending_pages(Relation index)
{
	const Options *options = (const Options *) index->rd_options;

	return (options ? options->pending_limit_kb : DEFAULT_PENDING_KB) / (BLCKSZ / 1024);
}

bytea *
gbm_options_parse(Datum reloptions, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{.optname = "encoding", .opttype = RELOPT_TYPE_ENUM, .offset = offsetof(Options, encoding)},
		{.optname = "pending_limit",
	     .opttype = RELOPT_TYPE_INT,
	     .offset = offsetof(Options, pending_limit_kb)},
	};

	return build_reloptions(reloptions, validate, option_kind, sizeof(Options), fields,
	                        lengthof(fields));
}

/* Each segment records its own encoding, so both may change while the index is in use. */
void
gbm_options_init(void)
{
	option_kind = add_reloption_kind();
	add_enum_reloption(option_kind, "encoding", "How new segments turn codes into bitmaps",
	                   encodings, GBM_ENCODING_AUTO,
	                   "Valid values are \"auto\", \"equality\", and \"sliced\".",
	                   ShareUpdateExclusiveLock);
	add_int_reloption(option_kind, "pending_limit",
	                  "Kilobytes of pending rows that trigger a flush", DEFAULT_PENDING_KB, 1,
	                  MAX_PENDING_KB, ShareUpdateExclusiveLock);
}
