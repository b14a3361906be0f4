/*
 * query.cuh
 *	  Queries on a fixture's table: their requests, and their answers from either engine.
 */
#ifndef GBM_QUERY_CUH
#define GBM_QUERY_CUH

#include "answer.cuh"

struct Filter
{
	uint32_t op = GBM_OP_TRUE;
	uint32_t column = 0;
	std::vector<GbmCodeRange> ranges = {};
	std::vector<Filter> children = {}; /* GBM_OP_MASK: the filter whose matches fill the mask */
	uint32_t map = 0;                  /* GBM_OP_MAPPED */
};

inline Filter
between(uint32_t column, uint64_t first, uint64_t last)
{
	return {GBM_OP_CODES, column, {{first, last}}};
}

inline Filter
equals(uint32_t column, uint64_t code)
{
	return between(column, code, code);
}

/* The given number of ranges, each of width codes, that start every step codes. */
inline Filter
comb(uint32_t column, uint32_t count, uint64_t step, uint64_t width = 1)
{
	Filter filter{GBM_OP_CODES, column};

	for (uint64_t i = 0; i < count; i++)
		filter.ranges.push_back({i * step, i * step + width - 1});
	return filter;
}

inline Filter
node(uint32_t op, std::vector<Filter> children)
{
	return {op, 0, {}, std::move(children)};
}

inline Filter
mapped(uint32_t column, uint32_t map)
{
	return {GBM_OP_MAPPED, column, {}, {}, map};
}

/* A computed column.  Its terms name columns by their number in the table, and make no choice. */
struct Value
{
	uint64_t ncodes;
	std::vector<GbmTerm> terms;
};

/* The number of a query's first computed column.  The others follow. */
constexpr uint32_t VALUE = 1000;

/* A map.  If it has axes, the table's first nkeys rows serve as a dimension that fills it. */
struct Dimension
{
	uint32_t nkeys;
	uint64_t ncodes;
	std::vector<GbmMapEntry> entries = {};
	std::vector<uint32_t> axes = {};
	Filter filter = {};
};

struct Query
{
	Filter filter = {};
	std::vector<uint32_t> axes = {};
	std::vector<GbmMeasure> measures = {};
	uint32_t nedges = 0;       /* for the first axis, evenly spaced */
	uint32_t row_capacity = 0; /* asks for rows, unless it is 0 */
	uint32_t first_block = 0;
	uint32_t end_block = UINT32_MAX;
	bool keeps_matches = false; /* a task keeps the matches, and another starts from them */
	std::vector<Value> values = {};
	std::vector<Dimension> maps = {};
	std::vector<uint64_t> term_edges = {}; /* they come first in the request's edges */
	uint32_t hidden_period = 0; /* unless 0, every so many positions are listed as hidden */
	uint32_t nbest = 0; /* unless 0, the rows are a tally's groups, which rank by their count */
};

/* A task for each segment, all adding to the same cells. */
class Request
{
public:
	Request(const Table &table, const Query &query) : table(table), query(query)
	{
		const Filter *masked = find_mask(query.filter);

		for (const Blob &blob : table.blobs)
			blobs.push_back(blob.info);
		for (uint32_t s = 0; s < table.nsegments; s++)
			add_columns(s);
		edges = query.term_edges;
		for (uint64_t e = 1; e <= query.nedges; e++)
			edges.push_back(table.columns[query.axes[0]].ncodes / (query.nedges + 1) * e);
		for (uint32_t s = 0; masked != nullptr && s < table.nsegments; s++)
			add_task(s, *masked, GBM_SINK_MASK);
		add_window(masked != nullptr ? 1 : 0);
		for (const Dimension &map : query.maps)
			add_map(map);
		for (uint32_t s = 0; s < table.nsegments; s++)
			if (query.keeps_matches)
			{
				add_task(s, query.filter, GBM_SINK_KEPT);
				add_task(s, {}, GBM_SINK_RESULT);
				tasks.back().source = uint32_t(tasks.size() - 2);
			}
			else
				add_task(s, query.filter, GBM_SINK_RESULT);
		finish();
	}

	Request(const Request &) = delete;

	GbmStatus try_on(GbmEngine *engine, Answer &answer) const
	{
		GbmEngine cpu;

		/* The CPU engine would take what is resident for the blobs' bytes. */
		gbm_cpu_engine_init(&cpu);

		Host host(table.blobs.data(),
		          engine->evaluate == cpu.evaluate ? nullptr : table.resident.data());

		answer.reset();
		return engine->evaluate(engine, &host, &request, &answer.result);
	}

	void run_on(GbmEngine *engine, Answer &answer) const
	{
		require(try_on(engine, answer) == GBM_OK, engine->message);
	}

	const Table &table;
	GbmRequest request = {};

private:
	static const Filter *find_mask(const Filter &filter)
	{
		if (filter.op == GBM_OP_MASK)
			return &filter.children[0];
		for (const Filter &child : filter.children)
			if (const Filter *found = find_mask(child))
				return found;
		return nullptr;
	}

	uint32_t column_of(uint32_t segment, uint32_t column) const
	{
		uint32_t nstored = uint32_t(table.columns.size());

		return segment * (nstored + uint32_t(query.values.size())) +
		       (column < VALUE ? column : nstored + column - VALUE);
	}

	void add_columns(uint32_t segment)
	{
		for (uint32_t c = 0; c < table.columns.size(); c++)
			columns.push_back(
				{table.columns[c].ncodes, table.column_blob(segment, c),
			     table.columns[c].has_keys ? table.column_blob(segment, c) + 1 : GBM_NONE});
		for (const Value &value : query.values)
		{
			columns.push_back({value.ncodes, GBM_NONE, GBM_NONE, uint32_t(terms.size()),
			                   uint32_t(value.terms.size())});
			for (GbmTerm term : value.terms)
			{
				if (term.op == GBM_TERM_CODE || term.op == GBM_TERM_KEY)
					term.operand = column_of(segment, term.operand);
				terms.push_back(term);
			}
		}
	}

	void add_map(const Dimension &map)
	{
		maps.push_back({map.ncodes, map.nkeys, GBM_NONE, uint32_t(entries.size()),
		                uint32_t(map.entries.size()), uint32_t(tasks.size()),
		                map.axes.empty() ? 0u : 1u});
		entries.insert(entries.end(), map.entries.begin(), map.entries.end());
		if (map.axes.empty())
			return;
		add_task(0, map.filter, GBM_SINK_MAP);

		GbmTask &task = tasks.back();

		task.window = uint32_t(windows.size());
		task.mask = uint32_t(maps.size() - 1);
		task.first_axis = uint32_t(axes.size());
		task.naxes = uint32_t(map.axes.size());
		windows.push_back({0, map.nkeys / Table::BLOCK_ROWS + 1});
		for (uint32_t column : map.axes)
			axes.push_back({column_of(0, column), GBM_NONE, 0});
	}

	void add_nodes(uint32_t segment, const Filter &filter)
	{
		size_t root = nodes.size();
		bool has_column =
			filter.op == GBM_OP_CODES || filter.op == GBM_OP_NULLS || filter.op == GBM_OP_MAPPED;

		nodes.push_back({filter.op, 0, has_column ? column_of(segment, filter.column) : 0,
		                 filter.ranges.empty() ? filter.map : uint32_t(ranges.size()),
		                 uint32_t(filter.ranges.size())});
		ranges.insert(ranges.end(), filter.ranges.begin(), filter.ranges.end());
		if (filter.op != GBM_OP_MASK)
			for (const Filter &child : filter.children)
				add_nodes(segment, child);
		nodes[root].size = uint32_t(nodes.size() - root);
		while (filter.op == GBM_OP_BLOCKS &&
		       block_words.size() * 64 < table.nrows / Table::BLOCK_ROWS)
			block_words.push_back(scramble(block_words.size(), 0));
	}

	/* The tasks so far fill its masks. */
	void add_window(uint32_t nmasks)
	{
		GbmHeapWindow &window = windows.emplace_back();

		window.first_block = query.first_block;
		window.end_block = query.end_block;
		window.first_set_block = 3;
		window.nmasks = nmasks;
		window.nmask_tasks = uint32_t(tasks.size());
	}

	void add_task(uint32_t segment, const Filter &filter, GbmSink sink)
	{
		uint64_t first_row = uint64_t(segment) * table.segment_rows;
		GbmTask &task = tasks.emplace_back();

		task.nrows = table.rows_in(segment);
		task.first_block = GBM_TID_BLOCK(table.tid_of(first_row));
		task.last_block = GBM_TID_BLOCK(table.tid_of(first_row + task.nrows - 1));
		task.max_offset = Table::BLOCK_ROWS * (table.gap_period > 0 ? 2 : 1);
		task.row_map = table.row_map_blob(segment);
		task.dead = task.source = task.hidden = GBM_NONE;
		task.first_hidden = uint32_t(positions.size());
		for (uint32_t p = 0; query.hidden_period > 0 && p < task.nrows; p += query.hidden_period)
			positions.push_back(p);
		task.nhidden = uint32_t(positions.size()) - task.first_hidden;
		task.program = uint32_t(nodes.size());
		task.sink = sink;
		add_nodes(segment, filter);
		if (sink == GBM_SINK_RESULT)
			add_output(segment, task);
	}

	void add_output(uint32_t segment, GbmTask &task)
	{
		task.first_axis = uint32_t(axes.size());
		task.naxes = uint32_t(query.axes.size());
		task.first_measure = uint32_t(measures.size());
		task.nmeasures = uint32_t(query.measures.size());
		ncells = 1;
		for (size_t a = 0; a < query.axes.size(); a++)
		{
			bool has_edges = a == 0 && query.nedges > 0;
			uint64_t nbuckets = has_edges ? query.nedges + 2
			                              : columns[column_of(segment, query.axes[a])].ncodes + 1;

			axes.push_back({column_of(segment, query.axes[a]),
			                has_edges ? uint32_t(query.term_edges.size()) : GBM_NONE,
			                uint32_t(nbuckets), uint32_t(a)});
			ncells *= uint32_t(nbuckets);
		}
		for (GbmMeasure measure : query.measures)
			measures.push_back({column_of(segment, measure.column), measure.flags});
	}

#define POINT_AT_VECTOR(name, type, check)                                                         \
	request.name = name.data();                                                                    \
	request.header.n##name = uint32_t(name.size());

	void ask_for_groups()
	{
		GbmRequestHeader &header = request.header;

		header.output = GBM_OUTPUT_GROUPS;
		header.tally = {header.row_codes, 1, uint32_t(query.measures.size()), query.nbest, true};
		header.row_codes += 1 + header.tally.nsummaries * GBM_SUMMARY_WORDS;
		for (uint32_t column : query.axes)
			tally_keys.push_back(
				{0, table.columns[column].ncodes - 1, table.columns[column].ncodes});
		addends = {{0, 0, 0, 1, 1}};
		scores = {{GBM_SCORE_COUNT, 0, 1}};
	}

	void finish()
	{
		bool has_rows = query.row_capacity > 0;

		windows[0].nblock_words = uint32_t(block_words.size());
		request.header.output = has_rows ? GBM_OUTPUT_ROWS : GBM_OUTPUT_CELLS;
		request.header.capacity = has_rows ? query.row_capacity : ncells;
		request.header.row_codes = has_rows ? uint32_t(query.axes.size()) : 0;
		request.header.nsummaries = has_rows ? 0 : ncells * uint32_t(query.measures.size());
		if (query.nbest > 0)
			ask_for_groups();
		GBM_REQUEST_ARRAYS(POINT_AT_VECTOR)

		const char *fault = gbm_request_check(&request);

		require(fault == nullptr, fault);
	}

	Query query;
	uint32_t ncells = 1;

#define VECTOR(name, type, check) std::vector<type> name;
	GBM_REQUEST_ARRAYS(VECTOR)
};

#endif
