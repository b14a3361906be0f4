"""Draws query times as SVG: a row for each query, a mark for each system, on a log scale."""

from __future__ import annotations

import math

from bench.workloads import SYSTEMS

WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 860, 110, 30, 84, 26

CIRCLE = "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0"
SQUARE = "M-4.5-4.5h9v9h-9z"
DIAMOND = "M0-6.5 6.5 0 0 6.5-6.5 0z"
TRIANGLE = "M0-6 6 5H-6z"

# Shapes differ as well as colours, for readers who cannot tell the colours apart.
MARKS = {
    "gpu": (CIRCLE, "#0072b2"),
    "simulated": (CIRCLE, "#0072b2"),
    "cpu": (SQUARE, "#56b4e9"),
    "duckdb": (DIAMOND, "#e69f00"),
    "seqscan": (SQUARE, "#777777"),
    "btree": (TRIANGLE, "#d55e00"),
    "gin": (DIAMOND, "#cc79a7"),
}


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{content}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="#e2e2e2"/>'


def mark(system: str, x: float, y: float) -> str:
    shape, colour = MARKS.get(system, (CIRCLE, "#009e73"))
    return (
        f'<path transform="translate({x:.1f} {y:.0f})" d="{shape}" fill="{colour}" stroke="white"/>'
    )


def dot_plot(title: str, times_ms: dict[str, dict[str, float]]) -> str:
    times_ms = {system: times for system, times in times_ms.items() if system in MARKS} or times_ms
    values = [ms for times in times_ms.values() for ms in times.values()]
    queries = list(dict.fromkeys(query for times in times_ms.values() for query in times))
    low = math.floor(math.log10(min(values)))
    high = math.floor(math.log10(max(values))) + 1
    bottom = TOP + ROW_HEIGHT * (len(queries) - 0.5)

    def x_of(ms: float) -> float:
        return LEFT + (math.log10(ms) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [text(16, 26, title, 'font-size="15" font-weight="bold"')]
    for power in range(low, high + 1):
        x = x_of(10**power)
        label = f"{10**power:g} ms" if power < 3 else f"{10 ** (power - 3)} s"
        parts.append(line(x, TOP - ROW_HEIGHT / 2, x, bottom))
        parts.append(text(x, bottom + 18, label, 'text-anchor="middle"'))
    for row, query in enumerate(queries):
        y = TOP + ROW_HEIGHT * row
        parts += [
            line(LEFT, y, WIDTH - RIGHT, y),
            text(LEFT - 12, y + 4, query, 'text-anchor="end"'),
        ]

    legend_x = 22.0
    for system in times_ms:
        parts += [mark(system, legend_x, 49), text(legend_x + 11, 53, SYSTEMS[system].title)]
        legend_x += 40 + 6.8 * len(SYSTEMS[system].title)
        for query, ms in times_ms[system].items():
            parts.append(mark(system, x_of(ms), TOP + ROW_HEIGHT * queries.index(query)))

    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 32:.0f}" '
        'font-family="sans-serif" font-size="12" fill="#222">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
