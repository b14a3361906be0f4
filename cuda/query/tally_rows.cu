/*
 * tally_rows.cu
 *	  A thread takes a match, or a seed, through a tally's tables to its group's record.
 */
#include "query/tally.cuh"

#include "query/tile.cuh"
#include "query/value.cuh"

namespace gbm
{
namespace
{

/* A string's bytes as whole words, from loads that are aligned.  The last is padded with zeros. */
class StringWords
{
public:
	__device__ StringWords(const Tally &tally, uint64_t place)
	{
		const Strings &dictionary = tally.dictionaries[GBM_STRING_BLOB(place)];
		const uint32_t *starts = dictionary.starts + GBM_STRING_CODE(place);
		uint32_t start = __ldg(starts);

		nbytes = __ldg(starts + 1) - start;
		words = reinterpret_cast<const uint64_t *>(dictionary.bytes) + start / 8;
		shift = start % 8 * 8;
	}

	/* Word i, or 0 past the end.  Several can be on their way at once. */
	__device__ uint64_t operator[](uint32_t i) const
	{
		if (8 * i >= nbytes)
			return 0;

		uint64_t word = __ldg(words + i) >> shift | __ldg(words + i + 1) << 1 << (63 - shift);
		uint32_t left = nbytes - 8 * i;

		return left >= 8 ? word : word & ((uint64_t(1) << 8 * left) - 1);
	}

	__device__ uint64_t hash() const
	{
		uint64_t hash = nbytes;

		for (uint32_t first = 0; 8 * first < nbytes; first += LOAD_BATCH)
		{
			uint64_t batch[LOAD_BATCH];

#pragma unroll
			for (uint32_t i = 0; i < LOAD_BATCH; i++)
				batch[i] = (*this)[first + i];
#pragma unroll
			for (uint32_t i = 0; i < LOAD_BATCH; i++)
				hash = 8 * (first + i) < nbytes ? gbm_hash_add(hash, batch[i]) : hash;
		}
		return gbm_hash_finish(hash);
	}

	__device__ bool operator==(const StringWords &other) const
	{
		uint64_t difference = nbytes ^ other.nbytes;

		for (uint32_t first = 0; 8 * first < nbytes && difference == 0; first += LOAD_BATCH)
#pragma unroll
			for (uint32_t i = 0; i < LOAD_BATCH; i++)
				difference |= (*this)[first + i] ^ other[first + i];
		return difference == 0;
	}

private:
	const uint64_t *words;
	uint32_t nbytes;
	uint32_t shift;
};

__device__ uint32_t
enter_string(const Tally &tally, GbmHashTable table, uint64_t place)
{
	uint64_t *words = tally.tables.words;
	StringWords string(tally, place);
	uint64_t hash = string.hash();
	uint64_t entry = gbm_string_entry(place, hash);
	uint32_t slot = gbm_table_first_slot(table, hash);

	/* The lanes all find a likely slot before any compares, so that they compare together. */
	for (uint32_t nprobes = 1;; nprobes++)
	{
		uint64_t held;

		while ((held = gbm_word_claim(words + table.first_word + slot, entry)) != 0 &&
		       (held ^ entry) > GBM_PLACE_MASK)
			if (!gbm_table_next_slot(words, table, &slot, nprobes++))
				return slot;
		if (held == 0 || held == entry || string == StringWords(tally, held & GBM_PLACE_MASK) ||
		    !gbm_table_next_slot(words, table, &slot, nprobes))
			return slot;
	}
}

struct Value
{
	uint64_t bits; /* a number, or the place of a string */
	uint64_t memo_word;
	uint32_t key;
	bool is_null;
};

/* Threads that miss in the memo together all find the same digit. */
__device__ uint64_t
digit_of(const Tally &tally, const GbmKeyLayout &key, const Value &value)
{
	if (!key.is_string)
		return gbm_tally_digit(tally.tables.words, &key, value.bits);

	uint32_t *memo = reinterpret_cast<uint32_t *>(tally.tables.words + value.memo_word) +
	                 GBM_STRING_CODE(value.bits);
	uint32_t known = value.memo_word != 0 ? __ldca(memo) : 0;

	if (known != 0)
		return known - 1;

	uint32_t digit = enter_string(tally, key.values, value.bits);

	if (value.memo_word != 0)
		*memo = digit + 1;
	return digit;
}

struct Entered
{
	uint64_t *record;
	uint32_t count; /* of the argument whose value is new to the group, or GBM_NONE */
};

/* For the values read(0) to read(nvalues - 1): the keys', and perhaps an argument's. */
template <typename Read>
__device__ Entered
enter_values(const Tally &tally, uint32_t nvalues, Read read)
{
	const GbmTallyLayout &layout = *tally.tables.layout;
	uint64_t *words = tally.tables.words;
	const GbmKeyLayout *argument = nullptr;
	uint64_t number = 0;
	uint64_t digit = 0;

	for (uint32_t i = 0; i < nvalues; i++)
	{
		Value value = read(i);
		const GbmKeyLayout &key = layout.keys[value.key];

		digit = value.is_null ? key.radix - 1 : digit_of(tally, key, value);
		if (i < layout.tally.nkeys)
			number = gbm_tally_extend(words, &key, number, digit);
		else if (!value.is_null)
			argument = &key;
	}

	uint64_t group = gbm_table_shorten(words, layout.groups, number);
	bool is_new =
		argument != nullptr && gbm_tally_add_pair(words, argument, group * argument->radix + digit);

	return {gbm_tally_record(&tally.tables, group), is_new ? argument->count : GBM_NONE};
}

/*
 * What a block has yet to add to some words of the records.  An entry belongs to the first word
 * that asks for it, and the words of hot groups ask early.  Without it, one group that has a
 * twentieth of the rows would keep all other work waiting.
 */
class Totals
{
public:
	static constexpr uint32_t ENTRIES = 2048;

	struct Storage
	{
		uint32_t words[ENTRIES]; /* from the first record's; GBM_NONE while free */
		uint32_t low[ENTRIES];
		uint32_t high[ENTRIES];
	};

	/* All threads must call this, and finish(), with a barrier on either side of the adding. */
	__device__ Totals(Storage &storage, uint64_t *records) : storage(storage), records(records)
	{
		for (uint32_t i = threadIdx.x; i < ENTRIES; i += BLOCK_THREADS)
		{
			storage.words[i] = GBM_NONE;
			storage.low[i] = storage.high[i] = 0;
		}
	}

	__device__ void add(uint64_t *total, uint32_t addend) const
	{
		uint32_t word = uint32_t(total - records);
		uint32_t i = word * 0x9E3779B1u / (UINT32_MAX / ENTRIES + 1);
		uint32_t owner = *static_cast<volatile uint32_t *>(&storage.words[i]);

		if (owner == GBM_NONE)
			owner = atomicCAS(&storage.words[i], GBM_NONE, word);
		if (owner != GBM_NONE && owner != word)
			gbm_word_add(total, addend);
		else if (atomicAdd(&storage.low[i], addend) + addend < addend)
			atomicAdd(&storage.high[i], 1);
	}

	__device__ void finish() const
	{
		for (uint32_t i = threadIdx.x; i < ENTRIES; i += BLOCK_THREADS)
			if (storage.words[i] != GBM_NONE)
				gbm_word_add(records + storage.words[i],
				             uint64_t(storage.high[i]) << 32 | storage.low[i]);
	}

private:
	Storage &storage;
	uint64_t *records;
};

/* A code that the column cannot have counts as NULL. */
template <bool COMPUTES>
__device__ uint64_t
read_code(const Batch &batch, const Column &column, uint32_t position)
{
	uint64_t code[1];

	read_column<COMPUTES>(batch, column, position, code);
	return code[0] < column.ncodes ? code[0] : GBM_NULL_CODE;
}

template <bool COMPUTES>
__device__ Value
read_value(const Batch &batch, const Tally &tally, uint32_t number, uint32_t position)
{
	const Axis &axis = batch.axes[number];
	const TallyAxis &source = tally.axes[axis.origin];
	uint64_t code = read_code<COMPUTES>(batch, axis.column, position);
	bool is_null = code == GBM_NULL_CODE;

	return {source.keys != nullptr && !is_null ? __ldg(source.keys + code) : code + source.base,
	        source.memo_word, source.key, is_null};
}

template <bool COMPUTES>
__device__ bool
is_in_portion(const Batch &batch, const Tally &tally, const Task &task, uint32_t position)
{
	const GbmTallyLayout &layout = *tally.tables.layout;
	bool by_argument = layout.tally.divides_arguments;
	uint64_t hash = 0;

	if (by_argument && task.naxes == layout.tally.nkeys)
		return layout.tally.portion == 0;
	for (uint32_t a = by_argument ? layout.tally.nkeys : 0; a < layout.tally.nkeys + by_argument;
	     a++)
	{
		Value value = read_value<COMPUTES>(batch, tally, task.first_axis + a, position);

		hash = gbm_hash_add(hash, value.is_null ? 0
		                          : layout.keys[value.key].is_string
		                              ? StringWords(tally, value.bits).hash()
		                              : value.bits);
	}
	return gbm_tally_is_in_portion(&layout.tally, hash);
}

__device__ void
summarise(const Totals &totals, GbmSummary &summary, uint32_t flags, uint64_t code)
{
	totals.add(&summary.count, 1);
	if ((flags & GBM_MEASURE_SUM) != 0)
		totals.add(&summary.sum_low, uint32_t(code));
	if ((flags & GBM_MEASURE_SUM) != 0 && code >> 32 != 0)
		totals.add(&summary.sum_high, uint32_t(code >> 32));
	if ((flags & GBM_MEASURE_MIN) != 0)
		gbm_word_raise(&summary.min_complement, ~code);
	if ((flags & GBM_MEASURE_MAX) != 0)
		gbm_word_raise(&summary.max, code);
}

template <bool COMPUTES>
__device__ void
add_row(const Batch &batch, const Tally &tally, const Task &task, const Totals &totals,
        uint32_t position)
{
	const GbmTally &shape = tally.tables.layout->tally;

	if (shape.portion_bits > 0 && !is_in_portion<COMPUTES>(batch, tally, task, position))
		return;

	Entered entered =
		enter_values(tally, task.naxes,
	                 [&](uint32_t a)
	                 { return read_value<COMPUTES>(batch, tally, task.first_axis + a, position); });
	uint32_t count = task.naxes > shape.nkeys ? entered.count : tally.first_cell + task.first_cell;
	GbmSummary *summaries = reinterpret_cast<GbmSummary *>(entered.record + shape.ncounts);

	if (count != GBM_NONE)
		totals.add(entered.record + count, 1);
	for (uint32_t m = 0; m < task.nmeasures; m++)
	{
		const Measure &measure = batch.measures[task.first_measure + m];
		uint64_t code = read_code<COMPUTES>(batch, measure.column, position);

		if (code != GBM_NULL_CODE)
			summarise(totals, summaries[tally.first_summary + task.first_summary + m],
			          measure.flags, code);
	}
}

/* Its threads mostly wait for memory, so as many as possible should be resident. */
template <bool COMPUTES>
__global__ void
__launch_bounds__(BLOCK_THREADS, COMPUTES ? 3 : 4) tally_tiles(Batch batch, Tally tally)
{
	__shared__ Totals::Storage storage;
	Tile tile(batch);

	if (!tile.has_work_for(COMPUTES ? Sink::COMPUTED_TALLY : Sink::TALLY))
		return;

	Totals totals(storage, gbm_tally_record(&tally.tables, 0));

	if (__syncthreads_or(__ldcg(tally.tables.words + GBM_TALLY_OVERFLOWED) != 0))
		return;
	tile.for_each_match([&](uint32_t position, uint32_t)
	                    { add_row<COMPUTES>(batch, tally, tile.task, totals, position); });
	totals.finish();
}

__global__ void
__launch_bounds__(BLOCK_THREADS)
	enter_seeds(Tally tally, const GbmSeedValue *seeds, uint32_t nseeds, uint32_t nblobs)
{
	const GbmTallyLayout &layout = *tally.tables.layout;
	uint32_t nkeys = layout.tally.nkeys;

	if (grid_thread() >= nseeds)
		return;

	const GbmSeedValue *seed = seeds + size_t(grid_thread()) * (nkeys + 1);
	auto read = [&](uint32_t i)
	{
		uint64_t base = layout.keys[seed[i].key].is_string ? GBM_STRING_PLACE(nblobs, 0) : 0;

		return Value{base + seed[i].value, 0, seed[i].key, seed[i].is_null != 0};
	};

	gbm_word_or(enter_values(tally, nkeys + (seed[nkeys].key != GBM_NONE), read).record,
	            GBM_SEEDED);
}

} // namespace

void
plant_seeds(const Stream &stream, const Tally &tally, const GbmSeedValue *seeds, uint32_t nseeds,
            uint32_t nblobs)
{
	stream.launch(enter_seeds, nseeds, tally, seeds, nseeds, nblobs);
}

void
tally_matches(const Stream &stream, const Batch &batch, const Tally &tally, Sink sink)
{
	stream.launch_yielding(sink == Sink::TALLY ? tally_tiles<false> : tally_tiles<true>,
	                       batch.output_tiles(), batch, tally);
}

} // namespace gbm
