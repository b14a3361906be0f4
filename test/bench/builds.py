"""The sections that time CREATE INDEX."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.database import Database
from bench.reads import MB, untuned
from bench.session import Session
from bench.workloads import SEQSCAN, System, Workload

SAMPLE_INTERVAL_S = 0.05
STATES_SHOWN = 5
STATES = (
    "SELECT coalesce(wait_event, 'running') FROM pg_stat_activity "
    "WHERE state = 'active' AND query LIKE 'CREATE INDEX%'"
)


@contextlib.contextmanager
def sampled_states(database: Database) -> Iterator[Counter[str]]:
    """Counts how often the processes of builds are found running, and in each wait."""
    states: Counter[str] = Counter()
    done = threading.Event()

    def sample() -> None:
        with database.connect() as connection:
            while not done.wait(SAMPLE_INTERVAL_S):
                states.update(connection.query(STATES).rows)

    with ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(sample)
        try:
            yield states
        finally:
            done.set()
        sampling.result()


def time_build(session: Session, workload: Workload, system: System) -> tuple[float, str]:
    """The seconds that the system's indexes take, and where that time goes."""
    if system.method == "gpubitmap":
        session.database.execute(
            *(f"DROP INDEX IF EXISTS {table.name}_gpubitmap" for table in workload.tables)
        )
    with sampled_states(session.database) as states:
        seconds = sum(session.build(table, table.name, system) for table in workload.tables)
    notes = ["all at once"] if session.concurrent_builds and not system.device else []
    total = sum(states.values())
    notes += [f"{name} {count / total:.0%}" for name, count in states.most_common(STATES_SHOWN)]
    return seconds, ", ".join(notes)


def builders(session: Session) -> list[System]:
    return [s for s in session.in_postgres if s.method and s.name not in ("auto", "cpu1")]


def tuned(session: Session, workload: Workload) -> None:
    """Time and size of each system's indexes."""
    database, names = session.database, [table.name for table in workload.tables]
    heap_bytes = sum(int(database.value(f"SELECT pg_relation_size('{name}')")) for name in names)
    session.record("size", SEQSCAN.name, heap_bytes / MB, "MB", "the heap")

    # The first build touches buffers that later ones reuse, which would favour the second engine.
    engines = [system for system in builders(session) if system.device]
    if len(engines) > 1:
        with session.step("warm-up"):
            seconds, note = time_build(session, workload, engines[0])
            session.record("CREATE INDEX, first", engines[0].name, seconds, "s", note)

    for system in builders(session):
        with session.step(system.name):
            seconds, note = time_build(session, workload, system)
            session.record("CREATE INDEX", system.name, seconds, "s", note)
            nbytes = sum(database.index_bytes(name, system.method) for name in names)
            session.record("size", system.name, nbytes / MB, "MB")


def by_default(session: Session, workload: Workload) -> None:
    """Each engine's build on a server that has just started with PostgreSQL's default settings."""
    with untuned(session.database, workload):
        for system in builders(session):
            if system.device:
                with session.step(system.name):
                    seconds, note = time_build(session, workload, system)
                    session.record("CREATE INDEX", system.name, seconds, "s", note)
