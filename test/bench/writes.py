"""The sections that write, to the loaded table or to smaller ones of their own."""

from __future__ import annotations

import statistics
import subprocess

from bench.session import NO_INDEX, Session, await_pgbench
from bench.workloads import System, Workload

CARDINALITIES = (500000, 250000, 100000, 40000, 10000, 1000, 100, 25, 10, 5, 4, 2)

TUNED_AUTOVACUUM = (
    "autovacuum_vacuum_insert_threshold = 10000, autovacuum_vacuum_insert_scale_factor = 0, "
    "autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_scale_factor = 0, "
    "autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on"
)


def insert_statement(table: str, rows: int, first: str = "0") -> str:
    values = ", ".join(f"1 + floor(random() * {limit})" for limit in CARDINALITIES)
    return f"INSERT INTO {table} SELECT {first} + g, {values} FROM generate_series(1, {rows}) g;"


def count_on(workload: Workload, table: str) -> str:
    return workload.queries["Q4A-count"].replace("FROM bench", f"FROM {table}")


def time_during(
    session: Session, system: System, sql: str, writer: subprocess.Popen[bytes]
) -> list[float]:
    """Repeats the query while the writer runs, then checks it.  Returns the later half of times."""
    database = session.database
    times: list[float] = []
    with database.connect(system) as connection:
        while not times or writer.poll() is None:
            times.append(connection.query(sql).ms)
        await_pgbench(writer)
        session.answers.clear()
        session.check(sql, connection.query(sql).rows)
    return sorted(times[len(times) // 2 :])


def updated(session: Session, workload: Workload) -> None:
    """A count after one row in a thousand is updated, with no VACUUM."""
    database = session.database
    for system in session.one_of_each_method:
        session.use(workload, system)
    database.show_indexes("bench", None)
    database.prewarm("bench")
    tids = database.value("SELECT array_agg(ctid) FROM bench WHERE kseq % 1000 = 0")
    session.answers.clear()
    database.execute(f"UPDATE bench SET k2 = 3 - k2 WHERE ctid = ANY ('{tids}')")
    for system in session.in_postgres:
        session.use(workload, system)
        session.measure("Q4A-count", system, workload.queries["Q4A-count"])


def copy(session: Session, workload: Workload) -> None:
    """COPY of up to 1M more rows.  It is rolled back, so that hidden indexes miss no row."""
    database, sql = session.database, workload.queries["Q4A-count"]
    rows = min(database.rows, 1_000_000)
    for system in session.one_of_each_method:
        with session.step(system.name):
            session.use(workload, system)
            with database.connect(system) as connection:
                for statement in ("CHECKPOINT", "BEGIN"):
                    connection.query(statement)
                statement = database.copy_statement(workload.main, "bench", database.rows, rows)
                ms = connection.query(statement).ms
                if system.device:
                    answer = connection.query(sql).rows
                    if answer != connection.query(f"{NO_INDEX}; {sql}").rows:
                        raise RuntimeError(f"WRONG ANSWER: {answer}")
                connection.query("ROLLBACK")
            session.record(f"COPY {rows:,} rows", system.name, ms / 1000, "s")


def inserts(session: Session, workload: Workload) -> None:
    """A count while 10,000 rows a second arrive.  The peers' indexes are of no use afterwards."""
    database, sql = session.database, workload.queries["Q4A-count"]
    session.use(workload, session.ours[0])
    for system in session.ours:
        with session.step(system.name):
            database.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) bench")
            script = insert_statement("bench", 100, str(database.rows))
            writer = session.pgbench(system, script, 1, 3 * session.seconds, "-R100")
            times = time_during(session, system, sql, writer)
            session.record("Q4A-count, median", system.name, statistics.median(times), "ms")
            session.record(
                "Q4A-count, 99th centile", system.name, times[len(times) * 99 // 100], "ms"
            )


def writers(session: Session, workload: Workload) -> None:
    """Eight clients insert ten rows a transaction into a table of up to 1M rows."""
    database = session.database
    for system in session.one_of_each_method:
        with session.step(system.name):
            database.load([(workload.main, "written")], min(database.rows, 1_000_000))
            session.build(workload.main, "written", system)
            database.execute("CHECKPOINT")
            start = database.value("SELECT pg_current_wal_insert_lsn()")
            script = insert_statement("written", 10)
            rate, count = await_pgbench(session.pgbench(system, script, 8, 3 * session.seconds))
            wal = float(database.value(f"SELECT pg_current_wal_insert_lsn() - '{start}'"))
            session.answers.clear()
            with database.connect(system) as connection:
                sql = count_on(workload, "written")
                session.check(sql, connection.query(sql).rows)
            session.record("rows", system.name, rate * 10, "/s")
            session.record("WAL a row", system.name, wal / (count * 10), "bytes")
    database.execute("DROP TABLE IF EXISTS written")


def autovacuum(session: Session, workload: Workload) -> None:
    """A count on up to 10M rows, of which each second 0.1% are added and 0.01% updated."""
    database, system = session.database, session.ours[0]
    rows = min(database.rows, 10_000_000)
    sql = count_on(workload, "written")
    for name, options in [("default", ""), ("tuned", f", {TUNED_AUTOVACUUM}")]:
        database.load([(workload.main, "written")], rows)
        session.build(workload.main, "written", system)
        database.execute(f"ALTER TABLE written SET (autovacuum_enabled = on{options})")
        blocks = database.value("SELECT pg_relation_size('written') / 8192")
        script = (
            f"{insert_statement('written', max(1, rows // 100_000), str(rows))}\n"
            "UPDATE written SET k2 = 3 - k2 WHERE ctid = ANY (ARRAY(SELECT "
            f"format('(%s,%s)', floor(random() * {blocks}), 1 + floor(random() * 90))::tid "
            f"FROM generate_series(1, {max(1, rows // 1_000_000)})));"
        )
        writer = session.pgbench(system, script, 1, 12 * session.seconds, "-R100")
        times = time_during(session, system, sql, writer)
        database.execute("CREATE EXTENSION IF NOT EXISTS pg_visibility")
        share = database.value(
            "SELECT avg((NOT all_visible)::int) FROM pg_visibility_map('written')"
        )
        session.record(f"Q4A-count, {name}", system.name, statistics.median(times), "ms")
        session.record(f"not all-visible, {name}", system.name, 100 * float(share), "%")
    database.execute("DROP TABLE written")


def trickle(session: Session, workload: Workload) -> None:
    """A count after up to 5M rows came 100 at a time and one VACUUM, and after REINDEX."""
    database, sql = session.database, count_on(workload, "written")
    database.create_table(workload.main, "written")
    session.build(workload.main, "written", session.ours[0])
    session.answers.clear()
    database.execute(
        f"DO $$BEGIN FOR n IN 0 .. {min(database.rows, 5_000_000) // 100 - 1} LOOP "
        f"{insert_statement('written', 100, 'n * 100')} COMMIT; END LOOP; END$$"
    )
    for name, statement in [("grown", "VACUUM ANALYZE"), ("fresh", "REINDEX TABLE")]:
        database.execute(f"{statement} written")
        for system in session.ours:
            session.measure(f"Q4A-count, {name}", system, sql)
        size_mb = database.index_bytes("written", "gpubitmap") / 1e6
        session.record(f"size, {name}", session.ours[0].name, size_mb, "MB")
    database.execute("DROP TABLE written")
