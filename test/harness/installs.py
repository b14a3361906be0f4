"""Installs the last commit in each way that a user can, and runs the README's example on it.

Also checks that a build which lacks something names the package to install, and that no object
outlives the PostgreSQL that it was compiled for.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness.jobs import Outcome, Setting, Tap
from harness.run import conclude, report
from harness.sandbox import CHECKOUT, JOBS, PG_CONFIG, Sandbox, make, pg_config

BUILD = CHECKOUT / "build"
SEMANTIC_VERSION = r"\d+\.\d+\.\d+"


def check_metadata(source: Path) -> None:
    """What PGXN requires of META.json, and one version number everywhere."""
    meta = json.loads((source / "META.json").read_text())
    required = {"name", "abstract", "version", "maintainer", "license", "provides", "meta-spec"}
    if missing := required - set(meta):
        raise RuntimeError(f"META.json lacks {missing}")
    extension = meta["provides"]["gpubitmap"]
    for name in (extension["file"], extension["docfile"]):
        if not (source / name).exists():
            raise RuntimeError(f"META.json names {name}, which is not in the archive")
    versions = {meta["version"], extension["version"]}
    versions.update(re.findall(SEMANTIC_VERSION, (source / "debian/changelog").read_text())[:1])
    if len(versions) != 1 or not re.fullmatch(SEMANTIC_VERSION, meta["version"]):
        raise RuntimeError(f"META.json and debian/changelog give the versions {versions}")
    control = re.findall(r"default_version = '(.*)'", (source / "gpubitmap.control").read_text())
    if not f"{meta['version']}.".startswith(f"{control[0]}."):
        raise RuntimeError(f"gpubitmap.control has version {control[0]}, unlike META.json")


def from_archive(sandbox: Sandbox, release: str) -> None:
    make("dist")
    shutil.unpack_archive(BUILD / f"{release}.zip", sandbox.root)
    check_metadata(sandbox.root / release)
    make("install", f"DESTDIR={sandbox.tree}", folder=sandbox.root / release)


def fake_pg_config(folder: Path, major: int) -> Path:
    """Of an installation that has no headers."""
    path = folder / "pg_config"
    path.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo PostgreSQL {major}.1 || echo {folder}/absent\n'
    )
    path.chmod(0o755)
    return path


def make_from_shell(folder: Path, *arguments: str, **variables: str) -> tuple[int, str]:
    """Runs make with no variables but PATH and these, and returns its status and its errors."""
    result = subprocess.run(
        ["make", "-s", f"-j{JOBS}", *arguments],
        cwd=folder,
        env={"PATH": os.environ["PATH"]} | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    return result.returncode, result.stderr


def from_clone(sandbox: Sandbox, release: str) -> None:
    """As "make && sudo make install", where sudo's PATH has another pg_config."""
    clone = sandbox.root / release
    subprocess.run(["git", "clone", "--quiet", CHECKOUT.as_uri(), clone], check=True)
    make(folder=clone)
    path = f"{fake_pg_config(sandbox.root, 14).parent}:{os.environ['PATH']}"
    status, errors = make_from_shell(
        clone, "install", f"DESTDIR={sandbox.tree}", PATH=path, SUDO_USER="someone"
    )
    if status != 0:
        raise RuntimeError(errors)


def from_debian_package(sandbox: Sandbox, release: str) -> None:
    """Unpacks it over the private PostgreSQL, so as to leave the system's alone."""
    make("deb")
    major = pg_config("--sharedir").name
    packages = list(BUILD.glob(f"deb/postgresql-{major}-{release.replace('-', '_')}_*.deb"))
    if not packages:
        raise RuntimeError("No package was made for PG_CONFIG's version, which must be Debian's.")
    subprocess.run(["dpkg-deb", "--extract", packages[0], sandbox.tree], check=True)


def try_route(install: Callable[[Sandbox, str], None], release: str) -> Outcome:
    with Sandbox.temporary() as sandbox:
        sandbox.copy_postgres()
        try:
            install(sandbox, release)
        except RuntimeError as error:
            return Outcome(failed=1, details=f"{error}\n")
        setting = Setting(sandbox, "cpu", accept=False)
        setting.copy_inputs()
        return Tap("test/t/readme.pl").run(setting)


def try_missing_packages() -> Outcome:
    outcome = Outcome()

    def expect(package: str, *arguments: str) -> None:
        status, errors = make_from_shell(CHECKOUT, *arguments)
        if status != 0 and f"Install {package} " in errors:
            outcome.passed += 1
        else:
            outcome.failed += 1
            outcome.details += f"make {' '.join(arguments)} does not name {package}:\n{errors}"

    with Sandbox.temporary() as sandbox:
        expect("postgresql-server-dev-NN", f"PG_CONFIG={sandbox.root}/absent")
        expect("postgresql-server-dev-18", f"PG_CONFIG={fake_pg_config(sandbox.root, 14)}")
        expect("postgresql-server-dev-16", f"PG_CONFIG={fake_pg_config(sandbox.root, 16)}")
        expect("build-essential", f"PG_CONFIG={PG_CONFIG}", "CC=false", "service")
    return outcome


def try_other_installations() -> Outcome:
    """Edits what pg_config says, to stand for other installations of one major version."""
    outcome = Outcome()

    def libraries() -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in clone.glob("build/*/gpubitmap.so")}

    def expect(what: str, edit: str, nbuilt: int, nkept: int) -> None:
        wrapper.write_text(f'#!/bin/sh\n"{PG_CONFIG}" "$@" | sed "{edit}"\n')
        wrapper.chmod(0o755)
        before = libraries()
        status, errors = make_from_shell(clone, "library", f"PG_CONFIG={wrapper}", "COPT=-O0")
        after = libraries()
        if status == 0 and (len(after - before), len(after & before)) == (nbuilt, nkept):
            outcome.passed += 1
        else:
            outcome.failed += 1
            outcome.details += f"{what}: libraries went from {before} to {after}\n{errors}"

    with Sandbox.temporary() as sandbox:
        clone, wrapper = sandbox.root / "clone", sandbox.root / "pg_config"
        subprocess.run(["git", "clone", "--quiet", CHECKOUT.as_uri(), clone], check=True)
        expect("the first build", "", nbuilt=1, nkept=0)
        expect("the same again", "", nbuilt=0, nkept=1)
        expect("a minor release", "s/PostgreSQL [0-9]*[.]/&9/", nbuilt=1, nkept=0)
        expect("assertions", "s/--prefix/--enable-cassert &/", nbuilt=1, nkept=1)
    return outcome


def main() -> None:
    outcomes = {
        "missing packages": try_missing_packages(),
        "other installations": try_other_installations(),
    }
    for route in (from_archive, from_clone, from_debian_package):
        outcomes[route.__name__.replace("_", " ")] = try_route(route, sys.argv[1])
    for name, outcome in outcomes.items():
        report(name, outcome)
    conclude(list(outcomes.values()))


if __name__ == "__main__":
    main()
