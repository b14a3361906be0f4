"""Turns the file of measurements into Markdown tables and charts, beside that file."""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

from bench import chart, results
from bench.results import Result, figure
from bench.workloads import SYSTEMS

Times = dict[str, dict[str, float]]  # by system, then by query

WORKLOAD_TITLES = {"bench": "Set Query", "star": "Star joins", "visits": "Web log"}


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *rows])


def by_system(section: list[Result]) -> Times:
    times = {name: {r.measure: r.value for r in section if r.system == name} for name in SYSTEMS}
    return {name: values for name, values in times.items() if values}


def section_table(section: list[Result]) -> str:
    values = by_system(section)
    units = {result.measure: result.unit for result in section}
    rows = [
        [f"{measure} ({unit})"]
        + [figure(column[measure]) if measure in column else "" for column in values.values()]
        for measure, unit in units.items()
    ]
    return markdown_table(["", *(SYSTEMS[name].title for name in values)], rows)


def geometric_means(section: list[Result]) -> dict[str, float]:
    """Of each system that answered every query, and of PostgreSQL's better plan for each."""
    times = by_system(section)
    queries = {result.measure for result in section}
    complete = {name: values for name, values in times.items() if set(values) == queries}
    means = {
        SYSTEMS[name].title: statistics.geometric_mean(values.values())
        for name, values in complete.items()
    }
    if {"seqscan", "btree"} <= set(complete):
        means["the better of sequential scan and btrees"] = statistics.geometric_mean(
            min(complete["seqscan"][query], complete["btree"][query]) for query in queries
        )
    return means


def means_table(section: list[Result]) -> str:
    means = geometric_means(section)
    best = min(means.values(), default=1)
    rows = [[title, figure(ms), figure(ms / best)] for title, ms in means.items()]
    return markdown_table(["Geometric mean", "ms", "times the best"], rows)


def overview(everything: list[Result]) -> str:
    """One chart of the geometric means, with each workload at the largest size that it has."""
    means: Times = {}
    for name in dict.fromkeys(r.section for r in everything if r.section.endswith(" queries")):
        rows = max(result.rows for result in everything if result.section == name)
        titled = geometric_means([r for r in everything if (r.section, r.rows) == (name, rows)])
        workload = name.split()[0]
        label = f"{WORKLOAD_TITLES.get(workload, workload)}, {figure(rows / 1e6)}M"
        for system in SYSTEMS.values():
            if system.title in titled:
                means.setdefault(system.name, {})[label] = titled[system.title]
    title = "Geometric mean of each workload's queries (further left is faster)"
    return chart.dot_plot(title, means) if means else ""


def write(path: Path, charted_rows: int | None = None) -> None:
    """Writes report.md, and a chart for each table at the given size or else the largest."""
    everything = results.read(path)
    if not everything:
        print(f"{path} holds no measurements.")
        return
    charted_rows = charted_rows or max(result.rows for result in everything)

    parts = []
    for rows in sorted({result.rows for result in everything}, reverse=True):
        sized = [result for result in everything if result.rows == rows]
        hosts = "; ".join(sorted({result.host for result in sized}))
        parts.append(f"## {rows:,} rows\n\n{hosts}\n")
        for name in dict.fromkeys(result.section for result in sized):
            section = [result for result in sized if result.section == name]
            parts.append(f"### {name}\n\n{section_table(section)}")
            if name.endswith(" queries"):
                parts.append(means_table(section))
            if name.endswith(" queries") and rows == charted_rows:
                print(f"\n{name}\n{parts[-1]}", end="")
                title = f"{rows:,} rows: median time at the client (further left is faster)"
                svg = chart.dot_plot(title, by_system(section))
                path.with_name(f"{name.split()[0]}.svg").write_text(svg)

    ratios = [r for r in everything if r.rows == charted_rows and r.section.endswith(" slowdown")]
    if ratios:
        worst = max(ratios, key=lambda result: result.value)
        print(
            f"\nThe worst of {len(ratios)} ratios of time with the index to time without is "
            f"{figure(worst.value)}: {worst.section.split()[0]} {worst.measure}, {worst.system}."
        )

    if svg := overview(everything):
        path.with_name("overview.svg").write_text(svg)
    path.with_name("report.md").write_text("\n".join(parts))
    print(f"The tables are in {path.with_name('report.md')}, with any charts beside them.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.DEFAULT_PATH)
    write(parser.parse_args().results)
