"""The file of measurements: a JSON object a line, appended as they come.  The latest one counts."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.sandbox import CHECKOUT

DEFAULT_PATH = CHECKOUT / "build" / "bench" / "results.jsonl"


@dataclass(frozen=True)
class Result:
    rows: int
    section: str
    measure: str
    system: str
    value: float
    unit: str
    note: str = ""
    answer: str = ""
    host: str = ""


def figure(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def read(path: Path) -> list[Result]:
    lines = path.read_text().splitlines() if path.exists() else []
    results = [Result(**json.loads(line)) for line in lines]
    return list({(r.rows, r.section, r.measure, r.system): r for r in results}.values())


def append(path: Path, result: Result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(json.dumps(asdict(result)), file=file)
