"""One test file or program, run with servers of its own, so that all can run side by side."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.sandbox import CHECKOUT, Command, Sandbox, pg_config, stop_servers
from harness.server import Server, as_conf, engine_settings

TIMEOUT_S = int(os.environ.get("TEST_TIMEOUT", "1200"))
RESULTS = CHECKOUT / "build" / "results"

# Lines of a server's log that explain a failure.
TROUBLE = re.compile(r"PANIC|FATAL|TRAP|terminated by signal|Failed process|gpubitmap-service")

# Lines of a TAP script's log that tell why it died.
LAST_WORDS = re.compile(r"ERROR:|DETAIL:|error|Bail out|timed out| at \S+ line \d+")

ABSENT = re.compile(r"# (?i:skip) (\w+ is not installed)")


@dataclass
class Outcome:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    seconds: float = 0
    details: str = ""


@dataclass
class Setting:
    """What all the jobs of a run share."""

    sandbox: Sandbox
    engine: str
    accept: bool
    variables: dict[str, str] = field(default_factory=dict)
    running: set[int] = field(default_factory=set)

    @property
    def inputs(self) -> Path:
        """A copy of the tests, since the server's user may be unable to read the checkout."""
        return self.sandbox.root / "inputs"

    def copy_inputs(self) -> None:
        for name in ("sql", "expected", "test", "docs"):
            if (CHECKOUT / name).exists():
                shutil.copytree(CHECKOUT / name, self.inputs / name)
        for path in CHECKOUT.glob("*.md"):
            shutil.copy(path, self.inputs)
        subprocess.run(["chmod", "-R", "a+rX", self.inputs], check=True)

    def kill_running(self) -> None:
        for group in list(self.running):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)


def pgxs_tests() -> Path:
    return pg_config("--pgxs").parent.parent / "test"


def perl_modules() -> Path:
    """PostgreSQL's TAP modules.  Those of another version serve where a build has none."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/lib/pgxs/src/test/perl"), reverse=True)
    for folder in [pgxs_tests() / "perl", *debian]:
        if (folder / "PostgreSQL" / "Test" / "Cluster.pm").exists():
            return folder
    raise RuntimeError("PostgreSQL's TAP modules are missing: install postgresql-server-dev-NN.")


def excerpt(lines: list[str], limit: int, from_end: bool = True) -> str:
    kept = lines[-limit:] if from_end else lines[:limit]
    return "".join(f"{line[:300]}\n" for line in kept)


def read_lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def about_failure(lines: list[str]) -> list[str]:
    """Leaves out the checks that passed, and the notes up to the last of them before a failure."""
    start = 0
    for number, line in enumerate(lines):
        if line.startswith("not ok"):
            break
        if re.match(r"ok\b", line):
            start = number
    earlier = [line for line in lines[:start] if not line.startswith("#")]
    return [line for line in earlier + lines[start:] if not re.match(r"\s*ok\b", line)]


def judge_tap(lines: list[str], status: int) -> Outcome:
    """A program has failed if it stops short, exits badly, or skips everything.

    It may skip for want of another extension, and then the report says so.
    """
    absent = "".join(sorted({f"Skipped: {name}.\n" for name in ABSENT.findall("\n".join(lines))}))
    good = [line for line in lines if re.match(r"ok\b", line)]
    failed = sum(1 for line in lines if re.match(r"not ok\b", line))
    skipped = sum(1 for line in good if re.search(r"#\s*skip", line, re.IGNORECASE))
    plans = [int(match[1]) for line in lines if (match := re.match(r"1\.\.(\d+)", line))]
    outcome = Outcome(len(good) - skipped, failed, skipped, details=absent)
    if not failed and (status != 0 or plans != [len(good)] or not (outcome.passed or absent)):
        outcome.failed = 1
    if outcome.failed:
        outcome.details = excerpt(about_failure(lines), 40, from_end=False)
        outcome.details += f"exit status {status}\n"
    return outcome


class Job:
    needs_postgres = True
    targets: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder_name = re.sub(r"\W+", "-", name)

    def run(self, setting: Setting) -> Outcome:
        """Runs the job.  If it fails, its logs are kept in build/results."""
        started = time.monotonic()
        folder = setting.sandbox.folder(self.folder_name)
        try:
            outcome = self.execute(setting, folder)
        except RuntimeError as error:
            outcome = Outcome(failed=1, details=f"{error}\n")
        stop_servers(folder)

        kept = RESULTS / self.folder_name
        shutil.rmtree(kept, ignore_errors=True)
        if outcome.failed or os.environ.get("KEEP"):
            kept.mkdir(parents=True)
            for pattern in ("*.log", "*.diffs", "results/*", "tmp_check/log/*"):
                for path in folder.glob(pattern):
                    shutil.copy(path, kept)
            if outcome.failed:
                logs = [line for path in sorted(kept.glob("*.log")) for line in read_lines(path)]
                outcome.details += excerpt([line for line in logs if TROUBLE.search(line)], 8)
            outcome.details += f"Logs are in {kept.relative_to(CHECKOUT)}\n"
        shutil.rmtree(folder, ignore_errors=True)
        outcome.seconds = time.monotonic() - started
        return outcome

    def execute(self, setting: Setting, folder: Path) -> Outcome:
        raise NotImplementedError

    @staticmethod
    def call(
        setting: Setting, folder: Path, command: Command, variables: Mapping[str, str]
    ) -> tuple[list[str], int]:
        """Returns the command's output and exit status."""
        path = folder / "output.log"
        with path.open("ab") as output:
            process = setting.sandbox.start(command, output, folder, variables)
            setting.running.add(process.pid)
            try:
                process.wait(TIMEOUT_S)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output.write(f"Stopped after TEST_TIMEOUT={TIMEOUT_S} seconds.\n".encode())
            setting.running.discard(process.pid)
        return read_lines(path), process.wait()


class Program(Job):
    """A compiled program that prints TAP, perhaps under a compute-sanitizer tool."""

    needs_postgres = False

    def __init__(self, path: str, target: str, *arguments: str, sanitizer: str = "") -> None:
        super().__init__(" ".join([Path(path).name, *arguments, sanitizer]).strip())
        self.path = CHECKOUT / path
        self.targets = (target,)
        self.arguments = arguments
        self.sanitizer = sanitizer

    def execute(self, setting: Setting, folder: Path) -> Outcome:
        command: Command = [shutil.copy(self.path, folder), *self.arguments]
        variables = {}
        if self.sanitizer:
            search = f"{os.environ['PATH']}:/usr/local/cuda/bin:/opt/cuda/bin"
            sanitizer = shutil.which("compute-sanitizer", path=search)
            if not sanitizer:
                raise RuntimeError("compute-sanitizer, a part of the CUDA toolkit, is missing.")
            command = [sanitizer, "--tool", self.sanitizer, "--error-exitcode", "1", *command]
            variables = {"GBM_TEST_SHORT": "1", "TMPDIR": str(folder)}
        return judge_tap(*self.call(setting, folder, command, variables))


class Tap(Job):
    """A Perl script on PostgreSQL's TAP modules and test/lib."""

    targets = ("install-test-modules",)

    def execute(self, setting: Setting, folder: Path) -> Outcome:
        conf = folder / "engine.conf"
        conf.write_text(as_conf(engine_settings(setting.engine)))
        variables = setting.variables | {
            "GBM_TEST_ENGINE": setting.engine,
            "GBM_TEST_INPUTS": str(setting.inputs),
            "PERL5LIB": f"{setting.inputs}/test/lib:{perl_modules()}",
            "PG_REGRESS": str(pgxs_tests() / "regress" / "pg_regress"),
            "TEMP_CONFIG": str(conf),
            "TESTDIR": str(folder),
            "TESTDATADIR": str(folder / "tmp_check"),
            "TESTLOGDIR": str(folder / "tmp_check" / "log"),
        }
        command: Command = ["perl", setting.inputs / self.name]
        output, status = self.call(setting, folder, command, variables)
        outcome = judge_tap(output, status)
        if outcome.failed and not any(line.startswith("1..") for line in output):
            # It died, and only its log says why.
            for log in folder.glob("tmp_check/log/regress_log_*"):
                ending = re.split(r"\) (?:not )?ok \d+", log.read_text(errors="replace"))[-1]
                words = [line for line in ending.splitlines()[1:] if LAST_WORDS.search(line)]
                outcome.details = excerpt(words, 8) + outcome.details
        return outcome


class Regress(Job):
    """An SQL script or an isolation spec, whose output must equal a file in expected/."""

    def execute(self, setting: Setting, folder: Path) -> Outcome:
        test = Path(self.name).stem
        (folder / "specs").symlink_to(setting.inputs / "test" / "specs")
        (folder / "sql").symlink_to(setting.inputs / "sql")
        expected = folder / "expected"
        expected.mkdir()
        for name in (test, "setup"):
            source = setting.inputs / "expected" / f"{name}.out"
            (expected / source.name).write_bytes(source.read_bytes() if source.exists() else b"")

        if self.name.endswith(".spec"):
            driver, tests = pgxs_tests() / "isolation" / "pg_isolation_regress", [test]
        else:
            driver, tests = pgxs_tests() / "regress" / "pg_regress", [test]
            if test != "setup" and (setting.inputs / "sql" / "setup.sql").exists():
                tests.insert(0, "setup")

        server = Server(setting.sandbox, self.folder_name)
        # On a slow machine autovacuum would change the plans, and hold back the tests' VACUUMs.
        settings = {"max_prepared_transactions": "4", "autovacuum": "off"}
        server.start(engine_settings(setting.engine) | settings)
        options = ["--load-extension=gpubitmap", f"--bindir={setting.sandbox.path('--bindir')}"]
        lines, status = self.call(setting, folder, [driver, *options, *tests], server.variables)
        if status == 0:
            return Outcome(passed=1)

        diffs = read_lines(folder / "regression.diffs")
        if setting.accept and diffs:
            (CHECKOUT / "expected").mkdir(exist_ok=True)
            shutil.copy(folder / "results" / f"{test}.out", CHECKOUT / "expected")
            return Outcome(passed=1, details=f"Accepted expected/{test}.out: read it.\n")
        return Outcome(failed=1, details=excerpt(diffs or lines, 60, from_end=False))
