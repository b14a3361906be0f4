"""Builds gpubitmap, installs it in a sandbox, and runs suites or single files in parallel."""

from __future__ import annotations

import argparse
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from harness.jobs import Job, Outcome, Program, Regress, Setting, Tap
from harness.sandbox import CHECKOUT, JOBS, Sandbox, make

FILE_SUITES = {
    "regress": "sql/*.sql",
    "isolation": "test/specs/*.spec",
    "tap": "test/t/*.pl",
    "stress": "test/stress/*.pl",
}


def kernel_jobs() -> list[Job]:
    programs = [["unit-tests", "cuda"]] + [
        [f"test/kernels/{path.stem}"]
        for path in sorted(CHECKOUT.glob("test/kernels/*.cu"))
        if not path.name.startswith("bench")
    ]
    return [
        Program(f"build/kernels/{program}", "kernel-tests", *arguments, sanitizer=sanitizer)
        for sanitizer in ("memcheck", "")
        for program, *arguments in programs
    ]


def file_jobs(pattern: str) -> list[Job]:
    paths = [path.relative_to(CHECKOUT) for path in sorted(CHECKOUT.glob(pattern))]
    return [
        Tap(str(path)) if path.suffix == ".pl" else Regress(str(path))
        for path in paths
        if path.suffix in (".pl", ".sql", ".spec") and not path.name.startswith("gpubitmap--")
    ]


def find_jobs(word: str) -> list[Job]:
    """The word is a suite, a path, or a file's name without its folder and suffix."""
    if word == "unit":
        return [Program("build/unit/unit-tests", "build/unit/unit-tests")]
    if word == "kernels":
        return kernel_jobs()
    if word in FILE_SUITES or "/" in word:
        return file_jobs(FILE_SUITES.get(word, word))
    every = [job for pattern in FILE_SUITES.values() for job in file_jobs(pattern)]
    return [job for job in every if Path(job.name).stem == word]


def report(name: str, outcome: Outcome) -> None:
    verdict = "FAILED" if outcome.failed else "ok"
    skipped = f", {outcome.skipped} skipped" if outcome.skipped else ""
    checks = outcome.passed + outcome.failed
    print(f"{verdict:6} {name:48} {outcome.seconds:6.1f} s {checks:6} checks{skipped}")
    print(textwrap.indent(outcome.details, "       "), end="")


def run_jobs(setting: Setting, jobs: list[Job]) -> list[Outcome]:
    # SQL scripts are the shortest, so they go last, to fill the gaps.
    jobs = sorted(jobs, key=lambda job: isinstance(job, Regress))
    with ThreadPoolExecutor(JOBS) as pool:
        names = {pool.submit(job.run, setting): job.name for job in jobs}
        try:
            for future in as_completed(names):
                report(names[future], future.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            setting.kill_running()
    return [future.result() for future in names]


def conclude(outcomes: list[Outcome]) -> None:
    failed = sum(outcome.failed for outcome in outcomes)
    print(f"{sum(outcome.passed for outcome in outcomes)} passed, {failed} failed")
    sys.exit(1 if failed else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--accept", action="store_true", help="write the expected files")
    parser.add_argument("--new-pg-config", help="of a second version, to upgrade to")
    parser.add_argument("words", nargs="+", metavar="suite-or-file")
    arguments = parser.parse_args()

    found = {word: find_jobs(word) for word in arguments.words}
    jobs = list({job.name: job for group in found.values() for job in group}.values())
    targets = sorted({target for job in jobs for target in job.targets})

    with Sandbox.temporary() as sandbox:
        setting = Setting(sandbox, arguments.engine, arguments.accept)
        if any(job.needs_postgres for job in jobs):
            setting.copy_inputs()
            sandbox.install(*targets)
        elif targets:
            make(*targets)
        if newer := arguments.new_pg_config:
            sandbox.copy_postgres(newer)
            make("install", f"DESTDIR={sandbox.tree}", f"PG_CONFIG={newer}")
            setting.variables["GBM_TEST_NEW_INSTALL"] = str(sandbox.path("--bindir", newer).parent)
        outcomes = run_jobs(setting, jobs)

    for word in (word for word, group in found.items() if not group):
        outcomes.append(Outcome(failed=1, details="It names no test.\n"))
        report(word, outcomes[-1])
    if arguments.engine == "cpu":
        print(
            'The CUDA kernels did not run: the service drove the CPU engine. See "make test-gpu".'
        )
    conclude(outcomes)


if __name__ == "__main__":
    main()
