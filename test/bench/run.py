"""Runs the chosen sections of the benchmark for the chosen systems, and writes the report."""

from __future__ import annotations

import argparse
import dataclasses
import re
import shutil
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

from harness.sandbox import JOBS, Sandbox

from bench import (
    builds,
    groups,
    joins,
    live,
    memory,
    planner,
    reads,
    report,
    results,
    slowdown,
    writes,
)
from bench.clients import QueryError
from bench.database import Database
from bench.session import Session
from bench.workloads import SYSTEMS, Workload, all_workloads

# In the order in which they run: those from "updated" on change their table, as do "joins" and
# "arrivals".
SECTIONS: dict[str, Callable[[Session, Workload], None]] = {
    "build": builds.tuned,
    "queries": reads.queries,
    "rows": reads.rows_of_matches,
    "slowdown": slowdown.compare,
    **groups.SECTIONS,
    "joins": joins.measure,
    "throughput": reads.throughput,
    "idle": reads.idle,
    "planner": planner.sweep,
    "equality": reads.equality,
    "backend-memory": memory.growth,
    "half-memory": reads.half_memory,
    "restart": reads.restart,
    "defaults": reads.default_settings,
    "default-build": builds.by_default,
    "updated": writes.updated,
    "copy": writes.copy,
    "inserts": writes.inserts,
    "live": live.measure,
    "partitions": reads.partitions,
    "writers": writes.writers,
    "autovacuum": writes.autovacuum,
    "trickle": writes.trickle,
}
FOR_EVERY_WORKLOAD = {"build", "default-build", "queries", "slowdown", "first-runs"}
FOR_OTHER_WORKLOAD = {"joins": "star", "crowd": "visits", "arrivals": "visits"}
WITH_OWN_TABLES = {"partitions", "writers", "autovacuum", "trickle"}
FOR_GPUBITMAP_ONLY = {
    *FOR_OTHER_WORKLOAD,
    "first-runs",
    "default-build",
    "rows",
    "idle",
    "equality",
    "backend-memory",
    "half-memory",
    "inserts",
    "live",
    "partitions",
    "autovacuum",
    "trickle",
}


def parse_rows(text: str) -> int:
    return int(float(text.upper().replace("K", "e3").replace("M", "e6")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)

    def add_list(name: str, choices: Collection[str], omitted: Collection[str] = ()) -> None:
        def parse(text: str) -> list[str]:
            if not set(text.split(",")) <= set(choices):
                raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
            return text.split(",")

        default = [choice for choice in choices if choice not in omitted]
        parser.add_argument(name, type=parse, default=default, help=",".join(choices))

    add_list("--systems", SYSTEMS, ["simulated", "auto"])
    add_list("--tables", all_workloads(0), ["narrow", "star", "visits", "shops", "market"])
    add_list("--sections", SECTIONS, ["slowdown", "planner", "first-runs"])
    parser.add_argument("--queries", default="", help="a regular expression for their names")
    parser.add_argument("--rows", type=parse_rows, default="10M")
    parser.add_argument("--results", type=Path, default=results.DEFAULT_PATH)
    parser.add_argument("--seconds", type=float, default=1, help="scales the time of measuring")
    parser.add_argument("--step-limit", type=float, default=900, help="seconds for any one step")
    parser.add_argument("--limit", type=float, default=86400, help="seconds for the whole run")
    parser.add_argument("--concurrent-builds", action="store_true", help="of the peers' indexes")
    arguments = parser.parse_args()
    if {"gpu", "simulated"} <= set(arguments.systems):
        parser.error("the service runs one engine: choose gpu or simulated")
    if arguments.rows < 1000 or arguments.seconds <= 0:
        parser.error("--rows must be at least 1000, and --seconds above 0")
    return arguments


def describe_host(database: Database) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"{JOBS} cores" + (f" of {cpu[1]}" if cpu else "")]
    parts.append(f"PostgreSQL {database.value('SHOW server_version').split()[0]}")
    if shutil.which("nvidia-smi") and not database.gpu_problem():
        query = ["--query-gpu=name", "--format=csv,noheader"]
        parts += database.sandbox.run("nvidia-smi", *query).splitlines()
    return ", ".join(parts)


def available_systems(database: Database, names: list[str]) -> list[str]:
    problems = {"gpu": database.gpu_problem()}
    problems["duckdb"] = "" if shutil.which("duckdb") else "the program duckdb is not on PATH"
    for name in names:
        if problems.get(name):
            print(f"Leaving out {name}: {problems[name]}")
    return [name for name in names if not problems.get(name)]


def recall_answers(session: Session, workloads: list[Workload]) -> None:
    """The answers of earlier runs were checked, so no sequential scan need repeat them."""
    for result in results.read(session.path):
        for workload in workloads:
            if (result.rows, result.section) == (
                session.database.rows,
                f"{workload.name} queries",
            ):
                session.answers[workload.queries[result.measure]] = result.answer


def run_sections(session: Session, sections: list[str], tables: list[str], queries: str) -> None:
    database, started = session.database, time.monotonic()
    steps = [
        (name, workload)
        for name in SECTIONS
        for workload in all_workloads(database.rows).values()
        if name in sections and workload.name in tables
        if workload.name == FOR_OTHER_WORKLOAD.get(name, "bench") or name in FOR_EVERY_WORKLOAD
        if session.ours or name not in FOR_GPUBITMAP_ONLY
    ]
    # The sections of bench alone drop the other tables, so those must have had their turn.
    steps.sort(key=lambda step: step[0] not in {*FOR_EVERY_WORKLOAD, *FOR_OTHER_WORKLOAD})
    loaded = {workload.name: workload for name, workload in steps if name not in WITH_OWN_TABLES}
    recall_answers(session, list(loaded.values()))

    print(f"Loading {database.rows:,} rows on {session.host}")
    database.load_workloads(list(loaded.values())[::-1])
    others = [table for name in loaded if name != "bench" for table in loaded[name].tables]

    for name, workload in steps:
        session.section = f"{workload.name} {name}"
        print(f"{session.section} (at {time.monotonic() - started:.0f} s)")
        with session.step(""):
            if name in FOR_EVERY_WORKLOAD or name in FOR_OTHER_WORKLOAD:
                chosen = {
                    key: sql for key, sql in workload.queries.items() if re.search(queries, key)
                }
                workload = dataclasses.replace(workload, queries=chosen)
            else:
                database.execute(*(f"DROP TABLE IF EXISTS {table.name}" for table in others))
            SECTIONS[name](session, workload)
        if time.monotonic() > session.deadline:
            print("OUT OF TIME: any further sections are left out")
            break


def main() -> None:
    arguments = parse_arguments()
    deadline = time.monotonic() + arguments.limit
    with Sandbox.temporary() as sandbox:
        database = Database(sandbox, arguments.rows, "simulated" in arguments.systems)
        session = Session(
            database,
            [SYSTEMS[name] for name in available_systems(database, arguments.systems)],
            arguments.results,
            arguments.seconds,
            arguments.step_limit,
            deadline,
            describe_host(database),
            arguments.concurrent_builds,
        )
        try:
            run_sections(session, arguments.sections, arguments.tables, arguments.queries)
        except QueryError as error:
            session.failures.append(str(error))
        report.write(arguments.results, arguments.rows)
        if session.failures:
            print(database.server.log.read_text(errors="replace")[-1500:])
            sys.exit("\n".join(f"FAILED {failure}" for failure in session.failures))


if __name__ == "__main__":
    main()
