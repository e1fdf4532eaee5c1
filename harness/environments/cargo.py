"""Crates: resolved and vendored on the host by a new cargo, so that an old one can compile them offline."""

import json
import subprocess
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Crate, Lock
from harness.environments.settings import tool_variables
from harness.environments.tools import host_tool
from harness.errors import Broken, Unavailable
from harness.files import digest_of
from harness.spec.model import PREFIX

_OFFLINE_CONFIG = f"""\
[source.crates-io]
replace-with = "vendored"

[source.vendored]
directory = "{PREFIX}/cargo/vendor"

[net]
offline = true
"""


def split_crate(spec: str) -> tuple[str, str]:
    """A name, and the requirement in cargo's spelling."""
    name = spec.partition("=")[0].partition("<")[0].partition(">")[0].partition("~")[0].partition("^")[0]
    return name.strip(), spec[len(name) :].replace("==", "=") or "*"


def resolve(fetcher: Fetcher, specs: Sequence[str], date: datetime | None) -> tuple[Crate, ...]:
    dependencies = [f"{json.dumps(name)} = {json.dumps(wanted)}" for name, wanted in map(split_crate, specs)]
    dated = (
        ["-Zunstable-options", f"--publish-time={date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"] if date else []
    )
    with fetcher.store.scratch() as folder:
        _cargo(fetcher, folder, dependencies, "generate-lockfile", *dated)
        return _crates_in(folder)


def entry_name(lock: Lock) -> str:
    return f"crates-{digest_of(lock.crates)[:24]}"


def vendored(fetcher: Fetcher, lock: Lock, holds: ExitStack) -> Path:
    """A folder with the crates' sources, and the settings that make cargo use nothing else."""

    def make(target: Path) -> None:
        # Asking for each one exactly, without features, keeps cargo from adding or dropping any.
        dependencies = [
            f"c{number} = {{ package = {json.dumps(crate.name)}, default-features = false, "
            f"version = {json.dumps('=' + crate.version.partition('+')[0])} }}"
            for number, crate in enumerate(lock.crates)
        ]
        with fetcher.store.scratch() as folder:
            # Cargo takes a yanked crate only from a lock file, under its own name for the default registry.
            about = _cargo(fetcher, folder, dependencies, "metadata", "--no-deps", "--format-version=1")
            source = json.loads(about)["packages"][0]["dependencies"][0]["source"]
            pins = (
                f"[[package]]\nname = {json.dumps(crate.name)}\nversion = {json.dumps(crate.version)}\n"
                f"source = {json.dumps(source)}\nchecksum = {json.dumps(crate.sha256)}\n"
                for crate in lock.crates
            )
            (folder / "Cargo.lock").write_text("version = 3\n" + "".join(pins))
            options = ("--respect-source-config", "--versioned-dirs", str(target / "vendor"))
            _cargo(fetcher, folder, dependencies, "vendor", *options)
            if differing := set(_crates_in(folder)) ^ set(lock.crates):
                names = ", ".join(sorted({crate.name for crate in differing}))
                raise Unavailable(f"The registry's crates differ from the lock: {names}.")
        (target / "config.toml").write_text(_OFFLINE_CONFIG)
        (target / "config").symlink_to("config.toml")  # the only name that cargo before 1.39 reads

    return fetcher.store.get(entry_name(lock), make, holds)


def _crates_in(folder: Path) -> tuple[Crate, ...]:
    packages = tomllib.loads((folder / "Cargo.lock").read_text())["package"]
    return tuple(Crate(p["name"], p["version"], p["checksum"]) for p in packages if "checksum" in p)


def _cargo(fetcher: Fetcher, folder: Path, dependencies: Sequence[str], *arguments: str) -> str:
    manifest = ['[package]\nname = "crashmatrix-environment"\nversion = "0.0.0"\nedition = "2018"\n']
    manifest += ['[lib]\npath = "lib.rs"\n[workspace]\n[dependencies]', *dependencies]
    (folder / "Cargo.toml").write_text("\n".join(manifest))
    (folder / "lib.rs").touch()
    with ExitStack() as holds:
        tools = host_tool(fetcher, "cargo", holds) / "bin"
        variables = tool_variables()
        # The user's mirrors count, but their cargo home is not ours to fill.
        home = Path(variables.get("CARGO_HOME") or Path.home() / ".cargo")
        settings = [f"--config={file}" for file in (home / "config", home / "config.toml") if file.is_file()]
        variables |= {
            "CARGO_HOME": str(fetcher.store.workspace("cargo-home", holds)),
            "RUSTC": str(tools / "rustc"),
            "RUSTC_BOOTSTRAP": "1",  # resolving as of a date is not yet stable
        }
        with fetcher.progress.task("crates"):
            command = [str(tools / "cargo"), *settings, "--color=never", "--quiet", *arguments]
            answer = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if answer.returncode:
        conflict = "failed to select a version for `" in answer.stderr or "failed to parse" in answer.stderr
        raise failure(Broken if conflict else Unavailable, "Cannot get the crates", answer.stderr)
    return answer.stdout
