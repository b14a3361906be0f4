/*
 * answer.cuh
 *	  Room for an engine's result, and the comparison of two.
 */
#ifndef GBM_ANSWER_CUH
#define GBM_ANSWER_CUH

#include "fixture.cuh"

class Answer
{
public:
	explicit Answer(const GbmRequestHeader &header)
		: has_rows(header.output != GBM_OUTPUT_CELLS), row_codes(header.row_codes),
		  numbers(size_t(header.capacity) * (1 + row_codes)), summaries(header.nsummaries)
	{
		result = {0,
		          false,
		          numbers.data(),
		          numbers.data() + header.capacity,
		          numbers.data(),
		          summaries.data()};
	}

	Answer(const Answer &) = delete;

	void reset()
	{
		result.nrows = 0;
		result.overflowed = false;
		if (!has_rows)
			std::fill(numbers.begin(), numbers.end(), 0);
		std::fill(summaries.begin(), summaries.end(), GbmSummary{});
	}

	uint64_t matches() const
	{
		uint64_t total = result.nrows;

		for (size_t i = 0; !has_rows && i < numbers.size(); i++)
			total += numbers[i];
		return total;
	}

	bool operator==(const Answer &other) const
	{
		auto is_same = [](const GbmSummary &a, const GbmSummary &b)
		{
			return a.count == b.count && a.min_complement == b.min_complement && a.max == b.max &&
			       (gbm::Quad(a.sum_high) << 32) + a.sum_low ==
			           (gbm::Quad(b.sum_high) << 32) + b.sum_low;
		};

		if (!has_rows)
			return numbers == other.numbers &&
			       std::equal(summaries.begin(), summaries.end(), other.summaries.begin(), is_same);
		return !result.overflowed && !other.result.overflowed &&
		       result.nrows == other.result.nrows &&
		       std::equal(result.tids, result.tids + result.nrows, other.result.tids) &&
		       std::equal(result.codes, result.codes + result.nrows * row_codes,
		                  other.result.codes);
	}

	bool has_rows;
	size_t row_codes;
	std::vector<uint64_t> numbers; /* counts, or TIDs and then codes */
	std::vector<GbmSummary> summaries;
	GbmResult result;
};

#endif
