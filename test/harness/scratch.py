"""A server for trying things by hand, one for each checkout, which lasts until it is stopped."""

from __future__ import annotations

import argparse
import os
import sys

from harness.sandbox import CHECKOUT, Sandbox, stop_servers
from harness.server import Server, engine_settings

LINK = CHECKOUT / "build" / "server"


def start(engine: str) -> None:
    if not LINK.exists():
        LINK.parent.mkdir(exist_ok=True)
        LINK.unlink(missing_ok=True)
        LINK.symlink_to(Sandbox.create().root)
    sandbox = Sandbox(LINK.resolve())
    server = Server(sandbox, "scratch")
    stop_servers(sandbox.root)
    sandbox.install()
    server.start({} if engine == "auto" else engine_settings(engine))

    psql = sandbox.path("--bindir") / "psql"
    wrapper = CHECKOUT / "build" / "psql"
    wrapper.write_text(f'#!/bin/sh\nexec {psql} -h {server.folder} -p 5432 -U postgres "$@"\n')
    wrapper.chmod(0o755)
    sandbox.run(
        psql, "-h", server.folder, "-Upostgres", "-cCREATE EXTENSION IF NOT EXISTS gpubitmap"
    )
    print(f"Connect with build/psql. The log is {server.log}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "psql", "stop"])
    parser.add_argument("--engine", choices=["cpu", "cuda", "auto"], default="cpu")
    arguments = parser.parse_args()

    if arguments.action == "start":
        start(arguments.engine)
    elif not LINK.exists():
        sys.exit('There is no scratch server: "make server" starts one.')
    elif arguments.action == "psql":
        os.execl(CHECKOUT / "build" / "psql", "psql")
    else:
        Sandbox(LINK.resolve()).remove()
        LINK.unlink()


if __name__ == "__main__":
    main()
