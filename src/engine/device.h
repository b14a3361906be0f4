/*
 * device.h
 *	  A place where blobs stay resident, with engines that work on them.  The service owns these.
 *
 * A device's functions may be called from any thread, several at once.  Each of its engines has a
 * stream and scratch memory of its own, so engines run side by side.  Functions that fail leave a
 * phrase in message[GBM_MESSAGE_BYTES].  After GBM_FAILED only a new process can use the card.
 */
#ifndef GBM_DEVICE_H
#define GBM_DEVICE_H

#include "engine/engine.h"

typedef struct GbmDevice GbmDevice;
struct GbmDevice
{
	char name[GBM_MESSAGE_BYTES];
	uint64_t total_bytes;
	uint64_t free_bytes; /* when it was opened */

	/* Speeds up transfers from and to this host memory, for good.  False if it cannot. */
	bool (*pin)(GbmDevice *device, void *memory, size_t nbytes);

	GbmStatus (*open_engine)(GbmDevice *device, GbmEngine **engine, char *message);
	void (*close_engine)(GbmDevice *device, GbmEngine *engine);

	/*
	 * An engine keeps its scratch memory between calls, so that queries allocate nothing.  This
	 * gives it back if it exceeds keep_bytes, and returns how much the engine still holds.
	 */
	uint64_t (*trim_engine)(GbmDevice *device, GbmEngine *engine, uint64_t keep_bytes);

	/* An upper bound on the device memory that load() keeps for this blob. */
	uint64_t (*resident_bound)(GbmDevice *device, const GbmBlobInfo *info);

	/*
	 * Makes a blob resident, ready for any engine of the device, using the given engine's stream.
	 * The bytes have passed gbm_blob_check(), and are not needed afterwards.
	 */
	GbmStatus (*load)(GbmDevice *device, GbmEngine *engine, const GbmBlobInfo *info,
	                  const void *bytes, void **resident, uint64_t *resident_bytes);

	/* No call that uses the blob may be running. */
	void (*unload)(GbmDevice *device, void *resident);

	void (*close)(GbmDevice *device);
};

#ifdef __cplusplus
extern "C"
{
#endif

	/* The CPU engine over malloc'ed blobs, for the service's threads and its simulated cards. */
	extern GbmStatus gbm_cpu_device_open(GbmDevice **device, char *message);

	/*
	 * In cuda/, and only in builds with CUDA.  If it fails, *hint is a constant sentence on what
	 * to do; hint may be NULL.
	 */
	extern GbmStatus gbm_cuda_device_open(int ordinal, GbmDevice **device, char *message,
	                                      const char **hint);

#ifdef __cplusplus
}
#endif

#endif
