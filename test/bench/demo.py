"""Indexes some tables in a throwaway cluster, and runs queries with the index and without."""

from __future__ import annotations

import argparse
import sys
import time

from harness.sandbox import Sandbox

from bench.database import Database
from bench.results import figure
from bench.run import parse_rows
from bench.session import NO_INDEX, describe_plan, digest, time_query
from bench.workloads import STAR, Table, Workload, set_query

SHOWN = ("Q1-K100", "Q2B-K25", "Q3A-K25", "Q4A-count", "OR-count", "Q4B-rows", "Q5-K10-K25")
SHOWN_JOINS = ("Q1.1", "Q2.1", "Q4.1")


def build_index(database: Database, table: Table, has_gpu: bool) -> None:
    for statement in database.index_statements(table, table.name, "gpubitmap"):
        print(f"\n{statement};")
        started = time.monotonic()
        database.execute(statement)
        seconds = time.monotonic() - started
        index, heap = (
            database.value(f"SELECT pg_size_pretty(pg_relation_size('{name}'))")
            for name in (f"{table.name}_gpubitmap", table.name)
        )
        print(f"    took {seconds:.1f} s; the index has {index}, the table {heap}")
        if has_gpu:
            database.execute(f"SELECT gpubitmap_prewarm('{table.name}_gpubitmap')")


def prepare(database: Database, workload: Workload, title: str, has_gpu: bool) -> None:
    print(f"\nLoading {database.rows:,} rows of {title}.")
    database.load([(table, table.name) for table in workload.tables], database.rows)
    for table in workload.tables:
        build_index(database, table, has_gpu)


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
    with Sandbox.temporary() as sandbox:
        database = Database(sandbox, rows)
        problem = database.gpu_problem()
        if problem:
            print(f"\nThe CPU engine will do the work: {problem}")
        for workload, title, names in [
            (set_query(rows), "the Set Query Benchmark", SHOWN),
            (STAR, "the Star Schema Benchmark", SHOWN_JOINS),
        ]:
            prepare(database, workload, title, not problem)
            for name in names:
                compare(database, workload.queries[name])
    print("\nEvery answer agreed. The cluster has been removed.")


if __name__ == "__main__":
    main()
