"""Unpacks the extension image where PostgreSQL would never look, and runs tests on it there."""

from __future__ import annotations

import argparse
import subprocess
from pathlib import Path

from harness.jobs import Job, Setting, Tap
from harness.run import conclude, run_jobs
from harness.sandbox import CHECKOUT, Sandbox, make
from harness.server import as_conf

TESTS = [
    "test/adoption/relocated.pl",
    "test/t/readme.pl",
    "test/t/dump_restore.pl",
    "test/t/extension_update.pl",
]


def mount(sandbox: Sandbox, image: str) -> Path:
    """As CloudNativePG does: the server is told only of the folders "share" and "lib"."""
    bundle = sandbox.folder("some extensions") / "gpubitmap"
    unpack = ["umoci", "--log=error", "raw", "unpack", "--rootless", "--image", image, str(bundle)]
    subprocess.run(unpack, cwd=CHECKOUT, check=True)

    # Every new cluster's settings start as this file, which is a link to the real one.
    sample = sandbox.path("--sharedir") / "postgresql.conf.sample"
    paths = {
        "extension_control_path": f"$system:{bundle}/share",
        "dynamic_library_path": f"$libdir:{bundle}/lib",
    }
    settings = sample.read_text() + as_conf(paths)
    sample.unlink()
    sample.write_text(settings)
    return bundle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", metavar="layout:tag")
    parser.add_argument("--old-pg-config", help="of an ordinary installation, to upgrade from")
    arguments = parser.parse_args()

    with Sandbox.temporary() as sandbox:
        sandbox.copy_postgres()
        setting = Setting(sandbox, "cpu", accept=False)
        setting.copy_inputs()
        setting.variables["GBM_TEST_FOLDER"] = str(mount(sandbox, arguments.image))
        jobs: list[Job] = [Tap(name) for name in TESTS]
        if older := arguments.old_pg_config:
            sandbox.copy_postgres(older)
            make("install", f"DESTDIR={sandbox.tree}", f"PG_CONFIG={older}")
            setting.variables["GBM_TEST_OLD_INSTALL"] = str(sandbox.path("--bindir", older).parent)
            setting.variables["GBM_TEST_NEW_INSTALL"] = str(sandbox.path("--bindir").parent)
            jobs.append(Tap("test/adoption/upgrade.pl"))
        conclude(run_jobs(setting, jobs))


if __name__ == "__main__":
    main()
