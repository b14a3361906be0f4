/*
 * fixture.cuh
 *	  An open card, and tables of generated codes that both engines can read.
 */
#ifndef GBM_FIXTURE_CUH
#define GBM_FIXTURE_CUH

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <thread>

#include "engine/check.h"
#include "device.cuh"

extern "C"
{
#include "engine/row_map.h"
}

inline void
require(bool condition, const char *message)
{
	if (condition)
		return;
	printf("Bail out! %s\n", message);
	fflush(stdout);
	_Exit(1);
}

/* Prints TAP. */
class Report
{
public:
	Report()
	{
		setvbuf(stdout, nullptr, _IOLBF, 0);
	}

	void ok(bool passed, const std::string &name)
	{
		printf("%sok %d - %s\n", passed ? "" : "not ", ++ntests, name.c_str());
		failed = failed || !passed;
	}

	int finish() const
	{
		printf("1..%d\n", ntests);
		return failed ? 1 : 0;
	}

private:
	int ntests = 0;
	bool failed = false;
};

inline bool
is_short_run()
{
	return getenv("GBM_TEST_SHORT") != nullptr;
}

/* A number that looks random, and depends on its arguments alone. */
inline uint64_t
scramble(uint64_t row, uint64_t salt)
{
	uint64_t x = (row + 1) * 0x9E3779B97F4A7C15 + salt * 0xD1B54A32D192ED03;

	for (int round = 0; round < 2; round++)
		x = (x ^ x >> 32) * 0xD6E8FEB86659FD93;
	return x ^ x >> 32;
}

using Bytes = std::vector<char>;

struct Blob
{
	GbmBlobInfo info;
	Bytes bytes;
};

struct Host : GbmHost
{
	explicit Host(const Blob *blobs = nullptr, void *const *loaded = nullptr)
		: GbmHost(), blobs(blobs)
	{
		resident = loaded;
		tally_bytes = uint64_t(1) << 30;
		allocate = [](GbmHost *, size_t nbytes) { return malloc(nbytes); };
		release = [](GbmHost *, void *memory) { free(memory); };
		proceed = [](GbmHost *host) { return static_cast<Host *>(host)->patience-- > 0; };
		read = [](GbmHost *host, uint32_t blob, uint64_t offset, size_t nbytes, void *destination)
		{
			memcpy(destination, static_cast<Host *>(host)->blobs[blob].bytes.data() + offset,
			       nbytes);
			return true;
		};
		write = [](GbmHost *host, const void *bytes, size_t nbytes)
		{
			Bytes &written = static_cast<Host *>(host)->written;
			const char *first = static_cast<const char *>(bytes);

			written.insert(written.end(), first, first + nbytes);
			return true;
		};
	}

	const Blob *blobs;
	Bytes written;
	int64_t patience = INT64_MAX; /* calls of proceed() that succeed */
};

struct Card
{
	Card()
	{
		char message[GBM_MESSAGE_BYTES];

		require(gbm_cuda_device_open(0, &device, message, nullptr) == GBM_OK, message);
		gbm_cpu_engine_init(&cpu);
		engine = open_engine();
	}

	~Card()
	{
		device->close_engine(device, engine);
		device->close(device);
	}

	GbmEngine *open_engine() const
	{
		char message[GBM_MESSAGE_BYTES];
		GbmEngine *opened = nullptr;

		require(device->open_engine(device, &opened, message) == GBM_OK, message);
		return opened;
	}

	/* Calls work(engine, i) for each i below count, on several threads with an engine each. */
	void in_parallel(uint32_t count, const std::function<void(GbmEngine *, uint32_t)> &work) const
	{
		std::vector<std::thread> threads;
		std::atomic<uint32_t> next{0};

		while (threads.size() < std::min(count, 16u))
			threads.emplace_back(
				[&]
				{
					GbmEngine *own = open_engine();

					for (uint32_t i = next++; i < count; i = next++)
						work(own, i);
					device->close_engine(device, own);
				});
		for (std::thread &thread : threads)
			thread.join();
	}

	GbmDevice *device;
	GbmEngine *engine;
	GbmEngine cpu;
};

struct ColumnSpec
{
	uint32_t encoding; /* GbmEncoding */
	uint64_t ncodes;

	/* Fills codes[count] for the table's rows from first on.  An array has two entries a row. */
	std::function<void(uint64_t first, uint32_t count, uint64_t *codes)> fill;
	bool has_keys = false;
	std::function<uint64_t(uint64_t code)> key_of = {}; /* by default, keys are evenly spread */
};

/* Uniform codes.  One row in null_period is NULL, unless that is 0. */
inline ColumnSpec
uniform(uint32_t encoding, uint64_t ncodes, uint64_t null_period = 0)
{
	return {encoding, ncodes,
	        [=](uint64_t first, uint32_t count, uint64_t *codes)
	        {
				for (uint32_t i = 0; i < count; i++)
					codes[i] = null_period > 0 && scramble(first + i, ~ncodes) % null_period == 0
			                       ? GBM_NULL_CODE
			                       : scramble(first + i, ncodes) % ncodes;
			}};
}

/* Codes that stay the same for runs of rows. */
inline ColumnSpec
clustered(uint32_t encoding, uint64_t ncodes, uint64_t run)
{
	return {encoding, ncodes,
	        [=](uint64_t first, uint32_t count, uint64_t *codes)
	        {
				for (uint32_t i = 0; i < count; i++)
					codes[i] = (first + i) / run % ncodes;
			}};
}

struct Entries
{
	Entries(const ColumnSpec &spec, uint64_t first_row, uint32_t nrows)
	{
		uint32_t per_row = spec.encoding == GBM_ENCODING_ELEMENTS ? 2 : 1;

		values.resize(size_t(nrows) * per_row);
		spec.fill(first_row * per_row, nrows * per_row, values.data());
		for (uint32_t i = 0; per_row > 1 && i < values.size(); i++)
		{
			positions.push_back(i / per_row);

			/* A NULL array has no elements. */
			if (values[i ^ 1] == GBM_NULL_CODE)
				values[i] = GBM_NULL_CODE;
		}
		codes = {spec.encoding, nrows,         nrows * per_row,
		         spec.ncodes,   values.data(), per_row > 1 ? positions.data() : nullptr};
	}

	std::vector<uint64_t> values;
	std::vector<uint32_t> positions;
	GbmCodes codes;
};

/* Segments that follow each other in the heap, encoded by the GPU and resident on it. */
class Table
{
public:
	static constexpr uint32_t BLOCK_ROWS = 97;

	/* With gap_period, every so many blocks have holes among their offsets. */
	Table(const Card &card, std::vector<ColumnSpec> specs, uint64_t nrows, uint32_t segment_rows,
	      uint32_t gap_period = 0)
		: columns(std::move(specs)), nrows(nrows), segment_rows(segment_rows),
		  nsegments(uint32_t((nrows + segment_rows - 1) / segment_rows)), gap_period(gap_period),
		  blobs(row_map_blob(nsegments)), resident(blobs.size()), card(card)
	{
		card.in_parallel(nsegments, [&](GbmEngine *engine, uint32_t s) { build(engine, s); });
	}

	~Table()
	{
		for (void *blob : resident)
			card.device->unload(card.device, blob);
	}

	uint32_t row_map_blob(uint32_t segment) const
	{
		return segment * (2 * uint32_t(columns.size()) + 1);
	}

	/* The column's keys follow. */
	uint32_t column_blob(uint32_t segment, uint32_t column) const
	{
		return row_map_blob(segment) + 1 + 2 * column;
	}

	uint32_t rows_in(uint32_t segment) const
	{
		return uint32_t(std::min<uint64_t>(segment_rows, nrows - uint64_t(segment) * segment_rows));
	}

	GbmTid tid_of(uint64_t row) const
	{
		uint64_t block = row / BLOCK_ROWS;
		uint64_t spacing = gap_period > 0 && block % gap_period == 0 ? 2 : 1;

		return GBM_TID(block, row % BLOCK_ROWS * spacing + 1);
	}

	std::vector<ColumnSpec> columns;
	uint64_t nrows;
	uint32_t segment_rows;
	uint32_t nsegments;
	uint32_t gap_period;
	std::vector<Blob> blobs;
	std::vector<void *> resident;

private:
	void load(GbmEngine *engine, uint32_t index, GbmBlobInfo info, Bytes bytes)
	{
		GbmDevice *device = card.device;
		uint64_t nbytes = 0;

		info.id = {1, index};
		info.nbytes = bytes.size();
		require(device->load(device, engine, &info, bytes.data(), &resident[index], &nbytes) ==
		            GBM_OK,
		        engine->message);
		require(nbytes <= device->resident_bound(device, &info), "a blob outgrew its bound");
		blobs[index] = {info, std::move(bytes)};
	}

	void build(GbmEngine *engine, uint32_t segment)
	{
		uint64_t first_row = uint64_t(segment) * segment_rows;
		uint32_t count = rows_in(segment);
		std::vector<GbmTid> tids(count);
		Host map;

		for (uint32_t i = 0; i < count; i++)
			tids[i] = tid_of(first_row + i);
		require(gbm_row_map_write(&map, tids.data(), count) == GBM_OK, "could not write a row map");
		load(engine, row_map_blob(segment), {{}, 0, GBM_BLOB_ROW_MAP, count, 0, 0}, map.written);

		for (uint32_t c = 0; c < columns.size(); c++)
		{
			const ColumnSpec &spec = columns[c];
			uint32_t nbitmaps = gbm_column_bitmap_count(spec.encoding, spec.ncodes);
			std::vector<uint64_t> keys(spec.has_keys ? spec.ncodes : 1);
			const char *key_bytes = reinterpret_cast<const char *>(keys.data());
			Entries entries(spec, first_row, count);
			Host set;

			require(engine->encode(engine, &set, &entries.codes) == GBM_OK, engine->message);
			load(engine, column_blob(segment, c),
			     {{}, 0, GBM_BLOB_BITMAPS, count, nbitmaps, spec.encoding}, std::move(set.written));
			for (size_t k = 0; k < keys.size(); k++)
				keys[k] = spec.key_of ? spec.key_of(k) : UINT64_MAX / keys.size() * k;
			load(engine, column_blob(segment, c) + 1, {{}, 0, GBM_BLOB_KEYS, count, 0, 0},
			     Bytes(key_bytes, key_bytes + keys.size() * sizeof(uint64_t)));
		}
	}

	const Card &card;
};

#endif
