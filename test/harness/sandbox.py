"""A temporary folder that holds a private PostgreSQL with gpubitmap installed.

Nothing is written to the real installation.  PostgreSQL refuses to run as root, so under root
every command here runs as "nobody".
"""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Union

CHECKOUT = Path(__file__).resolve().parents[2]
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
JOBS = int(os.environ.get("JOBS") or os.cpu_count() or 1)

Command = Sequence[Union[str, Path]]


def pg_config(option: str, program: str | None = None) -> Path:
    return Path(subprocess.check_output([program or PG_CONFIG, option], text=True).strip())


def make(*arguments: str, folder: Path = CHECKOUT) -> None:
    """Runs make with the variables of the make that started us, and exits if it fails."""
    parallel = [] if "jobserver" in os.environ.get("MAKEFLAGS", "") else [f"-j{JOBS}"]
    command = ["make", "-s", *parallel, *arguments]
    if subprocess.run(command, cwd=folder, close_fds=False, check=False).returncode != 0:
        sys.exit("The build failed.")


def stop_servers(folder: Path) -> None:
    """Stops every server whose data lies under the folder."""
    for pid_file in folder.glob("**/postmaster.pid"):
        with contextlib.suppress(OSError, ValueError, IndexError):
            pid = int(pid_file.read_text().split()[0])
            # A killed server leaves its file behind, and the number may have a new owner.
            if Path(f"/proc/{pid}/comm").read_text().strip() != "postgres":
                continue
            os.kill(pid, signal.SIGQUIT)
            deadline = time.monotonic() + 10
            while pid_file.exists() and time.monotonic() < deadline:
                time.sleep(0.02)


class Sandbox:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.tree = root / "install"

    @classmethod
    def create(cls) -> Sandbox:
        sandbox = cls(Path(tempfile.mkdtemp(prefix="gpubitmap-")))
        sandbox.hand_over(sandbox.root)
        return sandbox

    @classmethod
    @contextlib.contextmanager
    def temporary(cls) -> Iterator[Sandbox]:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
        sandbox = cls.create()
        try:
            yield sandbox
        finally:
            sandbox.remove()

    def remove(self) -> None:
        stop_servers(self.root)
        shutil.rmtree(self.root, ignore_errors=True)

    def hand_over(self, path: Path) -> None:
        if self.user:
            os.chown(path, self.user.pw_uid, self.user.pw_gid)

    def folder(self, name: str) -> Path:
        """Makes a folder that the server's user can write to."""
        path = self.root / name
        path.mkdir(exist_ok=True)
        self.hand_over(path)
        return path

    def path(self, option: str, program: str | None = None) -> Path:
        """Our copy of the folder that pg_config names under this option."""
        return self.tree / pg_config(option, program).relative_to("/")

    def copy_postgres(self, program: str | None = None) -> None:
        """Programs look for their files from where they really lie; the rest can be links."""
        os.umask(0o022)
        shutil.copytree(pg_config("--bindir", program), self.path("--bindir", program), True)
        share = pg_config("--sharedir", program)
        libraries = {pg_config("--pkglibdir", program)}
        if pg_config("--libdir", program).parent == pg_config("--bindir", program).parent:
            libraries.add(pg_config("--libdir", program))
        for source in [share / "extension", share, *sorted(libraries, reverse=True)]:
            target = self.tree / source.relative_to("/")
            target.mkdir(parents=True, exist_ok=True)
            for entry in source.iterdir():
                if not entry.name.startswith("gpubitmap") and not (target / entry.name).exists():
                    (target / entry.name).symlink_to(entry)

        copy = self.path("--bindir", program) / "pg_config"
        if copy.exists() and pg_config("--sharedir", str(copy)) == share:
            for name in ("postgres", "pg_config", "initdb"):
                self._rewrite_paths(copy.with_name(name), [share, *libraries])

    def _rewrite_paths(self, program: Path, folders: list[Path]) -> None:
        """conda's programs hold absolute paths, padded with zeros so that they can be replaced."""
        content = program.read_bytes()
        for folder in folders:
            ours = bytes(self.tree / folder.relative_to("/")) + b"\0"
            content = content.replace(bytes(folder).ljust(len(ours), b"\0"), ours)
        program.write_bytes(content)

    def install(self, *also: str) -> None:
        """Builds and installs gpubitmap, and builds any other targets meanwhile."""
        if not self.path("--bindir").exists():
            self.copy_postgres()
        make("install", f"DESTDIR={self.tree}", *also)

    def environment(self) -> dict[str, str]:
        """Ours, less whatever could point a client at another server."""
        result = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PG", "LC_", "LANG", "MAKE")) or name.startswith("PG_")
        }
        if self.tree.exists():  # Unit and kernel tests need no PostgreSQL.
            result["PATH"] = f"{self.path('--bindir')}:{os.environ['PATH']}"
        return result | {"HOME": str(self.root), "TMPDIR": str(self.root), "LANG": "C"}

    def start(
        self,
        command: Command,
        output: IO[bytes] | int,
        folder: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> subprocess.Popen[bytes]:
        """Starts a command as the server's user, in a process group of its own."""
        return subprocess.Popen(
            command,
            cwd=folder or self.root,
            env=self.environment() | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            user=self.user.pw_uid if self.user else None,
            group=self.user.pw_gid if self.user else None,
            extra_groups=[] if self.user else None,
            start_new_session=True,
        )

    def run(self, *command: str | Path) -> str:
        """Runs a command as the server's user, and returns what it printed."""
        process = self.start(command, subprocess.PIPE)
        output = process.communicate()[0].decode(errors="replace")
        if process.returncode != 0:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")
        return output
