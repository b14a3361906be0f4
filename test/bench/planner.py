"""Sweeps selectivity, and compares the plan that is chosen with each that can be forced."""

from __future__ import annotations

from bench.clients import TimedOutError
from bench.session import NO_INDEX, Session, describe_plan, time_query
from bench.workloads import SYSTEMS, System, Workload

PERCENTS = (0.001, 0.01, 0.1, 1, 3, 10, 30, 90)
OUTPUTS = {"count": "count(*)", "rows": "sum(kseq + k500k)"}

_NO_HEAP = "SET enable_seqscan = off; SET enable_bitmapscan = off"
FORCED = {
    "Seq Scan": NO_INDEX,
    "Bitmap Heap Scan": f"{NO_INDEX}; RESET enable_bitmapscan; SET enable_seqscan = off",
    "GpuBitmapScan": f"{_NO_HEAP}; SET gpubitmap.enable_aggregate = off",
    "GpuBitmapAggregate": f"{_NO_HEAP}; SET gpubitmap.enable_scan = off",
}
WIDTHS = ("", "SET max_parallel_workers_per_gather = 0")


def best_forced(
    session: Session, system: System, sql: str, ms: float, plan: str
) -> tuple[float, str]:
    """Starts from the chosen plan.  A forced one is stopped once it is plainly slower."""
    tried = set()
    with session.database.connect(system) as connection:
        tried.add(connection.explain(sql))
    for settings in (f"{forced}; {width}" for forced in FORCED.values() for width in WIDTHS):
        with session.database.connect(system) as connection:
            connection.query(settings)
            if connection.explain(sql) in tried:
                continue
            tried.add(connection.explain(sql))
            connection.query(f"SET statement_timeout = {int(ms * 1.5) + 50}")
            try:
                reply = time_query(connection, sql, session.seconds / 4)
            except TimedOutError:
                continue
            session.check(sql, reply.rows)
            if reply.ms < ms:
                connection.query("RESET statement_timeout")
                ms, plan = reply.ms, describe_plan(connection, sql)
    return ms, plan


def planning_systems(session: Session, workload: Workload) -> list[System]:
    """Builds the index.  The planner is judged without a GPU, and with one if there is one."""
    database = session.database
    session.use(workload, SYSTEMS["auto"])
    if database.gpu_problem():
        return [SYSTEMS["cpu"]]
    for table in workload.tables:
        if table.indexed:
            database.execute(f"SELECT gpubitmap_prewarm('{table.name}_gpubitmap')")
    return [SYSTEMS["auto"], SYSTEMS["cpu"]]


def sweep(session: Session, workload: Workload) -> None:
    """Records the chosen plan's time as a multiple of the best plan's."""
    for system in planning_systems(session, workload):
        for kind, output in OUTPUTS.items():
            for percent in PERCENTS:
                name = f"{kind} {percent}%"
                sql = f"SELECT {output} FROM bench WHERE k100k <= {round(percent * 1000)}"
                with session.step(name), session.database.connect(system) as connection:
                    chosen = time_query(connection, sql, session.seconds / 4)
                    session.check(sql, chosen.rows)
                    plan = describe_plan(connection, sql)
                    ms, best = best_forced(session, system, sql, chosen.ms, plan)
                    note = f"{chosen.ms:.2f} ms by {plan}"
                    if ms < chosen.ms:
                        note += f"; {ms:.2f} ms by {best}"
                    session.record(name, system.name, chosen.ms / ms, "x best", note)
