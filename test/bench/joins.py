"""The star's queries prepared, with dimensions that have no index, and with changed fact rows."""

from __future__ import annotations

import re
import statistics
from dataclasses import dataclass, field

from bench.clients import Postgres
from bench.results import figure
from bench.session import NO_INDEX, Session, digest, time_query
from bench.workloads import Workload

PENDING_ROWS = 10_000
UPDATED_SHARE = 0.001
CHECKED_BY_POSTGRES = "Q2.1"


def describe_times(connection: Postgres, sql: str) -> str:
    """What EXPLAIN ANALYZE says of the quickest of a few runs."""
    plans = ["\n".join(connection.query(f"EXPLAIN ANALYZE {sql}").rows) for _ in range(3)]

    def total(plan: str, label: str) -> float:
        return sum(map(float, re.findall(rf"{label}: ([\d.]+)", plan)))

    plan = min(plans, key=lambda plan: total(plan, "Execution Time"))
    labels = ("Planning Time", "Execution Time", "Engine Time", "Engine Calls", "Heap Fetches")
    parts = [f"{label.lower()} {total(plan, label):g}" for label in labels]
    return ", ".join(parts if "GpuBitmapAggregate" in plan else [*parts, "NOT SERVED"])


@dataclass
class Joins:
    """Measures on the first of gpubitmap's systems."""

    session: Session
    workload: Workload
    answers: dict[str, str] = field(default_factory=dict)  # by query
    frozen_ms: float = 0

    def check(self, sql: str, rows: list[str]) -> None:
        if self.answers.setdefault(sql, digest(rows)) != digest(rows):
            raise RuntimeError(f"WRONG ANSWER: {digest(rows)}, not {self.answers[sql]}")

    def measure(self, state: str, prepared: bool = False) -> None:
        session, system = self.session, self.session.ours[0]
        times = []
        with session.database.connect(system) as connection:
            for number, (name, sql) in enumerate(self.workload.queries.items()):
                statement = f"EXECUTE query{number}" if prepared else sql
                if prepared:
                    connection.query(f"PREPARE query{number} AS {sql}")
                rows, ms = time_query(connection, statement, session.seconds)
                self.check(sql, rows)
                times.append(ms)
                note = describe_times(connection, statement)
                session.record(f"{name}, {state}", system.name, ms, "ms", note)
        mean = statistics.geometric_mean(times)
        self.frozen_ms = self.frozen_ms or mean
        note = f"{figure(mean / self.frozen_ms)} times frozen"
        session.record(f"geometric mean, {state}", system.name, mean, "ms", note)

    def change_facts(self) -> None:
        """Updates the first row of evenly spaced pages, and then adds rows that stay pending."""
        database, table = self.session.database, self.workload.main
        blocks = int(database.value(f"SELECT pg_relation_size('{table.name}') / 8192"))
        step = max(1, round(blocks / (database.rows * UPDATED_SHARE)))
        database.execute(
            f"UPDATE {table.name} SET lo_quantity = lo_quantity % 50 + 1 WHERE ctid = ANY (ARRAY("
            f"SELECT format('(%s,1)', b)::tid FROM generate_series(0, {blocks - 1}, {step}) b))",
            f"ALTER INDEX {table.name}_gpubitmap SET (pending_limit = 8192)",
            database.copy_statement(table, table.name, database.rows, PENDING_ROWS),
        )
        self.session.answers.clear()
        self.answers.clear()

    def learn_answers(self) -> None:
        """From the CPU engine without indexes on the dimensions, and one from PostgreSQL alone."""
        with self.session.database.connect() as connection:
            connection.query("SET gpubitmap.device = cpu")
            for sql in self.workload.queries.values():
                self.check(sql, connection.query(sql).rows)
            connection.query(NO_INDEX)
            for name, sql in self.workload.queries.items():
                if name == CHECKED_BY_POSTGRES:
                    self.check(sql, connection.query(sql).rows)

    def show_dimension_indexes(self, method: str) -> None:
        for table in self.workload.others:
            self.session.database.show_indexes(table.name, method)


def measure(session: Session, workload: Workload) -> None:
    """Until the rows change, each answer must be the one that the section "queries" checked."""
    joins = Joins(session, workload, dict(session.answers))
    session.use(workload, session.ours[0])
    joins.measure("frozen")
    joins.measure("prepared", prepared=True)
    joins.show_dimension_indexes("")
    joins.measure("plain dimensions")
    joins.change_facts()
    joins.learn_answers()
    joins.show_dimension_indexes("gpubitmap")
    joins.measure("changed")
