"""A count and a facet on a table that is being changed, against the same on the frozen table."""

from __future__ import annotations

import contextlib
import math
import re
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.clients import Postgres
from bench.database import chunks
from bench.results import figure
from bench.session import NO_INDEX, Session, digest, time_query
from bench.workloads import System, Workload
from bench.writes import insert_statement

QUERIES = ("Q4A-count", "Q5-K10-K25")

# A frozen table's first query is no faster after a longer pause, so this can only raise the ratio.
PAUSE_S = 10
FROZEN_PAUSE_S = 2
PAUSES = 3

# With the worker and without.  This order cancels any steady drift.
TURNS = (True, False, False, True) * 4

# A few transactions flush or merge the pending list, which takes so long as to drown the rest.
USUAL_SHARE = 0.998

SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ"
DEFERRABLE = "SERIALIZABLE READ ONLY DEFERRABLE"
WORKERS = "FROM pg_stat_activity WHERE backend_type = 'gpubitmap verdict worker'"

# Each second, 5,000 transactions update a row, and 1,000 insert ten.
WRITERS = 8
TRANSACTIONS_PER_SECOND = 6000
WRITER_SCRIPT = """\\if random(1, 6) = 1
{insert}
\\else
\\set block random(0, {blocks} - 1)
\\set offset random(1, 90)
UPDATE bench SET k2 = 3 - k2 WHERE ctid = '(:block,:offset)';
\\endif
"""


@dataclass
class Writes:
    """What the writers achieved."""

    updates_per_second: float = 0
    inserts_per_second: float = 0


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.05)
    return True


def read_transactions(prefix: Path) -> list[tuple[float, float]]:
    """From pgbench's logs: when each ended, and its milliseconds, less those it started late."""
    transactions = []
    for path in prefix.parent.glob(f"{prefix.name}.*"):
        for line in path.read_text().splitlines():
            _, _, latency_us, _, end_s, end_us, lag_us = map(int, line.split())
            transactions.append((end_s + end_us / 1e6, (latency_us - lag_us) / 1000))
    return transactions


def usual_ms(transactions: list[tuple[float, float]], start: float, end: float) -> float:
    """The mean time of those that ended in a period, without the very slowest."""
    times = sorted(ms for ended, ms in transactions if start <= ended < end)
    if not times:
        raise RuntimeError("the writers finished nothing in a whole turn")
    return statistics.mean(times[: math.ceil(len(times) * USUAL_SHARE)])


@dataclass
class Live:
    session: Session
    queries: dict[str, str]
    blocks: int  # of the frozen table
    frozen_ms: dict[tuple[str, str], float] = field(default_factory=dict)  # by query and system

    def print_verdicts(self) -> None:
        rows = "SELECT string_agg(row_to_json(v)::text, ' ') FROM gpubitmap_verdicts v"
        print("      verdicts:", re.sub(r'["{}]', "", self.session.database.value(rows)) or "none")

    def record(self, name: str, state: str, system: System, ms: float, against: str = "") -> None:
        """The first time recorded for a query and system is the frozen table's."""
        frozen = self.frozen_ms.setdefault((name + against, system.name), ms)
        note = "" if state.startswith("frozen") else f"{figure(ms / frozen)} times frozen{against}"
        self.session.record(f"{name}, {state}", system.name, ms, "ms", note)

    def explain(self, connection: Postgres, sql: str) -> None:
        """Prints on one line what EXPLAIN ANALYZE counts."""
        lines = connection.explain(sql, analyze=True).splitlines()
        parts = [re.sub(r"-> +|Custom Scan | \(actual.*", "", line).strip() for line in lines]
        print(
            "     ",
            "; ".join(
                part
                for part in parts
                if not re.search(r"Cond:|Key:|Buffers:|Indexes:|^Planning:", part)
            ),
        )

    def measure(self, state: str, settings: str = "") -> None:
        """Times each query while nothing writes: on each engine, or with settings on the first."""
        session = self.session
        for system in session.ours[:1] if settings else session.ours:
            with session.database.connect(system) as connection:
                connection.query(settings or "SELECT")
                for name, sql in self.queries.items():
                    rows, ms = time_query(connection, sql, session.seconds)
                    session.check(sql, rows)
                    self.record(name, state, system, ms)
                    self.explain(connection, sql)

    def check_under_snapshot(self, connection: Postgres, sql: str, rows: list[str]) -> None:
        """Compares with a sequential scan in the same transaction, and ends that."""
        right = connection.query(f"{NO_INDEX}; {sql}").rows
        connection.query("ROLLBACK")
        if rows != right:
            raise RuntimeError(f"WRONG ANSWER: {digest(rows)}, not {digest(right)}")

    def measure_after_pause(self, state: str, pause: float) -> None:
        """Each query needs pauses of its own, since one would warm the caches for the next."""
        session, system = self.session, self.session.ours[0]
        pause *= min(1, session.seconds)
        with session.database.connect(system) as connection:
            for name, sql in self.queries.items():
                times = []
                connection.query(sql)
                last_query = time.monotonic()
                for turn in range(PAUSES):
                    time.sleep(max(0, last_query + pause - time.monotonic()))
                    rows, ms = connection.query(f"{SNAPSHOT}; {sql}")
                    last_query = time.monotonic()
                    times.append(ms)
                    # The check uses no index, and so runs within the next pause.
                    if turn == 0:
                        self.check_under_snapshot(connection, sql, rows)
                    else:
                        connection.query("ROLLBACK")
                median = statistics.median(times)
                self.record(name, f"{state}, after {pause:g} s", system, median, " and idle")
                print(f"      of {', '.join(map(figure, times))} ms")

    def settle(self) -> None:
        """Sends a first query, which starts the tracking, and waits for that to catch up."""
        session, system = self.session, self.session.ours[0]
        settled = (
            f"SELECT count(*) FROM gpubitmap_verdicts WHERE relation = 'bench'::regclass "
            f"AND unsettled_pages <= {self.blocks // 1000}"
        )
        started = time.monotonic()
        with session.database.connect(system) as connection:
            self.explain(connection, self.queries[QUERIES[0]])
            done = wait_until(lambda: connection.value(settled) == "1", 20)
        seconds = time.monotonic() - started
        print(f"      {'settled' if done else 'NOT SETTLED'} after {seconds:.1f} s")
        self.print_verdicts()

    def updated(self) -> None:
        """One row in a hundred is updated, while an older snapshot stays open."""
        session, database = self.session, self.session.database
        sql = self.queries[QUERIES[0]]
        before = session.right_answer(sql)
        with database.connect(session.ours[0]) as older:
            older.query(f"{SNAPSHOT}; SELECT")
            session.answers.clear()
            database.execute_at_once(
                f"{NO_INDEX}; UPDATE bench SET k2 = 3 - k2 WHERE hashint4(kseq) % 100 = 0 "
                f"AND ctid >= '({first},0)' AND ctid < '({first + count},0)'"
                for first, count in chunks(0, self.blocks, 16384)
            )
            self.settle()
            self.measure("1% updated")
            if digest(older.query(sql).rows) != before:
                raise RuntimeError("WRONG ANSWER under the older snapshot")

    @contextlib.contextmanager
    def writers(self, *options: str) -> Iterator[Writes]:
        """They run while the caller does.  The result is filled in afterwards."""
        database, writes = self.session.database, Writes()
        counts = "SELECT n_tup_upd, n_tup_ins FROM pg_stat_user_tables WHERE relname = 'bench'"
        connected = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"
        insert = insert_statement("bench", 10, str(database.rows))
        script = WRITER_SCRIPT.format(insert=insert, blocks=self.blocks)
        before = database.value(counts).split("|")
        process = self.session.pgbench(
            self.session.ours[0], script, WRITERS, 86400, f"-R{TRANSACTIONS_PER_SECOND}", *options
        )
        try:
            wait_until(lambda: database.value(connected) == str(WRITERS), 30)
            yield writes
        finally:
            process.send_signal(signal.SIGALRM)  # pgbench takes this to mean that its time is up
            output = process.communicate()[0].decode()
            self.session.answers.clear()

        found = re.search(r"processed: (\d+).*tps = (\S+)", output, re.DOTALL)
        if process.returncode != 0 or not found:
            raise RuntimeError(f"pgbench failed: {output[:500]}")
        transactions, rate = map(float, found.groups())

        # A backend reports its counts as it exits.
        wait_until(lambda: database.value(connected) == "0", 30)
        after = database.value(counts).split("|")
        updates, inserts = (int(new) - int(old) for new, old in zip(after, before))
        writes.updates_per_second = updates * rate / transactions
        writes.inserts_per_second = inserts * rate / transactions

    def under_writes(self, system: System) -> None:
        session = self.session
        with self.writers() as writes, session.database.connect(system) as connection:
            for name, sql in self.queries.items():
                connection.query(sql)
                times: list[float] = []
                while sum(times) < 2000 * session.seconds:
                    times.append(connection.query(sql).ms)
                self.record(name, "under writes", system, statistics.median(times))
                times.sort()
                slow = times[len(times) * 99 // 100]
                print(f"      99th centile {figure(slow)} ms, of {len(times)} queries")
                self.explain(connection, sql)
                self.print_verdicts()
                rows = connection.query(f"{SNAPSHOT}; {sql}").rows
                self.check_under_snapshot(connection, sql, rows)
        session.record("updates", system.name, writes.updates_per_second, "/s")
        session.record("inserts", system.name, writes.inserts_per_second, "/s")

    def idle_under_writes(self) -> None:
        with self.writers():
            self.measure_after_pause("under writes", PAUSE_S)

    def switch_tracking(self, on: bool) -> None:
        """Only a query starts a worker, so while none runs, nothing is tracked without it."""
        database = self.session.database
        running = f"SELECT count(*) {WORKERS}"
        caught_up = (
            "SELECT count(*) FROM gpubitmap_verdicts WHERE worker_pid IS NOT NULL "
            "AND lag_bytes < 1000000 AND unsettled_pages < 256"
        )

        def has_started() -> bool:
            if connection.value(running) == "0":
                connection.query(self.queries[QUERIES[0]])
            return connection.value(caught_up) == "1"

        with database.connect(self.session.ours[0]) as connection:
            if not on:
                connection.query(f"SELECT pg_terminate_backend(pid, 10000) {WORKERS}")
            elif not wait_until(has_started, 20):
                raise RuntimeError("the worker does not catch up")

    def writers_loss(self) -> None:
        """The writers run alone and without a break.  Each turn is compared with its neighbour."""
        session = self.session
        log = session.database.sandbox.root / "live-writers"
        periods: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
        with self.writers("-l", f"--log-prefix={log}"):
            for on in TURNS:
                self.switch_tracking(on)
                start = time.time()
                time.sleep(session.seconds)
                periods[on].append((start, time.time()))
                if (session.database.value(f"SELECT count(*) {WORKERS}") != "0") != on:
                    raise RuntimeError(f"the worker is {'missing' if on else 'running'}")

        transactions = read_transactions(log)
        tracked, untracked = (
            [usual_ms(transactions, *period) for period in periods[on]] for on in (True, False)
        )
        losses = [100 * (slow / fast - 1) for slow, fast in zip(tracked, untracked)]
        error = statistics.stdev(losses) / math.sqrt(len(losses))
        note = (
            f"the median of {len(losses)} pairs; mean {statistics.mean(losses):.1f} +- {error:.1f}"
        )
        name = session.ours[0].name
        session.record("writers' loss to tracking", name, statistics.median(losses), "%", note)
        print("      a transaction takes", *map(figure, tracked), "ms with it")
        print("      a transaction takes", *map(figure, untracked), "ms without")


def measure(session: Session, workload: Workload) -> None:
    """The peers' indexes are of no use afterwards."""
    database = session.database
    session.use(workload, session.ours[0])
    database.execute("VACUUM (FREEZE, INDEX_CLEANUP ON) bench")
    blocks = int(database.value("SELECT pg_relation_size('bench') / 8192"))
    live = Live(session, {name: workload.queries[name] for name in QUERIES}, blocks)

    live.measure("frozen")
    live.measure("frozen, no verdicts", "SET gpubitmap.enable_verdicts = off")
    live.measure(
        "DEFERRABLE", f"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL {DEFERRABLE}"
    )
    live.measure_after_pause("frozen", FROZEN_PAUSE_S)
    with session.step("updated"):
        live.updated()
    for system in session.ours:
        with session.step(f"under writes {system.name}"):
            live.under_writes(system)
    with session.step("idle under writes"):
        live.idle_under_writes()
    with session.step("writers"):
        live.writers_loss()
