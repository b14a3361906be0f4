/*
 * warm.c
 *	  Looks a batch of blocks up in the buffer table, which is private to the buffer manager.
 */
#include "postgres.h"

#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "engine/prefetch.h"
#include "internals/warm.h"

StaticAssertDecl(__builtin_types_compatible_p(__typeof__(BufTableLookup), int(BufferTag *, uint32)),
                 "a lookup takes a tag and its hash, and returns a buffer's id or -1");
StaticAssertDecl(InvalidBuffer == 0, "a shared Buffer is its id plus one");

typedef struct Lookup
{
	BufferTag tag;
	uint32 hash;
	bool is_locked; /* its partition of the buffer table */
	int buffer_id;  /* or -1 */
} Lookup;

/* No lock is waited for, so holding several in any order cannot deadlock. */
static void
look_up(Lookup *lookups, int count)
{
	for (Lookup *each = lookups; each < lookups + count; each++)
		each->is_locked = LWLockConditionalAcquire(BufMappingPartitionLock(each->hash), LW_SHARED);
	for (Lookup *each = lookups; each < lookups + count; each++)
		each->buffer_id = each->is_locked ? BufTableLookup(&each->tag, each->hash) : -1;
	for (int i = count - 1; i >= 0; i--)
	{
		if (lookups[i].is_locked)
			LWLockRelease(BufMappingPartitionLock(lookups[i].hash));
	}
}

void
gbm_warm_blocks(Relation relation, const BlockNumber *blocks, int count, Page *pages)
{
	Lookup lookups[GBM_WARM_PAGES];

	Assert(count <= GBM_WARM_PAGES);
	memset(pages, 0, count * sizeof(Page));
	if (count < 2 || RelationUsesLocalBuffers(relation))
		return;
	for (int i = 0; i < count; i++)
	{
		gbm_init_buffer_tag(lookups[i].tag, RelationGetSmgr(relation), blocks[i]);
		lookups[i].hash = BufTableHashCode(&lookups[i].tag);
	}
	look_up(lookups, count);
	for (int i = 0; i < count; i++)
	{
		if (lookups[i].buffer_id < 0)
			continue;
		pages[i] = BufferGetPage(lookups[i].buffer_id + 1);
		gbm_prefetch(GetBufferDescriptor(lookups[i].buffer_id));
		gbm_prefetch(pages[i]);
	}
}
