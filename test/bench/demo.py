"""Indexes a table in a throwaway cluster, and runs queries with the index and without."""

from __future__ import annotations

import argparse
import sys
import time

from harness.sandbox import Sandbox

from bench.database import Database
from bench.results import figure
from bench.run import parse_rows
from bench.session import NO_INDEX, describe_plan, digest, time_query
from bench.workloads import Workload, set_query

SHOWN = ("Q1-K100", "Q2B-K25", "Q3A-K25", "Q4A-count", "OR-count", "Q4B-rows", "Q5-K10-K25")


def prepare(database: Database, workload: Workload) -> None:
    problem = database.gpu_problem()
    if problem:
        print(f"\nThe CPU engine will do the work: {problem}")

    print(f"\nLoading {database.rows:,} rows of the Set Query Benchmark.")
    database.load([(workload.main, "bench")], database.rows)
    [statement] = database.index_statements(workload.main, "bench", "gpubitmap")
    print(f"\n{statement};")
    started = time.monotonic()
    database.execute(statement)
    seconds = time.monotonic() - started
    index, heap = (
        database.value(f"SELECT pg_size_pretty(pg_relation_size('{name}'))")
        for name in ("bench_gpubitmap", "bench")
    )
    print(f"    took {seconds:.1f} s; the index has {index}, the table {heap}")
    if not problem:
        database.execute("SELECT gpubitmap_prewarm('bench_gpubitmap')")


def compare(database: Database, sql: str) -> None:
    with database.connect() as indexed, database.connect() as plain:
        plain.query(NO_INDEX)
        ours, theirs = time_query(indexed, sql, 0.4), time_query(plain, sql, 0.4)
        print(f"\n{sql};")
        for name, reply, connection in [
            ("PostgreSQL", theirs, plain),
            ("gpubitmap", ours, indexed),
        ]:
            plan = describe_plan(connection, sql)
            print(f"    {name:10} {digest(reply.rows):>22} {figure(reply.ms):>7} ms   {plan}")
    if ours.rows != theirs.rows:
        sys.exit("The answers differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=parse_rows, default="3M")
    rows = parser.parse_args().rows
    workload = set_query(rows)
    with Sandbox.temporary() as sandbox:
        database = Database(sandbox, rows)
        prepare(database, workload)
        for name in SHOWN:
            compare(database, workload.queries[name])
    print("\nEvery answer agreed. The cluster has been removed.")


if __name__ == "__main__":
    main()
