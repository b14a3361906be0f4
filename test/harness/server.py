"""A throwaway server in a sandbox, reached only by a Unix socket in its own folder."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path

from harness.sandbox import Sandbox

_template_lock = threading.Lock()


def engine_settings(engine: str) -> dict[str, str]:
    """Sends all work to the service, which runs the given engine, so nothing can fall back.

    A test that chooses another device gets the backend's own engine, unless it asks for threads.
    """
    settings = {"gpubitmap.device": "gpu", "gpubitmap.cpu_threads_per_query": "0"}
    if engine == "cpu":
        settings["gpubitmap.service_engine"] = "cpu"
    return settings


def as_conf(settings: Mapping[str, str]) -> str:
    return "".join(f"{name} = '{value}'\n" for name, value in settings.items())


class Server:
    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.sandbox = sandbox
        self.folder = sandbox.folder(name)
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        self.variables = {"PGHOST": str(self.folder), "PGPORT": "5432", "PGUSER": "postgres"}

    def _template(self) -> Path:
        template = self.sandbox.root / "template"
        with _template_lock:
            if not template.exists():
                options = ["--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8"]
                self.sandbox.run("initdb", *options, "--username=postgres", template)
                with (template / "postgresql.conf").open("a") as conf:
                    conf.write("include 'harness.conf'\n")
        return template

    def start(self, settings: Mapping[str, str]) -> None:
        """Starts with these settings in place of any earlier ones, keeping any earlier data."""
        if not self.data.exists():
            self.sandbox.run("cp", "-a", self._template(), self.data)
        fixed = {"listen_addresses": "", "unix_socket_directories": str(self.folder)}
        (self.data / "harness.conf").write_text(as_conf({"fsync": "off", **settings, **fixed}))
        try:
            self.sandbox.run("pg_ctl", "start", "-D", self.data, "-l", self.log)
        except RuntimeError as error:
            raise RuntimeError(f"{error}\n{self.log.read_text()[-2000:]}") from None

    def stop(self) -> None:
        if (self.data / "postmaster.pid").exists():
            self.sandbox.run("pg_ctl", "stop", "-D", self.data, "-m", "fast", "-t", "300")
