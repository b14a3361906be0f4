/*
 * map.h
 *	  A request's maps in memory: entering keys, and looking them up.
 */
#ifndef GBM_CPU_MAP_H
#define GBM_CPU_MAP_H

#include "engine/cpu/evaluation.h"

/* Both arrays have room for one key more than the map has.  That key is always absent. */
struct GbmMapTable
{
	const GbmMap *map;
	uint32_t *present;   /* a bit for each key */
	void *codes;         /* of present keys: the code plus one, so 0 for NULL */
	uint32_t code_bytes; /* 0, 1, 2, 4 or 8: as few as will do */
	bool is_filled;      /* its tasks have run, or are being seen to */
};

/* The first call makes the table, with the entries that were sent.  It lasts to the call's end. */
extern GbmMapTable *gbm_map_get(GbmEvaluation *ev, uint32_t number);

/*
 * Skips the keys that equal the map's nkeys.  With no codes, each key gets NULL.
 * Several threads may enter keys at once.
 */
extern void gbm_map_enter(GbmEvaluation *ev, GbmMapTable *table, const uint32_t *keys,
                          const uint64_t *codes, uint32_t count);

/* Replaces each of any keys by its code, which is GBM_NULL_CODE if the map lacks the key. */
extern void gbm_map_look_up(const GbmMapTable *table, uint64_t *keys, uint32_t count);

static inline bool
gbm_map_holds(const GbmMapTable *table, uint64_t key)
{
	key = GBM_MIN(key, table->map->nkeys);
	return table->present[key / 32] >> (key % 32) & 1;
}

#endif
