/*
 * device.c
 *	  A device whose blobs stay in malloc'ed memory, and whose engines are the CPU engine.
 */
#include "engine/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/huge_pages.h"

/* The memory that the device claims, from which the service derives the size of its cache. */
#define NOMINAL_BYTES (UINT64_C(2) << 30)

static GbmStatus
out_of_memory(char *message)
{
	(void) snprintf(message, GBM_MESSAGE_BYTES, "out of memory");
	return GBM_NO_MEMORY;
}

static bool
device_pin(GbmDevice *device, void *memory, size_t nbytes)
{
	(void) device;
	(void) memory;
	(void) nbytes;
	return false;
}

static GbmStatus
device_open_engine(GbmDevice *device, GbmEngine **engine, char *message)
{
	GbmEngine *opened = calloc(1, sizeof(GbmEngine));

	(void) device;
	if (opened == NULL)
		return out_of_memory(message);
	gbm_cpu_engine_init(opened);
	*engine = opened;
	return GBM_OK;
}

static void
device_close_engine(GbmDevice *device, GbmEngine *engine)
{
	(void) device;
	free(engine);
}

static uint64_t
device_trim_engine(GbmDevice *device, GbmEngine *engine, uint64_t keep_bytes)
{
	(void) device;
	(void) engine;
	(void) keep_bytes;
	return 0;
}

static uint64_t
device_resident_bound(GbmDevice *device, const GbmBlobInfo *info)
{
	(void) device;
	return info->nbytes;
}

static GbmStatus
device_load(GbmDevice *device, GbmEngine *engine, const GbmBlobInfo *info, const void *bytes,
            void **resident, uint64_t *resident_bytes)
{
	void *copy = malloc(info->nbytes);

	(void) device;
	if (copy == NULL)
		return out_of_memory(engine->message);
	gbm_ask_for_huge_pages(copy, info->nbytes);
	*resident = memcpy(copy, bytes, info->nbytes);
	*resident_bytes = info->nbytes;
	return GBM_OK;
}

static void
device_unload(GbmDevice *device, void *resident)
{
	(void) device;
	free(resident);
}

static void
device_close(GbmDevice *device)
{
	free(device);
}

GbmStatus
gbm_cpu_device_open(GbmDevice **device, char *message)
{
	*device = malloc(sizeof(GbmDevice));
	if (*device == NULL)
		return out_of_memory(message);
	**device = (GbmDevice){
		.name = "CPU engine",
		.total_bytes = NOMINAL_BYTES,
		.free_bytes = NOMINAL_BYTES,
		.pin = device_pin,
		.open_engine = device_open_engine,
		.close_engine = device_close_engine,
		.trim_engine = device_trim_engine,
		.resident_bound = device_resident_bound,
		.load = device_load,
		.unload = device_unload,
		.close = device_close,
	};
	return GBM_OK;
}
