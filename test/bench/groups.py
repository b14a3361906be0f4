"""Queries from an empty card; the web log's from many clients at once, and under inserts."""

from __future__ import annotations

import contextlib
import functools
import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.clients import Postgres
from bench.joins import describe_times
from bench.live import SNAPSHOT
from bench.memory import run_watched
from bench.results import figure
from bench.session import NO_INDEX, Session, digest, time_query
from bench.workloads import Workload

MB = 1e6
CLIENTS = 16
SMALL_COUNT = "SELECT count(*) FROM visits WHERE site = 3 AND width > 1000"
ROWS_PER_SECOND = 10_000
ROWS_PER_TRANSACTION = 200
CHECKED_BY_POSTGRES = ("daily-users", "site-top-urls")


@contextlib.contextmanager
def repeating(session: Session, steps: Sequence[Callable[[Postgres], None]]) -> Iterator[None]:
    """Meanwhile, a client for each step takes it again and again."""
    stop = threading.Event()

    def repeat(step: Callable[[Postgres], None]) -> None:
        with session.database.connect(session.ours[0]) as connection:
            while not stop.is_set():
                step(connection)

    with ThreadPoolExecutor(len(steps)) as pool:
        clients = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stop.set()
        for client in clients:
            client.result()


def first_runs(session: Session, workload: Workload) -> None:
    """Each query with nothing on the card, and the memory that it takes."""
    database, system = session.database, session.ours[0]

    def used(amount: str) -> float:
        return float(database.value(f"SELECT sum({amount}) FROM gpubitmap_gpus")) / MB

    for name, sql in workload.queries.items():
        database.empty_cards()
        with database.connect(system) as connection:
            rows, ms = connection.query(sql)
        session.check(sql, rows)
        with database.connect(system) as connection:
            _, backend_mb = run_watched(connection, sql, "LOAD 'gpubitmap'")
        note = (
            f"{used('cached_bytes'):.0f} MB cached, {used('scratch_bytes'):.0f} MB of scratch, "
            f"{backend_mb:.1f} MB in the backend"
        )
        session.record(f"{name}, first run", system.name, ms, "ms", note)


def crowd(session: Session, workload: Workload) -> None:
    """Many clients ask for the top pages, while one more asks for a small count."""
    sql, system = workload.queries["top-urls"], session.ours[0]
    times: list[float] = []
    beside: list[float] = []

    def ask(connection: Postgres) -> None:
        rows, ms = connection.query(sql)
        session.check(sql, rows)
        times.append(ms)

    with session.database.connect(system) as connection:
        ask(connection)
        answer = connection.query(SMALL_COUNT).rows
        with repeating(session, [ask] * CLIENTS):
            end = time.monotonic() + 4 * session.seconds
            while time.monotonic() < end or not beside:
                time.sleep(0.002)
                rows, ms = connection.query(SMALL_COUNT)
                if rows != answer:
                    raise RuntimeError(f"WRONG ANSWER: {digest(rows)} after {digest(answer)}")
                beside.append(ms)
    for name, each in ((f"top-urls, {CLIENTS} clients", times), ("a count beside them", beside)):
        note = f"of {len(each)}; the longest took {figure(max(each))} ms"
        session.record(name, system.name, statistics.median(each), "ms", note)


def time_all(session: Session, workload: Workload, state: str) -> float:
    """Each run has a new snapshot, so a changing table gives no two the same answer."""
    system = session.ours[0]
    medians = []
    with session.database.connect(system) as connection:
        for name, sql in workload.queries.items():
            connection.query(sql)
            times: list[float] = []
            while sum(times) < session.seconds * 500:
                times.append(connection.query(sql).ms)
            medians.append(statistics.median(times))
            note = describe_times(connection, sql).removesuffix(", NOT SERVED")
            session.record(f"{name}, {state}", system.name, medians[-1], "ms", note)
    return statistics.geometric_mean(medians)


def check_under_snapshot(session: Session, sql: str) -> None:
    with session.database.connect(session.ours[0]) as connection:
        connection.query(SNAPSHOT)
        rows = time_query(connection, sql, 0.01).rows
        connection.query(NO_INDEX)
        if (right := connection.query(sql).rows) != rows:
            raise RuntimeError(f"WRONG ANSWER: {digest(rows)}, not {digest(right)}")


def under_inserts(session: Session, workload: Workload) -> None:
    database, table, name = session.database, workload.main, session.ours[0].name
    frozen_ms = time_all(session, workload, "frozen")
    session.record("geometric mean, frozen", name, frozen_ms, "ms")
    counts, started = itertools.count(0, ROWS_PER_TRANSACTION), time.monotonic()

    def insert(connection: Postgres) -> None:
        done = next(counts)
        time.sleep(max(0, started + done / ROWS_PER_SECOND - time.monotonic()))
        first = database.rows + done
        connection.query(database.copy_statement(table, table.name, first, ROWS_PER_TRANSACTION))

    session.answers.clear()
    with repeating(session, [insert]):
        time.sleep(2 * session.seconds)
        ms = time_all(session, workload, "inserts")
        rate = next(counts) / (time.monotonic() - started)
        for query in set(CHECKED_BY_POSTGRES) & set(workload.queries):
            check_under_snapshot(session, workload.queries[query])
    note = f"{figure(ms / frozen_ms)} times frozen, at {rate:,.0f} rows a second"
    session.record("geometric mean, inserts", name, ms, "ms", note)


def on_first_system(
    section: Callable[[Session, Workload], None], session: Session, workload: Workload
) -> None:
    session.use(workload, session.ours[0])
    section(session, workload)


SECTIONS = {
    name: functools.partial(on_first_system, section)
    for name, section in (("first-runs", first_runs), ("crowd", crowd), ("arrivals", under_inserts))
}
