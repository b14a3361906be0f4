"""The benchmark's PostgreSQL: its tuning, its tables, and whose indexes are in play."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.sandbox import CHECKOUT, JOBS, Sandbox
from harness.server import Server

from bench.clients import Postgres, QueryError
from bench.workloads import System, Table, Workload

CHUNK_ROWS = 250_000
GENERATOR = "build/plain/generate"


def tuned_settings(rows: int) -> dict[str, str]:
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    buffers_mb = min(32768, memory_mb // 4, 512 + rows // 2000)
    workers = str(JOBS - 1)
    return {
        "shared_buffers": f"{buffers_mb}MB",
        "effective_cache_size": f"{memory_mb // 2}MB",
        "work_mem": "256MB",
        "maintenance_work_mem": f"{min(8192, memory_mb // 12)}MB",
        "max_wal_size": "16GB",
        "random_page_cost": "1.1",
        "jit": "off",
        "max_worker_processes": str(JOBS + 8),
        "max_parallel_workers": workers,
        "max_parallel_workers_per_gather": workers,
        "max_parallel_maintenance_workers": workers,
        "max_locks_per_transaction": "1024",
        "autovacuum_naptime": "1s",
    }


def chunks(first: int, count: int, size: int = CHUNK_ROWS) -> list[tuple[int, int]]:
    end = first + count
    return [(start, min(size, end - start)) for start in range(first, end, size)]


def show_indexes_statement(table: str, method: str | None) -> str:
    shown = "true" if method is None else "false"
    if method:
        shown = f"indexrelid::regclass::text LIKE '{table}\\_{method}%'"
    return (
        f"UPDATE pg_index SET indisvalid = {shown}, indisready = {shown} "
        f"WHERE indrelid = '{table}'::regclass AND NOT indisprimary"
    )


class Database:
    def __init__(self, sandbox: Sandbox, rows: int, simulate_gpu: bool = False) -> None:
        sandbox.install(GENERATOR)
        self.sandbox = sandbox
        self.rows = rows
        self.generator = shutil.copy(CHECKOUT / GENERATOR, sandbox.root)
        self.server = Server(sandbox, "bench")
        self.fixed_settings = {"timezone": "UTC", "client_min_messages": "warning"}
        if simulate_gpu:
            self.fixed_settings["gpubitmap.service_engine"] = "cpu"
        self.tuned = True
        self.deadline = time.monotonic() + 86400
        self.restart()
        self.execute("CREATE EXTENSION IF NOT EXISTS gpubitmap")

    def restart(self, tuned: bool = True) -> None:
        self.tuned = tuned
        self.server.stop()
        self.server.start(self.fixed_settings | (tuned_settings(self.rows) if tuned else {}))

    def await_recovery(self) -> None:
        """Returns at once unless the server is restarting after a crash."""
        while time.monotonic() < self.deadline:
            with contextlib.suppress(QueryError), self.connect():
                return
            time.sleep(0.5)

    def reconfigure(self, name: str, value: str) -> None:
        self.execute("LOAD 'gpubitmap'", f"ALTER SYSTEM SET {name} = {value}")
        self.execute("SELECT pg_reload_conf()", "SELECT pg_sleep(0.2)")

    def empty_cards(self) -> None:
        """The service obeys a lower limit within a second.  This leaves the default one."""
        used = "SELECT coalesce(sum(cached_bytes + scratch_bytes), 0) FROM gpubitmap_gpus"
        self.reconfigure("gpubitmap.gpu_memory_limit", "'1MB'")
        while int(self.value(used)) > 1 << 20:
            if time.monotonic() > self.deadline:
                raise QueryError("the service keeps more than its memory limit")
            time.sleep(0.05)
        self.reconfigure("gpubitmap.gpu_memory_limit", "DEFAULT")

    def options(self, system: System | None) -> str:
        """A connection's settings.  They stop any statement that runs far past the deadline."""
        left_ms = max(1, int((self.deadline - time.monotonic()) * 1000))
        settings = [f"statement_timeout={left_ms}"]
        if system and system.device:
            settings.append(f"gpubitmap.device={system.device}")
        if system and not system.parallel:
            settings += ["max_parallel_workers_per_gather=0", "gpubitmap.cpu_threads_per_query=0"]
        return " ".join(f"-c {setting}" for setting in settings)

    def connect(self, system: System | None = None) -> Postgres:
        return Postgres(self.server, self.options(system))

    def execute(self, *statements: str, system: System | None = None) -> None:
        with self.connect(system) as connection:
            for statement in statements:
                connection.query(statement)

    def execute_at_once(self, statements: Iterable[str], width: int = JOBS) -> None:
        with ThreadPoolExecutor(width) as pool:
            list(pool.map(self.execute, statements))

    def value(self, sql: str) -> str:
        with self.connect() as connection:
            return connection.value(sql)

    def gpu_problem(self) -> str:
        """Starts the service.  Returns why it has no device, or nothing if it has one."""
        try:
            self.execute(
                "SET gpubitmap.device = gpu",
                "CREATE TEMP TABLE probe AS SELECT generate_series(1, 1000) AS a",
                "CREATE INDEX ON probe USING gpubitmap (a)",
            )
        except QueryError as error:
            reason = str(error).split(" (in: ")[0].split('probe_a_idx": ')[-1]
            return re.sub(r"\.?\n\w+: +", ". ", reason)
        return ""

    def copy_statement(self, source: Table, table: str, first: int, count: int) -> str:
        command = f"{self.generator} {source.name} binary {first} {count} {self.rows}"
        return f"COPY {table} FROM PROGRAM '{command}' (FORMAT binary)"

    def create_table(self, source: Table, table: str) -> None:
        self.execute(
            f"DROP TABLE IF EXISTS {table}",
            f"CREATE TABLE {table} ({source.definition}) WITH (autovacuum_enabled = off)",
        )
        if not source.primary_key:
            self.execute(f"ALTER TABLE {table} SET (parallel_workers = {JOBS - 1})")

    def fill(self, source: Table, table: str, rows: int) -> None:
        """Chunks are taken in order, so the table is in order but for those that run at once."""
        self.execute_at_once(self.copy_statement(source, table, *c) for c in chunks(0, rows))

    def load(self, tables: Sequence[tuple[Table, str]], rows: int) -> None:
        """One table is frozen, which takes one core, while the next is filled."""
        with ThreadPoolExecutor() as pool:
            freezes = []
            for source, table in tables:
                self.create_table(source, table)
                self.fill(source, table, rows)
                self.prewarm(table)
                freezes.append(pool.submit(self.execute, f"VACUUM (FREEZE, ANALYZE) {table}"))
            for freeze in freezes:
                freeze.result()

    def load_workloads(self, workloads: Sequence[Workload]) -> None:
        self.reconfigure("full_page_writes", "off")
        self.load([(table, table.name) for each in workloads for table in each.tables], self.rows)
        self.reconfigure("full_page_writes", "DEFAULT")

    def prewarm(self, table: str) -> None:
        self.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        blocks = int(self.value(f"SELECT pg_relation_size('{table}') / 8192"))
        self.execute_at_once(
            f"SELECT pg_prewarm('{table}', 'buffer', 'main', {first}, {first + count - 1})"
            for first, count in chunks(0, blocks, 32768)
        )

    def index_statements(self, source: Table, table: str, method: str) -> list[str]:
        """One gpubitmap index, or an index on each column; arrays need GIN."""
        if not method or not source.indexed:
            return []
        if method == "gpubitmap":
            columns = ", ".join(source.indexed)
            return [f"CREATE INDEX {table}_gpubitmap ON {table} USING gpubitmap ({columns})"]
        if method == "gin":
            self.execute("CREATE EXTENSION IF NOT EXISTS btree_gin")
        return [
            f"CREATE INDEX {table}_{method}_{name} ON {table} "
            f"USING {'gin' if source.columns[name].endswith('[]') else method} ({name})"
            for name in source.indexed
        ]

    def index_bytes(self, table: str, method: str) -> int:
        return int(
            self.value(
                "SELECT coalesce(sum(pg_relation_size(indexrelid)), 0) FROM pg_index "
                f"WHERE indexrelid::regclass::text LIKE '{table}\\_{method}%'"
            )
        )

    def show_indexes(self, table: str, method: str | None) -> None:
        """Hides the table's other indexes from queries and from writes.  None shows all."""
        self.execute(show_indexes_statement(table, method))
