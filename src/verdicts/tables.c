/*
 * tables.c
 *	  A hash table of tables by their files, their epochs, and their eviction.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/timestamp.h"

#include "service/protocol/clock.h"
#include "storage/test_point.h"
#include "verdicts/tables.h"

/* Tables that are used more often than this do not evict each other, or none would be settled. */
#define IDLE_NS (30 * GBM_NS_PER_S)

typedef struct Directory
{
	GbmFollowed followed;
	uint64 last_epoch;
	uint32 nslots;                  /* later ones have never been used */
	uint16 buckets[GBM_MAX_TABLES]; /* the first slot of each hash chain, plus one */
	GbmTable slots[GBM_MAX_TABLES];
} Directory;

static Directory *directory;

bool
gbm_tables_attach(bool may_create)
{
	directory = gbm_arena_attach(sizeof(Directory), may_create);
	return directory != NULL;
}

GbmFollowed *
gbm_tables_followed(void)
{
	return &directory->followed;
}

GbmTable *
gbm_tables_next(const GbmTable *table)
{
	for (uint32 slot = table == NULL ? 0 : table - directory->slots + 1; slot < directory->nslots;
	     slot++)
	{
		if (OidIsValid(directory->slots[slot].relation))
			return &directory->slots[slot];
	}
	return NULL;
}

/* The link that points to the table with these files, or else the end of its chain. */
static uint16 *
link_to(GbmLocator locator)
{
	uint32 hash = murmurhash32(gbm_locator_number(locator) + gbm_locator_database(locator));
	uint16 *link = &directory->buckets[hash % GBM_MAX_TABLES];

	while (*link != 0 && !gbm_locators_equal(directory->slots[*link - 1].locator, locator))
		link = &directory->slots[*link - 1].next_slot;
	return link;
}

GbmTable *
gbm_tables_find(GbmLocator locator)
{
	uint16 link = *link_to(locator);

	return link == 0 ? NULL : &directory->slots[link - 1];
}

/* The old epoch ends before its memory is freed, which might fail half way. */
void
gbm_table_forget(GbmTable *table)
{
	/* Starting from the time keeps epochs apart even across a restart of the server. */
	if (directory->last_epoch == 0)
		directory->last_epoch = (uint64) GetCurrentTimestamp();
	table->epoch = (GbmTableEpoch){.number = ++directory->last_epoch, .has_grown = true};
	gbm_arena_free_all(&table->account);
}

void
gbm_tables_remove(GbmTable *table)
{
	gbm_table_forget(table);
	*link_to(table->locator) = table->next_slot;
	table->relation = InvalidOid;
}

/* Removes the least recently used table but the one to spare, if it has been idle for so long. */
static bool
evict(const GbmTable *spared, uint64 idle_ns)
{
	GbmTable *oldest = NULL;

	for (GbmTable *table = NULL; (table = gbm_tables_next(table)) != NULL;)
	{
		if (table != spared && (oldest == NULL || pg_atomic_read_u64(&table->used_ns) <
		                                              pg_atomic_read_u64(&oldest->used_ns)))
			oldest = table;
	}
	if (oldest == NULL || (pg_atomic_read_u64(&oldest->used_ns) + idle_ns > gbm_clock_ns() &&
	                       !gbm_test_point("verdicts_in_use")))
		return false;
	gbm_tables_remove(oldest);
	return true;
}

void
gbm_tables_trim(void)
{
	while (gbm_arena_used_bytes() > gbm_arena_limit_bytes() && evict(NULL, 0))
		;
}

static GbmTable *
free_slot(void)
{
	do
	{
		for (uint32 slot = 0; slot < GBM_MAX_TABLES; slot++)
		{
			if (!OidIsValid(directory->slots[slot].relation))
				return &directory->slots[slot];
		}
	} while (evict(NULL, IDLE_NS));
	return NULL;
}

GbmTable *
gbm_tables_add(GbmLocator locator, Oid relation)
{
	for (GbmTable *old = NULL; (old = gbm_tables_next(old)) != NULL;)
	{
		if (gbm_locators_equal(old->locator, locator) ||
		    (old->relation == relation &&
		     gbm_locator_database(old->locator) == gbm_locator_database(locator)))
			gbm_tables_remove(old);
	}

	GbmTable *table = free_slot();

	if (table == NULL)
		return NULL;

	uint32 slot = table - directory->slots;

	*table = (GbmTable){.locator = locator, .relation = relation};
	pg_atomic_init_u64(&table->used_ns, gbm_clock_ns());
	gbm_table_forget(table);
	*link_to(locator) = slot + 1;
	directory->nslots = Max(directory->nslots, slot + 1);
	return table;
}

GbmVerdicts
gbm_table_handle(const GbmTable *table)
{
	return (GbmVerdicts){.epoch = table->epoch.number,
	                     .round = table->epoch.newest_round,
	                     .slot = table - directory->slots};
}

GbmTable *
gbm_table_lock(const GbmVerdicts *verdicts, LWLockMode mode)
{
	GbmTable *table = &directory->slots[verdicts->slot];

	gbm_arena_lock(mode);
	if (table->epoch.number == verdicts->epoch)
		return table;
	gbm_arena_unlock();
	return NULL;
}

dsa_pointer
gbm_table_allocate(GbmTable *table, size_t nbytes)
{
	for (;;)
	{
		dsa_pointer pointer = gbm_arena_allocate(&table->account, nbytes);

		if (DsaPointerIsValid(pointer) || !evict(table, IDLE_NS))
			return pointer;
	}
}
