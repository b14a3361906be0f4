/*
 * bench_build.cu
 *	  Times ranking, encoding and loading one column of a segment.
 */
#include "fixture.cuh"

#include "build/encode.cuh"
#include "timing.cuh"

namespace
{

constexpr uint32_t SEGMENT_ROWS = 1 << 22;

/* Pins a vector while it lives, as the service pins what backends send. */
class Pinned
{
public:
	template <typename T>
	explicit Pinned(std::vector<T> &items) : memory(items.data())
	{
		gbm::check(cudaHostRegister(memory, items.size() * sizeof(T), 0), "pin memory");
	}

	~Pinned()
	{
		gbm::check_later(cudaHostUnregister(memory));
	}

private:
	void *memory;
};

double
call_ms(GbmEngine *engine, const std::function<GbmStatus()> &call)
{
	return median([&] { return host_ms([&] { require(call() == GBM_OK, engine->message); }); });
}

/* With the codes already on the card, and the bitmaps left there. */
double
resident_rows_per_ms(gbm::Stream &stream, const ColumnSpec &spec, uint32_t nrows)
{
	Entries entries(spec, 0, nrows);
	gbm::Array<uint64_t> codes = stream.copy_of(entries.values.data(), nrows);
	auto encode = [&]
	{
		gbm::encode_resident(stream, entries.codes);
		stream.wait();
	};

	entries.codes.codes = codes.data();
	return nrows / median([&] { return host_ms(encode); });
}

void
time_column(Card &card, const ColumnSpec &spec)
{
	GbmEngine *engine = card.engine;
	GbmDevice *device = card.device;
	Entries entries(spec, 0, SEGMENT_ROWS);
	Pinned codes(entries.values);
	Host host;
	Host expected;

	printf("%-8s %14llu", spec.encoding == GBM_ENCODING_SLICED ? "sliced" : "equality",
	       static_cast<unsigned long long>(spec.ncodes));
	for (uint32_t nrows : {SEGMENT_ROWS, GBM_MAX_SEGMENT_ROWS})
		printf(" %14.1f",
		       resident_rows_per_ms(static_cast<gbm::Engine *>(engine)->stream, spec, nrows) / 1e6);
	printf(" %11.2f", call_ms(engine,
	                          [&]
	                          {
								  host.written.clear();
								  return engine->encode(engine, &host, &entries.codes);
							  }));
	require(card.cpu.encode(&card.cpu, &expected, &entries.codes) == GBM_OK &&
	            host.written == expected.written,
	        "the CPU engine writes other words");

	GbmBlobInfo info{{},
	                 host.written.size(),
	                 GBM_BLOB_BITMAPS,
	                 SEGMENT_ROWS,
	                 gbm_column_bitmap_count(spec.encoding, spec.ncodes),
	                 spec.encoding};
	Pinned words(host.written);
	uint64_t nbytes = 0;
	auto load = [&]
	{
		void *resident = nullptr;
		GbmStatus status =
			device->load(device, engine, &info, host.written.data(), &resident, &nbytes);

		device->unload(device, resident);
		return status;
	};

	printf(" %9.2f\n", call_ms(engine, load));
}

void
time_rank(Card &card, const char *name, const GbmValues &values)
{
	std::vector<uint32_t> output(2 * values.count);
	Pinned pinned(output);
	GbmRanking ranking{0, output.data(), output.data() + values.count};
	Host host;
	double ms = call_ms(card.engine,
	                    [&] { return card.engine->rank(card.engine, &host, &values, &ranking); });

	printf("%-32s %9u %9u %9.2f\n", name, values.count, ranking.ndistinct, ms);
}

void
time_strings(Card &card, const char *name, uint32_t count,
             const std::function<std::string(uint32_t)> &make)
{
	std::vector<uint8_t> bytes;
	std::vector<uint32_t> starts{0};

	for (uint32_t i = 0; i < count; i++)
	{
		std::string text = make(i);

		bytes.insert(bytes.end(), text.begin(), text.end());
		starts.push_back(uint32_t(bytes.size()));
	}

	Pinned pinned_bytes(bytes);
	Pinned pinned_starts(starts);

	time_rank(card, name, {count, nullptr, bytes.data(), starts.data()});
}

void
run()
{
	Card card;
	Entries keys(uniform(GBM_ENCODING_SLICED, UINT64_MAX), 0, SEGMENT_ROWS);
	Pinned pinned(keys.values);

	printf("%s\n\n%-8s %14s %14s %14s %11s %9s\n", card.device->name, "encoding", "values",
	       "G rows/s, 4M", "G rows/s, 16M", "encode, ms", "load, ms");
	for (uint64_t ncodes : {2, 10, 100, 1000, 10000, 500000})
		time_column(card, uniform(GBM_ENCODING_EQUALITY, ncodes));
	for (uint64_t ncodes : {100ull, 500000ull, 1ull << 41})
		time_column(card, uniform(GBM_ENCODING_SLICED, ncodes));

	printf("\n%-32s %9s %9s %9s\n", "dictionary", "values", "distinct", "rank, ms");
	time_rank(card, "64-bit keys", {SEGMENT_ROWS, keys.values.data(), nullptr, nullptr});
	time_strings(card, "URLs with a common prefix", SEGMENT_ROWS,
	             [](uint32_t i)
	             { return "https://example.org/" + std::to_string(scramble(i % 1000000, 1)); });
	time_strings(card, "1 MB each, alike but for the end", 200,
	             [](uint32_t i) { return std::string((1 << 20) - 1, 'm') + char('a' + i % 10); });
	printf("\n");
}

} // namespace

int
main()
{
	char message[GBM_MESSAGE_BYTES];

	setvbuf(stdout, nullptr, _IOLBF, 0);
	require(gbm::contain(message, run) == GBM_OK, message);
	return 0;
}
