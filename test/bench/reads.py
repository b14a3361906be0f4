"""The sections that leave the loaded tables as they are."""

from __future__ import annotations

import contextlib
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.sandbox import JOBS

from bench.clients import DuckDB
from bench.database import Database, chunks
from bench.session import Session, await_pgbench, digest, time_query
from bench.workloads import SEQSCAN, SYSTEMS, System, Table, Workload, set_query

MB = 1e6


def load_duckdb(session: Session, table: Table, duckdb: DuckDB) -> None:
    database = session.database
    folder = database.sandbox.folder("csv")

    def write(chunk: tuple[int, int]) -> None:
        arguments = [table.name, "csv", *map(str, chunk), str(database.rows)]
        with (folder / f"{chunk[0]:012}.csv").open("wb") as file:
            subprocess.run([database.generator, *arguments], stdout=file, check=True)

    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(write, chunks(0, database.rows, 1_000_000)))
    columns = {name: kind.removesuffix("tz") for name, kind in table.columns.items()}
    duckdb.query(
        f"CREATE TABLE {table.name} AS FROM "
        f"read_csv('{folder}/*.csv', auto_detect = false, header = false, columns = {columns})"
    )
    for path in folder.iterdir():
        path.unlink()


def queries(session: Session, workload: Workload) -> None:
    """Every query on every system.  DuckDB and the sequential scan go first, for their answers."""
    if SYSTEMS["duckdb"] in session.systems:
        with session.step("duckdb"), DuckDB() as duckdb:
            for table in workload.tables:
                load_duckdb(session, table, duckdb)
            version = duckdb.query("SELECT version()").rows[0]
            for name, sql in workload.queries.items():
                rows, ms = time_query(duckdb, sql, session.seconds)
                session.peer_answers[sql] = digest(rows)
                session.record(name, "duckdb", ms, "ms", version, digest(rows))

    for system in sorted(session.in_postgres, key=lambda system: system is not SEQSCAN):
        with session.step(system.name):
            session.use(workload, system)
            for name, sql in workload.queries.items():
                session.measure(name, system, sql, workload.settings.get(name, ""))

    for name, sql in workload.queries.items():
        answer = session.peer_answers.pop(sql, None)
        if answer and session.answers.setdefault(sql, answer) != answer:
            session.failures.append(f"{session.section} {name}: DuckDB's answer is another")


def rows_of_matches(session: Session, workload: Workload) -> None:
    """Q4B-rows as the planner chooses, then with its rows decoded, and fetched from the heap."""
    no_aggregate = "SET gpubitmap.enable_aggregate = off"
    ways = {
        "Q4B-rows": "",
        "Q4B-decoded": f"{no_aggregate}; SET enable_bitmapscan = off; "
        "SET gpubitmap.test_points = 'fetching_paths:skip'",
        "Q4B-heap": f"{no_aggregate}; SET gpubitmap.enable_index_only = off",
    }
    session.use(workload, session.ours[0])
    for system in session.ours:
        for name, settings in ways.items():
            session.measure(name, system, workload.queries["Q4B-rows"], settings)


def throughput(session: Session, workload: Workload) -> None:
    """Sixteen clients, each of which fails on a wrong answer."""
    sql = workload.queries["Q4A-count"]
    script = (
        f"{sql} \\gset\n\\if :count <> {session.right_answer(sql)}\n"
        "SELECT 'WRONG ANSWER'::int;\n\\endif\n"
    )
    for system in session.in_postgres:
        with session.step(system.name):
            session.use(workload, system)
            session.database.execute(sql, system=system)
            rate, _ = await_pgbench(session.pgbench(system, script, 16, 3 * session.seconds))
            session.record("Q4A-count, 16 clients", system.name, rate, "/s")


def measure_after_pauses(session: Session, name: str, system: System, sql: str) -> None:
    session.measure(name, system, sql)
    with session.step(system.name), session.database.connect(system) as connection:
        times = []
        for _ in range(max(5, round(100 * session.seconds))):
            time.sleep(0.02)
            rows, ms = connection.query(sql)
            session.check(sql, rows)
            times.append(ms)
        session.record(f"{name}, after 20 ms", system.name, statistics.median(times), "ms")


def idle(session: Session, workload: Workload) -> None:
    """One count, back to back and then with pauses in which cores fall asleep.

    The same count on an empty table with no index shows what the pauses cost PostgreSQL itself.
    """
    sql = workload.queries["Q4A-count"]
    session.use(workload, session.ours[0])
    for system in session.ours:
        measure_after_pauses(session, "Q4A-count", system, sql)
    session.database.execute("CREATE TABLE empty (LIKE bench)")
    measure_after_pauses(session, "No rows", SEQSCAN, sql.replace("FROM bench", "FROM empty"))
    session.database.execute("DROP TABLE empty")


def equality(session: Session, workload: Workload) -> None:
    """Sparse operands: the columns of three queries, under encoding = equality."""
    session.database.execute(
        "CREATE INDEX bench_equality ON bench USING gpubitmap (k100k, k10k, k1k, k100, k2) "
        "WITH (encoding = equality)",
        system=session.ours[0],
    )
    session.database.show_indexes("bench", "equality")
    for system in session.ours:
        for name in ("Q1-K100K", "Q2A-K1K", "Q4A-count"):
            session.measure(name, system, workload.queries[name])
    session.database.execute("DROP INDEX bench_equality")


def half_memory(session: Session, workload: Workload) -> None:
    """All the queries in turn, with GPU memory for half the index, and then without that limit.

    Only "auto" gives the rest to CPU threads, so it is always measured.  It takes up to nine rounds
    to decide on an upload.
    """
    database = session.database
    systems = list(dict.fromkeys([*session.ours, SYSTEMS["auto"]]))
    session.use(workload, session.ours[0])
    half_mb = max(1, database.index_bytes("bench", "gpubitmap") >> 21)

    def rounds(name: str, system: System) -> None:
        session.use(workload, system)
        with session.step(system.name), database.connect(system) as connection:
            totals = []
            for _ in range(16 if system.device == "auto" else 4):
                replies = {sql: connection.query(sql) for sql in workload.queries.values()}
                for sql, reply in replies.items():
                    session.check(sql, reply.rows)
                totals.append(sum(reply.ms for reply in replies.values()))
            session.record(name, system.name, statistics.median(totals[-3:]), "ms")

    for name, limit in [("12 queries, half", f"'{half_mb}MB'"), ("12 queries, all", "DEFAULT")]:
        with session.step(name):
            database.empty_cards()
            database.reconfigure("gpubitmap.gpu_memory_limit", limit)
            for system in systems:
                if system.device != "cpu" or limit == "DEFAULT":
                    rounds(name, system)


def restart(session: Session, workload: Workload) -> None:
    """The first query after a restart, with the files in the operating system's cache."""
    database, sql = session.database, workload.queries["Q4A-count"]
    for system in session.in_postgres:
        with session.step(system.name):
            session.use(workload, system)
            database.restart()
            with database.connect(system) as connection:
                rows, ms = connection.query(sql)
            session.check(sql, rows)
            session.record("first Q4A-count", system.name, ms, "ms")
            if system.device == "gpu":
                database.restart()
                with database.connect(system) as connection:
                    ms = connection.query("SELECT state FROM gpubitmap_gpus").ms
                session.record("the service's start alone", system.name, ms, "ms")


@contextlib.contextmanager
def untuned(database: Database, workload: Workload) -> Iterator[None]:
    """PostgreSQL as initdb leaves it, but for fsync."""
    table = workload.main.name
    database.execute(f"ALTER TABLE {table} RESET (parallel_workers)")
    database.restart(tuned=False)
    try:
        yield
    finally:
        database.deadline = time.monotonic() + 60
        database.restart()
        database.execute(f"ALTER TABLE {table} SET (parallel_workers = {JOBS - 1})")


def default_settings(session: Session, workload: Workload) -> None:
    for system in session.one_of_each_method:
        session.use(workload, system)
    names = ("Q1-K100", "Q4A-count", "Q4B-rows")
    for name in names:
        session.right_answer(workload.queries[name])

    with untuned(session.database, workload):
        for system in session.in_postgres:
            session.use(workload, system)
            for name in names:
                session.measure(name, system, workload.queries[name])


def partitions(session: Session, workload: Workload) -> None:
    """At most 10M rows in 1,000 partitions."""
    database = session.database
    rows = min(database.rows, 10_000_000)
    size = -(-rows // 1000)
    database.execute(
        f"CREATE TABLE parts ({workload.main.definition}) PARTITION BY RANGE (kseq)",
        "; ".join(
            f"CREATE TABLE part{n} PARTITION OF parts FOR VALUES FROM ({n * size + 1}) "
            f"TO ({(n + 1) * size + 1}) WITH (autovacuum_enabled = off)"
            for n in range(1000)
        ),
    )
    database.fill(workload.main, "parts", rows)
    database.execute_at_once(
        "VACUUM (FREEZE, ANALYZE) " + ", ".join(f"part{n}" for n in range(first, first + count))
        for first, count in chunks(0, 1000, 50)
    )
    builder = SYSTEMS["auto"]
    seconds = session.build(workload.main, "parts", builder)
    session.record("CREATE INDEX", builder.name, seconds, "s")
    for system in [SEQSCAN, *session.ours]:
        for name in ("Q3A-K25", "Q4A-count"):
            sql = set_query(rows).queries[name].replace("FROM bench", "FROM parts")
            session.measure(name, system, sql)
            statement = name.replace("-", "_")
            prepare = f"PREPARE {statement} AS {sql}"
            session.measure(f"{name} prepared", system, f"EXECUTE {statement}", prepare)
    database.execute("DROP TABLE parts")
