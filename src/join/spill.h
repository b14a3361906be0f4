/*
 * spill.h
 *	  A dimension that is too large for memory: its rows sorted by the hash of their keys.
 *
 * The fact table's rows are sorted the same way, so that the join can hold the dimension in memory
 * a chunk at a time.  A chunk has all the rows of a range of hashes.
 */
#ifndef GBM_SPILL_H
#define GBM_SPILL_H

#include "join/row_table.h"
#include "utils/tuplesort.h"

typedef struct GbmSpill GbmSpill;

/* A descriptor for a hash, followed by the first attributes of another. */
extern TupleDesc gbm_hashed_descriptor(TupleDesc descriptor, int nattributes);

/* Sorts rows of such a descriptor by their hash, within work_mem. */
extern Tuplesortstate *gbm_sort_by_hash(TupleDesc descriptor, int options);

/* Starts with the rows of a table, which it frees.  Lives in CurrentMemoryContext. */
extern GbmSpill *gbm_spill_begin(GbmRowTable *table);

/* As gbm_row_table_add_slot() does. */
extern void gbm_spill_add_slot(GbmSpill *spill, TupleTableSlot *row);

/* Goes back to the lowest hash.  No row can be added afterwards. */
extern void gbm_spill_rewind(GbmSpill *spill);

/* A chunk with the rows of this hash, which is not below the last.  Lasts until the next call. */
extern const GbmRowTable *gbm_spill_reach(GbmSpill *spill, uint32 hash);

/* Frees its temporary files. */
extern void gbm_spill_end(GbmSpill *spill);

#endif
