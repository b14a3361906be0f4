"""One run of the benchmark: how a query is timed, checked and recorded, and how a step fails."""

from __future__ import annotations

import contextlib
import re
import statistics
import subprocess
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.sandbox import JOBS

from bench import results
from bench.clients import Client, Postgres, Reply, TimedOutError
from bench.database import Database
from bench.workloads import SEQSCAN, System, Table, Workload

NO_INDEX = (
    "SET gpubitmap.enable_scan = off; SET gpubitmap.enable_aggregate = off; "
    "SET enable_bitmapscan = off; SET enable_indexscan = off; SET enable_indexonlyscan = off"
)


def digest(rows: list[str]) -> str:
    if len(rows) == 1:
        return rows[0]
    return f"{len(rows)} rows, CRC {zlib.crc32(repr(rows).encode()):08x}"


def time_query(client: Client, sql: str, seconds: float = 1) -> Reply:
    """The median after a warm-up: of many runs if they are quick, and of one if it is very slow."""
    first = client.query(sql)
    times: list[float] = []
    while sum(times) < seconds * 150 or (len(times) < 5 and sum(times) < seconds * 1500):
        rows, ms = client.query(sql)
        if rows != first.rows:
            raise RuntimeError(f"WRONG ANSWER: {digest(rows)} after {digest(first.rows)}")
        times.append(ms)
    return Reply(first.rows, statistics.median(times))


def describe_plan(connection: Postgres, sql: str) -> str:
    """How the table is read; for gpubitmap also where, and how much of the heap."""
    plan = connection.explain(sql)
    if "GpuBitmap" in plan:
        plan = connection.explain(sql, analyze=True)
    patterns = [
        r"Nested Loop",
        r"Parallel(?= )",
        r"GpuBitmap(?:Scan|Aggregate)|Seq Scan|Bitmap Heap Scan|Index (?:Only )?Scan(?= using)",
        r"Index Only(?=: true)",
        r"Device: [^(\n]*\w",
        r"CPU Threads: \d+",
        r"Heap Fetches: [1-9]\d*",
    ]
    return ", ".join(match[0] for pattern in patterns if (match := re.search(pattern, plan)))


@dataclass
class Session:
    database: Database
    systems: list[System]
    path: Path
    seconds: float  # scales how long everything is measured
    step_limit_s: float
    deadline: float
    host: str = ""
    concurrent_builds: bool = False
    section: str = ""
    failures: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)  # by query, until the table changes
    peer_answers: dict[str, str] = field(default_factory=dict)  # DuckDB's

    @property
    def ours(self) -> list[System]:
        return [system for system in self.systems if system.method == "gpubitmap"]

    @property
    def in_postgres(self) -> list[System]:
        return [system for system in self.systems if system.name != "duckdb"]

    @property
    def one_of_each_method(self) -> list[System]:
        firsts = {system.method: system for system in reversed(self.in_postgres)}
        return list(reversed(firsts.values()))

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Bounds the time of what is inside.  If that fails, says so and lets the run go on."""
        outer = self.database.deadline
        self.database.deadline = min(time.monotonic() + self.step_limit_s, self.deadline)
        try:
            yield
        except TimedOutError:
            print(f"OUT OF TIME {self.section} {name}")
        except RuntimeError as error:
            self.failures.append(f"{self.section} {name}: {error}")
            print(f"FAILED {self.failures[-1]}")
            self.database.await_recovery()
        finally:
            self.database.deadline = outer

    def record(
        self, measure: str, system: str, value: float, unit: str, note: str = "", answer: str = ""
    ) -> None:
        rows = self.database.rows
        result = results.Result(
            rows, self.section, measure, system, round(value, 4), unit, note, answer, self.host
        )
        results.append(self.path, result)
        print(f"  {measure:26} {system:7} {results.figure(value):>7} {unit} {note}".rstrip())

    def right_answer(self, sql: str) -> str:
        if sql not in self.answers:
            with self.database.connect() as connection:
                connection.query(NO_INDEX)
                self.answers[sql] = digest(connection.query(sql).rows)
        return self.answers[sql]

    def check(self, sql: str, rows: list[str]) -> None:
        """Agreeing with DuckDB spares a sequential scan, which can take minutes."""
        if digest(rows) != self.peer_answers.get(sql) and digest(rows) != self.right_answer(sql):
            raise RuntimeError(f"WRONG ANSWER: {digest(rows)}, not {self.right_answer(sql)}")

    def measure(self, name: str, system: System, sql: str, settings: str = "") -> None:
        """Times a query in PostgreSQL, checks its answer, and records it."""
        with self.step(f"{name} {system.name}"), self.database.connect(system) as connection:
            if system is SEQSCAN:
                connection.query(NO_INDEX)
            if settings:
                connection.query(settings)
            rows, ms = time_query(connection, sql, self.seconds)
            if system is SEQSCAN:
                self.answers.setdefault(sql, digest(rows))
            self.check(sql, rows)
            self.record(name, system.name, ms, "ms", describe_plan(connection, sql), digest(rows))

    def build(self, source: Table, table: str, system: System) -> float:
        """Builds the system's indexes, and returns the seconds that took."""
        statements = self.database.index_statements(source, table, system.method)
        started = time.monotonic()
        if self.concurrent_builds and len(statements) > 1:
            self.database.execute_at_once(statements)
        else:
            self.database.execute(*statements, system=system)
        return time.monotonic() - started

    def use(self, workload: Workload, system: System) -> None:
        """Leaves only the system's indexes in play, and builds them if need be."""
        for table in workload.tables:
            if system.method and not self.database.index_bytes(table.name, system.method):
                self.build(table, table.name, system)
            self.database.show_indexes(table.name, system.method)

            # One warm-up query would not repay loading its columns into the CPU service.
            if system.device == "cpu" and system.parallel and table.indexed:
                prewarm = f"SELECT gpubitmap_prewarm('{table.name}_gpubitmap')"
                self.database.execute(prewarm, system=system)

    def pgbench(
        self, system: System, script: str, clients: int, seconds: float, *options: str
    ) -> subprocess.Popen[bytes]:
        sandbox = self.database.sandbox
        path = sandbox.root / f"script-{zlib.crc32(script.encode())}.sql"
        path.write_text(script)
        command = ["pgbench", "-n", f"-f{path}", f"-c{clients}", f"-j{min(clients, JOBS)}"]
        command += [f"-T{max(1, round(seconds))}", *options, "postgres"]
        variables = self.database.server.variables | {"PGOPTIONS": self.database.options(system)}
        return sandbox.start(command, subprocess.PIPE, variables=variables)


def await_pgbench(process: subprocess.Popen[bytes]) -> tuple[float, int]:
    """Returns the transactions a second, and their number."""
    output = process.communicate()[0].decode()
    rate = re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)
    count = re.search(r"actually processed: (\d+)", output)
    # Its clock runs while it connects, which on a busy machine can take all of a short run.
    if "statement timeout" in output or (process.returncode == 0 and count and count[1] == "0"):
        raise TimedOutError(output)
    if process.returncode != 0 or not rate or not count:
        raise RuntimeError(f"pgbench failed: {output[:500]}")
    return float(rate[1]), int(count[1])
