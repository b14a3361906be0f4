"""The benchmark's tables, their queries, and the systems that answer them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Table:
    name: str  # also what the generator calls it
    columns: dict[str, str]  # their types, by name
    primary_key: str = ""
    unindexed: tuple[str, ...] = ()

    @property
    def definition(self) -> str:
        return ", ".join(
            f"{name} {kind}" + (" PRIMARY KEY" if name == self.primary_key else "")
            for name, kind in self.columns.items()
        )

    @property
    def indexed(self) -> list[str]:
        return [name for name in self.columns if name not in self.unindexed]


@dataclass(frozen=True)
class Workload:
    name: str
    main: Table  # has as many rows as the run was asked for
    queries: dict[str, str]
    others: tuple[Table, ...] = ()  # the generator knows their sizes
    settings: dict[str, str] = field(default_factory=dict)  # SET statements, for some queries

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.main, *self.others)


def _table(name: str, columns: str, primary_key: str = "", unindexed: str = "") -> Table:
    """A column is a name, or a name and a type with a colon between.  The default type is int."""
    parts = [column.partition(":") for column in columns.split()]
    kinds = {column: kind or "int" for column, _, kind in parts}
    return Table(name, kinds, primary_key, tuple(kinds if unindexed == "*" else unindexed.split()))


def _with_queries(name: str, main: Table, *others: Table) -> Workload:
    """Each paragraph of the workload's file, but the first, is "-- name", any SETs, and a query."""
    text = (Path(__file__).parent / "queries" / f"{name}.sql").read_text()
    queries, settings = {}, {}
    for paragraph in text.split("\n\n")[1:]:
        comment, *lines = paragraph.splitlines()
        query = comment.split()[1].rstrip(":")
        settings[query], _, queries[query] = " ".join(lines).rstrip(";").rpartition("; ")
    return Workload(name, main, queries, others, settings)


def _count(condition: str, table: str = "bench") -> str:
    return f"SELECT count(*) FROM {table} WHERE {condition}"


_Q4A = "k2 = 1 AND k100 > 80 AND k10k BETWEEN 2000 AND 3000"
_Q4B = "k10k BETWEEN 2000 AND 3000 AND k5 = 3 AND k25 IN (11, 19) AND k4 = 3 AND k100 < 41"


def set_query(rows: int) -> Workload:
    """O'Neil's Set Query Benchmark, without its filler strings."""
    names = "kseq k500k k250k k100k k40k k10k k1k k100 k25 k10 k5 k4 k2"
    queries = {
        "Q1-K100K": _count("k100k = 2"),
        "Q1-K100": _count("k100 = 2"),
        "Q1-K2": _count("k2 = 2"),
        "Q2A-K1K": _count("k2 = 2 AND k1k = 3"),
        "Q2A-K10": _count("k2 = 2 AND k10 = 3"),
        "Q2B-K25": _count("k2 = 2 AND NOT k25 = 3"),
        "Q3A-K25": "SELECT sum(k1k) FROM bench "
        f"WHERE kseq BETWEEN {rows * 4 // 10} AND {rows // 2} AND k25 = 3",
        "Q4A-count": _count(_Q4A),
        "Q4B-count": _count(_Q4B),
        "Q4B-rows": f"SELECT sum(kseq + k500k) FROM bench WHERE {_Q4B}",
        "OR-count": _count("(k10 = 7 AND k25 IN (3, 4)) OR (k5 = 3 AND k1k BETWEEN 850 AND 950)"),
        "Q5-K10-K25": "SELECT k10, k25, count(*) FROM bench GROUP BY k10, k25",
    }
    return Workload("bench", _table("bench", names), queries)


NARROW = Workload(
    "narrow",
    _table("narrow", "k10k:smallint k100:smallint k2:smallint"),
    {"Q4A-count": _count(_Q4A, "narrow")},
)

EVENTS = Workload(
    "events",
    _table(
        "events",
        "ts:timestamptz user_id country:text browser:text channel:text status latency_ms "
        "tags:text[]",
    ),
    {
        "by-day": "SELECT date_trunc('day', ts), count(*) FROM events WHERE country = 'AB' "
        "AND status = 200 AND ts >= '2025-01-01' AND ts < '2026-01-01' GROUP BY 1",
        "two-tags": _count("tags @> ARRAY['tag-ab', 'tag-af']", "events"),
        "one-user": _count("user_id = 4321", "events"),
        "week-errors": _count(
            "ts >= '2025-06-02' AND ts < '2025-06-09' AND status >= 500", "events"
        ),
        "like": _count("lower(browser) LIKE '%safari%' AND channel IS NULL", "events"),
        "facet": "SELECT country, count(*), sum(latency_ms) FROM events "
        "WHERE channel = 'email' AND latency_ms > 100 GROUP BY country",
        "rows": "SELECT max(user_id + latency_ms) FROM events "
        "WHERE country = 'CA' AND status = 500 AND browser <> 'Chrome'",
    },
)

STAR = _with_queries(
    "star",
    _table(
        "lineorder",
        "lo_orderkey:bigint lo_linenumber lo_custkey lo_partkey lo_suppkey lo_orderdate "
        "lo_quantity lo_extendedprice:numeric(12,2) lo_discount lo_revenue:numeric(12,2) "
        "lo_supplycost:numeric(12,2) lo_tax",
        unindexed="lo_orderkey lo_linenumber lo_tax",
    ),
    _table(
        "dates",
        "d_datekey d_year d_yearmonthnum d_yearmonth:text d_weeknuminyear",
        "d_datekey",
        unindexed="*",
    ),
    _table("customer", "c_custkey c_city:text c_nation:text c_region:text", "c_custkey"),
    _table("supplier", "s_suppkey s_city:text s_nation:text s_region:text", "s_suppkey"),
    _table("part", "p_partkey p_mfgr:text p_category:text p_brand:text", "p_partkey"),
)

VISITS = _with_queries(
    "visits",
    _table(
        "visits",
        "id:bigint ts:timestamptz site user_id:bigint region url:text phrase:text device:text "
        "width:smallint is_refresh:boolean revenue:numeric(10,2) load_s:float8",
    ),
)

SHOPS = _with_queries(
    "shops",
    _table("receipts", "paid:timestamptz shop amount card:bigint till"),
    _table("shops", "id city brand format", "id", unindexed="*"),
    _table("cities", "id state country", "id", unindexed="*"),
    _table("reviews", "stars body:text"),
)


MARKET = _with_queries(
    "market",
    _table(
        "items",
        "i_purchase:bigint i_good i_maker i_quantity i_price:numeric(12,2) "
        "i_discount:numeric(12,2) i_shipped:timestamptz i_mode:text",
    ),
    _table("purchases", "p_id:bigint p_buyer p_placed:timestamptz p_priority", "p_id"),
    _table("buyers", "b_id b_land b_segment b_name:text", "b_id", unindexed="b_name"),
    _table("goods", "g_id g_brand g_size g_name:text", "g_id", unindexed="g_name"),
    _table("makers", "m_id m_land", "m_id", unindexed="*"),
    _table("lands", "l_id l_region l_name:text", "l_id", unindexed="*"),
)


def all_workloads(rows: int) -> dict[str, Workload]:
    workloads = (set_query(rows), NARROW, EVENTS, STAR, VISITS, SHOPS, MARKET)
    return {each.name: each for each in workloads}


@dataclass(frozen=True)
class System:
    name: str
    title: str
    method: str  # the access method of its indexes, if any
    device: str = ""
    parallel: bool = True


SYSTEMS = {
    system.name: system
    for system in [
        System("gpu", "gpubitmap, GPU", "gpubitmap", "gpu"),
        System("simulated", "gpubitmap, simulated GPU", "gpubitmap", "gpu"),
        System("auto", "gpubitmap, auto", "gpubitmap", "auto"),
        System("cpu", "gpubitmap, CPU", "gpubitmap", "cpu"),
        System("cpu1", "gpubitmap, one CPU core", "gpubitmap", "cpu", parallel=False),
        System("duckdb", "DuckDB", ""),
        System("seqscan", "sequential scan", ""),
        System("btree", "btrees", "btree"),
        System("gin", "GIN", "gin"),
    ]
}
SEQSCAN = SYSTEMS["seqscan"]
