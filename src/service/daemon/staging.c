/*
 * staging.c
 *	  First-fit leases on a memfd, which grows by slabs as they are needed.
 *
 * Pinning is slow and for good, so each slab is pinned when first used.  A lease lies within one
 * slab, because a transfer cannot span two pinned regions.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "service/daemon/card.h"
#include "service/daemon/machine.h"
#include "service/daemon/monitor.h"
#include "service/daemon/staging.h"
#include "service/daemon/watchdog.h"

#define MB (UINT64_C(1) << 20)
#define MAX_SLABS 5
#define HOST_MEMORY_SHARE 32 /* slabs after the first stay within this fraction of memory */

static const uint64_t slab_sizes[MAX_SLABS] = {32 * MB, 224 * MB, 256 * MB, 256 * MB, 256 * MB};

typedef struct Slab
{
	uint8_t *memory;
	uint64_t offset;
	uint64_t nbytes;
	GbmList leases; /* by offset */
} Slab;

static struct
{
	GbmMonitor monitor;
	int descriptor;
	uint64_t page_bytes;
	uint64_t leased_bytes;
	bool growing;
	int nopen;
	int nslabs; /* that may be opened */
	Slab slabs[MAX_SLABS];
} pool;

void
gbm_staging_init(void)
{
	gbm_monitor_init(&pool.monitor);
	pool.page_bytes = (uint64_t) sysconf(_SC_PAGESIZE);
	pool.descriptor = memfd_create("gpubitmap-staging", MFD_CLOEXEC);
	if (pool.descriptor < 0)
		return;

	/* Past a container's or a service's limit, the kernel might kill a backend. */
	uint64_t share_bytes = gbm_machine_bytes() / HOST_MEMORY_SHARE;
	uint64_t offset = 0;

	for (int i = 0; i < MAX_SLABS && (i == 0 || offset + slab_sizes[i] <= share_bytes); i++)
	{
		pool.slabs[i] = (Slab){.offset = offset, .nbytes = slab_sizes[i]};
		gbm_list_init(&pool.slabs[i].leases);
		offset += slab_sizes[i];
		pool.nslabs++;
	}
}

int
gbm_staging_descriptor(void)
{
	return pool.descriptor;
}

/* Allocating the pages now means that touching them later cannot raise SIGBUS in a backend. */
static bool
open_slab(Slab *slab)
{
	if (posix_fallocate(pool.descriptor, (off_t) slab->offset, (off_t) slab->nbytes) != 0)
		return false;

	void *memory = mmap(NULL, slab->nbytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
	                    pool.descriptor, (off_t) slab->offset);

	if (memory == MAP_FAILED)
		return false;
	slab->memory = memory;
	gbm_cards_pin(memory, slab->nbytes);
	return true;
}

/* Runs outside the monitor, in whichever thread has set pool.growing. */
static void
open_next_slab(void)
{
	bool opened = open_slab(&pool.slabs[pool.nopen]);

	gbm_monitor_enter(&pool.monitor);
	pool.growing = false;
	if (opened)
		pool.nopen++;
	else
		pool.nslabs = pool.nopen;
	gbm_monitor_wake_all(&pool.monitor);
	gbm_monitor_leave(&pool.monitor);
}

static void *
run_grower(void *unused)
{
	(void) unused;
	gbm_watch_enrol();
	open_next_slab();
	gbm_watch_resign();
	return NULL;
}

/* A large slab takes longer to pin than its first lease saves, so nobody waits for that. */
static void
grow(void)
{
	pthread_t grower;

	pool.growing = true;
	if (pool.nopen > 0 && pthread_create(&grower, NULL, run_grower, NULL) == 0)
	{
		pthread_detach(grower);
		return;
	}
	gbm_monitor_leave(&pool.monitor);
	open_next_slab();
	gbm_monitor_enter(&pool.monitor);
}

static bool
place_in_slab(Slab *slab, GbmLease *lease)
{
	uint64_t gap = slab->offset;
	GbmList *link = slab->leases.next;

	for (; link != &slab->leases; link = link->next)
	{
		const GbmLease *other = GBM_LIST_MEMBER(GbmLease, link, link);

		if (other->offset - gap >= lease->nbytes)
			break;
		gap = other->offset + other->nbytes;
	}
	if (slab->offset + slab->nbytes - gap < lease->nbytes)
		return false;
	lease->offset = gap;
	lease->memory = slab->memory + (gap - slab->offset);
	gbm_list_insert_before(link, &lease->link);
	pool.leased_bytes += lease->nbytes;
	return true;
}

static bool
place(GbmLease *lease)
{
	for (int i = 0; i < pool.nopen; i++)
	{
		if (place_in_slab(&pool.slabs[i], lease))
			return true;
	}
	return false;
}

static void
vacate(GbmLease *lease)
{
	pool.leased_bytes -= lease->nbytes;
	gbm_list_remove(&lease->link);
}

static uint64_t
whole_pages(uint64_t nbytes)
{
	return (nbytes + pool.page_bytes - 1) / pool.page_bytes * pool.page_bytes;
}

bool
gbm_staging_lease(GbmLease *lease, uint64_t nbytes, uint32_t patience_ms)
{
	uint64_t end_ns = gbm_clock_ns() + patience_ms * GBM_NS_PER_MS;
	bool placed;

	lease->nbytes = whole_pages(nbytes);
	gbm_monitor_enter(&pool.monitor);
	while (!(placed = place(lease)) && pool.nslabs > 0 &&
	       lease->nbytes <= pool.slabs[pool.nslabs - 1].nbytes)
	{
		uint64_t now_ns = gbm_clock_ns();

		if (pool.nopen < pool.nslabs && !pool.growing)
			grow();
		else if (now_ns < end_ns)
			gbm_monitor_wait(&pool.monitor, (uint32_t) ((end_ns - now_ns) / GBM_NS_PER_MS) + 1);
		else
			break;
	}
	gbm_monitor_leave(&pool.monitor);
	return placed;
}

bool
gbm_staging_has_room(uint64_t nbytes)
{
	GbmLease trial = {.nbytes = whole_pages(nbytes)};

	gbm_monitor_enter(&pool.monitor);

	bool placed = place(&trial);

	if (placed)
		vacate(&trial);
	gbm_monitor_leave(&pool.monitor);
	return placed;
}

void
gbm_staging_shorten(GbmLease *lease, uint64_t nbytes)
{
	gbm_monitor_enter(&pool.monitor);
	pool.leased_bytes -= lease->nbytes - whole_pages(nbytes);
	lease->nbytes = whole_pages(nbytes);
	gbm_monitor_wake_all(&pool.monitor);
	gbm_monitor_leave(&pool.monitor);
}

void
gbm_staging_release(GbmLease *lease)
{
	gbm_monitor_enter(&pool.monitor);
	vacate(lease);
	gbm_monitor_wake_all(&pool.monitor);
	gbm_monitor_leave(&pool.monitor);
}

uint64_t
gbm_staging_leased_bytes(void)
{
	gbm_monitor_enter(&pool.monitor);

	uint64_t nbytes = pool.leased_bytes;

	gbm_monitor_leave(&pool.monitor);
	return nbytes;
}
