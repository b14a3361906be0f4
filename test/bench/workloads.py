"""The benchmark's two tables, their queries, and the systems that answer them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    table: str
    columns: dict[str, str]
    queries: dict[str, str]

    @property
    def definition(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind in self.columns.items())


def _count(condition: str, table: str = "bench") -> str:
    return f"SELECT count(*) FROM {table} WHERE {condition}"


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
        "Q4A-count": _count("k2 = 1 AND k100 > 80 AND k10k BETWEEN 2000 AND 3000"),
        "Q4B-count": _count(_Q4B),
        "Q4B-rows": f"SELECT sum(kseq + k500k) FROM bench WHERE {_Q4B}",
        "OR-count": _count("(k10 = 7 AND k25 IN (3, 4)) OR (k5 = 3 AND k1k BETWEEN 850 AND 950)"),
        "Q5-K10-K25": "SELECT k10, k25, count(*) FROM bench GROUP BY k10, k25",
    }
    return Workload("bench", dict.fromkeys(names.split(), "int"), queries)


EVENTS = Workload(
    "events",
    {
        "ts": "timestamptz",
        "user_id": "int",
        "country": "text",
        "browser": "text",
        "channel": "text",
        "status": "int",
        "latency_ms": "int",
        "tags": "text[]",
    },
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
