/*
 * sample.h
 *	  Random columns and segments, kept both row by row and as blobs.
 */
#ifndef GBM_TEST_SAMPLE_H
#define GBM_TEST_SAMPLE_H

#include "host.h"
#include "random.h"

typedef enum Pattern
{
	PATTERN_UNIFORM,
	PATTERN_SORTED,
	PATTERN_RUNS,   /* of every length, which ends fills anywhere */
	PATTERN_SKEWED, /* sparse, but for the low codes */
	PATTERN_CONSTANT,
	PATTERN_ENDS, /* one code in the first and last rows, another in between */
	PATTERN_ALMOST_DENSE,
	PATTERNS
} Pattern;

typedef enum Nulls
{
	NULLS_NONE,
	NULLS_SCATTERED,
	NULLS_RUNS,
	NULLS_ALL,
	NULLS_KINDS
} Nulls;

typedef struct ColumnShape
{
	GbmEncoding encoding;
	uint64_t ncodes;
	Pattern pattern;
	Nulls nulls;
} ColumnShape;

typedef enum Layout
{
	LAYOUT_FULL_PAGES,
	LAYOUT_VACUUMED,
	LAYOUT_FEW_PER_PAGE,
	LAYOUT_LARGE_PAGES, /* offsets up to GBM_MAX_OFFSET */
	LAYOUT_FAR_APART,   /* blocks that would not fit any mask at once */
	LAYOUTS
} Layout;

#define MAX_SAMPLE_COLUMNS 8
#define MAX_SAMPLE_SEGMENTS 6
#define MAX_SAMPLE_BLOBS (MAX_SAMPLE_SEGMENTS * (3 + 2 * MAX_SAMPLE_COLUMNS))

typedef struct Column
{
	ColumnShape shape;
	GbmCodes codes;
	uint32_t bitmaps; /* in blobs[] */
	uint32_t keys;    /* in blobs[], or GBM_NONE */
	uint32_t strings; /* likewise; only a tally's sample has any */
} Column;

typedef struct Segment
{
	GbmTask task; /* nrows up to dead are filled in */
	GbmTid *tids;
	bool *dead;
	bool *hidden;
	uint32_t hidden_bitmap; /* in blobs[]; a task names it only if a query says so */
	uint32_t ncolumns;
	Column columns[MAX_SAMPLE_COLUMNS];
} Segment;

/* Start it zeroed. */
typedef struct Sample
{
	uint32_t nsegments;
	Segment segments[MAX_SAMPLE_SEGMENTS];
	uint32_t nblobs;
	GbmBlobInfo infos[MAX_SAMPLE_BLOBS];
	Bytes blobs[MAX_SAMPLE_BLOBS];
} Sample;

extern ColumnShape random_shape(Random *random, uint32_t nrows, uint32_t max_slices);
extern GbmCodes random_codes(Random *random, ColumnShape shape, uint32_t nrows);
extern void free_codes(GbmCodes *codes);

/* In a buffer that the next call reuses. */
extern const char *describe_shape(ColumnShape shape);

extern GbmTid *random_tids(Random *random, Layout layout, uint32_t first_block, uint32_t nrows);

/* Takes the bytes over, and fills in the rest of the description.  Returns the place in blobs[]. */
extern uint32_t sample_add_blob(Sample *sample, Random *random, Bytes bytes, GbmBlobInfo info);

extern Segment *sample_add_segment(Sample *sample, Random *random, Layout layout,
                                   uint32_t first_block, uint32_t nrows);

/* The segment must be the latest. */
extern void sample_add_column(Sample *sample, Random *random, ColumnShape shape);

/* Adds a segment of exactly nrows, and some of up to that many which overlap it in the heap. */
extern void sample_fill(Sample *sample, Random *random, uint32_t nrows, uint32_t nsegments);

extern void sample_free(Sample *sample);

#endif
