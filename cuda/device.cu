/*
 * device.cu
 *	  The entry points: GbmDevice and GbmEngine on a CUDA card.  No exception gets past them.
 */
#include "device.cuh"

#include "build/encode.cuh"
#include "build/rank.cuh"

namespace gbm
{
namespace
{

/* Idle memory that stays in the device's pool, so that an eviction and a load map nothing anew. */
constexpr uint64_t SPARE_BYTES = 64 << 20;

Device &
device_of(GbmDevice *device)
{
	return *static_cast<Device *>(device);
}

Engine &
engine_of(GbmEngine *engine)
{
	return *static_cast<Engine *>(engine);
}

/* Runs one call on an engine.  The current card is a property of the calling thread. */
template <typename Work>
GbmStatus
serve(Engine &engine, Work work)
{
	GbmStatus status = contain(engine.message,
	                           [&]
	                           {
								   check(cudaSetDevice(engine.device.ordinal), "select the GPU");
								   work();
							   });

	if (status == GBM_OK || status == GBM_FAILED)
		return status;

	/* Queued copies must not outlive the caller's memory, nor kernels its blobs. */
	if (contain(engine.message, [&] { engine.stream.wait(); }) != GBM_OK)
		return GBM_FAILED;
	if (status == GBM_CARD_FULL)
	{
		engine.stream.temporaries.trim(0);
		engine.device.pool.trim(0);
	}
	return status;
}

GbmStatus
engine_rank(GbmEngine *base, GbmHost *host, const GbmValues *values, GbmRanking *ranking)
{
	Engine &engine = engine_of(base);

	return serve(engine, [&] { rank(engine.stream, host, *values, *ranking); });
}

GbmStatus
engine_encode(GbmEngine *base, GbmHost *host, const GbmCodes *codes)
{
	Engine &engine = engine_of(base);

	return serve(engine, [&] { encode(engine.stream, host, *codes); });
}

GbmStatus
engine_evaluate(GbmEngine *base, GbmHost *host, const GbmRequest *request, GbmResult *result)
{
	Engine &engine = engine_of(base);

	return serve(engine,
	             [&]
	             {
					 proceed(host);
					 engine.evaluator.evaluate(host, *request, *result);
				 });
}

bool
pin_memory(GbmDevice *base, void *memory, size_t nbytes)
{
	Device &device = device_of(base);
	char message[GBM_MESSAGE_BYTES];
	auto pin = [&]
	{
		std::lock_guard<std::mutex> guard(device.pinned_lock);

		device.pinned.reserve(device.pinned.size() + 1);
		check(cudaSetDevice(device.ordinal), "select the GPU");

		/* The registration serves every card, so another device may have made it. */
		cudaError_t error = cudaHostRegister(memory, nbytes, cudaHostRegisterPortable);

		if (error == cudaErrorHostMemoryAlreadyRegistered)
			return check_later(error);
		check(error, "pin memory");
		device.pinned.push_back(memory);
	};

	return contain(message, pin) == GBM_OK;
}

GbmStatus
create_engine(GbmDevice *base, GbmEngine **engine, char *message)
{
	return contain(message,
	               [&]
	               {
					   check(cudaSetDevice(device_of(base).ordinal), "select the GPU");
					   *engine = new Engine(device_of(base));
				   });
}

void
destroy_engine(GbmDevice *base, GbmEngine *engine)
{
	check_later(cudaSetDevice(device_of(base).ordinal));
	delete &engine_of(engine);
	device_of(base).pool.trim(SPARE_BYTES);
}

/* What builds and loads left behind goes first, since queries want theirs again sooner. */
uint64_t
trim_memory(GbmDevice *, GbmEngine *base, uint64_t keep_bytes)
{
	Engine &engine = engine_of(base);
	Pool &temporaries = engine.stream.temporaries;
	uint64_t held_bytes = engine.evaluator.held_bytes() + temporaries.reserved_bytes();

	if (held_bytes <= keep_bytes)
		return held_bytes;
	check_later(cudaSetDevice(engine.device.ordinal));
	if (engine.evaluator.held_bytes() > keep_bytes)
		engine.evaluator.release_memory();
	check_later(cudaStreamSynchronize(engine.stream.get()));
	temporaries.trim(0);
	engine.device.pool.trim(SPARE_BYTES);
	return engine.evaluator.held_bytes() + temporaries.reserved_bytes();
}

uint64_t
blob_bound(GbmDevice *, const GbmBlobInfo *info)
{
	if (info->kind == GBM_BLOB_BITMAPS)
		return bitmaps_bound(*info);
	if (info->kind == GBM_BLOB_STRINGS)
		return strings_bound(*info);
	return info->kind == GBM_BLOB_ROW_MAP ? row_map_bound(*info) : info->nbytes;
}

std::unique_ptr<Resident>
make_resident(Engine &engine, const GbmBlobInfo &info, const void *bytes)
{
	Stream &stream = engine.stream;
	Pool &pool = engine.device.pool;
	auto blob = std::make_unique<Resident>();

	blob->info = info;
	if (info.kind == GBM_BLOB_BITMAPS)
		load_bitmaps(stream, pool, bytes, *blob);
	else if (info.kind == GBM_BLOB_ROW_MAP)
		load_row_map(stream, pool, bytes, *blob);
	else if (info.kind == GBM_BLOB_STRINGS)
		load_strings(stream, pool, bytes, *blob);
	else
	{
		blob->memory = Array<char>(pool, stream.get(), info.nbytes);
		stream.upload(blob->memory.data(), bytes, info.nbytes);
	}
	stream.wait();
	blob->memory.release_on(engine.device.releases.get());
	return blob;
}

GbmStatus
load_blob(GbmDevice *, GbmEngine *base, const GbmBlobInfo *info, const void *bytes, void **resident,
          uint64_t *resident_bytes)
{
	Engine &engine = engine_of(base);

	return serve(engine,
	             [&]
	             {
					 std::unique_ptr<Resident> blob = make_resident(engine, *info, bytes);

					 *resident_bytes = blob->memory.size();
					 *resident = blob.release();
				 });
}

void
unload_blob(GbmDevice *base, void *resident)
{
	Device &device = device_of(base);

	check_later(cudaSetDevice(device.ordinal));
	delete static_cast<Resident *>(resident);
	check_later(cudaStreamSynchronize(device.releases.get()));
	device.pool.trim(SPARE_BYTES);
}

void
destroy_device(GbmDevice *base)
{
	check_later(cudaSetDevice(device_of(base).ordinal));
	delete &device_of(base);
}

} // namespace

Device::Device(int ordinal) : GbmDevice(), ordinal(ordinal), pool(ordinal), releases(open_stream())
{
	pin = pin_memory;
	open_engine = create_engine;
	close_engine = destroy_engine;
	trim_engine = trim_memory;
	resident_bound = blob_bound;
	load = load_blob;
	unload = unload_blob;
	close = destroy_device;
}

Device::~Device()
{
	for (void *memory : pinned)
		check_later(cudaHostUnregister(memory));
}

Engine::Engine(Device &device)
	: GbmEngine(), device(device), stream(device.ordinal), evaluator(stream, device.pool)
{
	rank = engine_rank;
	encode = engine_encode;
	evaluate = engine_evaluate;
}

} // namespace gbm
