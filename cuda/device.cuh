/*
 * device.cuh
 *	  What stands behind a GbmDevice and a GbmEngine of the CUDA kind.
 */
#ifndef GBM_DEVICE_CUH
#define GBM_DEVICE_CUH

#include <mutex>

#include "engine/device.h"
#include "query/evaluate.cuh"

namespace gbm
{

/* Both are made and destroyed with their card current. */
struct Device : GbmDevice
{
	explicit Device(int ordinal);
	~Device();

	int ordinal;
	Pool pool;             /* resident blobs, and the memory that engines keep for queries */
	StreamHandle releases; /* blobs are released on this, since they outlive engines */

	std::mutex pinned_lock;
	std::vector<void *> pinned; /* the host memory that this device registered */
};

struct Engine : GbmEngine
{
	explicit Engine(Device &device);

	Device &device;
	Stream stream;
	Evaluator evaluator;
};

} // namespace gbm

#endif
