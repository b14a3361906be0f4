"""Spreads one table over local servers, by Citus and by postgres_fdw, and compares their work.

The servers share the machine's cores, so the measure is processor time: that of all their backends.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

from harness.sandbox import Sandbox
from harness.server import Server

from bench.clients import Postgres
from bench.results import figure
from bench.run import parse_rows

RUNS = 5
SETTINGS = {
    "shared_buffers": "512MB",
    "work_mem": "64MB",
    "autovacuum": "off",
    "jit": "off",
    "timezone": "UTC",
    "client_min_messages": "warning",
    "enable_partitionwise_aggregate": "on",
    "gpubitmap.device": "cpu",
    # A process that ends would take its time with it.
    "max_parallel_workers_per_gather": "0",
    "gpubitmap.cpu_threads_per_query": "0",
    "citus.max_adaptive_executor_pool_size": "1",
}

VISITS = "visits (site int NOT NULL, country text, status int, latency_ms int, seen timestamptz)"
INDEX = "CREATE INDEX ON visits USING gpubitmap (site, country, status, latency_ms, seen)"
SITES = """
    CREATE TABLE sites AS SELECT site, 'plan ' || site % 4 AS plan
    FROM generate_series(0, 199) site"""
FILL = """
    INSERT INTO visits
    SELECT h % 200, 'c' || h / 200 % 40,
        CASE h / 8000 % 50 WHEN 0 THEN 500 WHEN 1 THEN 404 ELSE 200 END,
        h % 997, timestamptz '2025-01-01' + g * interval '365 days' / {rows}
    FROM generate_series(1, {rows}) g, abs(hashint4(g) / 2) h"""

QUERIES = {
    "Count": "SELECT count(*) FROM visits WHERE status = 200 AND latency_ms > 500",
    "By `site`": "SELECT site, sum(latency_ms) FROM visits WHERE status = 200 GROUP BY 1",
    "By month": "SELECT date_trunc('month', seen), count(*) FROM visits GROUP BY 1",
    "Join": "SELECT plan, count(*) FROM visits JOIN sites USING (site) GROUP BY 1",
    "`stddev`": "SELECT round(stddev(latency_ms), 6) FROM visits WHERE status = 200",
    "Few rows": "SELECT site, latency_ms FROM visits WHERE country = 'c7' AND status = 500",
}


def execute(server: Server, *statements: str) -> None:
    with Postgres(server) as connection:
        for statement in statements:
            connection.query(statement)


# Each of these makes the empty table, and returns the servers on which to index and vacuum it.


def one_server(coordinator: Server, _: Sequence[Server]) -> Sequence[Server]:
    execute(coordinator, f"CREATE TABLE {VISITS}")
    return [coordinator]


def citus(shards: int, coordinator: Server, workers: Sequence[Server]) -> Sequence[Server]:
    for server in (coordinator, *workers):
        server.stop()
        server.start(SETTINGS | {"shared_preload_libraries": "citus"})
        execute(server, "CREATE EXTENSION citus")
    execute(
        coordinator,
        *(f"SELECT citus_add_node('{worker.folder}', 5432)" for worker in workers),
        f"CREATE TABLE {VISITS}",
        f"SELECT create_distributed_table('visits', 'site', shard_count => {shards})",
        "SELECT create_reference_table('sites')",
    )
    return [coordinator]


def postgres_fdw(coordinator: Server, workers: Sequence[Server]) -> Sequence[Server]:
    execute(
        coordinator,
        "CREATE EXTENSION postgres_fdw",
        f"CREATE TABLE {VISITS} PARTITION BY HASH (site)",
    )
    for number, worker in enumerate(workers):
        execute(worker, f"CREATE TABLE {VISITS}")
        execute(
            coordinator,
            f"CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host "
            f"'{worker.folder}', async_capable 'on', batch_size '1000', fetch_size '10000')",
            f"CREATE USER MAPPING FOR postgres SERVER s{number} OPTIONS (user 'postgres')",
            f"CREATE FOREIGN TABLE visits{number} PARTITION OF visits FOR VALUES WITH (MODULUS "
            f"{len(workers)}, REMAINDER {number}) SERVER s{number} OPTIONS (table_name 'visits')",
        )
    return workers


Layout = Callable[[Server, Sequence[Server]], Sequence[Server]]
LAYOUTS: dict[str, Layout] = {
    "One server": one_server,
    "Citus, 2 shards": partial(citus, 2),
    "Citus, 32 shards": partial(citus, 32),
    "`postgres_fdw`, 2 shards": postgres_fdw,
}


def backend_clocks(server: Server) -> list[int]:
    """As clock_getcpuclockid() makes them on Linux."""
    with Postgres(server) as connection:
        pids = connection.query(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' "
            "AND pid <> pg_backend_pid()"
        )
    return [~int(pid) << 3 | 2 for pid in pids.rows]


def spent_ms(clocks: Sequence[int]) -> dict[int, float]:
    spent = {}
    for clock in clocks:
        with contextlib.suppress(OSError):
            spent[clock] = time.clock_gettime(clock) * 1000
    return spent


def measure(servers: Sequence[Server], name: str, answers: dict[str, list[str]]) -> float:
    """The median of several runs after a first, whose answer must equal all earlier ones."""
    with Postgres(servers[0]) as connection:
        rows = connection.query(QUERIES[name]).rows
        if rows != answers.setdefault(name, rows):
            sys.exit(f"The answers differ: {QUERIES[name]}")
        clocks = [clock for server in servers for clock in backend_clocks(server)]
        times = []
        for _ in range(RUNS):
            before = spent_ms(clocks)
            connection.query(QUERIES[name])
            times.append(sum(ms - before[clock] for clock, ms in spent_ms(clocks).items()))
    return statistics.median(times)


def try_layout(
    servers: Sequence[Server], name: str, rows: int, answers: dict[str, list[str]]
) -> None:
    coordinator, *workers = servers
    execute(coordinator, SITES)
    holders = LAYOUTS[name](coordinator, workers)
    execute(coordinator, FILL.format(rows=rows))
    for server in holders:
        execute(server, "VACUUM (FREEZE, ANALYZE)")
    execute(coordinator, "ANALYZE visits, sites")

    plain = [measure(servers, query, answers) for query in QUERIES]
    for server in holders:
        execute(server, "CREATE EXTENSION gpubitmap", INDEX)
    indexed = [measure(servers, query, answers) for query in QUERIES]
    cells = (f"{figure(ours)} ({figure(theirs)})" for ours, theirs in zip(indexed, plain))
    print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=parse_rows, default="1M")
    rows = parser.parse_args().rows
    answers: dict[str, list[str]] = {}

    with Sandbox.temporary() as sandbox:
        sandbox.install()
        has_citus = (sandbox.path("--sharedir") / "extension" / "citus.control").exists()
        print(f"Milliseconds of processor time on {rows:,} rows, with the index (and without):\n")
        print(f"| | {' | '.join(QUERIES)} |\n| --- |{' --: |' * len(QUERIES)}")
        for number, name in enumerate(LAYOUTS):
            if "Citus" in name and not has_citus:
                print(f"| {name} | Skipped: Citus is not installed |")
                continue
            servers = [Server(sandbox, f"layout{number}-{node}") for node in range(3)]
            for server in servers:
                server.start(SETTINGS)
            try_layout(servers, name, rows, answers)
            for server in servers:
                server.stop()


if __name__ == "__main__":
    main()
