"""Crates: resolved and vendored on the host by a new cargo, so that an old one can compile them offline."""

import json
import re
import subprocess
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Crate, Lock
from harness.environments.settings import tool_variables
from harness.environments.tools import host_tool
from harness.errors import Broken, Unavailable
from harness.files import digest_of, write_atomically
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
    with fetcher.store.scratch() as folder:
        _write_manifest(folder, dependencies)
        return crates_in(_lock_file(fetcher, folder, date))


def resolve_project(
    fetcher: Fetcher, manifests: Mapping[str, bytes], sources: Iterable[str], date: datetime
) -> tuple[Crate, ...]:
    """The crates of a project that has no Cargo.lock, from its manifests by path, the main one first.

    Cargo gets the names of the source files but none of their code, nor the project's settings for cargo.
    """
    with fetcher.store.scratch() as folder:
        for path, content in (dict.fromkeys(sources, b"") | dict(manifests)).items():
            if re.search(rb"^[^#\n]*\bgit\s*=", content, re.MULTILINE):
                raise Broken(f"{path} takes a crate from a git repository, and builds run offline.")
            write_atomically(folder / path, content)
        return crates_in(_lock_file(fetcher, (folder / next(iter(manifests))).parent, date))


def crates_in(lock_file: str) -> tuple[Crate, ...]:
    """The registry's crates in the text of a Cargo.lock. Its first format kept the hashes apart."""
    lock = tomllib.loads(lock_file)
    apart = {tuple(key.split()[1:3]): sha256 for key, sha256 in lock.get("metadata", {}).items()}
    found = (
        Crate(p["name"], p["version"], p.get("checksum") or apart.get((p["name"], p["version"]), ""))
        for p in lock.get("package", ())
    )
    return tuple(crate for crate in found if len(crate.sha256) == 64)


def _lock_file(fetcher: Fetcher, folder: Path, date: datetime | None) -> str:
    dated = (
        ["-Zunstable-options", f"--publish-time={date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"] if date else []
    )
    _cargo(fetcher, folder, "generate-lockfile", *dated)
    workspace = next(parent for parent in (folder, *folder.parents) if (parent / "Cargo.lock").exists())
    return (workspace / "Cargo.lock").read_text()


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
            _write_manifest(folder, dependencies)
            about = _cargo(fetcher, folder, "metadata", "--no-deps", "--format-version=1")
            source = json.loads(about)["packages"][0]["dependencies"][0]["source"]
            pins = (
                f"[[package]]\nname = {json.dumps(crate.name)}\nversion = {json.dumps(crate.version)}\n"
                f"source = {json.dumps(source)}\nchecksum = {json.dumps(crate.sha256)}\n"
                for crate in lock.crates
            )
            (folder / "Cargo.lock").write_text("version = 3\n" + "".join(pins))
            options = ("--respect-source-config", "--versioned-dirs", str(target / "vendor"))
            _cargo(fetcher, folder, "vendor", *options)
            if differing := set(crates_in((folder / "Cargo.lock").read_text())) ^ set(lock.crates):
                names = ", ".join(sorted({crate.name for crate in differing}))
                raise Unavailable(f"The registry's crates differ from the lock: {names}.")
        (target / "config.toml").write_text(_OFFLINE_CONFIG)
        (target / "config").symlink_to("config.toml")  # the only name that cargo before 1.39 reads

    return fetcher.store.get(entry_name(lock), make, holds)


def _write_manifest(folder: Path, dependencies: Sequence[str]) -> None:
    manifest = ['[package]\nname = "crashmatrix-environment"\nversion = "0.0.0"\nedition = "2018"\n']
    manifest += ['[lib]\npath = "lib.rs"\n[workspace]\n[dependencies]', *dependencies]
    (folder / "Cargo.toml").write_text("\n".join(manifest))
    (folder / "lib.rs").touch()


def _cargo(fetcher: Fetcher, folder: Path, *arguments: str) -> str:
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
