/*
 * strings.cu
 *	  Ranks strings that are hard for a radix sort, and bounds the rounds that they take.
 */
#include "fixture.cuh"

namespace
{

/* The engine asks whether to proceed once a round, so an impatient host limits the rounds. */
void
rank_strings(Report &report, Card &card, const char *name, uint32_t count, int64_t max_rounds,
             const std::function<std::string(uint32_t)> &make)
{
	std::string bytes;
	std::vector<uint32_t> starts{0};

	for (uint32_t i = 0; i < count; i++)
		starts.push_back(uint32_t(bytes.append(make(i)).size()));

	GbmValues values{count, nullptr, reinterpret_cast<const uint8_t *>(bytes.data()),
	                 starts.data()};
	std::vector<uint32_t> expected(2 * count);
	std::vector<uint32_t> found(2 * count);
	GbmRanking by_cpu{0, expected.data(), expected.data() + count};
	GbmRanking by_gpu{0, found.data(), found.data() + count};
	Host patient;
	Host impatient;

	impatient.patience = max_rounds + 1;
	require(card.cpu.rank(&card.cpu, &patient, &values, &by_cpu) == GBM_OK, card.cpu.message);

	GbmStatus status = card.engine->rank(card.engine, &impatient, &values, &by_gpu);

	report.ok(status == GBM_OK && by_gpu.ndistinct == by_cpu.ndistinct &&
	              std::equal(by_cpu.ranks, by_cpu.firsts + by_cpu.ndistinct, by_gpu.ranks),
	          std::string(name) + ", in " + std::to_string(max_rounds - impatient.patience) +
	              " rounds");
}

std::string
marked_at(size_t length, size_t place, char mark)
{
	std::string text(length, 'm');

	text[place] = mark;
	return text;
}

} // namespace

int
main()
{
	constexpr size_t MB = 1 << 20;
	Report report;
	Card card;
	uint32_t many = is_short_run() ? 5000 : 300000;
	uint32_t few = is_short_run() ? 6 : 40;

	rank_strings(report, card, "empty strings", 100, 1, [](uint32_t) { return std::string(); });
	rank_strings(report, card, "zero bytes of every length", 300, 3,
	             [](uint32_t i) { return std::string(scramble(i, 1) % 20, '\0'); });
	rank_strings(report, card, "a common prefix", many, 6,
	             [](uint32_t i)
	             { return "https://example.org/" + std::to_string(scramble(i % 70001, 2)); });
	rank_strings(report, card, "two letters", many, 12,
	             [](uint32_t i)
	             {
					 std::string text(scramble(i, 3) % 40, '\0');

					 for (size_t b = 0; b < text.size(); b++)
						 text[b] = (scramble(i, 4) >> b & 1) != 0 ? '\xFF' : '\0';
					 return text;
				 });
	rank_strings(report, card, "long duplicates", few, 3,
	             [](uint32_t i) { return marked_at(MB, MB - 1, char('a' + i % 3)); });
	rank_strings(report, card, "lengths around the longest run of one round", few, 4,
	             [](uint32_t i) { return std::string(MB - 4 + i % 13, 'm'); });
	rank_strings(report, card, "a difference at another place in each", 1000, 30,
	             [](uint32_t i) { return marked_at(8000, 8 * i, i % 2 == 0 ? 'a' : 'z'); });
	rank_strings(report, card, "prefixes of each other", 1000, 30,
	             [](uint32_t i) { return std::string(scramble(i, 5) % 5000, 'm'); });
	return report.finish();
}
