/*
 * open.cu
 *	  Finds a card and opens it, or says what stands in the way and what to do about that.
 */
#include "device.cuh"

namespace gbm
{
namespace
{

constexpr int MIN_COMPUTE_CAPABILITY = 75;

/* Outlives a Failure that points into it. */
struct Obstacle
{
	char reason[GBM_MESSAGE_BYTES];
	const char *hint; /* for the step in progress, should it fail */
};

/* Never launched.  Loading it shows whether this build has code for the card. */
__global__ void
probe()
{
}

/* CUDA has one error for a driver that is too old and for none at all. */
[[noreturn]] void
blame_driver(Obstacle &obstacle)
{
	int version = 0;

	check(cudaDriverGetVersion(&version), "find a GPU");
	if (version == 0)
	{
		obstacle.hint = "Install the NVIDIA driver. In a container, give the container the GPU.";
		throw Failure{GBM_FAILED, "find a GPU", "there is no NVIDIA driver"};
	}
	obstacle.hint = "Upgrade the NVIDIA driver, or build gpubitmap with an older CUDA toolkit.";
	snprintf(obstacle.reason, sizeof(obstacle.reason),
	         "the driver supports CUDA %d.%d, but gpubitmap was built with CUDA %d.%d",
	         version / 1000, version % 1000 / 10, CUDART_VERSION / 1000,
	         CUDART_VERSION % 1000 / 10);
	throw Failure{GBM_FAILED, "find a GPU", obstacle.reason};
}

cudaDeviceProp
find_card(int ordinal, Obstacle &obstacle)
{
	cudaDeviceProp properties;
	int count = 0;
	cudaError_t error = cudaGetDeviceCount(&count);

	obstacle.hint = "Check that nvidia-smi works for the server's user, and that "
					"CUDA_VISIBLE_DEVICES in the server's environment hides no card.";
	if (error == cudaErrorInsufficientDriver)
		blame_driver(obstacle);
	check(error, "find a GPU");

	obstacle.hint = "Check gpubitmap.gpus, and CUDA_VISIBLE_DEVICES in the server's environment.";
	snprintf(obstacle.reason, sizeof(obstacle.reason), "there is no GPU %d, as the driver sees %d",
	         ordinal, count);
	if (ordinal >= count)
		throw Failure{GBM_FAILED, "find a GPU", obstacle.reason};
	check(cudaGetDeviceProperties(&properties, ordinal), "find a GPU");

	obstacle.hint = "List a newer card in gpubitmap.gpus.";
	if (properties.major * 10 + properties.minor < MIN_COMPUTE_CAPABILITY)
		throw Failure{GBM_FAILED, "use the GPU", "its compute capability is below 7.5"};
	return properties;
}

/* With eager loading, any of these calls can be the one to find that the code does not suit. */
void
start(cudaError_t error, Obstacle &obstacle)
{
	bool is_code = error == cudaErrorNoKernelImageForDevice ||
	               error == cudaErrorUnsupportedPtxVersion || error == cudaErrorInvalidPtx ||
	               error == cudaErrorJitCompilerNotFound ||
	               error == cudaErrorJitCompilationDisabled;

	obstacle.hint =
		is_code ? "Build gpubitmap with the card's compute capability in CUDA_ARCHS."
				: "See with nvidia-smi whether other programs have filled or reserved the card.";
	check(error, is_code ? "load code for the GPU" : "start the GPU");
}

GbmDevice *
open_device(int ordinal, Obstacle &obstacle)
{
	cudaDeviceProp properties = find_card(ordinal, obstacle);
	cudaFuncAttributes attributes;
	size_t free_bytes = 0;
	size_t total_bytes = 0;

	start(cudaSetDevice(ordinal), obstacle);

	/* Waits are too short to sleep through, but should give way to backends on a busy host. */
	start(cudaSetDeviceFlags(cudaDeviceScheduleYield), obstacle);
	start(cudaMemGetInfo(&free_bytes, &total_bytes), obstacle);
	start(cudaFuncGetAttributes(&attributes, probe), obstacle);

	Device *device = new Device(ordinal);

	snprintf(device->name, sizeof(device->name), "%s", properties.name);
	device->total_bytes = total_bytes;
	device->free_bytes = free_bytes;
	return device;
}

} // namespace
} // namespace gbm

GbmStatus
gbm_cuda_device_open(int ordinal, GbmDevice **device, char *message, const char **hint)
{
	gbm::Obstacle obstacle = {};
	GbmStatus status =
		gbm::contain(message, [&] { *device = gbm::open_device(ordinal, obstacle); });

	if (status != GBM_OK && hint != nullptr)
		*hint = obstacle.hint;
	return status;
}
