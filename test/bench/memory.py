"""How much private memory a backend takes, under PostgreSQL's default allowances."""

from __future__ import annotations

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.clients import Postgres
from bench.session import Session, describe_plan
from bench.workloads import Workload

SETTINGS = (
    "SET maintenance_work_mem = '64MB'; SET work_mem = '4MB'; SET enable_seqscan = off; "
    "SET max_parallel_maintenance_workers = 0; SET max_parallel_workers_per_gather = 0; "
    "LOAD 'gpubitmap'; SET gpubitmap.enable_index_only = off"
)
QUERIES = {
    "fetching half the rows": "SELECT sum(kseq % k500k) FROM bench WHERE k2 = 2",
    "10,000 groups": "SELECT k10k, count(*), sum(k1k) FROM bench GROUP BY k10k",
}


def private_mb(status: Path) -> float:
    match = re.search(r"RssAnon:\s*(\d+) kB", status.read_text())
    assert match
    return int(match[1]) / 1024


def run_watched(
    connection: Postgres, sql: str, settings: str = SETTINGS
) -> tuple[list[str], float]:
    """Returns the answer, and by how many MB the backend grew at most, sampled every 1 ms."""
    connection.query(settings)
    status = Path(f"/proc/{connection.value('SELECT pg_backend_pid()')}/status")
    before = peak = private_mb(status)
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(connection.query, sql)
        while not reply.done():
            peak = max(peak, private_mb(status))
            time.sleep(0.001)
    return reply.result().rows, peak - before


def growth(session: Session, workload: Workload) -> None:
    """Of a new backend during a build, and during queries on the index that it made."""
    database = session.database
    columns = ", ".join(workload.main.columns)
    for system in session.ours:
        with session.step(system.name):
            with database.connect(system) as connection:
                statement = f"CREATE INDEX bench_lean ON bench USING gpubitmap ({columns})"
                _, mb = run_watched(connection, statement)
            session.record("CREATE INDEX", system.name, mb, "MB")
            database.show_indexes("bench", "lean")
            for name, sql in QUERIES.items():
                with database.connect(system) as connection:
                    rows, mb = run_watched(connection, sql)
                    session.check(sql, rows)
                    session.record(name, system.name, mb, "MB", describe_plan(connection, sql))
        database.execute("DROP INDEX IF EXISTS bench_lean")
