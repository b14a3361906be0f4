"""Connections that stay open, to PostgreSQL through libpq and to DuckDB through its shell."""

from __future__ import annotations

import ctypes
import functools
import re
import subprocess
import time
from typing import Any, NamedTuple, Protocol

from harness.sandbox import JOBS, pg_config
from harness.server import Server

COMMAND_OK, TUPLES_OK = 1, 2
DIAG_SQLSTATE = ord("C")


class Reply(NamedTuple):
    rows: list[str]  # sorted; "|" separates fields
    ms: float  # from sending the query until the whole answer has arrived


class Client(Protocol):
    def query(self, sql: str) -> Reply: ...


class QueryError(RuntimeError):
    pass


class TimedOutError(QueryError):
    pass


@functools.cache
def libpq() -> ctypes.CDLL:
    library = ctypes.CDLL(str(pg_config("--libdir") / "libpq.so.5"))
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    signatures: list[tuple[Any, ...]] = [
        ("PQconnectdb", pointer, text),
        ("PQstatus", number, pointer),
        ("PQerrorMessage", text, pointer),
        ("PQexec", pointer, pointer, text),
        ("PQresultStatus", number, pointer),
        ("PQresultErrorField", text, pointer, number),
        ("PQntuples", number, pointer),
        ("PQnfields", number, pointer),
        ("PQgetvalue", text, pointer, number, number),
        ("PQclear", None, pointer),
        ("PQfinish", None, pointer),
    ]
    for name, result, *arguments in signatures:
        getattr(library, name).restype = result
        getattr(library, name).argtypes = arguments
    return library


class Postgres:
    def __init__(self, server: Server, options: str = "") -> None:
        self.pq = libpq()
        self.handle = self.pq.PQconnectdb(
            f"host={server.folder} port=5432 user=postgres dbname=postgres "
            f"options='{options}'".encode()
        )
        if self.pq.PQstatus(self.handle) != 0:
            raise QueryError(self.pq.PQerrorMessage(self.handle).decode())

    def __enter__(self) -> Postgres:
        return self

    def __exit__(self, *_: object) -> None:
        self.pq.PQfinish(self.handle)

    def _execute(self, sql: str) -> Reply:
        pq, encoded = self.pq, sql.encode()
        started = time.perf_counter()
        result = pq.PQexec(self.handle, encoded)
        ms = (time.perf_counter() - started) * 1000
        try:
            if pq.PQresultStatus(result) not in (COMMAND_OK, TUPLES_OK):
                cancelled = pq.PQresultErrorField(result, DIAG_SQLSTATE) == b"57014"
                message = f"{pq.PQerrorMessage(self.handle).decode().strip()} (in: {sql[:80]})"
                raise (TimedOutError if cancelled else QueryError)(message)
            fields = range(pq.PQnfields(result))
            rows = [
                b"|".join(pq.PQgetvalue(result, row, field) for field in fields).decode()
                for row in range(pq.PQntuples(result))
            ]
            return Reply(rows, ms)
        finally:
            pq.PQclear(result)

    def query(self, sql: str) -> Reply:
        rows, ms = self._execute(sql)
        return Reply(sorted(re.sub(r"(?<=:\d\d)\+00", "", row) for row in rows), ms)

    def value(self, sql: str) -> str:
        return self._execute(sql).rows[0]

    def explain(self, sql: str, analyze: bool = False) -> str:
        options = "ANALYZE, TIMING OFF, COSTS OFF" if analyze else "COSTS OFF"
        return "\n".join(self._execute(f"EXPLAIN ({options}) {sql}").rows)


def as_postgres_prints(row: str) -> str:
    """Respells the booleans and whole floating-point numbers in a row of DuckDB's."""
    words = {"true": "t", "false": "f"}
    return "|".join(words.get(field, field.removesuffix(".0")) for field in row.split("|"))


class DuckDB:
    """A database in memory."""

    END = "end of the answer"

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            ["duckdb", "-batch", "-bail", "-list", "-noheader", "-nullvalue", ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.query(f"SET threads = {JOBS}")

    def __enter__(self) -> DuckDB:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def query(self, sql: str) -> Reply:
        assert self.process.stdin and self.process.stdout
        rows: list[str] = []
        started = time.perf_counter()
        print(f"{sql};\n.print {self.END}", file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith(self.END):
                ms = (time.perf_counter() - started) * 1000
                return Reply(sorted(map(as_postgres_prints, rows)), ms)
            rows.append(line.rstrip("\n"))
        raise QueryError("\n".join(rows))
