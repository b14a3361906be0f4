"""Times each query with the index and without, leaving the planner free to choose both times."""

from __future__ import annotations

import contextlib
import time

from bench.clients import Postgres
from bench.database import show_indexes_statement
from bench.planner import planning_systems
from bench.results import figure
from bench.session import Session, describe_plan, digest
from bench.workloads import System, Workload

MIN_ROUNDS, MAX_ROUNDS = 2, 9


def best_times(session: Session, connections: list[Postgres], sql: str) -> list[float]:
    """The connections take turns, so that a busy machine slows all alike.  They must agree."""
    best = [float("inf")] * len(connections)
    end = time.monotonic() + 3 * session.seconds
    for done in range(MAX_ROUNDS):
        if done >= MIN_ROUNDS and time.monotonic() > end:
            break
        for number, connection in enumerate(connections):
            rows, ms = connection.query(sql)
            session.answers.setdefault(sql, digest(rows))
            session.check(sql, rows)
            best[number] = min(best[number], ms)
    return best


def compare_query(session: Session, workload: Workload, systems: list[System], name: str) -> None:
    sql = workload.queries[name]
    with contextlib.ExitStack() as stack:
        plain, *ours = (
            stack.enter_context(session.database.connect(system)) for system in [None, *systems]
        )
        for connection in (plain, *ours) if workload.settings.get(name) else ():
            connection.query(workload.settings[name])

        # This is never committed, so the indexes are hidden from this connection alone.
        plain.query("BEGIN")
        for table in workload.tables:
            plain.query(show_indexes_statement(table.name, ""))

        plain_plan = plain.explain(sql)
        changed = [connection for connection in ours if connection.explain(sql) != plain_plan]
        if changed:
            plain_ms, *times = best_times(session, [plain, *changed], sql)
        else:
            plain_ms, times = plain.query(sql).ms, []

        for system, connection in zip(systems, ours):
            ms, plan = plain_ms, "the same plan"
            if connection in changed:
                ms, plan = times[changed.index(connection)], describe_plan(connection, sql)
            note = f"{figure(ms):>6} ms with, {figure(plain_ms):>6} without: {plan}"
            session.record(name, system.name, ms / plain_ms, "times", note)


def compare(session: Session, workload: Workload) -> None:
    """Records each query's time with the index, as a multiple of its time without."""
    systems = planning_systems(session, workload)
    for name in workload.queries:
        with session.step(name):
            compare_query(session, workload, systems, name)
